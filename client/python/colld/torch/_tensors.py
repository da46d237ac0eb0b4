"""Tensors, and lists of them, as buffers."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributed._functional_collectives import AsyncCollectiveTensor

import colld
from colld._buffer import Buffer, Element
from colld._errors import ArgumentError
from colld._library import Type

_CPU = torch.device("cpu")
_ELEMENTS = {
    dtype: Element(dtype, colld_type)
    for colld_type in Type
    if isinstance(dtype := getattr(torch, colld_type.name.lower(), None), torch.dtype)
}


def empty(shape: int | Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """As torch.empty. An asynchronous call on such a tensor needs no copies."""
    model = torch.empty(shape if isinstance(shape, Sequence) else (shape,), dtype=dtype, device="meta")
    if not model.numel():
        return torch.empty_like(model, device="cpu")
    return torch.frombuffer(colld.empty(model.nbytes, "uint8"), dtype=model.dtype).view(model.shape)


def _check_storage(tensor: Tensor) -> None:
    """data_ptr() alone does not tell: a view with no memory behind it gives its offset from NULL."""
    try:
        storage = tensor.untyped_storage()
        has_storage = storage.device == _CPU and (storage.data_ptr() or not storage.nbytes())
    except RuntimeError:
        has_storage = False
    if not has_storage:
        raise ArgumentError(
            f"this {type(tensor).__name__} has no storage of its own; pass the tensor that holds the data, "
            "which for a DTensor is to_local()"
        )

    if tensor.is_contiguous():
        span = tensor.numel()
    else:
        span = 1 + sum(
            (size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
        )
    needed = (tensor.storage_offset() + span) * tensor.itemsize
    if storage.nbytes() < needed:
        raise ArgumentError(
            f"a tensor needs {needed} bytes of storage, but that was resized to {storage.nbytes()}"
        )


def checked(tensor: Tensor) -> Tensor:
    """The tensor, or the one that it waits for, if all its elements are in this process's memory."""
    if isinstance(tensor, AsyncCollectiveTensor):
        checked(tensor.elem)
        return tensor.wait()
    if not tensor.is_cpu:
        raise ArgumentError(f"a tensor is on {tensor.device}, and colld takes only those on the CPU")
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
        raise ArgumentError("a tensor is sparse, quantized or nested, and colld takes only dense ones")
    if tensor.numel():
        _check_storage(tensor)
    return tensor


def _is_plain(tensor: Tensor) -> bool:
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def _buffer(tensor: Tensor) -> Buffer:
    element = _ELEMENTS.get(tensor.dtype) or Element(tensor.dtype, Type.BYTE, tensor.itemsize)
    return Buffer(tensor.data_ptr(), tensor.numel(), element, tensor)


def _overwrite(targets: Sequence[Tensor], flat: Tensor) -> None:
    """Unseen by autograd, as a write by the daemon is."""
    with torch.inference_mode():
        for target, block in zip(targets, flat.split_with_sizes(counts(targets)), strict=True):
            target.data.copy_(block.view(target.shape))


def counts(tensors: Sequence[Tensor]) -> list[int]:
    return [tensor.numel() for tensor in tensors]


def _stand_in(tensors: Sequence[Tensor]) -> Tensor:
    """In shared memory, so that libcolld need not copy it again."""
    dtypes = {tensor.dtype for tensor in tensors}
    if len(dtypes) != 1:
        raise ArgumentError(f"a list needs tensors of one dtype, not of {sorted(map(str, dtypes))}")
    return empty(sum(counts(tensors)), dtypes.pop())


def _packed(tensors: Sequence[Tensor]) -> Tensor:
    flat = _stand_in(tensors)
    for tensor, block in zip(tensors, flat.split_with_sizes(counts(tensors)), strict=True):
        block.view(tensor.shape).copy_(tensor.detach())
    return flat


def readable(*tensors: Tensor) -> Buffer:
    """The tensors' elements, back to back."""
    sources = [checked(tensor) for tensor in tensors]
    return _buffer(sources[0] if len(sources) == 1 and _is_plain(sources[0]) else _packed(sources))


def writable(*tensors: Tensor, in_place: bool = False) -> Buffer:
    """The same for an output, which holds the tensors' data only if the call is `in_place`."""
    targets = [checked(tensor) for tensor in tensors]
    if len(targets) == 1 and _is_plain(targets[0]):
        return _buffer(targets[0])
    flat = _packed(targets) if in_place else _stand_in(targets)
    return _buffer(flat)._replace(deliver=lambda: _overwrite(targets, flat))


def split_counts(tensor: Tensor, splits: Sequence[int], size: int) -> list[int]:
    """From sizes along the first dimension, which are even if there are none."""
    if not tensor.dim() or (not splits and len(tensor) % size):
        raise ArgumentError(f"a tensor of shape {tuple(tensor.shape)} cannot be split among {size} ranks")
    row = math.prod(tensor.shape[1:])
    return [rows * row for rows in splits or [len(tensor) // size] * size]
