"""Loads the compiled backend, and first builds it if none fits the installed PyTorch."""

import atexit
import ctypes
import fcntl
import functools
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

import torch

from colld._library import library
from colld.torch import _build

# What pip has built, if it had PyTorch and a compiler.
_INSTALLED = Path(__file__).parent / "built"


def _why_none_fits() -> str:
    releases = sorted({path.name.partition("-")[0] for path in _INSTALLED.glob("*.so")})
    if not releases:
        return f"colld's backend has not been built for PyTorch {torch.__version__}"
    other = "another build of it" if torch.__version__ in releases else f"PyTorch {torch.__version__}"
    return f"colld's backend was built for PyTorch {', '.join(releases)}, but {other} is installed"


def _build_in_cache(name: str) -> Path:
    """One of the ranks that share the cache builds it, and the others wait."""
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "colld", name)
    if path.exists():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path.with_suffix(".lock"), "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            if not path.exists():
                print(
                    f"{_why_none_fits()}; building it in {path.parent}, which takes a minute", file=sys.stderr
                )
                _build.build(path)
    except (OSError, _build.BuildError) as error:
        raise ImportError(f"{_why_none_fits()}, and it cannot be built now: {error}") from None
    return path


@functools.cache
def native() -> ModuleType:
    """The module of native/module.cpp."""
    name = _build.file_name()
    path = _INSTALLED / name if (_INSTALLED / name).exists() else _build_in_cache(name)
    ctypes.CDLL(library._name, os.RTLD_GLOBAL)
    spec = importlib.util.spec_from_file_location("colld.torch._native", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    # A thread that is inside PyTorch when the interpreter ends takes the process down.
    atexit.register(module.close_all)
    return module
