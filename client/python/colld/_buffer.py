"""Arrays and other buffers as libcolld takes them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from colld._errors import ArgumentError
from colld._library import Type


class Element(NamedTuple):
    """One that colld has no type for is moved as `width` bytes, and cannot be reduced."""

    dtype: object
    type: Type = Type.BYTE
    width: int = 1


class Buffer(NamedTuple):
    """Elements that lie back to back."""

    address: int
    length: int
    element: Element
    owner: object
    # Copies a result to the caller's array, if this stands in for one with gaps.
    deliver: Callable[[], object] | None = None


def _pair(value: str, index: str) -> np.dtype[Any]:
    return np.dtype([("f0", value), ("f1", index)], align=True)


_TYPES: dict[np.dtype[Any], Type] = {
    np.dtype(np.bool_): Type.BOOL,
    **{
        np.dtype(name): Type[name.upper()]
        for bits in (8, 16, 32, 64)
        for name in (f"int{bits}", f"uint{bits}")
    },
    **{
        np.dtype(name): Type[name.upper()]
        for name in ("float16", "float32", "float64", "complex64", "complex128")
    },
    np.dtype(np.longdouble): Type.LONG_DOUBLE,
    np.dtype(np.clongdouble): Type.COMPLEX_LONG_DOUBLE,
    _pair("int16", "int32"): Type.INT16_INT,
    _pair("int32", "int32"): Type.INT32_INT,
    _pair("int64", "int32"): Type.INT64_INT,
    _pair("float32", "int32"): Type.FLOAT32_INT,
    _pair("float64", "int32"): Type.FLOAT64_INT,
    _pair("longdouble", "int32"): Type.LONG_DOUBLE_INT,
    _pair("float32", "float32"): Type.FLOAT32_PAIR,
    _pair("float64", "float64"): Type.FLOAT64_PAIR,
}
_ELEMENTS = {dtype: Element(dtype, colld_type) for dtype, colld_type in _TYPES.items()}


def _unusual_element(dtype: np.dtype[Any]) -> Element:
    if dtype.hasobject:
        raise ArgumentError("an array of Python objects cannot be sent")
    if not dtype.isnative:
        raise ArgumentError(f"the dtype {dtype} is not in this machine's byte order")
    if dtype.fields and len(dtype.fields) == 2:
        formats, offsets = zip(*(field[:2] for field in dtype.fields.values()), strict=True)
        layout = {"names": ["f0", "f1"], "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}
        unnamed = np.dtype(layout)  # type: ignore[call-overload]
        if unnamed in _TYPES:
            return Element(dtype, _TYPES[unnamed])
    return Element(dtype, Type.BYTE, dtype.itemsize)


def _array(data: object) -> NDArray[Any]:
    if isinstance(data, np.ndarray):
        return data
    try:
        return np.asarray(memoryview(data))  # type: ignore[arg-type]
    except TypeError:
        raise ArgumentError(f"a {type(data).__name__} is neither an array nor a buffer") from None


def _buffer(array: NDArray[Any], deliver: Callable[[], object] | None = None) -> Buffer:
    element = _ELEMENTS.get(array.dtype) or _unusual_element(array.dtype)
    return Buffer(array.ctypes.data, array.size, element, array, deliver)


def readable(data: object) -> Buffer:
    return _buffer(np.ascontiguousarray(_array(data)))


def writable(data: object) -> Buffer:
    """It holds the caller's data too, so it serves for a call in place."""
    array = _array(data)
    if not array.flags.writeable:
        raise ArgumentError(
            "the output is read-only; a scalar needs an array"
            if not array.ndim
            else "the output is read-only"
        )
    if array.flags.c_contiguous:
        return _buffer(array)
    dense = np.ascontiguousarray(array)
    return _buffer(dense, lambda: np.copyto(array, dense))
