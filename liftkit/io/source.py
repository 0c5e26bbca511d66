"""`lk.source`, and `open_table`, which turns anything that can be `data` into a `Table`.

To add a source, write a function that returns its `Table`, and enter that in `READERS`. To add a file type, enter its
function in `FORMATS` in files.py.
"""

import codecs
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from liftkit.engine.fork import check_fork
from liftkit.errors import DataError
from liftkit.io.dataframes import is_from, is_spark
from liftkit.io.file_source import FileSource
from liftkit.io.table import Table
from liftkit.lazy import resolve
from liftkit.messages import Option
from liftkit.validation import check_count

Data: TypeAlias = Any  # a path, a `Table`, or anything that one of `READERS` accepts

# Each reader stands beside a test for its data, and the first that passes is used. A reader is imported only when it
# is used, because duckdb and Spark are slow to load. The reader of a `FileSource` also gets the wanted column names.
READERS: dict[str, Callable[[Any], bool]] = {
    "io.files:file_table": lambda data: isinstance(data, FileSource),
    "io.table:frame_table": lambda data: isinstance(data, pl.DataFrame),
    "io.dataframes:lazy_table": lambda data: isinstance(data, pl.LazyFrame),
    "io.dataframes:columns_table": lambda data: isinstance(data, Mapping) or is_from(data, "pandas", "columns"),
    "io.duckdb:relation_table": lambda data: is_from(data, "duckdb", "columns"),
    "io.spark:spark_table": is_spark,
    "io.dataframes:arrow_table": lambda data: hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"),
}


def source(
    path: str | os.PathLike[str],
    *,
    table: str | None = None,
    sql: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    date_format: str | None = None,
    drop_first: int | None = None,
    drop_last: int | None = None,
) -> FileSource:
    """A file with reading options, to pass wherever `data` is expected.

    `table` or `sql` picks the rows of a duckdb file, which is opened read-only. On any other file, `sql` sees the rows
    as the table `data`. `sheet` is a worksheet's name or its number from 1. `decimal` ("." or ",") and `date_format`
    (such as "%d/%m/%Y") say how to read text that could be read two ways. `drop_first` and `drop_last` leave out rows
    of units or totals in a CSV or workbook.

        lk.baskets(lk.source("shop.duckdb", table="lines"), "invoice", "sku")
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"lk.source takes the path of a file; got {type(path).__name__}.")
    for name, value in {"table": table, "sql": sql, "date_format": date_format}.items():
        if not isinstance(value, str | None):
            raise DataError(Option(name, of="source"), f" must be text; got {value!r}.")
    if table is not None and sql is not None:
        raise DataError("Pass ", Option("table", of="source"), " or ", Option("sql", of="source"), ", not both.")
    if decimal not in (None, ".", ","):
        raise DataError(Option("decimal", of="source"), f" must be '.' or ','; got {decimal!r}.")
    check_count("drop_first", drop_first, 0)
    check_count("drop_last", drop_last, 0)
    try:
        "".encode(encoding)
        encoding = codecs.lookup(encoding).name
    except (LookupError, TypeError):
        raise DataError(f"{encoding!r} is not an encoding. Examples are cp949, cp1252 and utf-16.") from None
    return FileSource(os.fspath(path), table, sql, sheet, encoding, decimal, date_format, drop_first, drop_last)


def as_source(data: Data) -> FileSource | None:
    if isinstance(data, str | os.PathLike):
        return source(data)
    return data if isinstance(data, FileSource) else None


def open_table(data: Data, wanted: Sequence[str] = ()) -> Table:
    """`wanted` names the columns that the caller will ask for, which help to find a file's header row."""
    check_fork()
    if isinstance(data := as_source(data) or data, Table):
        return data
    if (reader := next((name for name, accepts in READERS.items() if accepts(data)), None)) is None:
        raise DataError(
            "data must be a path, a polars, pandas, Arrow or Spark table, a dict of arrays or a duckdb relation; "
            f"got {type(data).__name__}."
        )
    read: Callable[..., Table] = resolve(reader)
    return (
        read(data, [name for name in wanted if isinstance(name, str)]) if isinstance(data, FileSource) else read(data)
    )
