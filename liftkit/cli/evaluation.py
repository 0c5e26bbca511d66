"""`liftkit gains` and `liftkit evaluate`."""

from typing import TYPE_CHECKING, Annotated

import typer

import liftkit as lk
from liftkit.cli.options import (
    BaseRate,
    Level,
    Outcome,
    Output,
    Positive,
    Weight,
    column_option,
    columns_option,
    file_command,
)

if TYPE_CHECKING:
    from liftkit.data.sources import Source

By = Annotated[list[str] | None, columns_option("Give each group of these its own result.")]

SPARE_GAINS_COLUMNS = (
    *("cum_rate_low", "cum_rate_high", "rate_low", "rate_high", "cum_lift_low", "cum_lift_high", "cum_n", "cum_events"),
    *("cum_rate", "score_max", "mean_score", "ks", "lift_low", "lift_high", "score_min", "bin"),
)
_SPARE_METRICS = (
    *("threshold", "tp", "fp", "fn", "tn", "gini", "mcc", "log_loss", "brier", "average_precision", "specificity"),
    *("accuracy", "f1", "ks", "precision", "recall"),
)


@file_command
def gains(
    source: "Source",
    *,
    outcome: Outcome,
    score: Annotated[str, column_option("The score; higher means likelier.")] = "score",
    bins: Annotated[str, typer.Option(help="A count (100 for percentiles), or depths such as 0.01,0.05,0.2.")] = "10",
    by: By = None,
    weight: Weight = None,
    positive: Positive = None,
    base_rate: BaseRate = None,
    level: Level = 0.95,
    output: Output = None,
) -> None:
    """Show response rate and lift by depth of file.

    \b
      liftkit gains scored.parquet --outcome responded --score score
    """
    from liftkit.cli.printing import emit

    try:
        cuts = int(bins) if bins.lstrip("-").isdecimal() else [float(depth) for depth in bins.split(",")]
    except ValueError:
        raise typer.BadParameter("give a count, or depths such as 0.01,0.05,0.2.", param_hint="--bins") from None
    table = lk.gains(
        source, outcome, score, bins=cuts, by=by, weight=weight, positive=positive, base_rate=base_rate, level=level
    )
    emit(table, output, spare=SPARE_GAINS_COLUMNS)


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
    output: Output = None,
) -> None:
    """Show a score's AUC, precision, recall and more.

    \b
      liftkit evaluate scored.parquet --outcome responded --threshold 0.2
    """
    from liftkit.cli.printing import emit

    table = lk.evaluate(
        source,
        outcome,
        score or "score",
        threshold=threshold,
        by=by,
        weight=weight,
        positive=positive,
        base_rate=base_rate,
        level=level,
    )
    emit(table, output, spare=_SPARE_METRICS, turned=True)
