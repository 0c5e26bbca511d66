"""The rows that a model learns from, read and checked once for every kind of model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from liftkit.data.columns import row_weights
from liftkit.data.kinds import LeftOut, NumberColumn, TypedColumn, read_column
from liftkit.data.outcomes import Classes
from liftkit.data.sources import Data, open_table
from liftkit.data.table import Table, as_names
from liftkit.errors import DataError, counted, listed
from liftkit.models.encoding.formulas import Formula, parse, plain
from liftkit.runtime import progress
from liftkit.runtime.arrays import Array, Flags, Floats, Ints
from liftkit.runtime.threads import run_all
from liftkit.stats.checks import check_choice
from liftkit.stats.folds import Folds, dealt, row_hashes
from liftkit.stats.log_odds import logit

Names: TypeAlias = str | Sequence[str]


@dataclass(frozen=True)
class Training:
    outcome: str
    weight: str | None
    missing: str
    formulas: list[Formula]
    columns: list[TypedColumn]
    classes: Classes
    weights: Floats | None
    notes: list[str]

    @property
    def size(self) -> int:
        return len(self.classes.codes)

    def class_totals(self) -> Floats:
        return np.bincount(self.classes.codes, self.weights, len(self.classes.names)).astype(np.float64)

    def take(self, rows: Ints) -> "Training":
        return replace(
            self,
            columns=run_all(lambda column: column.take(rows), self.columns),
            classes=replace(self.classes, codes=self.classes.codes.take(rows)),
            weights=None if self.weights is None else self.weights.take(rows),
        )

    def hashes(self, seed: int) -> Ints:
        """A random number for each row, which follows from what the row holds."""
        weights = [] if self.weights is None else [self.weights]
        return row_hashes([self.classes.codes, *self._feature_values(), *weights], self.size, seed)

    def _feature_values(self) -> list[Array]:
        return [each.values if isinstance(each, NumberColumn) else each.labels.codes for each in self.columns]

    def folds(self, count: int, seed: int) -> Folds:
        """Each has its share of every class.

        In a table of counts, holding out a cell's events would leave only its non-events to learn from. So a weighted
        row whose features recur with another outcome is split at random. Others, perhaps sampled customers, stay whole.
        """
        hashes, classes = self.hashes(seed), self.classes.codes
        whole = Folds(np.arange(self.size), self.weights, dealt(hashes, classes, count))
        if self.weights is None or self.weights.max() < 2:
            return whole
        cells = pl.DataFrame({"cell": row_hashes(self._feature_values(), self.size, seed), "class": classes})
        is_mixed = cells.select(pl.col("class").min().over("cell") != pl.col("class").max().over("cell")).to_series()
        return whole.with_split(np.flatnonzero(is_mixed.to_numpy() & (self.weights >= 2)), hashes, count, seed)

    def in_pieces(self, folds: Folds) -> "Training":
        return (
            self
            if len(folds.rows) == self.size and folds.weights is self.weights
            else replace(self.take(folds.rows), weights=folds.weights)
        )

    def usable(self) -> "Training":
        """Without the rows that weigh nothing, or that `missing` leaves out."""
        kept, notes = usable_rows(self.columns, self.weights, self.missing, self.size)
        if not notes:
            return self
        left = replace(self.take(np.flatnonzero(kept)), notes=self.notes + notes)
        totals = left.class_totals()
        if not totals.all():
            lacks = f"no {self.classes.names[np.argmin(totals)]!r}" if len(totals) > 2 else "fewer than two classes"
            raise DataError(f"The outcome {self.outcome!r} has {lacks} in the rows left. {' '.join(notes)}")
        return left

    def event_note(self) -> str:
        return f"The model gives the probability that {self.outcome!r} is {self.classes.names[1]!r}."

    def shift_to(self, base_rate: float | None) -> tuple[float, list[str]]:
        """What takes log odds from these rows' event rate to the population's."""
        if base_rate is None:
            return 0.0, []
        others, events = self.class_totals()
        shift = logit(base_rate) - float(np.log(events / others))
        return shift, [f"The intercept is shifted by {shift:.4g}, to a base rate of {base_rate:g}."]


def usable_rows(columns: list[TypedColumn], weights: Floats | None, missing: str, rows: int) -> tuple[Flags, list[str]]:
    """With no notes, all are."""
    kept, notes, with_nulls = np.ones(rows, bool), [], []
    for column in columns if missing == "drop" else []:
        if (nulls := column.nulls()).any():
            kept &= ~nulls
            with_nulls.append(column.name)
    if with_nulls:
        notes.append(f"{counted(np.count_nonzero(~kept), 'row')} left out for a null in {listed(with_nulls)}.")
    if weights is not None and not weights.all():
        kept &= weights > 0
        notes.append(f"{counted(np.count_nonzero(weights == 0), 'row')} left out for a weight of zero.")
    return kept, notes


def read_training(
    data: Data,
    outcome: str,
    features: Names | None,
    read_classes: Callable[[pl.Series], Classes],
    *,
    exclude: Names,
    categorical: Names,
    weight: str | None,
    missing: str,
) -> Training:
    """Every row, whether or not it is `usable`. Rows that are already read, such as a fold, pass straight through."""
    if isinstance(data, Training):
        return data
    check_choice("missing", missing, ("keep", "drop"))
    table = open_table(data, [outcome, *as_names(features), *as_names(weight), *as_names(exclude)])
    roles = [table.resolve(name) for name in [outcome, *([] if weight is None else [weight])]]
    formulas = _formulas(table, features, roles, as_names(exclude))
    names = list(dict.fromkeys(name for formula in formulas for name in formula.columns))
    categories = {table.resolve(name) for name in as_names(categorical)}
    if unused := sorted(categories - set(names)):
        raise DataError(f"categorical= names {listed(unused)}, which is not among the features. Add or remove it.")

    frame = table.read([*roles, *names])
    progress.begin("Encoding features")
    classes = read_classes(frame.get_column(roles[0]))
    weights = None if weight is None else row_weights(frame.get_column(roles[1]), table.spelling)
    found = run_all(
        lambda name: read_column(
            frame.get_column(name), table.spelling, categorical=name in categories, optional=features is None
        ),
        names,
    )
    columns = [column for column in found if not isinstance(column, LeftOut)]
    left_out = {column.name: column.reason for column in found if isinstance(column, LeftOut)}
    notes = classes.notes + [f"{name!r} is left out: {reason}." for name, reason in left_out.items()]
    notes += [note for column in columns for note in column.notes]
    formulas = [formula for formula in formulas if formula.columns[0] not in left_out]
    return Training(roles[0], None if weight is None else roles[1], missing, formulas, columns, classes, weights, notes)


def feature_columns(table: Table, features: Names | None) -> list[str]:
    return (
        table.columns
        if features is None
        else [name for text in as_names(features) for name in parse(text, table).columns]
    )


def _formulas(table: Table, features: Names | None, roles: list[str], exclude: list[str]) -> list[Formula]:
    left_out = {table.resolve(name) for name in exclude}
    if features is None:
        return [plain(name) for name in table.columns if name not in left_out and name not in roles]
    formulas = list(dict.fromkeys(parse(text, table) for text in as_names(features)))
    if any(roles[0] in formula.columns for formula in formulas):
        raise DataError(f"{roles[0]!r} is the outcome, so it cannot also be a feature. Take it out of features.")
    return [formula for formula in formulas if left_out.isdisjoint(formula.columns)]
