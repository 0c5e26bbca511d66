"""`liftkit rules`, `liftkit pairs` and `liftkit with`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import liftkit as lk
from liftkit.cli.build import file_command, taken
from liftkit.cli.options import (
    BY,
    CUSTOMER,
    LEVEL,
    PAGE_OUTPUT,
    PATH,
    QUANTITY,
    choice,
    column,
    columns,
    option,
    quantity_named,
    repeatable,
)
from liftkit.cli.supervisor import show_notes
from liftkit.limits import MAX_RESULTS

if TYPE_CHECKING:
    from liftkit.io.source import Source

_LOADING = (
    columns("--basket", "What identifies a basket."),
    column("--item", "The product."),
    BY,
    choice(
        "--layout",
        "A row an item bought; a list column; a basket a line; or a true/false column an item.",
        "long lists lines onehot",
        default="long",
    ),
    option("--separator", "What parts the items of a line, if not , ; | or a tab."),
    CUSTOMER,
    column("--time", "Each line's date or time, to tell apart orders that share a number."),
    QUANTITY,
    column("--amount", "Each line's total, for the revenue behind a rule."),
    repeatable("--exclude", "ITEM", "An item to hide, such as postage."),
    option("--hierarchy", "A table with the item column and --to.", PATH, metavar="FILE"),
    column("--to", "The level of --hierarchy to roll items up to."),
)
_MEASURES = columns("--measures", "The measures to show, or plain, default or all.")
_CHOOSING = (
    option("--min-support", "The least share of baskets behind a rule; 0.01 is 1%.", float),
    option("--min-count", "The least number of baskets behind a rule.", int),
    option("--top", "Keep only this many, the best.", int),
    option("--min-confidence", "The least share of the antecedent's baskets with the consequent.", float),
    option("--min-lift", "The least lift; 1 is independence.", float),
    option("--max-q", "The share of false discoveries to allow, such as 0.05.", float),
    repeatable("--antecedent", "ITEM", "An item on the left side."),
    repeatable("--consequent", "ITEM", "An item on the right side."),
)
_SHOWING = (
    option("--sort", "Default: lift; with no threshold, excess.", metavar="MEASURE"),
    _MEASURES,
    option("--sql", "Instead, run this duckdb query on the tables items and pairs."),
    LEVEL,
    option("--max-results", f"Refuse a search with more results. Default: {MAX_RESULTS}.", int),
    PAGE_OUTPUT,
)

SPARE_RULE_COLUMNS = (
    *("consequent_count", "antecedent_count", "support", "lift_high", "lift_low", "basket_amount"),
    *("adjusted_lift_high", "adjusted_lift_low", "lift", "customers", "q_value", "expected_count", "confidence"),
)


def _loaded(source: "Source", options: dict[str, Any]) -> "lk.Baskets":
    """Takes the loading options, and leaves the query's."""
    own = taken(options, _LOADING)
    hierarchy, to = own.pop("hierarchy", None), own.pop("to", None)
    if (hierarchy is None) != (to is None):
        raise click.BadParameter("--hierarchy and --to go together.")
    if own.get("separator") == "\\t":
        own["separator"] = "\t"
    loaded = lk.baskets(source, quantity=quantity_named(own.pop("quantity")), **own)
    if to is not None:
        loaded = loaded.roll_up(hierarchy, own.get("item", "item"), to)
    show_notes([repr(loaded).splitlines()[0] + ".", *loaded.notes])
    return loaded


def _answer(baskets: "lk.Baskets", query: str, sql: str | None, output: Path | None, options: dict[str, Any]) -> None:
    from liftkit.cli.output import emit

    if sql is not None:
        if options:
            raise click.BadParameter(
                f"--{next(iter(options)).replace('_', '-')} has no effect here; say it in the query.",
                param_hint="--sql",
            )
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


@file_command(
    "rules",
    *_LOADING,
    *_CHOOSING,
    option("--redundant/--no-redundant", "Keep rules that a shorter rule already explains.", default=None),
    option("--max-len", "The most items in a rule, both sides together.", int),
    option("--max-consequent", "The most items in a consequent. Default: 1.", int),
    *_SHOWING,
)
def rules(source: "Source", sql: str | None = None, output: Path | None = None, **options: Any) -> None:
    """Find association rules: baskets with these hold that.

    With no threshold, shows the best 100 rules that are significant and that no shorter rule explains.

    \b
      liftkit rules lines.csv --basket order_id --item product
      liftkit rules lines.csv --basket order_id --item product --min-support 0.01
    """
    baskets = _loaded(source, options)
    if sql is None and not {"min_support", "min_count"} & set(options):
        from liftkit.association.baskets import SHORT_LIST

        options = SHORT_LIST | options
        pruned = "" if options["redundant"] else ", and no shorter rule that explains them"
        show_notes([f"The best {options['top']:,} rules with a q-value of at most {options['max_q']}{pruned}."])
    _answer(baskets, "rules", sql, output, options)


@file_command("pairs", *_LOADING, *_CHOOSING, *_SHOWING)
def pairs(source: "Source", sql: str | None = None, output: Path | None = None, **options: Any) -> None:
    """Show the lift of every two items bought together.

    With no threshold and no --top, a pair needs 5 baskets.

    \b
      liftkit pairs lines.csv --basket order_id --item product --min-count 20
    """
    _answer(_loaded(source, options), "pairs", sql, output, options)


@file_command(
    "with",
    click.Argument(["product"], metavar="ITEM", help="The product to ask about."),
    *_LOADING,
    option("--top", "Keep only this many, the best.", default=20),
    option("--substitutes", "Show what sells with it less than chance.", is_flag=True),
    _MEASURES,
    LEVEL,
    PAGE_OUTPUT,
)
def bought_with(source: "Source", product: str, substitutes: bool, output: Path | None = None, **options: Any) -> None:
    """Show what sells with one product, best first.

    The best have the largest excess: baskets beyond those expected by chance.

    \b
      liftkit with lines.csv "whole milk" --basket order_id --item product
    """
    baskets = _loaded(source, options)
    _answer(baskets, "substitutes" if substitutes else "bought_with", None, output, {"item": product, **options})
