"""The commands that judge scores and classes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import liftkit as lk
from liftkit.cli.display import display
from liftkit.cli.options import (
    BaseRate,
    Level,
    Outcome,
    Output,
    PageOutput,
    Positive,
    Weight,
    column_option,
    columns_option,
    file_command,
)
from liftkit.cli.running import show_notes

if TYPE_CHECKING:
    from liftkit.data.sources.opening import Source

By = Annotated[list[str] | None, columns_option("Give each group of these its own result.")]
Bins = Annotated[str, typer.Option(help="A count (100 for percentiles), or depths such as 0.01,0.05,0.2.")]
Score = Annotated[str, column_option("The score; higher means likelier.")]

SPARE_GAINS_COLUMNS = (
    *("cum_rate_low", "cum_rate_high", "rate_low", "rate_high", "cum_lift_low", "cum_lift_high", "cum_n", "cum_events"),
    *("cum_rate", "score_max", "mean_score", "ks", "lift_low", "lift_high", "score_min", "bin"),
)
_SPARE_VALUES = ("cum_value_lift", "cum_value", "mean_value", "events")
_SPARE_METRICS = (
    *("threshold", "tp", "fp", "fn", "tn", "gini", "mcc", "log_loss", "brier", "average_precision", "specificity"),
    *("calibration_intercept", "calibration_slope", "accuracy", "f1", "ks", "precision", "recall"),
)


def parsed_bins(bins: str) -> int | list[float]:
    try:
        return int(bins) if bins.lstrip("-").isdecimal() else [float(depth) for depth in bins.split(",")]
    except ValueError:
        raise typer.BadParameter("give a count, or depths such as 0.01,0.05,0.2.", param_hint="--bins") from None


def number_or_column(text: str | None) -> float | str | None:
    return float(text) if text and re.fullmatch(r"-?\d*\.?\d+(e-?\d+)?", text) else text


@file_command
def gains(
    source: "Source",
    *,
    outcome: Outcome,
    score: Score = "score",
    bins: Bins = "10",
    by: By = None,
    weight: Weight = None,
    value: Annotated[
        str | None, typer.Option(metavar="COLUMN|NUMBER", help="Spend, or what one event is worth.")
    ] = None,
    positive: Positive = None,
    base_rate: BaseRate = None,
    level: Level = 0.95,
    output: PageOutput = None,
) -> None:
    """Show response rate and lift by depth of file.

    \b
      liftkit gains scored.parquet --outcome responded --score score
    """
    from liftkit.cli.printing import emit

    options: dict[str, Any] = {"outcome": outcome, "score": score, "weight": weight, "positive": positive}
    options |= {"base_rate": base_rate, "level": level}
    table = lk.gains(source, bins=parsed_bins(bins), by=by, value=number_or_column(value), **options)
    page = "Gains and lift", lambda pages: pages.ranked(pages.open_table(source, [outcome, score]), options, table)
    emit(table, output, spare=(*SPARE_GAINS_COLUMNS, *_SPARE_VALUES), page=page)


@file_command
def evaluate(
    source: "Source",
    *,
    outcome: Outcome,
    score: Annotated[list[str] | None, columns_option("The scores to judge. Default: score.")] = None,
    threshold: Annotated[float, typer.Option(help="Rows that score at least this are predicted events.")] = 0.5,
    by: By = None,
    weight: Weight = None,
    positive: Positive = None,
    base_rate: BaseRate = None,
    level: Level = 0.95,
    output: PageOutput = None,
) -> None:
    """Show a score's AUC, precision, recall and more.

    \b
      liftkit evaluate scored.parquet --outcome responded --threshold 0.2
    """
    from liftkit.cli.printing import emit

    options: dict[str, Any] = {"outcome": outcome, "score": score or "score", "threshold": threshold, "by": by}
    options |= {"weight": weight, "positive": positive, "base_rate": base_rate, "level": level}
    table = lk.evaluate(source, **options)
    page = "How good is the score?", lambda pages: pages.judged(pages.open_table(source, [outcome]), options, table)
    emit(table, output, spare=_SPARE_METRICS, turned=True, page=page)


@file_command
def compare(
    source: "Source",
    *,
    outcome: Outcome,
    score: Annotated[list[str], columns_option("Two or more scores.")],
    by: By = None,
    weight: Weight = None,
    positive: Positive = None,
    level: Level = 0.95,
    output: Output = None,
) -> None:
    """Test whether one score's AUC is above another's.

    \b
      liftkit compare scored.parquet --outcome responded --score score,old_score
    """
    from liftkit.cli.printing import emit

    table = lk.compare(source, outcome, score, by=by, weight=weight, positive=positive, level=level)
    emit(table, output, spare=("z", "auc_first", "auc_second"), turned=True)


@file_command
def curve(
    source: "Source",
    *,
    outcome: Outcome,
    score: Score = "score",
    by: By = None,
    weight: Weight = None,
    positive: Positive = None,
    base_rate: BaseRate = None,
    output: PageOutput = None,
) -> None:
    """Give the ROC, precision-recall, gain and lift curves: a row a threshold.

    \b
      liftkit curve scored.parquet --outcome responded -o curve.csv
    """
    from liftkit.cli.printing import emit

    table = lk.curve(source, outcome, score, by=by, weight=weight, positive=positive, base_rate=base_rate)
    emit(
        table,
        output,
        spare=("capture", "specificity", "cum_n", "tn", "fn"),
        page=("Curves", lambda pages: pages.scores.curves(table)),
    )


@file_command
def threshold(
    source: "Source",
    *,
    outcome: Outcome,
    score: Score = "score",
    rule: Annotated[
        Literal["youden", "f1", "cost", "min_recall", "min_precision"], typer.Option(help="What makes one best.")
    ] = "youden",
    at_least: Annotated[float | None, typer.Option(help="The recall or precision that a min_ rule must reach.")] = None,
    fp_cost: Annotated[float | None, typer.Option(help="What flagging a non-event costs.")] = None,
    fn_cost: Annotated[float | None, typer.Option(help="What missing an event costs.")] = None,
    by: By = None,
    weight: Weight = None,
    positive: Positive = None,
    base_rate: BaseRate = None,
    output: Output = None,
) -> None:
    """Find the best threshold for a score.

    \b
      liftkit threshold scored.parquet --outcome responded --rule cost --fp-cost 1 --fn-cost 12
    """
    from liftkit.cli.printing import emit

    table = lk.best_threshold(
        source, outcome, score, rule=rule, at_least=at_least, fp_cost=fp_cost, fn_cost=fn_cost,
        by=by, weight=weight, positive=positive, base_rate=base_rate,
    )  # fmt: skip
    emit(table, output, spare=("rule", *_SPARE_METRICS[1:]), turned=True)


@file_command
def confusion(
    source: "Source",
    *,
    actual: Annotated[str, column_option("The true class.")],
    predicted: Annotated[str, column_option("The predicted class.")] = "score_class",
    weight: Weight = None,
    show: Annotated[Literal["matrix", "classes", "averages"], typer.Option(help="The table to give.")] = "matrix",
    output: Output = None,
) -> None:
    """Show which classes are mistaken for which.

    \b
      liftkit confusion scored.parquet --actual tier --predicted score_class --show classes
    """
    from liftkit.cli.printing import emit

    found = lk.confusion(source, actual, predicted, weight=weight)
    show_notes(found.notes)
    display.say(f"Accuracy {found.accuracy:.4f}")
    emit(getattr(found, show), output)


@file_command
def drift(
    source: "Source",
    *,
    current: Annotated[Path, typer.Option(metavar="FILE", help="The newer rows, read with the same options.")],
    columns: Annotated[list[str] | None, columns_option("What to compare. Default: all but identifiers.")] = None,
    categorical: Annotated[list[str] | None, columns_option("Numbers that are really codes.")] = None,
    bins: Annotated[int, typer.Option(help="For numbers: how many quantiles of FILE.")] = 10,
    output: PageOutput = None,
) -> None:
    """Show how far each column of newer rows has moved from FILE.

    \b
      liftkit drift training.csv --current prospects.csv
    """
    from liftkit.cli.printing import emit

    table = lk.drift(source, replace(source, path=str(current)), columns, categorical=categorical or (), bins=bins)
    emit(
        table,
        output,
        spare=("unseen_examples", "kind", "unseen_levels", "p_value"),
        page=("Drift", lambda pages: pages.scores.drift(table)),
    )
