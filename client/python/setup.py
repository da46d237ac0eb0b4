"""Builds the PyTorch backend at installation, if PyTorch and a compiler are at hand. Otherwise its first use does."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_ext import build_ext

HAS_TORCH = importlib.util.find_spec("torch") is not None


class WithBackend(Distribution):
    def has_ext_modules(self) -> bool:
        return HAS_TORCH


class BuildBackend(build_ext):
    def run(self) -> None:
        """A failure is only reported, since the rest of the package works without the backend."""
        built = Path(self.build_lib, "colld/torch/built")
        shutil.rmtree(built, ignore_errors=True)
        subprocess.run([sys.executable, "-P", "colld/torch/_build.py", built], check=False)


setup(distclass=WithBackend, cmdclass={"build_ext": BuildBackend})
