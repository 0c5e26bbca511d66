"""Running an analysis from its record, in the same way for a command and for a report section."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import polars as pl

from liftkit.analyses.base import Analysis, Call
from liftkit.analyses.parameters import SCORING_MODEL
from liftkit.columns.names import as_names
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.io.table import Table, frame_table
from liftkit.lazy import resolve
from liftkit.messages import Option
from liftkit.notes import note, warn
from liftkit.parameters import Parameter, Takes

MODEL_SCORE = "model score"  # the column that a model's scores go into
MODEL_AMOUNT = "expected amount"  # the same, for a model of money


def run_analysis(analysis: Analysis, data: Data, given: Mapping[str, Any]) -> Call:
    """`given` holds the arguments by parameter name, with any models loaded and any tables ready to read."""
    arguments = with_defaults(analysis.parameters, given)
    if SCORING_MODEL in analysis.parameters and "model" in given:
        refuse_score_beside_model(analysis, given)
        data = _with_model_score(analysis, data, arguments)
    return Call(data, arguments, resolve(analysis.run)(analysis, data, arguments), analysis.layout)


def refuse_score_beside_model(analysis: Analysis, given: Mapping[str, Any]) -> None:
    if SCORING_MODEL in analysis.parameters and "score" in given:
        raise DataError("Give ", Option("score"), ", a column, or ", Option("model"), ", but not both.")


def with_defaults(parameters: Iterable[Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Neither a command nor a spec can write None, so for a column they write "none"."""
    arguments = dict(given)
    for each in parameters:
        if each.default is not None and not (each.name == "score" and "model" in given):
            arguments.setdefault(each.name, each.default)
        if each.takes is Takes.OPTIONAL_COLUMN and given.get(each.name, "").lower() == "none":
            arguments[each.name] = None
    return arguments


def named_columns(parameters: Iterable[Parameter], arguments: Mapping[str, Any]) -> dict[str, list[str]]:
    """The columns that each argument names."""
    kinds = Takes.COLUMN, Takes.COLUMNS, Takes.NUMBER_OR_COLUMN, Takes.OPTIONAL_COLUMN

    def is_column(parameter: Parameter, value: object) -> bool:
        return isinstance(value, str) and not (parameter.takes is Takes.OPTIONAL_COLUMN and value == "auto")

    return {
        each.name: [name for name in as_names(arguments.get(each.name)) if is_column(each, name)]
        for each in parameters
        if each.takes in kinds
    }


def arguments_for(function: Callable[..., Any], arguments: Mapping[str, Any], *without: str) -> dict[str, Any]:
    """Those of the arguments that the function takes."""
    own = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in own.values())
    return {name: value for name, value in arguments.items() if (takes_any or name in own) and name not in without}


def call_function(analysis: Analysis, data: Data, arguments: Mapping[str, Any]) -> Any:
    function = resolve(analysis.function)
    return function(*([] if analysis.rows is None else [data]), **arguments_for(function, arguments))


def call_sample_size(analysis: Analysis, data: None, arguments: Mapping[str, Any]) -> Any:
    """Given both a size and an effect, and no holdout, it finds the smallest holdout."""
    finds_holdout = {"n", "uplift"} <= arguments.keys()
    return call_function(analysis, data, {"holdout": None, **arguments} if finds_holdout else arguments)


def _with_model_score(analysis: Analysis, data: Data, arguments: dict[str, Any]) -> Table:
    """The named columns beside the model's score. In `arguments`, that score takes the model's place."""
    from liftkit.data.customers import customer_column
    from liftkit.data.shares import open_for_scoring

    model = arguments.pop("model")
    if not model.is_binary:
        raise DataError("The model scores several classes, and this needs a yes/no model.")
    names = [name for each in named_columns(analysis.parameters, arguments).values() for name in each]
    table = open_for_scoring(data, model.columns, names)
    customer = customer_column(table, "auto", apart=names) if arguments.get("customer", "auto") == "auto" else None
    frame = table.read([*names, *as_names(customer), *model.columns])
    score = _model_score(analysis, model, frame_table(frame, table.title, table.parsing))
    arguments["score"] = score.name
    return frame_table(frame.hstack([score]), table.title, table.parsing)


def _model_score(analysis: Analysis, model: Any, rows: Table) -> pl.Series:
    """A model of money ranks by its expected amount. Only `evaluate` needs a probability, and gets the model's own."""
    if not model.predicts_amount:
        return pl.Series(MODEL_SCORE, model.predict(rows))
    if analysis.name == "evaluate":
        warn([note("amount_model", "The model predicts an amount. This judges only its probability of a response.")])
        return pl.Series(MODEL_SCORE, model.predict_parts(rows)["probability"])
    warn([note("amount_model", "The model's scores are expected amounts, and not probabilities.")])
    return pl.Series(MODEL_AMOUNT, model.predict(rows))
