"""The baskets that share one set of denominators: all of them, or one group's."""

import math
from functools import cached_property

from liftkit.baskets.chance import Chance
from liftkit.baskets.encoding import Encoding
from liftkit.baskets.holding import Holding


class Population:
    def __init__(self, encoding: Encoding) -> None:
        self.encoding, self.n_baskets = encoding, encoding.n_baskets
        self.holding = Holding(encoding)

    @cached_property
    def chance(self) -> Chance:
        return Chance(self.encoding)

    def possible_rules(self, length: int, consequent_length: int) -> int:
        """A pair's two directions are one test."""
        return math.comb(len(self.encoding.codes), length) * (math.comb(length, consequent_length) if length > 2 else 1)

    def least_count(self, min_support: float | None, min_count: int | None) -> int:
        """The fewest baskets that meet both thresholds."""
        least = 1
        if min_support is not None:
            # 0.28 * 25 is above 7 in floating point, but 7 / 25 is 0.28.
            least = max(math.ceil(min_support * self.n_baskets) - 1, 1)
            while least / self.n_baskets < min_support:
                least += 1
        return min(max(least, int(min_count or 1)), self.n_baskets + 1)
