import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import cb_kt
import numpy as np
import pytest

FAILING = """
[[run]]
name = "-broken"
set.model = { kind = "command", predict = ["sh", "-c", "echo $CB_PYTHON is unhappy; exit 3"] }
"""
LEAKING = f"""
[[run]]
name = "Leaky"
set.model = {{ kind = "command", predict = ['{sys.executable}', "leaky.py"] }}
"""
LEAKY_PROGRAM = """
import os
import pyarrow.parquet as pq
rows = pq.ParquetFile(os.environ["CB_INPUT"]).read()
rows = rows.append_column("p_correct", rows["correct"].cast("float32"))
pq.write_table(rows.select(["learner", "position", "p_correct"]), os.environ["CB_OUTPUT"])
"""
ENDLESS = """
[[run]]
name = "DKT"
set.model = { kind = "dkt", width = 8 }
set.train = { epochs = 100000, patience = 100000 }
"""


def test_flags_and_settings_reach_cb(experiment, answers):
    column = 'a "b" = \\n\'é😀\x7f #1e3'
    file = experiment(FAILING + 'profiles = ["all"]')
    settings = {"data.columns": {"concept": column}, "seeds": np.arange(4, 6)}
    frame = answers.rename(columns={"skill": column})
    results = cb_kt.run(file, out="-a b", data=frame, set=settings, only="Elo", jobs=1)
    assert results.folder == Path("-a b").absolute()
    assert list(results.scores.seed) == [4, 5]
    assert list(results.scores.dataset) == ["quiz", "quiz"]
    with pytest.raises(ValueError, match="`train.lr` cannot be nan"):
        cb_kt.run(file, set={"train.lr": float("nan")})
    with pytest.raises(ValueError, match="`only` is empty"):
        cb_kt.run(file, only=[])


def test_an_error_has_cb_s_message_and_never_gives_earlier_results(experiment, answers):
    cb_kt.run(experiment(), data=answers, out="out")
    with pytest.raises(cb_kt.CbError, match="did you mean `fold`") as error:
        cb_kt.run(experiment(), data=answers, out="out", set={"data.fodl": 1})
    assert error.value.status == 2
    with pytest.raises(cb_kt.CbError, match="^invalid value '0' for '--jobs"):
        cb_kt.run(experiment(), data=answers, out="out", jobs=0)


def test_a_failed_run_warns_if_others_finish(experiment, answers, monkeypatch):
    monkeypatch.delenv("CB_PYTHON", raising=False)
    file = experiment(FAILING)
    with pytest.warns(cb_kt.CbWarning, match="-broken on quiz failed"):
        results = cb_kt.run(file, data=answers)
    assert list(results.scores.run) == ["Elo"]
    assert f"{sys.executable} is unhappy" in results.problems[0]
    with pytest.raises(cb_kt.CbError, match="is unhappy"):
        results.predictions("-broken")
    with pytest.raises(cb_kt.CbError, match="is unhappy"):
        cb_kt.run(file, data=answers, check=True)
    monkeypatch.setenv("CB_PYTHON", "another")
    with pytest.raises(cb_kt.CbError, match="another is unhappy"):
        cb_kt.run(file, data=answers, only=["-broken"])


def test_a_leak_warns_wherever_it_is_read(experiment, answers):
    Path("leaky.py").write_text(LEAKY_PROGRAM)
    with pytest.warns(cb_kt.CbWarning, match="Leaky on quiz leaks"):
        cb_kt.run(experiment(LEAKING), data=answers, out="out")
    with pytest.warns(cb_kt.CbWarning, match="Leaky on quiz leaks"):
        results = cb_kt.load("out")
    with pytest.warns(cb_kt.CbWarning, match="Leaky on quiz leaks"):
        results.predictions("Leaky")
    assert list(results.scores.audit) == ["causal", "leaks"]


def test_a_failed_data_set_costs_only_its_own_scores(experiment, answers):
    answers.to_parquet("here.parquet")
    text = '[[dataset]]\nname = "{0}"\nset.data.path = "{0}.parquet"\n'
    file = experiment(text.format("here") + text.format("lost"))
    with pytest.warns(cb_kt.CbWarning, match="Elo on lost failed.*lost.parquet"):
        assert list(cb_kt.run(file).scores.dataset) == ["here"]
    assert cb_kt.run(file, dataset="here").datasets == ["here"]
    with pytest.warns(cb_kt.CbWarning, match="replaced every data set"):
        cb_kt.run(file, data=answers)


def test_without_progress_only_warnings_are_shown(experiment, answers, capsys):
    results = cb_kt.run(experiment(), data=answers.assign(right=1), progress=False)
    assert "Warning: " in repr(results) and "Warning: " in results._repr_html_()
    lines = capsys.readouterr().err.splitlines()
    assert lines and all(line.startswith("warning: ") for line in lines)


def test_a_metric_that_no_run_has_is_reported(experiment, answers, capsys):
    cb_kt.run(experiment(), data=answers, set={"report.metrics": ["auc", "mc_accuracy"]})
    lines = capsys.readouterr().err.splitlines()
    assert any(line.startswith("warning: ") and "mc_accuracy" in line for line in lines)


def test_a_missing_program_is_named(monkeypatch):
    monkeypatch.setenv("CB_EXECUTABLE", "./absent")
    with pytest.raises(cb_kt.CbError, match="CB_EXECUTABLE is ./absent"):
        cb_kt.run("quiz.toml")


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == folder and int(process.name) != os.getpid():
                found.append(process.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize("request_", [signal.SIGINT, signal.SIGKILL])
def test_a_notebook_shows_epochs_and_stops_with_a_checkpoint(
    experiment, answers, tmp_path, request_
):
    answers.to_parquet("answers.parquet")
    code = f"""
import signal, sys, cb_kt
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.modules["ipykernel"] = sys
cb_kt.run({json.dumps(str(experiment(ENDLESS)))}, data="answers.parquet", only="DKT")
"""
    with subprocess.Popen(
        [sys.executable, "-c", code],
        env={**os.environ, "CB_CACHE_DIR": str(tmp_path / "cache")},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as kernel:
        try:
            assert any("DKT" in line and "epoch" in line for line in kernel.stderr)
        finally:
            os.killpg(kernel.pid, request_)  # Jupyter and terminals signal the whole group.
        rest = kernel.stderr.read()
    if request_ == signal.SIGINT:
        assert "checkpoints are kept" in rest and "KeyboardInterrupt" in rest
    else:
        for _ in range(400):
            time.sleep(0.1 if processes_in(tmp_path) else 0)
    assert not processes_in(tmp_path)
    assert list((tmp_path / "cache" / "v1" / "checkpoints").iterdir())
