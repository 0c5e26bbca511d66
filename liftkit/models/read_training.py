"""The rows that a model learns from, read and checked once for every kind of model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from liftkit.columns.infer import LeftOut, NumberColumn
from liftkit.columns.names import Names, as_names
from liftkit.columns.outcomes import Classes
from liftkit.columns.value_counts import ValueCounts
from liftkit.data.dataset import Dataset
from liftkit.engine import progress
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.io.table import Table
from liftkit.models.features.columns import refuse_infinite
from liftkit.models.features.formula import Formula, parse, plain
from liftkit.models.training_data import Training, TrainingParts
from liftkit.phrases import listed
from liftkit.validation import check_choice


def read_training(
    data: Data,
    outcome: str,
    features: Names | None,
    read_classes: Callable[[ValueCounts], Classes],
    *,
    exclude: Names,
    categorical: Names,
    weight: str | None,
    missing: str,
    may_stream: bool = False,
) -> TrainingParts:
    """Every row, whether or not it is `usable`. Rows that are already read, such as a fold, pass straight through."""
    if isinstance(data, Training):
        return TrainingParts.of(data)
    check_choice("missing", missing, ("keep", "drop"))
    table = open_table(data, [outcome, *as_names(features), *as_names(weight), *as_names(exclude)])
    roles = [table.resolve(name) for name in [outcome, *([] if weight is None else [weight])]]
    formulas = _formulas(table, features, roles, as_names(exclude))
    names = list(dict.fromkeys(name for formula in formulas for name in formula.columns))
    categories = {table.resolve(name) for name in as_names(categorical)}
    if unused := sorted(categories - set(names)):
        raise DataError(f"categorical= names {listed(unused)}, which is not among the features. Add or remove it.")

    batches = Dataset(table, [*roles, *names], labels=[roles[0], *categories], may_stream=may_stream)
    progress.begin("Encoding features")
    outcomes = batches.tally(roles[0])
    classes, weight = read_classes(outcomes), None if weight is None else roles[1]
    weights_of, is_whole = batches.weights(weight), batches.is_whole
    found = batches.for_columns(
        lambda name: batches.typed(name, categorical=name in categories, optional=features is None), names
    )
    columns = [each[0] for each in found if not isinstance(each, LeftOut)]
    readers = [each[1] for each in found if not isinstance(each, LeftOut)]
    left_out = {each.name: each.reason for each in found if isinstance(each, LeftOut)}
    notes = classes.notes + [f"{name!r} is left out: {reason}." for name, reason in left_out.items()]
    notes += [note for column in columns for note in column.notes]
    formulas = [formula for formula in formulas if formula.columns[0] not in left_out]

    def part(frame: pl.DataFrame) -> Training:
        own = [read(frame) for read in readers]
        for column in [] if is_whole else own:  # while the rows' place is still known
            if isinstance(column, NumberColumn):
                refuse_infinite(column)
        codes = outcomes.spread(frame, classes.codes)
        return Training(roles[0], weight, missing, [], own, replace(classes, codes=codes), weights_of(frame), [])

    outline = Training(roles[0], weight, missing, formulas, columns, classes, np.empty(0) if weight else None, notes)
    return TrainingParts(outline, batches.converted(part))


def feature_columns(table: Table, features: Names | None) -> list[str]:
    return (
        table.columns
        if features is None
        else [name for text in as_names(features) for name in parse(text, table).columns]
    )


def _formulas(table: Table, features: Names | None, roles: list[str], exclude: list[str]) -> list[Formula]:
    left_out = {table.resolve(name) for name in exclude}
    if features is None:
        return [plain(name) for name in table.columns if name not in left_out and name not in roles]
    formulas = list(dict.fromkeys(parse(text, table) for text in as_names(features)))
    if any(roles[0] in formula.columns for formula in formulas):
        raise DataError(f"{roles[0]!r} is the outcome, so it cannot also be a feature. Take it out of features.")
    return [formula for formula in formulas if left_out.isdisjoint(formula.columns)]
