"""Subgroups, meshes, and the layers that torch builds on process groups."""

import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor


def members(group):
    ranks = torch.zeros(group.size(), dtype=torch.int64)
    dist.all_gather_single(ranks, torch.tensor([dist.get_rank()]), group=group)
    return ranks.tolist()


@pytest.mark.colld_only
def test_the_world_and_its_subgroups_are_colld(group):
    assert dist.get_backend() == dist.get_backend(group) == "colld"
    assert members(dist.group.WORLD) == members(group) == [0, 1, 2, 3]


def test_subgroups_overlap_and_take_global_ranks_as_roots(rank, destroy):
    lists = [[0, 1, 3], [1, 2], [3]]
    groups = [dist.new_group(ranks) for ranks in lists]
    for ranks, group in zip(lists, groups, strict=True):
        if rank in ranks:
            assert (group.rank(), members(group)) == (ranks.index(rank), ranks)
            tensor = torch.tensor(rank)
            dist.broadcast(tensor, ranks[-1], group=group)
            assert tensor == ranks[-1]
            destroy(group)


def test_disjoint_subgroups_made_at_once_stay_apart(rank, destroy):
    ranks = [rank % 2, rank % 2 + 2]
    group = dist.new_group(ranks, use_local_synchronization=True)
    assert members(group) == ranks
    destroy(group)


def test_a_mesh_has_a_group_along_each_dimension(rank, destroy):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("across", "within"))
    assert members(mesh.get_group("across")) == [rank % 2, rank % 2 + 2]
    assert members(mesh.get_group("within")) == [rank // 2 * 2, rank // 2 * 2 + 1]
    destroy(*mesh.get_all_groups())


@pytest.mark.calls(8)
def test_functional_collectives_return_their_results(group, rank):
    tensor = torch.arange(4.0) + 10 * rank
    everyone = torch.arange(4.0) + 10 * torch.arange(4).unsqueeze(1)
    total = everyone.sum(0)
    results = [
        (functional.all_reduce(tensor, "sum", group), total),
        (functional.all_reduce(tensor, "avg", group), total / 4),
        (functional.broadcast(tensor, 2, group), everyone[2]),
        (functional.all_gather_single(tensor, 0, group), everyone.flatten()),
        (functional.reduce_scatter_single(tensor, "max", 0, group), everyone[3, rank : rank + 1]),
        (functional.all_to_all_single(tensor, None, None, group), everyone[:, rank]),
        (functional.permute_tensor(tensor, [1, 2, 3, 0], group), everyone[rank - 1]),
        (functional.all_reduce_coalesced([tensor, -tensor], "sum", group)[1], -total),
        (functional.all_gather_single_coalesced([tensor, -tensor], group)[1], -everyone.flatten()),
        (
            functional.reduce_scatter_single_coalesced([tensor, -tensor], "sum", [0, 0], group)[1],
            -total[[rank]],
        ),
    ]
    assert [result.tolist() for result, _ in results] == [expected.tolist() for _, expected in results]
    assert torch.equal(tensor, everyone[rank])
    dist.barrier(group)


@pytest.mark.calls(2)
def test_a_gradient_flows_through_a_functional_collective(group, rank):
    tensor = torch.ones(2, requires_grad=True)
    (functional.all_gather_single_autograd(tensor, 0, group) * torch.arange(8)).sum().backward()
    assert tensor.grad.tolist() == [8 * rank, 8 * rank + 4]


@pytest.mark.calls(6)
def test_a_dtensor_is_redistributed_between_all_placements(group, rank):
    mesh = DeviceMesh.from_group(group, "cpu")
    whole = torch.arange(70.0).reshape(7, 10)
    placements = [Shard(0), Shard(1), Replicate()]
    sources = [distribute_tensor(whole * (rank == 0), mesh, [placement]) for placement in placements]
    for source in [*sources, DTensor.from_local(whole / 4, mesh, [Partial()])]:
        for placement in placements:
            local = source.redistribute(mesh, [placement]).to_local()
            assert torch.equal(local, whole.chunk(4, placement.dim)[rank] if placement.is_shard() else whole)
