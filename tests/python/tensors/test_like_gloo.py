"""The rest of a backend's contract with PyTorch. Each scenario must give the values that it gives on Gloo."""

import json
import os
import pickle
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import _functional_collectives as functional
from torch.distributed import checkpoint
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor import Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

import cluster

pytestmark = pytest.mark.calls(0)


def own(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(dist.get_rank()))


def linear(inputs=8, outputs=8):
    torch.manual_seed(0)
    return nn.Linear(inputs, outputs)


def short_forms(group):
    tensors = [own(5) for _ in range(4)]
    gathered, at_root = ([torch.zeros(5) for _ in range(4)] for _ in range(2))
    group.broadcast(tensors[0], 1).wait()
    group.allreduce([tensors[1]], dist.ReduceOp.MAX).wait()
    group.allreduce(tensors[2]).wait()
    group.allgather(gathered, tensors[3]).wait()
    # In PyTorch 2.8, Gloo refuses this gather, and this barrier does not exist.
    if torch.__version__ >= "2.9":
        group.gather(at_root if group.rank() == 2 else [], tensors[3], 2).wait()
        group.barrier(timeout=timedelta(minutes=1)).wait()
    group.monitored_barrier(timedelta(minutes=1))
    return tensors, gathered, at_root


def several_tensors_on_a_rank(group):
    reduced, copied = [own(3), 2 * own(3)], [own(3), 2 * own(3)]
    options = dist.BroadcastOptions()
    options.rootRank, options.rootTensor = 3, 1
    group.allreduce(reduced).wait()
    group.broadcast(copied, options).wait()
    return reduced, copied


def sparse_sums(group):
    dense = own(6, 2) * (torch.arange(6) < 2 * group.rank()).unsqueeze(1)
    tensors = [dense.to_sparse(), dense.to_sparse(1)]
    dist.all_reduce(tensors[0], group=group)
    [result] = dist.all_reduce(tensors[1], group=group, async_op=True).get_future().wait()
    return tensors[0].to_dense(), result.to_dense()


def sparse_embeddings(group):
    torch.manual_seed(0)
    model = nn.Sequential(nn.EmbeddingBag(20, 4, sparse=True), nn.Linear(4, 1))
    wrapped = DistributedDataParallel(model, process_group=group)
    for step in range(3):
        wrapped(torch.tensor([[step, group.rank(), 19]])).sum().backward()
    assert model[0].weight.grad.is_sparse
    return [parameter.grad.to_dense() for parameter in model.parameters()]


def compiled_ddp(group):
    torch.compiler.reset()
    model = linear()
    torch.compile(DistributedDataParallel(model, process_group=group))(own(2, 8)).square().sum().backward()
    return model.weight.grad


def compiled_collectives(group):
    def function(tensor):
        total = functional.all_reduce(tensor.sin(), "sum", group) + 1
        dist.barrier(group)
        dist.broadcast(tensor, 2, group=group)
        return total * tensor

    torch.compiler.reset()
    return torch.compile(function)(own(4))


def asynchronous_checkpoint(group):
    path = cluster.SCRATCH / f"checkpoint-{dist.get_backend(group)}"
    mesh = DeviceMesh.from_group(group, "cpu")
    saved = {"weight": distribute_tensor(torch.arange(40.0).reshape(8, 5), mesh, [Shard(0)])}
    loaded = {"weight": torch.zeros(8, 5)}
    checkpoint.async_save(saved, checkpoint_id=path, process_group=group).result()
    checkpoint.load(loaded, checkpoint_id=path, process_group=group)
    return loaded


def pipeline(group):
    layer = linear()
    schedule = Schedule1F1B(
        PipelineStage(layer, group.rank(), 4, torch.device("cpu"), group=group), 4, nn.MSELoss()
    )
    schedule.step(
        *([own(8, 8)] if group.rank() == 0 else []), target=own(8, 8) if group.rank() == 3 else None
    )
    return layer.weight.grad


def forked_data_loaders(group):
    model = DistributedDataParallel(linear(), process_group=group, gradient_as_bucket_view=True)
    for _ in range(2):
        for batch in torch.utils.data.DataLoader(own(8, 8), 2, num_workers=1, multiprocessing_context="fork"):
            model(batch).sum().backward()
    return model.module.weight.grad


def counted_collectives(group):
    with CommDebugMode() as mode:
        dist.all_reduce(own(2), group=group)
        dist.broadcast(own(2), 0, group=group)
        functional.all_reduce(own(2), "sum", group).wait()
    assert mode.get_total_counts() == 3
    return {str(operator): count for operator, count in mode.get_comm_counts().items()}


def profiled_collectives(group):
    with torch.profiler.profile(record_shapes=True) as profile:
        dist.all_reduce(own(2, 3), group=group)
        dist.broadcast(own(5), 0, group=group, async_op=True).wait()
    prefix = f"{dist.get_backend(group)}:"
    events = {
        event.name.removeprefix(prefix): event.input_shapes
        for event in profile.events()
        if event.name.startswith(prefix)
    }
    assert events.keys() == {"all_reduce", "broadcast"}
    return events


SCENARIOS = [
    short_forms,
    several_tensors_on_a_rank,
    sparse_sums,
    sparse_embeddings,
    compiled_ddp,
    compiled_collectives,
    asynchronous_checkpoint,
    pipeline,
    forked_data_loaders,
    counted_collectives,
    profiled_collectives,
]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_gives_what_gloo_gives(group, gloo, scenario):
    assert_close(scenario(group), scenario(gloo))


@pytest.mark.colld_only
@pytest.mark.needs_torch("2.13")
@pytest.mark.parametrize(
    ("dump", "parse"), [("_dump_fr_trace", pickle.loads), ("_dump_fr_trace_json", json.loads)]
)
def test_the_flight_recorder_has_the_entries_that_it_has_for_gloo(group, gloo, dump, parse):
    def last_entry(backend):
        entries = parse(getattr(torch._C._distributed_c10d, dump)())["entries"]
        return [entry for entry in entries if entry["profiling_name"] == f"{backend}:all_reduce"][-1]

    for each in (gloo, group):
        dist.all_reduce(own(2, 3), group=each)
    ours, theirs = last_entry("colld"), last_entry("gloo")
    assert ours.keys() >= theirs.keys()
    for key in ("input_sizes", "input_dtypes", "output_sizes", "is_p2p", "timeout_ms"):
        assert ours[key] == theirs[key]
    assert (ours["state"], ours["collective_seq_id"], ours["process_group"][0]) == (
        "completed",
        1,
        group.group_name,
    )


def is_in_shared_memory(address):
    with open("/proc/self/maps") as maps:
        ranges = [line.split()[0].split("-") for line in maps if "colld-region" in line]
    return any(int(start, 16) <= address < int(end, 16) for start, end in ranges)


@pytest.mark.colld_only
@pytest.mark.needs_torch("2.13")
def test_ddp_and_fsdp_keep_their_buffers_in_shared_memory(group):
    model = DistributedDataParallel(linear(), process_group=group, gradient_as_bucket_view=True)
    sharded = fully_shard(linear(), mesh=DeviceMesh.from_group(group, "cpu"))
    for each in (model, sharded):
        each(own(8)).sum().backward()
    assert is_in_shared_memory(model.module.weight.grad.data_ptr())
    assert is_in_shared_memory(sharded.weight.grad.to_local().data_ptr())


@pytest.mark.colld_only
def test_another_backend_may_take_the_other_devices(rank):
    group = dist.new_group(backend="cpu:colld,cuda:gloo")
    assert [group._get_backend(torch.device(device)).name() for device in ("cpu", "cuda")] == [
        "colld",
        "gloo",
    ]
    tensor = torch.ones(1)
    dist.all_reduce(tensor, group=group)
    assert tensor == 4
    dist.destroy_process_group(group)


@pytest.mark.colld_only
@pytest.mark.parametrize(("name", "expected"), [("gloo", "gloo"), ("colld", "custom")])
def test_a_group_named_with_its_device_has_a_default_backend(name, expected, monkeypatch):
    monkeypatch.setattr(dist.Backend, "_plugins", {"COLLD": dist.Backend._plugins["COLLD"]})
    group = dist.new_group(backend=f"cpu:{name}")
    assert group.name() == expected
    dist.barrier(group)
    dist.destroy_process_group(group)


@pytest.mark.colld_only
def test_a_group_opens_no_connection(rank, destroy):
    def sockets():
        return {link for fd in os.scandir("/proc/self/fd") if "socket" in (link := os.path.realpath(fd))}

    before = sockets()
    group = dist.new_group()
    (dist.send if rank % 2 else dist.recv)(torch.ones(1), rank ^ 1, group)
    assert sockets() <= before
    destroy(group)


@pytest.mark.needs_torch("2.13")
def test_a_process_group_is_split(group, rank):
    half = group.split_group([rank % 2, rank % 2 + 2])
    tensor = torch.tensor([rank])
    half.allreduce(tensor).wait()
    assert (half.rank(), tensor.item()) == (rank // 2, 2 * (rank % 2) + 2)
    half.shutdown()
