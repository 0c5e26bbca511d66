"""The one way in: anything that can be `data` becomes a `Table`."""

import codecs
import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from liftkit.engine.fork import check_fork
from liftkit.errors import DataError
from liftkit.io.dataframes import memory_table
from liftkit.io.multi_file.hive import partitioned_files
from liftkit.io.table import Table
from liftkit.phrases import did_you_mean
from liftkit.validation import check_count

# A path or glob, a `source`, a polars, pandas or Arrow table, a dict of arrays or a duckdb relation.
Data: TypeAlias = Any


@dataclass(frozen=True)
class Source:
    """A file and how to read it. Made by `source`."""

    path: str
    table: str | None = None
    sql: str | None = None
    sheet: str | int | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    date_format: str | None = None
    drop_first: int | None = None
    drop_last: int | None = None
    parameters: tuple[tuple[str, object], ...] = ()  # of `sql`
    report_zone: str | None = None  # set by a report, whose SQL uses that clock and opens no other file

    def files(self) -> list[Path]:
        """The file of that very name, those of a partitioned folder or, failing that, those that match it as a glob."""
        path = Path(self.path).expanduser()
        try:
            if path.is_file():
                return [path]
        except OSError as error:
            raise DataError(f"Could not read {self.path}: {error.strerror}.") from error
        if path.exists() and not path.is_dir():
            raise DataError(
                f"{self.path!r} is a pipe or a device, which cannot be read twice. Save it to a file first."
            )
        if path.is_dir():
            if files := partitioned_files(path):
                return files
            raise DataError(f"{self.path!r} is a folder. Name a file, or a glob such as '{path}/*.parquet'.")
        _refuse_closed_folders(path)
        found = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if files := [file for file in found if file.is_file()]:
            return files
        siblings = (str(file) for file in path.parent.glob("*"))
        raise DataError(f"There is no file {self.path!r}.{did_you_mean(str(path), siblings) or ' Check the path.'}")


def _refuse_closed_folders(pattern: Path) -> None:
    """A glob passes over a folder that it may not read, and its rows would be missed."""
    searched = (str(parent) for parent in pattern.parents if glob.escape(str(parent)) != str(parent))
    for folder in (each for parent in searched for each in glob.glob(parent + os.sep, recursive=True)):  # noqa: PTH207
        if not os.access(folder, os.R_OK | os.X_OK):
            raise DataError(
                f"Could not read the folder {folder!r}, which {str(pattern)!r} takes in. Check its permissions."
            )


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
) -> Source:
    """A file with reading options, to pass wherever `data` is expected.

    `table` or `sql` picks the rows of a duckdb file, which is opened read-only; on any other file `sql`
    sees the rows as the table `data`. `sheet` is a worksheet's name or its number from 1. `decimal`
    ("." or ",") and `date_format` (such as "%d/%m/%Y") settle text that could be read two ways. `drop_first` and
    `drop_last` leave out rows of units or totals in a CSV or workbook.

        lk.baskets(lk.source("shop.duckdb", table="lines"), "invoice", "sku")
    """
    if table is not None and sql is not None:
        raise DataError("Pass table= or sql=, not both.")
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal must be '.' or ','; got {decimal!r}.")
    check_count("drop_first", drop_first, 0)
    check_count("drop_last", drop_last, 0)
    try:
        "".encode(encoding)
        encoding = codecs.lookup(encoding).name
    except LookupError:
        raise DataError(f"{encoding!r} is not an encoding. Examples are cp949, cp1252 and utf-16.") from None
    return Source(os.fspath(path), table, sql, sheet, encoding, decimal, date_format, drop_first, drop_last)


def as_source(data: Data) -> Source | None:
    if isinstance(data, str | os.PathLike):
        return source(data)
    return data if isinstance(data, Source) else None


def open_table(data: Data, wanted: Sequence[str] = ()) -> Table:
    """`wanted` names columns that the caller will ask for; they help to find a file's header."""
    check_fork()
    if isinstance(data, Table):
        return data
    if (file := as_source(data)) is None:
        return memory_table(data)
    from liftkit.io.files import file_table  # duckdb loads only for files

    return file_table(file, [name for name in wanted if isinstance(name, str)])
