"""Reading tables that are already in Python: LazyFrames, pandas and Arrow tables, and dicts of arrays."""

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


def is_from(value: object, library: str, attribute: str = "__class__") -> bool:
    """Whether a value's class comes from this library and has this attribute. The library is not imported."""
    libraries = {kind.__module__.partition(".")[0].lstrip("_") for kind in type(value).__mro__}
    return library in libraries and hasattr(type(value), attribute)


def is_spark(data: Any) -> bool:
    return is_from(data, "pyspark", "mapInArrow")


def arrow_table(data: Any) -> Table:
    if is_from(data, "pyarrow", "column_names"):
        return Table("the table", data.column_names, lambda names: pl.DataFrame(data.select(names)))
    return frame_table(pl.DataFrame(data))


def lazy_table(
    query: pl.LazyFrame, title: str = "the LazyFrame", rows: int | None = None, widths: dict[str, float] | None = None
) -> Table:
    """Only a Parquet scan comes with `rows` and column `widths` in bytes. Any other query is run just once."""
    with translate_read_errors(title):
        columns = query.collect_schema().names()

    def select(names: list[str]) -> pl.LazyFrame:
        return query.select(pl.nth([*map(columns.index, names)]))

    def frames(names: list[str]) -> Frames:
        width = sum(widths.get(name, 0) for name in names) if widths else 0
        with translate_read_errors(title):
            if rows and width > _WIDE_ROW:  # polars reads ahead a fixed number of rows, however wide they are
                step = int(part_bytes(0) / width) + 1
                yield from (select(names).slice(first, step).collect() for first in range(0, rows, step))
            else:
                yield from select(names).collect_batches()

    def empty(names: list[str]) -> pl.DataFrame:
        return pl.DataFrame(schema=select(names).collect_schema())

    return Stream(title, frames, empty, rows or 0, is_repeatable=rows is not None).table(columns)


def is_one_column(data: Any) -> bool:
    """Spark is ruled out first, because Spark Connect would take `ndim` for the name of a column."""
    return isinstance(data, list | tuple | pl.Series) or (not is_spark(data) and getattr(data, "ndim", None) == 1)


def columns_table(data: Any) -> Table:
    """Open a dict of arrays or a pandas frame. A column is converted only when it is read."""
    columns, values = [str(name) for name in data], [column for _, column in data.items()]

    def fetch(names: list[str]) -> pl.DataFrame:
        series = {name: to_series(name, values[columns.index(name)]) for name in names}
        if len({len(column) for column in series.values()}) > 1:
            lengths = ", ".join(f"{name!r} has {len(column):,}" for name, column in series.items())
            raise DataError(f"The columns differ in length: {lengths}. Give each one value a row.", columns=names)
        return pl.DataFrame(series)

    return Table("the table", columns, fetch)


def to_series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if is_from(values, "pandas"):
        return _from_pandas(name, values)
    if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise DataError(f"{name!r} must be a one-dimensional array with one value a row.", columns=[name])
    if is_from(values, "pyarrow"):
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
        raise DataError(f"{name!r} mixes values that share no type. Convert it to numbers or to text.", columns=[name])
    return series
