"""What goes wrong raises the right exception on every rank, and names the ranks to blame."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import colld
from colld import Op


def two():
    return np.zeros(2)


def six():
    return np.zeros(6)


def read_only(array):
    array.flags.writeable = False
    return array


GOOD = {
    "allreduce": lambda: {"src": two(), "dst": two()},
    "bcast": lambda: {"buffer": two(), "root": 0},
    "reduce": lambda: {"src": two(), "dst": two(), "op": Op.SUM, "root": 1},
    "scan": lambda: {"src": two(), "dst": two()},
    "reduce_scatter": lambda: {"src": six(), "dst": two(), "op": Op.SUM},
    "reduce_scatterv": lambda: {"src": six(), "dst": two(), "counts": [2, 2, 2], "op": Op.SUM},
    "allgather": lambda: {"src": two(), "dst": six()},
    "allgatherv": lambda: {"src": two(), "dst": six(), "counts": [2, 2, 2]},
    "gather": lambda: {"src": two(), "dst": six(), "root": 1},
    "gatherv": lambda: {"src": two(), "dst": six(), "counts": [2, 2, 2], "root": 1},
    "scatter": lambda: {"src": six(), "dst": two(), "root": 1},
    "scatterv": lambda: {"src": six(), "dst": two(), "counts": [2, 2, 2], "root": 1},
    "alltoall": lambda: {"src": six(), "dst": six()},
    "alltoallv": lambda: {"src": six(), "dst": six(), "src_counts": [2, 2, 2], "dst_counts": [2, 2, 2]},
}

# What rank 1 passes instead.
BAD = {
    "a list": [("allreduce", {"src": [1.0, 2.0]}), ("allreduce", {"dst": [1.0, 2.0]})],
    "none": [
        ("allreduce", {"src": None}),
        ("allgather", {"dst": None}),
        ("gather", {"dst": None}),
        ("scatter", {"src": None}),
        ("gatherv", {"counts": None}),
    ],
    "a read-only output": [
        ("allreduce", {"dst": read_only(two())}),
        ("allreduce", {"src": read_only(two()), "dst": None}),
        ("allreduce", {"dst": read_only(np.zeros(4))[::2]}),
        ("bcast", {"buffer": bytes(16)}),
    ],
    "a wrong size": [
        (collective, {argument: np.zeros(size)})
        for collective in sorted(GOOD.keys() - {"bcast", "gatherv", "scatterv", "allgatherv"})
        for argument in ("src", "dst")
        for size in (1, 7)
    ],
    "a size that its counts do not add up to": [
        (collective, {argument: np.zeros(size)})
        for collective, argument in [("allgatherv", "dst"), ("gatherv", "dst"), ("scatterv", "src")]
        for size in (5, 7)
    ],
    "dtypes that differ": [
        ("allreduce", {"dst": np.zeros(2, np.int64)}),
        ("allgather", {"src": np.zeros(2, "f4")}),
    ],
    "objects": [("bcast", {"buffer": np.zeros(2, object)}), ("bcast", {"buffer": np.zeros(2, "O,f8")})],
    "swapped bytes": [("allreduce", {"src": np.zeros(2, ">f8"), "dst": None})],
    "a root": [("bcast", {"root": root}) for root in (-1, 3, 2**32, 2**64, 0.5, "0", None)],
    "an op": [("allreduce", {"op": op}) for op in (99, 2**32, None, sum)],
    "counts": [
        ("allgatherv", {"counts": counts})
        for counts in ([2, 2], [2, 2, 2, 0], [-1, 2, 5], [2**64 + 2, 2, 2], [1.5, 2, 2.5], 2, "222")
    ],
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_argument_fails_every_rank_and_the_group_lives_on(calls, rank, fault):
    for collective, change in BAD[fault]:
        with pytest.raises(colld.Error) as caught:
            getattr(calls, collective)(**GOOD[collective]() | (change if rank == 1 else {}))
        assert caught.type is (colld.ArgumentError if rank == 1 else colld.MismatchError), (
            collective,
            change,
        )
        assert rank == 1 or caught.value.ranks == (1,), (collective, change)
        getattr(calls, collective)(**GOOD[collective]())


DISAGREEMENTS = {
    "count": lambda calls, odd: calls.allreduce(np.ones(1000 if odd else 1024)),
    "dtype": lambda calls, odd: calls.allreduce(np.ones(4, np.int64 if odd else np.float64)),
    "op": lambda calls, odd: calls.allreduce(np.ones(4), op=Op.MAX if odd else Op.SUM),
    "root": lambda calls, odd: calls.bcast(np.ones(4), root=int(odd)),
    "collective": lambda calls, odd: (calls.scan if odd else calls.allreduce)(np.ones(4)),
}


@pytest.mark.parametrize("subject", DISAGREEMENTS)
def test_a_rank_that_disagrees_is_named(calls, rank, subject):
    with pytest.raises(colld.MismatchError, match=r"rank 2 \(pid \d+ on host\d\)") as caught:
        DISAGREEMENTS[subject](calls, rank == 2)
    assert caught.value.ranks == (2,)
    DISAGREEMENTS[subject](calls, False)


def test_a_mismatch_writes_no_output(calls, rank):
    for step in (1, 2):
        dst = np.full(8 * step, -1.0)[::step]
        with pytest.raises(colld.MismatchError):
            calls.allreduce(np.ones(8), dst, op=Op.MAX if rank else Op.SUM)
        assert_array_equal(dst, -1)
    calls.barrier()


def test_a_failed_request_raises_on_every_wait(group, rank):
    request = group.post.allreduce(np.ones(4 + (rank == 2)))
    for timeout in (None, None, 0):
        with pytest.raises(colld.MismatchError, match="passed 5 float64"):
            request.wait(timeout)
    assert request.done()
    group.barrier()


def test_an_exception_survives_pickling(group, rank):
    with pytest.raises(colld.MismatchError) as caught:
        group.allreduce(np.ones(4 + (rank == 2)))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.ranks) == (colld.MismatchError, str(caught.value), (2,))
    group.barrier()


def test_exceptions_are_caught_as_their_builtin_kind():
    for kind in ("Argument", "NoDaemon", "Mismatch", "RankLost", "CallTimeout", "Aborted", "Limit", "Denied"):
        assert issubclass(getattr(colld, f"{kind}Error"), colld.Error)
    assert issubclass(colld.Error, RuntimeError)
    assert issubclass(colld.ArgumentError, ValueError)
    assert issubclass(colld.CallTimeoutError, TimeoutError)


@pytest.mark.parametrize("late", [(2,), (1, 2)], ids=["one", "two"])
def test_a_timeout_names_a_rank_that_was_waited_for(calls, group, rank, flags, late):
    calls.barrier()
    flags.meet("ready")
    if rank == 0:
        for other in set(range(1, 3)) - set(late):
            flags.wait(f"posted-{other}")
        group.set_timeout(0.05)
        with pytest.raises(colld.CallTimeoutError, match="waiting for rank") as caught:
            calls.barrier()
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (type(copy), str(copy), copy.ranks) == (colld.CallTimeoutError, str(caught.value), late[:1])
        assert caught.value.ranks == late[:1]
    elif rank not in late:
        request = group.post.barrier()
        flags.set(f"posted-{rank}")
        with pytest.raises(colld.CallTimeoutError) as caught:
            request.wait()
        assert caught.value.ranks == late[:1]
    flags.meet("over")


def test_a_timeout_of_none_lifts_the_limit(group, rank, flags):
    group.set_timeout(0.001)
    group.set_timeout(None)
    if rank:
        flags.wait("waited")
    request = group.post.barrier()
    if rank == 0:
        assert request.wait(0.05) is False
        flags.set("waited")
    assert request.wait()


def test_an_abort_gives_its_rank_and_reason_to_all(calls, group, rank, flags):
    calls.barrier()
    flags.meet("ready")
    if rank == 1:
        group.abort("the loss is NaN — 100% sure")
    for _ in range(2):
        with pytest.raises(colld.AbortedError, match="the loss is NaN — 100% sure") as caught:
            calls.barrier()
        assert caught.value.ranks == (1,)
    flags.meet("over")


def test_too_many_calls_in_flight_break_the_group(group, rank, flags):
    group.barrier()
    flags.meet("ready")
    if rank == 0:
        with pytest.raises(colld.LimitError):
            [group.post.barrier() for _ in range(1025)][-1].wait()
    flags.meet("over")


VICTIM = "import colld, sys, signal; g = colld.join(sys.argv[1], 1, 4); g.barrier(); signal.pause()"


def test_a_killed_rank_is_named_and_the_survivors_shrink(name, rank, flags):
    if rank == 2:
        victim = subprocess.Popen([sys.executable, "-c", VICTIM, name])
    with colld.join(name, [0, 2, 3][rank], 4) as group:
        group.barrier()
        assert not group.lost_ranks
        request = group.post.allreduce(np.ones(4))
        flags.meet("posted")
        if rank == 2:
            victim.kill()
            victim.wait()
        for call in (request.wait, group.barrier):
            with pytest.raises(colld.RankLostError, match=r"rank 1 \(pid \d+ on host\d\)") as caught:
                call()
            assert caught.value.ranks == (1,)

        with group.shrink() as survivors:
            assert (survivors.rank, survivors.size) == (rank, 3)
            assert (list(group.lost_ranks), group.completed_by_all) == ([1], 1)
            old_ranks = np.zeros(3, int)
            survivors.allgather(np.array(group.rank), old_ranks)
            assert old_ranks.tolist() == [0, 2, 3]


def test_no_daemon_is_an_error_that_names_the_socket(name, monkeypatch, tmp_path):
    monkeypatch.setitem(os.environ, "COLLD_SOCKET", str(tmp_path / "absent"))
    with pytest.raises(colld.NoDaemonError, match="absent") as caught:
        colld.join(name, 0, 1)
    assert caught.value.ranks == ()
