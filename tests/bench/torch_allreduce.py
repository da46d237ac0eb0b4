"""One rank of tests/bench/torch, which passes the layout and the number of rounds."""

import statistics
import sys
import time

import torch
import torch.distributed as dist

import colld.torch

SIZES = {"4K": 4 << 10, "64K": 64 << 10, "1M": 1 << 20, "16M": 16 << 20}
TARGET = 2
SECONDS_IN_ROUND = 0.25
# A sum in place doubles the values, which after this many calls must be reset before they overflow.
CALLS_IN_BATCH = 100


def time_calls(group, tensor, calls):
    """Returns the slowest rank's seconds for a call, having checked the result of all."""
    pattern = torch.arange(len(tensor)) % 251 + 1.0
    tensor.copy_(pattern * (dist.get_rank() + 1))
    dist.barrier(group)
    start = time.perf_counter()
    for _ in range(calls):
        dist.all_reduce(tensor, group=group)
    seconds = torch.tensor((time.perf_counter() - start) / calls, dtype=torch.float64)

    if not torch.equal(tensor, pattern * (3 * 2.0 ** (calls - 1))):
        sys.exit(f"{dist.get_backend(group)} gave a wrong sum of {tensor.nbytes} bytes")
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return seconds.item()


def time_round(group, tensor):
    calls = max(3, min(CALLS_IN_BATCH, int(SECONDS_IN_ROUND / time_calls(group, tensor, 2))))
    batches = [time_calls(group, tensor, calls)]
    while sum(batches) * calls < SECONDS_IN_ROUND / 2:
        batches.append(time_calls(group, tensor, calls))
    return statistics.mean(batches)


def report(line):
    if dist.get_rank() == 0:
        print(line, flush=True)


def main():
    layout, rounds = sys.argv[1], int(sys.argv[2])
    dist.init_process_group("colld")
    gloo = dist.new_group(backend="gloo")

    report(f"\n{layout:<6}{'gloo':>10}{'colld':>10}{'ratio':>8}{'shared':>10}{'ratio':>8}")
    for label, size in SIZES.items():
        plain, shared = torch.empty(size // 4), colld.torch.empty((size // 4,), dtype=torch.float32)
        contenders = [(gloo, plain), (dist.group.WORLD, plain), (dist.group.WORLD, shared)]
        times = [[time_round(*contender) for contender in contenders] for _ in range(rounds)]
        rival, *ours = (statistics.median(column) * 1e6 for column in zip(*times, strict=True))
        columns = "".join(f"{own:10.1f}{rival / own:8.2f}" for own in ours)
        report(f"{label:<6}{rival:10.1f}{columns}{'' if rival / ours[0] >= TARGET else '  missed'}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
