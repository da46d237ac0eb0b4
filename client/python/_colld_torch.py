"""Adds the backend "colld" to torch.distributed.

Every `import torch` runs this, through the entry point in pyproject.toml. So it must be quick, and must work where
libcolld is missing. That is why it is outside the package, which it imports only when a group is created.
"""

from typing import Any


def _create_backend(options: Any, _backend_options: object = None) -> Any:
    from colld.torch._joining import create_backend

    return create_backend(options)


def register() -> None:
    import torch.distributed as dist

    if dist.is_available():
        dist.Backend.register_backend("colld", _create_backend, extended_api=True, devices=["cpu"])
