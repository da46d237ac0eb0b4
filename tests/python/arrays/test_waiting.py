"""Requests, threads, signals and the GIL."""

import gc
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cluster
import colld


def is_in_colld(thread):
    frame = sys._current_frames().get(thread.ident)
    package = Path(colld.__file__).parent
    return frame is not None and any(
        package in Path(each.f_code.co_filename).parents for each, _ in traceback.walk_stack(frame)
    )


def test_a_request_is_pending_until_the_last_rank_posts(group, rank, flags):
    if rank:
        flags.wait("polled")
    buffer = np.ones(8)[::2]
    request = group.post.allreduce(buffer)
    if rank == 0:
        assert (request.done(), request.wait(0), request.wait(0.01)) == (False, False, False)
        flags.set("polled")
    cluster.eventually(request.done)
    assert_array_equal(buffer, 3)
    assert (request.wait(0), request.wait(), request.done()) == (True, True, True)


@pytest.mark.calls(100)
def test_requests_are_waited_for_in_any_order(group, rank):
    buffers = [np.full(1 + 300 * index, index + rank) for index in range(100)]
    requests = [group.post.allreduce(buffer) for buffer in buffers]
    for index in np.random.default_rng(rank).permutation(100):
        assert requests[index].wait()
        assert_array_equal(buffers[index], 3 * index + 3)


def test_a_shared_array_gets_its_result_with_no_wait(group, rank):
    buffer = colld.empty(1 << 18)
    buffer[:] = rank + 1
    request = group.post.allreduce(buffer)
    cluster.eventually(lambda: (buffer == 6).all())
    assert request.wait()


@pytest.mark.parametrize("allocate", [np.empty, colld.empty], ids=["heap", "shared"])
def test_a_request_and_its_arrays_may_be_dropped_in_flight(group, rank, flags, allocate):
    def filled(value):
        array = allocate(1 << 18)
        array[:] = value
        return array

    if rank == 0:
        group.post.allreduce(filled(1), filled(0))
        gc.collect()
        successors = [filled(-1) for _ in range(4)]
        flags.set("dropped")
    else:
        flags.wait("dropped")
        result = filled(1)
        group.allreduce(result)
        assert_array_equal(result, 3)
    group.barrier()
    if rank == 0:
        assert_array_equal(successors, -1)


@pytest.mark.parametrize("step", [1, 2], ids=["dense", "strided"])
@pytest.mark.parametrize("count", [2, 1 << 16])
def test_a_dropped_request_delivers_when_its_call_ends_and_never_again(group, rank, flags, count, step):
    if rank:
        flags.wait("dropped")
    buffer = np.ones(count * step)[::step]
    group.post.allreduce(buffer)
    flags.set("dropped")
    cluster.eventually(lambda: (buffer == 3).all())
    buffer[:] = 7
    group.barrier()
    assert_array_equal(buffer, 7)


def test_a_request_that_is_kept_for_later_does_not_use_up_the_timeout(group, rank, flags):
    if rank:
        flags.wait("computed")
    request = group.post.barrier()
    if rank == 0:
        group.set_timeout(0.1)
        time.sleep(0.5)
        group.set_timeout(None)
        flags.set("computed")
    assert request.wait()


def test_leaving_ends_the_thread_that_waits_for_a_dropped_request(name, rank, flags):
    before = set(threading.enumerate())
    with colld.join(name, rank, 3) as group:
        flags.meet("joined")
        if rank == 0:
            group.post.allreduce(np.ones(4))
            assert set(threading.enumerate()) > before
            group.leave()
            assert set(threading.enumerate()) == before
        flags.meet("over")


@pytest.mark.calls(3000)
def test_dropped_requests_do_not_pile_up(group):
    for _ in range(30):
        for _ in range(99):
            group.post.allreduce(np.ones(4))
        group.barrier()


@pytest.mark.calls(0)
@pytest.mark.parametrize("wait", ["call", "request", "split", "join"])
def test_other_threads_run_during_a_wait(group, name, rank, flags, wait):
    """The other ranks hold back until a second thread of rank 0 has talked to them."""

    def talk():
        cluster.eventually(lambda: is_in_colld(threading.main_thread()))
        flags.meet("first")
        flags.meet("second")

    waits = {
        "call": group.barrier,
        "request": lambda: group.post.barrier().wait(),
        "split": lambda: group.split(0).leave(),
        "join": lambda: colld.join(f"{name}-second", rank, 3).leave(),
    }
    with ThreadPoolExecutor() as pool:
        if rank == 0:
            talking = pool.submit(talk)
            waits[wait]()
            talking.result()
        else:
            flags.meet("first")
            flags.meet("second")
            waits[wait]()


def test_ctrl_c_interrupts_a_wait_and_the_request_lives_on(group, rank, flags):
    def interrupt():
        cluster.eventually(lambda: is_in_colld(threading.main_thread()))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    if rank:
        flags.wait("interrupted")
    buffer = np.ones(4)
    request = group.post.allreduce(buffer)
    if rank == 0:
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt):
            pool.submit(interrupt)
            request.wait()
        signal.signal(signal.SIGINT, handler)
        flags.set("interrupted")
    assert request.wait()
    assert_array_equal(buffer, 3)


@pytest.mark.parametrize("wait", ["call", "recv", "split", "join"])
def test_ctrl_c_interrupts_a_blocking_call(name, rank, flags, wait):
    buffer = np.ones(100_000)
    with colld.join(name, rank, 3) as group:
        waits = {
            "call": lambda: group.allreduce(buffer),
            "recv": lambda: group.recv(buffer),
            "split": lambda: group.split(0),
            "join": lambda: colld.join(f"{name}-second", rank, 3, timeout=5),
        }
        if rank == 0:
            with cluster.ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
                waits[wait]()
        flags.meet("interrupted")
        if wait in ("call", "recv"):
            with pytest.raises(colld.AbortedError, match="interrupted"):
                group.allreduce(buffer)
            assert_array_equal(buffer, 1)
        flags.meet("over")


def test_a_blocking_call_outlasts_a_handler_that_does_not_raise(group, rank, flags):
    buffer = np.ones(100_000)
    if rank == 0:
        with cluster.ctrl_c_soon(lambda *_: flags.set("handled")):
            group.allreduce(buffer)
    else:
        flags.wait("handled")
        group.allreduce(buffer)
    assert_array_equal(buffer, 3)


def test_threads_run_their_own_groups_at_once(group, rank):
    def work(part, offset):
        with part:
            for step in range(50):
                buffer = np.full(1 + 500 * step, offset + step + rank)
                part.allreduce(buffer)
                assert_array_equal(buffer, 3 * (offset + step + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [group.split(0) for _ in range(4)], range(0, 400, 100)))


def test_several_threads_wait_for_one_request(group):
    with ThreadPoolExecutor(4) as pool:
        for _ in range(30):
            buffer = np.ones(20_000)[::2]
            request = group.post.allreduce(buffer)
            waits = [pool.submit(lambda r, b: r.wait() and (b == 3).all(), request, buffer) for _ in range(4)]
            assert all(wait.result() for wait in waits)


def test_a_thread_posts_while_another_waits(group, rank, flags):
    if rank:
        flags.wait("posted")
    waiter = threading.Thread(target=group.post.barrier().wait)
    waiter.start()
    if rank == 0:
        cluster.eventually(lambda: is_in_colld(waiter))
    buffer = np.ones(4)
    request = group.post.allreduce(buffer)
    flags.set("posted")
    request.wait()
    waiter.join()
    assert_array_equal(buffer, 3)


@pytest.mark.parametrize("ending", ["abort", "leave"])
@pytest.mark.parametrize("form", ["blocking", "posted"])
def test_a_thread_ends_the_wait_of_another(name, rank, flags, ending, form):
    def wait():
        # A leave may come just before the call has begun.
        with pytest.raises(
            (colld.AbortedError, colld.ArgumentError) if ending == "leave" else colld.AbortedError
        ):
            group.barrier() if form == "blocking" else group.post.barrier().wait()

    with colld.join(name, rank, 3) as group:
        flags.meet("joined")
        if rank == 0:
            waiter = threading.Thread(target=wait)
            waiter.start()
            cluster.eventually(lambda: is_in_colld(waiter))
            getattr(group, ending)()
            waiter.join()
        flags.meet("over")


def test_a_post_that_cannot_start_its_thread_names_the_limit(name, rank, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    with colld.join(name, rank, 3) as group:
        with monkeypatch.context() as patch:
            patch.setattr(threading.Thread, "start", refuse)
            with pytest.raises(colld.LimitError, match="ulimit -u"):
                group.post.barrier()
        assert group.post.barrier().wait()
