"""`gains`: the decile table of response rate, lift and capture by depth of file, and its intervals."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from liftkit.engine.arrays import Array, Floats, Ints, ratio
from liftkit.engine.spill import spill_scope
from liftkit.io.source import Data
from liftkit.metrics.clusters import Dependence
from liftkit.metrics.inputs import Column, Roles, ScoredData, read_scored
from liftkit.metrics.ranking.condense import rank_and_cut
from liftkit.metrics.ranking.cuts import (
    Cuts,
    amounts_above,
    bin_edges,
    check_size,
    cut,
    depths_at,
    group_sizes,
    score_sums,
    scores_after,
)
from liftkit.metrics.ranking.sort import EVENTS, OTHERS, Ranking
from liftkit.notes import warn
from liftkit.stats.intervals import wilson, with_interval
from liftkit.validation import check_amount, check_level, is_number

_OUTCOME = np.array([0.0, 1.0])


@spill_scope()
def gains(
    data: Data = None,
    outcome: Column = None,
    score: Column = None,
    *,
    bins: int | Sequence[float] = 10,
    by: Column = None,
    weight: Column = None,
    value: Column = None,
    positive: object = None,
    base_rate: float | None = None,
    customer: Column = "auto",
    level: float = 0.95,
) -> pl.DataFrame:
    """How many of the events do the best-scored rows hold? Gives one row per bin, highest scores first.

    `bins` is a count of equal bins or a list of depths, such as `[0.01, 0.05, 0.2]`; a last bin takes the rest.
    Rows tied across a cut are shared in proportion, so `n` and `events` may be fractional.

    Columns: `bin`, `depth`, `score_min`, `score_max`, `mean_score`; the bin's own `n`, `events`, `rate` and `lift`;
    `cum_n`, `cum_events`, `cum_rate`, `cum_lift`, `capture` and `ks` down to its depth. Rates and lifts have
    `_low` and `_high` beside them. `value`, a column such as spend or one number for every event, adds `value`,
    `mean_value`, `value_lift`, `cum_value`, `cum_value_lift` and `value_capture`. Intervals allow for a `customer`
    who has several rows.

        lk.gains(scored, "bought", "score", by="region")
    """
    check_level(level)
    edges = bin_edges(bins)
    if is_number(value):
        check_amount("value", value, "a column, or what one event is worth")
    amount = None if is_number(value) else value
    roles = Roles(outcome, score, by, weight, amount, customer)
    scored = read_scored(data, roles, positive, base_rate, may_stream=True)
    groups = scored.groups.keys.height if scored.groups else 1
    check_size(groups * (len(edges) - 1))
    ranking, cuts = rank_and_cut(scored.parts(), edges, lambda sizes: _window_depths(sizes, edges, scored.unit))
    columns = _columns(scored, ranking, cuts, edges, level)
    if amount is not None:
        columns |= _value_columns(amounts_above(scored.with_amounts(), cuts)[:, 1:, 0] @ ranking.class_weights, columns)
    elif value is not None:
        columns |= _value_columns(value * columns["cum_events"], columns)
    warn(scored.notes)
    shape = groups, len(edges) - 1
    flat = {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()}
    return scored.table(flat, np.repeat(np.arange(groups), shape[1]))


def _window_depths(sizes: Floats, edges: Floats, unit: float) -> Floats:
    """The depths on both sides of each cut, between which `_rates_at` measures the event rate."""
    depths = depths_at(sizes, edges)
    reach = _window_radius(sizes, depths, unit)
    return np.hstack([depths - reach, depths + reach])


def _value_columns(so_far: Floats, counts: dict[str, Array]) -> dict[str, Array]:
    own, total = np.diff(so_far, axis=1, prepend=0), np.maximum(so_far[:, -1:], 0)  # a share of a loss would flip signs
    overall = total / counts["cum_n"][:, -1:]
    return {
        "value": own,
        "mean_value": own / counts["n"],
        "value_lift": ratio(own / counts["n"], overall),
        "cum_value": so_far,
        "cum_value_lift": ratio(so_far / counts["cum_n"], overall),
        "value_capture": ratio(so_far, total),
    }


def _columns(scored: ScoredData, ranking: Ranking, cuts: Cuts, edges: Floats, level: float) -> dict[str, Array]:
    rates = _rates_at(ranking, cuts, scored.unit)
    numbers = np.arange(1, len(edges))
    own = _Bins(ranking, cuts, rates, numbers - 1, numbers, scored.dependence)
    so_far = _Bins(ranking, cuts, rates, numbers * 0, numbers, scored.dependence)
    score_min, score_max = cuts.scores[:, 1:], scores_after(ranking, cuts.depths[:, :-1])

    columns: dict[str, Array] = {
        "bin": numbers,
        "depth": edges[1:] / edges[-1],
        "score_min": score_min,
        "score_max": score_max,
        "mean_score": np.clip(score_sums(ranking, cuts) / own.n, score_min, score_max),
    }
    for prefix, part in (("", own), ("cum_", so_far)):
        columns |= {f"{prefix}n": part.n, f"{prefix}events": part.events}
        columns |= with_interval(f"{prefix}rate", part.rate, *part.rate_interval(level))
        columns |= with_interval(f"{prefix}lift", part.lift, *part.lift_interval(level))
    others_share = ratio(cuts.above[:, 1:, OTHERS], ranking.seen[:, OTHERS, None])
    return columns | {"capture": so_far.capture, "ks": so_far.capture - others_share}


def _window_radius(sizes: Floats, depths: Floats, unit: float) -> Floats:
    """How far on each side of a cut its event rate is measured. `unit` is the weight of one observation."""
    return np.asarray(np.minimum(unit * (sizes / unit) ** (2 / 3), np.minimum(depths, sizes - depths)) / 2)


def _rates_at(ranking: Ranking, cuts: Cuts, unit: float) -> Floats:
    """The event rate at each cut. It is the rate within a wide tie across the cut, or else that of the nearby rows."""
    reach, weights = _window_radius(group_sizes(ranking), cuts.depths, unit), ranking.class_weights
    nearby = (cut(ranking, cuts.depths + reach).above - cut(ranking, cuts.depths - reach).above) * weights
    tied = cuts.tied * weights
    rows = np.where(((tied.sum(-1) >= reach) & (cuts.share < 1))[..., None], tied, nearby)
    return np.nan_to_num(ratio(rows[..., EVENTS], rows.sum(-1)))


class _Bins:
    """The rows between the cuts numbered `upper` and `lower`, with intervals for their rate and lift.

    A bin's edges and the overall rate come from the same rows as its events, so a binomial interval is too wide for
    deep bins. We use the variance of each row's influence on the estimate. Let u and v be a row's shares above the
    upper and lower cut, r and s the event rates at those cuts, and c the bin's share of all events. A row with outcome
    y moves the bin's events by m = (y - s) v - (y - r) u, and moves c by (m - c y) / all events. Where customers repeat
    or weights are sampling weights, the same influences give the design effect.
    """

    def __init__(
        self, ranking: Ranking, cuts: Cuts, rates: Floats, upper: Ints, lower: Ints, dependence: Dependence | None
    ) -> None:
        self._ranking, self._cuts, self._edges, self._dependence = ranking, cuts, (upper, lower), dependence
        above, share = cuts.above, cuts.share[..., None]
        self._u, self._v = above[:, upper], above[:, lower]
        squares = cuts.better + share**2 * cuts.tied
        self._uu, self._vv = squares[:, upper], squares[:, lower]
        in_one_tie = (cuts.scores[:, upper] == cuts.scores[:, lower])[..., None]
        self._uv = self._u - in_one_tie * cuts.tied[:, upper] * share[:, upper] * (1 - share[:, lower])
        self._at_upper, self._at_lower = _OUTCOME - rates[:, upper, None], _OUTCOME - rates[:, lower, None]

        self.n = cuts.depths[:, lower] - cuts.depths[:, upper]
        events_seen = np.maximum((self._v - self._u)[..., EVENTS], 0)
        self.events = np.minimum(events_seen * ranking.class_weights[EVENTS], self.n)
        self.rate = self.events / self.n
        self.capture = ratio(events_seen, ranking.seen[:, EVENTS, None])
        self._depth = self.n / group_sizes(ranking)
        self.lift = self.capture / self._depth

    def rate_interval(self, level: float) -> tuple[Floats, Floats]:
        variance = self._variance(np.zeros_like(self.n)) / self.n**2
        # At a rate of 0 or 1, the number of trials is counted in rows of the class that is absent.
        seen = self.n / self._ranking.class_weights[(self.rate < 0.5).astype(int)]
        trials = _effective_trials(self.rate, variance, seen) / self._design_effects(np.zeros_like(self.n))
        return wilson(self.rate, trials, level)

    def lift_interval(self, level: float) -> tuple[Floats, Floats]:
        events_seen = self._ranking.seen[:, EVENTS, None]
        variance = ratio(self._variance(self.capture), (events_seen * self._ranking.class_weights[EVENTS]) ** 2)
        trials = _effective_trials(self.capture, variance, np.where(events_seen > 0, events_seen, np.nan))
        trials /= self._design_effects(np.nan_to_num(self.capture))
        low, high = wilson(self.capture, np.where(self._depth < 1, trials, np.inf), level)
        return low / self._depth, high / self._depth

    def _design_effects(self, capture: Floats) -> Floats | float:
        if self._dependence is None:
            return 1.0
        design, rows = self._dependence.design, self._dependence.sample.rows
        groups, classes = design.groups, rows.events.astype(np.intp)

        def influence(place: int) -> Floats:
            u, v = (self._cuts.shares_above(edge[place], rows.scores, groups) for edge in self._edges)
            upper, lower = (each[groups, place, classes] for each in (self._at_upper, self._at_lower))
            moved = (lower * v - upper * u - capture[groups, place] * classes) * self._ranking.class_weights[classes]
            return design.centre(moved, None if self._ranking.base_rate is None else classes)

        return design.effects(influence, self.n.shape[1])

    def _variance(self, capture: Floats) -> Floats:
        seen, weights = self._ranking.seen[:, None], self._ranking.class_weights
        upper, lower, shift = self._at_upper, self._at_lower, capture[..., None] * _OUTCOME
        moved = lower * self._v - upper * self._u
        total = moved - shift * seen
        squares = lower**2 * self._vv + upper**2 * self._uu - 2 * lower * upper * self._uv
        squares += shift * (shift * seen - 2 * moved)
        if self._ranking.base_rate is None:
            variance = squares.sum(-1) - total.sum(-1) ** 2 / seen.sum(-1)
        else:  # `base_rate` fixes the mix of classes, so each class is a separate sample
            variance = (weights**2 * (squares - np.nan_to_num(ratio(total**2, seen)))).sum(-1)
        return np.asarray(np.maximum(variance, 0.0))


def _effective_trials(share: Floats, variance: Floats, at_an_end: Floats) -> Floats:
    """How many binomial trials would give this variance."""
    spread = share * (1 - share)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(spread > 1e-12, spread / variance, at_an_end)
