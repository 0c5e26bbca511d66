"""`evaluate`: how good a score is, in one row."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.data.sources import Data
from liftkit.errors import DataError, warn
from liftkit.evaluation import walks
from liftkit.evaluation.calibration import CALIBRATION, calibration
from liftkit.evaluation.confusion import Confusion, as_count
from liftkit.evaluation.inputs import Column, read_scored
from liftkit.evaluation.ranking import EVENTS, OTHERS, Ranking, rank
from liftkit.runtime.arrays import Array, Floats, Ints, ratio
from liftkit.runtime.threads import run_all
from liftkit.stats.checks import check_level, is_number
from liftkit.stats.intervals import z_value

_PIECE_ROWS = 2**18
_LOSSES = ("brier", "log_loss")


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
    level: float = 0.95,
) -> pl.DataFrame:
    """How well does a score tell events from the rest? A row for each score named, within each group.

    Columns: `score`, `n`, `events`; `auc` with DeLong's interval, `gini`, `average_precision` and `ks`; `brier` and
    `log_loss`; predicting an event where `score >= threshold`, `tp`, `fp`, `fn`, `tn`, `accuracy`, `precision`,
    `recall`, `specificity`, `f1` and `mcc`; and `calibration_slope` and `calibration_intercept`. Those two and the
    losses are null for scores outside [0, 1].

        lk.evaluate(scored, "bought", ["score", "old_score"], threshold=0.2)
    """
    check_level(level)
    if not is_number(threshold) or math.isnan(threshold):
        raise DataError(f"threshold must be a number on the score's scale; got {threshold!r}.")
    scored = read_scored(data, outcome, score, by, weight, positive, base_rate)
    results, notes = [], list(scored.notes)
    for column in scored.scores:
        ranking = rank(scored.rows(column))
        # A float32 0.7 is below the float64 0.7, and was not meant to be.
        confusion = _confusion(ranking, float(np.float32(threshold)) if column.dtype == pl.Float32 else threshold)
        pieces = _pieces(ranking)
        whole, are_chances = scored.counts_are_whole, _are_probabilities(ranking)
        undefined = np.full(ranking.group_count, np.nan)
        results.append(
            {
                "score": np.full(ranking.group_count, column.name, object),
                "n": as_count(confusion.events + confusion.others, whole),
                "events": as_count(confusion.events, whole),
                **_order_metrics(ranking, pieces, level),
                **(_losses(ranking, pieces, column.name, notes) if are_chances else dict.fromkeys(_LOSSES, undefined)),
                "threshold": np.full(ranking.group_count, float(threshold)),
                **confusion.counts(whole),
                **confusion.measures(),
                **(calibration(ranking) if are_chances else dict.fromkeys(CALIBRATION, undefined)),
            }
        )
    warn(notes)
    columns = {name: np.column_stack([result[name] for result in results]).ravel() for name in results[0]}
    groups = np.arange(len(columns["score"])) // len(results)
    return scored.table(columns | {"score": columns["score"].tolist()}, groups)


def _weight_from(ranking: Ranking, score: float, inclusive: bool = True) -> Floats:
    """The weight of each group's classes that score at least this."""
    groups = np.arange(ranking.group_count)
    sought = np.full(len(groups), -float(score))
    return walks.locate(ranking.keys, ranking.running, ranking.bounds, groups, sought, inclusive)[1]


def _confusion(ranking: Ranking, threshold: float) -> Confusion:
    flagged, totals = _weight_from(ranking, threshold) * ranking.class_weights, ranking.seen * ranking.class_weights
    return Confusion(flagged[:, EVENTS], flagged[:, OTHERS], totals[:, EVENTS], totals[:, OTHERS])


@dataclass(frozen=True)
class _Pieces:
    """Ranges of score within groups, as places in both classes' runs. Their sums add up to the group's."""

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
    arrays = ranking.keys, ranking.running, ranking.bounds, groups
    return _Pieces(groups, walks.locate(*arrays, keys, False)[0], walks.locate(*arrays, ends, False)[0])


def _order_metrics(ranking: Ranking, pieces: _Pieces, level: float) -> dict[str, Array]:
    others_worth = float(ranking.class_weights[OTHERS] / ranking.class_weights[EVENTS])
    arrays = ranking.keys, ranking.running, ranking.bounds
    sums = np.vstack(run_all(lambda task: walks.order_sums(*arrays, others_worth, *task), pieces.tasks()))
    outranked, event_squares, other_squares, precision = pieces.by_group(sums[:, :4]).T
    others, events = ranking.seen.T

    auc = 1 - ratio(outranked, events * others)
    # DeLong: the variance, within each class, of a row's share of the other class that it is ranked right against.
    variance = ratio(ratio(event_squares, events * others**2) - (1 - auc) ** 2, np.maximum(events - 1, 0))
    variance += ratio(ratio(other_squares, others * events**2) - auc**2, np.maximum(others - 1, 0))
    reach = z_value(level) * np.sqrt(np.maximum(variance, 0))
    return {
        "auc": auc,
        "auc_low": np.maximum(auc - reach, 0),
        "auc_high": np.minimum(auc + reach, 1),
        "gini": 2 * auc - 1,
        "average_precision": ratio(precision, events),
        "ks": np.where(np.isnan(auc), np.nan, pieces.by_group(sums[:, 4], np.maximum)),
    }


def _are_probabilities(ranking: Ranking) -> bool:
    return not (_weight_from(ranking, 1, inclusive=False).any() or (_weight_from(ranking, 0) < ranking.seen).any())


def _losses(ranking: Ranking, pieces: _Pieces, name: str, notes: list[str]) -> dict[str, Array]:
    events_at_zero = (_weight_from(ranking, 0) - _weight_from(ranking, 0, inclusive=False))[:, EVENTS]
    if events_at_zero.any() or _weight_from(ranking, 1)[:, OTHERS].any():
        notes.append(
            f"{name!r} gives some rows' true class a probability of 0. Its log loss would be infinite, "
            f"and counts those as {walks.LEAST_PROBABILITY:.1e}. Calibration leaves out all scores of 0 and 1."
        )
    arrays = ranking.keys, ranking.running, ranking.bounds
    sums = pieces.by_group(np.vstack(run_all(lambda task: walks.loss_sums(*arrays, *task), pieces.tasks())))
    weights = ranking.class_weights
    means = (sums * weights[:, None]).sum(axis=1).T / (ranking.seen * weights).sum(axis=1)
    return dict(zip(_LOSSES, means, strict=True))
