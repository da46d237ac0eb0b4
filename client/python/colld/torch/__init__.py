"""The backend "colld" of torch.distributed. Importing this registers it, even if pip has not installed it."""

from collections.abc import Sequence

import _colld_torch
import torch

from colld.torch._loading import native

__all__ = ["empty"]


def empty(shape: int | Sequence[int], dtype: torch.dtype | None = None) -> torch.Tensor:
    """As torch.empty. An asynchronous call on such a tensor needs no copies."""
    sizes = shape if isinstance(shape, Sequence) else (shape,)
    tensor: torch.Tensor = native().empty(sizes, dtype or torch.get_default_dtype())
    return tensor


_colld_torch.register()
