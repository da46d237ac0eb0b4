"""A call in flight."""

import ctypes
import math
import threading
import time
from typing import TYPE_CHECKING

from colld._calls import Call
from colld._errors import Error
from colld._library import Status, library

if TYPE_CHECKING:
    from colld._seat import Seat

# How often a wait returns to Python, which then runs its signal handlers.
SLICE = 0.05


class Request:
    """A posted call. Its arrays belong to colld until `wait` or `done` has said that it has finished."""

    def __init__(self, call: Call, seat: "Seat") -> None:
        self._pointer = ctypes.c_void_p()
        self._call: Call | None = call
        self._seat = seat
        self._lock = threading.Lock()
        self._statuses: list[int] = []
        self._error: Error | None = None

    def wait(self, timeout: float | None = None) -> bool:
        """Says whether the call has finished within `timeout` seconds, or raises its error."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self._advance(min(max(deadline - time.monotonic(), 0), SLICE)):
            if time.monotonic() >= deadline:
                return False
        self._seat.collect()
        if self._error:
            raise self._error
        return True

    def done(self) -> bool:
        """Whether the call has finished or failed. It never raises the call's error."""
        return self._advance(0)

    def _advance(self, seconds: float) -> bool:
        if not self._call:
            return True
        if not self._lock.acquire(timeout=seconds):
            return False
        try:
            if self._call and self._poll(math.ceil(seconds * 1000)) != Status.PENDING:
                self._finish(self._call)
            return not self._call
        finally:
            self._lock.release()

    def _poll(self, milliseconds: int) -> int:
        if self._statuses in ([], [Status.PENDING]):
            # A final status releases the request, so it must be kept. With no bytecode between the call and the
            # store, no KeyboardInterrupt can come between them.
            self._statuses[:] = map(library.colld_wait, [self._pointer], [milliseconds])
        return self._statuses[0]

    def _finish(self, call: Call) -> None:
        if self._statuses[0] != Status.OK:
            self._error = self._seat.explain(self._statuses[0])
        elif call.dst and call.dst.deliver:
            call.dst.deliver()
        self._call = None
