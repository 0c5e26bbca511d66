"""Pages about what sells together."""

import math
from dataclasses import replace

import polars as pl

from liftkit import plot
from liftkit.analyses.base import Call
from liftkit.analyses.content import Content, Figure, Result, result
from liftkit.analyses.describe.sentences import group_prefixes
from liftkit.display import layouts
from liftkit.display.numbers import Style, percent
from liftkit.phrases import counted
from liftkit.plot.base import group_columns, labels
from liftkit.stats.multiple_testing import MAX_Q

_CHARTED = 12


def describe_rules(call: Call) -> Content:
    if "sql" in call.arguments:
        return Content(results=[result(layouts.PLAIN, call.result.table)])
    table = call.result.table
    strongest = _strongest(table)
    charts = [plot.network(strongest.head(_CHARTED))] if _can_chart(strongest) else []
    if charts and {"support", "confidence"} <= set(table.columns):
        charts.insert(0, plot.rules(strongest))
    return _list_content(call, strongest, "rule") + Content(charts=charts)


def describe_pairs(call: Call) -> Content:
    if "sql" in call.arguments:
        return describe_rules(call)
    strongest = _each_pair_once(_strongest(call.result.table))
    charts = [plot.pairs(strongest), plot.network(strongest)] if _can_chart(strongest) else []
    return _list_content(call, strongest, "pair") + Content(charts=charts)


def describe_bought_with(call: Call) -> Content:
    table, product = call.result.table, call.arguments["product"]
    unsure = [f"{each} Among so many pairs, that may still be chance." for each in _first_rule(table)]
    findings = (
        _first_rule(_strongest(table))
        or unsure
        or [f"No item shares enough baskets with {product} to be listed."] * table.is_empty()
    )
    figures = []
    if table.height and table.columns[0] == "antecedent" and "antecedent_count" in table.columns:
        figures.append(Figure("baskets", "Baskets with it", table["antecedent_count"][0], Style.COUNT))
    charts = [plot.bought_with(table.head(_CHARTED))] if _can_chart(table) else []
    return Content(findings, figures, charts, [_rule_table(f"Bought with {product}", table, without="antecedent")])


def describe_substitutes(call: Call) -> Content:
    table, findings = call.result.table, []
    if {"count", "expected_count", "q_value"} <= set(table.columns):
        sure = table.filter(pl.col("q_value") <= MAX_Q)
        findings = ["No pair sells together clearly less than by chance."]
        if sure.height:
            (where, first, second), row = _first_sides(sure), sure.row(0, named=True)
            findings = [
                f"{where}{first} and {second} share {counted(row['count'], 'basket')}, where chance would give "
                f"{row['expected_count']:,.0f}."
            ]
    has_chart = "product" in call.arguments and _can_chart(table)
    return Content(findings, [], [plot.bought_with(table)] if has_chart else [], [result(layouts.SUBSTITUTES, table)])


def describe_lift(call: Call) -> Content:
    table, findings = call.result.table, []
    for place, (_, row) in enumerate(group_prefixes(table, "antecedent")):
        doubt = " That is not clearly above chance." if (row.get("q_value") or 0) > MAX_Q else ""
        findings += [sentence + doubt for sentence in _first_rule(table[place])]
    has_figure = table.height == 1 and _lift_column(table) in table.columns
    figures = [Figure("lift", "Lift", table[_lift_column(table)][0], Style.RATIO)] if has_figure else []
    return Content(findings, figures, results=[_rule_table("The rule", table)])


def describe_recount(call: Call) -> Content:
    table, content = call.result.table, Content()
    if {"count", "adjusted_lift", "q_value"} <= set(table.columns):
        holding = _strongest(table).height
        verb = "stands" if holding == 1 else "stand"
        each_group = ", counting each once for each group" * bool(group_columns(table, "antecedent"))
        content.findings.append(
            f"Of {counted(table.height, 'rule')}{each_group}, {holding:,} {verb} out from chance here."
        )
        content.figures.append(Figure("links", "Rules that hold", holding, Style.COUNT))
    return content + Content(results=[_rule_table("The rules, counted again", table)])


def describe_itemsets(call: Call) -> Content:
    table = call.result.table
    sets = table.filter(pl.col("length") > 1).sort("count", descending=True, maintain_order=True)
    return Content(
        [f"{counted(sets.height, 'set')} of two or more items found in {counted(call.result.n_baskets, 'basket')}."],
        [Figure("itemsets", "Sets found", sets.height, Style.COUNT)],
        results=[result(layouts.ITEMSETS, table, excerpt=sets)],
    )


def describe_recommend(call: Call) -> Content:
    """A cart is a customer's, so the offers stay off the page."""
    offers = call.result.table
    carts = offers["cart"].n_unique()
    finding = f"{counted(offers.height, 'offer')} made for {counted(carts, 'cart')}."
    return Content([finding], [Figure("carts", "Carts with an offer", carts, Style.COUNT)], customers={"": offers})


def describe_changes(call: Call) -> Content:
    table = call.result.table
    shown, findings = table, ["No link between items has clearly changed."]
    if table.height:
        texts = [labels([table[side]]).alias(side) for side in ("antecedent", "consequent")]
        shown = table[_each_pair_once(table.with_columns(*texts, __row=pl.int_range(pl.len())))["__row"]]
    if table.height and shown["q_value"][0] <= MAX_Q:
        (where, first, second), row = _first_sides(shown), shown.row(0, named=True)
        findings = [
            f"{where}The link between {first} and {second} has changed most surely: it is in "
            f"{counted(row['count'], 'basket')}, against {row['count_earlier']:,} before."
        ]
    return Content(
        findings,
        [Figure("changes", "Links changed", int((shown["q_value"] <= MAX_Q).sum()), Style.COUNT)],
        [plot.changes(shown.head(_CHARTED))] if shown.height else [],
        [result(layouts.CHANGES, table, excerpt=shown)],
    )


def _list_content(call: Call, strongest: pl.DataFrame, noun: str) -> Content:
    table, found = call.result.table, strongest.height
    baskets = counted(call.result.n_baskets, "basket")
    summary = f"{counted(found, noun)} in {baskets} {'is' if found == 1 else 'are'} listed."
    if "q_value" in table.columns:
        is_cut_short = table.height >= (call.result.top or math.inf)
        how_many = f"{'At least ' * is_cut_short}{counted(found, noun)}" if found else f"No {noun}"
        summary = f"{how_many} {'stand' if found > 1 else 'stands'} out from chance in {baskets}."
    figures = [
        Figure("baskets", "Baskets", call.result.n_baskets, Style.COUNT),
        Figure("links", f"{noun.capitalize()}s found", found, Style.COUNT),
    ]
    listing = replace(_rule_table(f"The {noun}s with the most baskets beyond chance", table), excerpt=strongest)
    return Content([*_first_rule(strongest), summary], figures, results=[listing])


def _lift_column(table: pl.DataFrame) -> str:
    return "adjusted_lift" if "adjusted_lift" in table.columns else "lift"


def _rule_table(title: str, table: pl.DataFrame, without: str = "") -> Result:
    """A page has room for one lift."""
    whole, hidden = result(layouts.RULES, table), {without, "lift"} - {_lift_column(table)}
    return replace(whole, title=title, columns=[name for name in whole.columns if name not in hidden])


def _strongest(table: pl.DataFrame) -> pl.DataFrame:
    """The significant rules, by baskets beyond chance. Sorted by lift, flukes of a few baskets would come first."""
    lift = _lift_column(table)
    if not {"count", lift} <= set(table.columns):
        return table
    table = table.filter(pl.col(lift) > 1, pl.col("q_value") <= MAX_Q if "q_value" in table.columns else True)
    order = [(pl.col("count") * (1 - 1 / pl.col(lift))).round(6), *["confidence"] * ("confidence" in table.columns)]
    return table.sort(order, descending=True, maintain_order=True)


def _each_pair_once(table: pl.DataFrame) -> pl.DataFrame:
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


def _first_sides(table: pl.DataFrame) -> tuple[str, str, str]:
    """The first row's group, as the start of a sentence, and its two sides."""
    first, second = (labels([table[side].head(1)])[0] for side in ("antecedent", "consequent"))
    return group_prefixes(table.head(1), "antecedent")[0][0], first, second


def _first_rule(table: pl.DataFrame) -> list[str]:
    lift = _lift_column(table)
    if table.is_empty() or not {"confidence", lift} <= set(table.columns) or table[lift][0] is None:
        return []
    (where, first, second), row = _first_sides(table), table.row(0, named=True)
    return [
        f"{where}{percent(row['confidence'])} of baskets with {first} also hold {second}, {row[lift]:.1f} times what "
        "chance would give."
    ]


def _can_chart(table: pl.DataFrame) -> bool:
    return bool(table.height) and _lift_column(table) in table.columns
