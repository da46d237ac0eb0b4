"""torchrun --nproc-per-node N bench_torch.py [DEVICE]: times all_reduce on colld and on Gloo, on one GPU."""

import statistics
import sys
import time

import torch
import torch.distributed as dist

import colld.torch  # noqa: F401

ROUNDS = 7
CALLS = {4 << 10: 500, 1 << 20: 100, 256 << 20: 2}


def time_calls(group, tensor, calls):
    """Returns the microseconds of one call. Reading an element waits for the stream."""
    tensor.fill_(dist.get_rank())
    dist.barrier()
    began = time.perf_counter()
    for _ in range(calls):
        dist.all_reduce(tensor, dist.ReduceOp.MAX if calls > 2 else dist.ReduceOp.SUM, group)
    tensor[0].item()
    elapsed = time.perf_counter() - began

    ranks = dist.get_world_size()
    assert tensor.eq(ranks - 1 if calls > 2 else ranks * sum(range(ranks))).all()
    return elapsed / calls * 1e6


def main():
    dist.init_process_group("colld")
    groups = [dist.group.WORLD, dist.new_group(backend="gloo")]
    for size, calls in CALLS.items():
        tensor = torch.empty(size // 4, device=sys.argv[1] if len(sys.argv) > 1 else "cuda")
        rounds = [[time_calls(group, tensor, calls) for group in groups] for _ in range(ROUNDS + 1)]
        ours, theirs = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
        if dist.get_rank() == 0:
            print(
                f"{dist.get_world_size()} ranks, {size >> 10} KiB: colld {ours:.1f} us, "
                f"Gloo {theirs:.1f} us, ratio {theirs / ours:.2f}"
            )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
