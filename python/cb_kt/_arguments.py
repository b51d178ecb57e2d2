"""Turns Python values into `cb`'s arguments."""

import json
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from ._frames import write_frame

PREFIX = "cb_kt-"
StrPath = str | os.PathLike[str]
Table = pd.DataFrame | StrPath
Settings = Mapping[str, object]


class Arguments:
    """A command line, and the temporary folder that holds its DataFrames."""

    def __init__(self, command: Iterable[str], folder: Path) -> None:
        self.words = list(command)
        self.folder = folder

    def option(self, flag: str, value: object) -> None:
        if value is not None:
            # With `=`, a value may begin with a dash.
            self.words.append(f"--{flag}={value}")

    def path(self, flag: str, path: StrPath | None) -> None:
        self.option(flag, None if path is None else os.fspath(path))

    def flag(self, flag: str, is_set: bool) -> None:
        if is_set:
            self.words.append(f"--{flag}")

    def repeated(self, flag: str, values: str | Iterable[str] | None) -> None:
        if values is None:
            return
        names = [values] if isinstance(values, str) else list(values)
        if not names and flag != "profile":
            raise ValueError(f"`{flag}` is empty, which selects nothing; None selects everything")
        for name in names:
            self.option(flag, name)

    def settings(self, settings: Settings | None) -> None:
        if not isinstance(settings, Mapping | None):
            raise TypeError('`set` takes a dict, as in {"train.lr": 1e-3}')
        for key, value in (settings or {}).items():
            self.option("set", f"{key}={self._toml(key, value)}")

    def file(self, name: str, table: Table) -> str:
        """The path of `table`. A DataFrame is written to a file called `name`."""
        if isinstance(table, str | os.PathLike):
            return os.fspath(table)
        if not isinstance(table, pd.DataFrame):
            kind = f"{type(table).__module__}.{type(table).__name__}"
            raise TypeError(f"`{name}` takes a pandas DataFrame or a path, and not a {kind}")
        # `cb` looks for image features beside an input's folder, so that folder is nested.
        file = Path(tempfile.mkdtemp(dir=self.folder), f"{name}.parquet")
        write_frame(table, file)
        return str(file)

    def _toml(self, key: str, value: object) -> str:
        if isinstance(value, pd.DataFrame | os.PathLike):
            value = self.file("set", value)
        elif hasattr(value, "tolist"):  # NumPy's scalars and arrays, and Series
            value = value.tolist()
        match value:
            case str():
                # JSON's escapes are TOML's, which also forbids a literal DEL.
                return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
            case bool() | int():
                return json.dumps(value)
            case float() if math.isfinite(value):
                return repr(value)
            case Mapping():
                entries = (
                    f"{self._toml(key, str(name))} = {self._toml(f'{key}.{name}', entry)}"
                    for name, entry in value.items()
                )
                return f"{{{', '.join(entries)}}}"
            case list() | tuple() | range():
                return f"[{', '.join(self._toml(key, entry) for entry in value)}]"
        raise ValueError(
            f"`{key}` cannot be {value!r}: a setting is text, a finite number, a bool, a path, "
            "a DataFrame, or a list or dict of those"
        )


def name_frames(message: str) -> str:
    """Replaces the paths of temporary files with the arguments that they came from."""
    path = rf'(?:--set \S+=")?[^\s"`]*/{PREFIX}\w+/\w+/(\w+)\.parquet"?'
    return re.sub(path, r"the DataFrame `\1`", message)


@contextmanager
def command_line(*command: str) -> Iterator[Arguments]:
    with tempfile.TemporaryDirectory(prefix=PREFIX) as folder:
        yield Arguments(command, Path(folder))
