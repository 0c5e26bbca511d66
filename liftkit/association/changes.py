"""`Baskets.changes`, which finds the rules whose strength differs between two periods."""

import math

import numpy as np
import polars as pl

from liftkit.association.mining.mine import mine
from liftkit.association.rules import significance
from liftkit.association.rules.generate import RuleFilters
from liftkit.association.rules.measures import Measures
from liftkit.association.rules.repeat_customers import design_effects, with_repeats
from liftkit.association.rules.rule_set import ANTECEDENT, CONSEQUENT, SET, Rules, recount
from liftkit.association.rules.table import measure_column
from liftkit.association.transactions import GroupedTransactions, Transactions
from liftkit.engine.arrays import Floats, Ints, ratio
from liftkit.errors import DataError
from liftkit.limits import MAX_RESULTS
from liftkit.messages import Option
from liftkit.notes import note, warn
from liftkit.phrases import counted, listed
from liftkit.stats.distributions import binomial_at_least, binomial_at_most
from liftkit.stats.intervals import two_sided_p
from liftkit.stats.multiple_testing import q_values

_COMPARED = ("count", "confidence", "lift", "adjusted_lift")


def compare_periods(later: GroupedTransactions, earlier: GroupedTransactions, filters: RuleFilters) -> pl.DataFrame:
    own, theirs = later.by_key(), earlier.by_key()
    before = {own[key]: theirs[key] for key in own if key in theirs}
    if not before:
        advice = "Load both with the same " + Option("by", ...) + ", or both without."
        raise DataError("The two periods have no group in common. ", advice)
    if alone := [key for key in own | theirs if key not in own or key not in theirs]:
        text = f"{counted(len(alone), 'group')} found in only one period left out: {listed(alone)}."
        warn([note("unmatched_groups", text)])
    return later.for_each_group(lambda now: _change_table(now, before[now], filters) if now in before else None)


def _change_table(now: Transactions, before: Transactions, filters: RuleFilters) -> pl.DataFrame:
    """Take the rules that are frequent in either period, among the items that both sold, and count them in both."""
    to_before, to_now = _shared_items(now, before)
    if (to_before < 0).all():
        raise DataError("The two periods have no item in common. Load both with the same kind of item.")
    candidates: dict[int, list[Ints]] = {}
    for period, codes in ((now, np.where(to_before < 0, -1, np.arange(len(to_before)))), (before, to_now)):
        found = mine(period, period.least_count(filters.min_support, filters.min_count), filters.max_len, MAX_RESULTS)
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
    earlier_sides = [(to_before[left], to_before[right]) for left, right in sides]
    later = with_repeats(significance.with_expectations(recount(now, sides)))
    earlier = with_repeats(significance.with_expectations(recount(before, earlier_sides)))

    p_values, q = _p_values(later, earlier), np.empty(len(later))
    lengths, items = later.sets.lengths(later.numbers[:, SET]), int(np.count_nonzero(to_before >= 0))
    for length in candidates:
        q[lengths == length] = q_values(p_values[lengths == length], math.comb(items, length) * length)
    rows = np.flatnonzero(q <= (filters.max_q or 1))
    rows = rows[np.lexsort((p_values[rows], q[rows]))]
    later, earlier = later[rows], earlier[rows]

    periods = {"": Measures(later, 0.95), "_earlier": Measures(earlier, 0.95)}
    return pl.DataFrame(
        [
            later.sets.lists(later.numbers[:, ANTECEDENT]).alias("antecedent"),
            later.sets.lists(later.numbers[:, CONSEQUENT]).alias("consequent"),
            *(
                measure_column(name + suffix, measures[name])
                for name in _COMPARED
                for suffix, measures in periods.items()
            ),
            measure_column("change", ratio(*(measures["adjusted_lift"] for measures in periods.values()))),
            measure_column("p_value", p_values[rows]),
            measure_column("q_value", q[rows]),
        ]
    )


def _shared_items(now: Transactions, before: Transactions) -> tuple[Ints, Ints]:
    """Map each period's item codes to the other's. An item that either period did not sell maps to -1."""
    labels, earlier_labels = now.items.labels, before.items.labels
    to_before, to_now = np.full(len(labels.values), -1), np.full(len(earlier_labels.values), -1)
    codes = before.items.codes
    for earlier, code in zip(codes, labels.find(earlier_labels.values.gather(codes).to_list()), strict=True):
        if code is not None and now.items.ranks[code] >= 0 and to_before[code] < 0:
            to_before[code], to_now[earlier] = earlier, code
    return to_before, to_now


def _p_values(later: Rules, earlier: Rules) -> Floats:
    """Test for a change, which must show both as a ratio and as a difference, in the same direction.

    When baskets grow, chance fills more of them, so the adjusted lift of a real pair falls although nobody's habit has
    changed. The share of each side's other baskets that the habit fills then stays level, or rises.
    """
    # If nothing has changed, either period could have had the other's repeat customers.
    effects = np.maximum(design_effects(later), design_effects(earlier))
    counts = later.counts() / effects, earlier.counts() / effects
    expected = later.known["expected_count"] / effects, earlier.known["expected_count"] / effects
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
