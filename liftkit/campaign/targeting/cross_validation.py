"""A table read for modelling, split so that every score comes from a model that never saw its row."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.panel.panel import CUTOFF, OUTCOME_END
from liftkit.campaign.targeting.cv_intervals import noise_share
from liftkit.campaign.targeting.leakage import find_leaks
from liftkit.campaign.targeting.splits import Split, later_rows, random_folds, times_of
from liftkit.columns.infer import CategoryColumn, TypedColumn
from liftkit.columns.names import Names, are_email_addresses, as_names
from liftkit.columns.outcomes import Classes
from liftkit.columns.value_counts import ValueCounts
from liftkit.data.customers import customer_column, customer_numbers
from liftkit.engine import progress
from liftkit.engine.arrays import Flags, Ints
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.io.table import Table, frame_table
from liftkit.models.base import Model
from liftkit.models.read_training import feature_columns, read_training
from liftkit.models.training_data import Training
from liftkit.notes import collected_notes
from liftkit.phrases import counted
from liftkit.validation import check_count

_PANEL_FEATURE = re.compile(r"recency|frequency|spend|tenure|share_.*", re.DOTALL)
_COMPARED_ROWS, _GLANCE = 2000, 100
_NEARLY_ALL, _FEW_LEVELS, _ROWS_AN_ADDRESS = 0.9, 20, 10
_MOST_FOLDS = 100


@dataclass(frozen=True)
class HeldOut:
    scores: pl.DataFrame
    table: Table  # those, with a column "customer" if any has several rows
    how: str
    noise_share: float
    rows: Ints  # of the study, for each score

    def with_column(self, name: str, by_row: Ints) -> "HeldOut":
        frame = self.table.read(self.table.columns).with_columns(pl.Series(name, by_row[self.rows]))
        return replace(self, table=frame_table(frame, self.table.title, self.table.spelling))

    @property
    def roles(self) -> dict[str, Any]:
        return {name: name if name in self.table.columns else None for name in ("weight", "customer")}


@dataclass(frozen=True)
class CrossValidation:
    table: Table  # in memory
    id: str | None
    list_id: str | None  # the id, or a column named like one
    customer: str | None  # whose rows stay together: that, or else an e-mail address
    time: str | None
    training: Training
    numbers: Ints  # of the rows, in the source
    notes: list[str]
    are_features_named: bool
    leaks: list[str] = field(default_factory=list)  # warnings about features that stay in

    def column(self, name: str) -> pl.Series:
        return self.table.read([name]).to_series()

    def take(self, rows: Ints) -> "CrossValidation":
        frame = self.table.read(self.table.columns)[rows]
        table = frame_table(frame, self.table.title, self.table.spelling)
        return replace(self, table=table, training=self.training.take(rows), numbers=self.numbers[rows])

    def without_leaks(self, events: Flags, seed: int) -> "CrossValidation":
        """Features that the caller named stay in, with a warning. A panel's own come from before its cut-offs."""
        training, notes = self.training, list[str]()
        trusted = [name for name in self.table.columns if _is_panel(self.table) and _PANEL_FEATURE.fullmatch(name)]
        while found := find_leaks(training, events, training.hashes(seed), trusted):  # one may hide another
            reasons = [f"{name!r} looks like a leak: {reason}." for name, reason in found.items()]
            if self.are_features_named:
                doubt = "If it is recorded during or after the campaign, the model will do worse than it shows."
                return replace(self, leaks=[f"{reason} {doubt}" for reason in reasons])
            training, way_out = training.without(found), "If it is known before the campaign, name it in features=."
            if not training.columns:
                raise DataError(f"{' '.join(reasons)} No other feature is left. {way_out}")
            notes += [f"{reason} It is left out. {way_out}" for reason in reasons]
        return replace(self, training=training, notes=notes + self.notes)

    def held_out(
        self, folds: int, seed: int, fit: Callable[[Training], Model], place: int, beside: dict[str, pl.Series]
    ) -> HeldOut:
        """Scores of the rows that can be judged, in the table's order, with those columns."""
        training = self.training
        rows: Ints = np.arange(training.size)
        times = None if self.time is None else times_of(self.column(self.time), self.table.spelling)
        customers = None if self.customer is None else self.column(self.customer)
        repeats, compared = customers is not None and customers.n_unique() < len(customers), None
        if times is None or (_is_panel(self.table) and times.min() == times.max()):
            hashes, last = training.hashes(seed), min(_COMPARED_ROWS, training.size) - 1
            compared = training.take(np.argpartition(hashes, last)[: last + 1])
            pieces = random_folds(training, customers, folds, seed)
            training, rows = training.in_pieces(pieces), pieces.rows
            splits = [
                Split(np.flatnonzero(pieces.folds != fold), np.flatnonzero(pieces.folds == fold))
                for fold in range(folds)
            ]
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
        by_model = []
        for fold, split in enumerate(splits, 1):
            model, test = fit(training.take(split.train)), training.take(split.test)
            progress.begin(f"Scoring fold {fold} of {len(splits)}")
            scores[split.test], fold_of_row[split.test] = model.chances(test.columns, test.size)[place], fold
            if compared is not None:
                by_model.append(model.chances(compared.columns, compared.size)[place])
        labels = {"id": pl.Series(self.numbers) if self.id is None else self.column(self.id)}
        labels |= {} if self.time is None else {"time": self.column(self.time)}
        labels, beside = ({name: each[rows] for name, each in group.items()} for group in (labels, beside))
        weights = {} if training.weights is None else {"weight": training.weights}
        frame = pl.DataFrame({**labels, "fold": fold_of_row, "score": scores, **beside, **weights})
        frame = frame.with_columns(customer=customers[rows]) if repeats and customers is not None else frame
        frame = frame if fold_of_row.all() else frame.filter(pl.col("fold") > 0)
        table = frame_table(frame, "the held-out scores", self.table.spelling)
        share = noise_share(np.array(by_model)) if by_model else 0.0
        return HeldOut(frame.drop("customer", strict=False), table, how, share, rows[fold_of_row > 0])

    def population(self) -> float:
        """How many customers one campaign ranks."""
        size = float(self.latest().class_totals().sum())
        if self.customer is None or _is_panel(self.table):
            return size
        return size * (int(customer_numbers(self.column(self.customer)).max()) + 1) / self.training.size

    def latest(self) -> Training:
        """The rows that one campaign would rank: all of them, or a panel's at its last cut-off."""
        if not _is_panel(self.table):
            return self.training
        cutoffs = times_of(self.column(CUTOFF), self.table.spelling)
        return self.training.take(np.flatnonzero(cutoffs == cutoffs.max()))


def _is_panel(table: Table) -> bool:
    return bool(table.matches(CUTOFF) and table.matches(OUTCOME_END))


def read_study(
    data: Data,
    outcome: str,
    features: Names | None,
    read_classes: Callable[[ValueCounts], Classes],
    *,
    id: str | None,
    time: str | None,
    folds: int,
    others: list[str],
    exclude: Names,
    categorical: Names,
    weight: str | None,
    missing: str,
) -> CrossValidation:
    """`others` are further columns that the caller needs, and that are not features."""
    check_count("folds", folds, 2, optional=False)
    if folds > _MOST_FOLDS:
        raise DataError(f"folds can be at most {_MOST_FOLDS}; got {folds}.")
    named = [outcome, *as_names(id), *as_names(time), *as_names(weight), *others]
    with collected_notes() as notes:
        table = open_table(data, [*named, *as_names(features), *as_names(exclude)])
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
    customer = id or customer_column(table, "auto", apart=named)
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
    named_id, customer = (
        customer,
        customer or next((name for name in loaded.columns if _holds_addresses(loaded, name)), None),
    )
    if features is None:
        members = None if customer is None else customer_numbers(loaded.read([customer]).to_series())
        personal = [each.name for each in training.columns if _names_customers(each, members)]
        training = training.without(personal)
        notes += [f"{name!r} is left out: nearly all of its values belong to one customer each." for name in personal]
    return CrossValidation(
        loaded, id, named_id, customer, time, training, np.arange(training.size), notes, features is not None
    )


def _holds_addresses(table: Table, name: str) -> bool:
    """The customers' own, and not those of a few of the staff."""
    column = table.read([name]).to_series().alias("address")
    return (
        are_email_addresses(ValueCounts(column).glance(_GLANCE))
        and column.n_unique() * _ROWS_AN_ADDRESS > column.count()
    )


def _names_customers(column: TypedColumn, members: Ints | None) -> bool:
    """As a name or an address does. With no customer column, two rows may well be one customer's."""
    if not isinstance(column, CategoryColumn) or len(column.labels.values) <= _FEW_LEVELS:
        return False
    codes = column.labels.codes.astype(np.intp) + 1
    if members is None:
        return bool((np.bincount(codes)[1:] <= 2).mean() > _NEARLY_ALL)
    someone = np.zeros(len(column.labels.values) + 1, np.intp)
    someone[codes] = members
    return bool((np.bincount(codes, members != someone.take(codes))[1:] == 0).mean() > _NEARLY_ALL)
