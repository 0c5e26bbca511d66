"""The commands that plan a campaign: whom to contact, and how deep to go."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import liftkit as lk
from liftkit.cli.display import display
from liftkit.cli.evaluation import SPARE_GAINS_COLUMNS, Bins, Score, number_or_column, parsed_bins
from liftkit.cli.models import SPARE_TERM_COLUMNS, Categorical, Exclude, Features, Missing, strength_option
from liftkit.cli.options import (
    BaseRate,
    Budget,
    Cost,
    Level,
    Outcome,
    Output,
    PageOutput,
    Positive,
    Seed,
    Weight,
    column_option,
    file_command,
    list_option,
)
from liftkit.cli.running import show_notes
from liftkit.cli.trials import SPARE_QINI_COLUMNS

if TYPE_CHECKING:
    from liftkit.data.sources.opening import Source

Value = Annotated[str | None, typer.Option(metavar="NUMBER|COLUMN", help="What one event is worth.")]
Incrementality = Annotated[
    float | None, typer.Option(help="The share of responses that contact causes; 1 if nobody buys uncontacted.")
]
Arm = Annotated[str | None, column_option("The arm of a randomised trial that each customer was in.")]
Control = Annotated[str | None, typer.Option(metavar="VALUE", help="The arm that was not contacted.")]
Treatment = Annotated[
    str | None, typer.Option(metavar="VALUE", help="The one treated arm to use, if there are several.")
]

_SPARE_PROFIT = ("within_budget", "profit_low", "profit_high", "score_min")


@file_command
def panel(
    source: "Source",
    *,
    customer: Annotated[str, column_option("The customer's id.")],
    time: Annotated[str, column_option("Each line's date or time.")],
    cutoffs: Annotated[list[str], list_option("DATES", "The days on which to look, such as 2025-07-01.")],
    lookback: Annotated[str, typer.Option(help="How far back features reach, such as 180d or 6mo.")],
    horizon: Annotated[
        str | None, typer.Option(help="How far ahead the outcome reaches. Leave out for scoring.")
    ] = None,
    event: Annotated[
        str | None, typer.Option(metavar="SQL", help="Which lines count as the outcome. Default: any purchase.")
    ] = None,
    amount: Annotated[
        str | None, typer.Option(metavar="SQL", help="Each line's total: a column, or 'quantity * price'.")
    ] = None,
    basket: Annotated[str | None, column_option("The order's id. Without it, frequency counts days.")] = None,
    category: Annotated[str | None, column_option("Adds each category's share of a customer's purchases.")] = None,
    quantity: Annotated[str, column_option("Lines at or below zero are returns; auto, or none.")] = "auto",
    log_start: Annotated[str | None, typer.Option(metavar="DATE", help="The log is complete from this day.")] = None,
    log_end: Annotated[
        str | None, typer.Option(metavar="DATE", help="The log is complete up to this day's start.")
    ] = None,
    output: Output = None,
) -> None:
    """Turn a transaction log into a row for each customer and cut-off.

    \b
      liftkit panel lines.csv --customer customer_id --time date --cutoffs 2025-07-01,2025-10-01 \\
        --lookback 6mo --horizon 3mo -o panel.parquet
    """
    from liftkit.cli.printing import emit

    table = lk.panel(
        source, customer, time, cutoffs=cutoffs, lookback=lookback, horizon=horizon, event=event, amount=amount,
        basket=basket, category=category, quantity=None if quantity.lower() == "none" else quantity,
        log_start=log_start, log_end=log_end,
    )  # fmt: skip
    emit(table, output, spare=[name for name in table.columns[:1:-1] if name != "outcome"])


@file_command
def target(
    source: "Source",
    *,
    outcome: Outcome,
    features: Features = None,
    exclude: Exclude = None,
    categorical: Categorical = None,
    id: Annotated[str | None, column_option("The customer's id. One customer's rows stay in one fold.")] = None,
    folds: Annotated[int, typer.Option(help="How many folds, or later periods, to judge on.")] = 5,
    time: Annotated[str | None, column_option("Judge on later rows, not on random folds.")] = None,
    model: Annotated[Literal["logistic", "svm"] | None, typer.Option(help="Default: logistic.")] = None,
    l1: Annotated[str | None, strength_option("Lasso")] = None,
    l2: Annotated[str | None, strength_option("Ridge")] = None,
    arm: Arm = None,
    control: Control = None,
    treatment: Treatment = None,
    cost: Cost = None,
    value: Value = None,
    incrementality: Incrementality = None,
    budget: Budget = None,
    positive: Positive = None,
    weight: Weight = None,
    missing: Missing = "keep",
    base_rate: BaseRate = None,
    bins: Bins = "10",
    level: Level = 0.95,
    seed: Seed = 0,
    show: Annotated[
        Literal["gains", "metrics", "profit", "scores", "terms"], typer.Option(help="The table to give.")
    ] = "gains",
    save_model: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save the model, as JSON.")] = None,
    output: PageOutput = None,
) -> None:
    """Fit a model, and show how well it picks customers that it has not seen.

    With --arm and --control it models uplift: whom contact moves.

    \b
      liftkit target customers.csv --outcome responded --save-model model.json
    """
    options = {name: each for name, each in locals().items() if each is not None and name not in _NOT_FOR_THE_CALL}
    from liftkit.cli.printing import emit
    from liftkit.data.output.writing import check_target

    options |= {"bins": parsed_bins(bins), "value": number_or_column(value)}
    misplaced = {"control", "treatment"} if arm is None else {"model", "incrementality", "base_rate"}
    if wrong := sorted(misplaced & set(options)):
        raise typer.BadParameter(
            f"it goes {'only with' if arm is None else 'without'} --arm.", param_hint=f"--{wrong[0].replace('_', '-')}"
        )
    if show == "profit" and cost is None:
        raise typer.BadParameter("it is needed here.", param_hint="--cost")
    if arm is not None and control is None:
        raise typer.BadParameter("it is needed here.", param_hint="--control")
    if save_model is not None:
        check_target(save_model, [*source.files(), *([output] if output else [])])
    campaign = (lk.target if arm is None else lk.uplift_model)(source, outcome, **options)
    show_notes(campaign.notes)
    display.say(campaign.headline)
    if save_model is not None:
        campaign.model.save(save_model)
        display.say(f"Saved the model to {save_model}.")
    spare = (*SPARE_GAINS_COLUMNS, *SPARE_TERM_COLUMNS) if arm is None else (*SPARE_QINI_COLUMNS, *SPARE_TERM_COLUMNS)
    page = "Whom to contact", lambda pages: pages.campaigns.targeting(campaign, base_rate)
    table = campaign.model.terms if show == "terms" else getattr(campaign, show)
    emit(table, output, spare=_SPARE_PROFIT if show == "profit" else spare, turned=show == "metrics", page=page)


_NOT_FOR_THE_CALL = ("source", "outcome", "show", "save_model", "output")


@file_command
def profit(
    source: "Source",
    *,
    outcome: Outcome,
    score: Score = "score",
    cost: Annotated[float, typer.Option(help="What one contact costs.")],
    value: Annotated[str, typer.Option(metavar="NUMBER|COLUMN", help="What one event is worth.")],
    incrementality: Incrementality = None,
    arm: Arm = None,
    control: Control = None,
    treatment: Treatment = None,
    budget: Budget = None,
    population: Annotated[float | None, typer.Option(help="Customers in the campaign. Default: these rows.")] = None,
    bins: Bins = "100",
    weight: Weight = None,
    positive: Positive = None,
    base_rate: BaseRate = None,
    level: Level = 0.95,
    output: PageOutput = None,
) -> None:
    """Show what contacting down to each depth would earn.

    \b
      liftkit profit scored.parquet --outcome responded --cost 0.6 --value 12 --incrementality 0.5
    """
    options = {name: each for name, each in locals().items() if name not in _NOT_FOR_THE_CALL}
    from liftkit.campaign.results import profit_sentence
    from liftkit.cli.printing import emit

    options |= {"bins": parsed_bins(bins), "value": number_or_column(value)}
    table = lk.profit(source, outcome, **options)
    display.say(profit_sentence(table).strip())
    emit(table, output, spare=_SPARE_PROFIT, page=("Profit by depth", lambda pages: pages.campaigns.profit(table)))
