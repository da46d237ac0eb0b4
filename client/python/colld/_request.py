"""Calls in flight."""

import collections
import contextlib
import ctypes
import functools
import math
import operator
import queue
import threading
import time
from collections.abc import Callable

from colld._calls import Call
from colld._interruptible import start_thread
from colld._library import ANY_RANK, Status, library

# How often a wait returns to Python, which then runs its signal handlers.
SLICE = 0.05
# A receive may be posted long before its message is due. Polls this far apart do not count towards the group's
# timeout.
_BETWEEN_MESSAGE_POLLS = 0.12
_THREAD_NAME = "colld delivery"


class Request:
    """A posted call. Its arrays belong to colld until `wait` or `done` has said that it has finished.

    If the request is dropped, the result is delivered when the call ends.
    """

    def __init__(self, posted: "PostedCall") -> None:
        self._posted = posted

    def __del__(self) -> None:
        self._posted.deliver_in_background()

    def wait(self, timeout: float | None = None) -> bool:
        """Says whether the call has finished within `timeout` seconds, or raises its error."""
        return self._posted.wait(timeout)

    def done(self) -> bool:
        """Whether the call has finished or failed. It never raises the call's error."""
        return self._posted.done()

    @property
    def source(self) -> int:
        """The sender, once a receive has finished. Until then, and for other calls, it is ANY_RANK."""
        return self._posted.source


class PostedCall:
    """What the backlog keeps of a call, whether or not its caller still has a handle."""

    def __init__(self, call: Call, backlog: "Backlog", explain: Callable[[int], Exception]) -> None:
        self._pointer = ctypes.c_void_p()
        self._call: Call | None = call
        self._backlog = backlog
        self._explain = explain
        self._lock = threading.Lock()
        self._statuses: list[int] = [Status.PENDING]
        self._has_ended = False
        self._is_for_background = False
        self._error: Exception | None = None
        self.source = ANY_RANK

    def deliver_in_background(self) -> None:
        """Has the delivery thread wait for the call, unless it finishes first. Safe in a finalizer."""
        if self._call:
            self._is_for_background = True
            self._backlog.wake_thread()

    def wait(self, timeout: float | None = None) -> bool:
        """As Request.wait."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self._await_end(min(max(deadline - time.monotonic(), 0), SLICE)):
            if time.monotonic() >= deadline:
                return False
        self._backlog.finish_through(self)
        if self._error:
            raise self._error
        return True

    def done(self) -> bool:
        """As Request.done."""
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
                    if self._call and self._call.name == "recv":
                        self.source = self._statuses[1]
                    self._has_ended = True
            finally:
                self._lock.release()
        return self._has_ended

    def _poll(self, milliseconds: int) -> int:
        if self._statuses[0] == Status.PENDING:
            # A final status releases the request, so it and the source must be kept. With no bytecode between the
            # calls and the store, no KeyboardInterrupt can come between them.
            wait = functools.partial(library.colld_wait, self._pointer, milliseconds)
            calls: list[Callable[[], int]] = [wait, library.colld_last_source]
            self._statuses[:] = map(operator.call, calls)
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

    A result that needs a copy is delivered in the order of the calls, whichever is waited for. libcolld
    makes its copy only when it is polled, so a thread waits for the calls that nobody else may wait for.
    Sends and receives have no order, so that thread only polls them.
    """

    def __init__(self, explain: Callable[[int], Exception]) -> None:
        self._explain = explain
        self._requests: collections.deque[PostedCall] = collections.deque()
        self._messages: set[PostedCall] = set()
        self._delivering = threading.RLock()
        self._thread: threading.Thread | None = None
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._next_message_poll = 0.0
        self._is_stopped = False

    def start_thread(self) -> None:
        """Must precede a post, since a finalizer cannot safely start a thread. Does nothing a second time."""
        if self._thread:
            return
        with self._delivering:
            if not self._thread and not self._is_stopped:
                self._thread = start_thread(self._run_thread, _THREAD_NAME)

    def wake_thread(self) -> None:
        """Has it look for calls that were left to it. Takes no lock."""
        if self._wakeups.empty():
            self._wakeups.put(None)

    def stop_thread(self) -> None:
        """Returns once it has ended, which takes about a SLICE at most."""
        self._is_stopped = True
        self.wake_thread()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()

    def _run_thread(self) -> None:
        while not self._is_stopped:
            with contextlib.suppress(queue.Empty):
                self._wakeups.get(timeout=_BETWEEN_MESSAGE_POLLS if self._messages else None)
            self._poll_messages()
            for request in self._requests.copy():
                # Every wait is bounded, since stop_thread may be called by a signal handler under any lock.
                while request._is_for_background and request._call and not self._is_stopped:
                    if request._await_end(SLICE) and self._delivering.acquire(timeout=SLICE):
                        try:
                            self.finish_ended()
                        finally:
                            self._delivering.release()
                    self._poll_messages()

    def _poll_messages(self) -> None:
        if not self._messages or time.monotonic() < self._next_message_poll:
            return
        self._next_message_poll = time.monotonic() + _BETWEEN_MESSAGE_POLLS
        for message in self._messages.copy():
            if message._is_for_background and self._delivering.acquire(timeout=SLICE):
                try:
                    message.done()
                finally:
                    self._delivering.release()

    def post(self, call: Call, group: int) -> PostedCall:
        request = PostedCall(call, self, self._explain)
        try:
            function = getattr(library, f"colld_{call.name}")
            status = function(group, *call.arguments, ctypes.byref(request._pointer))
        finally:
            # Even if a KeyboardInterrupt follows the post.
            if request._pointer and call.name in ("send", "recv"):
                self._messages.add(request)
            elif request._pointer:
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

    def finish_messages(self) -> None:
        """Releases the sends and receives of a group that has been left."""
        for message in self._messages.copy():
            message.done()

    def finish_through(self, last: PostedCall) -> None:
        """`last` has ended. If it is a collective, so have those before it."""
        while last._call:
            with self._delivering:
                if last in self._messages:
                    last._finish()
                    self._messages.remove(last)
                elif last._call:
                    self._finish_oldest(SLICE)

    def drain(self) -> None:
        """Waits for the collectives that have been posted. Their errors stay with their requests."""
        if self._requests:
            for request in self._requests.copy():
                while not request._await_end(SLICE):
                    continue
                self.finish_through(request)

    def _finish_oldest(self, seconds: float) -> bool:
        if not self._requests[0]._await_end(seconds):
            return False
        self._requests[0]._finish()
        self._requests.popleft()
        return True


def is_only_calling_thread() -> bool:
    """Delivery threads start no calls."""
    return sum(thread.name != _THREAD_NAME for thread in threading.enumerate()) == 1
