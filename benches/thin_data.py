"""Compares `tracer` with the best simple kind where data is thin, on every real data set.

cargo build --release
python benches/thin_data.py FOLDER [DATASET ...] [--split test]

A cell is tracer's mean AUC minus the highest mean of the other runs of thin_data.toml, over three
draws of the training learners. FOLDER keeps the results that are finished.
"""

import argparse
import json
import subprocess
import sys
import tomllib
from pathlib import Path
from statistics import mean

HERE = Path(__file__).resolve().parent
EXPERIMENT = HERE / "thin_data.toml"
MARGIN = 0.002
WITHOUT_ITEMS = {"assist2015", "statics", "rlwm"}
WITH_TIMES = {"assist2017_times", "cloze", "dbe_kt22", "forget_se"}


def protocols(dataset: str) -> dict[str, list[list[str]]]:
    """For each column of the table, the `data` settings of each draw."""
    columns = {
        f"{learners} learners": [
            [f"train_learners={learners}", f"draw={draw}"] for draw in range(3)
        ]
        for learners in (5, 20, 100)
    }
    return columns | {
        "all": [["split=learner"]],
        "by item": [] if dataset in WITHOUT_ITEMS else [["split=item"]],
        "by date": [["split=date"]] if dataset in WITH_TIMES else [],
    }


def aucs(arguments: argparse.Namespace, dataset: str, settings: list[str]) -> dict[str, float]:
    out = arguments.folder / "-".join([dataset, *settings])
    if not (out / "benchmark.json").exists():
        flags = [f"--set=data.{setting}" for setting in settings]
        command = [arguments.cb, "run", EXPERIMENT, "--dataset", dataset, "--out", out, *flags]
        subprocess.run(command, stdout=sys.stderr, check=True)
    runs = json.loads(next(out.glob("*/results.json")).read_text())["runs"]
    scores = {run["kind"]: run[arguments.split] for run in runs}
    return {kind: score["auc"]["mean"] for kind, score in scores.items() if score}


def cell(draws: list[dict[str, float]]) -> str:
    """In bold if tracer is behind by more than the margin."""
    if not draws:
        return ""
    means = {kind: mean(draw[kind] for draw in draws) for kind in draws[0]}
    tracer = means.pop("tracer")
    rival = max(means, key=lambda kind: means[kind])
    lead = f"{tracer - means[rival]:+.3f}"
    return f"**{lead}** {rival}" if tracer < means[rival] - MARGIN else lead


def main() -> None:
    experiment = tomllib.loads(EXPERIMENT.read_text())
    names = experiment["datasets"] + [dataset["name"] for dataset in experiment["dataset"]]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("datasets", nargs="*", default=sorted(names))
    parser.add_argument("--split", choices=["val", "test"], default="val")
    parser.add_argument("--cb", type=Path, default=HERE.parent / "target/release/cb")
    arguments = parser.parse_args()
    headings = list(protocols(""))
    print(f"| Data | {' | '.join(headings)} |\n|---|{'--:|' * len(headings)}")
    for dataset in arguments.datasets:
        columns = protocols(dataset).values()
        cells = [cell([aucs(arguments, dataset, draw) for draw in draws]) for draws in columns]
        print(f"| {dataset} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
