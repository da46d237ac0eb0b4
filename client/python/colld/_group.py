"""Groups, and their collectives on arrays."""

from collections.abc import Callable, Sequence
from typing import Generic, Self, TypeVar

from colld import _calls
from colld._buffer import Buffer, readable, writable
from colld._calls import Call
from colld._handle import Handle, join_handle, join_handle_by_environment
from colld._library import ANY_RANK, Op, library
from colld._numbers import integer
from colld._request import Request

_Result = TypeVar("_Result")


class Collectives(Generic[_Result]):
    """A group's collectives, blocking or posted.

    Data is a NumPy array or any other buffer, taken in C order whatever its shape. Blocks lie back to back, and
    counts are in elements. What only the root has may be None elsewhere.
    """

    def __init__(self, handle: Handle, run: Callable[[Callable[[], Call]], _Result]) -> None:
        self._handle = handle
        self._run = run

    @property
    def rank(self) -> int:
        return self._handle.rank

    @property
    def size(self) -> int:
        return self._handle.size

    def barrier(self) -> _Result:
        """Finishes once every rank has entered."""
        return self._run(lambda: Call("barrier"))

    def bcast(self, buffer: object, *, root: int = 0) -> _Result:
        """Copies the root's buffer to every rank's."""
        take = readable if root == self.rank else writable
        return self._run(lambda: _calls.bcast(take(buffer), root, self.rank))

    def allreduce(self, src: object, dst: object = None, *, op: Op = Op.SUM) -> _Result:
        """Gives every rank the reduction, in `dst` or else in place."""
        return self._run(lambda: _calls.reduction("allreduce", *_operands(src, dst), op))

    def reduce(self, src: object, dst: object = None, *, op: Op = Op.SUM, root: int = 0) -> _Result:
        """Gives the root the reduction, in `dst` or else in place."""
        if root == self.rank:
            return self._run(lambda: _calls.reduction("reduce", *_operands(src, dst), op, root))
        return self._run(lambda: _calls.reduction("reduce", readable(src), None, op, integer(root, "root")))

    def scan(self, src: object, dst: object = None, *, op: Op = Op.SUM) -> _Result:
        """Gives rank r the reduction over ranks 0 to r, in `dst` or else in place."""
        return self._run(lambda: _calls.reduction("scan", *_operands(src, dst), op))

    def exscan(self, src: object, dst: object = None, *, op: Op = Op.SUM) -> _Result:
        """The same over ranks 0 to r - 1. Rank 0's output is left as it is."""
        return self._run(lambda: _calls.reduction("exscan", *_operands(src, dst), op))

    def reduce_scatter(self, src: object, dst: object, *, op: Op = Op.SUM) -> _Result:
        """Gives rank r the reduction of every rank's block r."""
        return self._run(lambda: _calls.reduce_scatter(readable(src), writable(dst), op, self.size))

    def reduce_scatterv(self, src: object, dst: object, counts: Sequence[int], *, op: Op = Op.SUM) -> _Result:
        """The same, where block r has `counts[r]` elements."""
        return self._run(
            lambda: _calls.reduce_scatterv(readable(src), writable(dst), counts, op, self.rank, self.size)
        )

    def allgather(self, src: object, dst: object) -> _Result:
        """Gives every rank the `src` of rank r as block r."""
        return self._run(lambda: _calls.gather(readable(src), writable(dst), self.size))

    def allgatherv(self, src: object, dst: object, counts: Sequence[int]) -> _Result:
        """The same, where block r has `counts[r]` elements."""
        return self._run(lambda: _calls.gatherv(readable(src), writable(dst), counts, self.size))

    def gather(self, src: object, dst: object, *, root: int = 0) -> _Result:
        """Gives the root the `src` of rank r as block r."""
        return self._run(lambda: _calls.gather(readable(src), self._at(root, writable, dst), self.size, root))

    def gatherv(self, src: object, dst: object, counts: Sequence[int] | None, *, root: int = 0) -> _Result:
        """The same, where block r has `counts[r]` elements."""
        return self._run(
            lambda: _calls.gatherv(
                readable(src), self._at(root, writable, dst), _listed(counts), self.size, root
            )
        )

    def scatter(self, src: object, dst: object, *, root: int = 0) -> _Result:
        """Gives rank r the root's block r."""
        return self._run(
            lambda: _calls.scatter(self._at(root, readable, src), writable(dst), self.size, root)
        )

    def scatterv(self, src: object, dst: object, counts: Sequence[int] | None, *, root: int = 0) -> _Result:
        """The same, where block r has `counts[r]` elements."""
        return self._run(
            lambda: _calls.scatterv(
                self._at(root, readable, src), writable(dst), _listed(counts), self.size, root
            )
        )

    def alltoall(self, src: object, dst: object) -> _Result:
        """Gives rank r the block r of rank s as its block s."""
        return self._run(lambda: _calls.alltoall(readable(src), writable(dst), self.size))

    def alltoallv(
        self, src: object, dst: object, src_counts: Sequence[int], dst_counts: Sequence[int]
    ) -> _Result:
        """The same, with a count for each block."""
        return self._run(
            lambda: _calls.alltoallv(readable(src), writable(dst), src_counts, dst_counts, self.size)
        )

    def _at(self, root: int, take: Callable[[object], Buffer], data: object) -> Buffer | None:
        return take(data) if integer(root, "root") == self.rank else None


def _operands(src: object, dst: object) -> tuple[Buffer, Buffer]:
    output = writable(src if dst is None else dst)
    return output if dst is None else readable(src), output


def _listed(counts: Sequence[int] | None) -> Sequence[int]:
    return () if counts is None else counts


class PostedCalls(Collectives[Request]):
    """A group's calls in the form that returns a Request."""

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle, handle.post)

    def send(self, src: object, peer: int, *, tag: int = 0) -> Request:
        """As Group.send."""
        return self._handle.post_message(_calls.send(readable(src), peer, tag))

    def recv(self, dst: object, peer: int = ANY_RANK, *, tag: int = 0) -> Request:
        """As Group.recv. The request's `source` is the sender."""
        return self._handle.post_message(_calls.recv(writable(dst), peer, tag))


class Group(Collectives[None]):
    """This rank in a group. Its calls block, and those of `post` return a Request.

    It is left by `leave`, at the end of a `with`, and at the latest when the interpreter exits.
    """

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle, handle.block)
        self.post = PostedCalls(handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.leave()

    def send(self, src: object, peer: int, *, tag: int = 0) -> None:
        """Returns once `peer` has started a receive with this tag, and `src` has been read."""
        self._handle.block_message(_calls.send(readable(src), peer, tag))

    def recv(self, dst: object, peer: int = ANY_RANK, *, tag: int = 0) -> int:
        """Receives the next message with this tag, which must have the size and dtype of `dst`. Returns its sender."""
        return self._handle.block_message(_calls.recv(writable(dst), peer, tag))

    def leave(self) -> None:
        """Abandons this rank's unfinished calls and leaves."""
        self._handle.leave()

    def set_timeout(self, seconds: float | None) -> None:
        """The longest that a call may be waited for before it breaks the group."""
        self._handle.set_timeout(seconds)

    def abort(self, reason: str = "") -> None:
        """Fails every rank's unfinished and later calls. Another thread may be in a call."""
        self._handle.abort(reason)

    def split(self, color: int | None, key: int = 0) -> "Group | None":
        """Every rank calls this. Those of one color get a group, ranked by `key`; None or a negative one gets none."""
        wish = self._handle.or_forfeit(
            lambda: (integer(-1 if color is None else color, "color"), integer(key, "key"))
        )
        handle = self._handle.derive(library.colld_split, *wish)
        return Group(handle) if handle else None

    def shrink(self) -> "Group":
        """Every survivor of a broken group calls this, and gets the group of survivors."""
        handle = self._handle.derive(library.colld_shrink)
        assert handle
        return Group(handle)

    @property
    def lost_ranks(self) -> tuple[int, ...]:
        """The ranks that broke the group or, after a shrink, all that it left out."""
        return self._handle.lost_ranks()

    @property
    def completed(self) -> int:
        """How many calls this rank has completed."""
        with self._handle as pointer:
            return int(library.colld_completed(pointer))

    @property
    def completed_by_all(self) -> int:
        """After a shrink, how many calls every survivor had completed."""
        with self._handle as pointer:
            return int(library.colld_completed_by_all(pointer))


def join(name: str, rank: int, size: int, timeout: float | None = None) -> Group:
    """Returns once `size` ranks of this user have joined `name`. The timeout is for the join alone."""
    return Group(join_handle(name, rank, size, timeout))


def join_env() -> Group:
    """Joins with the name, rank and size that the launcher left in the environment."""
    return Group(join_handle_by_environment())
