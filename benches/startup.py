"""Times commands that train nothing against an older `cb`, in CPU seconds.

cargo build --release
python benches/startup.py OLDER_CB FOLDER

FOLDER keeps each binary's cache of experiments/paper.toml, which takes minutes to fill.
"""

import argparse
import os
import resource
import statistics
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAPER = str(ROOT / "experiments/paper.toml")
COMMANDS = [["--help"], ["check", PAPER], ["run", PAPER, "--out", "out"], ["report", "out"]]


def cpu_seconds(cb: Path, arguments: list[str], folder: Path) -> float:
    folder.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"CB_CACHE_DIR": str(folder.absolute() / "cache")}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [str(cb.absolute()), *arguments]
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("baseline", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cb", type=Path, default=ROOT / "target/release/cb")
    arguments = parser.parse_args()
    sides = [
        (arguments.baseline, arguments.folder / "old"),
        (arguments.cb, arguments.folder / "new"),
    ]
    for command in COMMANDS:
        rounds = [[cpu_seconds(cb, command, folder) for cb, folder in sides] for _ in range(8)]
        old, new = map(statistics.median, zip(*rounds[1:], strict=True))
        print(f"{command[0]}: {new:.3f} s against {old:.3f} s, or 1/{old / new:.1f}")


if __name__ == "__main__":
    main()
