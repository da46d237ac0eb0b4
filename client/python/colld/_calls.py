"""From buffers to the arguments of libcolld's calls, which know nothing of a buffer's size."""

import ctypes
import operator
from collections.abc import Sequence
from typing import NamedTuple

from colld._buffer import Buffer, Element
from colld._errors import ArgumentError
from colld._library import Op, Type
from colld._numbers import integer


class Call(NamedTuple):
    name: str
    arguments: tuple[object, ...] = ()  # between the group and the request
    src: Buffer | None = None
    dst: Buffer | None = None


def _element(src: Buffer | None, dst: Buffer | None) -> Element:
    if src and dst and src.element.dtype != dst.element.dtype:
        raise ArgumentError(f"the input is {src.element.dtype}, but the output is {dst.element.dtype}")
    either = src or dst
    assert either
    return either.element


def _arithmetic(src: Buffer, dst: Buffer | None, op: Op) -> tuple[Type, int]:
    element = _element(src, dst)
    if element.type == Type.BYTE:
        raise ArgumentError(f"the dtype {element.dtype} cannot be reduced")
    return element.type, integer(op, "op")


def _address(buffer: Buffer | None, count: int, what: str) -> int | None:
    if buffer and buffer.length != count:
        raise ArgumentError(f"the {what} has {buffer.length} elements, but needs {count}")
    return buffer.address if buffer else None


def _varied(
    buffer: Buffer | None, counts: Sequence[int], size: int, what: str
) -> tuple[object, object, None]:
    """A buffer, its counts and its offsets."""
    if not buffer:
        return None, None, None
    numbers = [operator.index(count) for count in counts]
    if len(numbers) != size or min(numbers) < 0:
        raise ArgumentError(f"the {what} needs a count from 0 up for each of {size} ranks, not {numbers}")
    address = _address(buffer, sum(numbers), what)
    return address, (ctypes.c_size_t * size)(*(count * buffer.element.width for count in numbers)), None


def _rooted(root: int | None) -> tuple[int, ...]:
    return () if root is None else (integer(root, "root"),)


def bcast(buffer: Buffer, root: int, rank: int) -> Call:
    arguments = (
        buffer.address,
        buffer.length * buffer.element.width,
        buffer.element.type,
        integer(root, "root"),
    )
    return Call("bcast", arguments, buffer, None if rank == root else buffer)


def reduction(name: str, src: Buffer, dst: Buffer | None, op: Op, root: int | None = None) -> Call:
    """allreduce, reduce, scan or exscan."""
    output = _address(dst, src.length, "output")
    return Call(name, (src.address, output, src.length, *_arithmetic(src, dst, op), *_rooted(root)), src, dst)


def reduce_scatter(src: Buffer, dst: Buffer, op: Op, size: int) -> Call:
    source = _address(src, dst.length * size, "input")
    return Call("reduce_scatter", (source, dst.address, dst.length, *_arithmetic(src, dst, op)), src, dst)


def reduce_scatterv(src: Buffer, dst: Buffer, counts: Sequence[int], op: Op, rank: int, size: int) -> Call:
    source, table, _ = _varied(src, counts, size, "input")
    output = _address(dst, counts[rank], "output")
    return Call("reduce_scatterv", (source, output, table, *_arithmetic(src, dst, op)), src, dst)


def gather(src: Buffer, dst: Buffer | None, size: int, root: int | None = None) -> Call:
    """To all, without a root."""
    element = _element(src, dst)
    output = _address(dst, src.length * size, "output")
    arguments = (src.address, output, src.length * element.width, element.type, *_rooted(root))
    return Call("allgather" if root is None else "gather", arguments, src, dst)


def gatherv(
    src: Buffer, dst: Buffer | None, counts: Sequence[int], size: int, root: int | None = None
) -> Call:
    """To all, without a root."""
    element = _element(src, dst)
    output = _varied(dst, counts, size, "output")
    arguments = (src.address, src.length * element.width, *output, element.type, *_rooted(root))
    return Call("allgatherv" if root is None else "gatherv", arguments, src, dst)


def scatter(src: Buffer | None, dst: Buffer, size: int, root: int) -> Call:
    element = _element(src, dst)
    source = _address(src, dst.length * size, "input")
    arguments = (source, dst.address, dst.length * element.width, element.type, integer(root, "root"))
    return Call("scatter", arguments, src, dst)


def scatterv(src: Buffer | None, dst: Buffer, counts: Sequence[int], size: int, root: int) -> Call:
    element = _element(src, dst)
    source = _varied(src, counts, size, "input")
    arguments = (*source, dst.address, dst.length * element.width, element.type, integer(root, "root"))
    return Call("scatterv", arguments, src, dst)


def alltoall(src: Buffer, dst: Buffer, size: int) -> Call:
    element = _element(src, dst)
    if src.length % size:
        raise ArgumentError(f"the input's {src.length} elements cannot be split evenly among {size} ranks")
    output = _address(dst, src.length, "output")
    return Call("alltoall", (src.address, output, src.length // size * element.width, element.type), src, dst)


def alltoallv(
    src: Buffer, dst: Buffer, src_counts: Sequence[int], dst_counts: Sequence[int], size: int
) -> Call:
    element = _element(src, dst)
    source, output = _varied(src, src_counts, size, "input"), _varied(dst, dst_counts, size, "output")
    return Call("alltoallv", (*source, *output, element.type), src, dst)


def send(src: Buffer, peer: int, tag: int) -> Call:
    return Call("send", _message(src, peer, tag), src)


def recv(dst: Buffer, peer: int, tag: int) -> Call:
    return Call("recv", _message(dst, peer, tag), dst=dst)


def _message(buffer: Buffer, peer: int, tag: int) -> tuple[object, ...]:
    count = buffer.length * buffer.element.width
    return buffer.address, count, buffer.element.type, integer(peer, "peer"), integer(tag, "tag")
