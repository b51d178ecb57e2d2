"""Simulated answers, and experiments on them. `CB_EXECUTABLE` chooses the `cb` under test."""

import numpy as np
import pandas as pd
import pytest

DATA = """
[set.data]
format = "table"
columns = { learner = "student", concept = "skill", correct = "right", time = "when" }
"""


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CB_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def answers():
    """Learners take turns, so the order of the rows is not that of the predictions."""
    random, rows = np.random.default_rng(0), np.arange(800)
    skills = random.integers(5, size=len(rows))
    return pd.DataFrame(
        {
            "student": [f"{row % 40:03}" for row in rows],
            "skill": [f"skill {skill}" for skill in skills],
            "right": random.random(len(rows)) < 0.2 + 0.15 * skills,
            "when": pd.Timestamp("2024-03-01") + pd.to_timedelta(rows, unit="min"),
        }
    )


@pytest.fixture
def experiment(tmp_path):
    """Writes an experiment on `answers`' columns, with an Elo run and the given text."""

    def write(text="", data=DATA):
        file = tmp_path / "quiz.toml"
        file.write_text(f'{data}\n[[run]]\nname = "Elo"\nset.model.kind = "elo"\n{text}', "utf-8")
        return file

    return write
