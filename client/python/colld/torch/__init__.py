"""Importing this adds the backend "colld" to torch.distributed."""

import torch.distributed as dist

from colld.torch._process_group import ProcessGroup
from colld.torch._tensors import empty

__all__ = ["ProcessGroup", "empty"]

dist.Backend.register_backend("colld", ProcessGroup, extended_api=True, devices=["cpu"])
