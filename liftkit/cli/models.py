"""`liftkit fit` and `liftkit score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import liftkit as lk
from liftkit.cli.display import display
from liftkit.cli.options import (
    BaseRate,
    Level,
    Outcome,
    Output,
    Positive,
    Weight,
    columns_option,
    file_command,
    output_option,
)
from liftkit.cli.running import show_notes

if TYPE_CHECKING:
    from liftkit.data.sources import Source

SPARE_TERM_COLUMNS = ("estimate_low", "estimate_high", "std_error", "odds_ratio_low", "odds_ratio_high")


@file_command
def fit(
    source: "Source",
    *,
    outcome: Outcome,
    features: Annotated[list[str] | None, columns_option("What to model on. Default: all but identifiers.")] = None,
    exclude: Annotated[list[str] | None, columns_option("What to leave out, such as leaks of the outcome.")] = None,
    categorical: Annotated[list[str] | None, columns_option("Numbers that are really codes.")] = None,
    positive: Positive = None,
    weight: Weight = None,
    missing: Annotated[
        Literal["keep", "drop"], typer.Option(help="Give nulls a term of their own, or leave their rows out.")
    ] = "keep",
    base_rate: BaseRate = None,
    level: Level = 0.95,
    output: Annotated[
        Path | None, output_option("Save the model as .json, or its terms as .csv, .parquet or .xlsx.")
    ] = None,
) -> None:
    """Fit a logistic propensity model and show its terms.

    \b
      liftkit fit customers.csv --outcome responded -o model.json
    """
    from liftkit.cli.printing import emit

    model = lk.logistic(
        source,
        outcome,
        features,
        exclude=exclude or (),
        categorical=categorical or (),
        positive=positive,
        weight=weight,
        missing=missing,
        base_rate=base_rate,
        level=level,
    )
    show_notes(model.notes)
    display.say(str(model.summary))
    if output is not None and output.suffix.lower() == ".json":
        model.save(output)
        display.say(f"Saved the model to {output}.")
        output = None
    emit(model.terms, output, spare=SPARE_TERM_COLUMNS)


@file_command
def score(
    source: "Source",
    *,
    model: Annotated[Path, typer.Option(metavar="FILE", help="A model saved by `liftkit fit`.")],
    name: Annotated[str, typer.Option(help="The new column's name.")] = "score",
    output: Output = None,
) -> None:
    """Add each row's probability to a file's columns.

    \b
      liftkit score prospects.csv --model model.json -o scored.parquet
    """
    from liftkit.cli.printing import emit
    from liftkit.data.retyping import with_numbers
    from liftkit.data.sources import open_table
    from liftkit.data.table import frame_table
    from liftkit.data.writing import keeps_types
    from liftkit.models.features import NumberFeature

    fitted = lk.load(model)
    table = open_table(source, [feature.name for feature in fitted.features])
    if taken := table.matches(name):
        raise lk.DataError(
            f"{table.title} already has a column {taken[0]!r}. Name the new one with --name, such as --name new_{name}."
        )
    is_number = {
        table.resolve(each.name): isinstance(each, NumberFeature) and not each.is_date for each in fitted.features
    }
    rows = table.read(table.columns)
    scores = fitted.predict(frame_table(rows, table.title, table.spelling))
    if output is not None and keeps_types(output) and table.spelling.untyped:
        rows = with_numbers(rows, table.spelling, is_number)
    emit(rows.hstack([scores.alias(name)]), output, spare=rows.columns[:0:-1])
