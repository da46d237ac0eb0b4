"""One rank of tests/bench/torch, which passes a title, the number of rounds and the works to time."""

import statistics
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import _functional_collectives as functional
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard

import colld.torch  # noqa: F401

SIZES = {"4K": 4 << 10, "64K": 64 << 10, "1M": 1 << 20, "16M": 16 << 20}
SECONDS_IN_ROUND = 0.2
VOCABULARY, WIDTH, TOKENS = 1024, 256, 32

# Each work takes a group, and returns a function that takes one step and returns a tensor to check.


def transformer():
    """It has 2.9 million parameters."""
    torch.manual_seed(0)
    layers = [nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True) for _ in range(3)]
    return nn.Sequential(
        nn.Embedding(VOCABULARY, WIDTH), *layers, nn.Linear(WIDTH, VOCABULARY), nn.LogSoftmax(2)
    )


def training(model):
    tokens = torch.randint(VOCABULARY, (1, TOKENS), generator=torch.Generator().manual_seed(dist.get_rank()))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step():
        optimizer.zero_grad()
        loss = nn.functional.nll_loss(model(tokens)[0], tokens[0])
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def ddp(group):
    return training(nn.parallel.DistributedDataParallel(transformer(), process_group=group))


def fsdp(group):
    model = transformer()
    for module in (*model[1:-2], model):
        fully_shard(module, mesh=DeviceMesh.from_group(group, "cpu"))
    return training(model)


def tensor_parallel(group):
    """One token passes through 12 layers. Each has two matrices of 512 x 1024, split among the ranks."""
    torch.manual_seed(dist.get_rank())
    share = 1024 // group.size()
    layers = [(torch.randn(512, share) / 23, torch.randn(share, 512) / 23) for _ in range(12)]

    def step():
        token = torch.ones(1, 512)
        for up, down in layers:
            token = functional.all_reduce((token @ up).relu() @ down, "sum", group).wait()
        return token

    return step


def all_reduce(size, finish):
    def work(group):
        tensor = torch.arange(size // 4) % 251 + 1.0 * dist.get_rank()

        def step():
            finish(dist.all_reduce(tensor, dist.ReduceOp.MAX, group, async_op=finish is not blocked))
            return tensor

        return step

    return work


def send(size):
    """The ranks take turns to send."""

    def work(group):
        tensors = [torch.arange(size // 4) % 251 + 1.0 * dist.get_rank() for _ in range(2)]
        turns = [0]

        def step():
            sender = turns[0] = 1 - turns[0]
            transfer = dist.send if dist.get_rank() == sender else dist.recv
            transfer(tensors[sender], 1 - dist.get_rank(), group)
            return tensors[sender]

        return step

    return work


def blocked(_):
    pass


WORKS = {
    "ddp": {"DDP step": ddp},
    "fsdp": {"FSDP2 step": fsdp},
    "tensor-parallel": {"tensor-parallel token": tensor_parallel},
    "blocking": {f"all_reduce {label}": all_reduce(size, blocked) for label, size in SIZES.items()},
    "async": {f"async {label}": all_reduce(size, dist.Work.wait) for label, size in SIZES.items()},
    "future": {
        f"future {label}": all_reduce(size, lambda work: work.get_future().wait())
        for label, size in SIZES.items()
    },
    "send": {f"send {label}": send(SIZES[label]) for label in ("4K", "16M")},
}


def time_steps(step, count):
    """Returns the slowest rank's seconds for a step."""
    dist.barrier()
    start = time.perf_counter()
    for _ in range(count):
        step()
    seconds = torch.tensor((time.perf_counter() - start) / count, dtype=torch.float64)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return seconds.item()


def compare(label, work, groups, rounds):
    steps = [work(group) for group in groups]
    for _ in range(3):
        torch.testing.assert_close(*(step() for step in steps), rtol=1e-4, atol=1e-4)

    counts = [max(4, min(500, int(SECONDS_IN_ROUND / time_steps(step, 2)))) for step in steps]
    times = [[time_steps(*pair) for pair in zip(steps, counts, strict=True)] for _ in range(rounds)]
    gloo, ours = (statistics.median(column) * 1e6 for column in zip(*times, strict=True))
    report(f"{label:<24}{gloo:10.1f}{ours:10.1f}{gloo / ours:8.2f}")


def report(line):
    if dist.get_rank() == 0:
        print(line, flush=True)


def main():
    title, rounds, chosen = sys.argv[1], int(sys.argv[2]), sys.argv[3].split(",")
    dist.init_process_group("colld")
    groups = [dist.new_group(backend="gloo"), dist.group.WORLD]

    report(f"\n{title:<24}{'gloo':>10}{'colld':>10}{'ratio':>8}")
    for name in chosen:
        for label, work in WORKS[name].items():
            compare(label, work, groups, rounds)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
