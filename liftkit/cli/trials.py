"""The commands that size a randomised trial and read its results."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import liftkit as lk
from liftkit.cli.build import command, file_command
from liftkit.cli.options import (
    ARM,
    BY,
    CONTROL,
    COST,
    CUSTOMER,
    LEVEL,
    PAGE_OUTPUT,
    POSITIVE,
    STRATA,
    WEIGHT,
    bins_option,
    choice,
    column,
    columns,
    option,
    required,
)

if TYPE_CHECKING:
    from liftkit.io.source import Source

SPARE_QINI_COLUMNS = (
    *("cum_uplift_low", "cum_uplift_high", "cum_n_control", "cum_n", "score_max", "score_min", "cum_uplift", "bin"),
    *("cum_incremental_low", "cum_incremental_high", "mean", "mean_control", "n_control", "cum_random"),
)
_SPARE_UPLIFT = (
    *(
        "relative_uplift_low",
        "relative_uplift_high",
        "incremental_low",
        "incremental_high",
        "profit_low",
        "profit_high",
    ),
    *("imbalance", "variance_reduction", "revenue", "cost", "p_value", "n_control", "relative_uplift", "mean", "roi"),
)


@file_command(
    "uplift",
    column("--outcome", "Yes or no, or an amount such as spend.", required=True),
    required(ARM),
    required(CONTROL),
    BY,
    STRATA,
    columns("--pre", "What was known before: checks balance and narrows intervals."),
    COST,
    option("--value", "What one event is worth, or the margin on money.", float),
    column("--score", "Show uplift by depth of this score instead: the Qini table."),
    bins_option(10),
    CUSTOMER,
    WEIGHT,
    POSITIVE,
    choice("--missing", "A blank outcome is nothing spent (the default), or not recorded.", "zero drop"),
    LEVEL,
    PAGE_OUTPUT,
)
def uplift(
    source: "Source", bins: int | list[float], score: str | None = None, output: Path | None = None, **options: Any
) -> None:
    """Show what a campaign changed, against its control group.

    \b
      liftkit uplift campaign.csv --outcome spend --arm arm --control holdout --by channel
    """
    from liftkit.cli.output import emit

    if score is not None and (others := sorted({"by", "pre", "cost", "value", "missing"} & set(options))):
        raise click.BadParameter(
            f"it goes without --{others[0]}. For money by depth, see `liftkit profit`.", param_hint="--score"
        )
    ranking: dict[str, Any] = {} if score is None else {"score": score, "bins": bins}
    table = lk.uplift_gains(source, **options, **ranking) if ranking else lk.uplift(source, **options)

    def content(pages: Any) -> Any:
        by_arm = lk.uplift(source, **options) if ranking else table
        return pages.trial(pages.open_table(source, [options["outcome"], options["arm"]]), options | ranking, by_arm)

    spare = SPARE_QINI_COLUMNS if ranking else _SPARE_UPLIFT
    emit(table, output, spare=spare, turned=not ranking, page=("What the campaign did", content))


@command(
    "sample-size",
    option("--base-rate", "The share who respond without contact.", float, required=True),
    option("--uplift", "What contact adds: 0.01 takes 5% to 6%.", float),
    option("--n", "Customers in both arms together.", int),
    option("--holdout", "The control group's share. Default: 0.1, or with --n and --uplift the least.", float),
    option("--power", "The chance of seeing a real effect.", default=0.8),
    LEVEL,
)
def sample_size(**options: Any) -> None:
    """Find the customers needed to see an effect, or the effect that they can show.

    \b
      liftkit sample-size --base-rate 0.05 --uplift 0.01
    """
    from liftkit.cli.output import emit

    if {"n", "uplift"} <= set(options):
        options.setdefault("holdout", None)
    emit(lk.sample_size(**options), None, turned=True)
