"""Times an epoch of examples/torch/gru.py on assist2015, under cb and in a plain PyTorch loop.

python benches/torch_epoch.py      (with CB_DATA_DIR set, if there is no network)

The loop gets the same windows in the same length-sorted batches, built beforehand. It keeps no
average of the weights and no checkpoints. Both sides train and validate, on one thread. cb's time
is the difference between a longer and a shorter run. Both are wall times, so the machine must be idle.
"""

import argparse
import os
import random
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

ROOT = Path(__file__).resolve().parents[1]
MODULE = ROOT / "examples/torch/gru.py"
WIDTH, HISTORY, BATCH_SIZE = 64, 200, 32
EXPERIMENT = f"""
[[run]]
set.data.dataset = "assist2015"
set.model = {{ kind = "torch", module = "{MODULE}:Net", params.width = {WIDTH} }}
set.train = {{ batch_size = {BATCH_SIZE}, patience = 100 }}
"""


def batches(file: Path) -> list[SimpleNamespace]:
    """Windows overlap by half, and each row is scored in the first window that has it."""
    windows = []
    for _, rows in pd.read_parquet(file).groupby("learner"):
        steps = torch.tensor(rows[["concept", "correct", "scored"]].astype(int).to_numpy())
        for start in range(0, max(1, len(steps) - HISTORY // 2), HISTORY // 2):
            window = steps[start : start + HISTORY].clone()
            window[: HISTORY // 2 if start else 0, 2] = 0
            windows.append(window)
    windows.sort(key=len)
    starts = range(0, len(windows), BATCH_SIZE)
    padded = [pad_sequence(windows[start : start + BATCH_SIZE], True) for start in starts]
    return [
        SimpleNamespace(concept=batch[..., 0], correct=batch[..., 1], scored=batch[..., 2] == 1)
        for batch in padded
    ]


def plain_epoch(splits: Path) -> Callable[[], float]:
    """A function that runs one epoch, and returns its seconds."""
    train, val = batches(splits / "train.parquet"), batches(splits / "val.parquet")
    network = runpy.run_path(str(MODULE))["Net"](SimpleNamespace(concepts=101), WIDTH)
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3)

    def loss(batch: SimpleNamespace) -> torch.Tensor:
        answers = batch.correct[batch.scored].float()
        return F.binary_cross_entropy_with_logits(network(batch)[batch.scored], answers)

    def epoch() -> float:
        started = time.perf_counter()
        random.shuffle(train)
        network.train()
        for batch in train:
            optimiser.zero_grad()
            torch.autograd.backward(loss(batch))
            optimiser.step()
        network.eval()
        with torch.no_grad():
            sum(loss(batch).item() for batch in val)
        return time.perf_counter() - started

    return epoch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cb", type=Path, default=ROOT / "target/release/cb")
    parser.add_argument("--epochs", type=int, default=6, help="timed in each round")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        file, out = Path(scratch, "e.toml"), Path(scratch, "out")
        file.write_text(EXPERIMENT)
        environment = os.environ | {"CB_CACHE_DIR": f"{scratch}/cache", "CB_PYTHON": sys.executable}

        def cb(*words: str) -> float:
            before = time.perf_counter()
            command = [arguments.cb, *words, file, "--out", out]
            subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
            return time.perf_counter() - before

        def train(epochs: int, seed: int) -> float:
            return cb("run", f"--set=train.epochs={epochs}", f"--set=seeds={seed}")

        cb("data", "export")
        epoch = plain_epoch(out)
        # These pay for what happens only once, such as the smoke test.
        epoch()
        train(1, 0)
        ratios = []
        for seed in range(1, 1 + arguments.rounds):
            ours = (train(1 + arguments.epochs, seed) - train(1, seed)) / arguments.epochs
            plain = statistics.mean(epoch() for _ in range(arguments.epochs))
            ratios.append(ours / plain)
            print(f"cb {ours:.2f} s, plain loop {plain:.2f} s, ratio {ratios[-1]:.3f}", flush=True)
    print(f"median ratio {statistics.median(ratios):.3f}")


if __name__ == "__main__":
    main()
