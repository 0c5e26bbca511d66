"""`Baskets.score`, which recounts rules that were found elsewhere on these baskets."""

import numpy as np
import polars as pl

from liftkit.association.item_codes import ItemLists, encode_item_lists, warn_of_unknown_items
from liftkit.association.rules.measures import ON_SUB_RULES
from liftkit.association.rules.rule_set import Rules, recount
from liftkit.association.rules.table import RuleView, rule_table
from liftkit.association.transactions import GroupedTransactions, Transactions
from liftkit.columns.labels import as_text
from liftkit.errors import DataError
from liftkit.io.flatten import restore_lists
from liftkit.io.source import Data, open_table

_SIDES = ["antecedent", "consequent"]


def score_rules(loaded: GroupedTransactions, rules: Data, view: RuleView) -> pl.DataFrame:
    table = open_table(rules, _SIDES)
    by = [name for name in loaded.groups.keys.columns if table.matches(name)] if loaded.groups else []
    frame = table.read(_SIDES + by, allow_empty=True)
    sides = restore_lists(frame.select(_SIDES)) if table.parsing.untyped else frame.select(_SIDES)
    group_keys = loaded.groups.keys.select(by) if loaded.groups and by else None
    unknown: list[object] = []

    def score_group(transactions: Transactions) -> pl.DataFrame:
        rows = np.ones(frame.height, bool)
        for key in () if group_keys is None else group_keys[loaded.by_group.index(transactions)]:
            rows &= as_text(frame.get_column(key.name)).eq_missing(as_text(key)).to_numpy()
        left, right = (encode_item_lists(side.filter(rows), loaded.labels) for side in sides)
        unknown.extend(left.unknown + right.unknown)
        return sides.filter(rows).hstack(_measure(transactions, left, right, view))

    result = loaded.for_each_group(score_group)
    warn_of_unknown_items(unknown, "their rules have a count of zero")
    return result


def _measure(transactions: Transactions, left: ItemLists, right: ItemLists, view: RuleView) -> list[pl.Series]:
    """The measures of the rules with these sides, in their own order."""
    sizes = np.column_stack([np.diff(left.starts), np.diff(right.starts)])
    if not sizes.all():
        row = np.argmin(sizes.min(axis=1)) + 1
        raise DataError(f"Rule {row:,} has an empty side. Each side needs at least one item.")

    order, sides = [np.empty(0, np.int64)], []
    for shape in np.unique(sizes, axis=0):
        rows = np.flatnonzero((sizes == shape).all(axis=1))
        antecedents, consequents = (
            side.codes[side.starts[rows, None] + np.arange(size)]
            for side, size in zip((left, right), shape, strict=True)
        )
        whole = np.sort(np.hstack([antecedents, consequents]), axis=1)
        repeats = ((np.diff(whole, axis=1) == 0) & (whole[:, 1:] < len(transactions.items.labels.values))).any(axis=1)
        if repeats.any():
            raise DataError(f"Rule {rows[repeats][0] + 1:,} names an item twice, or on both sides. Name each once.")
        order.append(rows)
        sides.append((antecedents, consequents))
    found = recount(transactions, sides, with_subsets=bool(ON_SUB_RULES.intersection(view.columns)))
    # A rule that is listed twice is still one test.
    numbers, of_rule = np.unique(found.numbers[np.argsort(np.concatenate(order))], axis=0, return_inverse=True)
    measures = rule_table(Rules(transactions, found.sets, numbers), view, with_sides=False)
    return [column[of_rule] for column in measures]
