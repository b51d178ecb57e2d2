"""Times `cb predict` on 1 candidate and on 1,000, after 1,000 simulated answers.

cargo build --release
python benches/candidates.py [KIND ...]
"""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

KINDS = """bkt pfa elo irt best_lr das3h logistic xgboost forest mlp dkt dkt_plus dkt_forget kqn atkt
dkvmn deep_irt dimkt lpkt qikt rekt tracer sakt simplekt sparsekt akt dtransformer stablekt ukt
saint_plus fsrs"""
EXPERIMENT = """
set.train.epochs = 1
set.data.format = "table"
set.data.path = "answers.csv"
set.data.columns = { learner = "who", time = "at", concept = "skill", item = "item", correct = "ok" }
[[run]]
"""
ITEMS = 1000


def questions(learner: str, times: range | list[int], answered: bool) -> str:
    items = random.sample(range(ITEMS), len(times))
    answers = [f",{random.randrange(2)}" if answered else "" for _ in times]
    rows = zip(times, items, answers, strict=True)
    return "".join(f"{learner},{60 * at},{item // 10},{item}{ok}\n" for at, item, ok in rows)


def cpu_seconds(command: list[str], folder: Path, cache: Path | None = None) -> float:
    """Including the workers, and with an empty cache unless one is given."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as log:
        environment = {**os.environ, "CB_CACHE_DIR": str(cache or empty)}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            log.seek(0)
            raise RuntimeError(f"{command} failed:\n{log.read()}")
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=KINDS.split())
    parser.add_argument("--cb", type=Path, default=Path(__file__).parents[1] / "target/release/cb")
    arguments = parser.parse_args()
    cb, header = str(arguments.cb.absolute()), "who,at,skill,item"
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        answers = "".join(questions(f"u{learner}", range(60), True) for learner in range(60))
        (folder / "answers.csv").write_text(f"{header},ok\n{answers}")
        (folder / "history.csv").write_text(f"{header},ok\n{questions('new', range(1000), True)}")
        for count in (1, 1000):
            candidates = questions("new", [1000] * count, False)
            (folder / f"{count}.csv").write_text(f"{header}\n{candidates}")
        for kind in arguments.kinds:
            (folder / "e.toml").write_text(f'{EXPERIMENT}set.model.kind = "{kind}"\n')
            cpu_seconds([cb, "run", "e.toml", "--out", kind], folder)
            predict = [cb, "predict", "--model", kind, "--input=history.csv", "--output=p.csv"]
            one, many = (
                statistics.median(cpu_seconds([*predict, file], folder) for _ in range(3))
                for file in ("--candidates=1.csv", "--candidates=1000.csv")
            )
            print(f"{kind}: {one:.2f} s for 1, {many:.2f} s for 1,000; ratio {many / one:.2f}")


if __name__ == "__main__":
    main()
