"""The baskets that share one set of denominators: all of them, or one group's."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.association.incidence import Encoding, Rows, encode, item_counts, ranked
from liftkit.association.item_totals import Items
from liftkit.association.rules.null_model import NullModel
from liftkit.association.support import SupportCounter
from liftkit.columns.labels import Labels
from liftkit.engine.arrays import Flags, Floats, Ints, ratio
from liftkit.engine.partitions import Partitioned
from liftkit.errors import LimitError
from liftkit.limits import MAX_BASKETS


@dataclass(frozen=True)
class _Totals:
    codes: Ints
    counts: Ints
    amounts: Floats | None
    by_size: Ints
    repeats: int
    visits: Ints  # how many customers have so many baskets

    @staticmethod
    def of(shard: Encoding) -> "_Totals":
        amounts = (
            None if shard.amounts is None else np.bincount(shard.items, shard.amounts, len(shard.codes)).astype(float)
        )
        visits = (
            np.array([0, shard.n_baskets]) if shard.comes_back is None else np.bincount(np.bincount(shard.owners)[1:])
        )
        return _Totals(shard.codes, shard.counts, amounts, np.bincount(shard.sizes), shard.repeats, visits)

    def __add__(self, other: "_Totals") -> "_Totals":
        amounts = None if self.amounts is None or other.amounts is None else self.amounts + other.amounts
        by_size, visits = _added(self.by_size, other.by_size), _added(self.visits, other.visits)
        return _Totals(self.codes, self.counts + other.counts, amounts, by_size, self.repeats + other.repeats, visits)


def _added(first: Ints, second: Ints) -> Ints:
    width = max(len(first), len(second))
    return np.pad(first, (0, width - len(first))) + np.pad(second, (0, width - len(second)))


@dataclass(frozen=True)
class Concentration:
    """Chances, for lines or pairs of lines that are drawn at random."""

    same_basket: float  # that two lines are in one basket
    same_customer: float  # that two lines are in different baskets of one customer
    same_customer_for_pairs: float  # the same, for two pairs


class Transactions:
    def __init__(
        self,
        rows: Partitioned[Rows],
        shard_count: int,
        labels: Labels,
        hidden: Flags | None = None,
        refunds: pl.DataFrame | None = None,
    ) -> None:
        """Each of the `shard_count` parts holds whole customers. `refunds` are shared among their item's lines."""
        unseen = np.zeros(len(labels.values), bool) if hidden is None else hidden
        codes = ranked(rows.reduce(lambda own: item_counts(own, unseen)), unseen) if shard_count > 1 else None
        shards = rows.map(lambda own: encode(own, unseen, codes))
        # Small groups are encoded anew for each query, so that thousands of them need no file each.
        self.shards, self.shard_count = shards.cache() if shard_count > 1 else shards, shard_count
        totals = self.shards.reduce(_Totals.of)
        amounts = totals.amounts
        if refunds is not None and amounts is not None:
            amounts = amounts - np.bincount(refunds["item"], refunds["amount"], len(labels.values))[totals.codes]
            shares = np.nan_to_num(ratio(amounts, np.asarray(totals.amounts)), nan=1)
            self.shards = self.shards.map(lambda own: replace(own, amounts=np.asarray(own.amounts) * shares[own.items]))
        self.items = Items(labels, totals.codes, totals.counts, amounts, totals.by_size)
        self.n_baskets, self.repeats, self.visits = self.items.n_baskets, totals.repeats, totals.visits
        if self.n_baskets > MAX_BASKETS:
            raise LimitError(
                f"That is {self.n_baskets:,} baskets, past the limit of {MAX_BASKETS:,}. Split them with by=."
            )

    def derived(self, rows: Callable[[Encoding], Rows], labels: Labels, hidden: Flags | None = None) -> "Transactions":
        return Transactions(self.shards.map(rows), self.shard_count, labels, hidden)

    @cached_property
    def holding(self) -> SupportCounter:
        return SupportCounter(self.items, self.shards)

    @cached_property
    def chance(self) -> NullModel:
        return NullModel(self.items)

    @property
    def has_regulars(self) -> bool:
        return len(self.visits) > 2

    @cached_property
    def concentration(self) -> Concentration:
        def sums(shard: Encoding) -> Floats:
            sizes = shard.sizes.astype(np.float64)
            both = sizes, sizes * (sizes - 1)
            return np.array([[each.sum(), (np.bincount(shard.owners, each) ** 2).sum() - each @ each] for each in both])

        (lines, same_lines), (pairs, same_pairs) = np.maximum(self.shards.reduce(sums), 1e-9)
        return Concentration(pairs / lines**2, same_lines / lines**2, same_pairs / pairs**2)

    @cached_property
    def lines_ahead(self) -> Floats:
        """By rank: over the item's baskets, how many lines hold a commoner one."""

        def count(shard: Encoding) -> Floats:
            places = np.arange(len(shard.items)) - np.repeat(shard.starts[:-1], shard.sizes)
            return np.bincount(shard.items, places, len(shard.codes)).astype(np.float64)

        return self.shards.reduce(count)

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
