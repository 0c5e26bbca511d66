"""Rules from elsewhere, recounted on these baskets."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.association.rules.measures import ON_SUB_RULES
from liftkit.association.rules.rule_set import Rules, recount
from liftkit.association.rules.table import View, rule_table
from liftkit.association.transactions import Transactions
from liftkit.columns.labels import Labels, encode_labels
from liftkit.engine.arrays import Ints, offsets_of
from liftkit.errors import DataError
from liftkit.phrases import counted, listed

SIDES = ["antecedent", "consequent"]


@dataclass(frozen=True)
class ItemLists:
    """Lists of labels as codes. An unknown item's is one past the last."""

    starts: Ints
    codes: Ints
    unknown: list[object]


def coded(lists: pl.Series, labels: Labels) -> ItemLists:
    """A column of lists, or of single items. Nulls and blanks are left out."""
    if isinstance(lists.dtype, pl.List):
        sizes = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
        given = encode_labels(lists.filter(sizes > 0).explode(), keep_case=True)
    else:
        sizes, given = np.ones(len(lists), np.int64), encode_labels(lists, keep_case=True)
    names = given.values.to_list()
    found = labels.find(names)
    codes = np.array([len(labels.values) if code is None else code for code in found], np.uint32)
    starts = offsets_of(given.codes >= 0)[offsets_of(sizes)]
    unknown = [name for name, code in zip(names, found, strict=True) if code is None]
    return ItemLists(starts, codes[given.codes[given.codes >= 0]], unknown)


def unknown_note(unknown: list[object], treatment: str) -> list[str]:
    names = list(dict.fromkeys(unknown))
    return [f"No basket holds {counted(len(names), 'item')} named ({listed(names)}); {treatment}."] if names else []


def score_table(population: Transactions, rules: pl.DataFrame, view: View) -> tuple[pl.DataFrame, list[object]]:
    """The rules' own sides with their measures here, in the same order; and the items that are unknown here."""
    left, right = (coded(rules[name], population.items.labels) for name in SIDES)
    sizes = np.column_stack([np.diff(left.starts), np.diff(right.starts)])
    if not sizes.all():
        raise DataError(
            f"Rule {np.argmin(sizes.min(axis=1)) + 1:,} has an empty side. Each side needs at least one item."
        )

    order, sides = [np.empty(0, np.int64)], []
    for shape in np.unique(sizes, axis=0):
        rows = np.flatnonzero((sizes == shape).all(axis=1))
        antecedents, consequents = (
            side.codes[side.starts[rows, None] + np.arange(size)]
            for side, size in zip((left, right), shape, strict=True)
        )
        whole = np.sort(np.hstack([antecedents, consequents]), axis=1)
        repeats = ((np.diff(whole, axis=1) == 0) & (whole[:, 1:] < len(population.items.labels.values))).any(axis=1)
        if repeats.any():
            raise DataError(f"Rule {rows[repeats][0] + 1:,} names an item twice, or on both sides. Name each once.")
        order.append(rows)
        sides.append((antecedents, consequents))
    found = recount(population, sides, with_subsets=bool(ON_SUB_RULES.intersection(view.columns)))
    # A rule that is listed twice is still one test.
    numbers, of_rule = np.unique(found.numbers[np.argsort(np.concatenate(order))], axis=0, return_inverse=True)
    measures = rule_table(Rules(population, found.sets, numbers), view, with_sides=False)
    return rules.select(SIDES).hstack(measures[of_rule] if measures.width else []), left.unknown + right.unknown
