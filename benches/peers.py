"""Compares cb with pyKT and DVC, with equal data, sizes and threads. See docs/performance.md.

pip install -r benches/requirements.txt torch pykt-toolkit dvc
python benches/peers.py FOLDER_OF_assist2015 [PART...]

`products` needs perf, and a cb built with RUSTFLAGS=-Csymbol-mangling-version=v0.
"""

import argparse
import csv
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from full_size import SPECIES, measure, report

HERE = Path(__file__).parent
Sizes = dict[str, int]
# From configs/kt_config.json in pyKT's repository.
PYKT_SIZES: dict[str, Sizes] = {
    "dkt": {"width": 200},
    "dkt_plus": {"width": 200},
    "dkt_forget": {"width": 200},
    "dkvmn": {"width": 200, "slots": 50},
    "deep_irt": {"width": 200, "slots": 50},
    "sakt": {"width": 256, "heads": 8},
    "akt": {"width": 256, "heads": 8},
    "atkt": {"width": 80},
    "kqn": {"width": 128},
    "lpkt": {"width": 128},
}
# These need times or items, so they get simulated times and one item for each concept.
TIMED_KINDS = {"dkt_forget", "lpkt"}
START_MS, INTERVAL_MS = 1_420_070_400_000, 60_000
# What perf's names for the matrix products contain: OpenBLAS's file, and our own kernel.
PRODUCT_NAMES = ("libopenblas", "kernels::matmul")
# cb's defaults, except that AKT's and LPKT's are half of these.
SMALL_SIZES: Sizes = {"width": 64, "heads": 4, "slots": 16}
WINDOW = 200
ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "MKL", "OPENBLAS")}


def rewrite(
    source: Path,
    target: Path,
    rename: Callable[[int, str], str] = lambda _, concept: concept,
    pad: bool = False,
    timed: bool = False,
) -> None:
    """Copies a fold file with renamed concepts; with `pad`, in pyKT's padded windows."""
    with source.open() as old, target.open("w") as new:
        rows = csv.writer(new)
        header = ["fold", "uid", "concepts", "responses", "selectmasks"]
        rows.writerow(header + (["questions", "timestamps"] if timed else []))
        for row in csv.DictReader(old):
            concepts = [rename(int(row["uid"]), name) for name in row["concepts"].split(",")]
            columns = [concepts, row["responses"].split(","), ["1"] * len(concepts)]
            if timed:
                times = [str(START_MS + step * INTERVAL_MS) for step in range(len(concepts))]
                columns += [concepts, times]
            length = WINDOW if pad else len(concepts)
            for start in range(0, len(concepts), length):
                parts = [(column[start:] + ["-1"] * length)[:length] for column in columns]
                if not pad or len(concepts) - start >= 3:
                    rows.writerow([row.get("fold", -1), row["uid"], *map(",".join, parts)])


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.cb, self.scratch = arguments.cb, scratch
        self.data: Path = arguments.data.resolve()
        self.python, self.dvc, self.models = arguments.python, arguments.dvc, arguments.models
        self.cache = scratch / "cache"

    def command(self, data: Path, kind: str, *flags: str) -> list[str | Path]:
        file = self.scratch / "experiment.toml"
        file.write_text(
            f"set.data = {{ format = 'sequences', train = '{data}/train_valid.csv', "
            f"test = '{data}/test.csv', fold = 0 }}\n"
            "set.train = { batch_size = 64, patience = 9 }\n"
            f"[[run]]\nset.model.kind = '{kind}'\n"
        )
        return [self.cb, "run", file, "--out", self.scratch / "out", *flags]

    def data_for(self, kind: str) -> Path:
        if kind not in TIMED_KINDS:
            return self.data
        folder = self.scratch / "timed"
        folder.mkdir(exist_ok=True)
        for name in ("train_valid.csv", "test.csv"):
            rewrite(self.data / name, folder / name, timed=True)
        return folder

    def fit_commands(self, data: Path, kind: str, sizes: Sizes) -> list[list[str | Path]]:
        """Runs of 1 and 3 epochs, with what they share already cached."""
        shutil.rmtree(self.cache, ignore_errors=True)
        measure(self.command(data, "concept_mean"), self.cache)
        flags = ["--jobs=1", *(f"--set=model.{key}={size}" for key, size in sizes.items())]
        commands = [self.command(data, kind, *flags, f"--set=train.epochs={n}") for n in (1, 3)]
        if kind in TIMED_KINDS:
            measure([*commands[0], "--set=model.width=1"], self.cache)  # Computes the features.
        return commands

    def cb_epoch(self, data: Path, kind: str, sizes: Sizes) -> tuple[float, float]:
        """CPU seconds per epoch, from runs of 1 and 3 epochs, and the peak private memory in GB."""
        commands = self.fit_commands(data, kind, sizes)
        cpu_times = [children_cpu()]
        for command in commands:
            usage = measure(command, self.cache)
            cpu_times.append(children_cpu())
        return (cpu_times[2] - 2 * cpu_times[1] + cpu_times[0]) / 2, usage.gigabytes

    def pykt_epoch(self, padded: Path, kind: str, sizes: Sizes, concepts: int, order: str) -> float:
        arguments = [kind, json.dumps(sizes), str(concepts), order, "4"]
        command = [self.python, HERE / "pykt_epoch.py", padded, *arguments]
        return float(subprocess.check_output(command, env=os.environ | ONE_THREAD))

    def epochs(self) -> None:
        self.compare({kind: PYKT_SIZES[kind] for kind in self.models})
        report("targets: 15 (9.5 for dkt), and 2 with none under 1")

    def small(self) -> None:
        self.compare(
            {kind: {key: SMALL_SIZES[key] for key in PYKT_SIZES[kind]} for kind in self.models}
        )

    def compare(self, models: dict[str, Sizes]) -> None:
        ratios = []
        report("| Model | pyKT | sorted | cb | against pyKT | against sorted |")
        for kind, sizes in models.items():
            padded = self.scratch / f"{kind}.csv"
            rewrite(self.data / "train_valid.csv", padded, pad=True, timed=kind in TIMED_KINDS)
            peers = [
                self.pykt_epoch(padded, kind, sizes, 100, order) for order in ("default", "sorted")
            ]
            ours, _ = self.cb_epoch(self.data_for(kind), kind, sizes)
            ratios.append([peer / ours for peer in peers])
            times = " | ".join(f"{seconds:.2f}" for seconds in [*peers, ours])
            report(f"| {kind} | {times} | {ratios[-1][0]:.1f} | {ratios[-1][1]:.2f} |")
        default, by_length = (statistics.geometric_mean(column) for column in zip(*ratios))
        report(f"geometric means: {default:.1f} and {by_length:.2f}")

    def products(self) -> None:
        """The share of a three-epoch run's CPU time in matrix products, at pyKT's sizes."""
        profile = self.scratch / "perf.data"
        for kind in self.models:
            command = self.fit_commands(self.data_for(kind), kind, PYKT_SIZES[kind])[1]
            measure(
                ["perf", "record", "-qe", "cpu-clock", "-F199", "-o", profile, *command], self.cache
            )
            script: list[str | Path] = ["perf", "script", "-Fip,sym,dso", "-i", profile]
            samples = subprocess.check_output(script, text=True).splitlines()
            products = sum(any(name in sample for name in PRODUCT_NAMES) for sample in samples)
            report(f"{kind}: {products / len(samples):.0%} in matrix products")

    def wide(self) -> None:
        def spread(learner: int, concept: str) -> str:
            return str(random.Random(f"{learner} {concept}").randrange(SPECIES))

        folder, padded = self.scratch / "wide", self.scratch / "wide.csv"
        folder.mkdir()
        for name in ("train_valid.csv", "test.csv"):
            rewrite(self.data / name, folder / name, spread)
        rewrite(self.data / "train_valid.csv", padded, spread, pad=True)
        peer = self.pykt_epoch(padded, "dkt", {"width": 64}, SPECIES, "default")
        ours, gigabytes = self.cb_epoch(folder, "dkt", {"width": 64})
        report(f"DKT at {SPECIES} concepts: pyKT {peer:.0f} s, cb {ours:.2f} s")
        report(
            f"  ratio {peer / ours:.0f} (target: 100), in {gigabytes:.2f} GB private (target: 1.5)"
        )

    def jobs(self) -> None:
        def seconds(jobs: int) -> float:
            shutil.rmtree(self.cache, ignore_errors=True)
            measure(self.command(self.data, "concept_mean"), self.cache)
            flags = [f"--jobs={jobs}", "--set=seeds=[0,1]", "--set=train.epochs=8"]
            return measure(self.command(self.data, "dkt", *flags), self.cache).seconds

        one, two = seconds(1), seconds(2)
        report(
            f"two DKT seeds: {one:.1f} s serial, {two:.1f} s parallel; "
            f"{one / two:.2f} (target: 1.8)"
        )

    def trials(self) -> None:
        """What a tiny trial adds to a sweep, as a share of a whole run of that one model."""
        file = self.scratch / "tiny.toml"

        def cpu_seconds(sweep: str) -> float:
            shutil.rmtree(self.cache, ignore_errors=True)
            file.write_text(
                "set.data = { format = 'simulated', rows = 600, learners = 20, species = 8 }\n"
                f"[[run]]\nset = {{ model.kind = 'dkt', train.epochs = 1 }}\n{sweep}"
            )
            before = children_cpu()
            measure([self.cb, "run", file, "--out", self.scratch / "out", "--jobs=1"], self.cache)
            return children_cpu() - before

        def sweep(trials: int) -> str:
            return f"sweep.params.'train.lr' = {[1e-4 * (n + 1) for n in range(trials)]}"

        whole, trial = cpu_seconds(""), (cpu_seconds(sweep(42)) - cpu_seconds(sweep(2))) / 40
        report(f"a trial: {trial:.3f} s of {whole:.2f} s; {trial / whole:.2f} (target: under 0.15)")

    def rerun(self, command: Sequence[str | Path], folder: Path) -> float:
        """The median wall time of a command that has run before."""

        def once() -> float:
            started = time.monotonic()
            quiet = {"CB_CACHE_DIR": str(self.cache), "DVC_NO_ANALYTICS": "1"}
            subprocess.run(
                command, cwd=folder, env=os.environ | quiet, stdout=sys.stderr, check=True
            )
            return time.monotonic() - started

        once()
        time.sleep(2)  # cb rehashes a file that was modified very recently.
        return statistics.median([once() for _ in range(6)][1:])

    def cached(self) -> None:
        stages = self.scratch / "stages"
        stages.mkdir()
        (stages / "0").write_text("data")
        plan = {
            f"s{n}": {"cmd": f"cat {n // 5} > {n}", "deps": [str(n // 5)], "outs": [str(n)]}
            for n in range(1, 51)
        }
        (stages / "dvc.yaml").write_text(json.dumps({"stages": plan}))
        for arguments in (
            ["init", "--no-scm", "--quiet"],
            ["config", "core.check_update", "false"],
        ):
            subprocess.run(
                [self.dvc, *arguments],
                cwd=stages,
                env=os.environ | {"DVC_NO_ANALYTICS": "1"},
                check=True,
            )
        peer = self.rerun([self.dvc, "repro", "--quiet"], stages)
        paper: list[str | Path] = [self.cb, "run", HERE.parent.resolve() / "experiments/paper.toml"]
        ours = self.rerun(paper, self.scratch)
        report(f"cached: paper.toml {ours:.2f} s, DVC's 50 stages {peer:.2f} s")


def main() -> None:
    parts = ["epochs", "small", "products", "wide", "jobs", "trials", "cached"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--cb", type=Path, default=HERE.parent.resolve() / "target/release/cb")
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has pyKT")
    parser.add_argument("--dvc", default="dvc")
    parser.add_argument("--models", nargs="+", default=list(PYKT_SIZES))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments, Path(scratch))
        for part in arguments.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
