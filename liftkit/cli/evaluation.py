"""The commands that judge scores and classes."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import liftkit as lk
from liftkit.cli.build import file_command
from liftkit.cli.options import (
    BASE_RATE,
    BY,
    CATEGORICAL,
    CUSTOMER,
    LEVEL,
    OUTCOME,
    OUTPUT,
    PAGE_OUTPUT,
    PATH,
    POSITIVE,
    SCORE,
    WEIGHT,
    bins_option,
    choice,
    column,
    columns,
    option,
    value_option,
)
from liftkit.cli.stderr import display
from liftkit.cli.supervisor import show_notes

if TYPE_CHECKING:
    from liftkit.io.source import Source

SPARE_GAINS_COLUMNS = (
    *("cum_rate_low", "cum_rate_high", "rate_low", "rate_high", "cum_lift_low", "cum_lift_high", "cum_n", "cum_events"),
    *("cum_rate", "score_max", "mean_score", "ks", "lift_low", "lift_high", "score_min", "bin"),
)
_SPARE_VALUES = ("cum_value_lift", "cum_value", "mean_value", "events")
_SPARE_METRICS = (
    *("threshold", "tp", "fp", "fn", "tn", "gini", "mcc", "log_loss", "brier", "average_precision", "specificity"),
    *("calibration_intercept", "calibration_slope", "accuracy", "f1", "ks", "precision", "recall"),
)


@file_command(
    "gains",
    OUTCOME,
    SCORE,
    bins_option(10),
    BY,
    CUSTOMER,
    WEIGHT,
    value_option("Spend, or what one event is worth."),
    POSITIVE,
    BASE_RATE,
    LEVEL,
    PAGE_OUTPUT,
)
def gains(source: "Source", output: Path | None = None, **options: Any) -> None:
    """Show response rate and lift by depth of file.

    \b
      liftkit gains scored.parquet --outcome responded --score score
    """
    from liftkit.cli.output import emit

    table, wanted = lk.gains(source, **options), [options["outcome"], options["score"]]
    page = "Gains and lift", lambda pages: pages.ranked(pages.open_table(source, wanted), options, table)
    emit(table, output, spare=(*SPARE_GAINS_COLUMNS, *_SPARE_VALUES), page=page)


@file_command(
    "evaluate",
    OUTCOME,
    columns("--score", "The scores to judge.", default=["score"]),
    option("--threshold", "Rows that score at least this are predicted events.", default=0.5),
    BY,
    CUSTOMER,
    WEIGHT,
    POSITIVE,
    BASE_RATE,
    LEVEL,
    PAGE_OUTPUT,
)
def evaluate(source: "Source", output: Path | None = None, **options: Any) -> None:
    """Show a score's AUC, precision, recall and more.

    \b
      liftkit evaluate scored.parquet --outcome responded --threshold 0.2
    """
    from liftkit.cli.output import emit

    table, wanted = lk.evaluate(source, **options), [options["outcome"]]
    page = "How good is the score?", lambda pages: pages.judged(pages.open_table(source, wanted), options, table)
    emit(table, output, spare=_SPARE_METRICS, turned=True, page=page)


@file_command(
    "compare",
    OUTCOME,
    columns("--score scores", "Two or more scores.", required=True),
    BY,
    CUSTOMER,
    WEIGHT,
    POSITIVE,
    LEVEL,
    OUTPUT,
)
def compare(source: "Source", output: Path | None = None, **options: Any) -> None:
    """Test whether one score's AUC is above another's.

    \b
      liftkit compare scored.parquet --outcome responded --score score,old_score
    """
    from liftkit.cli.output import emit

    emit(lk.compare(source, **options), output, spare=("z", "auc_first", "auc_second"), turned=True)


@file_command("curve", OUTCOME, SCORE, BY, WEIGHT, POSITIVE, BASE_RATE, PAGE_OUTPUT)
def curve(source: "Source", output: Path | None = None, **options: Any) -> None:
    """Give the ROC, precision-recall, gain and lift curves: a row a threshold.

    \b
      liftkit curve scored.parquet --outcome responded -o curve.csv
    """
    from liftkit.cli.output import emit

    table = lk.curve(source, **options)
    emit(
        table,
        output,
        spare=("capture", "specificity", "cum_n", "tn", "fn"),
        page=("Curves", lambda pages: pages.scores.curves(table)),
    )


@file_command(
    "threshold",
    OUTCOME,
    SCORE,
    choice("--rule", "What makes one best.", "youden f1 cost min_recall min_precision", default="youden"),
    option("--at-least", "The recall or precision that a min_ rule must reach.", float),
    option("--fp-cost", "What flagging a non-event costs.", float),
    option("--fn-cost", "What missing an event costs.", float),
    BY,
    WEIGHT,
    POSITIVE,
    BASE_RATE,
    OUTPUT,
)
def threshold(source: "Source", output: Path | None = None, **options: Any) -> None:
    """Find the best threshold for a score.

    \b
      liftkit threshold scored.parquet --outcome responded --rule cost --fp-cost 1 --fn-cost 12
    """
    from liftkit.cli.output import emit

    emit(lk.best_threshold(source, **options), output, spare=("rule", *_SPARE_METRICS[1:]), turned=True)


@file_command(
    "confusion",
    column("--actual", "The true class.", required=True),
    column("--predicted", "The predicted class.", default="score_class"),
    WEIGHT,
    choice("--show", "The table to give.", "matrix classes averages", default="matrix"),
    OUTPUT,
)
def confusion(source: "Source", show: str, output: Path | None = None, **options: Any) -> None:
    """Show which classes are mistaken for which.

    \b
      liftkit confusion scored.parquet --actual tier --predicted score_class --show classes
    """
    from liftkit.cli.output import emit

    found = lk.confusion(source, **options)
    show_notes(found.notes)
    display.say(f"Accuracy {found.accuracy:.4f}")
    emit(getattr(found, show), output)


@file_command(
    "drift",
    option("--current", "The newer rows, read with the same options.", PATH, metavar="FILE", required=True),
    columns("--columns", "What to compare. Default: all but identifiers."),
    CATEGORICAL,
    CUSTOMER,
    option("--bins", "For numbers: how many quantiles of FILE.", default=10),
    PAGE_OUTPUT,
)
def drift(source: "Source", current: Path, output: Path | None = None, **options: Any) -> None:
    """Show how far each column of newer rows has moved from FILE.

    \b
      liftkit drift training.csv --current prospects.csv
    """
    from liftkit.cli.output import emit

    table = lk.drift(source, replace(source, path=str(current)), **options)
    emit(
        table,
        output,
        spare=("unseen_examples", "kind", "unseen_levels", "p_value"),
        page=("Drift", lambda pages: pages.scores.drift(table)),
    )
