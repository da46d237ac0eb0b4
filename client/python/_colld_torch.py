"""Adds the backend "colld" to torch.distributed.

Every `import torch` runs this, through the entry point in pyproject.toml. So it must be quick, and must work where
libcolld is missing. That is why it is outside the package, which it imports only when a group is created.
"""

import functools
from collections.abc import Callable
from typing import Any


def _create_backend(options: Any, _backend_options: object = None) -> Any:
    from colld.torch._joining import create_backend

    return create_backend(options)


def _with_default_backend(create_group: Callable[..., Any]) -> Callable[..., Any]:
    """Once any backend has been registered, PyTorch gives a group such as "cpu:gloo" no default backend."""

    @functools.wraps(create_group)
    def create(*arguments: Any, **options: Any) -> Any:
        import torch.distributed as dist

        group, store = create_group(*arguments, **options)
        if isinstance(group, dist.ProcessGroup) and group.name() == "undefined":
            names = {part.partition(":")[2] for part in dist.get_backend_config(group).split(",")}
            if "colld" in names:
                group._set_default_backend(dist.ProcessGroup.BackendType.CUSTOM)
            elif len(dist.Backend._plugins) == 1:
                group._set_default_backend(dist.ProcessGroup.BackendType.GLOO)
        return group, store

    return create


def register() -> None:
    import torch.distributed as dist

    if dist.is_available() and "COLLD" not in dist.Backend._plugins:
        dist.Backend.register_backend("colld", _create_backend, extended_api=True, devices=["cpu", "cuda"])
        functions = vars(dist.distributed_c10d)
        functions["_new_process_group_helper"] = _with_default_backend(functions["_new_process_group_helper"])
