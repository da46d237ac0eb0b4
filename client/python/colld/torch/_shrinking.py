"""Corrects the type of a process group that dist.shrink_group has made of a colld backend."""

from typing import Any

import torch
import torch.distributed as dist


def keep_backend_type() -> None:
    """PyTorch labels every shrunk group on the CPU as Gloo's. DDP would then cast the backend to Gloo's class."""
    functions = vars(dist.distributed_c10d)
    create = functions.get("_create_shrunk_process_group")
    if not create:
        return

    def create_with_own_type(backend: Any, *arguments: Any, **options: Any) -> Any:
        group = create(backend, *arguments, **options)
        if backend.name() == "colld":
            group._register_backend(torch.device("cpu"), dist.ProcessGroup.BackendType.CUSTOM, backend)
            group._set_default_backend(dist.ProcessGroup.BackendType.CUSTOM)
        return group

    functions["_create_shrunk_process_group"] = create_with_own_type
