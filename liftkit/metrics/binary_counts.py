"""Accuracy, precision, recall, specificity, F1 and MCC, from the four counts of a yes/no prediction."""

import numpy as np

from liftkit.engine.arrays import Array, Floats, ratio


class BinaryCounts:
    def __init__(self, tp: Floats, fp: Floats, events: Floats, others: Floats) -> None:
        self.tp, self.fp, self.fn, self.tn = tp, fp, events - tp, others - fp
        self.events, self.others, self.flagged = events, others, tp + fp

    def counts(self, whole: bool) -> dict[str, Array]:
        counts = {"tp": self.tp, "fp": self.fp, "fn": self.fn, "tn": self.tn}
        return {name: as_count(values, whole) for name, values in counts.items()}

    def measures(self) -> dict[str, Floats]:
        margins = self.flagged * (self.tn + self.fn) * self.events * self.others
        mcc = ratio(self.tp * self.tn - self.fp * self.fn, np.sqrt(margins))
        return {"accuracy": (self.tp + self.tn) / (self.events + self.others), **self.class_measures(), "mcc": mcc}

    def class_measures(self) -> dict[str, Floats]:
        return {measure.__name__: measure() for measure in (self.precision, self.recall, self.specificity, self.f1)}

    def precision(self) -> Floats:
        return ratio(self.tp, self.flagged)

    def recall(self) -> Floats:
        return ratio(self.tp, self.events)

    def specificity(self) -> Floats:
        return ratio(self.tn, self.others)

    def f1(self) -> Floats:
        return ratio(2 * self.tp, self.flagged + self.events)


def as_count(values: Floats, whole: bool) -> Array:
    """Return integers if `whole`. Weighted counts may be fractional, so they stay floats."""
    return values.astype(np.int64) if whole else values
