"""Files and globs as tables."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from liftkit.data.sources.databases import database_table, json_table, queried
from liftkit.data.sources.delimited import delimited_table
from liftkit.data.sources.failures import reading
from liftkit.data.sources.margins import Margins
from liftkit.data.sources.opening import Source
from liftkit.data.sources.parquet import parquet_table
from liftkit.data.sources.streams import Frames, Stream, stream_of
from liftkit.data.sources.workbook import workbook_table
from liftkit.data.table import Spelling, Table
from liftkit.errors import DataError

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


def file_table(source: Source, wanted: list[str]) -> Table:
    files = source.files()
    with reading(source.path):
        if _kind(files[0]) == "duckdb":
            table = database_table(source, files)
        elif source.table is not None:
            raise DataError(f"table= is for duckdb files, and {source.path} is not one.")
        else:
            table = _stacked([_one_file(file, source, wanted) for file in files], source.path)
            if source.sql is not None:
                table = queried(table, source)
    spelling = replace(table.spelling, decimal=source.decimal, date_format=source.date_format)
    return replace(table, spelling=spelling)


def _kind(file: Path) -> str:
    with file.open("rb") as stream:
        start = stream.read(20)
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    if start[8:12] == b"DUCK" and b"\0" in start:
        return "duckdb"
    if suffix in (".parquet", ".pq") or start.startswith(b"PAR1\x15"):
        return "parquet"
    if suffix in (".xlsx", ".xlsm", ".xls"):
        return "workbook"
    return "json" if suffix in _JSON_SUFFIXES else "delimited"


def _one_file(file: Path, source: Source, wanted: list[str]) -> Table:
    kind, margins = _kind(file), Margins(source.drop_first, source.drop_last)
    if kind == "workbook":
        return workbook_table(file, source.sheet, wanted, margins, source.decimal)
    if source.sheet is not None:
        raise DataError(f"sheet= is for workbooks, and {file} is not one.")
    if kind == "delimited":
        return delimited_table(file, source.encoding, wanted, margins)
    if margins.first or margins.last:
        raise DataError(f"drop_first and drop_last are for CSV files and workbooks, and {file} is neither.")
    if kind == "json":
        return json_table(file)
    return parquet_table(file)


def _stacked(tables: list[Table], title: str) -> Table:
    """Files one under another, matched by column name."""
    if len(tables) == 1:
        return tables[0]
    streams = list(map(stream_of, tables))

    def named(table: Table, frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        return pl.DataFrame({name: frame.get_column(table.resolve(name)) for name in names})

    def own(table: Table, names: list[str]) -> list[str]:
        return list(dict.fromkeys(map(table.resolve, names)))

    def empty(names: list[str]) -> pl.DataFrame:
        frames = [
            named(table, each.empty(own(table, names)), names) for table, each in zip(tables, streams, strict=True)
        ]
        if any(frame.schema != frames[0].schema for frame in frames):
            frames = [frame.cast({pl.selectors.enum() | pl.selectors.categorical(): pl.String}) for frame in frames]
        try:
            return pl.concat(frames, how="vertical_relaxed")
        except pl.exceptions.PolarsError as error:
            raise DataError(f"The files of {title} disagree on a column's type: {error}") from error

    def frames(names: list[str]) -> Frames:
        types = empty(names).dtypes
        for table, stream in zip(tables, streams, strict=True):
            for frame in stream.frames(own(table, names)):
                yield pl.DataFrame(list(map(pl.Series.cast, named(table, frame, names), types)))

    spelling = Spelling(
        untyped=any(table.spelling.untyped for table in tables),
        points_may_group=any(table.spelling.points_may_group for table in tables),
    )
    stream = Stream(
        title, frames, empty, sum(each.rows for each in streams), all(each.is_repeatable for each in streams)
    )
    return stream.table(tables[0].columns, spelling)
