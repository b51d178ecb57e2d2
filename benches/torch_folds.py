"""Times each further fold and trial of a tiny PyTorch module, in starts of Python with PyTorch.

python benches/torch_folds.py

The answers are simulated. Times are those of the clock at one job, since the CPU time of a forked
process is not counted as cb's.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MORE = 4
EXPERIMENT = f"""
[set.data]
format = "table"
path = "answers.csv"
fold = 0
columns = {{ learner = "learner", concept = "concept", correct = "correct" }}
[[run]]
set.model = {{ kind = "torch", module = "{ROOT}/examples/torch/gru.py:Net", params.width = 8 }}
set.train.epochs = 2
"""
VARIANTS = {
    "fold": f"set.data.fold = {list(range(1 + MORE))}",
    "trial": f"sweep.params.'model.params.width' = {list(range(8, 9 + MORE))}",
}


def seconds(command: list[str], folder: str) -> float:
    """The least of three runs, each with an empty cache."""
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            environment = {**os.environ, "CB_CACHE_DIR": cache, "CB_PYTHON": sys.executable}
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
            times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cb", type=Path, default=ROOT / "target/release/cb")
    run = [str(parser.parse_args().cb.absolute()), "run", "e.toml", "--jobs=1"]
    random.seed(0)
    rows = (f"{row // 20},{random.randrange(6)},{random.randrange(2)}\n" for row in range(1200))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "answers.csv").write_text("learner,concept,correct\n" + "".join(rows))
        start = seconds([sys.executable, "-c", "import os, torch; os._exit(0)"], folder)
        Path(folder, "e.toml").write_text(EXPERIMENT)
        one = seconds(run, folder)
        print(f"a start of Python with PyTorch: {start:.2f} s; a run of one fold: {one:.2f} s")
        for name, setting in VARIANTS.items():
            Path(folder, "e.toml").write_text(EXPERIMENT + setting)
            each = (seconds(run, folder) - one) / MORE
            print(f"each further {name}: {each:.2f} s, or {each / start:.2f} of a start")


if __name__ == "__main__":
    main()
