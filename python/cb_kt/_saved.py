"""Reads `results.json` and `benchmark.json`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._errors import CbError
from ._snapshot import Snapshot

FORMAT = 1
Json = dict[str, Any]


@dataclass(frozen=True)
class Replicate:
    """One fold and seed of a run."""

    run: "SavedRun"
    index: int
    fold: int
    seed: int
    predictions: Snapshot
    manifest: Snapshot | None

    @property
    def key(self) -> Json:
        return {"dataset": self.run.dataset, "fold": self.fold, "seed": self.seed}

    def metrics(self) -> dict[str, float]:
        scores = self.run.entry["test"].items()
        return {name: it["values"][self.index] for name, it in scores if isinstance(it, dict)}

    def curve(self) -> Json | None:
        if self.manifest is not None:
            self.manifest.require_unchanged()
            if (file := self.manifest.file.with_name("curve.json")).exists():
                return _read_json(file)
        # `results.json` has the first one's, even where the models were not kept.
        return self.run.entry.get("curve") if self.index == 0 else None


class SavedRun:
    """One run on one data set. `entry` is its part of `results.json`."""

    def __init__(self, dataset: str, folder: Path, entry: Json) -> None:
        self.dataset, self.entry = dataset, entry
        self.name: str = entry["name"]
        models = {Path(model).name: folder / model for model in entry["models"]}
        self.replicates = []
        for index, file in enumerate(folder / path for path in entry["predictions"]):
            fold, seed = map(int, re.findall(r"\d+", file.stem))
            manifest = Snapshot(models[file.stem] / "model.json") if file.stem in models else None
            self.replicates.append(Replicate(self, index, fold, seed, Snapshot(file), manifest))

    @property
    def has_problem(self) -> bool:
        return bool(self.entry["status"] == "failed" or self.entry["audit"] == "leaks")

    def problems(self) -> list[str]:
        """What made `cb run` exit with an error: its failure or leak, or else its failed trials."""
        if self.has_problem:
            return [self.explain()]
        return [
            f"{self.name} on {self.dataset}, trial {number} failed: {trial['reason']}"
            for number, trial in enumerate(self.entry["trials"], start=1)
            if trial["status"] == "failed"
        ]

    def explain(self) -> str:
        """Why it has no scores, or scores that cannot be trusted."""
        state = "leaks" if self.entry["audit"] == "leaks" else self.entry["status"]
        return f"{self.name} on {self.dataset} {state}: {self.entry['reason']}"


def read_datasets(folder: Path) -> dict[str, tuple[Path, Json]]:
    """Each data set's folder and `results.json`, by its name or else the experiment's."""
    ledger = folder / ".cb/files.json"
    owned = _read_json(ledger) if ledger.is_file() else {"files": {}, "outgoing": None}
    if owned["outgoing"] is not None:
        raise CbError(
            f"{folder} is incomplete, since the command that wrote it was stopped; run that again"
        )
    # Beside a benchmark, a `results.json` is the user's own.
    if (folder / "results.json").is_file() and "benchmark.json" not in owned["files"]:
        results = _read_json(folder / "results.json")
        return {results.get("dataset") or results["experiment"]: (folder, results)}
    if not (folder / "benchmark.json").is_file():
        raise CbError(
            f"{folder} has no results.json or benchmark.json; name a folder that `cb run` wrote"
        )
    listed = _read_json(folder / "benchmark.json")["datasets"]
    folders = {dataset["name"]: folder / dataset["folder"] for dataset in listed}
    return {name: (path, _read_json(path / "results.json")) for name, path in folders.items()}


def _read_json(file: Path) -> Json:
    try:
        content: Json = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise CbError(f"cannot read {file}: {error}") from None
    if content.get("format", FORMAT) > FORMAT:
        raise CbError(f"{file} was written by a later release of cb")
    return content
