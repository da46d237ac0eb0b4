"""Lets Ctrl-C end a call of libcolld that cannot be waited for in steps, such as a join."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from colld._errors import LimitError

_Result = TypeVar("_Result")


def start_thread(target: Callable[[], object], name: str) -> threading.Thread:
    """Starts a thread that does not keep the process alive."""
    thread = threading.Thread(target=target, name=name, daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        raise LimitError(
            f'cannot start the thread "{name}": {error}; see the limits on processes (ulimit -u) and on address '
            "space (ulimit -v)"
        ) from None
    return thread


def interruptible(call: Callable[[], _Result], discard: Callable[[_Result], object]) -> _Result:
    """Runs `call` on another thread. If the wait is interrupted it runs on, and its result goes to `discard`."""
    if threading.current_thread() is not threading.main_thread():
        return call()
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:  # noqa: BLE001 - the caller raises it
            future.set_exception(error)

    start_thread(run, "colld join")
    try:
        return future.result()
    except BaseException:
        future.add_done_callback(lambda done: done.exception() or discard(done.result()))
        raise
