"""The commands that plan a campaign and read its results."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import liftkit as lk
from liftkit.cli.display import display
from liftkit.cli.evaluation import SPARE_GAINS_COLUMNS, Bins, By, Score, number_or_column, parsed_bins
from liftkit.cli.models import SPARE_TERM_COLUMNS, Categorical, Exclude, Features, Missing, strength_option
from liftkit.cli.options import (
    BaseRate,
    Level,
    Outcome,
    Output,
    PageOutput,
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
from liftkit.errors import counted

if TYPE_CHECKING:
    from liftkit.data.sources import Source

Cost = Annotated[float | None, typer.Option(help="What one contact costs.")]
Value = Annotated[str | None, typer.Option(metavar="NUMBER|COLUMN", help="What one event is worth.")]
Incrementality = Annotated[
    float | None, typer.Option(help="The share of responses that contact causes; 1 if nobody buys uncontacted.")
]
Budget = Annotated[float | None, typer.Option(help="The most to spend on contacts.")]
Arm = Annotated[str | None, column_option("The arm of a randomised trial that each customer was in.")]
Control = Annotated[str | None, typer.Option(metavar="VALUE", help="The arm that was not contacted.")]
Treatment = Annotated[
    str | None, typer.Option(metavar="VALUE", help="The one treated arm to use, if there are several.")
]

_SPARE_QINI = (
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
    from liftkit.data.writing import check_target

    options |= {"bins": parsed_bins(bins), "value": number_or_column(value)}
    misplaced = {"control", "treatment"} if arm is None else {"model", "incrementality", "base_rate"}
    if wrong := sorted(misplaced & set(options)):
        raise typer.BadParameter(
            f"it goes {'only with' if arm is None else 'without'} --arm.", param_hint=f"--{wrong[0].replace('_', '-')}"
        )
    if (arm is not None and control is None) or (show == "profit" and cost is None):
        raise typer.BadParameter(
            "it is needed here.", param_hint="--cost" if show == "profit" and cost is None else "--control"
        )
    if save_model is not None:
        check_target(save_model, [*source.files(), *([output] if output else [])])
    campaign = (lk.target if arm is None else lk.uplift_model)(source, outcome, **options)
    show_notes(campaign.notes)
    display.say(campaign.headline)
    if save_model is not None:
        campaign.model.save(save_model)
        display.say(f"Saved the model to {save_model}.")
    spare = (*SPARE_GAINS_COLUMNS, *SPARE_TERM_COLUMNS) if arm is None else (*_SPARE_QINI, *SPARE_TERM_COLUMNS)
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


@file_command
def select(
    source: "Source",
    *,
    id: Annotated[str, column_option("The customer's id.")],
    salt: Annotated[str, typer.Option(help="This campaign's own name. With the id, it decides who is held out.")],
    score: Score = "score",
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score the rows with this saved model first.")
    ] = None,
    n: Annotated[int | None, typer.Option("--n", help="How many to list, both arms together.")] = None,
    fraction: Annotated[float | None, typer.Option(help="The share to list, such as 0.2.")] = None,
    min_score: Annotated[float | None, typer.Option(help="The lowest score to list.")] = None,
    budget: Budget = None,
    cost: Cost = None,
    holdout: Annotated[float, typer.Option(help="The share kept as a control group.")] = 0.1,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE|COLUMN", help="A file of ids not to contact, or a yes/no column. Repeatable."),
    ] = None,
    output: Annotated[
        Path | None, output_option("The contacts' file. The holdout goes beside it, as NAME.holdout.csv.")
    ] = None,
) -> None:
    """Make a contact list, with its control group in a file of its own.

    \b
      liftkit select prospects.csv --model model.json --id customer_id --fraction 0.2 --salt spring -o mail.csv
    """
    from liftkit.campaign.selection import arms_apart, select_by
    from liftkit.cli.printing import emit
    from liftkit.data.sources import open_table
    from liftkit.data.writing import check_target, write_tables

    table = open_table(source, [id])
    banned = [
        each
        if table.matches(each)
        else replace(source, path=each, table=None, sql=None, sheet=None, drop_first=0, drop_last=0)
        for each in exclude or ()
    ]
    inputs = [file for each in (source, *banned) if not isinstance(each, str) for file in each.files()]
    inputs += [model] if model else []
    beside = output and output.with_suffix(f".holdout{output.suffix}")
    for path in filter(None, (output, beside)):
        check_target(path, inputs)
    options: dict[str, Any] = {"n": n, "fraction": fraction, "min_score": min_score, "budget": budget, "cost": cost}
    options |= {"holdout": holdout, "salt": salt, "exclude": banned}
    if model is None:
        listed = lk.select(source, id, score, **options)
    else:
        fitted = lk.load(model)
        if not fitted.is_binary:
            raise lk.DataError(f"{model} scores several classes. Run `liftkit score`, and select on one with --score.")
        listed = select_by(fitted.predict, fitted.columns, source, id, **options)
    contacts, held_out = arms_apart(listed)
    if output and beside:
        write_tables({beside: held_out, output: contacts})
        display.say(
            f"Wrote {counted(contacts.height, 'contact')} to {output}, and {held_out.height:,} held out to {beside}."
        )
    else:
        emit(contacts, None)
        display.say(
            f"Not shown: {counted(held_out.height, 'customer')} held out. -o writes them to a file of their own."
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

    spare = _SPARE_QINI if ranking else _SPARE_UPLIFT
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
