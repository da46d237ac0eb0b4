"""Fits a small network with DistributedDataParallel on colld: torchrun --nproc-per-node 2 ddp.py"""

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("colld")
torch.manual_seed(dist.get_rank())  # Each rank draws its own data.

model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 1)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

for step in range(101):
    inputs = torch.randn(64, 8)
    loss = nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()  # colld averages the gradients.
    optimizer.step()

    if step % 20 == 0:
        mean = loss.detach()
        dist.all_reduce(mean, dist.ReduceOp.AVG)
        if dist.get_rank() == 0:
            print(f"step {step:3}: loss {mean:.4f}")

dist.destroy_process_group()
