"""Pages that plan a campaign: the panel, whom to contact, how deep to go, and the list."""

import math
from dataclasses import replace

import polars as pl

from liftkit import plot
from liftkit.analyses.base import Call
from liftkit.analyses.content import Content, Figure, result
from liftkit.analyses.describe.models import model_content
from liftkit.analyses.describe.scores import TOP_DEPTHS, gains_content, metrics_content, top_content
from liftkit.analyses.describe.trials import qini_content
from liftkit.campaign.policy.select import arms_apart
from liftkit.campaign.targeting.assess_response import NO_BETTER_THAN_CHANCE
from liftkit.campaign.targeting.results import Campaign, profit_sentence
from liftkit.display import layouts
from liftkit.display.numbers import Style, percent
from liftkit.metrics.gains import gains
from liftkit.phrases import counted
from liftkit.stats.intervals import effective_trials, z_value


def describe_panel(call: Call) -> Content:
    rows = call.result
    customers, cutoffs = rows.to_series(0).n_unique(), rows["cutoff"].n_unique()
    findings = [
        f"{counted(rows.height, 'row')} describe {counted(customers, 'customer')} at {counted(cutoffs, 'cut-off')}."
    ]
    figures = [Figure("n", "Customers", customers, Style.COUNT)]
    if "outcome" in rows.columns and call.arguments.get("outcome") == "amount":
        mean, rate = rows["outcome"].sum() / rows.height, (rows["outcome"] > 0).sum() / rows.height
        findings.append(f"Spend in the horizon averaged {mean:,.2f} a row, and was above zero in {percent(rate)}.")
        figures.append(Figure("rate", "Share who spent", rate, Style.SHARE))
    elif "outcome" in rows.columns and rows.height:
        rate = rows["outcome"].sum() / rows.height
        findings.append(f"The outcome followed in {percent(rate)} of them.")
        figures.append(Figure("rate", "Outcome rate", rate, Style.SHARE))
    return Content(findings, figures, customers={"": rows})


def describe_target(call: Call) -> Content:
    campaign, base_rate = call.result, call.arguments.get("base_rate")
    if campaign.model.predicts_amount:
        return _with_profit_and_model(_value_content(campaign, call.arguments.get("level", 0.95)), campaign)
    weight = "weight" if "weight" in campaign.scores.columns else None
    top = gains(campaign.scores, "outcome", "score", bins=TOP_DEPTHS, weight=weight, base_rate=base_rate)
    content = top_content(top) + gains_content(campaign.gains) + metrics_content(campaign.metrics, "metrics")
    if (campaign.metrics["auc_low"][0] or 0) <= 0.5:
        content.findings[0] += NO_BETTER_THAN_CHANCE
    content.figures.insert(2, Figure("auc", "AUC, out of sample", campaign.metrics["auc"][0], Style.SCORE))
    content.charts.append(plot.calibration(campaign.gains))
    return _with_profit_and_model(content, campaign)


def _value_content(campaign: Campaign, level: float) -> Content:
    """A ranking by expected value is judged by the money that it finds, and its alerts watch the same."""
    found, model, depth = campaign.metrics.row(0, named=True), campaign.model, TOP_DEPTHS[0]
    name, lift, rows = getattr(model, "value", None) or model.outcome, found["top_value_lift"], found["n"]
    findings = [
        f"{campaign.finding} The top 10% bring in {lift:.1f} times the average of {found['value'] / rows:,.2f}.",
        f"The scores expected {name!r} to total {found['expected_value']:,.0f}, and it came to {found['value']:,.0f}.",
    ]
    figures = [
        Figure("top_value_lift", "Value lift of the top 10%", lift, Style.RATIO),
        Figure("value_capture", "Value in the top 20%", found["top_value_capture"], Style.SHARE),
        Figure("mean_value", "Mean value", found["value"] / rows, Style.RATIO),
        Figure("rate", "Response rate", found["events"] / rows, Style.SHARE),
        Figure("n", "Customers", rows, Style.COUNT),
    ]
    measures = {key: found[key] for key in ("n", "events", "value", "expected_value", "top_value_lift")}
    measures["value_error"] = math.log(found["value_high"] / found["value"]) / z_value(level)  # of its log
    measures["top_trials"] = effective_trials(lift * depth, found["top_value_lift_high"] * depth, found["events"])
    charts = [plot.value_gains(campaign.gains), plot.value_calibration(campaign.gains)]
    metrics = result(layouts.VALUE_METRICS, campaign.metrics, "metrics")
    results = [result(layouts.VALUE_GAINS, campaign.gains), replace(metrics, columns=metrics.columns[1:])]
    return Content(findings, figures, charts, results, measures=measures)


def describe_uplift_model(call: Call) -> Content:
    content = Content([call.result.finding]) + qini_content(call.result.gains, is_yes_no=True)
    return _with_profit_and_model(content, call.result)


def _with_profit_and_model(content: Content, campaign: Campaign) -> Content:
    content.findings[0] = " ".join([content.findings[0], *campaign.model.advice.leaks])
    if campaign.profit is not None:
        content += _profit_content(campaign.profit, "profit")
    return content + model_content(campaign.model, "terms")


def describe_profit(call: Call) -> Content:
    return _profit_content(call.result)


def _profit_content(table: pl.DataFrame, suffix: str = "") -> Content:
    tenths = table.filter(((pl.col("depth") * 1000).round() % 100 == 0) & (pl.col("depth") > 0) | pl.col("best"))
    return Content(
        [profit_sentence(table)],
        [Figure("profit", "Expected profit", table.filter("best")["expected_profit"][0], Style.COUNT)],
        [plot.profit(table)],
        [result(layouts.PROFIT, table, suffix, excerpt=tenths)],
    )


def describe_selection(call: Call) -> Content:
    contacts, held_out = arms_apart(call.result)
    return Content(
        [f"{counted(contacts.height, 'customer')} to contact, and {held_out.height:,} held out to measure the effect."],
        [
            Figure("contacts", "To contact", contacts.height, Style.COUNT),
            Figure("holdout", "Held out", held_out.height, Style.COUNT),
            Figure("score_min", "Lowest score listed", min(call.result["score"].tail(1), default=None), Style.SCORE),
        ],
        customers={"": contacts, "holdout": held_out},
        lists={"contact": contacts, "holdout": held_out},
    )
