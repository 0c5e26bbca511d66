"""What a rule's counts say, each measure defined once."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liftkit.runtime.arrays import Array, Floats, Ints
from liftkit.stats.intervals import z_value

COLUMNS = ("count", "antecedent_count", "consequent_count", "support", "confidence", "lift", "lift_low", "lift_high")
SORT_KEYS = ("lift", "lift_low", "confidence", "support", "count")


@dataclass(frozen=True)
class Measures:
    """Of rules A -> B, from the baskets with both, with A and with B. Each is computed when first asked for.

    Counts are floats: they are exact, their products cannot wrap, and a ratio of them is correctly rounded. That
    makes `7 / 25 >= 0.28` true, which is how thresholds come out as they would on integers.
    """

    both: Floats
    with_a: Floats
    with_b: Floats
    n_baskets: int
    level: float

    def columns(self) -> dict[str, Array]:
        with np.errstate(divide="ignore", invalid="ignore"):
            return {name: getattr(self, name) for name in COLUMNS}

    @property
    def count(self) -> Ints:
        return self.both.astype(np.int64)

    @property
    def antecedent_count(self) -> Ints:
        return self.with_a.astype(np.int64)

    @property
    def consequent_count(self) -> Ints:
        return self.with_b.astype(np.int64)

    @property
    def support(self) -> Floats:
        return self.both / self.n_baskets

    @property
    def confidence(self) -> Floats:
        return self.both / self.with_a

    @cached_property
    def lift(self) -> Floats:
        return self.both * self.n_baskets / (self.with_a * self.with_b)

    @cached_property
    def _lift_factor(self) -> Floats:
        """The interval is normal in log lift, with the delta method's variance."""
        variance = 1 / self.both - 1 / self.n_baskets
        variance -= (self.with_a + self.with_b - 2 * self.both) / (self.with_a * self.with_b)
        return np.exp(z_value(self.level) * np.sqrt(np.maximum(variance, 0)))

    @property
    def lift_low(self) -> Floats:
        return self.lift / self._lift_factor

    @property
    def lift_high(self) -> Floats:
        high = self.lift * self._lift_factor
        if not self.both.all():  # Poisson's upper limit for a count of zero
            never = (self.both == 0) & (self.with_a * self.with_b > 0)
            high[never] = -math.log((1 - self.level) / 2) * self.n_baskets / (self.with_a * self.with_b)[never]
        return high
