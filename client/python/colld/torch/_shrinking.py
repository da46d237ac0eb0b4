"""Corrects the type of a process group that dist.shrink_group has made of a colld backend."""

from typing import Any

import torch
import torch.distributed as dist


def keep_backend_type() -> None:
    """PyTorch gives a shrunk group one device, and labels it as Gloo's or NCCL's. DDP would then miscast it."""
    functions = vars(dist.distributed_c10d)
    create = functions.get("_create_shrunk_process_group")
    if not create:
        return

    def create_with_own_type(backend: Any, *arguments: Any, **options: Any) -> Any:
        group = create(backend, *arguments, **options)
        if backend.name() == "colld":
            for device in ("cpu", "cuda"):
                group._register_backend(torch.device(device), dist.ProcessGroup.BackendType.CUSTOM, backend)
            group._set_default_backend(dist.ProcessGroup.BackendType.CUSTOM)
        return group

    functions["_create_shrunk_process_group"] = create_with_own_type
