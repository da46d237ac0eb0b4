"""Each collective of torch.distributed gives the right answer, on every layout of tensor."""

import math
import os

import pytest
import torch
import torch.distributed as dist
from torch.distributed.distributed_c10d import _coalescing_manager
from torch.testing import assert_close

import colld.torch

RANKS = range(4)
UNEVEN = [3, 0, 1, 2]

LAYOUTS = {"dense": torch.empty, "offset": lambda shape: torch.empty((2, *shape))[1]}
# Gloo takes some of these as dense.
if os.environ.get("TEST_BACKEND", "colld") == "colld":
    LAYOUTS |= {
        "shared": lambda shape: colld.torch.empty(shape, dtype=torch.float32),
        "strided": lambda shape: torch.empty((*shape, 2))[..., 1],
        "transposed": lambda shape: torch.empty(shape[::-1]).permute(*reversed(range(len(shape)))),
    }


class Tensors:
    """Makes tensors of one layout, whose rows all have the same shape."""

    def __init__(self, layout, row):
        self.allocate, self.row = LAYOUTS[layout], row

    def of(self, rank, rows=2):
        """What `rank` sends."""
        return torch.arange(rows * math.prod(self.row)).reshape(rows, *self.row) + 100_003.0 * (rank + 1)

    def copy(self, values):
        return self.allocate(tuple(values.shape)).copy_(values)

    def src(self, rank, rows=2):
        return self.copy(self.of(rank, rows))

    def pieces(self, rank, rows):
        return [self.copy(piece) for piece in self.of(rank, sum(rows)).split(rows)]

    def dst(self, rows=2):
        return self.allocate((rows, *self.row)).fill_(-1)

    def sum(self, rows=2):
        return sum(self.of(rank, rows) for rank in RANKS)


@pytest.fixture
def cases():
    """Empty, small enough to travel with the call, and large."""
    return [Tensors(layout, row) for layout in LAYOUTS for row in [(0,), (3,), (61, 59)]]


def assert_equal(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0)


def test_no_rank_passes_a_barrier_before_all_have_entered(call, rank, flags):
    flags.set(rank)
    call(dist.barrier)
    assert all(flags.path(other).exists() for other in RANKS)


def test_broadcast_copies_the_tensor_of_the_source(call, rank, cases):
    for tensors in cases:
        for root in (0, 3):
            tensor = tensors.src(rank)
            call(dist.broadcast, tensor, root)
            assert_equal(tensor, tensors.of(root))


def test_all_reduce_sums(call, rank, cases):
    for tensors in cases:
        tensor = tensors.src(rank)
        call(dist.all_reduce, tensor)
        assert_equal(tensor, tensors.sum())


def test_reduce_sums_at_the_destination(call, rank, cases):
    for tensors in cases:
        for root in (0, 3):
            tensor = tensors.src(rank)
            call(dist.reduce, tensor, root)
            if rank == root:
                assert_equal(tensor, tensors.sum())


def test_all_gather_fills_a_list(call, rank, cases):
    for tensors in cases:
        outputs = [tensors.dst() for _ in RANKS]
        call(dist.all_gather, outputs, tensors.src(rank))
        assert_equal(outputs, [tensors.of(other) for other in RANKS])


@pytest.mark.colld_only
def test_all_gather_takes_uneven_sizes(call, rank, cases):
    for tensors in cases:
        outputs = [tensors.dst(rows) for rows in UNEVEN]
        call(dist.all_gather, outputs, tensors.src(rank, UNEVEN[rank]))
        assert_equal(outputs, [tensors.of(other, UNEVEN[other]) for other in RANKS])


def test_all_gather_into_tensor_concatenates(call, rank, cases):
    for tensors in cases:
        output = tensors.dst(8)
        call(dist.all_gather_into_tensor, output, tensors.src(rank))
        assert_equal(output, torch.cat([tensors.of(other) for other in RANKS]))


@pytest.mark.colld_only
def test_all_gather_single_stacks(call, rank):
    output = torch.zeros(4, 2, 3)
    call(dist.all_gather_single, output, torch.full((2, 3), float(rank)))
    assert_equal(output, torch.arange(4.0).reshape(4, 1, 1).expand(4, 2, 3))


def test_all_gather_single_takes_its_input_from_its_own_block(call, rank, cases):
    for tensors in cases:
        output = tensors.dst(8)
        call(dist.all_gather_single, output, output[2 * rank : 2 * rank + 2].copy_(tensors.of(rank)))
        assert_equal(output, torch.cat([tensors.of(other) for other in RANKS]))


def test_gather_fills_a_list_at_the_destination(call, rank, cases):
    for tensors in cases:
        for root in (0, 3):
            outputs = [tensors.dst() for _ in RANKS] if rank == root else None
            call(dist.gather, tensors.src(rank), outputs, root)
            if rank == root:
                assert_equal(outputs, [tensors.of(other) for other in RANKS])


def test_scatter_hands_out_the_list_of_the_source(call, rank, cases):
    for tensors in cases:
        for root in (0, 3):
            output = tensors.dst()
            call(dist.scatter, output, tensors.pieces(root, [2] * 4) if rank == root else None, root)
            assert_equal(output, tensors.of(root, 8).split(2)[rank])


@pytest.mark.parametrize("rows", [[2] * 4, UNEVEN], ids=["even", "uneven"])
def test_reduce_scatter_gives_each_rank_the_sum_of_its_pieces(call, rank, cases, rows):
    for tensors in cases:
        output = tensors.dst(rows[rank])
        call(dist.reduce_scatter, output, tensors.pieces(rank, rows))
        assert_equal(output, tensors.sum(sum(rows)).split(rows)[rank])


def test_reduce_scatter_tensor_keeps_its_input(call, rank, cases):
    for tensors in cases:
        output, tensor = tensors.dst(), tensors.src(rank, 8)
        call(dist.reduce_scatter_tensor, output, tensor)
        assert_equal(output, tensors.sum(8).split(2)[rank])
        assert_equal(tensor, tensors.of(rank, 8))


def test_reduce_scatter_single_writes_into_its_own_block(call, rank, cases):
    for tensors in cases:
        tensor = tensors.src(rank, 8)
        call(dist.reduce_scatter_single, tensor.split(2)[rank], tensor)
        assert_equal(tensor.split(2)[rank], tensors.sum(8).split(2)[rank])


EVEN_EXCHANGE = [[2] * 4] * 4
UNEVEN_EXCHANGE = [[1, 0, 3, 4], [2, 2, 0, 4], [0, 1, 5, 2], [8, 0, 0, 0]]


@pytest.mark.colld_only
@pytest.mark.parametrize("rows", [EVEN_EXCHANGE, UNEVEN_EXCHANGE], ids=["even", "uneven"])
def test_all_to_all_transposes_lists(call, rank, cases, rows):
    for tensors in cases:
        outputs = [tensors.dst(rows[other][rank]) for other in RANKS]
        call(dist.all_to_all, outputs, tensors.pieces(rank, rows[rank]))
        assert_equal(outputs, [tensors.of(other, 8).split(rows[other])[rank] for other in RANKS])


def test_all_to_all_single_splits_evenly(call, rank, cases):
    for tensors in cases:
        output = tensors.dst(8)
        call(dist.all_to_all_single, output, tensors.src(rank, 8))
        assert_equal(output, torch.cat([tensors.of(other, 8).split(2)[rank] for other in RANKS]))


def test_all_to_all_single_splits_by_rows(call, rank, cases):
    rows = UNEVEN_EXCHANGE
    received = [rows[other][rank] for other in RANKS]
    for tensors in cases:
        output = tensors.dst(sum(received))
        call(dist.all_to_all_single, output, tensors.src(rank, 8), received, rows[rank])
        assert_equal(output, torch.cat([tensors.of(other, 8).split(rows[other])[rank] for other in RANKS]))


def test_all_to_all_single_needs_splits_only_where_they_are_uneven(call, rank):
    """Rank r sends r + 1 elements to each."""
    output = torch.zeros(10)
    call(dist.all_to_all_single, output, torch.full((4 * (rank + 1),), float(rank)), [1, 2, 3, 4])
    assert output.tolist() == [0, 1, 1, 2, 2, 2, 3, 3, 3, 3]


def test_all_reduce_coalesced_sums_each_tensor(call, rank, cases):
    inputs = [tensors.src(rank) for tensors in cases]
    call(dist.all_reduce_coalesced, inputs)
    assert_equal(inputs, [tensors.sum() for tensors in cases])


def test_all_gather_coalesced_fills_a_list_for_each_rank(call, rank, cases):
    outputs = [[tensors.dst() for tensors in cases] for _ in RANKS]
    call(dist.all_gather_coalesced, outputs, [tensors.src(rank) for tensors in cases])
    assert_equal(outputs, [[tensors.of(other) for tensors in cases] for other in RANKS])


@pytest.mark.parametrize("async_ops", [False, True], ids=["sync", "async"])
def test_the_coalescing_manager_runs_what_it_collected(group, rank, cases, async_ops):
    def coalesce(collective, *lists):
        with _coalescing_manager(group, async_ops=async_ops) as manager:
            for arguments in zip(*lists, strict=True):
                collective(*arguments, group=group)
        manager.wait()
        return lists[0]

    sums = coalesce(dist.all_reduce, [tensors.src(rank) for tensors in cases])
    assert_equal(sums, [tensors.sum() for tensors in cases])
    wholes = coalesce(dist.all_gather_single, [tensors.dst(8) for tensors in cases], sums)
    assert_equal(wholes, [torch.cat([tensors.sum()] * 4) for tensors in cases])
    parts = coalesce(dist.reduce_scatter_single, [tensors.dst() for tensors in cases], wholes)
    assert_equal(parts, [4 * tensors.sum() for tensors in cases])


@pytest.mark.colld_only
def test_the_coalescing_manager_takes_a_device(group, rank):
    tensors = [torch.full((3,), float(rank)) for _ in range(2)]
    with _coalescing_manager(group, torch.device("cpu"), async_ops=True) as manager:
        dist.all_reduce(tensors[0], group=group)
        dist.all_reduce(tensors[1], group=group)
    manager.wait()
    assert_equal(tensors, [torch.full((3,), 6.0)] * 2)


def test_objects_are_gathered_broadcast_and_scattered(group, rank):
    objects = [{"rank": other, "text": "x" * 1000 * other} for other in RANKS]

    gathered = [None] * 4
    dist.all_gather_object(gathered, objects[rank], group=group)
    assert gathered == objects

    gathered = [None] * 4 if rank == 1 else None
    dist.gather_object(objects[rank], gathered, 1, group=group)
    assert gathered == (objects if rank == 1 else None)

    copies = list(objects) if rank == 2 else [None] * 4
    dist.broadcast_object_list(copies, 2, group=group)
    assert copies == objects

    own = [None]
    dist.scatter_object_list(own, objects if rank == 3 else None, 3, group=group)
    assert own == [objects[rank]]


@pytest.mark.colld_only
@pytest.mark.parametrize("async_op", [False, True], ids=["sync", "async"])
def test_each_collective_is_one_call_of_the_daemon(rank, destroy, async_op):
    def one():
        return torch.ones(1)

    def each():
        return [one() for _ in RANKS]

    collectives = [
        (dist.barrier,),
        (dist.broadcast, one(), 0),
        (dist.all_reduce, one()),
        (dist.all_reduce, torch.ones(1 << 20)),
        (dist.reduce, one(), 0),
        (dist.all_gather, each(), one()),
        (dist.all_gather_single, torch.ones(4), one()),
        (dist.gather, one(), None if rank else each(), 0),
        (dist.scatter, one(), None if rank else each(), 0),
        (dist.reduce_scatter, one(), each()),
        (dist.reduce_scatter_single, one(), torch.ones(4)),
        (dist.all_to_all, each(), each()),
        (dist.all_to_all_single, torch.ones(4), torch.ones(4)),
    ]
    unused, group = dist.new_group(), dist.new_group()
    works = [function(*arguments, group=group, async_op=async_op) for function, *arguments in collectives]
    for work in works if async_op else []:
        work.wait()
    assert destroy(group) - destroy(unused) == len(collectives)
