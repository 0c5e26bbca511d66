"""What a population's baskets come to, item by item."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.columns.labels import Labels
from liftkit.engine.arrays import Floats, Ints


@dataclass(frozen=True)
class Items:
    """Items go by rank, commonest first, with ties in label order."""

    labels: Labels
    codes: Ints  # by rank: the item's place in `labels`
    counts: Ints  # by rank
    amounts: Floats | None  # by rank
    by_size: Ints  # how many baskets hold so many items

    @cached_property
    def n_baskets(self) -> int:
        return int(self.by_size.sum())

    @cached_property
    def ranks(self) -> Ints:
        """By code, and one past the last code: the item's rank, or -1 if no basket here holds it."""
        ranks = np.full(len(self.labels.values) + 1, -1, np.int64)
        ranks[self.codes] = np.arange(len(self.codes))
        return ranks

    def table(self) -> pl.DataFrame:
        counts = self.counts.astype(np.int64)
        table = {"item": self.labels.values[self.codes], "count": counts, "support": counts / self.n_baskets}
        return pl.DataFrame(table if self.amounts is None else table | {"amount": self.amounts})
