"""Training data, in memory or in partitions: dropping unusable rows, scaling weights, and assigning folds."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftkit.columns.infer import NumberColumn, TypedColumn
from liftkit.columns.outcomes import Classes
from liftkit.engine.arrays import Array, Flags, Floats, Ints
from liftkit.engine.parallel import run_all
from liftkit.engine.partitions import InMemory, Partitioned, keys_of, only_part, rows_by_key
from liftkit.errors import DataError, LimitError
from liftkit.models.features.formula import Formula
from liftkit.notes import note
from liftkit.phrases import counted, listed
from liftkit.stats.design_effect import WeightSummary
from liftkit.stats.folds import Folds, assign_folds, row_hashes
from liftkit.stats.logit import logit


@dataclass(frozen=True)
class TrainingData:
    outcome: str
    weight: str | None
    missing: str
    formulas: list[Formula]
    columns: list[TypedColumn]
    classes: Classes
    weights: Floats | None
    notes: list[str]
    cv_folds: Folds | None = None  # set when a penalty is chosen by cross-validation
    shares: Collection[str] = ()  # a panel's shares, unless the caller named the features
    amounts: Floats | None = None  # for a model of money: what each event brought in, and 0 for the other rows
    repeats: float = 1.0  # how many rows are worth one independent row, where a customer's rows repeat each other

    @staticmethod
    def joined(parts: list["TrainingData"]) -> "TrainingData":
        first = parts[0]
        arrays = (np.concatenate(each) for each in zip(*(part._feature_values() for part in parts), strict=True))
        return replace(
            first,
            columns=[column.with_values(each) for column, each in zip(first.columns, arrays, strict=True)],
            classes=replace(first.classes, codes=np.concatenate([part.classes.codes for part in parts])),
            weights=None if first.weights is None else np.concatenate([np.asarray(part.weights) for part in parts]),
            amounts=None if first.amounts is None else np.concatenate([np.asarray(part.amounts) for part in parts]),
        )

    @property
    def needed_classes(self) -> slice:
        """The classes that a fit cannot do without. An amount need never be 0."""
        return slice(0 if self.amounts is None else 1, None)

    @property
    def size(self) -> int:
        return len(self.classes.codes)

    def row_weights(self) -> Floats:
        return np.ones(self.size) if self.weights is None else self.weights

    def repeats_of(self, customers: Ints) -> float:
        """The design effect of rows that have the same customer and the same features, since their outcomes agree."""
        cells = np.unique(row_hashes([customers, *self._feature_values()], self.size, 0), return_inverse=True)[1]
        weights = self.row_weights()
        moves = weights * (self.classes.codes - np.average(self.classes.codes, weights=weights))
        return float((np.bincount(cells, moves) ** 2).sum() / (moves @ moves)) if moves.any() else 1.0

    def class_totals(self) -> Floats:
        return np.bincount(self.classes.codes, self.weights, len(self.classes.names)).astype(np.float64)

    def take(self, rows: Ints) -> "TrainingData":
        return replace(
            self,
            columns=run_all(lambda column: column.take(rows), self.columns),
            classes=replace(self.classes, codes=self.classes.codes.take(rows)),
            weights=None if self.weights is None else self.weights.take(rows),
            amounts=None if self.amounts is None else self.amounts.take(rows),
        )

    def without(self, names: Collection[str]) -> "TrainingData":
        formulas = [formula for formula in self.formulas if not any(name in names for name in formula.columns)]
        return replace(self, formulas=formulas, columns=[each for each in self.columns if each.name not in names])

    def hashes(self, seed: int) -> Ints:
        """A random number for each row. It depends on the row's values, and not on its position."""
        others = [each for each in (self.weights, self.amounts) if each is not None]
        return row_hashes([self.classes.codes, *self._feature_values(), *others], self.size, seed)

    def _feature_values(self) -> list[Array]:
        return [each.values if isinstance(each, NumberColumn) else each.labels.codes for each in self.columns]

    def labelled(self, kinds: list[TypedColumn]) -> list[TypedColumn]:
        """These rows' columns with the labels of `kinds`. A partition of a large table holds only their codes."""
        return [kind.with_values(values) for kind, values in zip(kinds, self._feature_values(), strict=True)]

    def make_folds(self, count: int, seed: int) -> Folds:
        """Stratified folds: each fold has its share of every class.

        In a table of counts, holding out a cell's events would leave only its non-events to learn from. So a row's
        count is split at random if its features recur with another outcome. Other rows, and rows with sampling weights,
        stay in one fold.
        """
        hashes, classes = self.hashes(seed), self.classes.codes
        whole = Folds(np.arange(self.size), self.weights, assign_folds(hashes, classes, count))
        if self.weights is None or self.weights.max() < 2 or WeightSummary.of(self.weights).are_sampling:
            return whole
        cells = pl.DataFrame({"cell": row_hashes(self._feature_values(), self.size, seed), "class": classes})
        is_mixed = cells.select(pl.col("class").min().over("cell") != pl.col("class").max().over("cell")).to_series()
        return whole.with_split(np.flatnonzero(is_mixed.to_numpy() & (self.weights >= 2)), hashes, count, seed)

    def split_rows(self, folds: Folds) -> "TrainingData":
        """These rows, with each one that `folds` splits replaced by its pieces."""
        is_unsplit = len(folds.rows) == self.size and folds.weights is self.weights
        return self if is_unsplit else replace(self.take(folds.rows), weights=folds.weights)

    def event_meaning(self) -> str:
        return f"The model gives the probability that {self.outcome!r} is {self.classes.names[1]!r}."

    def model_notes(self, meaning: str, *from_fit: str) -> list[str]:
        """All of a model's notes: what its score means, how its rows were read, and what the fit found."""
        return [note("score_meaning", meaning, columns=[self.outcome]), *self.notes, *from_fit]


def base_rate_shift(base_rate: float | None, class_totals: Floats) -> tuple[float, list[str]]:
    """The amount to add to the log odds to move from the rows' event rate to the population's, and a note."""
    if base_rate is None:
        return 0.0, []
    others, events = class_totals
    shift = logit(base_rate) - float(np.log(events / others))
    return shift, [note("base_rate", f"The intercept is shifted by {shift:.4g}, to a base rate of {base_rate:g}.")]


def usable_rows(columns: list[TypedColumn], weights: Floats | None, missing: str, rows: int) -> tuple[Flags, Ints]:
    """Which rows are kept, and how many are not: for nulls in each column, for any null, and for a weight of zero."""
    is_kept, counts = np.ones(rows, bool), np.zeros(len(columns) + 2, np.int64)
    for place, column in enumerate(columns if missing == "drop" else []):
        nulls = column.nulls()
        is_kept &= ~nulls
        counts[place] = np.count_nonzero(nulls)
    counts[-2] = rows - np.count_nonzero(is_kept)
    if weights is not None:
        is_kept &= weights > 0
        counts[-1] = np.count_nonzero(weights == 0)
    return is_kept, counts


def dropped_row_notes(columns: list[TypedColumn], counts: Ints) -> list[str]:
    notes: list[str] = []
    if counts[-2]:
        names = [column.name for column, nulls in zip(columns, counts, strict=False) if nulls]
        text = f"{counted(counts[-2], 'row')} left out for a null in {listed(names)}."
        notes.append(note("null_rows_left_out", text, columns=names))
    if counts[-1]:
        notes.append(note("zero_weights_left_out", f"{counted(counts[-1], 'row')} left out for a weight of zero."))
    return notes


@dataclass(frozen=True)
class TrainingParts:
    metadata: TrainingData  # holds the names, column types and notes; its rows are not used
    parts: Partitioned[TrainingData]

    @staticmethod
    def of(training: TrainingData) -> "TrainingParts":
        return TrainingParts(training, InMemory(training))

    def in_memory(self) -> TrainingData:
        part, metadata = only_part(self.parts), self.metadata
        classes = replace(metadata.classes, codes=part.classes.codes)
        return replace(metadata, columns=part.columns, classes=classes, weights=part.weights, amounts=part.amounts)

    def class_totals(self) -> Floats:
        return self.parts.reduce(TrainingData.class_totals)

    def drop_unusable(self) -> "TrainingParts":
        """Leave out the rows whose weight is zero and, with `missing="drop"`, the rows that have a null."""
        metadata = self.metadata
        if metadata.weights is None and metadata.missing == "keep":
            return self
        counts = self.parts.reduce(lambda part: usable_rows(part.columns, part.weights, part.missing, part.size)[1])
        if not (notes := dropped_row_notes(metadata.columns, counts)):
            return self

        def keep_usable(part: TrainingData) -> TrainingData:
            return part.take(np.flatnonzero(usable_rows(part.columns, part.weights, part.missing, part.size)[0]))

        left = TrainingParts(replace(metadata, notes=metadata.notes + notes), self.parts.map(keep_usable).cache())
        totals = left.class_totals()
        if not totals[metadata.needed_classes].all():
            lacks = f"no {metadata.classes.names[np.argmin(totals)]!r}" if len(totals) > 2 else "fewer than two classes"
            lacks = lacks if metadata.amounts is None else "no amount above 0"
            fault = f"The outcome {metadata.outcome!r} has {lacks} in the rows left."
            raise DataError(fault, *(" " + each for each in notes), code="class_absent", columns=[metadata.outcome])
        return left

    def rescale_weights(self) -> tuple["TrainingParts", WeightSummary]:
        """Scale sampling weights to add up to the effective number of rows, so that their own scale has no effect.

        Rows that repeat each other are scaled down too. The summary's `design_effect` is what weights were divided by.
        """
        if (repeats := self.metadata.repeats) > 1:
            plain, weights = replace(self, metadata=replace(self.metadata, repeats=1.0)).rescale_weights()
            parts = plain.parts.map(lambda part: replace(part, weights=part.row_weights() / repeats))
            return replace(self, parts=parts), WeightSummary(1, 1.0, weights.design_effect * repeats, True)
        if self.metadata.weights is None:
            return self, WeightSummary.of(None)
        weights = self.parts.reduce(lambda part: WeightSummary.of(part.weights))
        if not weights.are_sampling:
            return self, weights
        scaled = self.parts.map(lambda part: replace(part, weights=np.asarray(part.weights) / weights.design_effect))
        return replace(self, parts=scaled), weights

    def with_folds(self, count: int, seed: int) -> "TrainingParts":
        """Assign folds in order of class and hash. Partitioned rows are first shuffled into ranges of that order."""
        if isinstance(self.parts, InMemory):
            training = self.in_memory()
            return TrainingParts.of(replace(training, cv_folds=training.make_folds(count, seed)))
        weights = self.parts.reduce(lambda part: WeightSummary.of(part.weights))
        if weights.total > weights.rows and not weights.are_sampling:
            raise LimitError(
                "'cv' splits whole weights of 2 or more between folds, which needs every row in memory. Give the "
                "strength as a number, chosen on a sample."
            )
        size = 8 * (len(self.metadata.columns) + 2) * self.parts.reduce(lambda part: part.size)
        ranges, classes = self.parts.partitions_for(size), len(self.metadata.classes.names)

        def by_range(part: TrainingData) -> Iterator[tuple[int, TrainingData]]:
            keys = part.classes.codes.astype(np.uint64) * np.uint64(ranges) + keys_of(part.hashes(seed), ranges)
            return ((key, part.take(rows)) for key, rows in rows_by_key(keys, classes * ranges))

        keyed = self.parts.shuffle(
            by_range, lambda key, pieces: (key, TrainingData.joined(list(pieces))), classes * ranges, size
        )
        keyed = keyed.cache()
        sizes = dict(keyed.collect(lambda each: (each[0], each[1].size)))
        ahead = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))

        def with_cv_folds(each: tuple[int, TrainingData]) -> TrainingData:
            key, part = each
            folds = (assign_folds(part.hashes(seed), part.classes.codes, count) + ahead[key] % count) % count
            return replace(part, cv_folds=Folds(np.arange(part.size), part.weights, folds))

        return replace(self, parts=keyed.map(with_cv_folds).cache())
