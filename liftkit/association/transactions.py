"""`Transactions` holds the encoded baskets of one group, and `GroupedTransactions` holds those of all groups."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.association.incidence import Incidence, RawBaskets, encode, item_counts, rank_items
from liftkit.association.itemsets import too_many
from liftkit.association.rules.null_model import NullModel
from liftkit.association.support import ItemTotals, SupportCounter
from liftkit.columns.groups import Groups
from liftkit.columns.labels import Labels, as_text
from liftkit.engine.arrays import Flags, Floats, Ints, ratio
from liftkit.engine.fork import check_fork
from liftkit.engine.partitions import Partitioned
from liftkit.errors import LimitError
from liftkit.limits import MAX_BASKETS
from liftkit.messages import Option


@dataclass(frozen=True)
class _ShardTotals:
    codes: Ints
    counts: Ints
    amounts: Floats | None
    by_size: Ints
    repeats: int
    visits: Ints  # entry k is the number of customers with k baskets

    @staticmethod
    def of(shard: Incidence) -> "_ShardTotals":
        amounts, visits = None, np.array([0, shard.n_baskets])
        if shard.amounts is not None:
            amounts = np.bincount(shard.items, shard.amounts, len(shard.codes)).astype(float)
        if shard.is_same_customer is not None:
            visits = np.bincount(np.bincount(shard.owners)[1:])
        return _ShardTotals(shard.codes, shard.counts, amounts, np.bincount(shard.sizes), shard.repeats, visits)

    def __add__(self, other: "_ShardTotals") -> "_ShardTotals":
        amounts = None if self.amounts is None or other.amounts is None else self.amounts + other.amounts
        by_size, visits = _add_padded(self.by_size, other.by_size), _add_padded(self.visits, other.visits)
        counts, repeats = self.counts + other.counts, self.repeats + other.repeats
        return _ShardTotals(self.codes, counts, amounts, by_size, repeats, visits)


def _add_padded(first: Ints, second: Ints) -> Ints:
    width = max(len(first), len(second))
    return np.pad(first, (0, width - len(first))) + np.pad(second, (0, width - len(second)))


class Transactions:
    def __init__(
        self,
        rows: Partitioned[RawBaskets],
        shard_count: int,
        labels: Labels,
        hidden: Flags | None = None,
        refunds: pl.DataFrame | None = None,
    ) -> None:
        """Each of the `shard_count` shards holds whole customers. `refunds` are spread over their item's lines."""
        unseen = np.zeros(len(labels.values), bool) if hidden is None else hidden
        codes = rank_items(rows.reduce(lambda own: item_counts(own, unseen)), unseen) if shard_count > 1 else None
        shards = rows.map(lambda own: encode(own, unseen, codes))
        # Small groups are encoded anew for each query, so that thousands of them need no file each.
        self.shards, self.shard_count = shards.cache() if shard_count > 1 else shards, shard_count
        totals = self.shards.reduce(_ShardTotals.of)
        amounts = totals.amounts
        if refunds is not None and amounts is not None:
            amounts = amounts - np.bincount(refunds["item"], refunds["amount"], len(labels.values))[totals.codes]
            shares = np.nan_to_num(ratio(amounts, np.asarray(totals.amounts)), nan=1)
            self.shards = self.shards.map(lambda own: replace(own, amounts=np.asarray(own.amounts) * shares[own.items]))
        self.items = ItemTotals(labels, totals.codes, totals.counts, amounts, totals.by_size)
        self.n_baskets, self.repeats, self.visits = self.items.n_baskets, totals.repeats, totals.visits
        if self.n_baskets > MAX_BASKETS:
            fault = f"That is {self.n_baskets:,} baskets, past the limit of {MAX_BASKETS:,}."
            raise LimitError(fault, " Split them with ", Option("by", ...), ".")

    @cached_property
    def counter(self) -> SupportCounter:
        return SupportCounter(self.items, self.shards)

    @cached_property
    def null_model(self) -> NullModel:
        return NullModel(self.items)

    @property
    def has_repeat_customers(self) -> bool:
        return len(self.visits) > 2

    @cached_property
    def concentration(self) -> tuple[float, float, float]:
        """Three probabilities, for lines drawn at random.

        They are that two lines share a basket, that they are in different baskets of one customer, and that two pairs
        of lines are in different baskets of one customer.
        """

        def sums(shard: Incidence) -> Floats:
            sizes = shard.sizes.astype(np.float64)
            both = sizes, sizes * (sizes - 1)
            return np.array([[each.sum(), (np.bincount(shard.owners, each) ** 2).sum() - each @ each] for each in both])

        (lines, same_lines), (pairs, same_pairs) = np.maximum(self.shards.reduce(sums), 1e-9)
        return pairs / lines**2, same_lines / lines**2, same_pairs / pairs**2

    @cached_property
    def lines_ahead(self) -> Floats:
        """For each item by rank, the number of lines in its baskets that hold a commoner item."""

        def count(shard: Incidence) -> Floats:
            places = np.arange(len(shard.items)) - np.repeat(shard.starts[:-1], shard.sizes)
            return np.bincount(shard.items, places, len(shard.codes)).astype(np.float64)

        return self.shards.reduce(count)

    def possible_rules(self, length: int, consequent_length: int) -> int:
        """The number of possible rules of this shape. A pair's two directions count as one."""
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


class GroupedTransactions:
    """All the loaded baskets: one `Transactions` for each group, or a single one where there are no groups."""

    def __init__(self, by_group: list[Transactions], groups: Groups | None, has_customers: bool) -> None:
        self.by_group, self.groups, self.has_customers = by_group, groups, has_customers
        self.labels, self.has_amounts = by_group[0].items.labels, by_group[0].items.amounts is not None

    @cached_property
    def sold(self) -> Ints:
        return np.unique(np.concatenate([transactions.items.codes for transactions in self.by_group]))

    def by_key(self) -> dict[tuple[str | None, ...], Transactions]:
        keys = zip(*(as_text(column) for column in self.groups.keys), strict=True) if self.groups else [()]
        return dict(zip(keys, self.by_group, strict=True))

    def for_each_group(
        self, answer: Callable[[Transactions], pl.DataFrame | None], limit: int | None = None
    ) -> pl.DataFrame:
        """Stack each group's answer, with the group's keys in front. `limit` applies to all the rows together."""
        check_fork()
        tables, total = {}, 0
        for place, transactions in enumerate(self.by_group):
            if (table := answer(transactions)) is not None:
                tables[place], total = table, total + table.height
            if limit is not None and total > limit:
                raise too_many("results over all groups", limit)
        if not self.groups:
            return tables[0]
        heights = [table.height for table in tables.values()]
        return self.groups.beside(pl.concat(tables.values()), np.repeat(list(tables), heights))
