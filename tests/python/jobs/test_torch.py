"""Whole torch programs: how they start, fail and end."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import cluster

PROGRAMS = Path(__file__).parent / "programs"
CAPTURE = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}


def test_the_ddp_example_trains():
    departures = cluster.Departures()
    statuses, outputs = cluster.finish(
        cluster.start_torchrun(2, [cluster.ROOT / "docs/examples/ddp.py"], **CAPTURE)
    )
    assert not any(statuses), outputs
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", outputs[0])]
    assert losses[-1] < losses[0] / 10
    assert min(departures.wait(2)) >= 100


def test_a_killed_rank_is_named_by_the_backward_pass():
    ranks = cluster.start_ranks(2, [PROGRAMS / "killed.py"], **CAPTURE)
    statuses, outputs = cluster.finish(ranks)
    assert statuses == [0, -signal.SIGKILL], outputs
    assert re.search(rf"step 3: .*rank 1 \(pid {ranks[1].pid} on {cluster.HOSTS[-1]}\)", outputs[0])
    assert "lost (1,)" in outputs[0]


def test_two_groups_in_opposite_orders_are_a_deadlock():
    def why():
        command = [os.environ["COLLCTL"], "why"]
        return cluster.finish([cluster.start(cluster.HOSTS[0], command, **CAPTURE)])[1][0]

    ranks = cluster.start_ranks(2, [PROGRAMS / "opposite_orders.py"], **CAPTURE)
    try:
        cluster.eventually(lambda: time.sleep(0.2) or "a deadlock: rank 0 is in allreduce #1" in why())
    finally:
        for rank in ranks:
            rank.kill()
        cluster.finish(ranks)


def test_the_survivors_of_a_kill_shrink_their_group_and_train_on():
    example = cluster.start(
        cluster.HOSTS[0], [sys.executable, cluster.ROOT / "docs/examples/ddp_shrink.py"], **CAPTURE
    )
    [status], [output] = cluster.finish([example])
    assert status == 0 and "lost rank 1; going on with 2 ranks" in output, output
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses[-1] < losses[0] / 10 and "step 100" in output


def test_without_a_daemon_only_a_job_on_one_machine_starts_and_it_leaves_nothing():
    """An empty directory hides the lab's daemon."""
    script = 'mount -t tmpfs none /run/colld && exec "$@"'
    hidden = ["unshare", "--mount", "sh", "-c", script, "sh", sys.executable, PROGRAMS / "private_daemon.py"]
    job = {"WORLD_SIZE": 2, "MASTER_ADDR": cluster.HOSTS[0], "MASTER_PORT": next(cluster.ports)}
    ranks = [
        cluster.start(cluster.host_of(rank, 2), hidden, job | {"RANK": rank}, **CAPTURE) for rank in range(2)
    ]
    statuses, outputs = cluster.finish(ranks)

    if len(cluster.HOSTS) > 1:
        assert statuses == [1, 1] and all("no daemon at" in output for output in outputs), outputs
        return
    assert statuses == [-signal.SIGKILL, 0], outputs
    [(socket, daemon)] = re.findall(r"alone on (\S+) with pid (\d+)", outputs[1])
    cluster.eventually(lambda: not Path(socket).parent.exists() and not Path("/proc", daemon).exists())


def test_the_default_group_is_made_again_and_need_not_be_destroyed():
    departures = cluster.Departures()
    statuses, outputs = cluster.finish(cluster.start_torchrun(2, [PROGRAMS / "again.py"], **CAPTURE))
    # torchrun's agents race in their own last barrier, and the loser logs a traceback.
    of_ranks = [line for output in outputs for line in output.splitlines() if "/elastic/agent/" not in line]
    assert not any(statuses) and not any("Traceback" in line for line in of_ranks), outputs
    assert re.findall(r"received (\d+)", outputs[-1]) == ["11", "12", "13"]
    assert min(departures.wait(6)) >= 11


def test_no_daemon_is_an_error_that_names_the_socket(tmp_path):
    absent = tmp_path / "absent"
    ranks = cluster.start_ranks(2, [PROGRAMS / "no_daemon.py"], {"COLLD_SOCKET": absent}, **CAPTURE)
    statuses, outputs = cluster.finish(ranks)
    assert statuses == [0, 0], outputs
    assert all(f"no daemon at {absent}" in output for output in outputs), outputs


def test_a_rank_that_ends_still_finishes_what_it_has_posted(tmp_path):
    statuses, outputs = cluster.finish(
        cluster.start_ranks(2, [PROGRAMS / "early_exit.py", tmp_path / "ending"], **CAPTURE)
    )
    assert statuses == [0, 0], outputs
