"""`evaluate`: a score's AUC, Gini, average precision, KS, Brier score, log loss and threshold metrics."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats, Ints, ratio
from liftkit.engine.parallel import run_all
from liftkit.engine.spill import spill_scope
from liftkit.io.source import Data
from liftkit.metrics.auc import auc_columns, auc_design_effect
from liftkit.metrics.binary_counts import BinaryCounts, as_count
from liftkit.metrics.calibration import CalibrationPoints, calibration, calibration_points
from liftkit.metrics.inputs import Column, Roles, read_scored
from liftkit.metrics.ranking import kernels
from liftkit.metrics.ranking.kernels import LEAST_PROBABILITY
from liftkit.metrics.ranking.partitioned import Range, Ranges, rank_in_ranges
from liftkit.metrics.ranking.sort import EVENTS, OTHERS, Ranking
from liftkit.notes import note, warn
from liftkit.validation import check_level, check_score

_PIECE_ROWS = 2**18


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
    """How well does a score tell events from the rest? Gives one row per score, within each group.

    Columns: `score`, `n`, `events`; `auc` with DeLong's interval, `gini`, `average_precision` and `ks`; `brier` and
    `log_loss`; `tp`, `fp`, `fn`, `tn`, `accuracy`, `precision`, `recall`, `specificity`, `f1` and `mcc`, which predict
    an event where `score >= threshold`; and `calibration_slope` and `calibration_intercept`. Calibration and the
    losses are null for scores outside [0, 1]. The interval allows for a `customer` who has several rows.

        lk.evaluate(scored, "bought", ["score", "old_score"], threshold=0.2)
    """
    check_level(level)
    check_score("threshold", threshold)
    roles = Roles(outcome, score, by, weight, customer=customer)
    scored = read_scored(data, roles, positive, base_rate, scores="one or more", may_stream=True)
    results, notes, whole = [], list(scored.notes), scored.counts_are_whole
    for name, dtype in scored.scores:
        ranges = rank_in_ranges(scored.parts(name))
        # A float32 0.7 is below the float64 0.7, so the threshold is rounded to the score's own precision.
        sums = _ranking_sums(ranges, float(np.float32(threshold)) if dtype == pl.Float32 else threshold)
        flagged, totals = sums.flagged * ranges.class_weights, ranges.totals * ranges.class_weights
        confusion = BinaryCounts(flagged[:, EVENTS], flagged[:, OTHERS], totals[:, EVENTS], totals[:, OTHERS])
        losses = (sums.losses * ranges.class_weights[:, None]).sum(axis=1).T / totals.sum(axis=1)
        if sums.certain.any() and not np.isnan(losses).any():
            text = (
                f"{name!r} gives some rows' true class a probability of 0. Its log loss would be infinite, "
                f"and counts those as {LEAST_PROBABILITY:.1e}. Calibration leaves out all scores of 0 and 1."
            )
            notes.append(note("zero_probability", text, columns=[name]))
        auc = auc_columns(sums.order, ranges.totals, scored.unit, auc_design_effect(scored.dependence, name), level)
        result = {
            "score": np.full(len(totals), name, object),
            "n": as_count(confusion.events + confusion.others, whole),
            "events": as_count(confusion.events, whole),
            **auc,
            "gini": 2 * auc["auc"] - 1,
            "average_precision": ratio(sums.order[:, 3], ranges.totals[:, EVENTS]),
            "ks": np.where(np.isnan(auc["auc"]), np.nan, sums.gap),
            **dict(zip(("brier", "log_loss"), losses, strict=True)),
            "threshold": np.full(len(totals), float(threshold)),
            **confusion.counts(whole),
            **confusion.measures(),
            **dict(zip(("calibration_slope", "calibration_intercept"), sums.lines.T, strict=True)),
        }
        results.append(result)
    warn(notes)
    columns = {name: np.column_stack([result[name] for result in results]).ravel() for name in results[0]}
    groups = np.arange(len(columns["score"])) // len(results)
    return scored.table(columns | {"score": columns["score"].tolist()}, groups)


@dataclass(frozen=True)
class _Sums:
    """Sums over a ranking, with one row per group. The sums of separate score ranges add up."""

    order: Floats  # the first four columns of `kernels.order_sums`
    gap: Floats  # the KS statistic, which is the last column
    flagged: Floats  # by class: the weight at the threshold or above
    certain: Floats  # by class: the weight that is given a probability of 0
    losses: Floats  # by class and loss; NaN if any score is outside [0, 1]
    lines: Floats  # the calibration slope and intercept


def _ranking_sums(ranges: Ranges, threshold: float) -> _Sums:
    count = len(ranges.totals)
    total = _Sums(*(np.zeros((count, *shape)) for shape in ((4,), (), (2,), (2,), (2, 2), (2,))))
    unfinished: dict[int, CalibrationPoints] = {}
    for groups, sums, points in ranges.parts.collect(lambda part: _range_sums(part, threshold)):
        for name in ("order", "flagged", "certain", "losses"):
            getattr(total, name)[groups] += getattr(sums, name)
        total.gap[groups], total.lines[groups] = np.maximum(total.gap[groups], sums.gap), sums.lines
        for group, each in points.items():
            unfinished[group] = unfinished[group] + each if group in unfinished else each
    if np.isnan(total.losses).any():
        total.losses[:] = total.lines[:] = np.nan
    else:
        for group, each in unfinished.items():
            total.lines[group] = each.lines(ranges.class_weights)
    return total


def _range_sums(part: Range, threshold: float) -> tuple[slice, _Sums, dict[int, CalibrationPoints]]:
    """Returns a range's groups, its sums, and the calibration points of groups that continue in another range."""
    ranking, pieces = part.ranking, _pieces(part.ranking)
    arrays, count, tasks = ranking.arrays, ranking.group_count, pieces.tasks()
    others_worth = float(ranking.class_weights[OTHERS] / ranking.class_weights[EVENTS])
    order_sums = partial(kernels.order_sums, *arrays, part.ahead, part.totals, others_worth)
    order = np.vstack(run_all(lambda task: order_sums(*task), tasks))
    from_zero = _weight_from(ranking, 0)
    at_zero = from_zero - _weight_from(ranking, 0, inclusive=False)
    certain = np.column_stack([_weight_from(ranking, 1)[:, OTHERS], at_zero[:, EVENTS]])
    losses, lines, points = np.full((count, 2, 2), np.nan), np.full((count, 2), np.nan), {}
    if not (_weight_from(ranking, 1, inclusive=False).any() or (from_zero < ranking.seen).any()):
        losses = pieces.by_group(np.vstack(run_all(lambda task: kernels.loss_sums(*arrays, *task), tasks)))
        shared = [each for each in {0, count - 1} if not np.allclose(ranking.seen[each], part.totals[each], 1e-12, 0)]
        points = {part.first_group + each: calibration_points(ranking, slice(each, each + 1)) for each in shared}
        lines = calibration(ranking) if len(shared) < count else lines
    gap, flagged = pieces.by_group(order[:, 4], np.maximum), _weight_from(ranking, threshold)
    groups = slice(part.first_group, part.first_group + count)
    return groups, _Sums(pieces.by_group(order[:, :4]), gap, flagged, certain, losses, lines), points


def _weight_from(ranking: Ranking, score: float, inclusive: bool = True) -> Floats:
    """The weight of the rows that score at least `score`, by group and class."""
    count = ranking.group_count
    return ranking.locate(np.arange(count), np.full(count, float(score)), inclusive=inclusive)[1]


@dataclass(frozen=True)
class _Pieces:
    """Score ranges within groups, for threads to sum. `lows` and `highs` are places in each class's run."""

    groups: Ints
    lows: Ints
    highs: Ints

    def tasks(self) -> list[tuple[Ints, Ints, Ints]]:
        rows = np.cumsum((self.highs - self.lows).sum(axis=1))
        edges = np.flatnonzero(np.diff(rows // _PIECE_ROWS)) + 1
        return list(zip(*(np.split(each, edges) for each in (self.groups, self.lows, self.highs)), strict=True))

    def by_group(self, sums: Floats, combine: np.ufunc = np.add) -> Floats:
        return combine.reduceat(sums, np.flatnonzero(np.diff(self.groups, prepend=-1)))


def _pieces(ranking: Ranking) -> _Pieces:
    every = np.arange(_PIECE_ROWS, len(ranking.keys), _PIECE_ROWS)
    groups = np.append(np.arange(ranking.group_count), (np.searchsorted(ranking.bounds, every, "right") - 1) // 2)
    keys = np.append(np.full(ranking.group_count, -np.inf), ranking.keys[every])
    order = np.lexsort((keys, groups))
    groups, keys = groups[order], keys[order]
    ends = np.where(np.diff(groups, append=-1) == 0, np.roll(keys, -1), np.inf)
    return _Pieces(groups, *(ranking.locate(groups, -each, inclusive=False)[0] for each in (keys, ends)))
