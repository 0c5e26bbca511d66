"""Training rows of any number, in parts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from liftkit.errors import DataError, LimitError
from liftkit.models.training import Training, left_out_notes, usable_rows
from liftkit.runtime.arrays import Floats
from liftkit.runtime.keys import keys_of, rows_by_key
from liftkit.runtime.parts import Parts, Whole, whole
from liftkit.stats.design import WeightSummary
from liftkit.stats.folds import Folds, dealt


@dataclass(frozen=True)
class TrainingParts:
    outline: Training  # the names, kinds and notes; its rows play no part
    parts: Parts[Training]

    @staticmethod
    def of(training: Training) -> "TrainingParts":
        return TrainingParts(training, Whole(training))

    def whole(self) -> Training:
        part, outline = whole(self.parts), self.outline
        return replace(
            outline,
            columns=part.columns,
            classes=replace(outline.classes, codes=part.classes.codes),
            weights=part.weights,
        )

    def class_totals(self) -> Floats:
        return self.parts.total(Training.class_totals)

    def usable(self) -> "TrainingParts":
        """Without the rows that weigh nothing, or that `missing` leaves out."""
        outline = self.outline
        if outline.weights is None and outline.missing == "keep":
            return self
        counts = self.parts.total(lambda part: usable_rows(part.columns, part.weights, part.missing, part.size)[1])
        if not (notes := left_out_notes(outline.columns, counts)):
            return self

        def kept(part: Training) -> Training:
            return part.take(np.flatnonzero(usable_rows(part.columns, part.weights, part.missing, part.size)[0]))

        left = TrainingParts(replace(outline, notes=outline.notes + notes), self.parts.map(kept).kept())
        totals = left.class_totals()
        if not totals.all():
            lacks = f"no {outline.classes.names[np.argmin(totals)]!r}" if len(totals) > 2 else "fewer than two classes"
            raise DataError(f"The outcome {outline.outcome!r} has {lacks} in the rows left. {' '.join(notes)}")
        return left

    def effective(self) -> tuple["TrainingParts", WeightSummary]:
        """With sampling weights scaled to the effective number of rows, so that their own scale plays no part."""
        if self.outline.weights is None:
            return self, WeightSummary.of(None)
        weights = self.parts.total(lambda part: WeightSummary.of(part.weights))
        if not weights.are_sampling:
            return self, weights
        scaled = self.parts.map(lambda part: replace(part, weights=np.asarray(part.weights) / weights.design_effect))
        return replace(self, parts=scaled), weights

    def with_folds(self, count: int, seed: int) -> "TrainingParts":
        """The folds follow the order of class and hash, so rows in parts are dealt into ranges of that order."""
        if isinstance(self.parts, Whole):
            return replace(self, parts=self.parts.map(lambda part: replace(part, pieces=part.folds(count, seed))))
        weights = self.parts.total(lambda part: WeightSummary.of(part.weights))
        if weights.total > weights.rows and not weights.are_sampling:
            raise LimitError(
                "'cv' splits whole weights of 2 or more between folds, which needs every row in memory. Give the "
                "strength as a number, chosen on a sample."
            )
        size = 8 * (len(self.outline.columns) + 2) * self.parts.total(lambda part: part.size)
        ranges, classes = self.parts.keys_for(size), len(self.outline.classes.names)

        def deal(part: Training) -> Iterator[tuple[int, Training]]:
            keys = part.classes.codes.astype(np.uint64) * np.uint64(ranges) + keys_of(part.hashes(seed), ranges)
            return ((key, part.take(rows)) for key, rows in rows_by_key(keys, classes * ranges))

        keyed = self.parts.dealt(deal, lambda key, pieces: (key, Training.joined(list(pieces))), classes * ranges, size)
        keyed = keyed.kept()
        sizes = dict(keyed.each(lambda each: (each[0], each[1].size)))
        ahead = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))

        def with_pieces(each: tuple[int, Training]) -> Training:
            key, part = each
            folds = (dealt(part.hashes(seed), part.classes.codes, count) + ahead[key] % count) % count
            return replace(part, pieces=Folds(np.arange(part.size), part.weights, folds))

        return replace(self, parts=keyed.map(with_pieces).kept())
