"""A table read for modelling, split so that every score comes from a model that never saw its row."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftkit.campaign.panel import CUTOFF, OUTCOME_END
from liftkit.campaign.splits import Split, later_rows, random_folds, times_of
from liftkit.data.sources.opening import Data, open_table
from liftkit.data.table import Names, Table, as_names, frame_table
from liftkit.data.values.outcomes import Classes
from liftkit.data.values.tallies import Tally
from liftkit.errors import DataError, counted
from liftkit.models.model import Model
from liftkit.models.reading import feature_columns, read_training
from liftkit.models.training import Training
from liftkit.runtime import progress
from liftkit.runtime.arrays import Ints
from liftkit.stats.checks import check_count

_CUSTOMER_ID = re.compile(
    r"(?i)(cust|customer|client|user|member|account|household|subscriber)[\W_]*(id|no|nr|num|number|key|code)|(고객|회원)\s*(번호|id)"
)
_MOST_FOLDS = 100


@dataclass(frozen=True)
class Study:
    table: Table  # in memory
    id: str | None
    customer: str | None  # whose rows stay together: the id, or a column named like one
    time: str | None
    training: Training
    numbers: Ints  # of the rows, in the source
    notes: list[str]

    def column(self, name: str) -> pl.Series:
        return self.table.read([name]).to_series()

    def take(self, rows: Ints) -> "Study":
        frame = self.table.read(self.table.columns)[rows]
        table = frame_table(frame, self.table.title, self.table.spelling)
        return replace(self, table=table, training=self.training.take(rows), numbers=self.numbers[rows])

    def held_out(
        self, folds: int, seed: int, fit: Callable[[Training], Model], place: int, beside: dict[str, pl.Series]
    ) -> tuple[pl.DataFrame, str]:
        """Scores of the rows that can be judged, in the table's order, with those columns; and how they were made."""
        training = self.training
        rows: Ints = np.arange(training.size)
        times = None if self.time is None else times_of(self.column(self.time), self.table.spelling)
        if times is None or (_is_panel(self.table) and times.min() == times.max()):
            customers = None if self.customer is None else self.column(self.customer)
            pieces = random_folds(training, customers, folds, seed)
            training, rows = training.in_pieces(pieces), pieces.rows
            splits = [
                Split(np.flatnonzero(pieces.folds != fold), np.flatnonzero(pieces.folds == fold))
                for fold in range(folds)
            ]
            repeats = customers is not None and customers.n_unique() < len(customers)
            together = f", each {self.customer!r} in one" if repeats else ""
            how = f"Results are out of sample: {folds} folds{together}."
        else:
            ends = times_of(self.column(OUTCOME_END), self.table.spelling) if self.table.matches(OUTCOME_END) else None
            splits = later_rows(training, times, ends, folds)
            how = (
                f"Results are out of time: the last {counted(sum(len(each.test) for each in splits), 'row')} by "
                f"{self.time!r}, in {counted(len(splits), 'period')}, each scored by a model of outcomes "
                "settled before it."
            )

        scores, fold_of_row = np.full(training.size, np.nan), np.zeros(training.size, np.int64)
        for fold, split in enumerate(splits, 1):
            model, test = fit(training.take(split.train)), training.take(split.test)
            progress.begin(f"Scoring fold {fold} of {len(splits)}")
            scores[split.test], fold_of_row[split.test] = model.chances(test.columns, test.size)[place], fold
        labels = {"id": pl.Series(self.numbers) if self.id is None else self.column(self.id)}
        labels |= {} if self.time is None else {"time": self.column(self.time)}
        labels, beside = ({name: each[rows] for name, each in group.items()} for group in (labels, beside))
        weights = {} if training.weights is None else {"weight": training.weights}
        frame = pl.DataFrame({**labels, "fold": fold_of_row, "score": scores, **beside, **weights})
        return (frame if fold_of_row.all() else frame.filter(pl.col("fold") > 0)), how

    def population(self) -> float:
        """How many customers one campaign ranks: all rows, or a panel's at its last cut-off."""
        weights = np.ones(self.training.size) if self.training.weights is None else self.training.weights
        if not _is_panel(self.table):
            return float(weights.sum())
        cutoffs = times_of(self.column(CUTOFF), self.table.spelling)
        return float(weights[cutoffs == cutoffs.max()].sum())


def _is_panel(table: Table) -> bool:
    return bool(table.matches(CUTOFF) and table.matches(OUTCOME_END))


def read_study(
    data: Data,
    outcome: str,
    features: Names | None,
    read_classes: Callable[[Tally], Classes],
    *,
    id: str | None,
    time: str | None,
    folds: int,
    others: list[str],
    exclude: Names,
    categorical: Names,
    weight: str | None,
    missing: str,
) -> Study:
    """`others` are further columns that the caller needs, and that are not features."""
    check_count("folds", folds, 2, optional=False)
    if folds > _MOST_FOLDS:
        raise DataError(f"folds can be at most {_MOST_FOLDS}; got {folds}.")
    named = [outcome, *as_names(id), *as_names(time), *as_names(weight), *others]
    table, notes = open_table(data, [*named, *as_names(features), *as_names(exclude)]), []
    apart = [table.resolve(name) for name in others]
    if _is_panel(table):
        if time is not None and table.resolve(time) != table.resolve(CUTOFF):
            raise DataError(f"A panel is judged by its {CUTOFF!r}, which keeps later outcomes out. Leave out time.")
        time = CUTOFF
        apart += [table.resolve(CUTOFF), table.resolve(OUTCOME_END)]
        if id is None and table.columns.index(table.resolve(CUTOFF)) == 1:
            id = table.columns[0]
    id, time = (None if name is None else table.resolve(name) for name in (id, time))
    wanted = feature_columns(table, features)
    customer = id or next((name for name in table.columns if _CUSTOMER_ID.fullmatch(name.strip())), None)
    apart += [*as_names(time), *as_names(customer if id or features is None else None)]
    if features is not None and (both := [name for name in wanted if name in apart]):
        raise DataError(f"{both[0]!r} has another part to play here, so it cannot also be a feature. Take it out.")
    if id is None and customer is not None and features is None:
        notes.append(f"{customer!r} is left out: it looks like an identifier.")

    excluded = {table.resolve(name) for name in as_names(exclude)}
    if features is None:
        wanted = [name for name in wanted if name not in excluded]
    names = [*map(table.resolve, named), *apart, *as_names(customer), *wanted]
    loaded = frame_table(table.read([name for name in table.columns if name in names]), table.title, table.spelling)
    left_out = [name for name in loaded.columns if name in apart or name in excluded]
    training = read_training(
        loaded,
        outcome,
        features,
        read_classes,
        exclude=left_out,
        categorical=categorical,
        weight=weight,
        missing=missing,
    ).whole()
    return Study(loaded, id, customer, time, training, np.arange(training.size), notes)
