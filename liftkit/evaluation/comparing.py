"""`compare`: does one score rank better than another on the same rows?"""

from itertools import combinations

import numpy as np
import polars as pl

from liftkit.data.sources.opening import Data
from liftkit.errors import DataError, warn
from liftkit.evaluation.inputs import Column, read_scored
from liftkit.evaluation.ranking import EVENTS, Rows
from liftkit.runtime.arrays import Flags, Floats, Ints, ratio
from liftkit.runtime.jit import kernel
from liftkit.runtime.parts import whole
from liftkit.runtime.threads import run_all
from liftkit.stats.checks import check_level
from liftkit.stats.intervals import two_sided_p, z_value


def compare(
    data: Data = None,
    outcome: Column = None,
    scores: Column = None,
    *,
    by: Column = None,
    weight: Column = None,
    positive: object = None,
    level: float = 0.95,
) -> pl.DataFrame:
    """DeLong's paired test of the difference in AUC. A row for each pair of scores, within each group.

    Columns: `first`, `second`, `auc_first`, `auc_second`, `auc_difference` (first less second) with its interval, `z`
    and `p_value`. With `data` left out, `scores` is a dict or a list of arrays.

        lk.compare(scored, "bought", ["score", "old_score"])
    """
    check_level(level)
    if data is None and isinstance(scores, list | tuple):
        scores = {f"score_{place}": each for place, each in enumerate(scores, 1)}
    scored = read_scored(data, outcome, scores, by, weight, positive, None)
    names = [name for name, _ in scored.scores]
    if len(names) < 2 or len(set(names)) < len(names):
        raise DataError("Name two or more different scores to compare, as in ['score', 'old_score'].")
    ranked = [whole(scored.parts(name)) for name in names]
    rows = ranked[0]
    runs = rows.events.astype(np.intp) + (0 if rows.groups is None else 2 * rows.groups)

    def by_class(values: Floats | None) -> Floats:
        weighted = rows.weights if values is None else values if rows.weights is None else values * rows.weights
        return np.bincount(runs, weighted, 2 * rows.group_count).reshape(-1, 2).astype(np.float64)

    totals = by_class(None)
    placements = run_all(lambda each: _placed(each, totals), ranked)
    aucs = [ratio(by_class(each)[:, EVENTS], totals[:, EVENTS] * totals.all(axis=1)) for each in placements]

    def variance(first: int, second: int) -> Floats:
        differences = placements[first] - placements[second]
        differences -= ratio(by_class(differences), totals).ravel().take(runs)
        return np.asarray(ratio(by_class(differences**2), totals * np.maximum(totals - 1, 0)).sum(axis=1))

    pairs = list(combinations(range(len(names)), 2))
    first_auc, second_auc = (np.column_stack([aucs[pair[side]] for pair in pairs]).ravel() for side in (0, 1))
    errors = np.sqrt(np.column_stack(run_all(lambda pair: variance(*pair), pairs)).ravel())
    difference, reach = first_auc - second_auc, z_value(level) * errors
    z = np.where((difference == 0) & (errors == 0), 0, ratio(difference, errors))
    warn(scored.notes)
    columns = {
        "first": [names[first] for first, _ in pairs] * rows.group_count,
        "second": [names[second] for _, second in pairs] * rows.group_count,
        "auc_first": first_auc,
        "auc_second": second_auc,
        "auc_difference": difference,
        "auc_difference_low": difference - reach,
        "auc_difference_high": difference + reach,
        "z": z,
        "p_value": two_sided_p(z),
    }
    return scored.table(columns, np.arange(len(z)) // len(pairs))


def _placed(rows: Rows, totals: Floats) -> Floats:
    """Each row's share of the other class that it is ranked right against. Pairing needs the rows, not only scores."""
    return _placements(np.argsort(rows.scores), *rows.columns(slice(None)), totals)


@kernel
def _placements(order: Ints, scores: Floats, events: Flags, groups: Ints, weights: Floats, totals: Floats) -> Floats:
    placements, passed, in_order = np.empty(len(order)), np.zeros(totals.shape), np.empty(len(order))
    ranked, runs = np.empty(len(order)), np.empty(len(order), np.int32)
    for place, row in enumerate(order):
        ranked[place], runs[place] = scores[row], events[row] + (2 * groups[row] if len(groups) else 0)
    passed_by_run, total_by_run, start = passed.ravel(), totals.ravel(), 0
    while start < len(order):
        stop = start
        while stop < len(order) and ranked[stop] == ranked[start]:
            in_order[stop] = passed_by_run[runs[stop] ^ 1]
            stop += 1
        for place in range(start, stop):
            passed_by_run[runs[place]] += weights[order[place]] if len(weights) else 1.0
        for place in range(start, stop):
            other = runs[place] ^ 1
            below = (in_order[place] + passed_by_run[other]) / 2 / total_by_run[other]
            placements[order[place]] = below if runs[place] & 1 else 1 - below
        start = stop
    return placements
