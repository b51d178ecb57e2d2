"""Hatchling's build hook: builds `cb` with cargo, and relinks a copy to PyPI's libraries."""

import json
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RELINK = [
    # The launcher says where the libraries are.
    ["--remove-rpath"],
    # conda-forge's name for the library, and PyPI's.
    ["--replace-needed", "libxgboost.so.3", "libxgboost.so"],
    # libtorch.so loads the CUDA library if, and only if, the installed PyTorch has one.
    ["--remove-needed", "libtorch_cuda.so"],
    ["--add-needed", "libtorch.so"],
]


def cargo_build(root: str) -> str:
    """Returns the program's path, which depends on cargo's configuration."""
    command = ["cargo", "build", "--release", "--locked", "--bin", "cb"]
    command.append("--message-format=json-render-diagnostics")
    messages = map(json.loads, subprocess.check_output(command, cwd=root).splitlines())
    return next(str(message["executable"]) for message in messages if message.get("executable"))


class ProgramHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = TemporaryDirectory()
        program = Path(self.scratch.name, "cb")
        subprocess.run(["strip", "-o", program, cargo_build(self.root)], check=True)
        for edit in RELINK:
            subprocess.run(["patchelf", *edit, program], check=True)
        build_data["force_include"][str(program)] = "cb_kt_bin/cb"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
