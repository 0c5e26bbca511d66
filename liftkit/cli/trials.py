"""The commands that size a randomised trial and read its results."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import liftkit as lk
from liftkit.cli.evaluation import Bins, By, parsed_bins
from liftkit.cli.options import (
    Cost,
    Level,
    PageOutput,
    Positive,
    Weight,
    column_option,
    columns_option,
    file_command,
)
from liftkit.cli.running import supervised

if TYPE_CHECKING:
    from liftkit.data.sources.opening import Source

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


@file_command
def uplift(
    source: "Source",
    *,
    outcome: Annotated[str, column_option("Yes or no, or an amount such as spend.")],
    arm: Annotated[str, column_option("The arm that each customer was in.")],
    control: Annotated[str, typer.Option(metavar="VALUE", help="The arm that was not contacted.")],
    by: By = None,
    pre: Annotated[
        list[str] | None, columns_option("What was known before: checks balance and narrows intervals.")
    ] = None,
    cost: Cost = None,
    value: Annotated[float | None, typer.Option(help="What one event is worth, or the margin on money.")] = None,
    score: Annotated[str | None, column_option("Show uplift by depth of this score instead: the Qini table.")] = None,
    bins: Bins = "10",
    weight: Weight = None,
    positive: Positive = None,
    level: Level = 0.95,
    output: PageOutput = None,
) -> None:
    """Show what a campaign changed, against its control group.

    \b
      liftkit uplift campaign.csv --outcome spend --arm arm --control holdout --by channel
    """
    from liftkit.cli.printing import emit

    options: dict[str, Any] = {"outcome": outcome, "arm": arm, "control": control}
    options |= {"weight": weight, "positive": positive, "level": level}
    if score is None:
        options |= {"by": by, "pre": pre, "cost": cost, "value": value}
    elif by or pre or cost is not None or value is not None:
        raise typer.BadParameter(
            "it goes without --by, --pre, --cost and --value; see `liftkit profit`.", param_hint="--score"
        )
    ranking: dict[str, Any] = {} if score is None else {"score": score, "bins": parsed_bins(bins)}
    table = lk.uplift_gains(source, **options, **ranking) if ranking else lk.uplift(source, **options)

    def content(pages: Any) -> Any:
        by_arm = lk.uplift(source, **options) if ranking else table
        return pages.trial(pages.open_table(source, [outcome, arm]), options | ranking, by_arm)

    spare = SPARE_QINI_COLUMNS if ranking else _SPARE_UPLIFT
    emit(table, output, spare=spare, turned=not ranking, page=("What the campaign did", content))


@supervised
def sample_size(
    base_rate: Annotated[float, typer.Option(help="The share who respond without contact.")],
    uplift: Annotated[float | None, typer.Option(help="What contact adds: 0.01 takes 5% to 6%.")] = None,
    n: Annotated[int | None, typer.Option("--n", help="Customers in both arms together.")] = None,
    holdout: Annotated[
        float | None, typer.Option(help="The control group's share. Default: 0.1, or with --n and --uplift the least.")
    ] = None,
    power: Annotated[float, typer.Option(help="The chance of seeing a real effect.")] = 0.8,
    level: Level = 0.95,
) -> None:
    """Find the customers needed to see an effect, or the effect that they can show.

    \b
      liftkit sample-size --base-rate 0.05 --uplift 0.01
    """
    from liftkit.cli.printing import emit

    holdout = 0.1 if holdout is None and None in (n, uplift) else holdout
    emit(
        lk.sample_size(base_rate=base_rate, uplift=uplift, n=n, holdout=holdout, power=power, level=level),
        None,
        turned=True,
    )
