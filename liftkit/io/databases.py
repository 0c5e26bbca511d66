"""Reading tables through SQL: duckdb files, JSON files, and the `sql` option on any other file."""

from pathlib import Path

import duckdb

from liftkit.engine.partitions import InMemory
from liftkit.errors import DataError
from liftkit.io.duckdb import Database, exact_path, quoted, relation_table
from liftkit.io.file_source import FileSource
from liftkit.io.table import Table
from liftkit.messages import Option
from liftkit.phrases import listed

_LONG_DIGITS = r"(^|[\[ ])-?\d{16,}($|[\],])"
_JSON_OWN_TYPES = ("BIGINT", "UBIGINT", "DOUBLE", "BOOLEAN", "STRUCT", "MAP")


def json_table(file: Path, *_: object) -> Table:
    database, path = Database(spills=False), exact_path(file)
    sql = database.connection.sql
    # By default, duckdb would read many keys, or rare ones, as one column of maps.
    found = sql(
        "FROM read_json(?, sample_size = -1, hive_partitioning = false, map_inference_threshold = -1, "
        "field_appearance_threshold = 0)",
        params=[path],
    )
    # duckdb would turn text that looks like a date or a UUID into one, and quote text found among numbers.
    own = dict(zip(found.columns, map(str, found.types), strict=True))
    texts = {name: "VARCHAR" + "[]" * kind.count("[]") for name, kind in own.items()}
    types = {name: kind if kind.startswith(_JSON_OWN_TYPES) else texts[name] for name, kind in own.items()}

    def read(columns: dict[str, str]) -> duckdb.DuckDBPyRelation:
        query = "FROM read_json(?, columns = ?, format = 'auto', hive_partitioning = false)"
        return sql(query, params=[path, columns])

    # duckdb also reads whole numbers past 64 bits as floats, which rounds them.
    if floats := {name: texts[name] for name, kind in own.items() if kind.startswith("DOUBLE")}:
        tests = (f"bool_or(regexp_matches(CAST({quoted(name)} AS VARCHAR), '{_LONG_DIGITS}'))" for name in floats)
        (are_long,) = read(floats).aggregate(", ".join(tests)).fetchall()
        types |= {name: texts[name] for name, is_long in zip(floats, are_long, strict=True) if is_long}
    return relation_table(read(types), str(file), database=database)


def _database(source: FileSource, file: Path | None = None) -> Database:
    confined = source.report_zone is not None and source.sql is not None
    return Database(file, confined=confined, zone=source.report_zone)


def database_table(file: Path, source: FileSource, _: list[str]) -> Table:
    database = _database(source, file)
    if source.sql is not None:
        relation = database.select(source.sql, dict(source.parameters))
        return relation_table(relation, f"the query on {source.path}", database=database)
    found = database.connection.sql(
        "SELECT table_schema, table_name FROM information_schema.tables "
        "WHERE table_catalog = current_database() ORDER BY ALL"
    ).fetchall()
    names = [name if schema == "main" else f"{schema}.{name}" for schema, name in found]
    wanted, tables = source.table and source.table.lower(), zip(names, found, strict=True)
    chosen = [parts for name, parts in tables if wanted in (None, name.lower(), ".".join(parts).lower())]
    if len(chosen) != 1:
        either = Option("table", of="source") + " or " + Option("sql", of="source")
        raise DataError("Pass ", either, f" to pick rows of {source.path}. Its tables are {listed(names, 30)}.")
    relation = database.connection.sql(f"FROM {'.'.join(map(quoted, chosen[0]))}")
    return relation_table(relation, f"{chosen[0][1]} in {source.path}", database=database)


def query_table(table: Table, source: FileSource) -> Table:
    """Run the source's `sql` on a table. Rows that do not fit in memory reach duckdb as Parquet files."""
    database, parts = _database(source), table.open(table.columns).parts(table.columns)
    if isinstance(parts, InMemory):
        database.show("data", parts.part.frame)
    else:
        copies = []
        for place, frame in enumerate(parts.collect(lambda batch: batch.frame)):
            copies.append(database.scratch.path / f"rows-{place}.parquet")
            frame.write_parquet(copies[-1], compression="lz4")
        database.connection.read_parquet(list(map(exact_path, copies)), hive_partitioning=False).create_view("data")
    relation = database.select(source.sql or "", dict(source.parameters))
    return relation_table(relation, f"the query on {table.title}", table.parsing, database)
