"""pip installs the package, and the installed copy works."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cluster

PIP = [sys.executable, "-m", "pip", "--isolated", "--no-cache-dir", "--disable-pip-version-check"]
OFFLINE = ["--no-build-isolation", "--no-index", "--no-deps"]
PROGRAM = """
import colld, importlib.metadata
with colld.join("installed", 0, 1) as group:
    group.barrier()
print(colld.__file__, importlib.metadata.version("colld"))
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def checkout(tmp_path):
    """A copy, since a build writes beside its source."""
    build_products = shutil.ignore_patterns("__pycache__", "*.egg-info", "build", ".*_cache")
    shutil.copytree(
        cluster.ROOT / "client/python", tmp_path / "checkout/client/python", ignore=build_products
    )
    return tmp_path / "checkout"


def check_install(requirement, target):
    run(*PIP, "install", *OFFLINE, "--target", target, requirement)
    source = cluster.ROOT / "client/python"
    for path in [*source.glob("colld/**/*.py"), source / "colld/py.typed"]:
        assert (target / path.relative_to(source)).read_bytes() == path.read_bytes()

    # With no COLLD_LIBRARY, the loader must find the library.
    environment = os.environ | {"PYTHONPATH": str(target)}
    environment["LD_LIBRARY_PATH"] = str(Path(environment.pop("COLLD_LIBRARY")).parent)
    departures = cluster.Departures()
    location, version = run(sys.executable, "-c", PROGRAM, env=environment, cwd=target.parent).split()
    assert location == str(target / "colld/__init__.py")
    assert version in run(os.environ["COLLD"], "--version").split()
    assert departures.wait(1, "installed") == [1]


def test_a_wheel_is_pure_and_installs(checkout, tmp_path):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, checkout / "client/python")
    [wheel] = tmp_path.glob("colld-*-py3-none-any.whl")
    check_install(wheel, tmp_path / "target")


def test_a_git_url_installs(checkout, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--message", "Add the package")
    check_install(f"git+{checkout.as_uri()}#subdirectory=client/python", tmp_path / "target")


def test_a_missing_library_is_an_error_that_says_where_to_put_its_path(tmp_path):
    environment = os.environ | {"COLLD_LIBRARY": str(tmp_path / "absent.so")}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 1
    assert "COLLD_LIBRARY" in result.stderr.splitlines()[-1]
