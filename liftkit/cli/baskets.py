"""`liftkit rules` and `liftkit pairs`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

import liftkit as lk
from liftkit.cli.options import Level, Output, column_option, columns_option, file_command
from liftkit.cli.running import show_notes
from liftkit.runtime.limits import MAX_RESULTS

if TYPE_CHECKING:
    from liftkit.data.sources import Source

Basket = Annotated[list[str] | None, columns_option("What identifies a basket.")]
Item = Annotated[str | None, column_option("The product.")]
Layout = Annotated[
    Literal["long", "lists", "lines", "onehot"],
    typer.Option(help="A row an item bought; a list column; a basket a line; or a true/false column an item."),
]
Separator = Annotated[str | None, typer.Option(help="What parts the items of a line, if it is not , ; | or a tab.")]
Quantity = Annotated[
    str, column_option("Lines where this is zero or less are returns. auto: quantity or qty. none: keep every line.")
]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="ITEM", help="An item to hide, such as postage. Repeatable.")
]
MinSupport = Annotated[float | None, typer.Option(help="The least share of baskets behind a rule; 0.01 is 1%.")]
MinCount = Annotated[int | None, typer.Option(help="The least number of baskets behind a rule.")]
MinConfidence = Annotated[float, typer.Option(help="The least share of the antecedent's baskets with the consequent.")]
MinLift = Annotated[float | None, typer.Option(help="The least lift; 1 is independence.")]
Sort = Annotated[Literal["lift", "lift_low", "confidence", "support", "count"], typer.Option(help="Highest first.")]
MaxResults = Annotated[int, typer.Option(help="Refuse a search with more results than this.")]

SPARE_RULE_COLUMNS = ("consequent_count", "antecedent_count", "support", "lift_high", "lift_low")


def _load(
    source: "Source",
    basket: list[str] | None,
    item: str | None,
    layout: str,
    separator: str | None,
    quantity: str,
    exclude: list[str] | None,
) -> "lk.Baskets":
    loaded = lk.baskets(
        source,
        basket,
        item,
        layout=layout,
        separator="\t" if separator == "\\t" else separator,
        quantity=None if quantity.lower() == "none" else quantity,
        exclude=exclude or (),
    )
    show_notes([f"{loaded.n_baskets:,} baskets of {loaded.items.height:,} items.", *loaded.notes])
    return loaded


@file_command
def rules(
    source: "Source",
    *,
    basket: Basket = None,
    item: Item = None,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    min_confidence: MinConfidence = 0,
    min_lift: MinLift = None,
    max_len: Annotated[int | None, typer.Option(help="The most items in a rule, both sides together.")] = None,
    max_consequent: Annotated[int, typer.Option(help="The most items in a consequent.")] = 1,
    sort: Sort = "lift",
    layout: Layout = "long",
    separator: Separator = None,
    quantity: Quantity = "auto",
    exclude: Exclude = None,
    level: Level = 0.95,
    max_results: MaxResults = MAX_RESULTS,
    output: Output = None,
) -> None:
    """Find association rules: baskets with these hold that.

    \b
      liftkit rules lines.csv --basket order_id --item product --min-support 0.01
    """
    from liftkit.cli.printing import emit

    table = _load(source, basket, item, layout, separator, quantity, exclude).rules(
        min_support=min_support,
        min_count=min_count,
        min_confidence=min_confidence,
        min_lift=min_lift,
        max_len=max_len,
        max_consequent=max_consequent,
        sort=sort,
        level=level,
        max_results=max_results,
    )
    emit(table, output, spare=SPARE_RULE_COLUMNS)


@file_command
def pairs(
    source: "Source",
    *,
    basket: Basket = None,
    item: Item = None,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    min_confidence: MinConfidence = 0,
    min_lift: MinLift = None,
    sort: Sort = "lift",
    layout: Layout = "long",
    separator: Separator = None,
    quantity: Quantity = "auto",
    exclude: Exclude = None,
    level: Level = 0.95,
    max_results: MaxResults = MAX_RESULTS,
    output: Output = None,
) -> None:
    """Show the lift of every two items bought together.

    With no threshold, a pair needs 5 baskets.

    \b
      liftkit pairs lines.csv --basket order_id --item product --min-count 20
    """
    from liftkit.cli.printing import emit

    table = _load(source, basket, item, layout, separator, quantity, exclude).pairs(
        min_support=min_support,
        min_count=min_count,
        min_confidence=min_confidence,
        min_lift=min_lift,
        sort=sort,
        level=level,
        max_results=max_results,
    )
    emit(table, output, spare=SPARE_RULE_COLUMNS)
