"""Runs without a daemon of the system's. Rank 0 is killed, and rank 1 shows that the job's daemon lives on."""

import json
import os
import signal
import subprocess
from datetime import timedelta

import torch
import torch.distributed as dist

import colld.torch

# Each rank's first colld group is another one, yet they must find the same daemon.
dist.init_process_group("gloo")
alone = [dist.new_group([rank], backend="colld") for rank in range(2)]
both = dist.new_group(backend="colld", timeout=timedelta(seconds=20))
tensor = torch.ones(1)
dist.all_reduce(tensor, group=both)
assert tensor == 2
if dist.get_rank() == 0:
    os.killpg(0, signal.SIGKILL)

try:
    dist.barrier(both)
except colld.RankLostError:
    status = json.loads(subprocess.check_output([os.environ["COLLCTL"], "status", "--json"]))
    print(f"alone on {os.environ['COLLD_SOCKET']} with pid {status['pid']}")
