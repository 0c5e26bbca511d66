"""Splitting rows for cross-validation: random folds that keep a customer's rows together, or periods of time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.columns.dates import to_days
from liftkit.columns.infer import NumberColumn, read_column
from liftkit.columns.parse_options import ParseOptions
from liftkit.data.customers import customer_numbers
from liftkit.engine.arrays import Floats, Ints
from liftkit.errors import DataError
from liftkit.messages import Option, PythonAdvice
from liftkit.models.training_data import TrainingData
from liftkit.phrases import counted
from liftkit.stats.folds import Folds, assign_folds


@dataclass(frozen=True)
class Split:
    train: Ints
    test: Ints


def random_folds(training: TrainingData, customers: pl.Series | None, count: int, seed: int) -> Folds:
    """Stratified folds: each fold has its share of every class, and a customer's rows are all in one fold."""
    if customers is None:
        folds = training.make_folds(count, seed)
    else:
        hashes, classes, members = training.hashes(seed), training.classes.codes, customer_numbers(customers)
        if members.max() + 1 < len(members):
            by_member, classes = np.zeros(members.max() + 1, np.uint64), np.zeros(members.max() + 1, np.uint8)
            np.add.at(by_member, members, hashes)
            np.maximum.at(classes, members, training.classes.codes)
            hashes = by_member
        folds = Folds(np.arange(training.size), training.weights, assign_folds(hashes, classes, count).take(members))
    rarest, reached = folds.fewest_folds(training.classes.codes)
    if training.amounts is not None:  # an amount need never be 0
        rarest, reached = 1, len(np.unique(folds.folds[training.classes.codes[folds.rows] == 1]))
    if reached < count:
        fault = f"{training.outcome!r} is {training.classes.names[rarest]!r} for too few customers for {count} folds"
        advice = "Gather more rows, or pass fewer " + Option("folds") + "."
        raise DataError(f"{fault}: they reach {reached}. ", advice, code="too_few_events", columns=[training.outcome])
    return folds


def times_of(column: pl.Series, parsing: ParseOptions) -> Floats:
    """Read a time column as numbers. It may hold dates, months such as 2025-03, or numbers that rise with time."""
    name, found = column.name, read_column(column, parsing, categorical=False, optional=False)
    if not isinstance(found, NumberColumn) and column.cast(pl.String).str.contains(r"^\s*\d{4}-\d\d\s*$").all():
        first_days = column.cast(pl.String).str.strip_chars() + "-01"
        found = NumberColumn(name, to_days(first_days, parsing).to_numpy())
    if not isinstance(found, NumberColumn):
        raise DataError(f"{name!r} holds {column[0]!r}, and a time needs dates or numbers. Convert it.", columns=[name])
    if nulls := np.count_nonzero(found.nulls()):
        fault = f"The time {name!r} is null in {counted(nulls, 'row')}, which cannot be put in order. Fill it in, or "
        raise DataError(fault, PythonAdvice(f"pass data.drop_nulls({name!r})"), ".", columns=[name])
    return found.values.astype(np.float64)


def time_splits(training: TrainingData, times: Floats, outcome_ends: Floats | None, folds: int) -> list[Split]:
    """Split by time. Each period is scored by a model trained only on outcomes that were known before it began."""
    in_order = np.sort(times)
    starts = np.unique(in_order)[1:]
    if len(starts) > folds:
        quantiles = np.unique(in_order[np.arange(1, folds + 1) * len(times) // (folds + 1)])
        starts = quantiles[quantiles > in_order[0]] if quantiles[-1] > in_order[0] else starts[:1]
    splits = []
    for start, stop in zip(starts, [*starts[1:], np.inf], strict=True):
        is_known = times < start if outcome_ends is None else (times < start) & (outcome_ends <= start)
        counts = np.bincount(training.classes.codes[is_known], minlength=len(training.classes.names))
        if counts[training.needed_classes].all():
            splits.append(Split(np.flatnonzero(is_known), np.flatnonzero((times >= start) & (times < stop))))
    if not splits:
        raise DataError(
            "No period can be tested, because none has known outcomes of every class before it. Add an earlier period; "
            "in a panel, a cut-off at least one horizon before the last."
        )
    return splits
