"""The lab's hosts: their daemons, what those log, and processes started on them."""

import contextlib
import itertools
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCRATCH = Path("/run/python")  # The lab's /run is its own, and goes with it.
HOSTS = sorted(path.name for path in Path("/run/lab").glob("host[0-9]*"))
TEST_TIMEOUT = 120

ports = itertools.count(29500)


def eventually(condition):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + TEST_TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never true: {condition}"
        time.sleep(0.002)
    return value


@contextlib.contextmanager
def ctrl_c_soon(handler=signal.default_int_handler):
    """The block must wait until the signal comes."""
    previous = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)


def host_of(rank, size):
    return HOSTS[rank * len(HOSTS) // size]


def start(host, command, variables=None, **options):
    return subprocess.Popen(
        [str(word) for word in (ROOT / "tests/lab/lab", "on", host, *command)],
        env=os.environ | {name: str(value) for name, value in (variables or {}).items()},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        text=True,
        **options,
    )


def start_daemons():
    config, key = SCRATCH / "colld.conf", SCRATCH / "cluster.key"
    subprocess.run([os.environ["COLLCTL"], "keygen", key], check=True, stdout=subprocess.DEVNULL)
    cluster = f"[cluster]\nnodes = {', '.join(HOSTS)}\nkey_file = {key}\npeer_timeout = 30s\n"
    config.write_text(cluster if len(HOSTS) > 1 else "")

    command = [os.environ["COLLD"], "--config", config, "--socket", "/run/colld/colld.sock"]
    for host in HOSTS:
        with open(SCRATCH / f"{host}.log", "w") as log:
            start(host, [*command, "--name", host, "--log-level", "debug"], stdout=log, stderr=log)
    for host in HOSTS:
        assert start(host, [os.environ["COLLCTL"], "wait-ready"], stdout=subprocess.DEVNULL).wait() == 0


def start_ranks(size, arguments, variables=None, **options):
    """Starts Python once for each rank, with the variables of torchrun but no launcher to end survivors."""
    job = {"WORLD_SIZE": size, "MASTER_ADDR": HOSTS[0], "MASTER_PORT": next(ports), **(variables or {})}
    return [
        start(host_of(rank, size), [sys.executable, *arguments], job | {"RANK": rank}, **options)
        for rank in range(size)
    ]


def start_torchrun(size, arguments, variables=None, **options):
    """Starts torchrun on each host."""
    port = next(ports)
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={size // len(HOSTS)}"]
    across = [f"--nnodes={len(HOSTS)}", f"--master-addr={HOSTS[0]}", f"--master-port={port}"]
    if len(HOSTS) == 1:
        return [start(HOSTS[0], [*command, "--standalone", *arguments], variables, **options)]
    return [
        start(host, [*command, *across, f"--node-rank={node}", *arguments], variables, **options)
        for node, host in enumerate(HOSTS)
    ]


def finish(processes):
    """Returns the status and the piped output of each."""
    try:
        outputs = [process.communicate(timeout=TEST_TIMEOUT)[0] for process in processes]
        return [process.returncode for process in processes], outputs
    finally:
        for process in processes:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


class Departures:
    """The ranks that the daemons log as leaving a group, from now on."""

    LINE = re.compile(r'group "(.*)": rank \d+ \(pid (\d+) on \S+\) leaves after (\d+) calls?')

    def __init__(self):
        self.starts = {log: log.stat().st_size for log in SCRATCH.glob("host*.log")}

    def counts(self, name=None, pid=None):
        """The calls that each had made, as its daemon counted them."""
        text = "".join(
            log.read_bytes()[start:].decode(errors="replace") for log, start in self.starts.items()
        )
        return [
            int(calls)
            for group, process, calls in self.LINE.findall(text)
            if name in (None, group) and pid in (None, int(process))
        ]

    def wait(self, number, name=None, pid=None):
        eventually(lambda: len(self.counts(name, pid)) >= number)
        return self.counts(name, pid)
