"""Python's numbers as C's. ctypes would cut one that does not fit."""

import math
import operator

from colld._errors import ArgumentError
from colld._library import INT_MAX


def integer(value: int, what: str) -> int:
    if not hasattr(value, "__index__"):
        raise ArgumentError(
            f"the {what} must be {'a colld.Op' if what == 'op' else 'an integer'}, not {value!r}"
        )
    number = operator.index(value)
    if abs(number) > INT_MAX:
        raise ArgumentError(f"the {what} {number} is out of range")
    return number


def milliseconds(seconds: float) -> int:
    """Rounded up, and at most 24 days."""
    if not seconds > 0:
        raise ArgumentError(f"a timeout must be positive, not {seconds}")
    return math.ceil(min(seconds * 1000, INT_MAX))
