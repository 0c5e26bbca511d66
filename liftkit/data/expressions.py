"""Evaluating column names, polars expressions and SQL, and finding the tables and columns that a query reads."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from liftkit.columns.dates import names_zone, to_datetimes, to_local_times
from liftkit.columns.factorize import safely_named
from liftkit.columns.infer import NumberColumn, infer_type, read_as_number
from liftkit.columns.names import name_key, named_like_id
from liftkit.columns.numbers import to_numbers
from liftkit.data.dataset import Dataset, Reader
from liftkit.engine.arrays import Floats
from liftkit.engine.partitions import only_part
from liftkit.errors import AmbiguityError, DataError, LimitError
from liftkit.io.duckdb import Database, query_frames
from liftkit.io.table import HEAD_ROWS, Table
from liftkit.messages import Option
from liftkit.phrases import did_you_mean

# This is a column's name, a polars expression, or SQL such as "quantity * price".
Computed: TypeAlias = str | pl.Expr


def columns_in(table: Table, wanted: Computed | None) -> list[str]:
    """Return the columns that must be read to evaluate `wanted`."""
    if wanted is None:
        return []
    if isinstance(wanted, pl.Expr):
        return [table.resolve(name) for name in wanted.meta.root_names()]
    if not isinstance(wanted, str) or table.matches(wanted) or wanted.replace(" ", "").isidentifier():
        return [table.resolve(wanted)]
    try:
        names = _mentioned(table, _as_query(wanted))
    except DataError as error:
        hint = f" Nor is {wanted!r} a column of {table.title}.{did_you_mean(wanted, table.columns)}"
        raise DataError(error.message, hint) from None
    return names or [table.resolve(wanted)]


def _as_query(expression: str) -> str:
    return f"SELECT ({expression}\n) FROM data"


def _mentioned(table: Table, query: str) -> list[str]:
    keys = set(map(name_key, _parse(query).columns))
    return [name for name in table.columns if name_key(name) in keys]


def tables_in(query: str) -> list[str]:
    """Return the names, as written, of the tables that a query reads, sorted. Its own CTEs are not among them."""
    return sorted(set(_parse(query).tables))


def query_tables(
    query: str, tables: Mapping[str, Table], parameters: Mapping[str, object], *, without_rows: bool = False
) -> pl.DataFrame:
    """Run a query, reading only the columns that it may use. `without_rows` tries it on their types alone."""
    frames, faults = {}, list[str]()
    for name, table in tables.items():
        names = table.columns if _parse(query).uses_all_columns else _mentioned(table, query) or table.columns[:1]
        dataset = Dataset(table, names, may_stream=False, allow_empty=True)
        frame = only_part(dataset.map(_type_columns(dataset, names, faults)))
        frames[name] = frame.clear() if without_rows else frame
    with _explain_untyped(faults):
        return query_frames(query, frames, parameters, next((table.parsing.zone for table in tables.values()), None))


def evaluate_expression(
    table: Table, frame: pl.DataFrame, wanted: Computed, role: str, parameters: Mapping[str, object] | None = None
) -> pl.Series:
    """Evaluate `wanted` on a frame that holds its `columns_in`."""
    dataset = Dataset(replace(table.outline(), fetch=lambda _: frame), columns_in(table, wanted), allow_empty=True)
    return expression_reader(dataset, wanted, role, parameters)(frame)


def expression_reader(
    dataset: Dataset, wanted: Computed, role: str, parameters: Mapping[str, object] | None = None
) -> Reader[pl.Series]:
    """Return a function that evaluates `wanted` on one partition. The dataset must hold its `columns_in`."""
    table = dataset.table
    if isinstance(wanted, str) and table.matches(wanted):
        name = table.resolve(wanted)
        return lambda frame: frame.get_column(name)
    if not dataset.is_in_memory and _looks_at_other_rows(wanted):
        raise LimitError(
            Option(role) + f" looks at other rows than its own, and {table.title} is too large to hold at once. "
            "Compute it as a column first."
        )
    faults, zone = list[str](), table.parsing.zone
    typed = _type_columns(dataset, list(dict.fromkeys(columns_in(table, wanted))), faults)

    def compute(frame: pl.DataFrame) -> pl.Series:
        with _explain_untyped(faults):
            if isinstance(wanted, str):
                result = query_frames(_as_query(wanted), {"data": typed(frame)}, parameters, zone)
            else:
                try:
                    result = typed(frame).select(wanted)
                except pl.exceptions.PolarsError as error:
                    raise DataError("Could not compute ", Option(role), f": {str(error).splitlines()[0]}") from error
        if result.shape != (frame.height, 1):
            raise DataError(Option(role), f" must give one value for each row; got {wanted}.")
        return result.to_series().alias(role)

    return compute


def _looks_at_other_rows(wanted: Computed) -> bool:
    if isinstance(wanted, pl.Expr):
        return not wanted.meta.is_row_separable()
    query = _parse(_as_query(wanted))
    return query.has_window or list(map(name_key, query.tables)).count("data") > 1


@contextmanager
def _explain_untyped(faults: list[str]) -> Iterator[None]:
    """If the computation fails, say why a column was left as text, since that is the likely cause."""
    try:
        yield
    except DataError as error:
        if faults:
            raise DataError(faults[0], " The column was left as text. ", error.message) from error
        raise


def _type_columns(dataset: Dataset, names: list[str], faults: list[str]) -> Reader[pl.DataFrame]:
    """Give a text file's numbers and dates their types. The reasons why some stay text are added to `faults`."""
    casts = {name: _cast(dataset, name, faults) if dataset.table.parsing.untyped else None for name in names}
    return lambda frame: pl.DataFrame({name: cast(frame) if cast else frame[name] for name, cast in casts.items()})


def _cast(dataset: Dataset, name: str, faults: list[str]) -> Reader[pl.Series] | None:
    if dataset.empty.get_column(name).dtype != pl.String or named_like_id(name):
        return None
    counts = dataset.profile(name)
    if (column := safely_named(counts.values)).str.contains(r"^\d+[eE]\d+$").any():
        return None
    try:
        found = infer_type(counts, dataset.table.parsing)
    except AmbiguityError:
        raise
    except DataError as error:
        faults.append(error.message)
        return None
    if not isinstance(found, NumberColumn):
        return None
    is_date = found.is_date
    parsing = dataset.date_options(name) if is_date else dataset.number_options(name)
    if is_date and (zone := parsing.zone) and names_zone(column).any():
        return lambda frame: to_local_times(frame.get_column(name), parsing, zone)

    def values(frame: pl.DataFrame) -> Floats:
        column = frame.get_column(name)
        return read_as_number(to_datetimes(column, parsing) if is_date else column, parsing, is_date=is_date).values

    # A column's shapes cannot tell 1.0 from 1.5, or midnight from noon, so that may take a pass.
    first = values(counts.values.to_frame()) if is_date and names_zone(column.head(HEAD_ROWS)).any() else found.values
    is_in_memory = _are_whole(first) and (counts.is_complete or all(dataset.map(values, [name]).collect(_are_whole)))
    if is_date:
        day_type = pl.Date if is_in_memory else pl.Datetime("us")
        return lambda frame: to_datetimes(frame.get_column(name), parsing).cast(day_type)
    number_type = pl.Int64 if is_in_memory else pl.Float64
    return lambda frame: to_numbers(frame.get_column(name), parsing).fill_nan(None).cast(number_type)


def _are_whole(values: Floats) -> bool:
    present = values[~np.isnan(values)]
    return bool((present == np.floor(present)).all() and (np.abs(present) < 2**63).all())


@dataclass
class _ParsedQuery:
    tables: list[str] = field(default_factory=list)  # once for each mention, without the query's own CTEs
    columns: list[str] = field(default_factory=list)  # every name that may be a column's
    uses_all_columns: bool = False  # whether it also reads columns without naming them, as `*` does
    has_window: bool = False


def _syntax_tree(query: str) -> dict[str, Any]:
    """Return duckdb's parse as nested dicts, with lists keyed by index. A long sum is too deep for `json.loads`."""
    sql = "SELECT id, parent, key, atom ->> '$' FROM json_tree(json_serialize_sql(?, skip_empty := true))"
    (root, *_), *rows = Database(spills=False, confined=True).connection.sql(sql, params=[query]).fetchall()
    nodes: dict[int, Any] = {root: {}}
    for number, parent, key, text in rows:
        nodes[number] = nodes[parent][key] = {} if text is None else text
    tree: dict[str, Any] = nodes[root]
    if tree.get("error_type") == "parser":
        raise DataError(f"Could not read the query: {tree['error_message']}.", code="bad_sql")
    if len(tree.get("statements", {})) != 1:
        raise DataError("The query must be one SELECT statement.", code="bad_sql")
    return tree


@lru_cache
def _parse(query: str) -> _ParsedQuery:
    parsed, waiting = _ParsedQuery(), [(_syntax_tree(query), frozenset[str]())]
    while waiting:
        node, ctes = waiting.pop()  # `ctes` are the CTEs that this node can see
        for cte in node.pop("cte_map", {}).get("map", {}).values():
            waiting.append((cte, ctes))
            ctes |= {cte["key"].lower()}
        kind, path = node.get("type"), list(node.get("qualified_name", {}).get("path", {}).values())
        if kind == "RECURSIVE_CTE_NODE":
            ctes |= {node["cte_name"].lower()}
        if kind == "BASE_TABLE" and (len(path) > 1 or path[0].lower() not in ctes):
            parsed.tables.append(path[-1])
        # duckdb parses the `a` of `a.upper()` as a function's schema.
        parsed.columns += [*node.get("column_names", {}).values(), *node.get("using_columns", {}).values(), *path[:-1]]
        is_implicit = node.get("ref_type") == "NATURAL" or "column_name_alias" in node
        parsed.uses_all_columns |= is_implicit or kind in ("STAR", "POSITIONAL_REFERENCE", "PIVOT")
        parsed.has_window |= node.get("class") == "WINDOW"
        waiting.extend((child, ctes) for child in node.values() if isinstance(child, dict))
    return parsed
