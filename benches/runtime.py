"""Times an exported `tracer`, on simulated answers, against an older `cb predict`.

cargo build --release && runtime/js/build.sh
python benches/runtime.py OLDER_CB cb-runtime-*.tgz
"""

import argparse
import gzip
import json
import math
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

from candidates import cpu_seconds

ROOT = Path(__file__).parents[1]
EXPERIMENT = """
[set.data]
format = "table"
path = "answers.csv"
columns = { learner = "learner", concept = "concept", item = "item", time = "time", correct = "correct" }
[[run]]
set.model.kind = "tracer"
"""
ITEMS = 200
Row = dict[str, float]


def row(item: int, step: int) -> Row:
    return {"concept": item // 10, "item": item, "time": 1.7e9 + 60 * step, "correct": step % 3 > 0}


def answer(step: int) -> Row:
    return row(7 * step % ITEMS, step)


def simulate() -> list[list[Row]]:
    def history(ability: float) -> list[Row]:
        rows = [row(random.randrange(ITEMS), step) for step in range(150)]
        for step, asked in enumerate(rows):
            logit = ability + step / 150 + asked["item"] % 7 / 3 - 1
            asked["correct"] = random.random() < 1 / (1 + math.exp(-logit))
        return rows

    random.seed(0)
    return [history(random.gauss(0, 1)) for _ in range(400)]


def write_csv(file: Path, histories: list[list[Row]], prefix: str) -> None:
    lines = [",".join(["learner", *histories[0][0]])]
    for learner, rows in enumerate(histories):
        lines += [f"{prefix}{learner}," + ",".join(map(str, it.values())) for it in rows]
    file.write_text("\n".join(lines))


class Server:
    def __init__(self, cb: Path, model: Path) -> None:
        command = [str(cb), "serve", "--model", str(model), "--port", "0"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.address = self.process.stdout.readline().strip().removeprefix("http://")

    def learn(self) -> None:
        """Sends a learner's first 100 answers, and then 100 more, one to a request."""
        connection, state = HTTPConnection(self.address), None
        for steps in [range(100), *([step] for step in range(100, 200))]:
            candidates = [row(item, steps[-1] + 1) for item in range(ITEMS)]
            body = {"state": state, "answers": list(map(answer, steps)), "candidates": candidates}
            connection.request("POST", "/predict", json.dumps(body).encode())
            state = json.load(connection.getresponse())["state"]

    def stat(self, field: int) -> int:
        return int(Path(f"/proc/{self.process.pid}/stat").read_text().split()[field])

    def request_seconds(self) -> float:
        before = self.stat(13) + self.stat(14)
        for _ in range(10):
            self.learn()
        return (self.stat(13) + self.stat(14) - before) / os.sysconf("SC_CLK_TCK") / 1010

    def megabytes_under_load(self) -> list[int]:
        """The resident memory every ten seconds, under 64 clients. A failed request raises."""
        end, sizes = time.time() + 60, []

        def client() -> None:
            while time.time() < end:
                self.learn()

        with ThreadPoolExecutor(64) as pool:
            clients = [pool.submit(client) for _ in range(64)]
            for _ in range(6):
                time.sleep(10)
                sizes.append(self.stat(23) * os.sysconf("SC_PAGE_SIZE") >> 20)
        for finished in clients:
            finished.result()
        return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("baseline", type=Path)
    parser.add_argument("package", type=Path)
    parser.add_argument("--cb", type=Path, default=ROOT / "target/release/cb")
    arguments = parser.parse_args()
    baseline, cb = str(arguments.baseline.absolute()), arguments.cb.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        folder, model = Path(scratch), Path(scratch, "model.cbm")

        def run(*command: object, cwd: Path = folder) -> list[str]:
            return subprocess.check_output(list(map(str, command)), cwd=cwd, text=True).split()

        write_csv(folder / "answers.csv", simulate(), "u")
        write_csv(folder / "history.csv", [list(map(answer, range(150)))], "new")
        write_csv(folder / "next.csv", [[row(item, 150) for item in range(ITEMS)]], "new")
        (folder / "e.toml").write_text(EXPERIMENT)
        cpu_seconds([baseline, "run", "e.toml", "--out=out"], folder)
        files = ["--model=out", "--input=history.csv", "--candidates=next.csv", "--output=p.csv"]
        old = statistics.median(
            cpu_seconds([baseline, "predict", *files], folder) for _ in range(5)
        )
        run(cb, "export", "--model=out", "--output", model)
        print(f"The older cb predict: {old:.2f} s. The model file: {model.stat().st_size:,} bytes")

        example = ["cargo", "run", "-q", "--profile=ship", "-p", "cb-runtime", "--example=steps"]
        native, early, late = map(float, run(*example, model, cwd=ROOT))
        print(f"Native: {1e3 * native:.2f} ms, 1/{old / native:.0f} of that")
        print(f"An answer alone: {1e6 * early:.0f} µs; {late / early:.2f} times that after 100,000")

        (folder / "package.json").write_text('{ "type": "module" }')
        run("npm", "install", arguments.package.absolute())
        wasm = float(run("node", shutil.copy(ROOT / "benches/runtime.js", folder))[0])
        module = (folder / "node_modules/cb-runtime/dist/runtime_bg.wasm").read_bytes()
        size = len(gzip.compress(module)) // 1000
        print(f"WebAssembly: {1e3 * wasm:.2f} ms, {wasm / native:.1f} times native; {size} KB")

        server = Server(cb, model)
        try:
            request = server.request_seconds()
            print(f"HTTP: {1e3 * request:.2f} ms, 1/{old / request:.0f} of the older cb predict")
            print(f"MB under 64 clients: {server.megabytes_under_load()}")
        finally:
            server.process.terminate()


if __name__ == "__main__":
    main()
