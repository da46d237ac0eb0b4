"""Trains with DistributedDataParallel, and goes on when a rank is killed: python ddp_shrink.py

It starts its own ranks, since torchrun would end them all when one dies.
"""

import multiprocessing
import os
import signal
import sys
import tempfile

import torch
import torch.distributed as dist
from torch import nn

import colld

RANKS, STEPS, VICTIM = 3, 100, 1


def take_step(model, optimizer):
    inputs = torch.randn(64, 8)
    loss = nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def train(rank, store):
    dist.init_process_group("colld", f"file://{store}", rank=rank, world_size=RANKS)
    torch.manual_seed(rank)
    network = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 1))
    optimizer = torch.optim.SGD(network.parameters(), lr=0.05)
    step = torch.tensor(0)

    while True:
        try:
            # Survivors can be one step apart. DDP gives them all the weights of rank 0, and this gives them its step.
            model = nn.parallel.DistributedDataParallel(network)
            dist.broadcast(step, 0)
            while step <= STEPS:
                if (rank, step) == (VICTIM, 50):
                    os.kill(os.getpid(), signal.SIGKILL)
                loss = take_step(model, optimizer)
                if step % 20 == 0 and dist.get_rank() == 0:
                    print(f"step {step:3}: loss {loss:.4f}", flush=True)
                step += 1
        except colld.RankLostError as error:
            lost = list(error.ranks)
        else:
            break

        model = None  # Its hooks on the network's parameters still use the old group.
        dist.shrink_group(lost)
        if dist.get_rank() == 0:
            print(f"lost rank {lost[0]}; going on with {dist.get_world_size()} ranks", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        context = multiprocessing.get_context("spawn")
        ranks = [context.Process(target=train, args=(rank, f"{directory}/store")) for rank in range(RANKS)]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
    sys.exit(any(process.exitcode for rank, process in enumerate(ranks) if rank != VICTIM))
