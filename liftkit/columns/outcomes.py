"""Reading an outcome column as events and non-events, or as several classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from liftkit.columns.labels import (
    TRUTH_WORDS,
    Labels,
    as_text,
    encode_labels,
    in_natural_order,
    label_text,
    match_labels,
)
from liftkit.columns.numbers import NATIVE_NUMBERS, NULL_WORDS
from liftkit.columns.value_counts import ValueCounts, as_value_counts
from liftkit.engine.arrays import Flags, Ints
from liftkit.engine.parallel import SCAN_ROWS, chunk_slices, run_all, run_both
from liftkit.errors import DataError, LimitError
from liftkit.limits import MAX_CLASSES
from liftkit.messages import Count, Option, PythonAdvice, RowNumber
from liftkit.phrases import listed


@dataclass(frozen=True)
class Outcome:
    events: Flags
    positive: str
    notes: list[str]

    def as_classes(self) -> "Classes":
        return Classes(self.events.view(np.uint8), [f"not {self.positive}", self.positive], self.notes)


@dataclass(frozen=True)
class Classes:
    codes: Ints
    names: list[str]
    notes: list[str]


def truth_of(labels: Labels) -> list[bool | None]:
    """Return True for each label that means yes, False for each that means no, and None for any other."""
    return [TRUTH_WORDS.get(word.lower()) for word in as_text(labels.values)]


def binary_outcome(source: pl.Series | ValueCounts, positive: object = None) -> Outcome:
    """Read a yes/no outcome. A null, a single class, or more than two classes is an error."""
    column = as_value_counts(source).values
    if positive is None and (events := _plain_events(column)) is not None and events.any() and not events.all():
        return Outcome(events, "true" if column.dtype == pl.Boolean else "1", [])
    name = column.name
    labels = complete_labels(source, NULL_WORDS if positive is None else [])
    truths = truth_of(labels)
    spelled_as_truth = None not in truths
    classes = len(set(truths)) if spelled_as_truth else len(truths)
    if classes == 1:
        raise one_class(name, labels.values[0])
    if classes > 2:
        counts = np.bincount(labels.codes, as_value_counts(source).counts)
        rarest = int(np.argmin(counts))
        finding = f"The outcome {name!r} has {classes:,} classes, and two are needed: {listed(labels.values)}."
        example = f" The rarest, {labels.values[rarest]!r}, is in " + Count(counts[rarest])
        raise DataError(finding, example, ". Filter or recode it to two.", code="too_many_classes", columns=[name])
    if positive is None and not spelled_as_truth:
        finding = f"The outcome {name!r} holds {listed(labels.values)}, and either could be the event. Name it, as in "
        raise DataError(finding, Option("positive", labels.values[1]), ".", code="unknown_event", columns=[name])
    wanted = True if positive is None else positive
    if spelled_as_truth:
        is_event = [truth == TRUTH_WORDS.get(label_text(wanted).strip().lower()) for truth in truths]
    else:
        is_event = [code in labels.find([wanted]) for code in range(2)]
    if not any(is_event):
        finding = f" is not a class of {name!r}, which holds {listed(labels.values)}."
        raise DataError(Option("positive", positive), finding, columns=[name])
    return Outcome(np.array(is_event).take(labels.codes), as_text(labels.values)[is_event.index(True)], labels.notes)


def flags_of(column: pl.Series, role: str) -> Flags:
    """Read the yes/no column of the argument `role`. A null means no."""
    if column.dtype == pl.Boolean:
        return column.fill_null(False).to_numpy()
    labels = encode_labels(column)
    truths = truth_of(labels)
    if None in truths:
        finding = f" needs yes or no in every row, and {column.name!r} holds {labels.values[truths.index(None)]!r}."
        raise DataError(Option(role), finding, " Give a condition.", columns=[column.name])
    return np.array([*truths, False], bool).take(labels.codes)


def complete_labels(source: pl.Series | ValueCounts, null_words: Sequence[str] = (), role: str = "outcome") -> Labels:
    """Encode a column that needs a label in every row."""
    counts, labels = as_value_counts(source), encode_labels(source)
    is_blank = as_text(labels.values).str.to_lowercase().is_in(list(null_words)).to_numpy()
    is_null = np.append(is_blank, True).take(labels.codes)
    if is_null.any():
        name, extent = counts.values.name, f"{counts.rows(is_null):,} of " + Count(counts.rows())
        place = ", first in row " + RowNumber(np.argmax(is_null) + 1) if counts.counts is None else ""
        advice = ". Fill it in, or " + PythonAdvice(f"pass data.drop_nulls({name!r})") + "."
        raise DataError(f"The {role} {name!r} is null in ", extent, place, advice, code="null_label", columns=[name])
    return labels


def class_labels(column: pl.Series | ValueCounts, role: str = "outcome") -> Labels:
    """Encode a column that needs a class in every row. "None" may be a class, but NA or a dash is not."""
    labels = in_natural_order(complete_labels(column, [word for word in NULL_WORDS if word != "none"], role))
    if len(labels.values) > MAX_CLASSES:
        name, example = labels.values.name, labels.values[0]
        finding = f"The {role} {name!r} has {len(labels.values):,} classes, such as {example!r}, past the limit of"
        raise LimitError(finding, f" {MAX_CLASSES}. Group them, or name a column of classes.", columns=[name])
    return labels


def class_outcome(column: pl.Series | ValueCounts, order: Sequence[object] | None = None) -> Classes:
    """`order` must name each class once."""
    labels = class_labels(column)
    name, names = labels.values.name, as_text(labels.values).to_list()
    if len(names) == 1:
        raise one_class(name, labels.values[0])
    if order is None:
        return Classes(labels.codes.astype(np.uint8), names, labels.notes)
    places, refusal = find_classes(order, names), partial(DataError, Option("order"), columns=[name])
    if omitted := [each for place, each in enumerate(names) if place not in places]:
        raise refusal(f" omits {listed(omitted)}, which {name!r} holds. List every class, from the lowest up.")
    if absent := [each for each, place in zip(order, places, strict=True) if place is None]:
        raise refusal(f" names {listed(absent)}, which no row of {name!r} has. Take it out of ", Option("order"), ".")
    if len(places) > len(names):
        raise refusal(f" names a class twice: {listed(order, MAX_CLASSES)}. List each once.")
    ranks = np.argsort(np.array(places)).astype(np.uint8)
    return Classes(ranks.take(labels.codes), [names[place] for place in np.array(places)], labels.notes)


def find_classes(wanted: Sequence[object], names: list[str]) -> list[int | None]:
    """Return the index in `names` of each class that the caller named."""
    any_case = len({name.lower() for name in names}) == len(names)
    return match_labels(pl.Series([label_text(each) for each in wanted], dtype=pl.String), names, any_case=any_case)


def one_class(name: str, label: object) -> DataError:
    advice = "It takes both events and non-events: check the column, the weights and any filter."
    return DataError(f"The outcome {name!r} has only one class, {label!r}. {advice}", code="one_class", columns=[name])


def _plain_events(column: pl.Series) -> Flags | None:
    """Find the events of a clean true/false or 0/1 column without encoding it. Return None for any other."""
    if column.dtype == pl.String and column.first() in ("0", "1"):
        ones, zeros = run_both(lambda: column == "1", lambda: column == "0")
        column = ones if (ones | zeros).all() else column
    if column.has_nulls() or column.dtype not in (pl.Boolean, *NATIVE_NUMBERS):
        return None
    values = column.to_numpy()
    events = np.empty(len(values), bool)

    def is_plain(rows: slice) -> bool:
        np.equal(values[rows], values.dtype.type(1), out=events[rows])
        return bool(np.count_nonzero(events[rows]) == np.count_nonzero(values[rows] != values.dtype.type(0)))

    return events if all(run_all(is_plain, chunk_slices(len(values), SCAN_ROWS))) else None
