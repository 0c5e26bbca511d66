"""Customers who must not be contacted."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from liftkit.data.expressions import columns_in, computed
from liftkit.data.frames import is_one_column, to_series
from liftkit.data.labels import as_text, tidied
from liftkit.data.outcomes import flags_of
from liftkit.data.sources import as_source, open_table
from liftkit.data.table import Table
from liftkit.errors import DataError, counted, listed
from liftkit.runtime.arrays import Flags


class Exclusions:
    """From a yes/no column or expression of the table, or from ids: a list, a table or a file."""

    def __init__(self, table: Table, id: str, exclude: object) -> None:
        self._table, self._id, self._exclude = table, id, exclude
        self._flag = (
            exclude if isinstance(exclude, pl.Expr) or (isinstance(exclude, str) and table.matches(exclude)) else None
        )
        self.columns = columns_in(table, self._flag)

    def among(self, frame: pl.DataFrame, keys: pl.Series) -> tuple[Flags, list[str]]:
        """Which rows are excluded, and notes."""
        if self._flag is not None:
            return flags_of(computed(self._table, frame, self._flag, "exclude"), "exclude"), []
        if self._exclude is None:
            return np.zeros(len(keys), bool), []
        banned = tidied(as_text(self._ids())).drop_nulls()
        is_excluded, notes = keys.is_in(banned.implode()), []
        # A list that went through a spreadsheet loses leading zeros, and addresses change case. Whoever asked not to
        # be contacted must stay off the list all the same.
        unmatched = banned.filter(~banned.is_in(keys.implode()))
        if len(unmatched) and (is_near := _loosely(keys).is_in(_loosely(unmatched).implode()) & ~is_excluded).any():
            is_excluded |= is_near
            notes.append(
                f"{counted(is_near.sum(), 'customer')} excluded by an id that differs only in case or zeros, such as "
                f"{keys.filter(is_near)[0]!r}."
            )
        if len(banned) and not is_excluded.any():
            notes.append(
                f"None of the ids to exclude ({listed(banned, 3)}) is in {self._id!r}. Check that they are of one kind."
            )
        return is_excluded.to_numpy(), notes

    def _ids(self) -> pl.Series:
        exclude = list(self._exclude) if isinstance(self._exclude, set | frozenset | range) else self._exclude
        if is_one_column(exclude) and not isinstance(exclude, Mapping):
            return to_series("exclude", exclude)
        table = open_table(exclude)
        name = next((each for each in (self._id, "id") if table.matches(each)), None)
        if name is None and len(table.columns) > 1:
            table, name = open_table(exclude, [self._id]), self._id
        if name is None and not table.columns:
            raise DataError(f"The exclusions in {table.title} are empty, without even a header. Check the export.")
        ids = table.read([name or table.columns[0]], allow_empty=True).to_series()
        if name is None and as_source(exclude):  # a bare list of ids has its first where a header would be
            return pl.concat([pl.Series(ids.name, [ids.name]), as_text(ids)])
        return ids


def _loosely(keys: pl.Series) -> pl.Series:
    return keys.str.to_lowercase().str.replace(r"^0*(\d+)(?:\.0+)?$", "$1")
