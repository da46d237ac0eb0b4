"""Passes each rank's results to run.py, and gives tests a way to order their ranks without colld."""

import hashlib
import json
import os

import pytest

import cluster


def pytest_runtest_logreport(report):
    text = report.longrepr[2] if report.skipped else report.longreprtext
    record = {"test": report.nodeid, "when": report.when, "outcome": report.outcome, "text": text}
    with open(cluster.SCRATCH / f"rank{os.environ.get('RANK', '0')}.json", "a") as file:
        print(json.dumps(record), file=file)


def pytest_sessionfinish(session, exitstatus):
    # run.py reports the failures, and torchrun would answer this status by ending the other ranks.
    if exitstatus == pytest.ExitCode.TESTS_FAILED:
        session.exitstatus = pytest.ExitCode.OK


class Flags:
    """Events that all the ranks of one test share."""

    def __init__(self, name):
        self.name = name

    def path(self, flag):
        return cluster.SCRATCH / f"{self.name}-{flag}"

    def set(self, flag):
        self.path(flag).touch()

    def wait(self, flag):
        cluster.eventually(self.path(flag).exists)

    def meet(self, flag):
        """A barrier."""
        self.set(f"{flag}-{os.environ['RANK']}")
        for rank in range(int(os.environ["WORLD_SIZE"])):
            self.wait(f"{flag}-{rank}")


@pytest.fixture
def name(request):
    """The same on every rank, and in no other test."""
    return hashlib.sha256(request.node.nodeid.encode()).hexdigest()[:16]


@pytest.fixture
def flags(name):
    return Flags(name)


@pytest.fixture
def least_calls(request):
    mark = request.node.get_closest_marker("calls")
    return mark.args[0] if mark else 1
