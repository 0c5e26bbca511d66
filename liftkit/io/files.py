"""Files and globs as tables."""

from dataclasses import replace
from pathlib import Path

from liftkit.columns.parse_options import ParseOptions
from liftkit.errors import DataError
from liftkit.io.csv.reader import delimited_table
from liftkit.io.databases import database_table, json_table, queried
from liftkit.io.errors import translate_read_errors
from liftkit.io.excel.reader import workbook_table
from liftkit.io.multi_file.hive import partition_columns
from liftkit.io.multi_file.union import union
from liftkit.io.parquet import parquet_table
from liftkit.io.source import Source
from liftkit.io.table import Table
from liftkit.io.totals import NonDataRows

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


def file_table(source: Source, wanted: list[str]) -> Table:
    files = source.files()
    with translate_read_errors(source.path):
        if _kind(files[0]) == "duckdb":
            table = database_table(source, files)
        elif source.table is not None:
            raise DataError(f"table= is for duckdb files, and {source.path} is not one.")
        else:
            tables = [_one_file(file, source, wanted) for file in files]
            partitions = partition_columns(source.path, files, as_text=_kind(files[0]) == "delimited")
            table = union([replace(each, spelling=_spelled(each, source)) for each in tables], partitions, source.path)
            if source.sql is not None:
                table = queried(table, source)
    return replace(table, spelling=_spelled(table, source))


def _spelled(table: Table, source: Source) -> ParseOptions:
    return replace(table.spelling, decimal=source.decimal, date_format=source.date_format, zone=source.report_zone)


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
    kind, margins = _kind(file), NonDataRows(source.drop_first, source.drop_last)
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
