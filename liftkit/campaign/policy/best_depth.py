"""Chooses the best depth from a noisy profit curve, and estimates how much that choice overstates the profit."""

from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.stats.intervals import z_value

_INDEPENDENT_DEPTHS = 25  # any number of nested depths gives fewer false findings than this many independent ones
_SPLITS = 1000
_NOISE = 0.5  # as if four fifths of the rows chose the depth, and the last fifth measured it


def strict_level(level: float, depths: int) -> float:
    """The level at which intervals hold at every depth at once."""
    return 1 - (1 - level) / min(depths, _INDEPENDENT_DEPTHS)


@dataclass(frozen=True)
class ProfitCurve:
    """Profit by depth, from nobody to everyone. A trial also has `strict_low`, the lower end at `strict_level`."""

    profit: Floats
    low: Floats
    high: Floats
    strict_low: Floats | None
    level: float

    def best(self, is_affordable: Flags) -> int:
        places = self._places(is_affordable)
        return int(places[self._choose(self.profit[None, places], places)[0]])

    def _places(self, is_affordable: Flags) -> Ints:
        return np.flatnonzero(is_affordable & ~np.isnan(self.profit))

    def _choose(self, curves: Floats, places: Ints) -> Ints:
        """Pick each curve's best depth. A trial's must be shown to pay, since noise alone flatters some depth."""
        if self.strict_low is not None:
            clears, clears_strictly = (curves > (self.profit - low)[places] for low in (self.low, self.strict_low))
            # The deepest list was fixed beforehand, so it needs no stricter test.
            is_shown = clears[:, -1:] | clears_strictly.any(axis=1, keepdims=True)
            curves = np.where(is_shown & clears, curves, 0)
        return np.asarray(np.argmax(curves, axis=1))

    def optimism(self, best: int, is_affordable: Flags) -> float:
        """How far the profit at `best` overstates what a depth that is chosen this way goes on to earn.

        The depth is chosen on one part of the evidence and measured on the rest, many times over. We make the two
        independent parts without rereading the rows: noise with the curve's own variance is added to one copy of the
        curve and subtracted from another.
        """
        places = self._places(is_affordable)
        places = np.union1d(places[:: len(places) // _SPLITS + 1], [best, places[-1]])
        errors = np.nan_to_num(self.high - self.low)[places] / 2 / z_value(self.level)
        steps = np.random.RandomState(0).standard_normal((_SPLITS // 2, len(places)))
        noise = np.cumsum(np.vstack([steps, -steps]) * np.sqrt(np.diff(np.maximum.accumulate(errors**2), prepend=0)), 1)
        chosen = self._choose(self.profit[places] + _NOISE * noise, places)
        measured = self.profit[places][chosen] - noise[np.arange(_SPLITS), chosen] / _NOISE
        return max(float(self.profit[best] - measured[chosen > 0].mean()), 0.0) if best and chosen.any() else 0.0
