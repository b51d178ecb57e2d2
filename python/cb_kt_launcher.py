"""The wheel's `cb` command: finds this Python's libraries, and replaces itself with the program.

It is outside `cb_kt`, whose import of pandas would slow every command.
"""

import os
import runpy
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

TORCH_VERSION = "2.13.0"


def fail(problem: str, requirement: str) -> NoReturn:
    sys.exit(f"error: {problem}\nInstall it with: {sys.executable} -m pip install {requirement}")


def locate(package: str, file: str, requirement: str) -> Path:
    """A file of an installed package, which is not imported."""
    spec = find_spec(package)
    for folder in (spec and spec.submodule_search_locations) or []:
        if (path := Path(folder, file)).is_file():
            return path
    fail(f"cb needs {requirement}, but this Python has no {package}/{file}", requirement)


def locate_libtorch() -> Path:
    requirement = f"torch=={TORCH_VERSION}"
    version_file = locate("torch", "version.py", requirement)
    version = runpy.run_path(str(version_file))["__version__"]
    if version.partition("+")[0] != TORCH_VERSION:
        fail(
            f"cb needs PyTorch {TORCH_VERSION}, but {version_file.parent} is {version}.\n"
            "To keep that version for your own models, give cb an environment of its own, and set "
            "CB_PYTHON to this one's Python.",
            requirement,
        )
    return locate("torch", "lib/libtorch.so", requirement)


def main() -> NoReturn:
    program = locate("cb_kt_bin", "cb", "the cb-kt wheel")
    libraries = [locate_libtorch(), locate("xgboost", "lib/libxgboost.so", "xgboost-cpu")]

    env = dict(os.environ)
    # The program removes this prefix again: see src/engine/launcher.rs.
    prefix = ":".join(str(library.parent) for library in libraries)
    own_path = env.get("LD_LIBRARY_PATH")
    env["CB_LIBRARY_PATH_PREFIX"] = prefix
    env["LD_LIBRARY_PATH"] = f"{prefix}:{own_path}" if own_path else prefix
    env["CB_DUCKDB"] = env.get("CB_DUCKDB") or str(locate("duckdb_cli", "duckdb", "duckdb-cli"))
    env["CB_PYTHON"] = env.get("CB_PYTHON") or sys.executable

    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execve(program, ["cb", *sys.argv[1:]], env)
