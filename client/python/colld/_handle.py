"""A rank's place in a group, which threads may share and leave at any time."""

import atexit
import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

from colld._calls import Call
from colld._errors import ArgumentError, Error, RankLostError, check, last_error
from colld._interruptible import interruptible
from colld._library import Status, library
from colld._numbers import integer, milliseconds
from colld._request import SLICE, Backlog, Request, is_only_calling_thread

_Described = TypeVar("_Described")
_SLICE_MS = round(SLICE * 1000)


class Handle:
    """`with handle as pointer` keeps the colld_group alive."""

    def __init__(self, pointer: int) -> None:
        self.rank: int = library.colld_rank(pointer)
        self.size: int = library.colld_size(pointer)
        self._pointer = pointer
        self._lock = threading.RLock()
        self._users = 0
        self._is_left = False
        self.backlog = Backlog(self.explain)
        # Or the daemon would take the end of the process for a death.
        atexit.register(self.leave)

    def __enter__(self) -> int:
        with self._lock:
            if self._is_left:
                raise ArgumentError("this rank has left the group")
            self._users += 1
        return self._pointer

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            is_last = self._is_left and not self._users
        if is_last:
            library.colld_leave(self._pointer)
            self.backlog.finish_ended()
            self.backlog.finish_messages()

    def leave(self) -> None:
        """Abandons the unfinished calls, those of other threads too."""
        with self._lock:
            if self._is_left:
                return
            self._is_left = True
            is_in_use = self._users > 0
            self._users += 1
        atexit.unregister(self.leave)
        if is_in_use:
            library.colld_abort(self._pointer, b"one of its threads has left")
        self.__exit__()
        self.backlog.stop_thread()

    def set_timeout(self, seconds: float | None) -> None:
        with self as pointer:
            check(library.colld_set_timeout(pointer, -1 if seconds is None else milliseconds(seconds)))

    def abort(self, reason: str) -> None:
        with self as pointer:
            check(library.colld_abort(pointer, reason.encode(errors="replace")))

    def lost_ranks(self) -> tuple[int, ...]:
        ranks = (ctypes.c_int * self.size)()
        with self as pointer:
            count = library.colld_lost_ranks(pointer, ranks, self.size)
        if count < 0:
            raise last_error(Status.NO_DAEMON)
        return tuple(ranks[:count])

    def explain(self, status: int) -> Error:
        """The last failure. Its message names only one of a lost node's ranks."""
        error = last_error(status)
        if isinstance(error, RankLostError):
            try:
                error.ranks = self.lost_ranks() or error.ranks
            except Error:
                return error
        return error

    def block(self, describe: Callable[[], Call]) -> None:
        """Makes a collective, and returns when it and the earlier ones have finished."""
        with self as pointer:
            self._run(pointer, self.or_forfeit(describe), after_backlog=True)

    def block_message(self, call: Call) -> int:
        """Makes a send or a receive. Returns a receive's sender."""
        with self as pointer:
            self._run(pointer, call, after_backlog=False)
        return int(library.colld_last_source())

    def _run(self, pointer: int, call: Call, after_backlog: bool) -> None:
        """Waits in slices, between which Python runs its signal handlers. If one raises, the group is aborted, since
        nothing may write to the buffers afterwards."""
        request = ctypes.c_void_p()
        statuses = [Status.PENDING]
        try:
            if after_backlog:
                self.backlog.drain()
            library.colld_promise_wait(True)
            statuses[0] = (
                getattr(library, f"colld_{call.name}")(pointer, *call.arguments, ctypes.byref(request))
                or Status.PENDING
            )
            while statuses[0] == Status.PENDING:
                # With no bytecode between the call and the store, no KeyboardInterrupt can come between them.
                statuses[:] = map(library.colld_wait, [request], [_SLICE_MS])
                if statuses[0] == Status.PENDING and is_only_calling_thread():
                    library.colld_declare_all_waiting()
        except BaseException:
            if statuses[0] == Status.PENDING:
                library.colld_abort(pointer, b"it was interrupted in a blocking call")
                library.colld_wait(request, -1)
            raise
        finally:
            library.colld_promise_wait(False)

        if statuses[0] != Status.OK:
            raise self.explain(statuses[0])
        if call.dst and call.dst.deliver:
            call.dst.deliver()

    def post(self, describe: Callable[[], Call]) -> Request:
        self.backlog.finish_ended()
        with self as pointer:
            self.or_forfeit(self.backlog.start_thread)
            return Request(self.backlog.post(self.or_forfeit(describe), pointer))

    def post_message(self, call: Call) -> Request:
        with self as pointer:
            self.backlog.start_thread()
            return Request(self.backlog.post(call, pointer))

    def derive(self, function: Callable[..., int], *arguments: object) -> "Handle | None":
        """Calls colld_split or colld_shrink."""

        def call() -> Handle | None:
            with self as pointer:
                return _open(function, pointer, *arguments)

        return interruptible(call, _leave)

    def or_forfeit(self, describe: Callable[[], _Described]) -> _Described:
        """A call that cannot be made still takes its turn, so that the other ranks fail too."""
        try:
            return describe()
        except Exception as error:
            with self as pointer:
                library.colld_forfeit(pointer)
            if isinstance(error, (TypeError, ValueError)):
                raise ArgumentError(f"on rank {self.rank}, {error}", (self.rank,)) from None
            raise


def _open(function: Callable[..., int], *arguments: object) -> Handle | None:
    """Calls one of the functions that end with a `colld_group **`."""
    pointer = ctypes.c_void_p()
    check(function(*arguments, ctypes.byref(pointer)))
    return Handle(pointer.value) if pointer.value else None


def _leave(handle: Handle | None) -> None:
    if handle:
        handle.leave()


def _join(function: Callable[..., int], *arguments: object) -> Handle:
    handle = interruptible(lambda: _open(function, *arguments), _leave)
    assert handle
    return handle


def join_handle(name: str, rank: int, size: int, timeout: float | None) -> Handle:
    if "\0" in name:
        raise ArgumentError("a group's name must have no control characters")
    place = (name.encode(errors="surrogateescape"), integer(rank, "rank"), integer(size, "size"))
    if timeout is None:
        return _join(library.colld_join, *place)
    return _join(library.colld_join_within, *place, milliseconds(timeout))


def join_handle_by_environment() -> Handle:
    return _join(library.colld_join_env)
