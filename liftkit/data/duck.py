"""Connections to duckdb, and its relations as tables."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import duckdb
import polars as pl

from liftkit.data.table import Spelling, Table
from liftkit.errors import DataError
from liftkit.runtime.scratch import Scratch


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class _ArrowStream:
    """Shows duckdb a polars frame without needing pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


class Database:
    """A connection that downloads nothing, prints nothing and spills only into its own scratch folder."""

    def __init__(self, file: Path | None = None) -> None:
        self.scratch = Scratch()
        self.connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": str(self.scratch.path)}
        )
        self.connection.execute("SET enable_progress_bar = false")
        # Text then arrives in polars' own layout, and is not converted again.
        self.connection.execute("SET arrow_output_version = '1.4'; SET produce_arrow_string_view = true")
        if file is not None:
            self.connection.execute("ATTACH ? AS source_file (READ_ONLY)", [str(file)])
            self.connection.execute("USE source_file")

    def show(self, name: str, frame: pl.DataFrame) -> None:
        self.connection.register(name, _ArrowStream(frame))

    def select(self, sql: str, parameters: Mapping[str, object] | None = None) -> duckdb.DuckDBPyRelation:
        """`$name` in the query is bound to that parameter's value."""
        statements, parameters = self.connection.extract_statements(sql), parameters or {}
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise DataError("The query must be one SELECT statement.")
        if unset := sorted(statements[0].named_parameters - set(parameters)):
            raise DataError(f"The query uses the parameter ${unset[0]}, which has no value.")
        relation = self.connection.sql(
            sql, params={name: parameters[name] for name in statements[0].named_parameters} or None
        )
        # As a subquery, a second `count` is renamed `count_1`.
        if len(set(relation.columns)) < len(relation.columns):
            return cast(duckdb.DuckDBPyRelation, relation.query("result", "FROM result"))
        return relation


def query_frames(
    sql: str, frames: dict[str, pl.DataFrame], parameters: Mapping[str, object] | None = None
) -> pl.DataFrame:
    database = Database()
    with reading("the query"):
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


@contextmanager
def reading(title: str) -> Iterator[None]:
    """Turn what duckdb and the system raise while reading into a `DataError`."""
    try:
        yield
    except (duckdb.Error, pl.exceptions.ComputeError, OSError, EOFError, zlib.error) as error:
        cause = str(error).split("\nPossible ")[0].split("\n\n")[0].strip()
        raise DataError(f"Could not read {title}: {' '.join(cause[:500].splitlines())}") from error
    except RuntimeError as error:
        if "interrupted" in str(error).lower():  # how duckdb reports Ctrl-C
            raise KeyboardInterrupt from None
        raise


@dataclass(frozen=True)
class _Projection:
    relation: duckdb.DuckDBPyRelation
    title: str
    database: Database | None  # held so that it outlives the relation

    def __call__(self, names: list[str]) -> pl.DataFrame:
        with reading(self.title):
            return pl.DataFrame(self.relation.project(", ".join(map(quoted, names))))


def relation_table(
    relation: duckdb.DuckDBPyRelation,
    title: str,
    spelling: Spelling | None = None,
    database: Database | None = None,
) -> Table:
    return Table(title, relation.columns, _Projection(relation, title, database), spelling or Spelling())
