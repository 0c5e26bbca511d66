"""What contact would earn, and what it did."""

import polars as pl

from liftkit import plot
from liftkit.campaign.results import Campaign, profit_sentence
from liftkit.evaluation.gains import gains
from liftkit.plot.drawing import group_columns, labels
from liftkit.report.content import Content, Figure, result
from liftkit.report.describing import scores
from liftkit.report.formats import Style, percent, written

_MOST_ARMS = 3


def targeting(campaign: Campaign, base_rate: float | None) -> Content:
    if "uplift" in campaign.gains.columns:
        content = Content([campaign.headline.removesuffix(profit_sentence(campaign.profit))]) + qini(
            campaign.gains, True
        )
    else:
        weight = "weight" if "weight" in campaign.scores.columns else None
        top = gains(campaign.scores, "outcome", "score", bins=scores.TOP_DEPTHS, weight=weight, base_rate=base_rate)
        content = scores.ranking(top) + scores.gains(campaign.gains)
        content.figures.insert(2, Figure("auc", "AUC, out of sample", campaign.metrics["auc"][0], Style.SCORE))
        content.charts.append(plot.calibration(campaign.gains))
        content += scores.metrics(campaign.metrics, "metrics")
    if campaign.profit is not None:
        content += profit(campaign.profit, "profit")
    content += scores.terms(campaign.model, "terms")
    content.findings += [note.partition(" If it")[0] for note in campaign.notes if "looks like a leak" in note]
    return content + Content(notes=campaign.notes)


def profit(table: pl.DataFrame, suffix: str = "") -> Content:
    tenths = table.filter(((pl.col("depth") * 1000).round() % 100 == 0) & (pl.col("depth") > 0) | pl.col("best"))
    shown = ("depth", "score_min", "n", "cost", "revenue", "profit", "roi")
    return Content(
        [profit_sentence(table).strip()],
        [Figure("profit", "Best profit", table.filter("best")["profit"][0], Style.COUNT)],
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
    """`overall` is the same call without `by`."""
    findings = [_effect(row, outcome, is_yes_no, level) for row in overall.head(_MOST_ARMS).iter_rows(named=True)]
    for (arm,), rows in table.group_by("arm", maintain_order=True) if "heterogeneity_p_value" in table.columns else ():
        if (p_value := rows["heterogeneity_p_value"][0]) is not None and len(findings) < 2 * _MOST_ARMS:
            names = labels(group_columns(rows, "arm"))
            most, least = (names[place or 0] for place in (rows["uplift"].arg_max(), rows["uplift"].arg_min()))
            differs = f"differs by segment: it is largest for {most} and smallest for {least}"
            findings.append(
                f"The effect of {arm} {differs if p_value < 1 - level else 'does not clearly differ by segment'}."
            )
    figures = []
    for row in overall.head(_MOST_ARMS).iter_rows(named=True):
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
        return f"{written(value * 100, Style.RATIO)}" if is_yes_no and value is not None else written(value)

    subject, unit = (f"the {outcome!r} rate", "points") if is_yes_no else (outcome, "a customer")
    interval = f"{percent(level)} interval {size(row['uplift_low'])} to {size(row['uplift_high'])}"
    if row["p_adjusted"] is None or row["p_adjusted"] >= 1 - level:
        sentence = (
            f"The {row['arm']} arm made no clear difference to {subject}: {size(row['uplift'])} {unit} ({interval})."
        )
    else:
        verb = "raised" if row["uplift"] > 0 else "lowered"
        sentence = (
            f"The {row['arm']} arm {verb} {subject} by {size(abs(row['uplift']))} {unit} ({interval}), or "
            f"{abs(row['incremental']):,.0f}{' customers' if is_yes_no else ''} in all."
        )
    if row.get("profit") is not None:
        sentence += f" After costs it {'earned' if row['profit'] >= 0 else 'lost'} about {abs(row['profit']):,.0f}."
    return sentence
