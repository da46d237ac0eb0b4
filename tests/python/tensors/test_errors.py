"""colld's errors reach the caller, by every way of waiting."""

from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.nn.parallel import DistributedDataParallel

import cluster
import colld

pytestmark = pytest.mark.colld_only

MESSAGE = r"rank 2 \(pid \d+ on host\d\) passed 5 float32, where rank 0 passed 4"


@pytest.fixture
def odd(rank):
    """A tensor whose size differs at rank 2."""
    return torch.ones(5 if rank == 2 else 4)


def assert_usable(group):
    tensor = torch.ones(1)
    dist.all_reduce(tensor, group=group)
    assert tensor == 4


def test_a_mismatch_names_the_rank_and_the_group_lives_on(call, group, odd):
    with pytest.raises(colld.MismatchError, match=MESSAGE) as caught:
        call(dist.all_reduce, odd)
    assert caught.value.ranks == (2,)
    assert (odd == 1).all()
    assert_usable(group)


def test_dtypes_of_one_size_are_a_mismatch(call, group, rank):
    with pytest.raises(colld.MismatchError, match="bfloat16"):
        call(dist.all_reduce, torch.ones(4, dtype=torch.bfloat16 if rank == 2 else torch.float16))
    assert_usable(group)


def test_failed_work_raises_on_every_wait(group, odd):
    work = dist.all_reduce(odd, group=group, async_op=True)
    for _ in range(2):
        with pytest.raises(colld.MismatchError, match=MESSAGE):
            work.wait()
    assert work.is_completed()
    assert_usable(group)


def test_a_mismatch_fails_a_future_and_those_chained_to_it(group, odd):
    future = dist.all_reduce(odd, group=group, async_op=True).get_future()
    for waited, kind in [
        (future.then(lambda done: done.value()), RuntimeError),
        (future, colld.MismatchError),
    ]:
        with pytest.raises(kind, match=MESSAGE):
            waited.wait()
    assert_usable(group)


def test_a_mismatch_reaches_a_functional_collective(group, odd):
    with pytest.raises(RuntimeError, match=MESSAGE):
        functional.all_reduce(odd, "sum", group).tolist()
    assert_usable(group)


def test_a_mismatch_in_one_coalesced_tensor_is_raised(call, group, odd):
    with pytest.raises(colld.MismatchError, match=r"rank 2 \(pid \d+ on host\d\) passed"):
        call(dist.all_reduce_coalesced, [torch.ones(3), odd, torch.ones(3)])
    assert_usable(group)


def test_a_mismatch_is_raised_by_the_backward_pass_of_ddp(group, rank):
    model = DistributedDataParallel(torch.nn.Linear(3, 1), process_group=group)
    loss = model(torch.ones(3)).sum()
    with pytest.raises(colld.MismatchError, match=MESSAGE):
        if rank == 2:
            dist.all_reduce(torch.ones(5), group=group)
        else:
            loss.backward()
    assert_usable(group)


def test_an_op_that_a_sparse_tensor_lacks_fails_every_rank(call, group, rank):
    expected = (colld.ArgumentError, "sparse") if rank == 1 else (colld.MismatchError, "rank 1")
    with pytest.raises(expected[0], match=expected[1]) as caught:
        call(dist.all_reduce, torch.ones(4).to_sparse() if rank == 1 else torch.ones(4), dist.ReduceOp.MAX)
    assert caught.value.ranks == (1,)
    assert_usable(group)


def ones(*sizes):
    return [torch.ones(size) for size in sizes]


# The collective, what rank 1 passes, and what the others do.
BAD_SHAPES = {
    "a short output": (dist.all_gather_single, ones(7, 2), ones(8, 2)),
    "a long output": (dist.all_gather_single, ones(9, 2), ones(8, 2)),
    "a short input": (dist.reduce_scatter_single, ones(2, 7), ones(2, 8)),
    "another dtype": (dist.all_gather_single, [torch.ones(8).half(), torch.ones(2)], ones(8, 2)),
    "a short list": (dist.all_gather, [ones(2, 2, 2), torch.ones(2)], [ones(2, 2, 2, 2), torch.ones(2)]),
    "a short piece": (
        dist.reduce_scatter,
        [torch.ones(1), ones(2, 2, 2, 2)],
        [torch.ones(2), ones(2, 2, 2, 2)],
    ),
    "rows that do not divide": (dist.all_to_all_single, ones(7, 7), ones(8, 8)),
    "splits past the end": (
        dist.all_to_all_single,
        [*ones(4, 8), [2] * 4, [2] * 4],
        [*ones(8, 8), [2] * 4, [2] * 4],
    ),
}


@pytest.mark.parametrize("fault", BAD_SHAPES)
def test_a_bad_shape_fails_every_rank(call, group, rank, fault):
    collective, bad, good = BAD_SHAPES[fault]
    with pytest.raises(colld.ArgumentError if rank == 1 else colld.MismatchError):
        call(collective, *(bad if rank == 1 else good))
    call(collective, *good)
    assert_usable(group)


@pytest.mark.parametrize("mode", ["sync", "work", "future"])
def test_the_timeout_of_a_group_names_the_late_ranks(rank, flags, mode):
    flags.meet("ready")
    group = dist.new_group([0, 3], timeout=timedelta(seconds=2))
    try:
        if rank == 0:
            with pytest.raises(
                colld.CallTimeoutError, match="timed out after 2 s, waiting for rank 1"
            ) as caught:
                work = dist.all_reduce(torch.ones(4), group=group, async_op=mode != "sync")
                (work.get_future() if mode == "future" else work).wait()
            assert caught.value.ranks == (1,)
    finally:
        flags.meet("over")
        dist.destroy_process_group(group)


SHORT = timedelta(milliseconds=200)
SHORT_WAITS = {
    "barrier": lambda group: group.barrier(timeout=SHORT).wait(),
    "monitored barrier": lambda group: group.monitored_barrier(SHORT),
    "changed": lambda group: (group.set_timeout(SHORT), dist.barrier(group)),
    "recv": lambda group: (group.set_timeout(SHORT), dist.recv(torch.ones(1), 3, group)),
}


@pytest.mark.parametrize("wait", SHORT_WAITS)
def test_a_shorter_timeout_names_the_late_rank(rank, flags, wait):
    group = dist.new_group([0, 3])
    try:
        if rank == 0:
            with pytest.raises(colld.CallTimeoutError, match="timed out after 0.2 s, waiting for rank 1"):
                SHORT_WAITS[wait](group)
    finally:
        flags.meet("over")
        dist.destroy_process_group(group)


@pytest.mark.parametrize("wait", ["sync", "work", "future", "functional", "recv", "backward"])
def test_ctrl_c_is_a_keyboard_interrupt(rank, flags, wait):
    group = dist.new_group()
    model = DistributedDataParallel(torch.nn.Linear(3, 1), process_group=group)
    loss = model(torch.ones(3)).sum()
    waits = {
        "sync": lambda: dist.barrier(group),
        "work": lambda: dist.barrier(group, async_op=True).wait(),
        "future": lambda: dist.barrier(group, async_op=True).get_future().wait(),
        "functional": lambda: functional.all_reduce(torch.ones(1), "sum", group).wait(),
        "recv": lambda: dist.recv(torch.ones(1), group=group),
        "backward": loss.backward,
    }
    if rank == 0:
        with cluster.ctrl_c_soon(), pytest.raises(KeyboardInterrupt) as caught:
            waits[wait]()
        assert caught.value.__context__ is None
    flags.meet("interrupted")
    if wait == "sync":
        with pytest.raises(colld.AbortedError, match="interrupted"):
            dist.barrier(group)  # Rank 0 has entered this one, so it may succeed.
            dist.barrier(group)
    if wait in ("work", "future"):
        if rank:
            dist.barrier(group)
        assert_usable(group)
    flags.meet("over")
    group.abort()
    dist.destroy_process_group(group)
