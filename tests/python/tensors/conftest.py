"""One world of four ranks, and a process group for each test, whose calls the daemon must have counted."""

import os

import pytest
import torch
import torch.distributed as dist

import cluster
import colld.torch  # noqa: F401

BACKEND = os.environ.get("TEST_BACKEND", "colld")


def pytest_runtest_setup(item):
    if (mark := item.get_closest_marker("needs_torch")) and torch.__version__ < mark.args[0]:
        pytest.skip(f"needs PyTorch {mark.args[0]}")
    if BACKEND != "colld" and item.get_closest_marker("colld_only"):
        pytest.skip(f"not for {BACKEND}")


@pytest.fixture(scope="session", autouse=True)
def world():
    dist.init_process_group(BACKEND)
    yield
    dist.destroy_process_group()


@pytest.fixture
def rank():
    return dist.get_rank()


@pytest.fixture
def destroy():
    """Destroys process groups, and returns the daemon's count of this rank's calls in them."""

    def destroy(*groups):
        departures = cluster.Departures()
        for group in groups:
            dist.destroy_process_group(group)
        return sum(departures.wait(len(groups), pid=os.getpid())) if BACKEND == "colld" else None

    return destroy


@pytest.fixture
def group(destroy, least_calls, flags):
    group = dist.new_group()
    yield group
    if BACKEND == "colld":
        assert destroy(group) >= least_calls
    else:
        flags.meet("finished")
        destroy(group)


@pytest.fixture(scope="module")
def gloo():
    group = dist.new_group(backend="gloo")
    yield group
    dist.barrier(group)
    dist.destroy_process_group(group)


@pytest.fixture(params=["sync", "async"])
def call(request, group):
    """Makes a collective in the test's group, in either mode, and returns when it is over."""

    def call(collective, *arguments, **options):
        work = collective(*arguments, **options, group=group, async_op=request.param == "async")
        if request.param == "async":
            work.wait()

    return call
