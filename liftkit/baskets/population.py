"""The baskets that share one set of denominators: all of them, or one group's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liftkit.baskets.chance import Chance
from liftkit.baskets.encoding import Encoding, Rows, encode, item_counts, ranked
from liftkit.baskets.holding import Holding
from liftkit.baskets.items import Items
from liftkit.data.values.labels import Labels
from liftkit.errors import LimitError
from liftkit.runtime.arrays import Flags, Floats, Ints
from liftkit.runtime.limits import MAX_BASKETS
from liftkit.runtime.parts import Parts


@dataclass(frozen=True)
class _Totals:
    codes: Ints
    counts: Ints
    amounts: Floats | None
    by_size: Ints
    repeats: int

    @staticmethod
    def of(shard: Encoding) -> "_Totals":
        amounts = (
            None if shard.amounts is None else np.bincount(shard.items, shard.amounts, len(shard.codes)).astype(float)
        )
        return _Totals(shard.codes, shard.counts, amounts, np.bincount(shard.sizes), shard.repeats)

    def __add__(self, other: "_Totals") -> "_Totals":
        amounts = None if self.amounts is None or other.amounts is None else self.amounts + other.amounts
        width = max(len(self.by_size), len(other.by_size))
        by_size = np.add(*(np.pad(each.by_size, (0, width - len(each.by_size))) for each in (self, other)))
        return _Totals(self.codes, self.counts + other.counts, amounts, by_size, self.repeats + other.repeats)


class Population:
    def __init__(self, rows: Parts[Rows], shard_count: int, labels: Labels, hidden: Flags | None = None) -> None:
        """Each of the `shard_count` parts holds whole baskets."""
        unseen = np.zeros(len(labels.values), bool) if hidden is None else hidden
        codes = ranked(rows.total(lambda own: item_counts(own, unseen)), unseen) if shard_count > 1 else None
        shards = rows.map(lambda own: encode(own, unseen, codes))
        # Small groups are encoded anew for each query, so that thousands of them need no file each.
        self.shards, self.shard_count = shards.kept() if shard_count > 1 else shards, shard_count
        totals = self.shards.total(_Totals.of)
        self.items = Items(labels, totals.codes, totals.counts, totals.amounts, totals.by_size)
        self.n_baskets, self.repeats = self.items.n_baskets, totals.repeats
        if self.n_baskets > MAX_BASKETS:
            raise LimitError(
                f"That is {self.n_baskets:,} baskets, past the limit of {MAX_BASKETS:,}. Split them with by=."
            )

    def derived(self, rows: Callable[[Encoding], Rows], labels: Labels, hidden: Flags | None = None) -> "Population":
        return Population(self.shards.map(rows), self.shard_count, labels, hidden)

    @cached_property
    def holding(self) -> Holding:
        return Holding(self.items, self.shards)

    @cached_property
    def chance(self) -> Chance:
        return Chance(self.items)

    @cached_property
    def lines_ahead(self) -> Floats:
        """By rank: over the item's baskets, how many lines hold a commoner one."""

        def count(shard: Encoding) -> Floats:
            places = np.arange(len(shard.items)) - np.repeat(shard.starts[:-1], shard.sizes)
            return np.bincount(shard.items, places, len(shard.codes)).astype(np.float64)

        return self.shards.total(count)

    def possible_rules(self, length: int, consequent_length: int) -> int:
        """A pair's two directions are one test."""
        return math.comb(len(self.items.codes), length) * (math.comb(length, consequent_length) if length > 2 else 1)

    def least_count(self, min_support: float | None, min_count: int | None) -> int:
        """The fewest baskets that meet both thresholds."""
        least = 1
        if min_support is not None:
            # 0.28 * 25 is above 7 in floating point, but 7 / 25 is 0.28.
            least = max(math.ceil(min_support * self.n_baskets) - 1, 1)
            while least / self.n_baskets < min_support:
                least += 1
        return min(max(least, int(min_count or 1)), self.n_baskets + 1)
