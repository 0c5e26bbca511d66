"""Connections to duckdb, and its relations as tables."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import duckdb
import polars as pl

from liftkit.columns.parse_options import ParseOptions
from liftkit.engine.config import is_default, memory_limit, thread_count
from liftkit.engine.scratch import Scratch
from liftkit.engine.spill import release_with_call
from liftkit.errors import DataError
from liftkit.io.errors import translate_read_errors
from liftkit.io.stream import Frames, Stream
from liftkit.io.table import Table

_LEAST_MEMORY = 2**28
_READ_AHEAD = 2**26  # bytes of a result; with duckdb's own 10 MB, its threads often stand idle
FEW_ROWS = 200_000  # too few to need a spill folder
_PATIENCE = 200


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class _ArrowStream:
    """Shows duckdb a polars frame without needing pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


def _connect(threads: int, memory: int | None, folder: str = "") -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "temp_directory": folder,
        "threads": threads,
        "enable_external_file_cache": False,  # it would keep a large file's pages, up to the limit
        # Text then arrives in polars' own layout, and is not converted again.
        "arrow_output_version": "1.4",
        "produce_arrow_string_view": True,
    }
    return duckdb.connect(config=config | ({"memory_limit": f"{memory}B"} if memory else {}))


def _confine(connection: duckdb.DuckDBPyConnection) -> None:
    """For good, and for every cursor: no files but those attached and the spill folder's, and no other settings."""
    connection.execute(
        "SET enable_external_access = false;"
        "SET allowed_configs = ['TimeZone', 'enable_progress_bar', 'streaming_buffer_size'];"
        "SET lock_configuration = true"
    )


@cache
def _shared(process: int, threads: int, memory: int | None, confined: bool) -> duckdb.DuckDBPyConnection:
    """A forked process has none of its parent's threads, and so needs its own."""
    connection = _connect(threads, memory)
    if confined:
        _confine(connection)
    return connection


class Database:
    """A connection that downloads nothing, prints nothing and spills only into its own scratch folder."""

    def __init__(
        self, file: Path | None = None, *, spills: bool = True, confined: bool = False, zone: str | None = None
    ) -> None:
        """Starting duckdb takes longer than a small query, so those that cannot spill share one.

        If `confined`, queries see only `file` and what they are shown. `zone` is the clock for times that have one.
        """
        limits = thread_count(), None if is_default("memory_limit") else max(memory_limit() // 2, _LEAST_MEMORY)
        if spills:
            self.scratch = Scratch()
            release_with_call(self.scratch.remove)
            self.connection = _connect(*limits, str(self.scratch.path))
        else:
            self.connection = _shared(os.getpid(), *limits, confined).cursor()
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
        self.connection.register(name, _ArrowStream(frame))

    def select(self, sql: str, parameters: Mapping[str, object] | None = None) -> duckdb.DuckDBPyRelation:
        """`$name` in the query is bound to that parameter's value."""
        statements, parameters = self.connection.extract_statements(sql), parameters or {}
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise DataError("The query must be one SELECT statement.")
        if unset := sorted(statements[0].named_parameters - set(parameters)):
            raise DataError(f"The query uses the parameter ${unset[0]}, which has no value.")
        try:
            relation = self.connection.sql(
                sql, params={name: parameters[name] for name in statements[0].named_parameters} or None
            )
        except duckdb.PermissionException as error:
            raise DataError(
                f"This SQL sees only the tables that it is given. {str(error).partition(': ')[2].partition(' - ')[0]}. "
                "In a report, make that file a source, and query it in a section."
            ) from error
        # As a subquery, a second `count` is renamed `count_1`.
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
        texts = [
            f"CAST({quoted(name)} AS VARCHAR) AS {quoted(name)}"
            for name, kind in zip(relation.columns, relation.types, strict=True)
            if str(kind) == "INTERVAL"
        ]
        return pl.DataFrame(relation.project(f"* REPLACE ({', '.join(texts)})") if texts else relation)


def frames_of(relation: duckdb.DuckDBPyRelation) -> Frames:
    yield from pl.scan_arrow_c_stream(relation).collect_batches()


def _wait_until_free(relation: duckdb.DuckDBPyRelation) -> None:
    """A result left unread keeps its connection busy, until polars has stopped reading it and is next called."""
    for _ in range(_PATIENCE):
        pl.select()
        with suppress(duckdb.ResourceInUseException):
            relation.limit(0).fetchall()
            return
        time.sleep(0.01)


def relation_table(
    relation: duckdb.DuckDBPyRelation,
    title: str,
    spelling: ParseOptions | None = None,
    database: Database | None = None,
) -> Table:
    def projected(names: list[str], _: object = database) -> duckdb.DuckDBPyRelation:  # which must outlive the relation
        return relation.project(", ".join(map(quoted, names)))

    def frames(names: list[str]) -> Frames:
        with translate_read_errors(title):
            try:
                yield from frames_of(projected(names))
            except (GeneratorExit, KeyboardInterrupt):
                _wait_until_free(relation)
                raise

    def empty(names: list[str]) -> pl.DataFrame:
        with translate_read_errors(title):
            return pl.DataFrame(projected(names).limit(0))

    return Stream(title, frames, empty, is_repeatable=False).table(relation.columns, spelling)
