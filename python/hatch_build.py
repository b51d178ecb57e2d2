"""Hatchling's build hook: builds `cb` with cargo, and bundles the libraries that it loads."""

import json
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The variables by which build/main.rs tells the program where its libraries are.
LIBRARIES = ["CB_BUILT_LIBTORCH", "CB_BUILT_XGBOOST", "CB_BUILT_BINDINGS"]
# The program loads the system's own before any other library.
ALREADY_LOADED = {"libgcc_s.so.1"}


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def cargo_build(root: str) -> tuple[str, list[Path]]:
    """Returns the paths of the program and of its libraries."""
    command = ["cargo", "build", "--release", "--locked", "--bin", "cb"]
    command.append("--message-format=json-render-diagnostics")
    messages = [json.loads(it) for it in subprocess.check_output(command, cwd=root).splitlines()]
    variables = {name: value for message in messages for name, value in message.get("env", [])}
    program = next(message["executable"] for message in messages if message.get("executable"))
    return program, [Path(variables[name]) for name in LIBRARIES]


def bundle(libraries: list[Path], folder: Path) -> set[Path]:
    """Copies the libraries, and those beside them that they need. Returns the originals.

    A wheel has no links, so a file with several names gets one, and the others are rewritten.
    """
    names = {library.resolve(): library.name for library in libraries}
    queue = list(names)
    for library in queue:
        copy, renames = folder / names[library], []
        output("strip", "-o", copy, library)
        for name in set(output("patchelf", "--print-needed", library).split()) - ALREADY_LOADED:
            paths = (it.with_name(name).resolve() for it in libraries)
            if needed := next((path for path in paths if path.exists()), None):
                if needed not in names:
                    names[needed] = output("patchelf", "--print-soname", needed).strip()
                    queue.append(needed)
                renames += ["--replace-needed", name, names[needed]] * (name != names[needed])
        if renames:
            output("patchelf", *renames, copy)
    return set(names)


def notices(originals: set[Path]) -> str:
    """The conda-forge package of each bundled library, with its licence."""
    lines = []
    for prefix in {file.parents[1] for file in originals}:
        for record in map(json.loads, map(Path.read_text, prefix.glob("conda-meta/*.json"))):
            if any(prefix / file in originals for file in record["files"]):
                lines.append(f"{record['name']} {record['version']}: {record.get('license')}\n")
    return "".join(sorted(lines))


def platform_tag(files: list[Path]) -> str:
    """Names the newest glibc that any of the files needs."""
    versions = re.findall(r"GLIBC_2\.(\d+)", output("objdump", "--private-headers", *files))
    return f"manylinux_2_{max(map(int, versions))}_x86_64"


class ProgramHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = TemporaryDirectory()
        program, native = Path(self.scratch.name, "cb"), Path(self.scratch.name, "cb-native")
        native.mkdir()
        built, libraries = cargo_build(self.root)
        output("strip", "-o", program, built)
        originals = bundle(libraries, native)
        build_data["tag"] = f"py3-none-{platform_tag([program, *native.iterdir()])}"
        (native / "PACKAGES.txt").write_text(notices(originals))
        build_data["force_include"][self.scratch.name] = "cb_kt_bin"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
