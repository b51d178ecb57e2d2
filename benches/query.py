"""Measures reading simulated per-learner files through a query. docs/performance.md has the figures.

    cargo build --release
    python benches/query.py [--learners N] [--baseline OLDER_CB]

It needs Linux and about 1.5 GB of disk, which it frees again. It fails if the query takes 4 GB, if ten
times the rows cost over twelve times the CPU time, or if a plain table is read slower than by the
baseline.
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ANSWERS_EACH, QUESTIONS = 100, 13_000
MAX_GIGABYTES, MAX_GROWTH, MAX_SLOWDOWN = 4, 12, 1.1
RUN = '[[run]]\nset.model.kind = "concept_mean"\n'


@dataclass
class Usage:
    cpu_seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.1f} CPU s, {self.gigabytes:.2f} GB resident"


def resident_bytes(pid: int) -> int:
    """VmRSS of a process and all its descendants."""
    try:
        own = int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) * 1024
        lists = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    except (OSError, IndexError):
        return 0
    return own + sum(resident_bytes(int(child)) for child in " ".join(lists).split())


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def prepare(cb: Path, experiment: Path) -> Usage:
    """Reads and splits the data, with an empty cache."""
    with tempfile.TemporaryDirectory(dir=experiment.parent) as cache:
        before, peak = children_cpu_seconds(), 0
        command: list[str | Path] = [cb, "data", "prepare", experiment]
        environment = os.environ | {"CB_CACHE_DIR": cache}
        process = subprocess.Popen(command, env=environment, stdout=sys.stderr)
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.05)
        if process.returncode != 0:
            sys.exit(f"{command} failed")
        return Usage(children_cpu_seconds() - before, peak / 1e9)


def cpu_ratio(cb: Path, baseline: Path, experiment: Path) -> float:
    """Runs both at once on one core, so that other load on the machine slows them alike."""
    core = str(min(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory(dir=experiment.parent) as caches:
        processes = [
            subprocess.Popen(
                ["taskset", "--cpu-list", core, program, "data", "prepare", experiment],
                env=os.environ | {"CB_CACHE_DIR": f"{caches}/{index}"},
                stdout=sys.stderr,
            )
            for index, program in enumerate([cb, baseline])
        ]
        outcomes = [os.wait4(process.pid, 0) for process in processes]
    if any(status for _, status, _ in outcomes):
        sys.exit(f"{experiment} could not be prepared")
    new, old = (usage.ru_utime + usage.ru_stime for _, _, usage in outcomes)
    return new / old


def write_ednet(folder: Path, learners: int) -> Path:
    """Writes files in EdNet's layout, and returns their experiment."""
    rng = random.Random(0)
    (folder / "KT1").mkdir(parents=True)
    questions = (f"q{q},{'abcd'[q % 4]},{q % 180};{q % 7}\n" for q in range(QUESTIONS))
    (folder / "questions.csv").write_text("question_id,correct_answer,tags\n" + "".join(questions))
    for learner in range(learners):
        start = 1_500_000_000_000 + rng.getrandbits(32)
        draws = (rng.getrandbits(32) for _ in range(ANSWERS_EACH))
        rows = (
            f"{start + 60_000 * step},{step},q{draw % QUESTIONS},{'abcd'[draw >> 30]},{draw >> 16}\n"
            for step, draw in enumerate(draws)
        )
        header = "timestamp,solving_id,question_id,user_answer,elapsed_time\n"
        (folder / f"KT1/u{learner}.csv").write_text(header + "".join(rows))
    (folder / "ednet.yaml").write_text((ROOT / "mappings/ednet.yaml").read_text())
    data = 'path = "KT1"\nmapping = "ednet.yaml"\ntables.questions = "questions.csv"'
    (folder / "e.toml").write_text(f'[set.data]\nformat = "table"\n{data}\n{RUN}')
    return folder / "e.toml"


def write_table(folder: Path, rows: int) -> Path:
    """Writes one CSV file that needs no query, and returns its experiment."""
    rng = random.Random(0)
    with (folder / "plain.csv").open("w") as file:
        file.write("user,step,skill,right\n")
        for row in range(rows):
            file.write(f"u{row // 100},{row},k{rng.getrandbits(8)},{rng.getrandbits(1)}\n")
    columns = '{ learner = "user", order = "step", concept = "skill", correct = "right" }'
    data = f'path = "plain.csv"\ncolumns = {columns}'
    (folder / "plain.toml").write_text(f'[set.data]\nformat = "table"\n{data}\n{RUN}')
    return folder / "plain.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cb", type=Path, default=ROOT / "target/release/cb")
    parser.add_argument("--baseline", type=Path, help="an older cb, to compare a plain table with")
    parser.add_argument("--learners", type=int, default=100_000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        usages = []
        for learners in [args.learners // 10, args.learners]:
            usages.append(prepare(args.cb, write_ednet(Path(scratch, str(learners)), learners)))
            print(f"{learners:,} files, {learners * ANSWERS_EACH:,} rows: {usages[-1]}", flush=True)
        growth = usages[1].cpu_seconds / usages[0].cpu_seconds
        print(f"ten times the rows: {growth:.1f} times the CPU time", flush=True)
        passed = usages[1].gigabytes < MAX_GIGABYTES and growth <= MAX_GROWTH

        if args.baseline:
            plain = write_table(Path(scratch), args.learners * ANSWERS_EACH // 4)
            ratio = statistics.median(cpu_ratio(args.cb, args.baseline, plain) for _ in range(5))
            print(f"without a query: {ratio:.2f} times the baseline's CPU time")
            passed &= ratio <= MAX_SLOWDOWN
    sys.exit(0 if passed else "a limit was exceeded")


if __name__ == "__main__":
    main()
