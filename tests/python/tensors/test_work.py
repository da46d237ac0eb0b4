"""Asynchronous work and its futures."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist

import cluster
import colld


def test_work_is_incomplete_until_the_last_rank_posts(group, rank, flags):
    if rank:
        flags.wait("polled")
    outputs = [torch.zeros(2) for _ in range(4)]
    work = dist.all_gather(outputs, torch.ones(2), group=group, async_op=True)
    if rank == 0:
        assert not work.is_completed()
        flags.set("polled")
    cluster.eventually(work.is_completed)
    assert torch.cat(outputs).tolist() == [1] * 8
    assert work.wait() and work.wait()


def test_a_wait_with_a_timeout_raises_and_the_work_lives_on(group, rank, flags):
    if rank:
        flags.wait("waited")
    tensor = torch.ones(4)
    work = dist.all_reduce(tensor, group=group, async_op=True)
    if rank == 0:
        try:
            with pytest.raises(RuntimeError, match="(?i)timed out"):
                work.wait(timedelta(milliseconds=20))
        finally:
            flags.set("waited")
    assert work.wait(timedelta(seconds=cluster.TEST_TIMEOUT))
    assert tensor.tolist() == [4] * 4


@pytest.mark.calls(60)
def test_works_are_waited_for_in_any_order(group, rank):
    tensors = [torch.full((1 + 500 * index,), float(index + rank)) for index in range(60)]
    works = [dist.all_reduce(tensor, group=group, async_op=True) for tensor in tensors]
    for index in torch.randperm(60, generator=torch.Generator().manual_seed(rank)).tolist():
        works[index].wait()
        assert (tensors[index] == 4 * index + 6).all()


def test_ranks_may_differ_in_whether_they_block(group, rank):
    tensor = torch.ones(50_000)
    work = dist.all_reduce(tensor, group=group, async_op=rank % 2 == 1)
    if rank % 2:
        work.wait()
    assert (tensor == 4).all()


def test_a_future_gives_the_outputs(group):
    tensor, whole = torch.ones(2), torch.zeros(8)
    reduced = dist.all_reduce(tensor, group=group, async_op=True).get_future().wait()
    assert [output.tolist() for output in reduced] == [[4, 4]]
    assert reduced[0].data_ptr() == tensor.data_ptr()
    dist.all_gather_single(whole, tensor, group=group, async_op=True).get_future().wait()
    assert whole.tolist() == [4] * 8


def test_the_result_of_work_is_its_outputs(group):
    work = dist.all_reduce(torch.ones(2), group=group, async_op=True)
    work.wait()
    assert [output.tolist() for output in work.result()] == [[4, 4]]


def test_a_future_may_be_asked_for_after_the_wait(group):
    work = dist.all_reduce(torch.ones(2), group=group, async_op=True)
    work.wait()
    assert work.get_future().wait()[0].tolist() == work.get_future().wait()[0].tolist() == [4, 4]


def test_a_callback_runs_with_nobody_waiting(group, rank, flags):
    if rank:
        flags.wait("chained")
    called = threading.Event()
    future = dist.all_reduce(torch.ones(2), group=group, async_op=True).get_future()
    halved = future.then(lambda done: done.value()[0] / 2)
    halved.add_done_callback(lambda _: called.set())
    flags.set("chained")
    assert called.wait(cluster.TEST_TIMEOUT)
    assert halved.value().tolist() == [2, 2]


@pytest.mark.calls(2)
@pytest.mark.parametrize("mode", ["sync", "work", "future"])
def test_a_callback_makes_a_collective_and_waits_for_it(group, rank, flags, mode):
    def again(done):
        tensor = done.value()[0]
        work = dist.all_reduce(tensor, group=group, async_op=mode != "sync")
        if mode != "sync":
            (work if mode == "work" else work.get_future()).wait()
        return tensor

    if rank:
        flags.wait("chained")
    future = dist.all_reduce(torch.ones(2), group=group, async_op=True).get_future().then(again)
    flags.set("chained")
    assert future.wait().tolist() == [16, 16]


@pytest.mark.calls(4)
def test_a_barrier_finishes_work_that_nobody_waits_for(group):
    small, large, outputs = torch.ones(2), torch.ones(1 << 20), [torch.zeros(2) for _ in range(4)]
    dist.all_reduce(small, group=group, async_op=True)
    dist.all_reduce(large, group=group, async_op=True)
    dist.all_gather(outputs, torch.ones(2), group=group, async_op=True)
    dist.barrier(group)
    assert (small == 4).all() and (large == 4).all() and (torch.cat(outputs) == 1).all()


@pytest.mark.calls(4)
@pytest.mark.parametrize("handles", ["dropped", "kept"])
def test_a_result_arrives_when_its_call_ends_and_never_again(group, rank, flags, handles):
    if rank:
        flags.wait("posted")
    small, large, outputs = torch.ones(2), torch.ones(1 << 18), [torch.zeros(2) for _ in range(4)]
    works = [
        dist.all_reduce(small, group=group, async_op=True),
        dist.all_reduce(large, group=group, async_op=True),
        dist.all_gather(outputs, torch.full((2,), 4.0), group=group, async_op=True),
    ]
    if handles == "dropped":
        works.clear()
    flags.set("posted")

    tensors = [small, large, *outputs]
    cluster.eventually(lambda: all((tensor == 4).all() for tensor in tensors))
    for tensor in tensors:
        tensor.fill_(7)
    dist.barrier(group)
    assert all((tensor == 7).all() for tensor in tensors)


def test_work_and_its_tensors_may_be_dropped_in_flight(group, rank, flags):
    if rank == 0:
        dist.all_reduce(torch.ones(1 << 18), group=group, async_op=True)
        gc.collect()
        tensor = torch.full((1 << 18,), 4.0)
        flags.set("dropped")
    else:
        flags.wait("dropped")
        tensor = torch.ones(1 << 18)
        dist.all_reduce(tensor, group=group)
    dist.barrier(group)
    assert (tensor == 4).all()


@pytest.mark.colld_only
@pytest.mark.calls(1500)
def test_more_work_may_be_posted_than_the_daemon_keeps_in_flight(group):
    tensors = torch.ones(1500, 2)
    for work in [dist.all_reduce(tensor, group=group, async_op=True) for tensor in tensors]:
        work.wait()
    assert (tensors == 4).all()


def test_threads_run_their_own_groups_at_once(group, destroy):
    def work(own, offset):
        for step in range(20):
            tensor = torch.full((1 + 1000 * step,), float(offset + step))
            dist.all_reduce(tensor, group=own, async_op=True).get_future().wait()
            assert (tensor == 4 * (offset + step)).all()

    second = dist.new_group()
    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [group, second], [0, 100]))
    destroy(second)


@pytest.mark.colld_only
def test_a_future_in_one_group_does_not_hold_up_that_of_another(group, rank, destroy):
    second = dist.new_group()
    if rank == 0:
        stuck = dist.barrier(group, async_op=True).get_future()
    assert dist.all_reduce(torch.ones(1), group=second, async_op=True).get_future().wait()[0] == 4
    dist.barrier(second)
    if rank == 0:
        stuck.wait()
    else:
        dist.barrier(group)
    assert destroy(second) >= 2


@pytest.mark.colld_only
def test_aborting_a_group_fails_its_unfinished_work(rank, flags):
    group = dist.new_group()
    flags.meet("made")
    if rank == 0:
        work = dist.barrier(group, async_op=True)
        future = work.get_future()
        group.abort()
        with pytest.raises(colld.AbortedError):
            work.wait()
        with pytest.raises(RuntimeError, match="abort|left"):
            future.wait()
    flags.meet("over")
    dist.destroy_process_group(group)


@pytest.mark.colld_only
@pytest.mark.calls(2)
def test_a_result_that_cannot_be_stored_fails_only_its_own_work(group):
    work = dist.all_reduce(torch.ones(1).expand(4), group=group, async_op=True)
    with pytest.raises(RuntimeError, match="single memory location"):
        work.wait()
    tensor = torch.ones(2)
    dist.all_reduce(tensor, group=group)
    assert (tensor == 4).all()


@pytest.mark.colld_only
@pytest.mark.calls(2)
def test_results_reach_one_output_in_the_order_of_their_calls(group, rank, flags):
    if rank:
        flags.wait("posted")
    outputs = [torch.zeros(2) for _ in range(4)]
    dist.all_gather(outputs, torch.ones(2), group=group, async_op=True)
    work = dist.all_gather(outputs, torch.full((2,), 2.0), group=group, async_op=True)
    flags.set("posted")
    work.wait()
    assert (torch.cat(outputs) == 2).all()


@pytest.mark.colld_only
def test_the_future_of_work_that_was_waited_for_is_done(group):
    for _ in range(20):
        work = dist.all_reduce(torch.ones(2), group=group, async_op=True)
        work.wait()
        assert work.get_future().done()


@pytest.mark.colld_only
@pytest.mark.calls(3)
def test_a_coalesced_call_with_too_few_outputs_keeps_the_ranks_in_step(group, rank):
    outputs = [torch.zeros(4) for _ in range(2 if rank else 1)]
    with pytest.raises(colld.Error):
        group.all_gather_single_coalesced(outputs, [torch.ones(1)] * 2).wait()
    tensor = torch.ones(2)
    dist.all_reduce(tensor, group=group)
    assert (tensor == 4).all()


@pytest.mark.colld_only
def test_the_future_of_a_receive_holds_up_no_other_future(group, rank):
    inbox = torch.zeros(1)
    received = dist.irecv(inbox, 1, group=group).get_future() if rank == 0 else None
    assert dist.all_reduce(torch.ones(1), group=group, async_op=True).get_future().wait()[0] == 4
    dist.barrier(group)
    if rank == 1:
        dist.send(torch.ones(1), 0, group=group)
    assert not received or received.wait()[0] == 1


@pytest.mark.colld_only
def test_a_future_of_finished_work_still_waits_for_its_turn(group, rank, flags):
    order, may_go_on = [], threading.Event()
    if rank:
        flags.wait("attached")
    first, second = (dist.all_reduce(torch.ones(1), group=group, async_op=True) for _ in range(2))
    if rank == 0:
        first.get_future().then(lambda _: (may_go_on.wait(), order.append(1)))
        flags.set("attached")
        second.wait()
        last = second.get_future().then(lambda _: order.append(2))
        may_go_on.set()
        last.wait()
        assert order == [1, 2]
    second.wait()
