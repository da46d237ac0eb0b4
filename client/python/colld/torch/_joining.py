"""How the ranks of a process group find one another, in colld and in Gloo."""

import os
import secrets
import sys
from datetime import timedelta
from pathlib import Path

from torch._C._distributed_c10d import PrefixStore, ProcessGroupGloo, Store, _DistributedBackendOptions

from colld import _calls
from colld._buffer import writable
from colld._handle import Handle, join_handle


def join(options: _DistributedBackendOptions) -> Handle:
    """The first rank to come names the group. A later attempt on the same store joins the same name again."""
    stem = os.environ.get("COLLD_JOB") or Path(sys.argv[0]).name
    printable = "".join(filter(str.isprintable, stem))[:40] or "torch"
    name = options.store.compare_set("colld", "", f"{printable}@{secrets.token_hex(6)}/{options.group_id}")
    return join_handle(name.decode(), options.group_rank, options.group_size, options.timeout.total_seconds())


def connect_gloo(handle: Handle, store: Store, timeout: timedelta) -> ProcessGroupGloo:
    """Under fresh keys, since the store may hold the addresses of an earlier attempt."""
    token = bytearray(secrets.token_bytes(8))
    handle.block(lambda: _calls.bcast(writable(token), 0, handle.rank))
    return ProcessGroupGloo(PrefixStore(token.hex(), store), handle.rank, handle.size, timeout)
