"""`compare`: does one score rank better than another on the same rows?"""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from liftkit.engine.arrays import Flags, Floats, Ints, ratio
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import run_all
from liftkit.engine.partitions import only_part
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.metrics.clusters import Dependence
from liftkit.metrics.inputs import Column, read_scored
from liftkit.metrics.ranking.sort import EVENTS, ScoreRows, class_totals
from liftkit.notes import warn
from liftkit.stats.intervals import two_sided_p, z_value
from liftkit.stats.multitest import holm
from liftkit.validation import check_level


def compare(
    data: Data = None,
    outcome: Column = None,
    scores: Column = None,
    *,
    by: Column = None,
    weight: Column = None,
    positive: object = None,
    customer: Column = "auto",
    level: float = 0.95,
) -> pl.DataFrame:
    """DeLong's paired test of the difference in AUC. A row for each pair of scores, within each group.

    Columns: `first`, `second`, `auc_first`, `auc_second`, `auc_difference` (first less second) with its interval, `z`,
    `p_value`, and `p_adjusted` for the number of rows. With `data` left out, `scores` is a dict or a list of arrays.

        lk.compare(scored, "bought", ["score", "old_score"])
    """
    check_level(level)
    if data is None and isinstance(scores, list | tuple):
        scores = {f"score_{place}": each for place, each in enumerate(scores, 1)}
    scored = read_scored(data, outcome, scores, by, weight, positive, None, customer=customer)
    names = [name for name, _ in scored.scores]
    if len(names) < 2 or len(set(names)) < len(names):
        raise DataError("Name two or more different scores to compare, as in ['score', 'old_score'].")
    ranked = [only_part(scored.parts(name)) for name in names]
    rows = ranked[0]
    runs = rows.events.astype(np.intp) + (0 if rows.groups is None else 2 * rows.groups)
    by_class, totals, placements = partial(class_totals, rows), class_totals(rows), run_all(placements_of, ranked)
    aucs = [ratio(by_class(each)[:, EVENTS], totals[:, EVENTS] * totals.all(axis=1)) for each in placements]

    def variance(first: int, second: int) -> Floats:
        differences = placements[first] - placements[second]
        differences -= ratio(by_class(differences), totals).ravel().take(runs)
        found = ratio(by_class(differences**2), totals * np.maximum(totals - scored.unit, 0)).sum(axis=1)
        if (dependence := scored.dependence) is not None:
            sample = dependence.sample
            one, other = (
                placements_of(replace(sample.rows, scores=sample.columns[names[at]])) for at in (first, second)
            )
            found *= auc_design_effect(dependence, one - other)
        return np.asarray(found)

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
        "p_adjusted": holm(two_sided_p(z)),
    }
    return scored.table(columns, np.arange(len(z)) // len(pairs))


def placements_of(rows: ScoreRows) -> Floats:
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
