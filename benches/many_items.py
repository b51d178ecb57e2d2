"""Measures the memory of an epoch on simulated answers to 100,000 items.

pip install -r benches/requirements.txt
cargo build --release
python benches/many_items.py [KIND ...]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from full_size import HERE, measure, report

ITEMS, CONCEPTS, LEARNERS, ANSWERS_EACH = 100_000, 500, 4_000, 150
KINDS = "irt best_lr das3h dkt_forget deep_irt sparsekt dimkt lpkt qikt rekt dtransformer tracer"
EXPERIMENT = """
set.train.epochs = 1
set.data.format = "table"
set.data.path = "answers.parquet"
set.data.columns = { learner = "who", item = "item", concept = "skill", correct = "ok", time = "at" }
[[run]]
"""


def simulate() -> pl.DataFrame:
    """Rasch answers, in runs of ten on a concept. Every item has six, so nearly all repeat."""
    rng = np.random.default_rng(0)
    blocks = np.tile(np.arange(ITEMS), LEARNERS * ANSWERS_EACH // ITEMS).reshape(-1, 10)
    items = rng.permutation(blocks).ravel()
    learners = np.repeat(np.arange(LEARNERS), ANSWERS_EACH)
    logits = rng.normal(size=LEARNERS)[learners] - rng.normal(size=ITEMS)[items]
    return pl.DataFrame(
        {
            "who": learners,
            "item": items,
            "skill": items * CONCEPTS // ITEMS,
            "ok": rng.logistic(size=len(items)) < logits,
            "at": 60 * np.arange(len(items)),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=KINDS.split())
    parser.add_argument("--cb", type=Path, default=HERE.parent / "target/release/cb")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        simulate().write_parquet(folder / "answers.parquet")
        for kind in arguments.kinds:
            (folder / "e.toml").write_text(f'{EXPERIMENT}set.model.kind = "{kind}"\n')
            command = [arguments.cb, "run", folder / "e.toml", "--jobs=1", "--out", folder / "out"]
            report(f"{kind}: {measure(command, folder / 'cache')} (target: 4 GB)")


if __name__ == "__main__":
    main()
