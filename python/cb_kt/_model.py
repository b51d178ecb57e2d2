"""`cb predict`"""

import json
import os
from pathlib import Path

import pandas as pd

from ._arguments import Settings, StrPath, Table, command_line
from ._process import execute
from ._snapshot import Snapshot

SEQUENCE_COLUMNS = ("learner", "concept", "correct", "item", "order", "time")


class Model:
    """A saved model, from `Results.model` or from its folder."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).absolute()
        self._manifest = Snapshot(self.folder / "model.json")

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
        self._manifest.require_unchanged()
        with command_line("predict") as arguments:
            output = arguments.folder / "predictions.parquet"
            arguments.option("model", self.folder)
            arguments.option("input", arguments.file("history", history))
            arguments.option("output", output)
            if candidates is not None:
                arguments.option("candidates", arguments.file("candidates", candidates))
            folders = {
                "image-features": image_features,
                "images": images,
                "training-rows": training_rows,
            }
            for flag, folder in folders.items():
                arguments.option(flag, None if folder is None else os.fspath(folder))
            if isinstance(history, pd.DataFrame):
                arguments.settings(self._table_settings(history))
            arguments.settings(set)
            arguments.option("jobs", jobs)
            flags = [*arguments.words, *(["--trust-code"] if trust_code else [])]
            outcome = execute(flags, progress=progress)
            if outcome.status != 0:
                raise outcome.error()
            predictions = pd.read_parquet(output)

        source = history if candidates is None else candidates
        if isinstance(source, pd.DataFrame) and predictions["row"].notna().all():
            return predictions.set_axis(_labels(source).take(predictions["row"].to_numpy()))
        return predictions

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
