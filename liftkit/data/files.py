"""Files, globs and databases as tables."""

import glob
from dataclasses import replace
from pathlib import Path

import duckdb
import polars as pl

from liftkit.data.delimited import delimited_table
from liftkit.data.duck import Database, quoted, reading, relation_table
from liftkit.data.margins import Margins
from liftkit.data.sources import Source
from liftkit.data.table import Spelling, Table
from liftkit.data.workbook import workbook_table
from liftkit.errors import DataError, listed

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_JSON_OWN_TYPES = ("BIGINT", "UBIGINT", "DOUBLE", "BOOLEAN", "STRUCT", "MAP")


def file_table(source: Source, wanted: list[str]) -> Table:
    files = source.files()
    with reading(source.path):
        if _kind(files[0]) == "duckdb":
            table = _database_table(source, files)
        elif source.table is not None:
            raise DataError(f"table= is for duckdb files, and {source.path} is not one.")
        else:
            database = Database()
            table = _stacked([_one_file(file, source, wanted, database) for file in files], source.path)
            if source.sql is not None:
                table = _queried(table, source, database)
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


def _one_file(file: Path, source: Source, wanted: list[str], database: Database) -> Table:
    kind, margins = _kind(file), Margins(source.drop_first, source.drop_last)
    if kind == "workbook":
        return workbook_table(file, source.sheet, wanted, margins, source.decimal)
    if source.sheet is not None:
        raise DataError(f"sheet= is for workbooks, and {file} is not one.")
    if kind == "delimited":
        return delimited_table(file, source.encoding, wanted, margins, database)
    if margins.first or margins.last:
        raise DataError(f"drop_first and drop_last are for CSV files and workbooks, and {file} is neither.")
    path = glob.escape(str(file.absolute()))
    if kind == "json":
        relation = _json_relation(path, database)
    else:
        relation = database.connection.sql("FROM read_parquet(?, hive_partitioning = false)", params=[path])
    return relation_table(relation, str(file), database=database)


def _json_relation(path: str, database: Database) -> duckdb.DuckDBPyRelation:
    sql = database.connection.sql
    found = sql("FROM read_json(?, sample_size = -1, hive_partitioning = false)", params=[path])
    # duckdb would turn text that looks like a date or a UUID into one, and quote text found among numbers.
    types = {
        name: kind if kind.startswith(_JSON_OWN_TYPES) else "VARCHAR" + "[]" * kind.count("[]")
        for name, kind in zip(found.columns, map(str, found.types), strict=True)
    }
    return sql("FROM read_json(?, columns = ?, format = 'auto', hive_partitioning = false)", params=[path, types])


def _stacked(parts: list[Table], title: str) -> Table:
    """Files one under another, matched by column name."""
    if len(parts) == 1:
        return parts[0]

    def fetch(names: list[str]) -> pl.DataFrame:
        frames = [part.read(names, allow_empty=True) for part in parts]
        try:
            return pl.concat(frames, how="vertical_relaxed")
        except pl.exceptions.PolarsError as error:
            raise DataError(f"The files of {title} disagree on a column's type: {error}") from error

    spelling = Spelling(
        untyped=any(part.spelling.untyped for part in parts),
        points_may_group=any(part.spelling.points_may_group for part in parts),
    )
    return Table(title, parts[0].columns, fetch, spelling)


def _queried(table: Table, source: Source, database: Database) -> Table:
    database.show("data", table.read(table.columns, allow_empty=True))
    return relation_table(
        database.select(source.sql or "", dict(source.parameters)),
        f"the query on {table.title}",
        table.spelling,
        database,
    )


def _database_table(source: Source, files: list[Path]) -> Table:
    if len(files) > 1:
        raise DataError(f"{source.path} matches {len(files)} duckdb files. Name one.")
    database = Database(files[0])
    if source.sql is not None:
        return relation_table(
            database.select(source.sql, dict(source.parameters)), f"the query on {source.path}", database=database
        )
    found = database.connection.sql(
        "SELECT table_schema, table_name FROM information_schema.tables "
        "WHERE table_catalog = current_database() ORDER BY ALL"
    ).fetchall()
    names = [name if schema == "main" else f"{schema}.{name}" for schema, name in found]
    chosen = [
        parts
        for name, parts in zip(names, found, strict=True)
        if source.table is None or source.table.lower() in (name.lower(), ".".join(parts).lower())
    ]
    if len(chosen) != 1:
        raise DataError(f"Pass table= or sql= to pick rows of {source.path}. Its tables are {listed(names, 30)}.")
    relation = database.connection.sql(f"FROM {'.'.join(map(quoted, chosen[0]))}")
    return relation_table(relation, f"{chosen[0][1]} in {source.path}", database=database)
