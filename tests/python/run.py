"""Runs pytest in a lab, beside a daemon on each host, and reports in TAP.

    lab run HOSTS -- python run.py plain|torchrun|none PYTEST_ARGUMENT...

With a launcher every rank runs every test, and a test passes if it does on all of them. With none, pytest
runs once and the tests start their own jobs. TEST_BACKEND=gloo tries the torch tests themselves on Gloo.
"""

import json
import os
import sys
import tomllib
from pathlib import Path

import cluster


def start_pytest(launcher, arguments, log):
    """Returns the number of ranks, and the processes to wait for."""
    command = ["-m", "pytest", "--quiet", "--tb=short", *arguments]
    output = {"stdout": log, "stderr": log}
    if launcher == "plain":
        return 3, cluster.start_ranks(3, command, **output)
    if launcher == "torchrun":
        return 4, cluster.start_torchrun(4, command, **output)
    return 1, [cluster.start(cluster.HOSTS[0], [sys.executable, *command], **output)]


def read_reports(rank):
    path = cluster.SCRATCH / f"rank{rank}.json"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def print_result(name, faults, skip=None):
    print(f"{'not ok' if faults else 'ok'} - {name}{f' # SKIP {skip}' if skip and not faults else ''}")
    for line in "\n".join(faults).splitlines():
        print(f"# {line}")


def print_test(test, ranks):
    faults, skip = [], None
    for rank, reports in enumerate(ranks):
        phases = [report for report in reports if report["test"] == test]
        faults += [f"rank {rank}: {phase['text']}" for phase in phases if phase["outcome"] == "failed"]
        skip = next((phase["text"] for phase in phases if phase["outcome"] == "skipped"), skip)
        if not any(phase["when"] == "teardown" for phase in phases):
            faults.append(f"rank {rank} did not finish it")
    print_result(test.split("::test_")[-1].replace("_", " "), faults, skip)


def write_metadata():
    """Returns a directory with the entry points that pip would install."""
    project = tomllib.loads((cluster.ROOT / "client/python/pyproject.toml").read_text())["project"]
    metadata = cluster.SCRATCH / f"site/colld-{project['version']}.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: colld\n")
    (metadata / "entry_points.txt").write_text(
        f"[torch.backends]\ncolld = {project['entry-points']['torch.backends']['colld']}\n"
    )
    return metadata.parent


def prepare_environment():
    for name in os.environ.keys() - {"COLLD_LIBRARY"}:
        if name.startswith("COLLD_") or name in ("RANK", "WORLD_SIZE", "XDG_RUNTIME_DIR"):
            del os.environ[name]
    os.environ.update(
        PYTHONPATH=f"{cluster.ROOT / 'client/python'}:{Path(__file__).resolve().parent}:{write_metadata()}",
        PYTHONDONTWRITEBYTECODE="1",
        OMP_NUM_THREADS="1",
        OPENBLAS_NUM_THREADS="1",
        TMPDIR=str(cluster.SCRATCH),
    )


def main():
    if not cluster.HOSTS or len(sys.argv) < 3 or sys.argv[1] not in ("plain", "torchrun", "none"):
        sys.exit(__doc__)
    cluster.SCRATCH.mkdir()
    prepare_environment()
    cluster.start_daemons()

    output = cluster.SCRATCH / "output"
    with open(output, "w") as log:
        size, processes = start_pytest(sys.argv[1], sys.argv[2:], log)
    statuses = [process.wait() for process in processes]

    ranks = [read_reports(rank) for rank in range(size)]
    tests = dict.fromkeys(report["test"] for reports in ranks for report in reports)
    print(f"1..{len(tests) + 1}")
    for test in tests:
        print_test(test, ranks)
    faults = [f"exit statuses {statuses}", output.read_text()] if any(statuses) or not tests else []
    print_result("every process ends cleanly", faults)


if __name__ == "__main__":
    main()
