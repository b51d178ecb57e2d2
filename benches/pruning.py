"""Compares a DKT search on assist2015 with and without pruning.

python benches/pruning.py FOLDER_WITH_train_valid.csv
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

EXPERIMENT = """
[set]
data = {{ format = "sequences", train = "{data}/train_valid.csv", test = "{data}/test.csv", fold = 0 }}
eval.skip_first = 1

[[run]]
set.model.kind = "dkt"

[run.sweep]
method = "random"
trials = {trials}
prune = {prune}
params."train.lr" = {{ low = 3e-4, high = 3e-2, log = true }}
params."model.width" = [16, 32, 64]
params."model.dropout" = {{ low = 0.0, high = 0.5 }}
"""


def search(cb: Path, data: Path, trials: int, prune: bool, scratch: Path) -> tuple[float, int]:
    """The best trial's validation AUC, and the total epochs of all trials."""
    file = scratch / "search.toml"
    file.write_text(EXPERIMENT.format(data=data.resolve(), trials=trials, prune=json.dumps(prune)))
    environment = os.environ | {"CB_CACHE_DIR": str(scratch / "cache")}
    command: list[str | Path] = [cb, "run", file, "--out", scratch]
    subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
    run = json.loads((scratch / "results.json").read_text())["runs"][0]
    return run["val"]["auc"]["mean"], sum(trial["epochs"] for trial in run["trials"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--cb", type=Path, default=Path(__file__).parents[1] / "target/release/cb")
    parser.add_argument("--trials", type=int, default=16)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (pruned, epochs), (unpruned, total) = (
            search(arguments.cb, arguments.data, arguments.trials, prune, Path(scratch))
            for prune in (True, False)
        )
    print(f"unpruned: validation AUC {unpruned:.4f} after {total} epochs")
    print(
        f"pruned: {pruned:.4f} after {epochs}, or {epochs / total:.0%} "
        "(target: within 0.002, for 40% of the epochs)"
    )


if __name__ == "__main__":
    main()
