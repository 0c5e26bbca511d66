"""`liftkit fit`, `score` and `sql`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import liftkit as lk
from liftkit.cli.display import display
from liftkit.cli.options import (
    BaseRate,
    Output,
    Positive,
    Seed,
    Weight,
    column_option,
    columns_option,
    file_command,
    list_option,
    output_option,
)
from liftkit.cli.running import show_notes, supervised
from liftkit.errors import counted, printable

if TYPE_CHECKING:
    from liftkit.data.sources.opening import Source

SPARE_TERM_COLUMNS = ("estimate_low", "estimate_high", "std_error", "odds_ratio_low", "odds_ratio_high")
_NOT_FOR_THE_FIT = ("source", "outcome", "kind", "show", "output")

Features = Annotated[
    list[str] | None,
    columns_option("What to model on: columns, spline(age) or month:channel. Default: all but identifiers."),
]
Exclude = Annotated[list[str] | None, columns_option("What to leave out, such as leaks of the outcome.")]
Categorical = Annotated[list[str] | None, columns_option("Numbers that are really codes.")]
Missing = Annotated[
    Literal["keep", "drop"], typer.Option(help="Give nulls a term of their own, or leave their rows out.")
]
ModelFile = Annotated[Path, typer.Option(metavar="FILE", help="A model saved by `liftkit fit`.")]


def strength_option(help: str) -> Any:
    def parsed(text: str | None) -> float | str | None:
        try:
            return text if text in (None, "cv") else float(str(text))
        except ValueError:
            raise typer.BadParameter("give a number, or cv.") from None

    return typer.Option(metavar="NUMBER|cv", help=f"{help} penalty: a strength, or cv to choose one.", callback=parsed)


@file_command
def fit(
    source: "Source",
    *,
    outcome: Annotated[str, column_option("What to predict.")],
    kind: Annotated[
        Literal["logistic", "multinomial", "ordinal", "svm"], typer.Option(help="The kind of model.")
    ] = "logistic",
    features: Features = None,
    exclude: Exclude = None,
    categorical: Categorical = None,
    positive: Positive = None,
    weight: Weight = None,
    missing: Missing = "keep",
    base_rate: BaseRate = None,
    l1: Annotated[str | None, strength_option("Lasso")] = None,
    l2: Annotated[str | None, strength_option("Ridge")] = None,
    firth: Annotated[bool | None, typer.Option("--firth", help="Firth's penalty, with profile intervals.")] = None,
    solver: Annotated[Literal["auto", "newton", "gradient", "sgd"] | None, typer.Option(help="Default: auto.")] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Multinomial: the class to compare with.")
    ] = None,
    order: Annotated[list[str] | None, list_option("CLASSES", "Ordinal: every class, from the lowest up.")] = None,
    kernel: Annotated[Literal["linear", "poly", "rbf"] | None, typer.Option(help="SVM. Default: linear.")] = None,
    c: Annotated[
        float | None, typer.Option("--c", help="SVM: the cost of a row on the wrong side. Default: 1.")
    ] = None,
    gamma: Annotated[float | None, typer.Option(help="SVM: the kernel's sharpness. Default: 1 / terms.")] = None,
    degree: Annotated[int | None, typer.Option(help="SVM: the polynomial's degree. Default: 3.")] = None,
    level: Annotated[float | None, typer.Option(help="Coverage of the intervals. Default: 0.95.")] = None,
    seed: Seed = 0,
    show: Annotated[
        Literal["terms", "tests", "effects"],
        typer.Option(help="The table to give: terms, a likelihood-ratio test a feature, or average marginal effects."),
    ] = "terms",
    output: Annotated[
        Path | None, output_option("Save the model as .json, or the table as .csv, .parquet, .xlsx or .html.", ".html")
    ] = None,
) -> None:
    """Fit a model and show its terms.

    \b
      liftkit fit customers.csv --outcome responded -o model.json
      liftkit fit survey.csv --outcome rating --kind ordinal --order low,medium,high
    """
    options = {name: value for name, value in locals().items() if value is not None and name not in _NOT_FOR_THE_FIT}
    from liftkit.cli.printing import emit
    from liftkit.models.kinds import KINDS
    from liftkit.models.regressions import Regression

    if kind == "ordinal" and order is None:
        raise typer.BadParameter("an ordinal model needs its classes, from the lowest up.", param_hint="--order")
    if kind == "svm" and show != "terms":
        raise typer.BadParameter("an SVM has no tests or marginal effects.", param_hint="--show")
    model = KINDS[kind].fit(source, outcome, **options)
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


@file_command
def score(
    source: "Source",
    *,
    model: ModelFile,
    name: Annotated[str, typer.Option(help="The new column's name, or for several classes their prefix.")] = "score",
    explain: Annotated[int, typer.Option(min=0, metavar="N", help="Also add each row's top N reasons.")] = 0,
    output: Output = None,
) -> None:
    """Add each row's probability to a file's columns.

    A model of several classes adds a column for each, and the likeliest as score_class.

    \b
      liftkit score prospects.csv --model model.json -o scored.parquet
    """
    from liftkit.cli.printing import emit_parts
    from liftkit.models.scored_rows import ScoredRows

    fitted = lk.load(model)
    if output is not None:
        display.say(
            f"Wrote {counted(fitted.predict_to(source, output, name=name, explain=explain), 'row')} to {output}."
        )
        return
    rows = ScoredRows(fitted, source, name, explain, with_types=False)
    emit_parts(iter(rows), spare=rows.columns[:0:-1])
    show_notes(rows.notes)


@supervised
def sql(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model saved by `liftkit fit`.")],
    dialect: Annotated[
        Literal["duckdb", "postgresql", "sqlite", "spark"], typer.Option(help="The database.")
    ] = "duckdb",
) -> None:
    """Print a saved model as a SQL expression that scores rows.

    \b
      liftkit sql model.json --dialect postgresql
    """
    expression = lk.load(model).to_sql(dialect)
    display.stop()
    print("\n".join(map(printable, expression.split("\n"))) if sys.stdout.isatty() else expression)
