"""colld's statuses and messages as exceptions."""

import re

from colld._library import Status, library


class Error(RuntimeError):
    """A failure in colld. `ranks` are those that it blames, if any."""

    def __init__(self, message: str, ranks: tuple[int, ...] | None = None) -> None:
        super().__init__(message)
        self.ranks = _blamed(self, message) if ranks is None else ranks


class ArgumentError(Error, ValueError):
    """This rank passed something invalid. The group lives on."""


class MismatchError(Error):
    """Ranks disagree, or another passed something invalid. The group lives on."""


class NoDaemonError(Error):
    """This node's daemon cannot be reached, or has gone."""


class RankLostError(Error):
    """A rank died or left, or its node was lost."""


class CallTimeoutError(Error, TimeoutError):
    """A call or a join was waited for too long. `ranks` are those that were missing."""


class AbortedError(Error):
    """A rank or an operator aborted the group, or this rank left before the call finished."""


class LimitError(Error):
    """One of colld's limits was passed."""


class DeniedError(Error):
    """This user may not use the daemon."""


_CLASSES: dict[int, type[Error]] = {
    Status.ARGUMENT: ArgumentError,
    Status.NO_DAEMON: NoDaemonError,
    Status.MISMATCH: MismatchError,
    Status.RANK_LOST: RankLostError,
    Status.TIMEOUT: CallTimeoutError,
    Status.ABORTED: AbortedError,
    Status.LIMIT: LimitError,
    Status.DENIED: DeniedError,
}


def class_of(status: int) -> type[Error]:
    return _CLASSES.get(status, Error)


def _blamed(error: Error, message: str) -> tuple[int, ...]:
    """The ranks that the cause names with their pids. A group's name and an abort's reason may say anything."""
    listed = (
        re.search(r"; the lost ranks are ([\d, ]+)$", message) if isinstance(error, RankLostError) else None
    )
    if listed := listed or re.match(r"on rank (\d+), ", message):
        return tuple(int(rank) for rank in listed[1].split(","))

    cause = message.partition('": ')[2]
    if not isinstance(error, CallTimeoutError):
        named = tuple(int(rank) for rank in re.findall(r"rank (\d+) (?:\(pid|on \S+ has died)", cause))
        return named[:1] if isinstance(error, AbortedError) else named
    missing = re.search(
        r"waiting for (rank \d+)|((?:rank \d+, )*rank \d+)(?: and \d+ more)? never joined", cause
    )
    return tuple(int(rank) for rank in re.findall(r"\d+", missing[1] or missing[2])) if missing else ()


def last_error(status: int) -> Error:
    """This thread's last failure in libcolld."""
    return class_of(status)(library.colld_last_error().decode(errors="replace"))


def check(status: int) -> None:
    if status != Status.OK:
        raise last_error(status)
