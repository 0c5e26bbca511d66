"""Reading a table as training data: choosing, checking and typing the outcome, the weight and the features."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftkit.columns.infer import LeftOut, NumberColumn
from liftkit.columns.names import Names, as_names
from liftkit.columns.outcomes import Classes
from liftkit.columns.value_counts import ValueCounts
from liftkit.data.dataset import Dataset
from liftkit.data.shares import OTHER_SHARES, share_columns
from liftkit.engine import progress
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.io.table import Table
from liftkit.messages import Option
from liftkit.models.features.columns import refuse_infinite
from liftkit.models.features.formula import Formula, parse, plain
from liftkit.models.learner import Fitted, Learner
from liftkit.models.training_data import TrainingData, TrainingParts
from liftkit.notes import note
from liftkit.phrases import listed
from liftkit.validation import check_choice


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
    read_classes: Callable[[ValueCounts], Classes],
    options: FeatureOptions,
    *,
    may_stream: bool = False,
) -> TrainingParts:
    """Read every row, including those that `drop_unusable` will leave out."""
    table, features, missing = open_table(data, [outcome, *options.named_columns]), options.features, options.missing
    roles = [table.resolve(name) for name in [outcome, *([] if options.weight is None else [options.weight])]]
    formulas = _formulas(table, features, roles, as_names(options.exclude))
    names = list(dict.fromkeys(name for formula in formulas for name in formula.columns))
    categories = {table.resolve(name) for name in as_names(options.categorical)}
    if unused := sorted(categories - set(names)):
        fault = f" names {listed(unused)}, which is not among the features. Add or remove it."
        raise DataError(Option("categorical", ...), fault, columns=unused)

    dataset = Dataset(table, [*roles, *names], labels=[roles[0], *categories], may_stream=may_stream)
    progress.begin("Encoding features")
    outcomes = dataset.tally(roles[0])
    classes, weight = read_classes(outcomes), None if options.weight is None else roles[1]
    weights_of, is_whole = dataset.weights(weight), dataset.is_whole
    found = dataset.for_columns(
        lambda name: dataset.typed(name, categorical=name in categories, optional=features is None), names
    )
    columns = [each[0] for each in found if not isinstance(each, LeftOut)]
    readers = [each[1] for each in found if not isinstance(each, LeftOut)]
    left_out = {each.name: each.reason for each in found if isinstance(each, LeftOut)}
    notes = classes.notes + [left_out_note(name, reason) for name, reason in left_out.items()]
    notes += [each for column in columns for each in column.notes]
    formulas = [formula for formula in formulas if formula.columns[0] not in left_out]

    def read_partition(frame: pl.DataFrame) -> TrainingData:
        own = [read(frame) for read in readers]
        for column in [] if is_whole else own:  # only now can the error give the row's number in the table
            if isinstance(column, NumberColumn):
                refuse_infinite(column)
        codes = outcomes.spread(frame, classes.codes)
        return TrainingData(roles[0], weight, missing, [], own, replace(classes, codes=codes), weights_of(frame), [])

    metadata = TrainingData(
        roles[0], weight, missing, formulas, columns, classes, np.empty(0) if weight else None, notes
    )
    metadata = replace(metadata, shares=share_columns(table) if features is None else ())
    return TrainingParts(metadata, dataset.converted(read_partition))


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
