"""Measures how much of what a question's text says about its difficulty `tracer` recovers.

python benches/text_difficulty.py

The answers are simulated. An item's difficulty is the sum of the effects of three phrases in its
text and of some noise. One oracle knows every difficulty and ability. The other knows every
difficulty, and estimates an ability from the learner's earlier answers, as a model must. All scores
are on items that training never saw.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd
from sklearn.metrics import roc_auc_score

Matrix = npt.NDArray[np.float64]
ITEMS, LEARNERS, ANSWERS, CONCEPTS = 600, 600, 60, 10
PHRASES = [
    {"Add": 0.8, "Subtract": 0.3, "Multiply": -0.3, "Divide": -0.8},
    {"two small whole numbers": 0.9, "two decimals": 0.0, "three mixed fractions": -0.9},
    {"with a calculator": 0.6, "on paper": 0.0, "in your head, against the clock": -0.6},
]
SETTINGS = ["shop", "garden", "kitchen", "station", "harbour", "school", "farm", "museum"]
PEOPLE = ["baker", "pilot", "nurse", "painter", "driver", "singer", "farmer", "judge"]
EXPERIMENT = """
[set.data]
format = "table"
path = "answers.csv"
split = "item"
items = { path = "items.csv", text = "text" }
columns = { learner = "learner", concept = "concept", item = "item", correct = "correct" }
[[run]]
name = "with"
set.model.kind = "tracer"
[[run]]
name = "without"
set.model = { kind = "tracer", without = ["text"] }
"""


def simulate(project: Path, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    texts, easiness = [], random.normal(0, 0.3, ITEMS)
    for item in range(ITEMS):
        phrases = [str(random.choice(list(group))) for group in PHRASES]
        easiness[item] += sum(group[phrase] for group, phrase in zip(PHRASES, phrases, strict=True))
        story = f"A {random.choice(PEOPLE)} is at the {random.choice(SETTINGS)}."
        texts.append(f"{story} {' '.join(phrases)}.")
    pd.DataFrame({"item": range(ITEMS), "text": texts}).to_csv(project / "items.csv", index=False)

    learner = np.repeat(np.arange(LEARNERS), ANSWERS)
    items = np.concatenate([random.choice(ITEMS, ANSWERS, replace=False) for _ in range(LEARNERS)])
    truth = 1 / (1 + np.exp(-random.normal(0.5, 0.8, LEARNERS)[learner] - easiness[items]))
    answers = pd.DataFrame({"learner": learner, "item": items, "concept": items % CONCEPTS})
    answers["correct"] = (random.random(len(truth)) < truth).astype(int)
    answers.to_csv(project / "answers.csv", index=False)
    rows = (
        easiness[items].reshape(LEARNERS, -1),
        answers["correct"].to_numpy().reshape(LEARNERS, -1),
    )
    return answers.assign(all=truth, difficulties=with_estimated_abilities(*rows).ravel())


def with_estimated_abilities(easiness: Matrix, correct: Matrix) -> Matrix:
    ability, precision, predicted = np.full(LEARNERS, 0.5), np.full(LEARNERS, 0.8**-2), []
    for step in range(ANSWERS):
        p = 1 / (1 + np.exp(-ability - easiness[:, step]))
        precision += p * (1 - p)
        ability += (correct[:, step] - p) / precision
        predicted.append(p)
    return np.stack(predicted, axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cb", type=Path, default=Path(__file__).parents[1] / "target/release/cb")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "e.toml").write_text(EXPERIMENT)
        for seed in arguments.seeds:
            answers = simulate(project, seed)
            subprocess.run(
                [arguments.cb.absolute(), "run", "e.toml", "--out", "out"],
                cwd=project,
                env={**os.environ, "CB_CACHE_DIR": str(project / "cache")},
                capture_output=True,
                check=True,
            )
            runs = json.loads((project / "out/results.json").read_text())["runs"]
            text, none = (run["test"]["auc"]["mean"] for run in runs)
            scored = answers.iloc[
                pd.read_parquet(project / "out" / runs[0]["predictions"][0])["row"]
            ]
            print(f"seed {seed}: AUC {none:.4f} without text, and {text:.4f} with it")
            for known in ["all", "difficulties"]:
                oracle = roc_auc_score(scored["correct"], scored[known])
                share = (text - none) / (oracle - none)
                print(
                    f"  {share:.0%} of the gap to {oracle:.4f}, for the oracle that knows {known}"
                )


if __name__ == "__main__":
    main()
