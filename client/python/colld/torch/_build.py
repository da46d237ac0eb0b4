"""Compiles the backend against the installed PyTorch. setup.py runs this too, so it imports nothing of colld."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import torch

SOURCE = Path(__file__).parent / "native"
OLDEST_TORCH = (2, 8)


class BuildError(Exception):
    """Its message says what to do."""


def torch_release() -> str:
    """The name of the installed PyTorch, which differs between builds that may differ in their ABI."""
    config = hashlib.sha256(
        (torch.__config__.show().partition("CPU capability")[0] + torch.version.git_version).encode()
    )
    return f"{torch.__version__}-{config.hexdigest()[:8]}"


def file_name() -> str:
    """The name of an extension that fits this PyTorch, this Python and these sources."""
    sources = [SOURCE / "colld.h", *sorted(SOURCE.glob("*.[ch]pp"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return f"{torch_release()}-{digest.hexdigest()[:8]}{sysconfig.get_config_var('EXT_SUFFIX')}"


def compiler_flags() -> list[str]:
    """Conda keeps PyTorch's headers under the environment's prefix."""
    headers = Path(torch.__file__).parent / "include"
    roots = [headers, Path(sys.prefix, "include")]
    directories = [
        *roots,
        *(root / "torch/csrc/api/include" for root in roots),
        sysconfig.get_path("include"),
    ]
    pybind_abi = {
        name: getattr(torch._C, f"_PYBIND11_{name}", None)
        for name in ("COMPILER_TYPE", "STDLIB", "BUILD_ABI")
    }
    return [
        "-std=c++20",
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f'-DPYBIND11_{name}="{value}"' for name, value in pybind_abi.items() if value is not None),
        *(f"-isystem{directory}" for directory in directories if str(directory) != "/usr/include"),
    ]


def build(target: Path) -> None:
    """Creates `target` in one step. libcolld's symbols stay undefined, to be those of the library that is loaded."""
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if tuple(int(part) for part in torch.__version__.split(".")[:2]) < OLDEST_TORCH:
        raise BuildError(f"it needs PyTorch {OLDEST_TORCH[0]}.{OLDEST_TORCH[1]} or later")
    if not shutil.which(compiler[0]):
        raise BuildError(f'there is no C++ compiler "{compiler[0]}"; install g++, or set CXX')

    # PyTorch's headers take most of the time, so all the files are compiled as one.
    unit = "".join(f"#include <{path.name}>\n" for path in sorted(SOURCE.glob("*.cpp")))
    partial = target.with_name(f"{target.name}.{os.getpid()}")
    command = [
        *compiler,
        *compiler_flags(),
        "-O2",
        "-fPIC",
        "-fvisibility=hidden",
        f"-I{SOURCE}",
        "-shared",
        "-xc++",
        "-",
    ]
    libraries = [f"-L{Path(torch.__file__).parent / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch_python"]
    result = subprocess.run(
        [*command, *libraries, "-o", partial], input=unit, capture_output=True, text=True, check=False
    )
    if result.returncode:
        raise BuildError(f"the compiler has failed:\n{result.stderr[-4000:]}")
    partial.replace(target)


if __name__ == "__main__":
    try:
        Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
        build(Path(sys.argv[1], file_name()))
    except BuildError as error:
        sys.exit(f"colld's PyTorch backend was not built, because {error}")
