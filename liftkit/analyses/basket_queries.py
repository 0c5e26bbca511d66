"""Running a basket analysis: load the baskets, roll them up if asked, and call one of their methods."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from liftkit.analyses.base import Analysis
from liftkit.analyses.parameters import BASKET_LOADING
from liftkit.association.arguments import check_query
from liftkit.association.baskets import SHORT_LIST, Baskets
from liftkit.association.load.loader import baskets
from liftkit.data.expressions import tables_in
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.messages import Option, Part
from liftkit.notes import collected_notes, warn
from liftkit.stats.multiple_testing import MAX_Q


@dataclass(frozen=True)
class BasketAnswer:
    table: pl.DataFrame
    n_baskets: int
    top: int | None  # the number of rows that the table was cut to
    headline: str


def run_query(analysis: Analysis, data: Data, arguments: Mapping[str, Any]) -> BasketAnswer:
    method = analysis.function.rpartition(".")[2]
    loading = {each.name: arguments[each.name] for each in BASKET_LOADING if each.name in arguments}
    given = [each for each in analysis.parameters if each.name in arguments and each.name not in loading]
    options = {each.argument or each.name: arguments[each.name] for each in given}
    remarks = []
    if "sql" in options:
        method, options = "sql", {"query": options["sql"]}
        if other := next((each.name for each in given if each.name != "sql"), None):
            raise DataError(
                Option(other), " has no effect beside ", Option("sql"), "; say it in the query.", code="usage"
            )
        tables_in(options["query"])  # refuses a query that does not parse, before the baskets are loaded
    else:
        if method == "rules" and not {"min_support", "min_count"} & options.keys():
            options = SHORT_LIST | options
            pruned = "" if options["redundant"] else ", and no shorter rule that explains them"
            remarks.append(f"The best {options['top']} rules with a q-value of at most {options['max_q']}{pruned}.")
        has_customers = loading.get("customer", "auto") is not None
        check_query(method, options, has_amounts="amount" in loading, has_customers=has_customers)

    loaded = _load(data, loading)
    warn(loaded.notes)
    if "earlier" in options:
        with collected_notes():  # notes on the earlier rows would be taken for notes on these
            options["earlier"] = _load(options["earlier"], loading)
    try:
        table = getattr(loaded, method)(**options)
    except DataError as error:  # a method's `basket` and `item` have other names here
        names = {each.argument: each.name for each in analysis.parameters}

        def rename(part: Part) -> Part:
            return replace(part, name=names.get(part.name, part.name)) if isinstance(part, Option) else part

        raise type(error)(error.message.reworded(rename)) from error
    if method == "bought_with" and "q_value" in table.columns and (unsure := (table["q_value"] > MAX_Q).sum()):
        remarks.append(f"{unsure:,} of these could be chance: their q_value is above {MAX_Q}.")
    size = repr(loaded).splitlines()[0]
    return BasketAnswer(table, loaded.n_baskets, options.get("top"), " ".join([f"{size}.", *remarks]))


def _load(data: Data, loading: Mapping[str, Any]) -> Baskets:
    options = dict(loading)
    hierarchy, to = options.pop("hierarchy", None), options.pop("to", None)
    if (hierarchy is None) != (to is None):
        raise DataError(Option("hierarchy"), " and ", Option("to"), " go together.", code="usage")
    if to is not None:  # so that a slip is refused before the baskets are loaded
        hierarchy = open_table(hierarchy, [to])
        hierarchy.resolve(to)
    if options.get("separator") == "\\t":  # a tab is hard to type in a shell
        options["separator"] = "\t"
    loaded = baskets(data, **options)
    return loaded if to is None else loaded.roll_up(hierarchy, options.get("item", "item"), to)
