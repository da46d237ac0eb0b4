"""Prints why the colld backend cannot start."""

from datetime import timedelta

import torch.distributed as dist

import colld.torch

try:
    dist.init_process_group("colld", timeout=timedelta(seconds=60))
except colld.NoDaemonError as error:
    print(error)
