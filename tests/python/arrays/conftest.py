"""A group of three ranks for each test, whose count of calls must be the daemon's."""

import os

import pytest

import cluster
import colld


@pytest.fixture
def rank():
    return int(os.environ["RANK"])


@pytest.fixture
def group(name, rank, least_calls):
    departures = cluster.Departures()
    with colld.join(name, rank, 3) as group:
        yield group
        completed = group.completed
    assert departures.wait(1, name, os.getpid()) == [completed]
    assert completed >= least_calls


class Waited:
    """Posts each collective, and then waits for it."""

    def __init__(self, group):
        self.group = group

    def __getattr__(self, collective):
        def call(*arguments, **options):
            request = getattr(self.group.post, collective)(*arguments, **options)
            assert isinstance(request, colld.Request)
            assert request.wait() is True

        return call


@pytest.fixture(params=["blocking", "posted"])
def calls(request, group):
    """The group's collectives, in either form."""
    return group if request.param == "blocking" else Waited(group)
