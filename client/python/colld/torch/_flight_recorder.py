"""Adds the backend's operations to the dumps of PyTorch's flight recorder, which other backends cannot write to."""

import json
import pickle
from collections.abc import Callable
from typing import Any

from torch._C import _distributed_c10d as c10d


def _entry(record: Any) -> dict[str, object]:
    return {
        "record_id": record.id,
        "pg_id": int(record.group_name) if record.group_name.isdecimal() else 0,
        "process_group": (record.group_name, record.group_description),
        "thread_id": str(record.thread),
        "thread_name": "",
        "collective_seq_id": record.collectives,
        "p2p_seq_id": record.messages,
        "op_id": record.collectives + record.messages,
        "profiling_name": record.title,
        "time_created_ns": record.created,
        "input_sizes": [sizes for sizes, _ in record.inputs],
        "input_dtypes": [dtype for _, dtype in record.inputs],
        "output_sizes": [sizes for sizes, _ in record.outputs],
        "output_dtypes": [dtype for _, dtype in record.outputs],
        "state": "completed" if record.completed else "scheduled",
        "time_discovered_started_ns": None,
        "time_discovered_completed_ns": record.completed or None,
        "retired": bool(record.completed),
        "timeout_ms": record.timeout_ms,
        "is_p2p": record.is_message,
        "frames": [],
    }


def _merge(dump: dict[str, Any], records: list[Any], with_entries: bool, only_active: bool) -> dict[str, Any]:
    for record in records:
        group = {
            "name": record.group_name,
            "desc": record.group_description,
            "ranks": str(record.global_ranks),
        }
        dump.setdefault("pg_config", {})[record.group_name] = group
    if with_entries:
        ours = [_entry(record) for record in records if not (only_active and record.completed)]
        dump["entries"] = sorted(
            [*dump.get("entries", []), *ours], key=lambda entry: entry["time_created_ns"]
        )
    return dump


def add_to_dumps(records: Callable[[], list[Any]]) -> None:
    """Replaces PyTorch's two functions with ones that take the same arguments."""
    functions = vars(c10d)
    as_pickle, as_json = functions["_dump_fr_trace"], functions["_dump_fr_trace_json"]

    def dump_as_pickle(
        includeCollectives: bool | None = None,
        includeStackTraces: bool | None = None,
        onlyActive: bool | None = None,
    ) -> bytes:
        dump = pickle.loads(as_pickle(includeCollectives, includeStackTraces, onlyActive))
        return pickle.dumps(_merge(dump, records(), includeCollectives is not False, bool(onlyActive)))

    def dump_as_json(includeCollectives: bool | None = None, onlyActive: bool | None = None) -> bytes:
        dump = json.loads(as_json(includeCollectives, onlyActive))
        return json.dumps(_merge(dump, records(), includeCollectives is not False, bool(onlyActive))).encode()

    functions.update(_dump_fr_trace=dump_as_pickle, _dump_fr_trace_json=dump_as_json)
