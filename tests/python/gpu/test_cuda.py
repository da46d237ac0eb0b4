"""Operations on CUDA tensors: their results, their place in the streams, and their failures."""

import functools
import operator
import subprocess
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from tensors.test_training import ddp, fsdp
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.testing import assert_close

import cluster
import colld

SIZE = 4
LONG = timedelta(seconds=cluster.TEST_TIMEOUT)


def block(rank, device, rows=3):
    return (torch.arange(rows * 4.0).view(rows, 4) + 100 * rank).to(device)


def blocks(first, device, rows=lambda _: 3):
    return [block(first + index, device, rows(index)) for index in range(SIZE)]


def make_every_call(call, rank, device):
    """Returns all the tensors, inputs too."""
    own = [block(rank, device) for _ in range(9)]
    lists = [blocks(10 * rank, device) for _ in range(5)]
    wholes = [block(rank, device, 3 * SIZE) for _ in range(3)]
    uneven, complex_ = (
        blocks(0, device, lambda index: index),
        torch.view_as_complex(block(rank, device).view(6, 2)),
    )

    call(dist.all_reduce, own[0])
    call(dist.all_reduce, own[1].t()[1:], dist.ReduceOp.MAX)
    call(dist.all_reduce, complex_, dist.ReduceOp.AVG)
    call(dist.broadcast, torch._neg_view(own[8]), 1)
    call(dist.broadcast, own[2], 2)
    call(dist.reduce, own[3], 1)
    call(dist.all_gather, lists[0], own[4])
    call(dist.all_gather, uneven, block(rank + 7, device, rank))
    call(dist.all_gather_into_tensor, wholes[0], own[4])
    call(dist.gather, own[4], lists[1] if rank == 3 else None, 3)
    call(dist.scatter, own[5], lists[2] if rank == 0 else None, 0)
    call(dist.reduce_scatter, own[6], lists[2])
    call(dist.reduce_scatter_tensor, own[7], wholes[1])
    call(dist.all_to_all, lists[3], lists[4])
    call(dist.all_to_all_single, wholes[2], wholes[1])
    call(dist.barrier)
    return [
        tensor.cpu()
        for tensor in (*own, *functools.reduce(operator.iadd, lists, []), *wholes, *uneven, complex_)
    ]


def test_every_collective_gives_the_bits_that_it_gives_on_the_cpu(call, rank):
    assert_close(make_every_call(call, rank, "cuda"), make_every_call(call, rank, "cpu"), rtol=0, atol=0)


def test_ranks_may_differ_in_their_device(call, rank):
    tensor = torch.full((3_000_000,), rank).to("cuda" if rank % 2 else "cpu")
    call(dist.all_reduce, tensor)
    assert tensor.cpu().eq(6).all()


def test_a_rank_with_tensors_on_two_devices_is_refused(group, rank):
    output = torch.empty(SIZE, device="cpu" if rank == 1 else "cuda")
    with pytest.raises(colld.ArgumentError if rank == 1 else colld.Error, match="rank 1"):
        dist.all_gather_into_tensor(output, torch.ones(1).cuda(), group, async_op=True).wait(LONG)


class Latecomer:
    """Rank 3 makes its calls only when the others have got to the end of the block, so they cannot have waited."""

    def __init__(self, flags, *groups):
        self.flags = flags
        # A group's first call locks pages, which may wait for the device.
        for group in groups:
            dist.all_reduce(torch.ones(1).cuda(), group=group, async_op=True).wait(LONG)

    def __enter__(self):
        for other in range(3) if dist.get_rank() == 3 else ():
            self.flags.wait(other)

    def __exit__(self, *error):
        self.flags.set(dist.get_rank())


@pytest.mark.parametrize("way", ["blocking", "wait", "future", "callback", "coalesced future"])
def test_the_current_stream_waits_and_the_host_does_not(group, flags, way):
    tensor, seen, stream = torch.ones(1000).cuda(), torch.zeros(1000).cuda(), torch.cuda.Stream()
    with Latecomer(flags, group), torch.cuda.stream(stream):
        if way == "coalesced future":
            group._start_coalescing(tensor.device)
        work = dist.all_reduce(tensor, group=group, async_op=way != "blocking")
        if way == "wait":
            work.wait()
            assert dist.get_rank() == 3 or not work.is_completed()
        elif way == "future":
            work.get_future().wait()
        elif way == "callback":
            tensor = work.get_future().then(lambda done: done.value()[0].clone()).wait()
        elif way == "coalesced future":
            group._end_coalescing(tensor.device).get_future().wait()
        seen.copy_(tensor)
    stream.synchronize()
    assert seen.cpu().eq(SIZE).all()


def test_an_asynchronous_call_follows_the_current_stream_and_does_not_hold_it_up(group, flags):
    tensor, stream = torch.ones(1000).cuda(), torch.cuda.Stream()
    with Latecomer(flags, group, dist.group.WORLD), torch.cuda.stream(stream):
        first = dist.all_reduce(tensor, async_op=True)
        stream.synchronize()
        first.wait()
        second = dist.all_reduce(tensor, group=group, async_op=True)
    second.wait()
    assert tensor.cpu().eq(SIZE * SIZE).all()


def test_the_allocator_gets_a_tensor_back_only_after_a_wait(group, flags):
    output, tensor = torch.empty(SIZE * 777).cuda(), torch.ones(777).cuda()
    address = tensor.data_ptr()
    with Latecomer(flags, group):
        work = dist.all_gather_into_tensor(output, tensor, group, async_op=True)
        del tensor
        other = torch.empty(777, device="cuda")
        assert dist.get_rank() == 3 or other.data_ptr() != address
        work.wait()
        assert address in (other.data_ptr(), torch.empty(777, device="cuda").data_ptr())
    assert output.cpu().eq(1).all()


def test_ranks_may_all_send_first_while_a_collective_is_in_the_stream(group, rank):
    sent, received = block(rank, "cuda", 200_000), torch.empty(4, 200_000, device="cuda").t()
    work = dist.all_reduce(torch.ones(1).cuda(), group=group, async_op=True)
    right, left = (rank + 1) % SIZE, (rank - 1) % SIZE
    operations = [dist.P2POp(dist.isend, sent, right, group), dist.P2POp(dist.irecv, received, left, group)]
    for message in dist.batch_isend_irecv(operations):
        message.wait()
    work.wait()
    assert received.cpu().equal(block(left, "cpu", 200_000))


def test_a_mismatch_frees_the_stream_and_is_raised_by_later_calls(group, rank):
    tensor = torch.ones(5 if rank == 2 else 6).cuda()
    work = dist.all_reduce(tensor, group=group, async_op=True)
    torch.cuda.synchronize()
    assert tensor.cpu().eq(1).all()
    cluster.eventually(work.is_completed)
    for later in (work.wait, lambda: dist.barrier(group), lambda: dist.all_reduce(tensor, group=group)):
        with pytest.raises(colld.Error, match="rank 2 .* passed 5 float32"):
            later()


@pytest.mark.parametrize("ending", ["", "dist.destroy_process_group()"])
def test_a_job_that_never_asks_for_the_failure_does_not_succeed(rank, ending):
    program = f"""if True:
        import gpu.conftest, torch, torch.distributed as dist
        dist.init_process_group("colld", device_id=torch.device("cuda", 0))
        dist.new_group([0])
        dist.split_group(split_ranks=[[0, 1]]).abort()
        dist.all_reduce(torch.ones(1 + dist.get_rank()).cuda())
        {ending}"""
    if rank == 0:
        variables = {"TORCHELASTIC_USE_AGENT_STORE": False, "LOCAL_WORLD_SIZE": 2}
        ranks = cluster.start_ranks(
            2, ["-c", program], variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        statuses, outputs = cluster.finish(ranks)
        assert statuses == [1, 1] and all("passed 2 float32" in output for output in outputs), outputs
    dist.barrier()


TRAINING = {
    "ddp": (ddp, {}),
    "ddp in several buckets": (ddp, {"bucket_cap_mb": 0.002, "gradient_as_bucket_view": True}),
    "ddp finding unused parameters": (ddp, {"find_unused_parameters": True}),
    "ddp with a hook": (ddp, {"hook": default_hooks.allreduce_hook}),
    "fsdp2": (fsdp, {"clip": 0.5}),
}


@pytest.mark.parametrize("recipe", TRAINING)
def test_training_gives_the_losses_of_gloo_on_the_cpu(group, gloo, recipe):
    train, options = TRAINING[recipe]
    losses = train(group, device="cuda", **options)
    assert losses.is_cuda
    assert_close(losses.cpu(), train(gloo, **options), rtol=1e-4, atol=0)
