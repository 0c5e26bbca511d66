"""`rules` and `pairs`: a search of every group, and what it has to say about itself."""

import polars as pl

from liftkit.association.arguments import MeasureNames, check_thresholds, view_of
from liftkit.association.grouped_transactions import GroupedTransactions
from liftkit.association.rules.generate import Filters, find_rules, find_top
from liftkit.association.rules.table import rule_table
from liftkit.association.transactions import Transactions
from liftkit.notes import warn


def find_rules_table(
    loaded: GroupedTransactions,
    min_support: float | None,
    min_count: int | None,
    filters: Filters,
    sort: str | None,
    top: int | None,
    measures: MeasureNames,
    level: float,
    *,
    single_items: bool,
) -> pl.DataFrame:
    check_thresholds(min_support, min_count)
    has_threshold = min_support is not None or min_count is not None
    view = view_of(loaded, measures, level, sort or ("lift" if has_threshold else "excess"), top, single_items)
    floors = [1]

    def table(population: Transactions) -> pl.DataFrame:
        if has_threshold:
            return rule_table(find_rules(population, population.least_count(min_support, min_count), filters), view)
        rules, floor = find_top(population, filters, view)
        floors.append(floor)
        return rule_table(rules, view)

    result = loaded.stacked(table, filters.max_results)
    notes = []
    if not has_threshold and sort is None:
        notes.append("Ranked by excess: a rule's baskets beyond those expected by chance. sort= picks another measure.")
    if max(floors) > (1 if filters.max_q is None else 2):  # one basket is no evidence
        where = " in some groups" if loaded.groups else ""
        notes.append(
            f"Rules in fewer than {max(floors):,} baskets were not all searched{where}. "
            "Set max_len to search deeper, or min_count."
        )
    warn(notes)
    return result
