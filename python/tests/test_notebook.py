"""Runs the example notebook's code, which needs PyTorch in this interpreter."""

import json
import runpy
from pathlib import Path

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
