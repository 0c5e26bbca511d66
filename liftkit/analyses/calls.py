"""Content that takes further calls on the same rows, such as totals beside a table by group."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from liftkit import plot
from liftkit.analyses import campaigns, scores
from liftkit.analyses.content import Content
from liftkit.campaign.experiment.arms import read_response
from liftkit.campaign.experiment.qini import uplift_gains
from liftkit.campaign.experiment.strata import shares_differ
from liftkit.campaign.experiment.uplift import uplift
from liftkit.columns.names import as_names
from liftkit.errors import DataError
from liftkit.io.table import Table
from liftkit.metrics.curve import curve
from liftkit.metrics.evaluate import evaluate
from liftkit.metrics.gains import gains

Arguments = dict[str, Any]

_UNEQUAL = 0.01


def keys_of(*calls: Callable[..., Any]) -> list[str]:
    found = (list(inspect.signature(call).parameters.values())[1:] for call in calls)
    return list(dict.fromkeys(each.name for own in found for each in own if each.kind is not each.VAR_KEYWORD))


def only(arguments: Arguments, call: Callable[..., Any], *without: str) -> Arguments:
    wanted = set(keys_of(call)) - set(without)
    return {name: value for name, value in arguments.items() if name in wanted}


def _top(table: Table, arguments: Arguments) -> Content:
    shared: Arguments = only(arguments, gains, "by", "bins", "value", "level") | {
        "score": as_names(arguments["score"])[0]
    }
    return scores.ranking(gains(table, bins=scores.TOP_DEPTHS, **shared))


def ranked(table: Table, arguments: Arguments, found: pl.DataFrame) -> Content:
    return _top(table, arguments) + scores.gains(found)


def judged(table: Table, arguments: Arguments, metrics: pl.DataFrame) -> Content:
    """Sentences and charts are of the first score, over all rows."""
    first: Arguments = {name: value for name, value in arguments.items() if name != "by"} | {
        "score": as_names(arguments["score"])[0]
    }
    overall, top = metrics if metrics.height == 1 else evaluate(table, **first), _top(table, first)
    content = scores.discrimination(overall, top.measures) + replace(top, findings=[]) + scores.metrics(metrics)
    content += scores.curves(curve(table, **only(first, curve)), overall["threshold"][0])
    if top.measures["expected"] is not None:
        content.charts.append(plot.calibration(gains(table, **only(first, gains))))
    content.charts.append(plot.confusion(overall))
    return content


def _over_all_groups(table: Table, arguments: Arguments, found: pl.DataFrame) -> pl.DataFrame:
    """Groups may have holdouts of different sizes, and pooling would credit the campaign with how the groups differ.

    So they are strata, unless that would needlessly leave out those too small to hold both arms, or they cut across
    customers, as the channels of their orders do.
    """
    arms = [each.select("n", "n_control").to_numpy().T for each in found.partition_by("arm")]
    shared, strata = only(arguments, uplift, "by", "strata"), as_names(arguments.get("strata"))
    choices = [[*as_names(arguments["by"]), *strata], strata]
    if not all(each.all() for each in arms) and all(shares_differ(*each) >= _UNEQUAL for each in arms):
        choices.reverse()
    try:
        return uplift(table, **shared, strata=choices[0])
    except DataError:  # the customers' rows allow only the other
        return uplift(table, **shared, strata=choices[1])


def trial(table: Table, arguments: Arguments, found: pl.DataFrame) -> Content:
    outcome = arguments["outcome"]
    is_yes_no = read_response(
        table.read([outcome]).to_series(), table.spelling, arguments.get("positive"), "drop"
    ).is_yes_no
    overall = _over_all_groups(table, arguments, found) if arguments.get("by") else found
    content = campaigns.uplift(found, overall, outcome, is_yes_no, arguments.get("level", 0.95))
    if arguments.get("score"):
        content += campaigns.qini(uplift_gains(table, **only(arguments, uplift_gains)), is_yes_no, "qini")
    return content
