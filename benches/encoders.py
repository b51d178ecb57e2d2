"""Compares cb's image encoders with those of transformers, in features and in speed.

pip install torch transformers pillow
cargo build --release
python benches/encoders.py IMAGE_FOLDER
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
import torch
import transformers
from PIL import Image, ImageOps

Features = npt.NDArray[np.float32]
ENCODERS = ["facebook/dinov2-small", "microsoft/resnet-50"]
MIN_COSINE = 0.999
EXPERIMENT = """
[set.data]
format = "table"
train = "answers.csv"
val = "val.csv"
test = "test.csv"
images = "images"
image_precision = "f32"
columns = { learner = "who", concept = "who", item = "file", correct = "ok" }
[[run]]
set.model = { kind = "xgboost", context = "image", trees = 1 }
"""


def write_images(source: Path, folder: Path, count: int) -> list[Path]:
    """Copies of the images in several shapes and formats, some grey, transparent or rotated."""
    folder.mkdir()
    files = []
    for index, original in enumerate(sorted(source.iterdir())[:count]):
        size = [(256, 256), (500, 375), (301, 640), (97, 130), (800, 533)][index % 5]
        image, exif = Image.open(original).convert("RGB").resize(size), Image.Exif()
        extension = ["jpg", "png", "webp"][index % 3]
        if index % 4 == 1:
            image = image.convert("L")
        if index % 4 == 2:
            exif[0x0112] = 6
        if index % 6 == 4:
            image.putalpha(Image.linear_gradient("L").resize(size))
        files.append(folder / f"{index}.{extension}")
        image.save(files[-1], exif=exif, quality=90)
    return files


def open_on_white(file: Path) -> Image.Image:
    image = ImageOps.exif_transpose(Image.open(file))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def with_transformers(encoder: str, files: list[Path], batch_size: int) -> tuple[Features, float]:
    """The features, and the seconds that they take once the model is loaded."""
    processor = transformers.AutoImageProcessor.from_pretrained(encoder)
    model = transformers.AutoModel.from_pretrained(encoder).eval()
    features, start = [], time.perf_counter()
    with torch.inference_mode():
        for first in range(0, len(files), batch_size):
            images = [open_on_white(file) for file in files[first : first + batch_size]]
            states = model(**processor(images, return_tensors="pt")).last_hidden_state
            features.append(states.mean(1 if states.dim() == 3 else (2, 3)))
    return torch.cat(features).numpy(), time.perf_counter() - start


def with_cb(cb: Path, encoder: str, files: list[Path], threads: int) -> tuple[Features, float]:
    """The features, and the seconds of the whole `encode` step, which also loads the model."""
    project = files[0].parent.parent
    rows = "".join(f"a,{file.name},{index % 2}\n" for index, file in enumerate(files))
    for name, learner in [("answers", "a"), ("val", "b"), ("test", "c")]:
        (project / f"{name}.csv").write_text("who,file,ok\n" + rows.replace("a,", f"{learner},"))
    (project / "e.toml").write_text(EXPERIMENT)
    with tempfile.TemporaryDirectory() as cache:
        command = [cb, "run", "e.toml", f"--jobs={threads}", f"--set=data.encoder={encoder}"]
        subprocess.run(
            [str(word) for word in command],
            cwd=project,
            env={**os.environ, "CB_CACHE_DIR": cache},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        [vectors] = Path(cache).glob("v1/artifacts/*/files/train/values")
        seconds = json.loads((vectors.parents[2] / "manifest.json").read_text())["seconds"]
        return np.fromfile(vectors, np.float32).reshape(len(files), -1), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", type=Path)
    parser.add_argument("--cb", type=Path, default=Path(__file__).parents[1] / "target/release/cb")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--check", action="store_true", help="only compare a few images' features")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "images"
        files = write_images(arguments.images, folder, 12 if arguments.check else 192)
        for encoder in ENCODERS:
            ours, seconds = with_cb(arguments.cb.absolute(), encoder, files, arguments.threads)
            sizes = [4] if arguments.check else [1, 4, 32]
            runs = [with_transformers(encoder, files, size) for size in sizes]
            theirs, fastest = min(runs, key=lambda run: run[1])
            norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
            cosines = (ours * theirs).sum(axis=1) / norms
            print(
                f"{encoder}: lowest cosine {cosines.min():.5f}, for {files[cosines.argmin()].name}"
            )
            if not arguments.check:
                rates = f"cb {len(files) / seconds:.1f}, transformers {len(files) / fastest:.1f}"
                print(f"  images a second: {rates}; ratio {fastest / seconds:.2f}")
            if cosines.min() < MIN_COSINE:
                sys.exit(f"the cosine is below {MIN_COSINE}")


if __name__ == "__main__":
    main()
