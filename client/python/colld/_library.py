"""libcolld, as colld.h declares it. ctypes releases the GIL for every call."""

import ctypes
import enum
import os
import shutil
import subprocess
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p


class Status(enum.IntEnum):
    OK = 0
    PENDING = 1
    ARGUMENT = 2
    NO_DAEMON = 3
    MISMATCH = 4
    RANK_LOST = 5
    TIMEOUT = 6
    ABORTED = 7
    LIMIT = 8
    DENIED = 9
    SYSTEM = 10


class Type(enum.IntEnum):
    BYTE = 0
    INT8 = 1
    UINT8 = 2
    INT16 = 3
    UINT16 = 4
    INT32 = 5
    UINT32 = 6
    INT64 = 7
    UINT64 = 8
    FLOAT16 = 9
    BFLOAT16 = 10
    FLOAT32 = 11
    FLOAT64 = 12
    BOOL = 13
    INT128 = 14
    UINT128 = 15
    LONG_DOUBLE = 16
    COMPLEX64 = 17
    COMPLEX128 = 18
    COMPLEX_LONG_DOUBLE = 19
    INT16_INT = 20
    INT32_INT = 21
    INT64_INT = 22
    FLOAT32_INT = 23
    FLOAT64_INT = 24
    LONG_DOUBLE_INT = 25
    FLOAT32_PAIR = 26
    FLOAT64_PAIR = 27


class Op(enum.IntEnum):
    """How a reduction combines the ranks' elements."""

    SUM = 0
    PROD = 1
    MIN = 2
    MAX = 3
    AVG = 4
    LAND = 5
    LOR = 6
    LXOR = 7
    BAND = 8
    BOR = 9
    BXOR = 10
    MINLOC = 11
    MAXLOC = 12


INT_MAX = 2**31 - 1
ANY_RANK = -1

# Between the group and the request. All pointers are passed as addresses.
_REDUCTION = (c_void_p, c_void_p, c_size_t, c_int, c_int)
_BLOCKS = (c_void_p, c_void_p, c_size_t, c_int)
_VARIED = (c_void_p, c_void_p, c_void_p)
_CALLS = {
    "send": (c_void_p, c_size_t, c_int, c_int, c_int),
    "recv": (c_void_p, c_size_t, c_int, c_int, c_int),
    "barrier": (),
    "bcast": (c_void_p, c_size_t, c_int, c_int),
    "allreduce": _REDUCTION,
    "reduce": (*_REDUCTION, c_int),
    "scan": _REDUCTION,
    "exscan": _REDUCTION,
    "reduce_scatter": _REDUCTION,
    "reduce_scatterv": (c_void_p, c_void_p, c_void_p, c_int, c_int),
    "allgather": _BLOCKS,
    "allgatherv": (c_void_p, c_size_t, *_VARIED, c_int),
    "gather": (*_BLOCKS, c_int),
    "gatherv": (c_void_p, c_size_t, *_VARIED, c_int, c_int),
    "scatter": (*_BLOCKS, c_int),
    "scatterv": (*_VARIED, c_void_p, c_size_t, c_int, c_int),
    "alltoall": _BLOCKS,
    "alltoallv": (*_VARIED, *_VARIED, c_int),
}

# The result, and then the parameters.
_PROTOTYPES: dict[str, tuple[object, ...]] = {
    "last_error": (c_char_p,),
    "last_source": (c_int,),
    "probe": (c_int,),
    "promise_wait": (None, c_int),
    "declare_all_waiting": (None,),
    "join": (c_int, c_char_p, c_int, c_int, c_void_p),
    "join_within": (c_int, c_char_p, c_int, c_int, c_int, c_void_p),
    "join_env": (c_int, c_void_p),
    "split": (c_int, c_void_p, c_int, c_int, c_void_p),
    "shrink": (c_int, c_void_p, c_void_p),
    "abort": (c_int, c_void_p, c_char_p),
    "lost_ranks": (c_int, c_void_p, c_void_p, c_int),
    "completed": (c_uint64, c_void_p),
    "completed_by_all": (c_uint64, c_void_p),
    "leave": (None, c_void_p),
    "rank": (c_int, c_void_p),
    "size": (c_int, c_void_p),
    "set_timeout": (c_int, c_void_p, c_int),
    "alloc": (c_void_p, c_size_t),
    "free": (None, c_void_p),
    "forfeit": (c_int, c_void_p),
    "wait": (c_int, c_void_p, c_int),
    **{name: (c_int, c_void_p, *parameters, c_void_p) for name, parameters in _CALLS.items()},
}


def _open() -> ctypes.CDLL:
    if chosen := os.environ.get("COLLD_LIBRARY"):
        return ctypes.CDLL(chosen)
    try:
        return ctypes.CDLL("libcolld.so.0")
    except OSError:
        if not shutil.which("pkg-config"):
            raise
    asked = subprocess.run(
        ["pkg-config", "--variable=libdir", "colld"], capture_output=True, text=True, check=False
    )
    return ctypes.CDLL(os.path.join(asked.stdout.strip(), "libcolld.so.0"))


def _load() -> ctypes.CDLL:
    try:
        loaded = _open()
    except OSError as error:
        raise ImportError(f"{error}; install colld, or set COLLD_LIBRARY to libcolld.so.0's path") from None
    for name, (result, *parameters) in _PROTOTYPES.items():
        if not hasattr(loaded, f"colld_{name}"):
            raise ImportError(
                f"{loaded._name} has no colld_{name}, so it is older than this package; upgrade colld"
            )
        function = getattr(loaded, f"colld_{name}")
        function.restype, function.argtypes = result, parameters
    return loaded


library = _load()
