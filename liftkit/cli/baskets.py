"""`liftkit rules`, `liftkit pairs` and `liftkit with`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import liftkit as lk
from liftkit.cli.options import PageOutput, column_option, columns_option, file_command, loaded_by
from liftkit.cli.running import show_notes
from liftkit.runtime.limits import MAX_RESULTS

if TYPE_CHECKING:
    from liftkit.data.sources.opening import Source

MinSupport = Annotated[float | None, typer.Option(help="The least share of baskets behind a rule; 0.01 is 1%.")]
MinCount = Annotated[int | None, typer.Option(help="The least number of baskets behind a rule.")]
Top = Annotated[int | None, typer.Option(help="Keep only this many, the best.")]
MinConfidence = Annotated[
    float | None, typer.Option(help="The least share of the antecedent's baskets with the consequent.")
]
MinLift = Annotated[float | None, typer.Option(help="The least lift; 1 is independence.")]
MaxQ = Annotated[float | None, typer.Option(help="The share of false discoveries to allow, such as 0.05.")]
Antecedent = Annotated[list[str] | None, typer.Option(metavar="ITEM", help="An item on the left side. Repeatable.")]
Consequent = Annotated[list[str] | None, typer.Option(metavar="ITEM", help="An item on the right side. Repeatable.")]
Sort = Annotated[str | None, typer.Option(metavar="MEASURE", help="Default: lift; with no threshold, excess.")]
Measures = Annotated[list[str] | None, columns_option("The measures to show, or plain, default or all.")]
Sql = Annotated[str | None, typer.Option(help="Instead, run this duckdb query on the tables items and pairs.")]
MaxResults = Annotated[int | None, typer.Option(help=f"Refuse a search with more results. Default: {MAX_RESULTS}.")]
Level = Annotated[float | None, typer.Option(help="Coverage of the intervals. Default: 0.95.")]

SPARE_RULE_COLUMNS = (
    *("consequent_count", "antecedent_count", "support", "lift_high", "lift_low", "basket_amount"),
    *("adjusted_lift_high", "adjusted_lift_low", "lift", "q_value", "expected_count", "confidence"),
)


def _load(
    source: "Source",
    *,
    basket: Annotated[list[str] | None, columns_option("What identifies a basket.")] = None,
    item: Annotated[str | None, column_option("The product.")] = None,
    by: Annotated[list[str] | None, columns_option("Answer for each group of these on its own.")] = None,
    layout: Annotated[
        Literal["long", "lists", "lines", "onehot"],
        typer.Option(help="A row an item bought; a list column; a basket a line; or a true/false column an item."),
    ] = "long",
    separator: Annotated[
        str | None, typer.Option(help="What parts the items of a line, if not , ; | or a tab.")
    ] = None,
    quantity: Annotated[
        str, column_option("Lines where this is zero or less are returns. auto: quantity or qty. none: keep all.")
    ] = "auto",
    amount: Annotated[str | None, column_option("Each line's total, for the revenue behind a rule.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="An item to hide, such as postage.")] = None,
    hierarchy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with the item column and --to.")
    ] = None,
    to: Annotated[str | None, column_option("The level of --hierarchy to roll items up to.")] = None,
) -> "lk.Baskets":
    if (hierarchy is None) != (to is None):
        raise typer.BadParameter("--hierarchy and --to go together.")
    loaded = lk.baskets(
        source,
        basket,
        item,
        by=by,
        layout=layout,
        separator="\t" if separator == "\\t" else separator,
        quantity=None if quantity.lower() == "none" else quantity,
        amount=amount,
        exclude=exclude or (),
    )
    if to is not None:
        loaded = loaded.roll_up(hierarchy, item or "item", to)
    show_notes([repr(loaded).splitlines()[0] + ".", *loaded.notes])
    return loaded


def _answer(baskets: "lk.Baskets", query: str, sql: str | None, output: Path | None, options: dict[str, Any]) -> None:
    from liftkit.cli.printing import emit

    if sql is not None:
        emit(baskets.sql(sql), output)
        return
    table = getattr(baskets, query)(**options)

    spare: tuple[str, ...] = SPARE_RULE_COLUMNS
    if "item" in options:  # every row has that antecedent
        spare = ("antecedent", *spare)
        if query == "bought_with" and "q_value" in table.columns and (unsure := (table["q_value"] > 0.05).sum()):
            show_notes([f"{unsure:,} of these could be chance: their q_value is above 0.05."])

    def content(pages: Any) -> Any:
        if query == "bought_with":
            return pages.baskets.companions(table, options["item"])
        return pages.baskets.links(table, baskets.n_baskets, options.get("top"))

    emit(
        table,
        output,
        spare=spare,
        page=None if query == "substitutes" else ("What sells together", content),
    )


def _given(options: dict[str, Any], sql: str | None) -> dict[str, Any]:
    """The query's own options, less those left to its defaults."""
    given = {
        name: value for name, value in options.items() if name not in ("baskets", "sql", "output") and value is not None
    }
    if sql is not None and given:
        raise typer.BadParameter(
            f"--{next(iter(given)).replace('_', '-')} has no effect here; say it in the query.", param_hint="--sql"
        )
    return given


@file_command
@loaded_by(_load)
def rules(
    baskets: "lk.Baskets",
    *,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    top: Top = None,
    min_confidence: MinConfidence = None,
    min_lift: MinLift = None,
    max_q: MaxQ = None,
    redundant: Annotated[bool | None, typer.Option(help="Keep rules that a shorter rule already explains.")] = None,
    antecedent: Antecedent = None,
    consequent: Consequent = None,
    max_len: Annotated[int | None, typer.Option(help="The most items in a rule, both sides together.")] = None,
    max_consequent: Annotated[int | None, typer.Option(help="The most items in a consequent. Default: 1.")] = None,
    sort: Sort = None,
    measures: Measures = None,
    sql: Sql = None,
    level: Level = None,
    max_results: MaxResults = None,
    output: PageOutput = None,
) -> None:
    """Find association rules: baskets with these hold that.

    With no threshold, shows the best 100 rules that are significant and that no shorter rule explains.

    \b
      liftkit rules lines.csv --basket order_id --item product
      liftkit rules lines.csv --basket order_id --item product --min-support 0.01
    """
    options = _given(locals(), sql)
    if min_support is None and min_count is None:
        from liftkit.baskets.queries import SHORT_LIST

        options = SHORT_LIST | options
        if sql is None:
            pruned = "" if options["redundant"] else ", and no shorter rule that explains them"
            show_notes([f"The best {options['top']:,} rules with a q-value of at most {options['max_q']}{pruned}."])
    _answer(baskets, "rules", sql, output, options)


@file_command
@loaded_by(_load)
def pairs(
    baskets: "lk.Baskets",
    *,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    top: Top = None,
    min_confidence: MinConfidence = None,
    min_lift: MinLift = None,
    max_q: MaxQ = None,
    antecedent: Antecedent = None,
    consequent: Consequent = None,
    sort: Sort = None,
    measures: Measures = None,
    sql: Sql = None,
    level: Level = None,
    max_results: MaxResults = None,
    output: PageOutput = None,
) -> None:
    """Show the lift of every two items bought together.

    With no threshold and no --top, a pair needs 5 baskets.

    \b
      liftkit pairs lines.csv --basket order_id --item product --min-count 20
    """
    _answer(baskets, "pairs", sql, output, _given(locals(), sql))


@file_command
@loaded_by(_load)
def bought_with(
    baskets: "lk.Baskets",
    *,
    product: Annotated[str, typer.Argument(metavar="ITEM", help="The product to ask about.")],
    top: Top = 20,
    substitutes: Annotated[
        bool, typer.Option("--substitutes", help="Show what sells with it less than chance.")
    ] = False,
    measures: Measures = None,
    level: Level = None,
    output: PageOutput = None,
) -> None:
    """Show what sells with one product, best first.

    The best have the largest excess: baskets beyond those expected by chance.

    \b
      liftkit with lines.csv "whole milk" --basket order_id --item product
    """
    options = _given({"item": product, "top": top, "measures": measures, "level": level}, None)
    _answer(baskets, "substitutes" if substitutes else "bought_with", None, output, options)
