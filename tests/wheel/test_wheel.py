"""Tests the installed wheel. Run them with the Python of the environment that it is in."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

CB = Path(sysconfig.get_path("scripts"), "cb")
PACKAGES = Path(sysconfig.get_path("platlib"))

DATA = """
[set.data]
format = "table"
path = "answers.csv"
query = "select _row, who as learner, skill as concept, ok as correct from answers"
"""


@pytest.fixture
def cb(tmp_path):
    """Runs cb in a folder with a simulated log, in which the even skills are easier."""
    rows = (f"u{n // 20},k{n % 4},{int(n % 7 < (2 if n % 2 else 6))}\n" for n in range(2000))
    (tmp_path / "answers.csv").write_text("who,skill,ok\n" + "".join(rows))

    def run(*arguments, status=0, **variables):
        env = {"PATH": "/usr/bin:/bin", "CB_CACHE_DIR": tmp_path / "cache", **variables}
        done = subprocess.run(
            [CB, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def write_experiment(folder, *runs):
    (folder / "e.toml").write_text(DATA + "".join(f"[[run]]\n{run}\n" for run in runs))


def read_results(folder):
    return json.loads((folder / "out/results.json").read_text())


def test_doctor_names_the_libraries_of_this_environment(cb):
    report = cb("doctor")
    for file in ["torch/lib/libtorch_cpu.so", "xgboost/lib/libxgboost.so", "duckdb_cli/duckdb"]:
        path = PACKAGES / file
        assert f"+{path.stat().st_size:x}, from {path}\n" in report
    has_cuda = (PACKAGES / "torch/lib/libtorch_cuda.so").exists()
    assert has_cuda == bool(re.search("CUDA library is loaded|CUDA GPUs", report))


def test_a_network_and_trees_learn_from_a_query(cb, tmp_path):
    network = "set.model.kind = 'dkt'\nset.train = { epochs = 5, lr = 0.02, batch_size = 8 }"
    write_experiment(tmp_path, network, "set.model.kind = 'xgboost'")
    cb("run", "e.toml", "--out", "out")
    scores = (tmp_path / "out/results.csv").read_text()
    assert scores.count(",ok,causal,") == 2
    results, report = read_results(tmp_path), cb("doctor")
    for run in results["runs"]:
        assert run["test"]["auc"]["mean"] > 0.7
    for library in ["libtorch", "xgboost", "duckdb"]:
        assert f" {results['provenance'][library]}, from {PACKAGES}" in report


def test_another_build_of_xgboost_reruns_only_trees(cb, tmp_path):
    network = "set.model.kind = 'dkt'\nset.train.epochs = 1"
    write_experiment(tmp_path, network, "set.model.kind = 'xgboost'")
    # Each alone, since only the best run of an experiment is traced for the report.
    for kind in ["dkt", "xgboost"]:
        cb("run", "e.toml", "--out", "out", "--only", kind)

    other = tmp_path / "other"
    shutil.copytree(PACKAGES / "xgboost", other / "xgboost")
    (other / "xgboost_cpu.libs").symlink_to(PACKAGES / "xgboost_cpu.libs")
    with open(other / "xgboost/lib/libxgboost.so", "ab") as library:
        library.write(b"\0")
    for kind, is_rerun in [("dkt", False), ("xgboost", True)]:
        cb("run", "e.toml", "--out", "out", "--only", kind, PYTHONPATH=other)
        assert (read_results(tmp_path)["steps"]["ran"] > 0) == is_rerun


@pytest.mark.parametrize("variables", [{}, {"LD_LIBRARY_PATH": "/a b:/c"}])
def test_a_users_program_gets_their_own_library_path(cb, tmp_path, variables):
    script = 'echo "[${LD_LIBRARY_PATH-unset}] [$CB_PYTHON]" >&2; exit 1'
    write_experiment(
        tmp_path, f"set.model = {{ kind = 'command', predict = ['sh', '-c', '{script}'] }}"
    )
    output = cb("run", "e.toml", "--out", "out", status=1, **variables)
    assert f"[{variables.get('LD_LIBRARY_PATH', 'unset')}] [{sys.executable}]" in output


def test_a_slurm_job_needs_none_of_the_submitters_variables(cb, tmp_path):
    write_experiment(tmp_path, "set.model.kind = 'xgboost'")
    flags = ["--executor", "slurm", "--set", "slurm.options=['--export=NONE']"]
    cb("run", "e.toml", "--out", "out", *flags, SLURM_CONF=os.environ["SLURM_CONF"])
    assert read_results(tmp_path)["runs"][0]["status"] == "ok"


def test_another_pytorch_is_explained(cb, tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    (tmp_path / "torch/version.py").write_text("__version__ = '2.11.0+cu128'")
    message = cb("doctor", status=1, PYTHONPATH=tmp_path)
    assert f"cb needs PyTorch 2.13.0, but {tmp_path / 'torch'} is 2.11.0+cu128" in message
    assert "pip install torch==2.13.0" in message
