"""Suppression lists: reads the `exclude` argument of `select`, and finds the customers who must not be contacted."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from liftkit.columns.labels import id_text
from liftkit.columns.outcomes import flags_of
from liftkit.data.expressions import Computed, columns_in, evaluate_expression
from liftkit.engine.arrays import Flags
from liftkit.errors import DataError
from liftkit.io.dataframes import is_one_column, to_series
from liftkit.io.file_source import FileSource
from liftkit.io.source import as_source, open_table
from liftkit.io.table import Table
from liftkit.messages import Option
from liftkit.notes import note
from liftkit.phrases import counted, listed

_FEW = 20  # a longer list holds ids, even if one reads like a column's name
FILE_NAME = re.compile(r"(?i).*\.(csv|tsv|txt|parquet|pq|xlsx?|jsonl?|ndjson)(\.gz)?")


def _is_table(value: object) -> bool:
    return isinstance(value, FileSource | Table | os.PathLike | Mapping | pl.LazyFrame) or hasattr(value, "columns")


def _as_list(table: Table, exclude: Any) -> Sequence[Any]:
    if isinstance(exclude, str):
        return [exclude if table.matches(exclude) else as_source(exclude)]
    is_list = isinstance(exclude, list | tuple)
    if is_list or (isinstance(exclude, Iterable) and not (_is_table(exclude) or is_one_column(exclude))):
        return list(exclude)
    return [] if exclude is None else [exclude]


class Exclusions:
    """Takes ids, tables or files of ids, and the table's own yes/no columns or expressions, singly or in a list."""

    def __init__(self, table: Table, id: str | None, exclude: Any) -> None:
        self._table, self._id = table, id
        self._flags: list[Computed] = []
        self._lists: list[Any] = []
        ids, several = [], _as_list(table, exclude)
        for each in several:
            if isinstance(each, pl.Expr) or (isinstance(each, str) and len(several) < _FEW and table.matches(each)):
                self._flags.append(each)
            elif _is_table(each) or is_one_column(each) or (isinstance(each, str) and FILE_NAME.fullmatch(each)):
                self._lists.append(each)
            else:
                ids.append(each)
        if ids:
            self._lists.append(ids)
        self.columns = [name for flag in self._flags for name in columns_in(table, flag)]

    def among(self, frame: pl.DataFrame, keys: pl.Series) -> tuple[Flags, list[str]]:
        """Returns a flag for each row that is excluded, and any notes."""
        is_excluded, notes = np.zeros(len(keys), bool), list[str]()
        for flag in self._flags:
            is_excluded |= flags_of(evaluate_expression(self._table, frame, flag, "exclude"), "exclude")
        for each in self._lists:
            for ids in [to_series("exclude", each)] if is_one_column(each) else self._read(each):
                is_excluded |= self._matches(ids, keys, notes)
        return is_excluded, notes

    def _matches(self, ids: pl.Series, keys: pl.Series, notes: list[str]) -> Flags:
        if ids.dtype == pl.Boolean:
            if len(ids) != len(keys):
                rows = counted(len(keys), "row")
                raise DataError(Option("exclude"), f" has {len(ids):,} true or false values for {rows}.")
            return flags_of(ids, "exclude")
        if self._id is None:
            example = Option("id", "customer_id")
            raise DataError(Option("exclude"), " lists ids, so name the column that holds them, as in ", example, ".")
        banned = id_text(ids).drop_nulls()
        is_excluded = keys.is_in(banned.implode())
        # A list that went through a spreadsheet loses leading zeros, and addresses change case. Whoever asked not to
        # be contacted must stay off the list all the same.
        unmatched = _loose_form(banned.filter(~banned.is_in(keys.implode())))
        if len(unmatched) and (is_near := _loose_form(keys).is_in(unmatched.implode()) & ~is_excluded).any():
            is_excluded |= is_near
            count, example = counted(is_near.sum(), "customer"), keys.filter(is_near)[0]
            text = f"{count} excluded by an id that differs only in case or zeros, such as {example!r}."
            notes.append(note("excluded_by_near_id", text, columns=[self._id]))
        if len(banned) and not is_excluded.any():
            text = f"None of {counted(len(banned), 'id')} to exclude is in {self._id!r}."
            notes.append(note("nobody_excluded", text, " Check that they are of one kind.", columns=[self._id]))
        return is_excluded.to_numpy()

    def _read(self, data: Any) -> list[pl.Series]:
        source = as_source(data)
        parts = [data] if source is None else [replace(source, path=str(file)) for file in source.files()]
        return [self._ids_in(part, is_file=source is not None) for part in parts]

    def _ids_in(self, data: Any, *, is_file: bool) -> pl.Series:
        name, table = self._id or "id", open_table(data)
        if not table.matches(name) and {"id", "rank", "arm"} <= set(table.columns):  # a list that `select` wrote
            name = "id"
        if table.matches(name) or len(table.columns) != 1:
            table = open_table(data, [name])
            if not table.matches(name):
                text = f"The exclusions in {table.title} need a column {name!r}, and have {listed(table.columns, 10)}."
                raise DataError(text, columns=[name])
            return table.read([name], allow_empty=True).to_series()
        ids = table.read(table.columns, allow_empty=True).to_series()
        if is_file or table.parsing.untyped:  # a list with no header has its first id in the header's place
            return pl.concat([pl.Series(ids.name, [ids.name]), id_text(ids).alias(ids.name)])
        return ids


def _loose_form(keys: pl.Series) -> pl.Series:
    return keys.str.to_lowercase().str.replace(r"^0+(\d+)$", "$1")
