"""pip installs the package, and the installed copy works."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import cluster

PIP = [sys.executable, "-m", "pip", "--isolated", "--no-cache-dir", "--disable-pip-version-check"]
OFFLINE = ["--no-build-isolation", "--no-index", "--no-deps"]
PROGRAM = """
import colld, importlib.metadata
with colld.join("installed", 0, 1) as group:
    group.barrier()
print(colld.__file__, importlib.metadata.version("colld"))
"""
TORCH_PROGRAM = """
import torch.distributed as dist
print("imported")
dist.init_process_group("colld", store=dist.HashStore(), rank=0, world_size=1)
dist.barrier()
print(dist.get_backend())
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


def run_torch(target, **variables):
    """Nothing imports colld, and no earlier build is in the cache."""
    environment = (
        os.environ | {"PYTHONPATH": str(target), "XDG_CACHE_HOME": str(target.parent / "cache")} | variables
    )
    return subprocess.run(
        [sys.executable, "-c", TORCH_PROGRAM],
        env=environment,
        cwd=target.parent,
        capture_output=True,
        text=True,
        check=False,
    )


def test_pip_builds_the_backend_and_torch_finds_it(checkout, tmp_path):
    target = tmp_path / "target"
    check_install(checkout / "client/python", target)
    result = run_torch(target, CXX="absent")
    assert (result.returncode, result.stdout) == (0, "imported\ncolld\n"), result.stderr

    [built] = target.glob("colld/torch/built/*.so")
    built.rename(built.with_name(built.name.replace(torch.__version__, "2.8.0")))
    complaint = run_torch(target, CXX="absent").stderr.splitlines()[-1]
    assert f"built for PyTorch 2.8.0, but PyTorch {torch.__version__} is installed" in complaint
    assert "no C++ compiler" in complaint

    result = run_torch(target, COLLD_LIBRARY=str(tmp_path / "absent.so"))
    assert result.stdout == "imported\n" and "COLLD_LIBRARY" in result.stderr.splitlines()[-1]


def test_without_torch_the_wheel_is_pure(checkout, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, checkout / "client/python", env=environment)
    [wheel] = tmp_path.glob("colld-*-py3-none-any.whl")
    check_install(wheel, tmp_path / "target")
    assert (tmp_path / "target/colld/torch/native/module.cpp").exists()


def test_a_git_url_installs_even_without_a_compiler(checkout, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "absent")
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
