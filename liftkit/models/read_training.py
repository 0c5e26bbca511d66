"""Reading a table as training data: choosing, checking and typing the outcome, the weight and the features."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftkit.columns.amounts import finite_numbers
from liftkit.columns.infer import LeftOut, NumberColumn
from liftkit.columns.names import Names, as_names
from liftkit.columns.numbers import to_numbers
from liftkit.columns.outcomes import Classes
from liftkit.columns.value_counts import ValueCounts
from liftkit.data.dataset import Dataset, Reader
from liftkit.data.shares import OTHER_SHARES, share_columns
from liftkit.engine import progress
from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.io.table import Table
from liftkit.messages import Count, Option, RowNumber
from liftkit.models.features.columns import refuse_infinite
from liftkit.models.features.formula import Formula, parse, plain
from liftkit.models.learner import Fitted, Learner
from liftkit.models.training_data import TrainingData, TrainingParts
from liftkit.notes import note
from liftkit.phrases import counted, listed
from liftkit.validation import check_choice

_OutcomeReader = Reader[tuple[Ints, Floats | None]]  # gives a partition's class codes, and its amounts if any


@dataclass(frozen=True)
class FeatureOptions:
    """The arguments, common to every kind of model, that choose its features and its rows."""

    features: Names | None
    exclude: Names
    categorical: Names
    weight: str | None
    missing: str

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ("keep", "drop"))

    @property
    def named_columns(self) -> list[str]:
        return [*as_names(self.features), *as_names(self.weight), *as_names(self.exclude)]


@spill_scope()
def read_and_fit(learner: Learner[Fitted], data: Data, outcome: str, options: FeatureOptions) -> Fitted:
    """The body of the public function of a kind that can fit to partitioned rows."""
    return learner.fit(read_training(data, outcome, learner.read_classes, options, may_stream=True))


def read_training(
    data: Data,
    outcome: str,
    read_classes: Callable[[ValueCounts], Classes] | None,
    options: FeatureOptions,
    *,
    may_stream: bool = False,
) -> TrainingParts:
    """Read every row, including those that `drop_unusable` will leave out.

    With no `read_classes`, the outcome is an amount, and the events are the rows where it is above 0.
    """
    table, features, missing = open_table(data, [outcome, *options.named_columns]), options.features, options.missing
    roles = [table.resolve(name) for name in [outcome, *([] if options.weight is None else [options.weight])]]
    formulas = _formulas(table, features, roles, as_names(options.exclude))
    names = list(dict.fromkeys(name for formula in formulas for name in formula.columns))
    categories = {table.resolve(name) for name in as_names(options.categorical)}
    if unused := sorted(categories - set(names)):
        fault = f" names {listed(unused)}, which is not among the features. Add or remove it."
        raise DataError(Option("categorical", ...), fault, columns=unused)

    labels = [*categories] if read_classes is None else [roles[0], *categories]
    dataset = Dataset(table, [*roles, *names], labels=labels, may_stream=may_stream)
    progress.begin("Encoding features")
    classes, outcomes_of = (
        _amounts(dataset, roles[0]) if read_classes is None else _classes(dataset, roles[0], read_classes)
    )
    weight = None if options.weight is None else roles[1]
    weights_of, is_in_memory = dataset.weights(weight), dataset.is_in_memory
    found = dataset.for_columns(
        lambda name: dataset.infer_column(name, categorical=name in categories, optional=features is None), names
    )
    columns = [each[0] for each in found if not isinstance(each, LeftOut)]
    readers = [each[1] for each in found if not isinstance(each, LeftOut)]
    left_out = {each.name: each.reason for each in found if isinstance(each, LeftOut)}
    notes = classes.notes + [left_out_note(name, reason) for name, reason in left_out.items()]
    notes += [each for column in columns for each in column.notes]
    formulas = [formula for formula in formulas if formula.columns[0] not in left_out]

    def read_partition(frame: pl.DataFrame) -> TrainingData:
        own = [read(frame) for read in readers]
        for column in [] if is_in_memory else own:  # only now can the error give the row's number in the table
            if isinstance(column, NumberColumn):
                refuse_infinite(column)
        codes, amounts = outcomes_of(frame)
        own_classes = replace(classes, codes=codes)
        return TrainingData(roles[0], weight, missing, [], own, own_classes, weights_of(frame), [], amounts=amounts)

    metadata = TrainingData(
        roles[0], weight, missing, formulas, columns, classes, np.empty(0) if weight else None, notes
    )
    metadata = replace(metadata, shares=share_columns(table) if features is None else ())
    metadata = replace(metadata, amounts=np.empty(0) if read_classes is None else None)
    return TrainingParts(metadata, dataset.map_cached(read_partition))


def _classes(dataset: Dataset, name: str, read: Callable[[ValueCounts], Classes]) -> tuple[Classes, _OutcomeReader]:
    outcomes = dataset.value_counts_of(name)
    classes = read(outcomes)
    return classes, lambda frame: (outcomes.per_row(frame, classes.codes), None)


def _amounts(dataset: Dataset, name: str) -> tuple[Classes, _OutcomeReader]:
    """A blank counts as 0, since exports leave non-buyers blank."""
    parsing = dataset.number_options(name)

    def numbers(frame: pl.DataFrame) -> pl.Series:
        return to_numbers(frame.get_column(name), parsing).fill_nan(None)

    def read(frame: pl.DataFrame) -> tuple[Ints, Floats]:
        amounts = finite_numbers(numbers(frame).fill_null(0), parsing, "outcome")
        refuse_negative(amounts, name, "outcome")
        return (amounts > 0).view(np.uint8), amounts

    blanks = dataset.map(numbers, [name]).reduce(lambda each: each.null_count())
    text = f"{name!r} is null in {counted(blanks, 'row')}, which count as 0."
    notes: list[str] = [note("null_outcomes", text, columns=[name])] if blanks else []
    return Classes(np.empty(0, np.uint8), ["0", "above 0"], notes), read


def refuse_negative(amounts: Floats, name: str, role: str) -> None:
    if (is_negative := amounts < 0).any():
        first = int(np.argmax(is_negative))
        fault = f"The {role} {name!r} is negative in " + Count(np.count_nonzero(is_negative))
        example = f", such as {amounts[first]:g} in row " + RowNumber(first + 1)
        advice = ". A model of spend needs amounts of 0 or more: set net refunds to 0, or leave those rows out."
        raise DataError(fault, example, advice, code="negative_amount", columns=[name])


def left_out_note(name: str, reason: str) -> str:
    return note("column_left_out", f"{name!r} is left out: ", reason, ".", columns=[name])


def feature_columns(table: Table, features: Names | None) -> list[str]:
    named = [name for text in as_names(features) for name in parse(text, table).columns]
    return table.columns if features is None else named


def _formulas(table: Table, features: Names | None, roles: list[str], exclude: list[str]) -> list[Formula]:
    left_out = {table.resolve(name) for name in exclude}
    if features is None:
        left_out |= {OTHER_SHARES} if share_columns(table) else set()
        return [plain(name) for name in table.columns if name not in left_out and name not in roles]
    formulas = list(dict.fromkeys(parse(text, table) for text in as_names(features)))
    if any(roles[0] in formula.columns for formula in formulas):
        fault = f"{roles[0]!r} is the outcome, so it cannot also be a feature. Take it out of "
        raise DataError(fault, Option("features"), ".", columns=roles[:1])
    return [formula for formula in formulas if left_out.isdisjoint(formula.columns)]
