"""Sends and receives of arrays."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cluster
import colld

pytestmark = pytest.mark.calls(0)


@pytest.mark.parametrize("size", [0, 3, 100_000])
@pytest.mark.parametrize("step", [1, 2], ids=["dense", "strided"])
def test_arrays_pass_round_a_ring(group, rank, size, step):
    inbox = np.zeros(size * step)[::step]
    request = group.post.send(np.arange(size) + 1.0 * rank, (rank + 1) % 3, tag=4)
    assert group.recv(inbox, (rank - 1) % 3, tag=4) == (rank - 1) % 3
    assert request.wait()
    assert_array_equal(inbox, np.arange(size) + (rank - 1) % 3)


def test_a_receive_from_any_rank_names_its_sender(group, rank):
    numbers = [np.full(1, rank) for _ in range(2)]
    if rank:
        group.send(numbers[0], 0)
    else:
        request = group.post.recv(numbers[0])
        sources = [group.recv(numbers[1]), request.wait() and request.source]
        assert sorted(sources) == [1, 2] and sources == [numbers[1][0], numbers[0][0]]


def test_a_pending_receive_holds_up_no_collective_and_arrives_when_dropped(group, rank):
    inbox = np.zeros(2000)[::2]
    if rank == 0:
        group.post.recv(inbox, colld.ANY_RANK)
        gc.collect()
    group.barrier()
    if rank == 1:
        group.send(np.ones(1000), 0)
    if rank == 0:
        cluster.eventually(lambda: (inbox == 1).all())
    group.barrier()


def test_a_size_that_disagrees_fails_both_ends(group, rank):
    if rank:
        with pytest.raises(colld.MismatchError, match="passed 3 float64, where rank 2 passed 4") as caught:
            group.send(np.ones(4), 1) if rank == 2 else group.recv(np.ones(3), 2)
        assert caught.value.ranks == (1,)
    for bad in (
        lambda: group.send(np.ones(1), 3),
        lambda: group.recv(b"read-only", 0),
        lambda: group.send(None, 0),
    ):
        with pytest.raises(colld.ArgumentError):
            bad()
    group.barrier()


def test_leaving_releases_the_array_of_a_dropped_receive(group, rank):
    alone, inbox = group.split(rank), np.zeros(1)
    alive = weakref.ref(inbox)
    alone.post.recv(inbox, 0)
    del inbox
    alone.leave()
    assert alive() is None


def test_a_dropped_receive_is_matched_while_a_dropped_collective_waits(group, rank, flags):
    inbox = np.zeros(2000)[::2]
    if rank == 0:
        group.post.recv(inbox, 1)
        group.post.barrier()
        flags.set("posted")
        cluster.eventually(lambda: inbox[-1] == 1)
        flags.set("received")
        return group.barrier()
    flags.wait("posted")
    if rank == 1:
        group.send(np.ones(1000), 0)
    flags.wait("received")
    group.barrier()
    group.barrier()
