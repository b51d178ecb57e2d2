"""The wheel's `cb` command: tells the program about this Python, and replaces itself with it.

It is outside `cb_kt`, whose import of pandas would slow every command.
"""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path
from typing import NoReturn

# The program is compiled for one release. build/main.rs and pyproject.toml name it too.
TORCH_VERSION = "2.13.0"


def folders(package: str) -> list[str]:
    """Those of an installed package, which is not imported."""
    spec = find_spec(package)
    return list((spec and spec.submodule_search_locations) or [])


def locate(package: str, file: str, requirement: str) -> str:
    for folder in folders(package):
        if os.path.isfile(path := os.path.join(folder, file)):
            return path
    sys.exit(
        f"error: cb needs {requirement}, but this Python has no {package}/{file}\n"
        f"Install it with: {sys.executable} -m pip install {requirement}"
    )


def cuda_variables() -> dict[str, str]:
    """Selects the installed PyTorch's libtorch if it has CUDA, and is of the program's release."""
    torch = next(iter(folders("torch")), "")
    if not torch or not os.path.isfile(f"{torch}/lib/libtorch_cuda.so"):
        return {}
    if run_path(f"{torch}/version.py")["__version__"].partition("+")[0] != TORCH_VERSION:
        return {}
    # libtorch looks for NVIDIA's libraries only in its own site-packages.
    apart = [it for it in map(Path, folders("nvidia")) if it.parent != Path(torch).parent]
    libraries = sorted(str(file) for folder in apart for file in folder.glob("*/lib/lib*.so.*"))
    return {"CB_CUDA_LIBTORCH": f"{torch}/lib", "CB_NVIDIA_LIBRARIES": ":".join(libraries)}


def main() -> NoReturn:
    env = {**os.environ, **cuda_variables()}
    env["CB_DUCKDB"] = env.get("CB_DUCKDB") or locate("duckdb_cli", "duckdb", "duckdb-cli")
    env["CB_PYTHON"] = env.get("CB_PYTHON") or sys.executable
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execve(locate("cb_kt_bin", "cb", "cb-kt"), ["cb", *sys.argv[1:]], env)
