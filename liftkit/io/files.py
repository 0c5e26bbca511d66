"""The file types that liftkit reads, and how a file or a glob becomes one table."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from liftkit.errors import DataError
from liftkit.io.csv.reader import delimited_table
from liftkit.io.databases import database_table, json_table, query_table
from liftkit.io.errors import translate_read_errors
from liftkit.io.excel.reader import workbook_table
from liftkit.io.file_source import FileSource
from liftkit.io.multi_file.hive import partition_columns
from liftkit.io.multi_file.union import union
from liftkit.io.parquet import parquet_table
from liftkit.io.table import Table
from liftkit.messages import Option


@dataclass(frozen=True)
class FileFormat:
    name: str
    read: Callable[[Path, FileSource, list[str]], Table]  # the list holds the wanted column names
    suffixes: tuple[str, ...] = ()
    signature: bytes = b"(?!)"  # a pattern for the first 20 bytes; this one never matches
    options: tuple[str, ...] = ()  # the options of `lk.source` that only some formats take


_DROPS = ("drop_first", "drop_last")
_DUCKDB = FileFormat("duckdb files", database_table, signature=rb"(?s)(?=.*\x00).{8}DUCK", options=("table",))
_CSV = FileFormat("CSV files", delimited_table, options=_DROPS)

# The first format that matches is used. A file that matches none is read as CSV.
FORMATS = [
    _DUCKDB,
    FileFormat("Parquet files", parquet_table, (".parquet", ".pq"), signature=rb"PAR1\x15"),
    FileFormat("workbooks", workbook_table, (".xlsx", ".xlsm", ".xls"), options=("sheet", *_DROPS)),
    FileFormat("JSON files", json_table, (".json", ".jsonl", ".ndjson")),
    _CSV,
]


def file_table(source: FileSource, wanted: list[str]) -> Table:
    files = source.files()
    with translate_read_errors(source.path):
        formats = [_format_of(file) for file in files]
        if _DUCKDB in formats and len(files) > 1:
            raise DataError(f"{source.path} matches {len(files)} files, and a duckdb file is read alone. Name one.")
        tables = [_read_file(file, own, source, wanted) for file, own in zip(files, formats, strict=True)]
        table = tables[0]
        if formats[0] is not _DUCKDB:  # a database runs `sql` itself
            table = union(tables, partition_columns(source.path, files, as_text=formats[0] is _CSV), source.path)
            table = table if source.sql is None else query_table(table, source)
    return replace(table, fingerprint=source.fingerprint)


def _format_of(file: Path) -> FileFormat:
    with file.open("rb") as stream:
        start = stream.read(20)
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    return next((each for each in FORMATS if suffix in each.suffixes or re.match(each.signature, start)), _CSV)


def _read_file(file: Path, own: FileFormat, source: FileSource, wanted: list[str]) -> Table:
    for name in (name for each in FORMATS for name in each.options if name not in own.options):
        if getattr(source, name):
            takers = " and ".join(each.name for each in FORMATS if name in each.options)
            raise DataError(Option(name, of="source"), f" is for {takers}, and {file} is not one.")
    table = own.read(file, source, wanted)
    parsing = replace(table.parsing, decimal=source.decimal, date_format=source.date_format, zone=source.report_zone)
    return replace(table, parsing=parsing)
