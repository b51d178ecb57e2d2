"""Finds the `cb` program."""

import os
import shutil
import sysconfig

from ._errors import CbError


def find_executable() -> str:
    """`CB_EXECUTABLE`, or else the `cb` of this Python environment, or else that on the PATH."""
    if chosen := os.environ.get("CB_EXECUTABLE"):
        if found := shutil.which(chosen):
            return found
        raise CbError(f"CB_EXECUTABLE is {chosen}, which is not an executable file")
    scripts = sysconfig.get_path("scripts")
    if found := shutil.which("cb", path=scripts) or shutil.which("cb"):
        return found
    raise CbError(f"there is no `cb` in {scripts} or on the PATH: install it, or set CB_EXECUTABLE")
