"""The commands that plan a campaign: whom to contact, and how deep to go."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import liftkit as lk
from liftkit.cli.build import file_command
from liftkit.cli.evaluation import SPARE_GAINS_COLUMNS
from liftkit.cli.models import FITTING, SPARE_TERM_COLUMNS
from liftkit.cli.options import (
    ARM,
    BASE_RATE,
    BUDGET,
    CONTROL,
    COST,
    CUSTOMER,
    LEVEL,
    OUTCOME,
    OUTPUT,
    PAGE_OUTPUT,
    PATH,
    POPULATION,
    POSITIVE,
    QUANTITY,
    SCORE,
    STRATA,
    WEIGHT,
    bins_option,
    choice,
    column,
    columns,
    option,
    quantity_named,
    required,
    value_option,
)
from liftkit.cli.stderr import display
from liftkit.cli.supervisor import show_notes
from liftkit.cli.trials import SPARE_QINI_COLUMNS

if TYPE_CHECKING:
    from liftkit.io.source import Source

_WORTH = "What one event is worth."
_INCREMENTALITY = option(
    "--incrementality", "The share of responses that contact causes; 1 if nobody buys uncontacted.", float
)
_TRIAL = ARM, CONTROL, option("--treatment", "The one treated arm to use, if there are several.", metavar="VALUE")
_SPARE_PROFIT = (
    *(f"expected_profit{side}" for side in ("_low", "_high", "")),
    "within_budget",
    "profit_low",
    "profit_high",
    "score_min",
)


@file_command(
    "panel",
    column("--customer", "The customer's id.", required=True),
    column("--time", "Each line's date or time.", required=True),
    columns("--cutoffs", "The days on which to look, such as 2025-07-01.", "DATES", required=True),
    option("--lookback", "How far back features reach, such as 180d or 6mo.", required=True),
    option("--horizon", "How far ahead the outcome reaches. Leave out for scoring."),
    option("--event", "Which lines count as the outcome. Default: any purchase.", metavar="SQL"),
    option("--amount", "Each line's total: a column, or 'quantity * price'.", metavar="SQL"),
    column("--basket", "The order's id. Without it, frequency counts days."),
    column("--category", "Adds each category's share of a customer's purchases."),
    QUANTITY,
    option("--log-start", "The log is complete from this day.", metavar="DATE"),
    option("--log-end", "The log is complete up to this day's start.", metavar="DATE"),
    OUTPUT,
)
def panel(source: "Source", quantity: str, output: Path | None = None, **options: Any) -> None:
    """Turn a transaction log into a row for each customer and cut-off.

    \b
      liftkit panel lines.csv --customer customer_id --time date --cutoffs 2025-07-01,2025-10-01 \\
        --lookback 6mo --horizon 3mo -o panel.parquet
    """
    from liftkit.cli.output import emit

    table = lk.panel(source, quantity=quantity_named(quantity), **options)
    emit(table, output, spare=[name for name in table.columns[:1:-1] if name != "outcome"])


@file_command(
    "target",
    OUTCOME,
    *FITTING,
    column("--id", "The customer's id. One customer's rows stay in one fold."),
    option("--folds", "How many folds, or later periods, to judge on.", default=5),
    column("--time", "Judge on later rows, not on random folds."),
    choice("--model", "Default: logistic.", "logistic svm"),
    *_TRIAL,
    COST,
    value_option(_WORTH),
    _INCREMENTALITY,
    BUDGET,
    POPULATION,
    bins_option(10),
    choice("--show", "The table to give.", "gains metrics profit scores terms", default="gains"),
    option("--save-model", "Also save the model, as JSON.", PATH, metavar="FILE"),
    PAGE_OUTPUT,
)
def target(
    source: "Source", show: str, save_model: Path | None = None, output: Path | None = None, **options: Any
) -> None:
    """Fit a model, and show how well it picks customers that it has not seen.

    With --arm and --control it models uplift: whom contact moves.

    \b
      liftkit target customers.csv --outcome responded --save-model model.json
    """
    from liftkit.cli.output import emit
    from liftkit.io.write import check_target

    arm = options.get("arm")
    misplaced = {"control", "treatment"} if arm is None else {"model", "incrementality", "base_rate"}
    if wrong := sorted(misplaced & set(options)):
        raise click.BadParameter(
            f"it goes {'only with' if arm is None else 'without'} --arm.", param_hint=f"--{wrong[0].replace('_', '-')}"
        )
    if show == "profit" and "cost" not in options:
        raise click.BadParameter("it is needed here.", param_hint="--cost")
    if arm is not None and "control" not in options:
        raise click.BadParameter("it is needed here.", param_hint="--control")
    if save_model is not None:
        check_target(save_model, [*source.files(), *([output] if output else [])])
    campaign = (lk.target if arm is None else lk.uplift_model)(source, **options)
    show_notes(campaign.notes)
    display.say(campaign.headline)
    if save_model is not None:
        campaign.model.save(save_model)
        display.say(f"Saved the model to {save_model}.")
    spare = (*SPARE_GAINS_COLUMNS, *SPARE_TERM_COLUMNS) if arm is None else (*SPARE_QINI_COLUMNS, *SPARE_TERM_COLUMNS)
    page = "Whom to contact", lambda pages: pages.campaigns.targeting(campaign, options.get("base_rate"))
    table = campaign.model.terms if show == "terms" else getattr(campaign, show)
    emit(table, output, spare=_SPARE_PROFIT if show == "profit" else spare, turned=show == "metrics", page=page)


@file_command(
    "profit",
    OUTCOME,
    SCORE,
    required(COST),
    value_option(_WORTH, required=True),
    _INCREMENTALITY,
    *_TRIAL,
    STRATA,
    BUDGET,
    POPULATION,
    bins_option(100),
    CUSTOMER,
    WEIGHT,
    POSITIVE,
    BASE_RATE,
    LEVEL,
    PAGE_OUTPUT,
)
def profit(source: "Source", output: Path | None = None, **options: Any) -> None:
    """Show what contacting down to each depth would earn.

    \b
      liftkit profit scored.parquet --outcome responded --cost 0.6 --value 12 --incrementality 0.5
    """
    from liftkit.campaign.targeting.results import profit_sentence
    from liftkit.cli.output import emit

    table = lk.profit(source, **options)
    display.say(profit_sentence(table))
    emit(table, output, spare=_SPARE_PROFIT, page=("Profit by depth", lambda pages: pages.campaigns.profit(table)))
