"""Sends and receives work in a colld process group."""

import pytest
import torch
import torch.distributed as dist

import cluster
import colld

pytestmark = pytest.mark.calls(0)


def test_a_tensor_is_sent_and_received(group, rank):
    tensor = torch.full((1000,), float(rank))
    if rank < 2:
        dist.send(tensor, rank + 2, group=group)
    else:
        assert dist.recv(tensor, rank - 2, group=group) == rank - 2
        assert (tensor == rank - 2).all()
    dist.barrier(group)


def test_a_receive_from_anyone_names_the_sender(group, rank):
    tensor = torch.tensor([rank])
    if rank:
        dist.send(tensor, 0, group=group)
    else:
        received = {dist.recv(tensor, group=group): tensor.item() for _ in range(3)}
        assert received == {1: 1, 2: 2, 3: 3}
    dist.barrier(group)


def test_tags_keep_messages_apart_while_a_collective_runs(group, rank):
    inboxes = [torch.zeros(2), torch.zeros(2)]
    works = [dist.isend(torch.full((2,), 10.0 * rank + tag), (rank + 1) % 4, group, tag) for tag in (0, 1)]
    works += [dist.irecv(inboxes[tag], (rank - 1) % 4, group, tag) for tag in (1, 0)]
    dist.barrier(group)
    for work in works:
        work.wait()
    assert [inbox[0] for inbox in inboxes] == [10 * ((rank - 1) % 4) + tag for tag in (0, 1)]
    dist.barrier(group)


def test_a_batch_passes_tensors_round_a_ring(group, rank):
    inbox = torch.zeros(3)
    batch = [
        dist.P2POp(dist.isend, torch.full((3,), float(rank)), (rank + 1) % 4, group),
        dist.P2POp(dist.irecv, inbox, (rank - 1) % 4, group),
    ]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    assert (inbox == (rank - 1) % 4).all()
    dist.barrier(group)


def test_objects_are_sent_within_a_subgroup(rank, destroy):
    pair = dist.new_group([1, 3])
    if rank == 3:
        dist.send_object_list([{"step": 7}], 1, group=pair)
    if rank == 1:
        objects = [None]
        assert dist.recv_object_list(objects, 3, group=pair) == 3
        assert objects == [{"step": 7}]
    if rank in (1, 3):
        dist.barrier(pair)
        destroy(pair)


def test_a_large_tensor_arrives_though_its_receiver_only_polls(group, rank):
    tensor = torch.arange(1 << 20) + rank
    work = (dist.isend if rank % 2 else dist.irecv)(tensor, rank ^ 1, group)
    if dist.get_backend(group) == "colld":
        cluster.eventually(work.is_completed)
    work.wait()
    assert torch.equal(tensor, torch.arange(1 << 20) + (rank | 1))


@pytest.mark.colld_only
def test_a_receive_from_anyone_matches_while_its_rank_does_other_things(group, rank, flags):
    tensor = torch.full((3,), rank)
    if rank == 0:
        work = dist.irecv(tensor, group=group)
        flags.wait("sent")
        assert work.wait() and tensor.tolist() == [3] * 3
    if rank == 3:
        dist.send(tensor, 0, group)
        flags.set("sent")
    dist.barrier(group)


@pytest.mark.colld_only
def test_a_size_that_disagrees_fails_both_ends(group, rank):
    transfer = dist.send if rank % 2 else dist.recv
    with pytest.raises(
        colld.MismatchError, match=f"rank {rank & 2} .* passed 12 byte, where rank {rank | 1} passed 16"
    ):
        transfer(torch.ones(3 + rank % 2), rank ^ 1, group)
    tensor = torch.full((2,), rank)
    transfer(tensor, rank ^ 1, group)
    assert (tensor == rank | 1).all()
