"""What sells together."""

import math

import polars as pl

from liftkit import plot
from liftkit.analyses.content import Content, Figure, result
from liftkit.analyses.formats import Style, percent
from liftkit.phrases import counted
from liftkit.plot.base import group_columns, labels
from liftkit.plot.baskets import MAX_Q

_CHARTED = 12


def _columns(table: pl.DataFrame) -> tuple[str, ...]:
    lift = "adjusted_lift" if "adjusted_lift" in table.columns else "lift"
    return "antecedent", "consequent", "count", "confidence", lift, "q_value", "customers"


def _strongest(table: pl.DataFrame) -> pl.DataFrame:
    """The significant rules, by baskets beyond chance. Sorted by lift, flukes of a few baskets would come first."""
    lift = _columns(table)[4]
    if not {"count", lift} <= set(table.columns):
        return table
    table = table.filter(pl.col(lift) > 1, pl.col("q_value") <= MAX_Q if "q_value" in table.columns else True)
    order = [(pl.col("count") * (1 - 1 / pl.col(lift))).round(6), *["confidence"] * ("confidence" in table.columns)]
    return table.sort(order, descending=True, maintain_order=True)


def _one_way(table: pl.DataFrame) -> pl.DataFrame:
    """A pair is a row in each direction; the first of the two stands for both."""
    first, second = pl.col("antecedent"), pl.col("consequent")
    groups = [pl.nth(place) for place in range(len(group_columns(table, "antecedent")))]
    return table.filter(
        pl.struct(
            *groups,
            __low=pl.when(first < second).then(first).otherwise(second),
            __high=pl.when(first < second).then(second).otherwise(first),
        ).is_first_distinct()
    )


def _sides(table: pl.DataFrame) -> tuple[str, str, str]:
    """Of the first row: its group, as the start of a sentence, and both sides."""
    groups = group_columns(table.head(1), "antecedent")
    first, second = (labels([table[side].head(1)])[0] for side in ("antecedent", "consequent"))
    return f"In {labels(groups)[0]}: " if groups else "", first, second


def _best(table: pl.DataFrame) -> list[str]:
    lift = _columns(table)[4]
    if table.is_empty() or not {"confidence", lift} <= set(table.columns):
        return []
    (where, first, second), row = _sides(table), table.row(0, named=True)
    return [
        f"{where}{percent(row['confidence'])} of baskets with {first} also hold {second}, {row[lift]:.1f} times what "
        "chance would give."
    ]


def _can_chart(table: pl.DataFrame) -> bool:
    return bool(table.height) and _columns(table)[4] in table.columns


def links(table: pl.DataFrame, baskets: int, top: int | None = None) -> Content:
    """From `pairs` or `rules`, which may have kept only their `top`."""
    is_pairs, strongest = not isinstance(table.schema["antecedent"], pl.List), _strongest(table)
    shown, noun = (_one_way(strongest), "pair") if is_pairs else (strongest, "rule")
    findings = [
        *_best(shown),
        f"{counted(shown.height, noun)} in {counted(baskets, 'basket')} {'is' if shown.height == 1 else 'are'} listed.",
    ]
    if "q_value" in table.columns:
        are = (
            f"{counted(shown.height, noun)} {'stands' if shown.height == 1 else 'stand'}"
            if shown.height
            else f"No {noun} stands"
        )
        are = f"At least {are}" if shown.height and table.height >= (top or math.inf) else are
        findings[-1] = f"{are} out from chance in {counted(baskets, 'basket')}."
    charts = []
    if _can_chart(shown):
        charts = [plot.pairs(shown), plot.network(shown)] if is_pairs else [plot.network(shown.head(_CHARTED))]
        if not is_pairs and {"support", "confidence"} <= set(table.columns):
            charts.insert(0, plot.rules(shown))
    figures = [
        Figure("baskets", "Baskets", baskets, Style.COUNT),
        Figure("links", f"{noun.capitalize()}s found", shown.height, Style.COUNT),
    ]
    title = f"The {noun}s with the most baskets beyond chance"
    return Content(findings, figures, charts, [result(title, table, "antecedent", *_columns(table), excerpt=shown)])


def companions(table: pl.DataFrame, product: object) -> Content:
    """From `bought_with`."""
    unsure = [f"{each} Among so many pairs, that may still be chance." for each in _best(table)]
    findings = _best(_strongest(table)) or unsure or [f"No item shares enough baskets with {product} to be listed."]
    held = (
        table["antecedent_count"][0]
        if table.height and table.columns[0] == "antecedent" and "antecedent_count" in table.columns
        else None
    )
    figures = [] if held is None else [Figure("baskets", "Baskets with it", held, Style.COUNT)]
    charts = [plot.bought_with(table.head(_CHARTED))] if _can_chart(table) else []
    return Content(
        findings, figures, charts, [result(f"Bought with {product}", table, "antecedent", *_columns(table)[1:])]
    )


def changes(table: pl.DataFrame) -> Content:
    shown, findings = table, ["No link between items has clearly changed."]
    if table.height:
        texts = [labels([table[side]]).alias(side) for side in ("antecedent", "consequent")]
        shown = table[_one_way(table.with_columns(*texts, __row=pl.int_range(pl.len())))["__row"]]
    if table.height and shown["q_value"][0] <= MAX_Q:
        (where, first, second), row = _sides(shown), shown.row(0, named=True)
        findings = [
            f"{where}The link between {first} and {second} has changed most surely: it is in "
            f"{counted(row['count'], 'basket')}, against {row['count_earlier']:,} before."
        ]
    columns = (
        "antecedent",
        "consequent",
        "count",
        "count_earlier",
        "adjusted_lift",
        "adjusted_lift_earlier",
        "q_value",
    )
    return Content(
        findings,
        [Figure("changes", "Links changed", int((shown["q_value"] <= MAX_Q).sum()), Style.COUNT)],
        [plot.changes(shown.head(_CHARTED))] if shown.height else [],
        [result("Changes, surest first", table, "antecedent", *columns, excerpt=shown)],
    )
