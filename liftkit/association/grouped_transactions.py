"""All the baskets loaded: one population, or one for each group."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.association.mining.mine import too_many
from liftkit.association.transactions import Transactions
from liftkit.columns.groups import Groups
from liftkit.columns.labels import as_text
from liftkit.engine.arrays import Ints
from liftkit.engine.fork import check_fork


class GroupedTransactions:
    def __init__(self, each: list[Transactions], groups: Groups | None, has_customers: bool) -> None:
        self.each, self.groups, self.has_customers = each, groups, has_customers
        self.labels, self.has_amounts = each[0].items.labels, each[0].items.amounts is not None

    @cached_property
    def sold(self) -> Ints:
        return np.unique(np.concatenate([population.items.codes for population in self.each]))

    def by_key(self) -> dict[tuple[str | None, ...], Transactions]:
        keys = zip(*(as_text(column) for column in self.groups.keys), strict=True) if self.groups else [()]
        return dict(zip(keys, self.each, strict=True))

    def stacked(self, answer: Callable[[Transactions], pl.DataFrame | None], limit: int | None = None) -> pl.DataFrame:
        """Each group's answer, under its keys."""
        check_fork()
        tables, total = {}, 0
        for place, population in enumerate(self.each):
            if (table := answer(population)) is not None:
                tables[place], total = table, total + table.height
            if limit is not None and total > limit:
                raise too_many("results over all groups", limit, "Raise min_support or min_count")
        if not self.groups:
            return tables[0]
        heights = [table.height for table in tables.values()]
        return self.groups.beside(pl.concat(tables.values()), np.repeat(list(tables), heights))
