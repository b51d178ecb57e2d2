"""Compares the CPU time and validation AUCs of the shipped tables with an older checkout's.

cargo build --release    # here, and in the older checkout
python benches/time_to_table.py OLDER_CHECKOUT FOLDER [paper] [statics] [assist2009] ...

A part is paper.toml, or one data set of benchmark.toml. Each side runs its own experiment files at
its own defaults, from an empty cache. FOLDER keeps the finished parts, which take hours in all.
"""

import argparse
import json
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from candidates import cpu_seconds

ROOT = Path(__file__).resolve().parents[1]
PARTS = ["paper", "statics", "assist2009", "assist2015", "assist2017"]


def measure(checkout: Path, part: str, folder: Path) -> float:
    """The CPU seconds of one part, whose results go into `folder`."""
    record = folder / f"{part}.seconds"
    if not record.exists():
        folder.mkdir(parents=True, exist_ok=True)
        file = checkout / "experiments" / ("paper.toml" if part == "paper" else "benchmark.toml")
        command = [str(checkout / "target/release/cb"), "run", str(file), "-j1", "--out", part]
        command += [] if part == "paper" else ["--dataset", part]
        with tempfile.TemporaryDirectory() as cache:
            record.write_text(str(cpu_seconds(command, folder, Path(cache))))
    return float(record.read_text())


def validation_aucs(results: Path) -> dict[str, float]:
    runs = json.loads(next(results.rglob("results.json")).read_text())["runs"]
    return {run["name"]: run["val"]["auc"]["mean"] for run in runs if "auc" in run.get("val", {})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("baseline", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    arguments = parser.parse_args()
    checkouts = [arguments.baseline.absolute(), ROOT]
    folders = [arguments.folder / "old", arguments.folder / "new"]
    changes: dict[str, list[float]] = {}
    for part in arguments.parts:
        with ThreadPoolExecutor() as sides:
            old, new = sides.map(measure, checkouts, [part, part], folders)
        before, after = (validation_aucs(folder / part) for folder in folders)
        for run, auc in before.items():
            changes.setdefault(run, []).append(after[run] - auc)
        change = statistics.mean(after[run] - auc for run, auc in before.items())
        print(f"{part}: {new:.0f} s against {old:.0f} s, or {new / old:.2f}; AUC {change:+.4f}")
    for run, each in changes.items():
        print(f"{run}: {statistics.mean(each):+.4f}")


if __name__ == "__main__":
    main()
