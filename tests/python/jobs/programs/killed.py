"""Trains with DDP until rank 1 is killed. Rank 0 prints what its backward pass and a later call raise."""

import os
import signal

import torch
import torch.distributed as dist

import colld.torch

dist.init_process_group("colld")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
for step in range(4):
    loss = model(torch.ones(4)).sum()
    if step == 3 and dist.get_rank() == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    try:
        loss.backward()
    except RuntimeError as error:
        print(f"step {step}: {error!r}")
        break

try:
    dist.barrier()
except colld.RankLostError as error:
    print(f"lost {error.ranks}")
dist.destroy_process_group()
