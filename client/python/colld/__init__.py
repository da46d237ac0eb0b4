"""Collectives that a daemon runs for you, on NumPy arrays and other buffers."""

from colld._errors import (
    AbortedError,
    ArgumentError,
    CallTimeoutError,
    DeniedError,
    Error,
    LimitError,
    MismatchError,
    NoDaemonError,
    RankLostError,
)
from colld._group import Collectives, Group, join, join_env
from colld._library import ANY_RANK, Op
from colld._memory import empty
from colld._request import Request

__all__ = [
    "ANY_RANK",
    "AbortedError",
    "ArgumentError",
    "CallTimeoutError",
    "Collectives",
    "DeniedError",
    "Error",
    "Group",
    "LimitError",
    "MismatchError",
    "NoDaemonError",
    "Op",
    "RankLostError",
    "Request",
    "empty",
    "join",
    "join_env",
]
