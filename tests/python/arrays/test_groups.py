"""Joining, splitting and leaving."""

import os
import subprocess
import sys

import numpy as np
import pytest

import cluster
import colld


def members(group, rank):
    ranks = np.zeros(group.size, int)
    group.allgather(np.array(rank), ranks)
    return ranks.tolist()


def test_join_env_reads_the_launcher(rank):
    with colld.join_env() as group:
        assert (group.rank, group.size) == (rank, 3)
        assert members(group, rank) == [0, 1, 2]


def test_join_env_with_no_launcher_says_so(monkeypatch):
    monkeypatch.delenv("RANK")
    with pytest.raises(colld.ArgumentError, match="no launcher"):
        colld.join_env()


def test_a_bad_join_is_refused():
    for arguments in [("a", 1, 1), ("a", -1, 1), ("a", 0, 0), ("a", 2**32, 1), ("", 0, 1), ("a\0b", 0, 1)]:
        with pytest.raises(colld.ArgumentError):
            colld.join(*arguments)


def test_a_join_times_out(name, rank):
    with pytest.raises(colld.CallTimeoutError, match="timed out"):
        colld.join(f"{name}-{rank}", 0, 2, timeout=0.05)


def test_the_timeout_of_a_join_is_not_that_of_the_calls(name, rank, flags):
    flags.meet("ready")
    with colld.join(name, rank, 3, timeout=3) as group:
        if rank:
            flags.wait("waited")
        request = group.post.barrier()
        if rank == 0:
            assert request.wait(3.1) is False
            flags.set("waited")
        assert request.wait()


def test_a_split_ranks_each_color_by_key(group, rank):
    departures = cluster.Departures()
    with group.split(rank % 2, key=-rank) as part:
        assert members(part, rank) == ([1] if rank == 1 else [2, 0])
    assert departures.wait(1, pid=os.getpid()) == [1]


def test_a_split_gives_no_group_for_no_color(group, rank):
    part = group.split(None if rank == 0 else 7)
    if rank == 0:
        assert part is None
    else:
        with part:
            assert members(part, rank) == [1, 2]


def test_a_group_that_was_left_refuses_everything(name, rank):
    with colld.join(name, rank, 3) as group:
        post = group.post
        group.barrier()
    group.leave()
    for use in [
        group.barrier,
        post.barrier,
        group.shrink,
        group.abort,
        lambda: group.allreduce(np.ones(4)),
        lambda: group.allreduce([1]),
        lambda: group.split(0),
        lambda: group.set_timeout(1),
    ]:
        with pytest.raises(colld.ArgumentError):
            use()


def test_leaving_fails_the_requests_in_flight_and_the_ranks_that_wait(name, rank, flags):
    with colld.join(name, rank, 3) as group:
        flags.meet("joined")
        if rank == 0:
            with pytest.raises(colld.RankLostError) as caught:
                group.barrier()
            assert caught.value.ranks == (1,)
        if rank == 1:
            request = group.post.barrier()
            group.leave()
            with pytest.raises(colld.AbortedError):
                request.wait()
        flags.meet("over")


def test_a_finished_request_outlives_its_group(name, rank):
    strided = np.ones(8)[::2]
    with colld.join(name, rank, 3) as group:
        request = group.post.allreduce(strided)
        group.barrier()
        cluster.eventually(request.done)
    assert request.wait()
    assert strided.tolist() == [3] * 4


def run_python(program, *arguments):
    result = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_program_that_ends_without_leaving_leaves(name, rank):
    departures = cluster.Departures()
    program = "import colld, sys; group = colld.join(sys.argv[1], int(sys.argv[2]), 3); group.barrier()"
    run_python(program, name, rank)
    assert set(departures.wait(1, name)) == {1}


def test_a_program_ends_cleanly_with_a_call_in_flight_and_a_thread_in_its_wait(name, rank):
    program = """
import colld, sys, threading
groups = {}
def join(rank):
    groups[rank] = colld.join(sys.argv[1], rank, 2)
other = threading.Thread(target=join, args=[1])
other.start()
join(0)
other.join()
request = groups[0].post.allreduce(colld.empty(1 << 20))
def wait():
    try:
        request.wait()
    except colld.Error:
        pass
threading.Thread(target=wait, daemon=True).start()
print(request.wait(0.01))
"""
    assert run_python(program, f"{name}-{rank}") == "False\n"


def test_a_forked_child_joins_its_own_group_and_spares_that_of_its_parent(name, rank):
    program = """
import colld, os, sys
name, rank = sys.argv[1], int(sys.argv[2])
with colld.join(name, rank, 3) as group:
    request = group.post.barrier()
    if os.fork() == 0:
        try:
            group.barrier()
        except colld.Error:
            print("refused")
        with colld.join(name + "-children", rank, 3) as children:
            children.barrier()
        sys.exit()
    assert os.wait()[1] == 0
    request.wait()
    group.barrier()
    print(group.completed)
"""
    assert run_python(program, name, rank) == "refused\n2\n"


def test_importing_colld_does_not_import_torch():
    assert run_python("import colld, sys; print('torch' in sys.modules)") == "False\n"
