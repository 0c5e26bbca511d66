"""`confusion`: the confusion matrix of predicted against actual classes, with each class's precision and recall."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.columns.amounts import row_weights
from liftkit.columns.labels import Labels, as_text, match_labels
from liftkit.columns.outcomes import class_labels
from liftkit.engine.arrays import Floats, Ints
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.messages import PythonAdvice
from liftkit.metrics.binary_counts import BinaryCounts, as_count
from liftkit.metrics.inputs import Column, read_roles
from liftkit.notes import note
from liftkit.phrases import listed


@dataclass(frozen=True, repr=False, eq=False)
class ConfusionMatrix:
    """Made by `confusion`."""

    matrix: pl.DataFrame  # one row per `actual` class, and one column per predicted class
    classes: pl.DataFrame  # each class against the rest
    averages: pl.DataFrame  # the macro, weighted and micro averages over the classes
    accuracy: float
    notes: list[str]

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=30, tbl_cols=20, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            tables = [str(each) for each in (self.matrix, self.classes, self.averages)]
        return "\n".join([f"Accuracy {self.accuracy:.4f}", *tables, *(f"Note: {note}" for note in self.notes)])


def confusion(
    data: Data = None, actual: Column = None, predicted: Column = None, *, weight: Column = None
) -> ConfusionMatrix:
    """Which classes are mistaken for which? There may be any number of classes.

    `.matrix` holds the counts. `.classes` has `class`, `n`, `predicted`, `precision`, `recall`, `specificity` and `f1`,
    and `.averages` has their macro, weighted and micro averages.

        lk.confusion(scored, "tier", "predicted_tier").classes
    """
    if actual is None or predicted is None:
        advice = PythonAdvice("(data, 'tier', 'guess'), or (actual=y, predicted=p)", "name a column for each")
        raise DataError("Both actual and predicted are needed: ", advice, ".")
    columns, parsing = read_roles(data, actual=actual, predicted=predicted, weight=weight)
    truths, guesses = (class_labels(columns[role][0], f"{role} class") for role in ("actual", "predicted"))
    weights = None if weight is None else row_weights(columns["weight"][0], parsing)
    names, places = _shared_classes(truths, guesses)
    size = len(names)
    cells = truths.codes.astype(np.intp) * size + places.take(guesses.codes)
    counts = np.bincount(cells, weights, size * size).reshape(size, size).astype(np.float64)

    hits, actuals, whole = np.diag(counts), counts.sum(axis=1), weights is None
    each = BinaryCounts(hits, counts.sum(axis=0) - hits, actuals, counts.sum() - actuals)
    pooled = BinaryCounts(*(np.array([part.sum()]) for part in (each.tp, each.fp, each.events, each.others)))
    by_class, micro = each.class_measures(), pooled.class_measures()
    averages = {
        name: [_average(values, np.ones(size)), _average(values, actuals), float(micro[name][0])]
        for name, values in by_class.items()
    }
    notes = truths.notes + guesses.notes
    for what, totals in (("predicted, so its precision", each.flagged), ("actual, so its recall", actuals)):
        if absent := [name for name, total in zip(names, totals, strict=True) if not total]:
            text = f"{listed(absent)}: never {what} is null, and counts as 0 in the averages."
            notes.append(note("absent_class", text))
    corner = "actual"
    while corner in names:
        corner += "_"
    sizes = {"n": as_count(actuals, whole), "predicted": as_count(each.flagged, whole)}
    return ConfusionMatrix(
        pl.DataFrame({corner: names, **dict(zip(names, as_count(counts.T, whole), strict=True))}),
        pl.DataFrame({"class": names, **sizes, **by_class}, nan_to_null=True),
        pl.DataFrame({"average": ["macro", "weighted", "micro"], **averages}).fill_nan(None),
        float(hits.sum() / counts.sum()),
        notes,
    )


def _shared_classes(truths: Labels, guesses: Labels) -> tuple[list[str], Ints]:
    """List the actual classes and then any that are only predicted, and place each predicted label in that list."""
    names = as_text(truths.values).to_list()
    found = match_labels(guesses.values, names, any_case=truths.any_case)
    if len(found) > 1 and found.count(None) == len(found):
        raise DataError(
            f"{truths.values.name!r} holds {listed(truths.values)} and {guesses.values.name!r} holds "
            f"{listed(guesses.values)}: no class is in both. Turn scores or codes into the same classes first.",
            columns=[truths.values.name, guesses.values.name],
        )
    places = []
    for name, place in zip(as_text(guesses.values), found, strict=True):
        places.append(len(names) if place is None else place)
        if place is None:
            names.append(name)
    return names, np.array(places)


def _average(values: Floats, weights: Floats) -> float:
    # Leaving out a class that is never predicted would reward a model for ignoring it.
    return np.nan if np.isnan(values).all() else float(np.average(np.nan_to_num(values), weights=weights))
