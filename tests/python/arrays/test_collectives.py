"""Each collective gives NumPy's answer, on every kind of array."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import colld
from colld import Op

RANKS = range(3)
UNTOUCHED = -1

KINDS = {
    "heap": lambda shape: np.empty(shape, np.int64),
    "shared": lambda shape: colld.empty(shape, np.int64),
    "strided": lambda shape: np.empty((*shape, 2), np.int64)[..., 1],
    "reversed": lambda shape: np.empty(shape, np.int64)[::-1],
    "fortran": lambda shape: np.empty(shape, np.int64, order="F"),
}


class Arrays:
    """Makes arrays of one kind, whose rows all have the same shape."""

    def __init__(self, kind, row):
        self.allocate, self.row = KINDS[kind], row
        self.width = math.prod(row)

    def of(self, rank, rows=2):
        """What `rank` sends."""
        return np.arange(rows * self.width).reshape(rows, *self.row) * 7 + 1_000_003 * (rank + 1)

    def src(self, rank, rows=2):
        array = self.allocate((rows, *self.row))
        array[...] = self.of(rank, rows)
        return array

    def dst(self, rows=2):
        array = self.allocate((rows, *self.row))
        array[...] = UNTOUCHED
        return array

    def sum(self, ranks=RANKS, rows=2):
        return sum(self.of(rank, rows) for rank in ranks)

    def counts(self, rows):
        return [number * self.width for number in rows]


@pytest.fixture
def cases():
    """Empty, small enough to travel with the call, and large."""
    return [Arrays(kind, row) for kind in KINDS for row in [(0,), (3,), (101, 99)]]


def block(array, rows, rank):
    return array[sum(rows[:rank]) : sum(rows[: rank + 1])]


def test_no_rank_passes_a_barrier_before_all_have_entered(calls, rank, flags):
    flags.set(rank)
    calls.barrier()
    assert all(flags.path(other).exists() for other in RANKS)


def test_bcast_copies_the_buffer_of_the_root(calls, rank, cases):
    for arrays in cases:
        for root in RANKS:
            buffer = arrays.src(rank)
            calls.bcast(buffer, root=root)
            assert_array_equal(buffer, arrays.of(root))


def test_allreduce_sums_and_keeps_its_input(calls, rank, cases):
    for arrays in cases:
        src, dst = arrays.src(rank), arrays.dst()
        calls.allreduce(src, dst)
        assert_array_equal(dst, arrays.sum())
        assert_array_equal(src, arrays.of(rank))


def test_allreduce_works_in_place(calls, rank, cases):
    for arrays in cases:
        alone, twice = arrays.src(rank), arrays.src(rank)
        calls.allreduce(alone)
        calls.allreduce(twice, twice)
        assert_array_equal(alone, arrays.sum())
        assert_array_equal(twice, arrays.sum())


def test_reduce_writes_only_at_the_root(calls, rank, cases):
    for arrays in cases:
        for root in RANKS:
            dst = arrays.dst()
            calls.reduce(arrays.src(rank), dst, op=Op.MAX, root=root)
            assert_array_equal(dst, arrays.of(2) if rank == root else UNTOUCHED)


def test_reduce_in_place_keeps_the_input_of_other_ranks(calls, rank, cases):
    for arrays in cases:
        buffer = arrays.src(rank)
        calls.reduce(buffer, op=Op.SUM, root=1)
        assert_array_equal(buffer, arrays.sum() if rank == 1 else arrays.of(rank))


def test_scan_sums_the_ranks_up_to_its_own(calls, rank, cases):
    for arrays in cases:
        src, dst = arrays.src(rank), arrays.dst()
        calls.scan(src, dst)
        calls.scan(src)
        assert_array_equal(dst, arrays.sum(range(rank + 1)))
        assert_array_equal(src, dst)


def test_exscan_sums_the_ranks_below_and_leaves_the_first_untouched(calls, rank, cases):
    for arrays in cases:
        src, dst = arrays.src(rank), arrays.dst()
        calls.exscan(src, dst)
        calls.exscan(src)
        assert_array_equal(dst, arrays.sum(range(rank)) if rank else UNTOUCHED)
        assert_array_equal(src, dst if rank else arrays.of(0))


def test_reduce_scatter_gives_each_rank_its_block_of_the_sum(calls, rank, cases):
    for arrays in cases:
        dst = arrays.dst()
        calls.reduce_scatter(arrays.src(rank, 6), dst, op=Op.SUM)
        assert_array_equal(dst, block(arrays.sum(rows=6), [2, 2, 2], rank))


def test_reduce_scatterv_takes_uneven_blocks(calls, rank, cases):
    rows = [3, 0, 2]
    for arrays in cases:
        dst = arrays.dst(rows[rank])
        calls.reduce_scatterv(arrays.src(rank, 5), dst, arrays.counts(rows), op=Op.SUM)
        assert_array_equal(dst, block(arrays.sum(rows=5), rows, rank))


def test_allgather_puts_the_blocks_in_rank_order(calls, rank, cases):
    for arrays in cases:
        dst = arrays.dst(6)
        calls.allgather(arrays.src(rank), dst)
        assert_array_equal(dst, np.concatenate([arrays.of(other) for other in RANKS]))


def test_allgather_takes_its_input_from_its_own_block(calls, rank, cases):
    for arrays in cases:
        dst = arrays.dst(6)
        own = block(dst, [2, 2, 2], rank)
        own[...] = arrays.of(rank)
        calls.allgather(own, dst)
        assert_array_equal(dst, np.concatenate([arrays.of(other) for other in RANKS]))


def test_allgatherv_takes_uneven_blocks(calls, rank, cases):
    rows = [3, 0, 2]
    for arrays in cases:
        dst = arrays.dst(5)
        calls.allgatherv(arrays.src(rank, rows[rank]), dst, arrays.counts(rows))
        assert_array_equal(dst, np.concatenate([arrays.of(other, rows[other]) for other in RANKS]))


def test_gather_needs_an_output_only_at_the_root(calls, rank, cases):
    for arrays in cases:
        for root in RANKS:
            dst = arrays.dst(6) if rank == root else None
            calls.gather(arrays.src(rank), dst, root=root)
            if rank == root:
                assert_array_equal(dst, np.concatenate([arrays.of(other) for other in RANKS]))


def test_gather_leaves_the_output_of_other_ranks_untouched(calls, rank, cases):
    for arrays in cases:
        dst = arrays.dst(6)
        calls.gather(arrays.src(rank), dst)
        assert_array_equal(dst, UNTOUCHED if rank else np.concatenate([arrays.of(other) for other in RANKS]))


def test_gatherv_needs_counts_only_at_the_root(calls, rank, cases):
    rows = [3, 0, 2]
    for arrays in cases:
        for root in RANKS:
            dst, counts = (arrays.dst(5), arrays.counts(rows)) if rank == root else (None, None)
            calls.gatherv(arrays.src(rank, rows[rank]), dst, counts, root=root)
            if rank == root:
                assert_array_equal(dst, np.concatenate([arrays.of(other, rows[other]) for other in RANKS]))


def test_scatter_needs_an_input_only_at_the_root(calls, rank, cases):
    for arrays in cases:
        for root in RANKS:
            dst = arrays.dst()
            calls.scatter(arrays.src(root, 6) if rank == root else None, dst, root=root)
            assert_array_equal(dst, block(arrays.of(root, 6), [2, 2, 2], rank))


def test_scatterv_needs_counts_only_at_the_root(calls, rank, cases):
    rows = [3, 0, 2]
    for arrays in cases:
        for root in RANKS:
            src, counts = (arrays.src(root, 5), arrays.counts(rows)) if rank == root else (None, None)
            dst = arrays.dst(rows[rank])
            calls.scatterv(src, dst, counts, root=root)
            assert_array_equal(dst, block(arrays.of(root, 5), rows, rank))


def test_alltoall_transposes_the_blocks(calls, rank, cases):
    for arrays in cases:
        src, dst = arrays.src(rank, 6), arrays.dst(6)
        calls.alltoall(src, dst)
        calls.alltoall(src, src)
        assert_array_equal(dst, np.concatenate([block(arrays.of(peer, 6), [2] * 3, rank) for peer in RANKS]))
        assert_array_equal(src, dst)


def test_alltoallv_takes_uneven_blocks(calls, rank, cases):
    rows = np.array([[1, 0, 3], [2, 2, 0], [0, 1, 3]])
    for arrays in cases:
        dst = arrays.dst(rows[:, rank].sum())
        calls.alltoallv(arrays.src(rank, 4), dst, rows[rank] * arrays.width, rows[:, rank] * arrays.width)
        assert_array_equal(
            dst, np.concatenate([block(arrays.of(peer, 4), rows[peer], rank) for peer in RANKS])
        )


def test_ranks_may_differ_in_their_kind_of_array_and_in_blocking(group, rank):
    arrays = Arrays(["fortran", "shared", "reversed"][rank], (101, 99))
    buffer = arrays.src(rank)
    if rank == 1:
        group.post.allreduce(buffer).wait()
    else:
        group.allreduce(buffer)
    assert_array_equal(buffer, arrays.sum())


def test_every_call_is_counted(calls, group):
    assert group.completed == 0
    for _ in range(5):
        calls.barrier()
        calls.allreduce(np.ones(100_000))
    assert group.completed == 10
