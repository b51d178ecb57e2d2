"""Tests whether a model's last trace predicts forget_se's exam better than plain accuracy does.

cargo build --release
python benches/exam.py FOLDER    # with forget_se.csv and exam.csv

The models are trained on every learner's quizzes, and none sees the exam. A score is the mean over
the concepts of the AUC for the exam's question on it. Intervals are from a bootstrap over learners.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

KINDS = ["bkt", "elo", "fsrs", "dkt", "tracer"]
RESAMPLES = 1000


def traces(cb: Path, quizzes: Path) -> dict[str, pd.DataFrame]:
    """For each kind, a row for each learner and a column for each concept."""
    runs = "".join(f"[[run]]\nset.model.kind = '{kind}'\n" for kind in KINDS)
    tables = {}
    with tempfile.TemporaryDirectory() as scratch:

        def run(*arguments: str | Path) -> None:
            subprocess.run([cb, *arguments], cwd=scratch, stdout=sys.stderr, check=True)

        Path(scratch, "e.toml").write_text(f"refit = true\nset.data.dataset = 'forget_se'\n{runs}")
        run("run", "e.toml", "--out=out", f"--set=data.path={quizzes}")
        for kind in KINDS:
            run("trace", f"--model=out/models/{kind}/final", "--input", quizzes, "--output=t.csv")
            rows = pd.read_csv(Path(scratch, "t.csv"))
            tables[kind] = rows.pivot_table("p_correct", "learner", "concept")
    return tables


def mean_auc(scores: NDArray[np.float64], passed: NDArray[np.bool_]) -> float:
    ranks = pd.DataFrame(scores).rank().to_numpy()
    right, wrong = passed.sum(axis=0), (~passed).sum(axis=0)
    wins = (ranks * passed).sum(axis=0) - right * (right + 1) / 2
    is_defined = right * wrong > 0
    return float((wins[is_defined] / (right * wrong)[is_defined]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cb", type=Path, default=Path(__file__).parents[1] / "target/release/cb")
    arguments = parser.parse_args()
    quizzes = (arguments.folder / "forget_se.csv").absolute()
    answers = pd.read_csv(quizzes)
    accuracy = (answers.correct >= 0.5).groupby(answers.user_id).mean()
    exam = pd.read_csv(arguments.folder / "exam.csv", index_col="user_id").filter(regex=r"^KC\d+$")
    exam = exam.rename(columns=lambda name: int(name[2:])).dropna()
    exam = exam[exam.index.isin(accuracy.index)]
    passed = exam.to_numpy() >= 0.5
    own = accuracy[exam.index].to_numpy()
    plain = np.tile(own[:, None], (1, exam.shape[1])).astype(np.float64)
    samples = np.random.default_rng(0).integers(len(exam), size=(RESAMPLES, len(exam)))

    print(f"{len(exam)} learners; plain accuracy has an AUC of {mean_auc(plain, passed):.3f}")
    for kind, table in traces(arguments.cb.absolute(), quizzes).items():
        scores = table.loc[exam.index, exam.columns].to_numpy()
        gains = [
            mean_auc(scores[rows], passed[rows]) - mean_auc(plain[rows], passed[rows])
            for rows in samples
        ]
        low, high = np.quantile(gains, [0.025, 0.975])
        print(f"{kind}: {mean_auc(scores, passed):.3f}, a gain of {low:+.3f} to {high:+.3f}")


if __name__ == "__main__":
    main()
