"""Runs where the runtime's wheel is installed."""

import json
import zipfile
from pathlib import Path

import numpy
import pytest
from cb_runtime import Error, Model, OtherModelError

SAMPLES = zipfile.ZipFile(Path(__file__).parents[1] / "stored/runtime-1.zip")
NAMES = [file.removesuffix(".cbm") for file in SAMPLES.namelist() if file.endswith(".cbm")]


def sample(name):
    return Model.from_bytes(SAMPLES.read(f"{name}.cbm")), json.loads(SAMPLES.read(f"{name}.json"))


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_and_state_predict_what_they_did(name):
    model, rows = sample(name)
    replayed = model.learner()
    for answer in rows["answers"]:
        replayed.observe(answer)
        replayed = model.restore(replayed.save())
    for learner in (replayed, model.restore(SAMPLES.read(f"{name}.state"))):
        scored = [prediction["p_correct"] for prediction in learner.predict(rows["questions"])]
        assert scored == pytest.approx(rows["p_correct"], abs=1e-4)
        assert learner.answers == len(rows["answers"])


def test_numpy_values_are_read_as_pythons():
    model, rows = sample("tracer")
    answer, plain, converted = rows["answers"][0], model.learner(), model.learner()
    plain.observe(answer | {"correct": True})
    values = {name: numpy.array(value)[()] for name, value in answer.items()}
    converted.observe(values | {"correct": numpy.True_})
    assert converted.save() == plain.save()


def test_bad_input_raises_its_cause_and_leaves_the_learner_as_they_were():
    model, rows = sample("tracer")
    answer, learner = rows["answers"][0], model.learner()
    with pytest.raises(Error, match="not a file that `cb export` wrote"):
        Model.from_bytes(b"learner,concept\n")
    with pytest.raises(OtherModelError, match="replay their history"):
        model.restore(SAMPLES.read("elo.state"))
    with pytest.raises(Error, match="`correct`"):
        learner.observe(answer | {"correct": float("nan")})
    with pytest.raises(TypeError, match="a row is a dict"):
        learner.predict(answer)
    assert learner.save() == model.learner().save()
