"""How the ranks of a process group find one another, in colld and in Gloo."""

import os
import secrets
import sys
from datetime import timedelta
from pathlib import Path

from torch._C._distributed_c10d import PrefixStore, ProcessGroupGloo, Store, _DistributedBackendOptions

from colld import _calls
from colld._buffer import writable
from colld._seat import Seat, join_seat


def join(options: _DistributedBackendOptions) -> Seat:
    """The first rank to come names the group. A later attempt on the same store joins the same name again."""
    stem = os.environ.get("COLLD_JOB") or Path(sys.argv[0]).name
    printable = "".join(filter(str.isprintable, stem))[:40] or "torch"
    name = options.store.compare_set("colld", "", f"{printable}@{secrets.token_hex(6)}/{options.group_id}")
    return join_seat(name.decode(), options.group_rank, options.group_size, options.timeout.total_seconds())


def connect_gloo(seat: Seat, store: Store, timeout: timedelta) -> ProcessGroupGloo:
    """Under fresh keys, since the store may hold the addresses of an earlier attempt."""
    token = bytearray(secrets.token_bytes(8))
    seat.block(lambda: _calls.bcast(writable(token), 0, seat.rank))
    return ProcessGroupGloo(PrefixStore(token.hex(), store), seat.rank, seat.size, timeout)
