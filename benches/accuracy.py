"""Trains every model on assist2015, and fails if a validation AUC is below its floor.

    cargo build --release
    python benches/accuracy.py [--data FOLDER] [--only RUN ...]

Test AUCs are printed beside the published ones, but never checked: a gate on them would make them
a tuning target. It uses cb's ordinary cache, so a rerun trains only what has changed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
# Scores differ by up to 0.0014 between processors.
MARGIN = 0.003


class Reference(NamedTuple):
    """A measured validation AUC, and the published test AUC of docs/performance.md."""

    val_auc: float
    published_test_auc: float | None = None


REFERENCES = {
    "Concept mean": Reference(0.6432),
    "BKT": Reference(0.7061),
    "Elo": Reference(0.6928),
    "PFA": Reference(0.6901),
    "Logistic": Reference(0.7309),
    "Forest": Reference(0.7323),
    "XGBoost": Reference(0.7338),
    "DKT": Reference(0.7349, 0.7271),
    "DKT+": Reference(0.7354, 0.7285),
    "DKVMN": Reference(0.7318, 0.7227),
    "SAKT": Reference(0.7211, 0.7114),
    "AKT": Reference(0.7294, 0.7281),
    "ATKT": Reference(0.7358, 0.7245),
    "KQN": Reference(0.7338, 0.7254),
    "simpleKT": Reference(0.7292, 0.7248),
    "Tracer": Reference(0.7386),
}


def run_experiment(cb: Path, data: Path | None, only: list[str]) -> list[dict[str, Any]]:
    """Returns the `runs` of results.json. Exits if a run fails or leaks."""
    flags = [f"--only={name}" for name in only]
    if data:
        flags += [f"--set=data.train={data}/train_valid.csv", f"--set=data.test={data}/test.csv"]
    with tempfile.TemporaryDirectory() as out:
        command = [str(cb), "run", str(ROOT / "experiments/assist2015.toml"), "--out", out, *flags]
        if status := subprocess.run(command, stdout=sys.stderr, check=False).returncode:
            sys.exit(status)
        runs: list[dict[str, Any]] = json.loads(Path(out, "results.json").read_text())["runs"]
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cb", type=Path, default=ROOT / "target/release/cb")
    parser.add_argument("--data", type=Path, help="the folder of train_valid.csv and test.csv")
    parser.add_argument("--only", nargs="+", default=[], choices=REFERENCES, metavar="RUN")
    arguments = parser.parse_args()
    runs = run_experiment(arguments.cb, arguments.data, arguments.only)

    failures = []
    print("| Model | Validation AUC | Floor | Test AUC | Published |\n|---|--:|--:|--:|--:|")
    for run in runs:
        name, reference = run["name"], REFERENCES[run["name"]]
        val, test = run["val"]["auc"]["mean"], run["test"]["auc"]["mean"]
        floor = reference.val_auc - MARGIN
        published = f"{reference.published_test_auc:.4f}" if reference.published_test_auc else ""
        print(f"| {name} | {val:.4f} | {floor:.4f} | {test:.4f} | {published} |")
        if val < floor:
            failures.append(name)
    if failures:
        sys.exit(f"validation AUC below its floor: {', '.join(failures)}")


if __name__ == "__main__":
    main()
