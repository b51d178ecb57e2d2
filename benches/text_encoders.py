"""Compares cb's sentence encoder with sentence-transformers, in vectors and in speed.

pip install sentence-transformers
cargo build --release
python benches/text_encoders.py QUESTIONS.csv      (with a column `text`)
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer

Vectors = npt.NDArray[np.float32]
ENCODERS = ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"]
MIN_COSINE = 0.999
ODD_TEXTS = ["Ünïcödé, 漢字 and 🙂", "x", "[SEP] in the\ttext", "very " * 900 + "long"]
EXPERIMENT = """
[set.data]
format = "table"
train = "train.csv"
val = "val.csv"
test = "test.csv"
items = { path = "items.parquet", text = "text" }
columns = { learner = "who", concept = "who", item = "item", correct = "ok" }
[[run]]
set.model = { kind = "logistic", context = "text" }
"""


def with_reference(encoder: str, texts: list[str]) -> tuple[Vectors, float]:
    """The vectors, and the seconds that they take once the model is loaded."""
    model = SentenceTransformer(encoder, device="cpu")
    start = time.perf_counter()
    vectors = model.encode(texts, normalize_embeddings=True)
    return np.asarray(vectors), time.perf_counter() - start


def with_cb(cb: Path, encoder: str, texts: list[str], threads: int) -> tuple[Vectors, float]:
    """The vectors, and the seconds of the whole `embed` step, which also loads the model."""
    items = pd.DataFrame({"item": range(len(texts)), "text": texts})
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        items.to_parquet(project / "items.parquet")
        for split in ["train", "val", "test"]:
            answers = items[["item"]].assign(who=split, ok=items["item"] % 2)
            answers.to_csv(project / f"{split}.csv", index=False)
        (project / "e.toml").write_text(EXPERIMENT)
        flags = ["--features", f"--jobs={threads}", f"--set=data.text_encoder={encoder}"]
        subprocess.run(
            [cb, "data", "prepare", "e.toml", *flags],
            cwd=project,
            env={**os.environ, "CB_CACHE_DIR": str(project / "cache")},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        [file] = project.glob("cache/v1/artifacts/*/files/train/values")
        seconds = json.loads((file.parents[2] / "manifest.json").read_text())["seconds"]
        return np.fromfile(file, np.float32).reshape(len(texts), -1), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("questions", type=Path)
    parser.add_argument("--cb", type=Path, default=Path(__file__).parents[1] / "target/release/cb")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--check", action="store_true", help="only compare a few texts' vectors")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    questions = list(pd.read_csv(arguments.questions)["text"])
    texts = [f"{copy}. {text}" for copy in range(8) for text in questions]
    texts = ODD_TEXTS + (texts[:20] if arguments.check else texts)
    for encoder in ENCODERS:
        ours, seconds = with_cb(arguments.cb.absolute(), encoder, texts, arguments.threads)
        theirs, reference = with_reference(encoder, texts)
        cosine = (ours * theirs).sum(axis=1).min()
        print(f"{encoder}: lowest cosine {cosine:.6f}")
        if not arguments.check:
            rates = f"cb {len(texts) / seconds:.0f}, the reference {len(texts) / reference:.0f}"
            print(f"  texts a second: {rates}; ratio {reference / seconds:.2f}")
        if cosine < MIN_COSINE:
            sys.exit(f"the cosine is below {MIN_COSINE}")


if __name__ == "__main__":
    main()
