"""`curve`: the points of the ROC, precision-recall, gain and lift curves."""

import numpy as np
import polars as pl

from liftkit.engine.arrays import ratio
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.engine.partitions import only_part
from liftkit.io.source import Data
from liftkit.metrics.binary_counts import BinaryCounts, as_count
from liftkit.metrics.inputs import Column, Roles, read_scored
from liftkit.metrics.ranking import kernels
from liftkit.metrics.ranking.sort import EVENTS, OTHERS, rank
from liftkit.notes import warn

_CHUNK_ROWS = 2**17


def curve(
    data: Data = None,
    outcome: Column = None,
    score: Column = None,
    *,
    by: Column = None,
    weight: Column = None,
    positive: object = None,
    base_rate: float | None = None,
) -> pl.DataFrame:
    """What would each threshold give? Each distinct score, highest first, gets a row that counts `score >= threshold`.

    Columns: `threshold`, `cum_n`, `depth`, `tp`, `fp`, `fn`, `tn`, `precision`, `recall`, `specificity`, `fpr`,
    `capture` and `cum_lift`. ROC is `recall` against `fpr`; gain and lift are `capture` and `cum_lift` against `depth`.

        lk.curve(scored, "bought", "score").filter(pl.col("precision") >= 0.3)
    """
    scored = read_scored(data, Roles(outcome, score, by, weight), positive, base_rate)
    ranking = rank(only_part(scored.parts()))
    sizes, thresholds, others, events = kernels.steps(*ranking.arrays)
    groups = np.repeat(np.arange(ranking.group_count, dtype=np.int32), sizes)
    weights, whole = ranking.class_weights, scored.counts_are_whole
    all_others, all_events = (ranking.seen * weights).T

    def table(rows: slice) -> pl.DataFrame:
        group = groups[rows] if scored.groups else groups[:1]
        tp, fp = events[rows] * weights[EVENTS], others[rows] * weights[OTHERS]
        confusion = BinaryCounts(tp, fp, all_events[group], all_others[group])
        depth, recall = confusion.flagged / (confusion.events + confusion.others), confusion.recall()
        columns = {
            "threshold": thresholds[rows],
            "cum_n": as_count(confusion.flagged, whole),
            "depth": depth,
            **confusion.counts(whole),
            "precision": confusion.precision(),
            "recall": recall,
            "specificity": confusion.specificity(),
            "fpr": ratio(confusion.fp, confusion.others),
            "capture": recall,
            "cum_lift": recall / depth,
        }
        return scored.table(columns, groups[rows])

    warn(scored.notes)
    return pl.concat(run_all(table, chunk_slices(len(thresholds), _CHUNK_ROWS)))
