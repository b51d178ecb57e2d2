"""Tests the wheel, installed with `cuda`. Run them with the Python of the environment that it is in."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distribution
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


@pytest.fixture
def another_pytorch(tmp_path):
    """The variables under which the environment has a PyTorch of another release."""
    (tmp_path / "other/torch/lib").mkdir(parents=True)
    (tmp_path / "other/torch/lib/libtorch_cuda.so").touch()
    (tmp_path / "other/torch/__init__.py").touch()
    (tmp_path / "other/torch/version.py").write_text("__version__ = '2.11.0+cu128'")
    return {"PYTHONPATH": tmp_path / "other"}


def test_the_wheel_has_a_tag_that_pypi_accepts():
    assert re.search(
        r"Tag: py3-none-manylinux_2_\d+_x86_64", distribution("cb-kt").read_text("WHEEL")
    )


def test_doctor_names_the_libraries_that_are_used(cb, another_pytorch):
    own = ["cb_kt_bin/cb-native/libxgboost.so", "duckdb_cli/duckdb"]
    for variables, folder in [({}, "torch/lib"), (another_pytorch, "cb_kt_bin/cb-native")]:
        report = cb("doctor", **variables)
        for path in (PACKAGES / file for file in [f"{folder}/libtorch_cpu.so", *own]):
            assert f"+{path.stat().st_size:x}, from {path}\n" in report
        assert bool(re.search("CUDA library is loaded|CUDA GPUs", report)) == (not variables)


def test_a_network_and_trees_learn_from_a_query_with_either_libtorch(cb, tmp_path, another_pytorch):
    network = "set.model.kind = 'dkt'\nset.train = { epochs = 5, lr = 0.02, batch_size = 8 }"
    write_experiment(tmp_path, network, "set.model.kind = 'xgboost'")
    for variables in [{}, another_pytorch]:
        assert re.search(r"fit +dkt", cb("run", "e.toml", "--out", "out", **variables))
        assert (tmp_path / "out/results.csv").read_text().count(",ok,causal,") == 2
        results, report = read_results(tmp_path), cb("doctor", **variables)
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
    shutil.copytree(PACKAGES / "cb_kt_bin", other / "cb_kt_bin")
    with open(other / "cb_kt_bin/cb-native/libxgboost.so", "ab") as library:
        library.write(b"\0")
    for kind, is_rerun in [("dkt", False), ("xgboost", True)]:
        cb("run", "e.toml", "--out", "out", "--only", kind, PYTHONPATH=other)
        assert (read_results(tmp_path)["steps"]["ran"] > 0) == is_rerun


def test_a_users_program_gets_this_python_and_none_of_the_libraries(cb, tmp_path):
    script = 'echo "[${LD_LIBRARY_PATH-unset}] [$CB_PYTHON]" >&2; exit 1'
    write_experiment(
        tmp_path, f"set.model = {{ kind = 'command', predict = ['sh', '-c', '{script}'] }}"
    )
    assert f"[unset] [{sys.executable}]" in cb("run", "e.toml", "--out", "out", status=1)


def test_a_slurm_job_needs_none_of_the_submitters_variables(cb, tmp_path):
    write_experiment(tmp_path, "set.model.kind = 'xgboost'")
    flags = ["--executor", "slurm", "--set", "slurm.options=['--export=NONE']"]
    cb("run", "e.toml", "--out", "out", *flags, SLURM_CONF=os.environ["SLURM_CONF"])
    assert read_results(tmp_path)["runs"][0]["status"] == "ok"
