"""The AUC and its confidence interval, by DeLong's method.

A row's placement is the share of the other class that it is ranked correctly against. The AUC is the mean placement,
and its variance comes from the variance of the placements within each class.
"""

from dataclasses import replace

import numpy as np

from liftkit.engine.arrays import Flags, Floats, Ints, ratio
from liftkit.engine.jit import kernel
from liftkit.metrics.clusters import Dependence
from liftkit.metrics.ranking.sort import ScoreRows, class_totals
from liftkit.stats.intervals import with_interval, z_value


def auc_columns(sums: Floats, totals: Floats, unit: float, effects: Floats | float, level: float) -> dict[str, Floats]:
    """The AUC and its interval by group, from the columns of `kernels.order_sums` and each class's total weight."""
    (outranked, event_squares, other_squares), (others, events) = sums.T[:3], totals.T
    auc = 1 - ratio(outranked, events * others)
    variance = ratio(ratio(event_squares, events * others**2) - (1 - auc) ** 2, np.maximum(events - unit, 0))
    variance += ratio(ratio(other_squares, others * events**2) - auc**2, np.maximum(others - unit, 0))
    margin = z_value(level) * np.sqrt(np.maximum(variance, 0) * effects)
    return with_interval("auc", auc, np.maximum(auc - margin, 0), np.minimum(auc + margin, 1))


def row_placements(rows: ScoreRows) -> Floats:
    # A `Ranking` forgets which row each score came from, and searching it for every row is slower than this sort.
    return _placements(np.argsort(rows.scores), *rows.columns(slice(None)), class_totals(rows))


def auc_design_effect(dependence: Dependence | None, *names: str) -> Floats | float:
    """The design effect by group, of one named score's AUC or of the difference between two scores' AUCs."""
    if dependence is None:
        return 1.0
    design, rows, scores = dependence.design, dependence.sample.rows, dependence.sample.columns
    placements = np.subtract.reduce([row_placements(replace(rows, scores=scores[name])) for name in names])
    classes = rows.events.astype(np.intp)
    shares = (class_totals(rows) / np.maximum(design.total(design.weights), 1e-300)[:, None])[design.groups, classes]
    return design.effect(design.centre(np.nan_to_num(placements), classes) / shares)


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
