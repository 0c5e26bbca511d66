"""Whether an alert's figure has moved beyond chance. The limits are wide, because alerts are tested every period."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, median

from liftkit.reporting.periods import Unit
from liftkit.stats.intervals import z_value

_FALSE_ALARMS_A_YEAR = 0.05
_PERIODS_A_YEAR = {"day": 365, "week": 52, "month": 12}
_LEAST_CHANGES = 6  # fewer earlier changes than this do not show a figure's usual variation
_DEVIATIONS = 3


@dataclass(frozen=True)
class Proportion:
    """A share and its effective sample size. The share is known exactly if `trials` is infinite."""

    share: float
    trials: float = math.inf

    @staticmethod
    def pooled(parts: Sequence["Proportion"]) -> "Proportion":
        trials = sum(each.trials for each in parts)
        return Proportion(sum(each.share * each.trials for each in parts) / trials, trials)

    def is_clearly_below(self, other: "Proportion", unit: Unit, *, sides: int = 1) -> bool:
        """A z-test that gives a false alarm in 1 year of 20. `sides` is 2 if the caller also watches for a rise."""
        known = [each for each in (self, other) if math.isinf(each.trials)]
        share = min((known[0] if known else Proportion.pooled([self, other])).share, 1)
        error = math.sqrt(share * (1 - share) * (1 / self.trials + 1 / other.trials))
        return is_clear_gap(other.share - self.share, error, unit, sides)


def is_clear_gap(gap: float, error: float, unit: Unit, sides: int) -> bool:
    return gap > error * NormalDist().inv_cdf(1 - _FALSE_ALARMS_A_YEAR / (sides * _PERIODS_A_YEAR[unit]))


def is_unusual(ratio: float, earlier: Sequence[float]) -> bool:
    """Whether a ratio to the baseline is far outside the earlier ratios. With too few of them, the answer is yes."""
    sizes = [abs(math.log(each)) for each in earlier if each > 0]
    if len(sizes) < _LEAST_CHANGES or ratio == 0:
        return True
    return abs(math.log(ratio)) > _DEVIATIONS * median(sizes) / z_value(0.5)
