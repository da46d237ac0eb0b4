"""The process group, as torch.distributed calls it from Python and from C++."""

# mypy: disable-error-code="override, assignment"
# torch's methods have overloads for convenience, which only its own bindings resolve.

import atexit
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import torch.distributed as dist
from torch import Tensor
from torch._C import _distributed_c10d as c10d

from colld._calls import Call
from colld._errors import ArgumentError
from colld._request import Request
from colld.torch import _collectives as calls
from colld.torch._collectives import only
from colld.torch._joining import connect_gloo, join
from colld.torch._tensors import checked
from colld.torch._work import FutureCompleter, Work

Tensors = list[Tensor]

# Past this, libcolld would break the group. torch has no such limit, so a call waits for room.
_CALLS_IN_FLIGHT = 1024
# Seconds. A rank that is ending on an error must not wait for calls that the others will never make.
_EXIT_TIMEOUT = 10

# Shared by every call that passes no options, and never changed.
_ALLGATHER = c10d.AllgatherOptions()
_ALLREDUCE = c10d.AllreduceOptions()
_ALLTOALL = c10d.AllToAllOptions()
_BARRIER = c10d.BarrierOptions()
_BROADCAST = c10d.BroadcastOptions()
_GATHER = c10d.GatherOptions()
_REDUCE = c10d.ReduceOptions()
_REDUCE_SCATTER = c10d.ReduceScatterOptions()
_SCATTER = c10d.ScatterOptions()


class ProcessGroup(dist.ProcessGroup):
    """Collectives run in colld, and point-to-point calls in a Gloo group of the same ranks."""

    def __init__(self, options: c10d._DistributedBackendOptions, _backend_options: object = None) -> None:
        super().__init__(options.group_rank, options.group_size)  # type: ignore[call-arg]
        self._name, self._description = str(options.group_id), ""
        self._store = options.store
        self._handle = join(options)
        self._completer = FutureCompleter()
        self._gloo: dist.ProcessGroupGloo | None = None
        self._timeout: timedelta | None = None
        self._batch: list[Request] | None = None
        # A thread that is inside torch when the interpreter ends takes the process down.
        atexit.register(self._exit)
        try:
            if not os.environ.get("COLLD_TIMEOUT"):
                self.set_timeout(options.timeout)
            if os.environ.get("COLLD_POINT_TO_POINT") != "0":
                self._gloo = connect_gloo(self._handle, options.store, options.timeout)
        except BaseException:
            self._close()
            raise

    def getBackendName(self) -> str:
        return "colld"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def get_group_store(self) -> c10d.Store:
        return self._store

    def set_timeout(self, timeout: timedelta) -> None:
        self._handle.set_timeout(timeout.total_seconds())
        self._timeout = timeout

    def shutdown(self) -> None:
        """Other ranks may need the calls that nobody here has waited for."""
        self._handle.backlog.drain()
        self._completer.stop()
        self._handle.backlog.drain()
        self._close()

    def _exit(self) -> None:
        self._handle.backlog.drain(_EXIT_TIMEOUT)
        self._close()

    def abort(self) -> None:
        self._handle.abort("its process group was aborted")
        self._close()

    def _close(self) -> None:
        atexit.unregister(self._exit)
        self._handle.leave()
        self._completer.stop()
        self._gloo = None

    def _run(self, opts: Any, outputs: Tensors, *describers: Callable[[], Call]) -> Work:
        """Makes all the calls even if one fails, as the other ranks do."""
        requests = []
        errors = []
        for describe in describers:
            self._handle.backlog.shorten(_CALLS_IN_FLIGHT - 1)
            try:
                if opts.asyncOp:
                    requests.append(self._handle.post(describe, always_deliver=True))
                else:
                    self._block(describe, opts.timeout)
            except Exception as error:  # noqa: BLE001 - the first is raised below
                errors.append(error)
        if errors:
            raise errors[0]
        if self._batch is not None:
            self._batch += requests
        return Work(requests, outputs, self._completer)

    def _start_coalescing(self, _device: object) -> None:
        self._batch = []

    def _end_coalescing(self, _device: object) -> Work:
        batch, self._batch = self._batch, None
        return Work(batch or [], [], self._completer)

    def _run_pairs(
        self, opts: Any, outputs: Tensors, inputs: Tensors, describe: Callable[[Tensor, Tensor], Call]
    ) -> Work:
        def describe_at(index: int) -> Call:
            if len(outputs) != len(inputs):
                raise ArgumentError(f"there are {len(outputs)} outputs for {len(inputs)} inputs")
            return describe(outputs[index], inputs[index])

        count = max(len(outputs), len(inputs))
        return self._run(opts, outputs, *(partial(describe_at, index) for index in range(count)))

    def _block(self, describe: Callable[[], Call], timeout: timedelta) -> None:
        if timeout.total_seconds() <= 0 or self._timeout is None:
            self._handle.block(describe)
            return
        self._handle.set_timeout(timeout.total_seconds())
        try:
            self._handle.block(describe)
        finally:
            self.set_timeout(self._timeout)

    def barrier(self, opts: c10d.BarrierOptions = _BARRIER) -> Work:
        return self._run(opts, [], lambda: Call("barrier"))

    def broadcast(self, tensors: Tensors, opts: c10d.BroadcastOptions = _BROADCAST) -> Work:
        return self._run(opts, tensors, lambda: calls.broadcast(self._handle, only(tensors), opts.rootRank))

    def allreduce(self, tensors: Tensors | Tensor, opts: c10d.AllreduceOptions = _ALLREDUCE) -> Work:
        listed = [tensors] if isinstance(tensors, Tensor) else tensors
        return self._run(opts, listed, lambda: calls.allreduce(only(listed), opts.reduceOp))

    def allreduce_coalesced(self, tensors: Tensors, opts: c10d.AllreduceOptions = _ALLREDUCE) -> Work:
        return self._run(
            opts, tensors, *(partial(calls.allreduce, tensor, opts.reduceOp) for tensor in tensors)
        )

    def reduce(self, tensors: Tensors, opts: c10d.ReduceOptions = _REDUCE) -> Work:
        return self._run(
            opts, tensors, lambda: calls.reduce(self._handle, only(tensors), opts.reduceOp, opts.rootRank)
        )

    def allgather(
        self, outputs: list[Tensors], inputs: Tensors, opts: c10d.AllgatherOptions = _ALLGATHER
    ) -> Work:
        return self._run(
            opts, _flat(outputs), lambda: calls.allgather(self._handle, only(outputs), only(inputs))
        )

    def allgather_coalesced(
        self, outputs: list[Tensors], inputs: Tensors, opts: c10d.AllgatherOptions = _ALLGATHER
    ) -> Work:
        """`outputs` has a list for each rank, with a tensor for each input."""

        def describe(index: int) -> Call:
            if any(len(of_rank) != len(inputs) for of_rank in outputs):
                raise ArgumentError(f"each list of outputs needs {len(inputs)} tensors, as the inputs have")
            return calls.allgather(self._handle, [of_rank[index] for of_rank in outputs], inputs[index])

        return self._run(opts, _flat(outputs), *(partial(describe, index) for index in range(len(inputs))))

    def all_gather_single(
        self, output: Tensor, tensor: Tensor, opts: c10d.AllgatherOptions = _ALLGATHER
    ) -> Work:
        return self.all_gather_single_coalesced([output], [tensor], opts)

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: c10d.AllgatherOptions = _ALLGATHER
    ) -> Work:
        return self._run_pairs(opts, outputs, inputs, partial(calls.allgather_single, self._handle))

    def gather(self, outputs: list[Tensors], inputs: Tensors, opts: c10d.GatherOptions = _GATHER) -> Work:
        return self._run(
            opts, _flat(outputs), lambda: calls.gather(self._handle, outputs, only(inputs), opts.rootRank)
        )

    def scatter(self, outputs: Tensors, inputs: list[Tensors], opts: c10d.ScatterOptions = _SCATTER) -> Work:
        return self._run(
            opts, outputs, lambda: calls.scatter(self._handle, only(outputs), inputs, opts.rootRank)
        )

    def reduce_scatter(
        self, outputs: Tensors, inputs: list[Tensors], opts: c10d.ReduceScatterOptions = _REDUCE_SCATTER
    ) -> Work:
        return self._run(
            opts,
            outputs,
            lambda: calls.reduce_scatter(self._handle, only(outputs), only(inputs), opts.reduceOp),
        )

    def reduce_scatter_single(
        self, output: Tensor, tensor: Tensor, opts: c10d.ReduceScatterOptions = _REDUCE_SCATTER
    ) -> Work:
        return self.reduce_scatter_single_coalesced([output], [tensor], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: c10d.ReduceScatterOptions = _REDUCE_SCATTER
    ) -> Work:
        def describe(output: Tensor, tensor: Tensor) -> Call:
            return calls.reduce_scatter_single(self._handle, output, tensor, opts.reduceOp)

        return self._run_pairs(opts, outputs, inputs, describe)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: c10d.AllToAllOptions = _ALLTOALL) -> Work:
        return self._run(opts, outputs, lambda: calls.alltoall(self._handle, outputs, inputs))

    def all_to_all_single(
        self,
        output: Tensor,
        tensor: Tensor,
        output_splits: list[int],
        input_splits: list[int],
        opts: c10d.AllToAllOptions = _ALLTOALL,
    ) -> Work:
        return self._run(
            opts,
            [output],
            lambda: calls.alltoall_single(self._handle, output, tensor, output_splits, input_splits),
        )

    # Their older names.
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    def send(self, tensors: Tensors, destination: int, tag: int) -> dist.Work:
        return self._point_to_point("send", tensors, destination, tag)

    def recv(self, tensors: Tensors, source: int, tag: int) -> dist.Work:
        return self._point_to_point("recv", tensors, source, tag)

    def recv_anysource(self, tensors: Tensors, tag: int) -> dist.Work:
        return self._point_to_point("recv_anysource", tensors, tag)

    def _point_to_point(self, name: str, tensors: Tensors, *arguments: int) -> dist.Work:
        if self._gloo is None:
            raise ArgumentError(f"{name} needs Gloo, but COLLD_POINT_TO_POINT is 0 or the group is destroyed")
        work: dist.Work = getattr(self._gloo, name)([checked(tensor) for tensor in tensors], *arguments)
        return work


def _flat(lists: Sequence[Tensors]) -> Tensors:
    return [tensor for tensors in lists for tensor in tensors]
