"""Makes the default process group three times, and ends in the last with work that nobody waits for."""

import os

import torch
import torch.distributed as dist

import colld.torch  # noqa: F401

for life in range(3):
    if life:
        dist.destroy_process_group()
    dist.init_process_group("colld")
    rank = dist.get_rank()
    tensor = torch.tensor([rank + life])
    for _ in range(10):
        dist.all_reduce(tensor, dist.ReduceOp.MAX, async_op=True).get_future().wait()
    if rank:
        dist.recv(tensor, 0)
    else:
        dist.send(tensor + 10, 1)
    dist.barrier()
    if rank:
        os.write(1, f"received {tensor.item()}\n".encode())

if rank == 0:
    dist.all_reduce(tensor, async_op=True).get_future()
    dist.send(torch.ones(1), 1)
else:
    dist.recv(torch.ones(1), 0)
