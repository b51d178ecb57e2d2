"""Measures cb on simulated data of CleverBirds' size. docs/performance.md has the figures.

    pip install -r benches/requirements.txt
    cargo build --release
    python benches/full_size.py [features] [models] [photos] [tracer] [statistics]

It needs Linux, 24 GB of memory and 45 GB of disk, which it frees again.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

HERE = Path(__file__).parent
ROWS, LEARNERS, SPECIES = 17_859_392, 40_144, 10_779
IMAGE_WIDTH, STORE_BYTES = 768, 8e9
# At the full width, the images of all the rows would take 55 GB with their cached copy.
NARROW_IMAGE_WIDTH = 384


@dataclass
class Usage:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB private"


def private_bytes(pid: int) -> int:
    """RssAnon of a process and all its descendants."""
    try:
        own = int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) * 1024
        lists = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    except (OSError, IndexError):
        return 0
    return own + sum(private_bytes(int(child)) for child in " ".join(lists).split())


def measure(command: list[str | Path], cache: Path) -> Usage:
    os.sync()
    started, peak = time.monotonic(), 0
    environment = os.environ | {"CB_CACHE_DIR": str(cache)}
    process = subprocess.Popen(command, env=environment, stdout=sys.stderr)
    while process.poll() is None:
        peak = max(peak, private_bytes(process.pid))
        time.sleep(0.05)
    if process.returncode != 0:
        sys.exit(f"{command} failed")
    return Usage(time.monotonic() - started, peak / 1e9)


def cached(cache: Path, name: str) -> list[Path]:
    """The cached files with this name, smallest first."""
    return sorted(cache.glob(f"v1/artifacts/*/files/**/{name}"), key=lambda f: f.stat().st_size)


def report(line: str) -> None:
    print(line, flush=True)


class Bench:
    def __init__(self, cb: Path, scratch: Path, scale: float) -> None:
        self.cb, self.scratch, self.scale = cb, scratch, scale
        self.cache = scratch / "cache"

    def simulate(self, fraction: float, image_width: int = 0) -> Path:
        """Simulates a fraction of the real data's rows and learners, with all its species."""
        folder = self.scratch / f"simulated-{fraction}-{image_width}"
        if not folder.exists():
            rows, learners = (round(size * fraction * self.scale) for size in (ROWS, LEARNERS))
            sizes = f"--rows={rows} --learners={learners} --species={SPECIES}".split()
            command: list[str | Path] = [self.cb, "data", "simulate", "--out", folder, *sizes]
            measure([*command, f"--image-width={image_width}"], self.scratch / "simulator")
            shutil.rmtree(self.scratch / "simulator")
        return folder

    def run(self, command: str, data: Path, runs: list[str]) -> Usage:
        experiment = self.scratch / "experiment.toml"
        head = f"set.data = {{ format = 'cleverbirds', path = '{data}' }}\nset.train.epochs = 1\n"
        experiment.write_text(head + "".join(f"[[run]]\n{run}\n" for run in runs))
        return measure([self.cb, *command.split(), experiment], self.cache)

    def features(self) -> None:
        def prepare(fraction: float) -> Usage:
            shutil.rmtree(self.cache, ignore_errors=True)
            runs = ["set.model.kind = 'logistic'"]
            return self.run("data prepare --features", self.simulate(fraction), runs)

        tenth, whole = prepare(0.1), prepare(1.0)
        report(f"cb, parquet to cached features: {whole}")
        report(
            f"a tenth of the rows: {tenth}; ratio {whole.seconds / tenth.seconds:.1f} (target: 12)"
        )
        out = self.scratch / "polars"
        script = HERE / "polars_features.py"
        peer = measure([sys.executable, script, self.simulate(1.0), out], self.cache)
        report(f"Polars: {peer}; cb takes {whole.seconds / peer.seconds:.2f} of that (target: 0.5)")

        theirs = pl.read_ipc(out / "train-0.arrow")
        matrix = cached(self.cache, "values")[-1]
        metadata = json.loads(matrix.with_name("features.json").read_text())
        names = [feature["name"] for feature in metadata]
        ours = np.memmap(matrix, np.float32, "r").reshape(-1, len(names))[: len(theirs)]
        for column in theirs.iter_columns():
            cb_column = ours[:, names.index(column.name)]
            np.testing.assert_allclose(column.to_numpy(), cb_column, atol=2e-3, err_msg=column.name)
        report(f"{theirs.width} of cb's {len(names)} features agree on {len(theirs)} rows")
        shutil.rmtree(out)

    def models(self) -> None:
        heuristics = ["always_correct", "random", "concept_mean", "confusion_prior"]
        runs = [f"set.model.kind = '{kind}'" for kind in [*heuristics, "dkt"]]
        runs.append("set.model = { kind = 'xgboost', trees = 30, eta = 0.3 }")
        runs.append("set.model.kind = 'mlp'\nset.train.batch_size = 4096")
        out = self.scratch / "out"
        usage = self.run(f"run --memory 12 --out {out}", self.simulate(1.0), runs)
        report(f"the heuristics, xgboost, mlp and dkt on all the rows: {usage} (target: 12 GB)")
        for run in json.loads((out / "results.json").read_text())["runs"]:
            auc = run["test"]["auc"]["mean"]
            report(f"  {run['kind']}: fit {run['fit_seconds']:.0f} s, AUC {auc:.3f}")

    def photos(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)
        data = self.simulate(STORE_BYTES / (2 * IMAGE_WIDTH) / ROWS, IMAGE_WIDTH)
        runs = ["set.model = { kind = 'mlp', context = 'image' }\nset.train.batch_size = 4096"]
        stored = self.run("data prepare --features", data, runs)
        stores = cached(self.cache, "vectors")
        report(f"{sum(file.stat().st_size for file in stores) / 1e9:.1f} GB of images: {stored}")

        def epoch(seed: int) -> float:
            out = self.scratch / "out"
            usage = self.run(f"run --jobs 1 --out {out} --set seeds={seed}", data, runs)
            seconds: float = json.loads((out / "results.json").read_text())["runs"][0][
                "fit_seconds"
            ]
            report(f"  fit {seconds:.1f} s; the whole run {usage} (target: 3 GB)")
            return seconds

        for store in stores:
            with store.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        cold, warm = epoch(0), epoch(1)
        report(f"mlp with Img, cold against warm: {cold / warm:.2f} (target: 1.5)")

    def tracer(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)
        data, out = self.simulate(1.0, NARROW_IMAGE_WIDTH), self.scratch / "out"
        runs = ["set.model.kind = 'tracer'"]
        report(f"all the rows and their images: {self.run('data prepare --features', data, runs)}")
        usage = self.run(f"run --memory 8 --out {out}", data, runs)
        run = json.loads((out / "results.json").read_text())["runs"][0]
        report(f"tracer: fit {run['fit_seconds']:.0f} s; the whole run {usage} (target: 8 GB)")
        shutil.rmtree(data)

    def statistics(self) -> None:
        """Uses `random` runs: they have every metric, and cost as much to score as any model."""
        shutil.rmtree(self.cache, ignore_errors=True)
        runs = [f"set = {{ model.kind = 'random', seeds = {seed} }}" for seed in range(30)]
        command = f"run --out {self.scratch / 'out'}"

        def rerun(data: Path) -> float:
            self.run(command, data, runs)
            time.sleep(2)  # cb rehashes a file that was modified very recently.
            return min(self.run(command, data, runs).seconds for _ in range(4))

        full = rerun(self.simulate(1.0))
        manifests = [
            json.loads(file.read_text()) for file in self.cache.glob("v1/*/*/manifest.json")
        ]
        for kind in ("score", "slice", "analyse", "compare"):
            steps = [step for step in manifests if step["kind"] == kind]
            seconds = sum(step["seconds"] for step in steps if not step["subject"].endswith("val"))
            report(f"30 runs on the test rows, {kind} steps: {seconds:.1f} s in all")
        small = rerun(self.simulate(100_000 / ROWS))
        report(f"all cached: {full:.2f} s, against {small:.2f} s on 100,000 rows (target: 2x)")


def main() -> None:
    parts = ["features", "models", "photos", "tracer", "statistics"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--cb", type=Path, default=HERE.parent / "target/release/cb")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="shrink the data, for a quick check"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.cb, Path(scratch), arguments.scale)
        for part in arguments.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
