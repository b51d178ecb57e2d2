"""A saved model: its predictions and, for a PyTorch model, its module and batches."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from . import _torch
from ._arguments import Arguments, Settings, StrPath, Table, command_line
from ._process import execute
from ._snapshot import Snapshot

if TYPE_CHECKING:
    from torch import nn

SEQUENCE_COLUMNS = ("learner", "concept", "correct", "item", "order", "time")


class Model:
    """A saved model, from `Results.model` or from its folder."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).absolute()
        self._manifest = Snapshot(self.folder / "model.json")
        self._copies: list[TemporaryDirectory[str]] = []

    def __repr__(self) -> str:
        return f"Model({str(self.folder)!r})"

    def predict(
        self,
        history: Table,
        candidates: Table | None = None,
        *,
        set: Settings | None = None,
        image_features: StrPath | None = None,
        images: StrPath | None = None,
        training_rows: StrPath | None = None,
        trust_code: bool = False,
        jobs: int | None = None,
        progress: bool = False,
    ) -> pd.DataFrame:
        """Predicts each row of `history` from that learner's earlier rows.

        `history` has the training data's columns, unless `set` maps others. The result's `row` is
        the position in it, and its index has that row's label, so that pandas aligns the two.

        With `candidates`, which has those columns without the answers, it predicts each of them as
        its learner's next question instead.
        """
        with command_line("predict") as arguments:
            output = arguments.folder / "predictions.parquet"
            if candidates is not None:
                arguments.option("candidates", arguments.file("candidates", candidates))
            self._add_input(arguments, history, set, image_features, images)
            arguments.path("training-rows", training_rows)
            arguments.option("jobs", jobs)
            self._execute(arguments, output, trust_code, progress)
            predictions = pd.read_parquet(output)

        source = history if candidates is None else candidates
        if isinstance(source, pd.DataFrame) and predictions["row"].notna().all():
            return predictions.set_axis(_labels(source).take(predictions["row"].to_numpy()))
        return predictions

    def module(self, *, trust_code: bool = False) -> "nn.Module":
        """The trained module of a `torch` model, on the CPU and in evaluation mode."""
        # The module may read more of its files later.
        self._copies.append(TemporaryDirectory())
        folder = Path(self._copies[-1].name)
        with command_line("notebook", "module") as arguments:
            self._execute(arguments, folder, trust_code)
        return _torch.load_module(folder)

    def batch(
        self,
        history: Table,
        *,
        set: Settings | None = None,
        image_features: StrPath | None = None,
        images: StrPath | None = None,
        trust_code: bool = False,
    ) -> Any:
        """The module's input for `history`. Its `scored` steps are the rows of `predict`, in order."""
        with command_line("notebook", "batch") as arguments:
            self._add_input(arguments, history, set, image_features, images)
            self._execute(arguments, arguments.folder, trust_code)
            return _torch.load_batch(arguments.folder)

    def _add_input(
        self,
        arguments: Arguments,
        history: Table,
        settings: Settings | None,
        image_features: StrPath | None,
        images: StrPath | None,
    ) -> None:
        arguments.option("input", arguments.file("history", history))
        arguments.path("image-features", image_features)
        arguments.path("images", images)
        if isinstance(history, pd.DataFrame):
            arguments.settings(self._table_settings(history))
        arguments.settings(settings)

    def _execute(
        self, arguments: Arguments, output: Path, trust_code: bool, progress: bool = False
    ) -> None:
        self._manifest.require_unchanged()
        arguments.path("model", self.folder)
        arguments.path("output", output)
        arguments.flag("trust-code", trust_code)
        outcome = execute(arguments.words, progress=progress)
        if outcome.status != 0:
            raise outcome.error()

    def _table_settings(self, history: pd.DataFrame) -> Settings:
        """Sequence files have no column mapping, so their models read a table by `cb`'s names."""
        file = self.folder / "reading.json"
        if not file.exists() or json.loads(file.read_bytes())["format"] != "sequences":
            return {}
        present = [*history.columns, *history.index.names]
        columns = {name: name for name in SEQUENCE_COLUMNS if name in present}
        return {"data.format": "table", "data.columns": columns}


def _labels(frame: pd.DataFrame) -> pd.Index:
    """The index without its names, which could clash with the predictions' columns."""
    return frame.index.set_names([None] * frame.index.nlevels)
