"""Has DDP and FSDP2 keep their communication buffers in shared memory, where a call needs no copy of them."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch

Empty = Callable[[Sequence[int], torch.dtype], torch.Tensor]


def _enable_for_fsdp(empty: Empty) -> None:
    """FSDP2 asks the backend only if told to for each module, so this replaces its default allocator on the CPU."""
    mixin = getattr(
        sys.modules.get("torch.distributed.fsdp._fully_shard._fsdp_collectives"), "DefaultAllocMixin", None
    )
    if not mixin:
        return
    default = mixin.allocate

    def allocate(self: object, size: Sequence[int], *, dtype: torch.dtype, device: torch.device) -> Any:
        is_traced = torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack()
        if device.type != "cpu" or is_traced:
            return default(self, size, dtype=dtype, device=device)
        return empty(size, dtype)

    mixin.allocate = allocate


def enable(empty: Empty) -> None:
    """The variable has DDP ask each group's backend for its buckets. It would change NCCL's too, so GPUs rule it out."""
    if not torch.accelerator.is_available():
        os.environ.setdefault("DDP_DISABLE_COMM_MEM", "0")
    _enable_for_fsdp(empty)
