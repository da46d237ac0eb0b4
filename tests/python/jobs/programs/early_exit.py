"""Rank 0 reaches its end before rank 1 has come to the last call."""

import atexit
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

import colld.torch  # noqa: F401

ending = Path(sys.argv[1])
dist.init_process_group("colld")
tensor = torch.full((1 << 20,), 7.0 - dist.get_rank())
if dist.get_rank() == 0:
    dist.broadcast(tensor, 0, async_op=True)
    atexit.register(ending.touch)
else:
    while not ending.exists():
        time.sleep(0.01)
    time.sleep(0.1)
    dist.broadcast(tensor, 0)
    assert (tensor == 7).all()
