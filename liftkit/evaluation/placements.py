"""DeLong's placements: each row's share of the other class that it is ranked right against."""

import numpy as np

from liftkit.evaluation.dependence import Dependence
from liftkit.evaluation.ranking import Rows, class_totals
from liftkit.runtime.arrays import Flags, Floats, Ints
from liftkit.runtime.jit import kernel


def placements_of(rows: Rows) -> Floats:
    return _placements(np.argsort(rows.scores), *rows.columns(slice(None)), class_totals(rows))


def auc_design_effect(dependence: Dependence, placements: Floats) -> Floats:
    """By group, for the mean of these placements of the sample's rows, or of a difference of them."""
    design, rows = dependence.design, dependence.sample.rows
    classes = rows.events.astype(np.intp)
    shares = (class_totals(rows) / np.maximum(design.total(design.weights), 1e-300)[:, None])[design.groups, classes]
    return design.effect(design.centred(np.nan_to_num(placements), classes) / shares)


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
