"""Compares the CPU time and validation AUCs of the shipped tables with an older checkout's.

cargo build --release    # here, and in the older checkout
python benches/time_to_table.py OLDER_CHECKOUT FOLDER [paper] [statics] [assist2009] ...

A part is paper.toml, or one data set of benchmark.toml. Each side runs its own experiment files at
its own defaults, from an empty cache, and only the runs that the older one has. FOLDER keeps the
finished parts.
"""

import argparse
import json
import statistics
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from candidates import cpu_seconds

ROOT = Path(__file__).resolve().parents[1]
PARTS = ["paper", "statics", "assist2009", "assist2015", "assist2017"]


def experiment(checkout: Path, part: str) -> Path:
    return checkout / "experiments" / ("paper.toml" if part == "paper" else "benchmark.toml")


def measure(cb: Path, checkout: Path, folder: Path, part: str, runs: list[str]) -> float:
    """The CPU seconds of one part, whose results go into `folder`."""
    record = folder / f"{part}.seconds"
    if not record.exists():
        folder.mkdir(parents=True, exist_ok=True)
        command = [str(cb.absolute()), "run", str(experiment(checkout, part)), "-j1", "--out", part]
        if part != "paper":
            command += ["--dataset", part, *(f"--only={run}" for run in runs)]
        record.write_text(str(cpu_seconds(command, folder, folder.absolute() / f"{part}.cache")))
    return float(record.read_text())


def validation_aucs(results: Path) -> dict[str, float]:
    runs = json.loads(next(results.rglob("results.json")).read_text())["runs"]
    scores = {run["name"]: run["val"] or {} for run in runs}
    return {name: val["auc"]["mean"] for name, val in scores.items() if val.get("auc")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("baseline", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--cb", type=Path, default=ROOT / "target/release/cb")
    arguments = parser.parse_args()
    older = arguments.baseline.absolute()
    folders = [arguments.folder / "old", arguments.folder / "new"]
    sides = [(older / "target/release/cb", older, folders[0]), (arguments.cb, ROOT, folders[1])]
    changes: dict[str, list[float]] = {}
    for part in arguments.parts:
        runs = [run["name"] for run in tomllib.loads(experiment(older, part).read_text())["run"]]
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(measure, *side, part, runs) for side in sides]
        old, new = (job.result() for job in jobs)
        before, after = (validation_aucs(folder / part) for folder in folders)
        for run, auc in before.items():
            changes.setdefault(run, []).append(after[run] - auc)
        change = statistics.mean(after[run] - auc for run, auc in before.items())
        print(f"{part}: {new:.0f} s against {old:.0f} s, or {new / old:.2f}; AUC {change:+.4f}")
    for run, each in changes.items():
        print(f"{run}: {statistics.mean(each):+.4f}")


if __name__ == "__main__":
    main()
