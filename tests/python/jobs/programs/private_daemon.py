"""Runs without a daemon of the system's. Rank 0 is killed, and rank 1 shows that the job's daemon lives on."""

import json
import os
import signal
import subprocess

import torch
import torch.distributed as dist

import colld.torch

dist.init_process_group("colld")
tensor = torch.ones(1)
dist.all_reduce(tensor)
assert tensor == 2
if dist.get_rank() == 0:
    os.killpg(0, signal.SIGKILL)

try:
    dist.barrier()
except colld.RankLostError:
    status = json.loads(subprocess.check_output([os.environ["COLLCTL"], "status", "--json"]))
    print(f"alone on {os.environ['COLLD_SOCKET']} with pid {status['pid']}")
