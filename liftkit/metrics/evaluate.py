"""`evaluate`: how good a score is, in one row."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from liftkit.engine.arrays import Array, Floats, ratio
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.metrics.binary_counts import Confusion, as_count
from liftkit.metrics.delong import auc_design_effect, placements_of
from liftkit.metrics.inputs import Column, Scored, read_scored
from liftkit.metrics.ranking.kernels import LEAST_PROBABILITY
from liftkit.metrics.ranking.partitioned import ranges_of
from liftkit.metrics.ranking.sort import EVENTS, OTHERS
from liftkit.metrics.ranking_sums import Sums, sums_of
from liftkit.notes import warn
from liftkit.stats.intervals import z_value
from liftkit.validation import check_level, is_number


@spill_scope()
def evaluate(
    data: Data = None,
    outcome: Column = None,
    score: Column = None,
    *,
    threshold: float = 0.5,
    by: Column = None,
    weight: Column = None,
    positive: object = None,
    base_rate: float | None = None,
    customer: Column = "auto",
    level: float = 0.95,
) -> pl.DataFrame:
    """How well does a score tell events from the rest? A row for each score named, within each group.

    Columns: `score`, `n`, `events`; `auc` with DeLong's interval, `gini`, `average_precision` and `ks`; `brier` and
    `log_loss`; predicting an event where `score >= threshold`, `tp`, `fp`, `fn`, `tn`, `accuracy`, `precision`,
    `recall`, `specificity`, `f1` and `mcc`; and `calibration_slope` and `calibration_intercept`. Those two and the
    losses are null for scores outside [0, 1]. The interval allows for a `customer` who has several rows.

        lk.evaluate(scored, "bought", ["score", "old_score"], threshold=0.2)
    """
    check_level(level)
    if not is_number(threshold) or math.isnan(threshold):
        raise DataError(f"threshold must be a number on the score's scale; got {threshold!r}.")
    scored = read_scored(data, outcome, score, by, weight, positive, base_rate, may_stream=True, customer=customer)
    results, notes, whole = [], list(scored.notes), scored.counts_are_whole
    for name, dtype in scored.scores:
        ranges = ranges_of(scored.parts(name))
        # A float32 0.7 is below the float64 0.7, and was not meant to be.
        sums = sums_of(ranges, float(np.float32(threshold)) if dtype == pl.Float32 else threshold)
        flagged, totals = sums.flagged * ranges.class_weights, ranges.totals * ranges.class_weights
        confusion = Confusion(flagged[:, EVENTS], flagged[:, OTHERS], totals[:, EVENTS], totals[:, OTHERS])
        losses = (sums.losses * ranges.class_weights[:, None]).sum(axis=1).T / totals.sum(axis=1)
        if sums.certain.any() and not np.isnan(losses).any():
            notes.append(
                f"{name!r} gives some rows' true class a probability of 0. Its log loss would be infinite, "
                f"and counts those as {LEAST_PROBABILITY:.1e}. Calibration leaves out all scores of 0 and 1."
            )
        results.append(
            {
                "score": np.full(len(totals), name, object),
                "n": as_count(confusion.events + confusion.others, whole),
                "events": as_count(confusion.events, whole),
                **_order_metrics(sums, ranges.totals, scored.unit, _design_effects(scored, name), level),
                **dict(zip(("brier", "log_loss"), losses, strict=True)),
                "threshold": np.full(len(totals), float(threshold)),
                **confusion.counts(whole),
                **confusion.measures(),
                **dict(zip(("calibration_slope", "calibration_intercept"), sums.lines.T, strict=True)),
            }
        )
    warn(notes)
    columns = {name: np.column_stack([result[name] for result in results]).ravel() for name in results[0]}
    groups = np.arange(len(columns["score"])) // len(results)
    return scored.table(columns | {"score": columns["score"].tolist()}, groups)


def _design_effects(scored: Scored, name: str) -> Floats | float:
    if (dependence := scored.dependence) is None:
        return 1.0
    sample = dependence.sample
    return auc_design_effect(dependence, placements_of(replace(sample.rows, scores=sample.columns[name])))


def _order_metrics(sums: Sums, totals: Floats, unit: float, effects: Floats | float, level: float) -> dict[str, Array]:
    outranked, event_squares, other_squares, precision = sums.order.T
    others, events = totals.T
    auc = 1 - ratio(outranked, events * others)
    # DeLong: the variance, within each class, of a row's share of the other class that it is ranked right against.
    variance = ratio(ratio(event_squares, events * others**2) - (1 - auc) ** 2, np.maximum(events - unit, 0))
    variance += ratio(ratio(other_squares, others * events**2) - auc**2, np.maximum(others - unit, 0))
    reach = z_value(level) * np.sqrt(np.maximum(variance, 0) * effects)
    return {
        "auc": auc,
        "auc_low": np.maximum(auc - reach, 0),
        "auc_high": np.minimum(auc + reach, 1),
        "gini": 2 * auc - 1,
        "average_precision": ratio(precision, events),
        "ks": np.where(np.isnan(auc), np.nan, sums.gap),
    }
