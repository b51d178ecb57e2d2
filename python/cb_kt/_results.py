"""An output folder of `cb run`, as DataFrames."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from . import _display
from ._arguments import StrPath
from ._errors import CbError, CbWarning
from ._model import Model
from ._saved import Replicate, SavedRun, read_datasets


class Results:
    """The results of an experiment or a benchmark. It displays as its table of test scores.

    The methods cover every data set, fold and seed, unless their arguments select some.

    Attributes:
        folder: The output folder, whose `index.html` is the full report.
        datasets: The data sets' names. One without a name has the experiment's.
        problems: A message for each run that failed or leaks, and for each failed trial.
        warnings: `cb`'s warnings about the data.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        datasets = read_datasets(self.folder)
        self.datasets = list(datasets)
        self._runs = [
            SavedRun(dataset, path, entry)
            for dataset, (path, results) in datasets.items()
            for entry in results["runs"]
        ]
        self.problems = [problem for run in self._runs for problem in run.problems()]
        self.warnings = [
            f"{dataset}: {warning}" if len(datasets) > 1 else str(warning)
            for dataset, (_, results) in datasets.items()
            for warning in results["data"]["warnings"]
        ]
        table = self.folder / "table.md"
        self._markdown = table.read_text(encoding="utf-8") if table.exists() else None

    def __repr__(self) -> str:
        if self._markdown is None:
            return self.scores.to_string(index=False)
        return _display.to_text(self._markdown, self.warnings)

    def _repr_html_(self) -> str:
        if self._markdown is None:
            return self.scores.to_html(index=False)
        return _display.to_html(self._markdown, self.warnings)

    @property
    def scores(self) -> pd.DataFrame:
        """Test scores: `dataset`, `run`, `fold`, `seed`, each metric that a run has, and `audit`.

        A run that failed or was skipped has no rows. With `eval.observed`, there is `observed` too.
        """
        rows = [
            {
                **replicate.key,
                "run": run.name,
                **replicate.metrics(),
                **{key: run.entry[key] for key in ("observed", "audit") if key in run.entry},
            }
            for run in self._runs
            for replicate in run.replicates
        ]
        return _frame(rows, first=["dataset", "run", "fold", "seed"], last=["audit"])

    def predictions(
        self,
        run: str,
        *,
        dataset: str | None = None,
        fold: int | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The scored test rows, with their `dataset`, `fold` and `seed`."""
        frames = []
        for replicate in self._replicates(run, dataset, fold, seed):
            replicate.predictions.require_unchanged()
            frames.append(pd.read_parquet(replicate.predictions.file).assign(**replicate.key))
        return pd.concat(frames, ignore_index=True)

    def trials(self, run: str, *, dataset: str | None = None) -> pd.DataFrame:
        """A sweep's trials, with a column for each setting. A run without a sweep has no rows."""
        rows = []
        for saved in self._find(run, dataset):
            for number, trial in enumerate(saved.entry["trials"], start=1):
                outcome = {name: trial.get(name) for name in ("status", "val", "epochs", "reason")}
                selected = trial["status"] == "ok" and trial["params"] == saved.entry["selected"]
                key = {"dataset": saved.dataset, "trial": number}
                rows.append({**key, **trial["params"], **outcome, "selected": selected})
        last = ["status", "val", "epochs", "selected", "reason"]
        return _frame(rows, first=["dataset", "trial"], last=last)

    def curves(
        self,
        run: str,
        *,
        dataset: str | None = None,
        fold: int | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The losses after each `epoch` (or tree), from 1. A kind without them has no rows."""
        rows = []
        for replicate in self._replicates(run, dataset, fold, seed):
            if curve := replicate.curve():
                train = dict(enumerate(curve["train_loss"], start=1))
                for epoch, val in enumerate(curve["val_loss"], start=1):
                    losses = {"train_loss": train.get(epoch), "val_loss": val}
                    series = {name: it[epoch - 1] for name, it in curve.get("series", {}).items()}
                    rows.append({**replicate.key, "epoch": epoch, **losses, **series})
        frame = _frame(rows, first=["dataset", "fold", "seed", "epoch", "train_loss", "val_loss"])
        return frame.astype({"train_loss": float, "val_loss": float})

    def model(
        self,
        run: str,
        *,
        dataset: str | None = None,
        fold: int | None = None,
        seed: int | None = None,
    ) -> Model:
        """The run's fitted model. Where it has several, the arguments must select one."""
        replicate, *others = self._replicates(run, dataset, fold, seed)
        if others:
            raise LookupError(
                f"{run!r} has several models; choose one: {_choices([replicate, *others])}"
            )
        if replicate.manifest is None:
            raise CbError(f"{run!r} scored a model that was saved elsewhere: use Model(folder)")
        replicate.manifest.require_unchanged()
        return Model(replicate.manifest.file.parent)

    def _find(self, name: str, dataset: str | None) -> list[SavedRun]:
        if dataset is not None and dataset not in self.datasets:
            raise LookupError(f"there is no data set {dataset!r}; there are {self.datasets}")
        runs = [run for run in self._runs if dataset in (None, run.dataset)]
        if found := [run for run in runs if run.name == name]:
            return found
        names = list(dict.fromkeys(run.name for run in runs))
        raise LookupError(f"there is no run {name!r}; there are {names}")

    def _replicates(
        self, name: str, dataset: str | None, fold: int | None, seed: int | None
    ) -> list[Replicate]:
        runs = self._find(name, dataset)
        replicates = [replicate for run in runs for replicate in run.replicates]
        notes = "\n".join(run.explain() for run in runs if run.has_problem or not run.replicates)
        if not replicates:
            raise CbError(notes)
        if notes:
            warnings.warn(notes, CbWarning, stacklevel=3)
        if found := [
            it for it in replicates if fold in (None, it.fold) and seed in (None, it.seed)
        ]:
            return found
        raise LookupError(
            f"{name!r} has no such fold and seed; it has {_choices(replicates, ('fold', 'seed'))}"
        )


def load(folder: StrPath) -> Results:
    """Reads an output folder of `cb run` or `cb report`, and warns of runs that failed or leak."""
    path = Path(folder)
    results = Results(path.parent if path.name in ("results.json", "benchmark.json") else path)
    if results.problems:
        warnings.warn("\n".join(results.problems), CbWarning, stacklevel=2)
    return results


def _frame(
    rows: list[dict[str, object]], first: list[str], last: Iterable[str] = ()
) -> pd.DataFrame:
    names = dict.fromkeys(name for row in rows for name in row)
    middle = [name for name in names if name not in first and name not in last]
    return pd.DataFrame(rows, columns=[*first, *middle, *last])


def _choices(replicates: list[Replicate], always: Iterable[str] = ()) -> str:
    """The arguments that tell the replicates apart, as in `seed=0 or 1`."""
    choices = []
    for name in replicates[0].key:
        values = dict.fromkeys(repr(replicate.key[name]) for replicate in replicates)
        if len(values) > 1 or name in always:
            choices.append(f"{name}={' or '.join(values)}")
    return ", ".join(choices)
