"""What contact would earn, and what it did."""

import polars as pl

from liftkit import plot
from liftkit.analyses import scores
from liftkit.analyses.content import Content, Figure, result
from liftkit.analyses.formats import Style, format_number, percent
from liftkit.campaign.targeting.results import Campaign, profit_sentence
from liftkit.metrics.gains import gains
from liftkit.plot.base import group_columns, labels


def targeting(campaign: Campaign, base_rate: float | None) -> Content:
    if "uplift" in campaign.gains.columns:
        content = Content([campaign.finding]) + qini(campaign.gains, True)
    else:
        weight = "weight" if "weight" in campaign.scores.columns else None
        top = gains(campaign.scores, "outcome", "score", bins=scores.TOP_DEPTHS, weight=weight, base_rate=base_rate)
        content = scores.ranking(top) + scores.gains(campaign.gains)
        if (campaign.metrics["auc_low"][0] or 0) <= 0.5:
            content.findings[0] += " That is not clearly better than chance."
        content.figures.insert(2, Figure("auc", "AUC, out of sample", campaign.metrics["auc"][0], Style.SCORE))
        content.charts.append(plot.calibration(campaign.gains))
        content += scores.metrics(campaign.metrics, "metrics")
    if campaign.profit is not None:
        content += profit(campaign.profit, "profit")
    content += scores.terms(campaign.model, "terms")
    content.findings[0] = " ".join([content.findings[0], *campaign.model.advice.leaks])
    return content + Content(notes=campaign.notes)


def profit(table: pl.DataFrame, suffix: str = "") -> Content:
    tenths = table.filter(((pl.col("depth") * 1000).round() % 100 == 0) & (pl.col("depth") > 0) | pl.col("best"))
    shown = ("depth", "score_min", "n", "cost", "revenue", "profit", "roi")
    return Content(
        [profit_sentence(table)],
        [Figure("profit", "Expected profit", table.filter("best")["expected_profit"][0], Style.COUNT)],
        [plot.profit(table)],
        [result("Profit by depth", table, "depth", *shown, suffix=suffix, excerpt=tenths)],
    )


def qini(table: pl.DataFrame, is_yes_no: bool, suffix: str = "") -> Content:
    shown = ("depth", "n", "mean", "mean_control", "uplift", "cum_incremental")
    return Content(
        charts=[plot.qini(table)],
        results=[result("Uplift by depth", table, "bin", *shown, suffix=suffix, shares=is_yes_no)],
    )


def uplift(table: pl.DataFrame, overall: pl.DataFrame, outcome: str, is_yes_no: bool, level: float) -> Content:
    """`overall` is the same call over all groups. Every arm has its sentence, the best first."""
    overall = overall.sort("profit" if "profit" in overall.columns else "uplift", descending=True, nulls_last=True)
    findings = [_effect(row, outcome, is_yes_no, level) for row in overall.iter_rows(named=True)]
    for arm in overall["arm"] if "heterogeneity_p_value" in table.columns else ():
        rows = table.filter(table["arm"] == arm)
        if (p_value := rows["heterogeneity_p_value"][0]) is not None:
            names = labels(group_columns(rows, "arm"))
            most, least = (names[place or 0] for place in (rows["uplift"].arg_max(), rows["uplift"].arg_min()))
            differs = f"differs by segment: it is largest for {most} and smallest for {least}"
            findings.append(
                f"The effect of {arm} {differs if p_value < 1 - level else 'does not clearly differ by segment'}."
            )
    figures = []
    for row in overall.iter_rows(named=True):
        whose = f", {row['arm']}" if overall.height > 1 else ""
        figures.append(
            Figure(
                f"uplift:{row['arm']}", f"Uplift{whose}", row["uplift"], Style.SMALL_SHARE if is_yes_no else Style.PLAIN
            )
        )
        money = "profit" if "profit" in row else "incremental"
        figures.append(
            Figure(
                f"{money}:{row['arm']}",
                f"{'Profit' if 'profit' in row else 'Added in all'}{whose}",
                row[money],
                Style.COUNT,
            )
        )
    shown = ("arm", "n", "mean", "mean_control", "uplift", "incremental", "p_adjusted", "profit")
    return Content(
        findings,
        figures,
        [plot.uplift(table, as_share=is_yes_no, level=level)],
        [result("Each arm against the control", table, "arm", *shown, shares=is_yes_no)],
    )


def _effect(row: dict[str, float], outcome: str, is_yes_no: bool, level: float) -> str:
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


def _earnings(row: dict[str, float], is_clear: bool) -> str:
    """`is_clear` says whether the arm's effect stands out, once the number of arms is allowed for."""
    profit, low, high = (row[name] for name in ("profit", "profit_low", "profit_high"))
    interval = f"({format_number(low, Style.COUNT)} to {format_number(high, Style.COUNT)})"
    if high is not None and high < 0:
        return f"After costs it lost about {-profit:,.0f} {interval}."
    if low is not None and low > 0 and is_clear:
        return f"After costs it earned about {profit:,.0f} {interval}."
    return f"It is not shown to have paid: its result after costs is {format_number(profit, Style.COUNT)} {interval}."
