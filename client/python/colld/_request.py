"""Calls in flight."""

import collections
import ctypes
import math
import threading
import time
from collections.abc import Callable

from colld._calls import Call
from colld._library import Status, library

# How often a wait returns to Python, which then runs its signal handlers.
SLICE = 0.05


class Request:
    """A posted call. Its arrays belong to colld until `wait` or `done` has said that it has finished."""

    def __init__(self, call: Call, backlog: "Backlog", explain: Callable[[int], Exception]) -> None:
        self._pointer = ctypes.c_void_p()
        self._call: Call | None = call
        self._backlog = backlog
        self._explain = explain
        self._lock = threading.Lock()
        self._statuses: list[int] = []
        self._has_ended = False
        self._error: Exception | None = None

    def wait(self, timeout: float | None = None) -> bool:
        """Says whether the call has finished within `timeout` seconds, or raises its error."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self._await_end(min(max(deadline - time.monotonic(), 0), SLICE)):
            if time.monotonic() >= deadline:
                return False
        self._backlog.finish_through(self)
        if self._error:
            raise self._error
        return True

    def done(self) -> bool:
        """Whether the call has finished or failed. It never raises the call's error."""
        if not self._await_end(0):
            return False
        self._backlog.finish_through(self)
        return True

    def _await_end(self, seconds: float) -> bool:
        """Whether libcolld is done with the call."""
        if not self._has_ended and self._lock.acquire(timeout=seconds):
            try:
                if (
                    not self._has_ended
                    and (status := self._poll(math.ceil(seconds * 1000))) != Status.PENDING
                ):
                    self._error = None if status == Status.OK else self._explain(status)
                    self._has_ended = True
            finally:
                self._lock.release()
        return self._has_ended

    def _poll(self, milliseconds: int) -> int:
        if self._statuses in ([], [Status.PENDING]):
            # A final status releases the request, so it must be kept. With no bytecode between the call and the
            # store, no KeyboardInterrupt can come between them.
            self._statuses[:] = map(library.colld_wait, [self._pointer], [milliseconds])
        return self._statuses[0]

    def _finish(self) -> None:
        if not self._error and self._call and self._call.dst and self._call.dst.deliver:
            try:
                self._call.dst.deliver()
            except Exception as error:  # noqa: BLE001 - it is for whoever waits for this call
                self._error = error
        self._call = None


class Backlog:
    """A group's unfinished requests, which keep their arrays alive even if their callers drop them.

    A result that needs a copy is delivered in the order of the calls, whichever is waited for.
    """

    def __init__(self, explain: Callable[[int], Exception]) -> None:
        self._explain = explain
        self._requests: collections.deque[Request] = collections.deque()
        self._delivering = threading.RLock()

    def post(self, call: Call, group: int) -> Request:
        request = Request(call, self, self._explain)
        try:
            function = getattr(library, f"colld_{call.name}")
            status = function(group, *call.arguments, ctypes.byref(request._pointer))
        finally:
            # Even if a KeyboardInterrupt follows the post.
            if request._pointer:
                self._requests.append(request)
        if status != Status.OK:
            raise self._explain(status)
        return request

    def finish_ended(self) -> None:
        """Never waits."""
        if self._requests and self._delivering.acquire(blocking=False):
            try:
                while self._requests and self._finish_oldest(0):
                    continue
            finally:
                self._delivering.release()

    def finish_through(self, last: Request) -> None:
        """`last` has ended, and so have those before it."""
        while last._call:
            with self._delivering:
                if last._call:
                    self._finish_oldest(SLICE)

    def shorten(self, length: int) -> None:
        """Waits until at most that many are unfinished."""
        while len(self._requests) > length:
            with self._delivering:
                if len(self._requests) > length:
                    self._finish_oldest(SLICE)

    def drain(self, seconds: float = math.inf) -> None:
        """Waits for the calls that have been posted. Their errors stay with their requests."""
        if self._requests:
            deadline = time.monotonic() + seconds
            for request in self._requests.copy():
                while not request._await_end(SLICE):
                    if time.monotonic() >= deadline:
                        return
                self.finish_through(request)

    def _finish_oldest(self, seconds: float) -> bool:
        if not self._requests[0]._await_end(seconds):
            return False
        self._requests[0]._finish()
        self._requests.popleft()
        return True
