"""Times commands that train nothing against an older `cb`, in CPU seconds.

cargo build --release
python benches/startup.py OLDER_CB FOLDER

FOLDER keeps each binary's cache of experiments/paper.toml, which takes minutes to fill.
"""

import argparse
import statistics
from pathlib import Path

from candidates import cpu_seconds

ROOT = Path(__file__).resolve().parents[1]
PAPER = str(ROOT / "experiments/paper.toml")
COMMANDS = [["--help"], ["check", PAPER], ["run", PAPER, "--out", "out"], ["report", "out"]]


def measure(cb: Path, arguments: list[str], folder: Path) -> float:
    folder.mkdir(parents=True, exist_ok=True)
    return cpu_seconds([str(cb.absolute()), *arguments], folder, folder.absolute() / "cache")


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
        rounds = [[measure(cb, command, folder) for cb, folder in sides] for _ in range(8)]
        old, new = map(statistics.median, zip(*rounds[1:], strict=True))
        print(f"{command[0]}: {new:.3f} s against {old:.3f} s, or 1/{old / new:.1f}")


if __name__ == "__main__":
    main()
