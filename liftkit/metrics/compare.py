"""`compare`: DeLong's paired test of whether one score has a higher AUC than another on the same rows."""

from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats, ratio
from liftkit.engine.parallel import run_all
from liftkit.engine.partitions import only_part
from liftkit.io.source import Data
from liftkit.metrics.auc import auc_design_effect, row_placements
from liftkit.metrics.inputs import Column, Roles, read_scored
from liftkit.metrics.ranking.sort import EVENTS, class_totals
from liftkit.notes import warn
from liftkit.stats.intervals import two_sided_p, with_interval, z_value
from liftkit.stats.multiple_testing import holm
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
    """Do two scores differ in AUC? Gives DeLong's paired test for each pair of scores, within each group.

    Columns: `first`, `second`, `auc_first`, `auc_second`, `auc_difference` (first less second) with its interval, `z`,
    `p_value`, and `p_adjusted` for the number of rows. With `data` left out, `scores` is a dict or a list of arrays.

        lk.compare(scored, "bought", ["score", "old_score"])
    """
    check_level(level)
    if data is None and isinstance(scores, list | tuple):
        scores = {f"score_{place}": each for place, each in enumerate(scores, 1)}
    scored = read_scored(data, Roles(outcome, scores, by, weight, customer=customer), positive, scores="two or more")
    names = [name for name, _ in scored.scores]
    ranked = [only_part(scored.parts(name)) for name in names]
    rows, runs = ranked[0], ranked[0].runs()
    by_class, totals, placements = partial(class_totals, rows), class_totals(rows), run_all(row_placements, ranked)
    aucs = [ratio(by_class(each)[:, EVENTS], totals[:, EVENTS] * totals.all(axis=1)) for each in placements]

    def variance(first: int, second: int) -> Floats:
        differences = placements[first] - placements[second]
        differences -= ratio(by_class(differences), totals).ravel().take(runs)
        found = ratio(by_class(differences**2), totals * np.maximum(totals - scored.unit, 0)).sum(axis=1)
        return np.asarray(found * auc_design_effect(scored.dependence, names[first], names[second]))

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
        **with_interval("auc_difference", difference, difference - reach, difference + reach),
        "z": z,
        "p_value": two_sided_p(z),
        "p_adjusted": holm(two_sided_p(z)),
    }
    return scored.table(columns, np.arange(len(z)) // len(pairs))
