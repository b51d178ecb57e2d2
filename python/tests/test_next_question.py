"""Runs the example that picks each learner's next question."""

import io
import runpy
from pathlib import Path

import cb_kt
import pandas as pd
import pytest

SCRIPT = str(Path(__file__).parents[2] / "examples/next_question/choose.py")


def test_each_learner_gets_the_question_nearest_the_target(
    experiment, answers, monkeypatch, capsys
):
    cb_kt.run(experiment(), data=answers, out="out")
    answers.to_csv("history.txt", sep="\t", index=False)
    questions = pd.DataFrame({"skill": ["skill 0", "skill 4"], "when": "2024-04-01"})
    questions.to_csv("questions.txt", sep="\t", index=False)

    def choose(*flags):
        files = ["out/models/elo", "history.txt", "questions.txt"]
        monkeypatch.setattr("sys.argv", [SCRIPT, *files, "--sep", r"\t", *flags])
        runpy.run_path(SCRIPT)
        return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype=str)

    easy = choose("--learner", "student", "--target", "1")
    assert list(easy.student) == list(answers.student.unique())
    assert set(easy.skill) == {"skill 4"}
    assert set(choose("--learner", "student", "--target", "0").skill) == {"skill 0"}
    with pytest.raises(SystemExit):
        choose()
    assert "--learner must be one of" in capsys.readouterr().err
