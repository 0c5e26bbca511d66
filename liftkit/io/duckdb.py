"""Connections to duckdb, queries on polars frames, and duckdb relations as tables."""

import glob
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import duckdb
import polars as pl

from liftkit.columns.parse_options import ParseOptions
from liftkit.engine.config import is_default, memory_limit, thread_count
from liftkit.engine.scratch import Scratch
from liftkit.engine.spill import release_with_call
from liftkit.errors import DataError
from liftkit.io.errors import forbidden_file, translate_read_errors
from liftkit.io.stream import Frames, Stream
from liftkit.io.table import Table

_LEAST_MEMORY = 2**28
_READ_AHEAD = 2**26  # bytes of a result; with duckdb's own 10 MB, its threads often stand idle
FEW_ROWS = 200_000  # a query on no more rows than this needs no spill folder
_RETRIES = 200


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def exact_path(file: Path) -> str:
    """duckdb reads every path as a glob, so `sales[1].csv` would match `sales1.csv`."""
    return glob.escape(str(file.absolute()))


def _connect(threads: int, memory: int | None, folder: str = "") -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "temp_directory": folder,
        "threads": threads,
        "enable_external_file_cache": False,  # the cache would keep a large file's pages, up to the memory limit
        # Text then arrives in polars' own layout, and is not converted again.
        "arrow_output_version": "1.4",
        "produce_arrow_string_view": True,
    }
    return duckdb.connect(config=config | ({"memory_limit": f"{memory}B"} if memory else {}))


def _confine(connection: duckdb.DuckDBPyConnection) -> None:
    """Forbid all files but the attached ones and the spill folder's, and lock the settings. This binds every cursor."""
    connection.execute(
        "SET enable_external_access = false;"
        "SET allowed_configs = ['TimeZone', 'enable_progress_bar', 'streaming_buffer_size'];"
        "SET lock_configuration = true"
    )


@cache
def _shared_connection(process: int, threads: int, memory: int | None, confined: bool) -> duckdb.DuckDBPyConnection:
    """`process` is in the cache's key because a forked process cannot use its parent's connection."""
    connection = _connect(threads, memory)
    if confined:
        _confine(connection)
    return connection


class Database:
    """A connection that downloads nothing, prints nothing and spills only into its own scratch folder."""

    def __init__(
        self, file: Path | None = None, *, spills: bool = True, confined: bool = False, zone: str | None = None
    ) -> None:
        """Starting duckdb takes longer than a small query, so databases that cannot spill share one connection.

        If `confined`, queries see only `file` and the frames given to `show`. Zoned times are shown in `zone`.
        """
        limits = thread_count(), None if is_default("memory_limit") else max(memory_limit() // 2, _LEAST_MEMORY)
        if spills:
            self.scratch = Scratch()
            release_with_call(self.scratch.remove)
            self.connection = _connect(*limits, str(self.scratch.path))
        else:
            self.connection = _shared_connection(os.getpid(), *limits, confined).cursor()
        ahead = _READ_AHEAD if is_default("memory_limit") else min(_READ_AHEAD, memory_limit() // 16)
        self.connection.execute(f"SET enable_progress_bar = false; SET streaming_buffer_size = '{ahead}B'")
        if file is not None:
            self.connection.execute("ATTACH ? AS source_file (READ_ONLY)", [str(file)])
            self.connection.execute("USE source_file")
        if zone is not None:
            self.connection.execute("SET SESSION TimeZone = ?", [zone])
        if confined and spills:
            _confine(self.connection)

    def show(self, name: str, frame: pl.DataFrame) -> None:
        """Let queries read a polars frame. Offering only its Arrow stream keeps duckdb from asking for pyarrow."""
        self.connection.register(name, SimpleNamespace(__arrow_c_stream__=frame.__arrow_c_stream__))

    def select(self, sql: str, parameters: Mapping[str, object] | None = None) -> duckdb.DuckDBPyRelation:
        """Check that the query is one SELECT, and bind each `$name` in it to that parameter's value."""
        statements, parameters = self.connection.extract_statements(sql), parameters or {}
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise DataError("The query must be one SELECT statement.")
        if unset := sorted(statements[0].named_parameters - set(parameters)):
            raise DataError(f"The query uses the parameter ${unset[0]}, which has no value.")
        used = {name: parameters[name] for name in statements[0].named_parameters}
        try:
            relation = self.connection.sql(sql, params=used or None)
        except duckdb.PermissionException as error:
            raise forbidden_file(error) from error
        # A subquery makes repeated names unique: a second `count` becomes `count_1`.
        if len(set(relation.columns)) < len(relation.columns):
            return cast(duckdb.DuckDBPyRelation, relation.query("result", "FROM result"))
        return relation


def query_frames(
    sql: str, frames: dict[str, pl.DataFrame], parameters: Mapping[str, object] | None = None, zone: str | None = None
) -> pl.DataFrame:
    database = Database(spills=sum(map(len, frames.values())) > FEW_ROWS, confined=True, zone=zone)
    with translate_read_errors("the query"):
        for name, frame in frames.items():
            database.show(name, frame)
        relation = database.select(sql, parameters)
        # polars has no type for an interval.
        types = zip(map(quoted, relation.columns), map(str, relation.types), strict=True)
        texts = [f"CAST({name} AS VARCHAR) AS {name}" for name, kind in types if kind == "INTERVAL"]
        return pl.DataFrame(relation.project(f"* REPLACE ({', '.join(texts)})") if texts else relation)


def frames_of(relation: duckdb.DuckDBPyRelation) -> Frames:
    yield from pl.scan_arrow_c_stream(relation).collect_batches()


def _wait_until_free(relation: duckdb.DuckDBPyRelation) -> None:
    """A half-read result keeps its connection busy until polars has stopped reading it and is called again."""
    for _ in range(_RETRIES):
        pl.select()
        with suppress(duckdb.ResourceInUseException):
            relation.limit(0).fetchall()
            return
        time.sleep(0.01)


def relation_table(
    relation: duckdb.DuckDBPyRelation,
    title: str = "the query",
    parsing: ParseOptions | None = None,
    database: Database | None = None,
) -> Table:
    def select(names: list[str], _: object = database) -> duckdb.DuckDBPyRelation:  # keeps the database open
        return relation.project(", ".join(map(quoted, names)))

    def frames(names: list[str]) -> Frames:
        with translate_read_errors(title):
            try:
                yield from frames_of(select(names))
            except (GeneratorExit, KeyboardInterrupt):
                _wait_until_free(relation)
                raise

    def empty(names: list[str]) -> pl.DataFrame:
        with translate_read_errors(title):
            return pl.DataFrame(select(names).limit(0))

    return Stream(title, frames, empty, is_repeatable=False).table(relation.columns, parsing)
