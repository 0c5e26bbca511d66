"""Slow, obvious twins of the miner."""

from collections import Counter
from itertools import combinations

import liftkit as lk


def load(spec):
    """`"ab x7, c"` is seven baskets of a and b, and one of c."""
    baskets = []
    for part in spec.split(", "):
        items, _, times = part.partition(" x")
        baskets += [list(items)] * int(times or 1)
    return lk.baskets(baskets, layout="lists")


def itemsets(baskets, min_count=1, max_len=None):
    counts = Counter()
    for basket in baskets:
        items = sorted(set(basket))
        for length in range(1, min(max_len or len(items), len(items)) + 1):
            counts.update(combinations(items, length))
    return {items: count for items, count in counts.items() if count >= min_count}


def of_kind(counts, kind):
    """The closed or maximal sets among all frequent ones."""
    absorbed = {
        subset
        for items, count in counts.items()
        for subset in combinations(items, len(items) - 1)
        if kind == "maximal" or counts.get(subset) == count
    }
    return {items: count for items, count in counts.items() if items not in absorbed}


def rules(baskets, min_count, max_len, max_consequent):
    """The counts of both sides together, of the antecedent and of the consequent, by rule."""
    counts, found = itemsets(baskets, min_count, max_len), {}
    for items, count in counts.items():
        for size in range(1, min(max_consequent or len(items), len(items) - 1) + 1):
            for right in combinations(items, size):
                left = tuple(item for item in items if item not in right)
                found[left, right] = count, counts[left], counts[right]
    return found


def counts_of(table):
    counts = {tuple(items): count for items, count in table["items", "count"].iter_rows()}
    assert len(counts) == table.height
    return counts


def by_rule(table):
    rows = {(tuple(row["antecedent"]), tuple(row["consequent"])): row for row in table.iter_rows(named=True)}
    assert len(rows) == table.height
    return rows
