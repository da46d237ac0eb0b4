"""Arrays in memory that the daemon can reach."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from colld._errors import ArgumentError, last_error
from colld._library import Status, library


class _Allocation:
    """Freed when the last array on it has gone."""

    def __init__(self, size: int) -> None:
        self._free: Callable[[], object] = lambda: None
        address = library.colld_alloc(min(size, 2**63))
        if not address:
            raise MemoryError(str(last_error(Status.SYSTEM)))
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
        }
        # Bound now, since at exit this module may be gone first.
        self._free = functools.partial(library.colld_free, address)

    def __del__(self) -> None:
        self._free()


def empty(shape: int | Sequence[int], dtype: DTypeLike = float) -> NDArray[Any]:
    """As numpy.empty. A posted call on such an array is finished in place, while this process does other things."""
    element = np.dtype(dtype)
    if element.hasobject:
        raise ArgumentError("Python objects cannot be kept in shared memory")
    dimensions = np.broadcast_shapes(shape)
    memory = np.asarray(_Allocation(math.prod(dimensions) * element.itemsize))
    return np.ndarray(dimensions, element, memory)
