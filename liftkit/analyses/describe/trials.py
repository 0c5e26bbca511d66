"""Pages about a randomised trial: how large it must be, and what each arm did."""

from typing import Any

import polars as pl

from liftkit import plot
from liftkit.analyses.base import Call
from liftkit.analyses.content import Content, Figure, result
from liftkit.analyses.run import arguments_for
from liftkit.campaign.experiment.arms import read_response
from liftkit.campaign.experiment.qini import uplift_gains
from liftkit.campaign.experiment.strata import shares_differ
from liftkit.campaign.experiment.uplift import uplift
from liftkit.columns.names import as_names
from liftkit.display import layouts
from liftkit.display.numbers import Style, format_number, percent
from liftkit.errors import DataError
from liftkit.io.source import open_table
from liftkit.plot.base import group_columns, labels

_UNEQUAL_SHARES = 0.01  # the p-value below which groups count as having holdouts of different sizes


def describe_sample_size(call: Call) -> Content:
    row = call.result.row(0, named=True)
    before, after = (format_number(row["base_rate"] + rise, Style.SMALL_SHARE) for rise in (0, row["uplift"]))
    finding = (
        f"With {row['n_contact']:,} contacted and {row['n_holdout']:,} held out, the chance of detecting a change "
        f"from {before} to {after} is {percent(row['power'])}."
    )
    table = result(layouts.SAMPLE_SIZE, call.result, shares=True)
    return Content([finding], [Figure("n", "Customers", row["n"], Style.COUNT)], results=[table])


def describe_uplift(call: Call) -> Content:
    """With a score, the page also has the Qini table."""
    is_yes_no = _is_yes_no(call)
    content = _arms_content(call, call.result, is_yes_no)
    if "score" in call.arguments:
        by_depth = uplift_gains(call.data, **arguments_for(uplift_gains, call.arguments))
        content += qini_content(by_depth, "qini", is_yes_no=is_yes_no)
    return content


def describe_uplift_gains(call: Call) -> Content:
    is_yes_no, by_arm = _is_yes_no(call), uplift(call.data, **arguments_for(uplift, call.arguments))
    return _arms_content(call, by_arm, is_yes_no, "arms") + qini_content(call.result, is_yes_no=is_yes_no)


def qini_content(table: pl.DataFrame, suffix: str = "", *, is_yes_no: bool) -> Content:
    return Content(charts=[plot.qini(table)], results=[result(layouts.QINI, table, suffix, shares=is_yes_no)])


def _is_yes_no(call: Call) -> bool:
    table = open_table(call.data, outcome := [call.arguments["outcome"]])
    column = table.read(outcome).to_series()
    return read_response(column, table.parsing, call.arguments.get("positive"), "drop").is_yes_no


def _over_all_groups(call: Call, by_group: pl.DataFrame) -> pl.DataFrame:
    """Each arm's effect on everyone, given its effect in each `by` group.

    Groups may have holdouts of different sizes, and pooling them would credit the campaign with how they differ. So we
    treat the groups as strata. We pool them instead in two cases: when some are too small to hold both arms and the
    holdouts look equal, and when one customer's rows fall in several groups, as the channels of their orders do.
    """
    arms = [each.select("n", "n_control").to_numpy().T for each in by_group.partition_by("arm")]
    shared, strata = arguments_for(uplift, call.arguments, "by", "strata"), as_names(call.arguments.get("strata"))
    choices = [[*as_names(call.arguments["by"]), *strata], strata]
    if not all(each.all() for each in arms) and all(shares_differ(*each) >= _UNEQUAL_SHARES for each in arms):
        choices.reverse()
    try:
        return uplift(call.data, **shared, strata=choices[0])
    except DataError:  # the customers' rows allow only the other choice
        return uplift(call.data, **shared, strata=choices[1])


def _arms_content(call: Call, table: pl.DataFrame, is_yes_no: bool, suffix: str = "") -> Content:
    """Every arm has its sentence, and the best comes first."""
    level = call.arguments.get("level", 0.95)
    overall = _over_all_groups(call, table) if call.arguments.get("by") else table
    overall = overall.sort("profit" if "profit" in overall.columns else "uplift", descending=True, nulls_last=True)
    findings = [_effect(row, call.arguments["outcome"], is_yes_no, level) for row in overall.iter_rows(named=True)]
    for arm in overall["arm"] if "heterogeneity_p_value" in table.columns else ():
        rows = table.filter(table["arm"] == arm)
        if (p_value := rows["heterogeneity_p_value"][0]) is not None:
            names = labels(group_columns(rows, "arm"))
            most, least = (names[place or 0] for place in (rows["uplift"].arg_max(), rows["uplift"].arg_min()))
            differs = f"differs by segment: it is largest for {most} and smallest for {least}"
            findings.append(
                f"The effect of {arm} {differs if p_value < 1 - level else 'does not clearly differ by segment'}."
            )
    figures, style = [], Style.SMALL_SHARE if is_yes_no else Style.PLAIN
    money, label = ("profit", "Profit") if "profit" in overall.columns else ("incremental", "Added in all")
    for row in overall.iter_rows(named=True):
        whose = f", {row['arm']}" if overall.height > 1 else ""
        figures.append(Figure(f"uplift:{row['arm']}", f"Uplift{whose}", row["uplift"], style))
        figures.append(Figure(f"{money}:{row['arm']}", f"{label}{whose}", row[money], Style.COUNT))
    chart = plot.uplift(table, as_share=is_yes_no, level=level)
    return Content(findings, figures, [chart], [result(layouts.UPLIFT, table, suffix, shares=is_yes_no)])


def _effect(row: dict[str, Any], outcome: str, is_yes_no: bool, level: float) -> str:
    def size(value: float | None) -> str:
        return f"{format_number(value * 100, Style.RATIO)}" if is_yes_no and value is not None else format_number(value)

    subject, unit = (f"the {outcome!r} rate", "points") if is_yes_no else (outcome, "a customer")
    interval = f"{percent(level)} interval {size(row['uplift_low'])} to {size(row['uplift_high'])}"
    if not (is_clear := row["p_adjusted"] is not None and row["p_adjusted"] < 1 - level):
        sentence = (
            f"The {row['arm']} arm made no clear difference to {subject}: {size(row['uplift'])} {unit} ({interval})."
        )
    else:
        verb = "raised" if row["uplift"] > 0 else "lowered"
        sentence = (
            f"The {row['arm']} arm {verb} {subject} by {size(abs(row['uplift']))} {unit} ({interval}), or "
            f"{abs(row['incremental']):,.0f}{' customers' if is_yes_no else ''} in all."
        )
    return sentence if row.get("profit") is None else f"{sentence} {_earnings(row, is_clear)}"


def _earnings(row: dict[str, Any], is_clear: bool) -> str:
    """`is_clear` says whether the arm's effect stands out, once the number of arms is allowed for."""
    profit, low, high = (row[name] for name in ("profit", "profit_low", "profit_high"))
    interval = f"({format_number(low, Style.COUNT)} to {format_number(high, Style.COUNT)})"
    if high is not None and high < 0:
        return f"After costs it lost about {-profit:,.0f} {interval}."
    if low is not None and low > 0 and is_clear:
        return f"After costs it earned about {profit:,.0f} {interval}."
    return f"It is not shown to have paid: its result after costs is {format_number(profit, Style.COUNT)} {interval}."
