"""build_stand_in.py TARGET DRIVER: compiles stand_in.cpp for this interpreter's PyTorch."""

import subprocess
import sys
from pathlib import Path

import torch

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[2] / "client/python/colld/torch"))

from _build import compiler_flags

target, driver = (Path(path).resolve() for path in sys.argv[1:])
directories = [Path(sys.prefix, "lib"), Path(torch.__file__).parent / "lib", driver.parent]
command = [
    "c++",
    *compiler_flags(),
    f"-I{HERE.parents[2]}",
    "-fPIC",
    "-shared",
    HERE / "stand_in.cpp",
    "-o",
    target,
]
libraries = [flag for path in directories for flag in (f"-L{path}", f"-Wl,-rpath,{path}")]
sys.exit(subprocess.call([*command, *libraries, driver, "-lc10", "-ltorch_cpu"]))
