"""Makes two things visible to cb, which sees only the paths that a process asks the system about:
the environment variables that the user's code reads, and the modules that it looks for in vain.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Any

STANDARD_LIBRARY = os.path.dirname(os.__file__)
read_variable = type(os.environ).__getitem__


def is_packaged(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def report_variable(environ: Any, name: Any) -> Any:
    """Reports the read, unless an installed package makes it."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith((STANDARD_LIBRARY, "<frozen")):
        if is_packaged(frame.f_code.co_filename):
            break
        frame = frame.f_back
    if not is_packaged(frame.f_code.co_filename):
        os.access("/proc/self/environ/" + os.fsdecode(name), os.F_OK)
    return read_variable(environ, name)


class ReportingFinder:
    """Asks for a module's file by name. Python itself lists the folder, which says too much."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: Any = None) -> None:
        for folder in map(str, path or sys.path):
            if not is_packaged(folder) and not folder.startswith(STANDARD_LIBRARY):
                stem = os.path.join(folder, name.rpartition(".")[2])
                os.access(stem + ".py", os.F_OK)
                os.access(os.path.join(stem, "__init__.py"), os.F_OK)


type(os.environ).__getitem__ = report_variable  # type: ignore[method-assign]
sys.meta_path.insert(0, ReportingFinder)

# Runs the `sitecustomize` that this one hides.
sys.path.remove(os.path.dirname(__file__))
this = sys.modules.pop(__name__)
with contextlib.suppress(ImportError):
    __import__(__name__)
sys.modules.setdefault(__name__, this)
