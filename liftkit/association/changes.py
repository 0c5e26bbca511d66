"""Rules whose strength differs between two periods."""

import math

import numpy as np
import polars as pl

from liftkit.association.mining.mine import mine
from liftkit.association.rules import significance
from liftkit.association.rules.measures import Measures
from liftkit.association.rules.repeat_customers import design_effects, with_repeats
from liftkit.association.rules.rule_set import ANTECEDENT, CONSEQUENT, SET, Rules, recount
from liftkit.association.rules.table import column
from liftkit.association.transactions import Transactions
from liftkit.engine.arrays import Floats, Ints, ratio
from liftkit.errors import DataError
from liftkit.limits import MAX_RESULTS
from liftkit.stats.distributions import binomial_at_least, binomial_at_most
from liftkit.stats.intervals import two_sided_p
from liftkit.stats.multitest import q_values

_COMPARED = ("count", "confidence", "lift", "adjusted_lift")


def change_table(
    now: Transactions,
    before: Transactions,
    min_support: float | None,
    min_count: int | None,
    max_len: int | None,
    max_q: float | None,
) -> pl.DataFrame:
    """Rules that are frequent in either period, among the items that both sold, counted in both."""
    to_before, to_now = _shared_items(now, before)
    if (to_before < 0).all():
        raise DataError("The two periods have no item in common. Load both with the same kind of item.")
    candidates: dict[int, list[Ints]] = {}
    for period, codes in ((now, np.where(to_before < 0, -1, np.arange(len(to_before)))), (before, to_now)):
        found = mine(period, period.least_count(min_support, min_count), max_len, MAX_RESULTS)
        for length in range(2, found.longest + 1):
            matrix = np.sort(codes[found.matrix(length)], axis=1)
            candidates.setdefault(length, []).append(matrix[matrix[:, 0] >= 0])
    wholes = [
        pl.DataFrame(np.vstack(each), orient="row").unique().sort(pl.all()).to_numpy() for each in candidates.values()
    ]
    sides = [
        (np.delete(whole, place, axis=1), whole[:, place : place + 1])
        for whole in wholes
        for place in range(whole.shape[1])
    ]
    later, earlier = (
        with_repeats(significance.with_expectations(rules))
        for rules in (
            recount(now, sides),
            recount(before, [(to_before[left], to_before[right]) for left, right in sides]),
        )
    )

    p_values, q = _p_values(later, earlier), np.empty(len(later))
    lengths, items = later.sets.lengths(later.numbers[:, SET]), int(np.count_nonzero(to_before >= 0))
    for length in candidates:
        q[lengths == length] = q_values(p_values[lengths == length], math.comb(items, length) * length)
    rows = np.flatnonzero(q <= (1 if max_q is None else max_q))
    rows = rows[np.lexsort((p_values[rows], q[rows]))]
    later, earlier = later[rows], earlier[rows]

    periods = {"": Measures(later, 0.95), "_earlier": Measures(earlier, 0.95)}
    return pl.DataFrame(
        [
            later.sets.lists(later.numbers[:, ANTECEDENT]).alias("antecedent"),
            later.sets.lists(later.numbers[:, CONSEQUENT]).alias("consequent"),
            *(column(name + suffix, measures[name]) for name in _COMPARED for suffix, measures in periods.items()),
            column("change", ratio(*(measures["adjusted_lift"] for measures in periods.values()))),
            column("p_value", p_values[rows]),
            column("q_value", q[rows]),
        ]
    )


def _shared_items(now: Transactions, before: Transactions) -> tuple[Ints, Ints]:
    """Each period's codes as the other's, or -1 for an item that either did not sell."""
    labels, earlier_labels = now.items.labels, before.items.labels
    to_before, to_now = np.full(len(labels.values), -1), np.full(len(earlier_labels.values), -1)
    codes = before.items.codes
    for earlier, code in zip(codes, labels.find(earlier_labels.values.gather(codes).to_list()), strict=True):
        if code is not None and now.items.ranks[code] >= 0 and to_before[code] < 0:
            to_before[code], to_now[earlier] = earlier, code
    return to_before, to_now


def _p_values(later: Rules, earlier: Rules) -> Floats:
    """A change must show as a ratio and as a difference, in the same direction.

    When baskets grow, chance fills more of them, so the adjusted lift of a real pair falls although nobody's habit
    has. What then holds still, or rises, is the share of each side's other baskets that the habit fills.
    """
    # If nothing has changed, either period could have had the other's habits.
    effects = np.maximum(design_effects(later), design_effects(earlier))
    counts = later.counts() / effects, earlier.counts() / effects
    expected = later.known["expected"] / effects, earlier.known["expected"] / effects
    both, total = counts[0][0], counts[0][0] + counts[1][0]
    share = np.nan_to_num(ratio(expected[0], expected[0] + expected[1]))
    rose = both > total * share
    p_values = 2 * np.where(rose, binomial_at_least(both, total, share), binomial_at_most(both, total, share))
    with np.errstate(divide="ignore", invalid="ignore"):
        for side in (ANTECEDENT, CONSEQUENT):
            room = [count[side] - chance for count, chance in zip(counts, expected, strict=True)]
            beyond = [count[0] - chance for count, chance in zip(counts, expected, strict=True)]
            pooled = (beyond[0] + beyond[1]) / (room[0] + room[1])
            variance = np.zeros(len(later))
            for count, chance, free in zip(counts, expected, room, strict=True):
                mean = np.clip(chance + pooled * free, 0.5 / effects, count[side] - 0.5 / effects)
                variance += mean * (1 - mean / count[side]) / free**2
            z = (beyond[0] / room[0] - beyond[1] / room[1]) / np.sqrt(variance)
            p_values = np.maximum(p_values, np.where(((z > 0) == rose) & np.isfinite(z), two_sided_p(z), 1))
    return np.where((expected[0] > 0) & (expected[1] > 0), np.minimum(p_values, 1), 1.0)
