"""colld's requests as torch's Work, and the thread that completes their futures."""

import queue
import threading
import time
from collections.abc import Sequence
from datetime import timedelta

import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from colld._errors import CallTimeoutError
from colld._request import Request


class Work(dist.Work):
    """Without requests, it has finished."""

    def __init__(
        self, requests: Sequence[Request], outputs: list[Tensor], completer: "FutureCompleter"
    ) -> None:
        super().__init__()
        self._requests = requests
        self._outputs = outputs
        self._completer = completer
        self._was_awaited = not requests
        self._future: Future[list[Tensor]] | None = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        """A timeout here, unlike the group's, leaves the call running."""
        deadline = time.monotonic() + timeout.total_seconds() if timeout and timeout > timedelta() else None
        for request in self._requests:
            if not request.wait(None if deadline is None else deadline - time.monotonic()):
                raise CallTimeoutError(f'the wait timed out after {timeout}; ask "collctl why"')
        self._was_awaited = True
        return True

    def is_completed(self) -> bool:
        return all(request.done() for request in self._requests)

    def exception(self) -> Exception | None:
        return next(
            filter(None, (request._posted._error for request in self._requests if request.done())), None
        )

    def is_success(self) -> bool:
        return self.exception() is None

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs

    def get_future(self) -> Future[list[Tensor]]:
        if self._future is None:
            promise: Future[list[Tensor]] = Future()
            # C++ takes an exception that is set from Python for a value. One that a callback raises is an error.
            self._future = promise.then(lambda settled: settled.wait())
            if self._was_awaited:
                self.settle(promise)
            else:
                self._completer.take(self, promise)
        return self._future

    def settle(self, promise: Future[list[Tensor]]) -> None:
        try:
            outputs = self.result()
        except Exception as error:  # noqa: BLE001 - whoever waits for the future must hear of it
            promise.set_exception(error)  # type: ignore[arg-type]
        else:
            promise.set_result(outputs)


class FutureCompleter:
    """Completes a group's futures in order, on its own thread, because the caller may never wait."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[tuple[Work, Future[list[Tensor]]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="colld futures", daemon=True)
        self._lock = threading.Lock()
        self._is_stopped = False

    def take(self, work: Work, promise: Future[list[Tensor]]) -> None:
        """A callback may wait for a future that it has asked for, so that is settled at once."""
        with self._lock:
            if not self._is_stopped and threading.current_thread() is not self._thread:
                if not self._thread.ident:
                    self._thread.start()
                self._queue.put((work, promise))
                return
        work.settle(promise)

    def stop(self) -> None:
        """Returns once the futures have been settled."""
        with self._lock:
            self._is_stopped = True
            self._queue.put(None)
        if self._thread.ident and threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        while entry := self._queue.get():
            Work.settle(*entry)
            del entry
