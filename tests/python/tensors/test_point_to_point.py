"""Sends and receives work in a colld process group."""

import pytest
import torch
import torch.distributed as dist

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


@pytest.mark.colld_only
def test_point_to_point_can_be_turned_off(rank, monkeypatch, destroy):
    monkeypatch.setenv("COLLD_POINT_TO_POINT", "0")
    group = dist.new_group()
    for function in (dist.send, dist.recv, dist.isend, dist.irecv):
        with pytest.raises(RuntimeError, match="COLLD_POINT_TO_POINT"):
            function(torch.ones(1), rank ^ 1, group=group)
    dist.barrier(group)
    assert destroy(group) >= 1
