"""Order lines are collected into their baskets here, separately for each group of `by`."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from liftkit.association.incidence import RawBaskets
from liftkit.association.load.basket_keys import BasketKeys
from liftkit.association.load.returns import NO_REFUNDS
from liftkit.columns.groups import Groups
from liftkit.columns.labels import Labels
from liftkit.engine.arrays import Floats, Ints, offsets_of, read_only
from liftkit.engine.jit import kernel
from liftkit.engine.partitions import InMemory, Partitioned


@dataclass(frozen=True)
class LoadSummary:
    notes: list[str]
    empty_baskets: int  # baskets with no item left
    lines: dict[int, int]  # by group
    refunds: pl.DataFrame  # the refunds that match no purchase, by group and item


@dataclass(frozen=True)
class LoadedBaskets:
    labels: Labels
    groups: Groups | None
    shards: dict[int, tuple[Partitioned[RawBaskets], int]]  # for each group with a basket: its shards, and how many
    summary: LoadSummary


def group_lines(
    keys: BasketKeys, items: Ints, amounts: Floats | None = None, refunds: pl.DataFrame = NO_REFUNDS
) -> tuple[dict[int, RawBaskets], LoadSummary]:
    """The baskets of each group that has any. A line with a negative basket or item is skipped."""
    baskets, line_amounts = keys.baskets.astype(np.int32, copy=False), np.empty(0) if amounts is None else amounts
    starts, kept, codes, line_amounts = _group(
        read_only(baskets), keys.count, read_only(items), read_only(line_amounts)
    )
    is_same_customer = None if keys.customers is None else np.diff(keys.customer_numbers().take(kept), prepend=-1) == 0
    raw = RawBaskets(starts, codes, None if amounts is None else line_amounts, is_same_customer)
    by_group = {0: raw} if len(kept) else {}
    if keys.groups:
        sizes = np.bincount(keys.groups.codes[kept])
        bounds = pairwise(offsets_of(sizes[sizes > 0]))
        by_group = {group: raw.slice(*own) for group, own in zip(np.flatnonzero(sizes).tolist(), bounds, strict=True)}
    lines = {group: len(each.codes) for group, each in by_group.items()}
    return by_group, LoadSummary(keys.notes, keys.count - len(kept), lines, refunds)


def load_in_memory(
    keys: BasketKeys, items: Labels, amounts: Floats | None = None, refunds: pl.DataFrame = NO_REFUNDS
) -> LoadedBaskets:
    by_group, summary = group_lines(keys, items.codes, amounts, refunds)
    return LoadedBaskets(items, keys.groups, {group: (InMemory(each), 1) for group, each in by_group.items()}, summary)


@kernel
def _group(baskets: Ints, basket_count: int, items: Ints, amounts: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """Returns, for the baskets that have a line: their offsets, their numbers, and their lines' items and amounts."""
    cursors = np.zeros(basket_count, np.int64)
    for line in range(len(items)):
        if baskets[line] >= 0 and items[line] >= 0:
            cursors[np.uint32(baskets[line])] += 1
    starts, kept = np.zeros(basket_count + 1, np.int64), np.empty(basket_count + 1, np.int32)
    filled = 0
    for basket in range(basket_count):
        size, cursors[basket] = cursors[basket], starts[filled]
        starts[filled + 1], kept[filled] = starts[filled] + size, basket
        filled += size > 0
    grouped, grouped_amounts = np.empty(starts[filled], np.uint32), np.empty(starts[filled] if len(amounts) else 0)
    for line in range(len(items)):
        if baskets[line] >= 0 and items[line] >= 0:
            owner = np.uint32(baskets[line])
            place = np.uint64(cursors[owner])
            grouped[place], cursors[owner] = items[line], cursors[owner] + 1
            if len(amounts):
                grouped_amounts[place] = amounts[line]
    return starts[: filled + 1], kept[:filled], grouped, grouped_amounts
