"""`liftkit fit`, `score` and `sql`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import liftkit as lk
from liftkit.cli.build import command, file_command
from liftkit.cli.options import (
    BASE_RATE,
    CATEGORICAL,
    LEVEL,
    OUTPUT,
    PATH,
    POSITIVE,
    SEED,
    WEIGHT,
    choice,
    column,
    columns,
    option,
    output_option,
    parsed,
)
from liftkit.cli.stderr import display
from liftkit.cli.supervisor import show_notes
from liftkit.phrases import counted, printable

if TYPE_CHECKING:
    from liftkit.io.source import Source

SPARE_TERM_COLUMNS = ("estimate_low", "estimate_high", "std_error", "odds_ratio_low", "odds_ratio_high")
_SAVED = "A model saved by `liftkit fit`."


def _strength(name: str, kind: str) -> click.Option:
    strength = parsed(lambda text: text if text == "cv" else float(text), "give a number, or cv.")
    return option(name, f"{kind} penalty: a strength, or cv to choose one.", metavar="NUMBER|cv", callback=strength)


FITTING = (
    columns("--features", "What to model on: columns, spline(age) or month:channel. Default: all but identifiers."),
    columns("--exclude", "What to leave out, such as leaks of the outcome."),
    CATEGORICAL,
    POSITIVE,
    WEIGHT,
    choice("--missing", "Give nulls a term of their own, or leave their rows out.", "keep drop", default="keep"),
    BASE_RATE,
    _strength("--l1", "Lasso"),
    _strength("--l2", "Ridge"),
    LEVEL,
    SEED,
)


@file_command(
    "fit",
    column("--outcome", "What to predict.", required=True),
    choice("--kind", "The kind of model.", "logistic multinomial ordinal svm", default="logistic"),
    *FITTING,
    option("--firth", "Firth's penalty, with profile intervals.", is_flag=True, default=None),
    choice("--solver", "Default: auto.", "auto newton gradient sgd"),
    option("--reference", "Multinomial: the class to compare with.", metavar="CLASS"),
    columns("--order", "Ordinal: every class, from the lowest up.", "CLASSES"),
    choice("--kernel", "SVM. Default: linear.", "linear poly rbf"),
    option("--c", "SVM: the cost of a row on the wrong side. Default: 1.", float),
    option("--gamma", "SVM: the kernel's sharpness. Default: 1 / terms.", float),
    option("--degree", "SVM: the polynomial's degree. Default: 3.", int),
    choice(
        "--show",
        "The table to give: terms, a likelihood-ratio test a feature, or average marginal effects.",
        "terms tests effects",
        default="terms",
    ),
    output_option("Save the model as .json, or the table as .csv, .parquet, .xlsx or .html.", ".html"),
)
def fit(source: "Source", outcome: str, kind: str, show: str, output: Path | None = None, **options: Any) -> None:
    """Fit a model and show its terms.

    \b
      liftkit fit customers.csv --outcome responded -o model.json
      liftkit fit survey.csv --outcome rating --kind ordinal --order low,medium,high
    """
    from liftkit.cli.output import emit
    from liftkit.models.glm.results import Regression
    from liftkit.models.registry import MODEL_KINDS

    if kind == "ordinal" and "order" not in options:
        raise click.BadParameter("an ordinal model needs its classes, from the lowest up.", param_hint="--order")
    if kind == "svm" and show != "terms":
        raise click.BadParameter("an SVM has no tests or marginal effects.", param_hint="--show")
    model = MODEL_KINDS[kind].fit_table(source, outcome, **options)
    show_notes(model.notes)
    display.say(f"{model.title}: {model.summary}")
    table = model.terms
    if show != "terms" and isinstance(model, Regression):
        table = model.feature_tests(source) if show == "tests" else model.marginal_effects(source)
    if output is not None and output.suffix.lower() == ".json":
        model.save(output)
        display.say(f"Saved the model to {output}.")
        output = None
    if table.height or output:
        page = (model.title, lambda pages: pages.scores.terms(model)) if show == "terms" else None
        emit(table, output, spare=SPARE_TERM_COLUMNS, page=page)


@file_command(
    "score",
    option("--model", _SAVED, PATH, metavar="FILE", required=True),
    option("--name", "The new column's name, or for several classes their prefix.", default="score"),
    option("--explain", "Also add each row's top N reasons.", click.IntRange(0), metavar="N", default=0),
    OUTPUT,
)
def score(source: "Source", model: Path, name: str, explain: int, output: Path | None = None) -> None:
    """Add each row's probability to a file's columns.

    A model of several classes adds a column for each, and the likeliest as score_class.

    \b
      liftkit score prospects.csv --model model.json -o scored.parquet
    """
    from liftkit.cli.output import emit_parts
    from liftkit.models.predict import ScoredRows

    fitted = lk.load(model)
    if output is not None:
        display.say(
            f"Wrote {counted(fitted.predict_to(source, output, name=name, explain=explain), 'row')} to {output}."
        )
        return
    rows = ScoredRows(fitted, source, name, explain, with_types=False)
    emit_parts(iter(rows), spare=rows.columns[:0:-1])
    show_notes(rows.notes)


@command(
    "sql",
    click.Argument(["model"], type=PATH, help=_SAVED),
    choice("--dialect", "The database.", "duckdb postgresql sqlite spark", default="duckdb"),
)
def sql(model: Path, dialect: str) -> None:
    """Print a saved model as a SQL expression that scores rows.

    \b
      liftkit sql model.json --dialect postgresql
    """
    expression = lk.load(model).to_sql(dialect)
    display.stop()
    print("\n".join(map(printable, expression.split("\n"))) if sys.stdout.isatty() else expression)
