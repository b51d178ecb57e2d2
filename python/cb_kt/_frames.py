"""Writes DataFrames as parquet files that `cb` reads."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def write_frame(frame: pd.DataFrame, file: Path) -> None:
    """Keeps the rows' order, and gives equal frames the same bytes, which key the cache.

    A named index level becomes a column, unless there is one with its name.
    """
    columns = [(str(name), column) for name, column in frame.items()]
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame.columns:
            columns.append((str(name), pd.Series(frame.index.get_level_values(level))))
    names = [name for name, _ in columns]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"the DataFrame has several columns named {repeated[0]!r}")
    table = pa.table({name: _to_arrow(column) for name, column in columns})
    in_seconds = [name for name, column in columns if column.dtype.kind == "m"]
    with pq.ParquetWriter(file, table.schema, store_schema=False) as writer:
        writer.write_table(table.combine_chunks())
        # Parquet has no type for them, and cb would have to infer their unit.
        writer.add_key_value_metadata({f"cb.seconds.{name}": "" for name in in_seconds})


def _to_arrow(column: "pd.Series[Any]") -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    elif isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    elif isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif column.dtype.kind == "m":
        column = column.dt.total_seconds()
    try:
        array = pa.array(column, from_pandas=True)
        if not isinstance(array.type, pa.BaseExtensionType) and array.type != pa.struct([]):
            return array
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    # Mixed types, integers beyond 64 bits, and objects such as UUIDs are names.
    cells = [_to_text(cell) for cell in column]
    if any(isinstance(cell, list) for cell in cells):
        cells = [[cell] if isinstance(cell, str) else cell for cell in cells]
    return pa.array(cells)


def _to_text(cell: Any) -> str | list[Any] | None:
    if isinstance(cell, set | frozenset):
        return sorted(map(str, cell))
    if pd.api.types.is_list_like(cell) and not isinstance(cell, dict):
        return [None if pd.isna(member) is True else str(member) for member in cell]
    return None if pd.isna(cell) else str(cell)
