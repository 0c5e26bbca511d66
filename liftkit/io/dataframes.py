"""Tables that are already Python objects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from liftkit.columns.labels import label_text
from liftkit.engine.config import part_bytes
from liftkit.errors import DataError
from liftkit.io.errors import translate_read_errors
from liftkit.io.stream import Frames, Stream
from liftkit.io.table import Table, frame_table

_WIDE_ROW = 1000  # bytes


def _library(value: object) -> set[str]:
    """The packages that a value's classes come from, found without importing any."""
    return {kind.__module__.partition(".")[0].lstrip("_") for kind in type(value).__mro__}


def is_spark(data: Any) -> bool:
    return "pyspark" in _library(data) and hasattr(type(data), "mapInArrow")


def memory_table(data: Any) -> Table:
    if isinstance(data, pl.DataFrame):
        return frame_table(data)
    if isinstance(data, pl.LazyFrame):
        return lazy_table(data, "the LazyFrame")
    if isinstance(data, Mapping):
        return _table_of_columns([str(name) for name in data], list(data.values()))
    if "pandas" in _library(data) and hasattr(data, "columns"):
        return _table_of_columns([str(name) for name in data.columns], [column for _, column in data.items()])
    if "duckdb" in _library(data) and hasattr(data, "columns"):
        from liftkit.io.duckdb import relation_table

        return relation_table(data, "the query")
    if is_spark(data):
        from liftkit.io.spark import spark_table

        return spark_table(data)
    if "pyarrow" in _library(data) and hasattr(data, "column_names"):
        return Table("the table", data.column_names, lambda names: pl.DataFrame(data.select(names)))
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return frame_table(pl.DataFrame(data))
    raise DataError(
        "data must be a path, a polars, pandas, Arrow or Spark table, a dict of arrays or a duckdb relation; "
        f"got {type(data).__name__}."
    )


def lazy_table(
    query: pl.LazyFrame, title: str, rows: int | None = None, widths: dict[str, float] | None = None
) -> Table:
    """Only a file knows its `rows` and its columns' `widths` in bytes, and only a file is read more than once."""
    with translate_read_errors(title):
        columns = query.collect_schema().names()

    def projected(names: list[str]) -> pl.LazyFrame:
        return query.select(pl.nth([*map(columns.index, names)]))

    def frames(names: list[str]) -> Frames:
        width = sum(widths.get(name, 0) for name in names) if widths else 0
        with translate_read_errors(title):
            if rows and width > _WIDE_ROW:  # polars reads ahead by rows, however long they are
                step = int(part_bytes(0) / width) + 1
                yield from (projected(names).slice(first, step).collect() for first in range(0, rows, step))
            else:
                yield from projected(names).collect_batches()

    stream = Stream(
        title, frames, lambda names: pl.DataFrame(schema=projected(names).collect_schema()), rows or 0, rows is not None
    )
    return stream.table(columns)


def is_one_column(data: Any) -> bool:
    """Spark Connect would take `ndim` for a column's name."""
    return isinstance(data, list | tuple | pl.Series) or (not is_spark(data) and getattr(data, "ndim", None) == 1)


def _table_of_columns(columns: list[str], values: list[Any]) -> Table:
    def fetch(names: list[str]) -> pl.DataFrame:
        series = {name: to_series(name, values[columns.index(name)]) for name in names}
        if len({len(column) for column in series.values()}) > 1:
            lengths = ", ".join(f"{name!r} has {len(column):,}" for name, column in series.items())
            raise DataError(f"The columns differ in length: {lengths}. Give each one value a row.")
        return pl.DataFrame(series)

    return Table("the table", columns, fetch)


def to_series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if "pandas" in _library(values):
        return _from_pandas(name, values)
    if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise DataError(f"{name!r} must be a one-dimensional array with one value a row.")
    if "pyarrow" in _library(values):
        return pl.Series(name, values)
    return _from_numpy(name, values) if isinstance(values, np.ndarray) else _from_objects(name, values)


def _from_numpy(name: str, values: Any) -> pl.Series:
    if values.dtype.kind in "mM":  # polars takes only some of numpy's units
        values = values.astype(f"{values.dtype.kind}8[us]")
    return _from_objects(name, values) if values.dtype.kind in "Oc" else pl.Series(name, values)


def _from_pandas(name: str, column: Any) -> pl.Series:
    values = getattr(column, "array", column)
    if values.dtype.name == "category":
        levels = pl.Series(name, [label_text(level) for level in values.categories], pl.String)
        codes = pl.Series(values.codes).replace(-1, None)
        return levels.cast(pl.Enum(levels.unique(maintain_order=True))).gather(codes)
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return _from_numpy(name, np.asarray(values))
    if hasattr(values, "_pa_array"):
        return pl.Series(name, values.__arrow_array__())
    return _from_objects(name, np.where(values.isna(), np.array(None), values.to_numpy(dtype=object)))


def _from_objects(name: str, values: Any) -> pl.Series:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, list | tuple | set | frozenset):
            return [plain(each) for each in value]
        return None if isinstance(value, float) and value != value else value

    values = list(values)
    if not set(map(type, values)) <= {str, int, bool, type(None)}:
        values = [plain(value) for value in values]
    # Mixed numbers and text become text, so that `C5363` among numeric ids is kept.
    series = pl.Series(name, values, strict=False)
    if series.dtype != pl.Object and series.null_count() != sum(value is None for value in values):
        raise DataError(f"{name!r} mixes values that share no type. Convert the column to numbers or to text.")
    return series
