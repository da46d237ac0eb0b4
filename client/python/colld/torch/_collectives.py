"""From the tensors of torch.distributed's collectives to colld's calls."""

from collections.abc import Sequence
from typing import TypeVar

from torch import Tensor
from torch.distributed import ReduceOp

from colld import _calls
from colld._buffer import Buffer
from colld._calls import Call
from colld._errors import ArgumentError
from colld._handle import Handle
from colld._library import Op
from colld.torch._tensors import checked, counts, readable, split_counts, writable

_Item = TypeVar("_Item")

_OPS = {
    "SUM": Op.SUM,
    "PREMUL_SUM": Op.SUM,
    "AVG": Op.AVG,
    "PRODUCT": Op.PROD,
    "MIN": Op.MIN,
    "MAX": Op.MAX,
    "BAND": Op.BAND,
    "BOR": Op.BOR,
    "BXOR": Op.BXOR,
}


def only(items: Sequence[_Item]) -> _Item:
    if len(items) != 1:
        raise ArgumentError(f"colld takes one tensor from each rank, not {len(items)}")
    return items[0]


def _operand(tensors: Sequence[Tensor], op: ReduceOp, dense: Buffer | None = None) -> tuple[Buffer, Op]:
    """A reduction's input, which `dense` may hold already."""
    name = op.op.name  # type: ignore[attr-defined]
    if name == "PREMUL_SUM":
        factor = op.factor
        return readable(*(checked(tensor).detach() * factor for tensor in tensors)), _OPS[name]
    return dense or readable(*tensors), _OPS[name]


def _is_even(handle: Handle, blocks: Sequence[Tensor]) -> bool:
    if len(blocks) != handle.size:
        raise ArgumentError(f"a list needs a tensor for each of {handle.size} ranks, not {len(blocks)}")
    return len(set(counts(blocks))) == 1


def _evenly(handle: Handle, lists: Sequence[Sequence[Tensor]]) -> Sequence[Tensor]:
    if not _is_even(handle, only(lists)):
        raise ArgumentError(f"the root's tensors must be of one size, not of {counts(only(lists))} elements")
    return only(lists)


def broadcast(handle: Handle, tensor: Tensor, root: int) -> Call:
    return _calls.bcast(readable(tensor) if root == handle.rank else writable(tensor), root, handle.rank)


def allreduce(tensor: Tensor, op: ReduceOp) -> Call:
    dst = writable(tensor, in_place=True)
    src, colld_op = _operand([tensor], op, dst)
    return _calls.reduction("allreduce", src, dst, colld_op)


def reduce(handle: Handle, tensor: Tensor, op: ReduceOp, root: int) -> Call:
    dst = writable(tensor, in_place=True) if root == handle.rank else None
    src, colld_op = _operand([tensor], op, dst)
    return _calls.reduction("reduce", src, dst, colld_op, root)


def allgather(handle: Handle, outputs: Sequence[Tensor], tensor: Tensor) -> Call:
    if _is_even(handle, outputs):
        return _calls.gather(readable(tensor), writable(*outputs), handle.size)
    return _calls.gatherv(readable(tensor), writable(*outputs), counts(outputs), handle.size)


def allgather_single(handle: Handle, output: Tensor, tensor: Tensor) -> Call:
    return _calls.gather(readable(tensor), writable(output), handle.size)


def gather(handle: Handle, outputs: Sequence[Sequence[Tensor]], tensor: Tensor, root: int) -> Call:
    dst = writable(*_evenly(handle, outputs)) if root == handle.rank else None
    return _calls.gather(readable(tensor), dst, handle.size, root)


def scatter(handle: Handle, output: Tensor, inputs: Sequence[Sequence[Tensor]], root: int) -> Call:
    src = readable(*_evenly(handle, inputs)) if root == handle.rank else None
    return _calls.scatter(src, writable(output), handle.size, root)


def reduce_scatter(handle: Handle, output: Tensor, inputs: Sequence[Tensor], op: ReduceOp) -> Call:
    is_even = _is_even(handle, inputs)
    src, colld_op = _operand(inputs, op)
    if is_even:
        return _calls.reduce_scatter(src, writable(output), colld_op, handle.size)
    return _calls.reduce_scatterv(src, writable(output), counts(inputs), colld_op, handle.rank, handle.size)


def reduce_scatter_single(handle: Handle, output: Tensor, tensor: Tensor, op: ReduceOp) -> Call:
    src, colld_op = _operand([tensor], op)
    return _calls.reduce_scatter(src, writable(output), colld_op, handle.size)


# Both are v forms, since one rank's blocks may be even where another's are not.


def alltoall(handle: Handle, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> Call:
    return _calls.alltoallv(
        readable(*inputs), writable(*outputs), counts(inputs), counts(outputs), handle.size
    )


def alltoall_single(
    handle: Handle, output: Tensor, tensor: Tensor, output_splits: Sequence[int], input_splits: Sequence[int]
) -> Call:
    sent, received = (
        split_counts(tensor, input_splits, handle.size),
        split_counts(output, output_splits, handle.size),
    )
    return _calls.alltoallv(readable(tensor), writable(output), sent, received, handle.size)
