"""Runs the example notebook's code, and opens a module as a notebook would. Both need PyTorch in this interpreter."""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import cb_kt
import pytest

NOTEBOOK = Path(__file__).parents[2] / "examples" / "notebook" / "tour.ipynb"


def test_the_tour_runs():
    cells = json.loads(NOTEBOOK.read_bytes())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert not any(cell["outputs"] for cell in code)
    Path("tour.py").write_text("\n".join("".join(cell["source"]) for cell in code))
    names = runpy.run_path("tour.py")

    scores = names["results"].scores
    assert list(scores.run) == ["Elo", "BKT", "DKT", "My GRU"]
    assert set(scores.audit) == {"causal"}
    assert scores.auc.min() > 0.6
    assert not names["results"].curves("My GRU").empty
    assert names["history"].p_correct.between(0, 1).all()


MODULE = """
import torch
import helper

class Net(torch.nn.Module):
    def __init__(self, sizes):
        super().__init__()
        self.names = sizes.concept_names
        self.ease = torch.nn.Embedding(sizes.concepts, 1)

    def setup(self, batches):
        self.offset = float(batches[0].correct.float().mean())

    def forward(self, batch):
        return helper.SCALE * self.ease(batch.concept)[..., 0] + self.offset

    def loss(self, batch):
        return {"error": (self(batch).sigmoid() - batch.correct)[batch.scored].square().mean()}
"""


def test_a_trained_module_and_its_batch_give_its_predictions(experiment, answers, monkeypatch):
    Path("net.py").write_text(MODULE)
    Path("helper.py").write_text("SCALE = 2")
    run = (
        '[[run]]\nname = "Net"\nset.model = { kind = "torch", module = "net.py:Net", history = 8 }'
    )
    results = cb_kt.run(experiment(run), data=answers, set={"train.epochs": 2})
    assert list(results.curves("Net").loss_error) == list(results.curves("Net").train_loss)

    edited = SimpleNamespace(SCALE=0, __file__="helper.py")
    monkeypatch.setitem(sys.modules, "helper", edited)
    model, folder = results.model("Net"), Path.cwd()
    module, batch = model.module(), model.batch(answers)
    assert sys.modules["helper"] is edited and Path.cwd() == folder and not module.training
    assert module.names[batch.concept[0, 0]] == answers.skill[0]
    scores = module(batch).sigmoid()[batch.scored].detach()
    assert scores.tolist() == pytest.approx(list(model.predict(answers).p_correct), abs=1e-6)
    with pytest.raises(cb_kt.CbError, match="`elo` model has no PyTorch module"):
        results.model("Elo").module()
