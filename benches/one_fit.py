"""Times one fit on one core and on two, against an older `cb` at the same settings.

cargo build --release
python benches/one_fit.py OLDER_CB [--dataset NAME]

Each time is the least wall time of a few rounds, so the machine must be idle.
"""

import argparse
import json
import tempfile
from pathlib import Path

from candidates import cpu_seconds

ROUNDS = 3
MODELS = {
    "tracer's network": "kind = 'tracer', without = ['trees']",
    "dkt": "kind = 'dkt'",
    "akt": "kind = 'akt'",
    "mlp": "kind = 'mlp'",
}
EXPERIMENT = """
set.data.dataset = "{dataset}"
set.train = {{ epochs = 3, overlap = false{more} }}
[[run]]
set.model = {{ {model} }}
"""


def fit_seconds(cb: Path, experiment: str, jobs: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "e.toml").write_text(experiment)
        command = [str(cb.absolute()), "run", "e.toml", "--out=out", f"--jobs={jobs}"]
        cpu_seconds(command, Path(scratch))
        [run] = json.loads(Path(scratch, "out/results.json").read_text())["runs"]
        return float(run["fit_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("baseline", type=Path)
    parser.add_argument("--dataset", default="statics")
    parser.add_argument("--cb", type=Path, default=Path(__file__).parents[1] / "target/release/cb")
    arguments = parser.parse_args()
    for name, model in MODELS.items():
        more = ", batch_size = 1024" if name == "mlp" else ""
        old = EXPERIMENT.format(dataset=arguments.dataset, model=model, more=more)
        # The older `tracer` has no such component.
        new = old.replace("'trees'", "'trees', 'simple'")
        sides = [(arguments.baseline, old, 1), (arguments.cb, new, 1), (arguments.cb, new, 2)]
        rounds = [[fit_seconds(*side) for side in sides] for _ in range(ROUNDS)]
        before, one, two = map(min, zip(*rounds, strict=True))
        print(
            f"{name}: {before:.1f} s before; on one core {one / before:.2f} of that;"
            f" on two {before / two:.2f} times as fast, or {one / two:.2f} times one core"
        )


if __name__ == "__main__":
    main()
