"""Intervals for the rate and the lift between two cuts of a ranking.

A bin's edges and the overall rate come from the same rows as its events, so a binomial interval is too wide for
deep bins. The variance here is that of each row's influence on the estimate. With u and v a row's shares above the
upper and lower cut, r and s the event rates at those cuts, and c the bin's share of all events, a row with
outcome y moves the bin's events by (y - s) v - (y - r) u, and moves c, times all events, by that less c y.
Where customers repeat or weights are sampling weights, the same influences give the design effect.
"""

import numpy as np

from liftkit.engine.arrays import Floats, Ints, ratio
from liftkit.metrics.clusters import Dependence
from liftkit.metrics.ranking.cuts import Cuts, cut, group_sizes
from liftkit.metrics.ranking.sort import EVENTS, Ranking
from liftkit.stats.intervals import wilson

_OUTCOME = np.array([0.0, 1.0])


def reach_around(sizes: Floats, depths: Floats, unit: float) -> Floats:
    """How far on each side of a cut its event rate is taken. `unit` is the weight of one observation."""
    return np.asarray(np.minimum(unit * (sizes / unit) ** (2 / 3), np.minimum(depths, sizes - depths)) / 2)


def rates_at(ranking: Ranking, cuts: Cuts, unit: float) -> Floats:
    """The event rate at each cut: that of a wide tie across it, or else that of the rows on both sides."""
    reach, weights = reach_around(group_sizes(ranking), cuts.depths, unit), ranking.class_weights
    nearby = (cut(ranking, cuts.depths + reach).above - cut(ranking, cuts.depths - reach).above) * weights
    tied = cuts.tied * weights
    rows = np.where(((tied.sum(-1) >= reach) & (cuts.share < 1))[..., None], tied, nearby)
    return np.nan_to_num(ratio(rows[..., EVENTS], rows.sum(-1)))


class Bins:
    """The rows between the cuts numbered `upper` and `lower`."""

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
        # With no event, or nothing else, the doubt is about the class that is absent.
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
            return design.centred(moved, None if self._ranking.base_rate is None else classes)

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
        else:  # the mix of classes is given, so each is a sample of its own
            variance = (weights**2 * (squares - np.nan_to_num(ratio(total**2, seen)))).sum(-1)
        return np.asarray(np.maximum(variance, 0.0))


def _effective_trials(share: Floats, variance: Floats, at_an_end: Floats) -> Floats:
    """How many binomial trials would give this variance."""
    spread = share * (1 - share)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(spread > 1e-12, spread / variance, at_an_end)
