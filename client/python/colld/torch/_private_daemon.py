"""A daemon for one job on one machine, which ends when the job's last process has.

The ranks share a lock file, and each holds a shared lock on it until it exits. The rank that creates the file starts
"collctl run" with this module as its program. That writes the socket's path to the file, and waits for an exclusive
lock. When it has that, it removes the file and exits, and collctl stops the daemon.
"""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

_START_TIMEOUT = 60
_FAILED = "failed"


def _find_collctl() -> str | None:
    """On PATH, or else in the installation or build tree that libcolld came from."""
    mapped = (line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    directory = Path(next(path for path in mapped if "/libcolld.so" in path)).parent
    beside = os.pathsep.join(str(directory / part) for part in ("../bin", "../../bin", "../ctl"))
    return shutil.which("collctl") or shutil.which("collctl", path=beside)


def _start(lock_file: Path) -> subprocess.Popen[bytes] | None:
    """collctl gets a session of its own, so that it outlives a rank whose process group is killed."""
    collctl = _find_collctl()
    if not collctl:
        return None
    command = [collctl, "run", "--", sys.executable, "-I", "-S", __file__, str(lock_file)]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True
    )


def _await_socket(fd: int, collctl: subprocess.Popen[bytes] | None) -> str | None:
    """Returns the line in the file, or None if the file has been removed."""
    deadline = time.monotonic() + _START_TIMEOUT
    while not (line := os.pread(fd, 4096, 0)).endswith(b"\n"):
        if time.monotonic() > deadline or (collctl and collctl.poll() is not None):
            return _FAILED
        if not os.fstat(fd).st_nlink:
            return None
        time.sleep(0.005)
    return os.fsdecode(line[:-1]) if os.fstat(fd).st_nlink else None


def _try_to_share(lock_file: Path) -> str | None:
    """On success the descriptor stays open, to hold the lock."""
    try:
        fd, is_first = os.open(lock_file, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), True
    except FileExistsError:
        fd, is_first = os.open(lock_file, os.O_RDWR | os.O_NOFOLLOW), False
    if os.fstat(fd).st_uid != os.geteuid():
        os.close(fd)
        raise PermissionError(f"{lock_file} belongs to another user")

    fcntl.flock(fd, fcntl.LOCK_SH)
    collctl = _start(lock_file) if is_first else None
    found = _FAILED if is_first and not collctl else _await_socket(fd, collctl)
    if found == _FAILED and is_first:
        lock_file.unlink()
    if found in (None, _FAILED):
        os.close(fd)
    if collctl:
        # It must outlive this process, and Popen warns if it is dropped while it thinks that its process runs.
        collctl.returncode = 0
    return found


def share(token: str, no_daemon: Exception) -> str:
    """Returns the socket of the daemon for the job with this token. Raises `no_daemon` if it cannot be started."""
    found = None
    while found is None:
        with contextlib.suppress(FileNotFoundError):
            found = _try_to_share(Path(f"/tmp/colld-{token}.lock"))
    if found == _FAILED:
        raise no_daemon
    return found


def _outlast_the_ranks(lock_file: Path) -> None:
    with lock_file.open("r+") as file:
        print(os.environ["COLLD_SOCKET"], file=file, flush=True)
        fcntl.flock(file, fcntl.LOCK_EX)
        lock_file.unlink()


if __name__ == "__main__":
    _outlast_the_ranks(Path(sys.argv[1]))
