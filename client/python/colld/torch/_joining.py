"""How the ranks of a process group find one another and their daemon."""

import ctypes
import functools
import os
import secrets
import socket
import sys
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from torch._C._distributed_c10d import PrefixStore, Store, _DistributedBackendOptions

from colld._errors import check, last_error
from colld._interruptible import interruptible
from colld._library import Status, library
from colld._numbers import milliseconds
from colld.torch import _flight_recorder, _private_daemon, _shared_buffers, _shrinking
from colld.torch._loading import native

# Once this process uses a daemon of its job's own, the error for a later group that spans machines.
_why_private: list[Exception] = []


def join(name: str, rank: int, size: int, seconds: float, global_ranks: Sequence[int]) -> Any:
    """Returns the backend of a new group. The backend calls this too, to split or shrink."""

    def call() -> int | None:
        pointer = ctypes.c_void_p()
        check(
            library.colld_join_within(name.encode(), rank, size, milliseconds(seconds), ctypes.byref(pointer))
        )
        return pointer.value

    timeout = timedelta(seconds=seconds)
    return native().Backend(interruptible(call, library.colld_leave), name, timeout, global_ranks)


def _is_on_one_machine(options: _DistributedBackendOptions) -> bool:
    if os.environ.get("LOCAL_WORLD_SIZE", os.environ.get("WORLD_SIZE")) != os.environ.get("WORLD_SIZE"):
        return False
    return len({options.store.get(f"machine/{rank}") for rank in range(options.group_size)}) == 1


def _job_token(store: Store) -> str:
    """Every process group has a prefix of its own in the job's store, but all must share one daemon."""
    while isinstance(store, PrefixStore):
        store = store.underlying_store
    return store.compare_set("colld/daemon", "", secrets.token_hex(6)).decode()


def _find_daemon(options: _DistributedBackendOptions) -> None:
    """A job on one machine gets a daemon of its own if none is running, unless COLLD_SOCKET has named one."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    options.store.set(f"machine/{options.group_rank}", f"{socket.gethostname()} {boot}")
    if not _why_private:
        if os.environ.get("COLLD_SOCKET") or library.colld_probe() != Status.NO_DAEMON:
            return
        error = last_error(Status.NO_DAEMON)
        if not _is_on_one_machine(options):
            raise error
        os.environ["COLLD_SOCKET"] = _private_daemon.share(_job_token(options.store), error)
        _why_private.append(error)
    elif not _is_on_one_machine(options):
        raise _why_private[0]


@functools.cache
def _extend_torch() -> None:
    _flight_recorder.add_to_dumps(native().records)
    _shared_buffers.enable(native().empty)
    _shrinking.keep_backend_type()


def create_backend(options: _DistributedBackendOptions) -> Any:
    """The first rank to come names the group. A later attempt on the same store joins the same name again."""
    _extend_torch()
    stem = os.environ.get("COLLD_JOB") or Path(sys.argv[0]).name
    printable = "".join(filter(str.isprintable, stem))[:40] or "torch"
    job = options.store.compare_set("colld", "", f"{printable}@{secrets.token_hex(6)}").decode()

    _find_daemon(options)
    return join(
        f"{job}/{options.group_id}",
        options.group_rank,
        options.group_size,
        options.timeout.total_seconds(),
        options.global_ranks_in_group,
    )
