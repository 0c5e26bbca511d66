"""Lines gathered into baskets, group by group."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import polars as pl

from liftkit.association.incidence import Rows, group_lines
from liftkit.association.load.basket_keys import Keys
from liftkit.association.load.returns import NO_REFUNDS, net_amounts
from liftkit.columns.groups import Groups
from liftkit.columns.labels import Labels
from liftkit.columns.names import as_names
from liftkit.data.customers import named_customer
from liftkit.engine.arrays import Flags, Floats, Ints, offsets_of
from liftkit.engine.partitions import InMemory, Partitioned
from liftkit.messages import Count, Message


@dataclass(frozen=True)
class Columns:
    """What the caller says about the table."""

    basket: list[str]
    item: str | None
    quantity: str | None
    amount: str | None
    by: list[str]
    customer: str | None = None
    time: str | None = None

    def named(self) -> list[str]:
        single = [*as_names(self.item), *as_names(self.amount), *named_customer(self.customer), *as_names(self.time)]
        return [*self.basket, *single, *self.by]


@dataclass(frozen=True)
class Lines:
    keys: Keys  # with a basket a line
    codes: Ints  # of the items
    amounts: Floats | None = None
    refunds: pl.DataFrame = field(default_factory=NO_REFUNDS.clone)  # that match no purchase


@dataclass(frozen=True)
class Grouped:
    rows: dict[int, Rows]  # of the groups that have a basket
    notes: list[str]
    unfilled: int  # baskets with no item left
    refunds: pl.DataFrame


@dataclass(frozen=True)
class Sharded:
    labels: Labels
    groups: Groups | None
    rows: dict[int, tuple[Partitioned[Rows], int]]  # for each group that has a basket: its shards, and how many
    notes: list[str]
    unfilled: int
    lines: int
    refunds: pl.DataFrame
    customer: str | None = None  # the column that was used


def long_lines(keys: Keys, codes: Ints, quantities: Floats | None, amounts: Floats | None, columns: Columns) -> Lines:
    def note(lines: Flags, what: str) -> None:
        if count := np.count_nonzero(lines):
            keys.notes.append(Message(Count(count, "line"), what))

    baskets, refunds = keys.baskets, NO_REFUNDS
    is_return = np.zeros(len(codes), bool) if quantities is None else (quantities <= 0) & (baskets >= 0)
    if quantities is not None:
        net = "" if amounts is None else f" They are taken off {columns.amount!r}."
        note(is_return, f" left out as returns: {columns.quantity!r} is zero or less.{net}")
        note(np.isnan(quantities) & (baskets >= 0), f" with no {columns.quantity!r} counted as bought.")
    is_bought = (baskets >= 0) & ~is_return
    note((codes < 0) & is_bought, f" left out for a null in {columns.item!r}.")
    if amounts is not None:
        note(~np.isfinite(amounts) & is_bought, f" with no finite {columns.amount!r} counted as zero.")
        amounts = np.where(np.isfinite(amounts), amounts, 0.0)
        if is_return.any():
            groups = keys.groups.codes if keys.groups else np.zeros(keys.count, np.int64)
            owners, groups = (np.append(each, -1).take(baskets) for each in (keys.owners(), groups))
            amounts, refunds = net_amounts(owners, groups, codes, amounts, is_return)
    if quantities is not None:
        baskets[is_return] = -1
    return Lines(keys, codes, amounts, refunds)


def grouped(lines: Lines) -> Grouped:
    keys = lines.keys
    rows, kept = group_lines(keys.baskets, keys.count, lines.codes, lines.amounts)
    if keys.customers is not None:
        rows = replace(rows, comes_back=np.diff(keys.owners().take(kept), prepend=-1) == 0)
    by_group = {0: rows} if len(kept) else {}
    if keys.groups:
        sizes = np.bincount(keys.groups.codes[kept])
        bounds = pairwise(offsets_of(sizes[sizes > 0]))
        by_group = {group: rows.part(*own) for group, own in zip(np.flatnonzero(sizes).tolist(), bounds, strict=True)}
    return Grouped(by_group, keys.notes, keys.count - len(kept), lines.refunds)


def in_memory(lines: Lines, labels: Labels) -> Sharded:
    found = grouped(lines)
    rows: dict[int, tuple[Partitioned[Rows], int]] = {group: (InMemory(each), 1) for group, each in found.rows.items()}
    return Sharded(
        labels,
        lines.keys.groups,
        rows,
        found.notes,
        found.unfilled,
        sum(len(each.codes) for each in found.rows.values()),
        found.refunds,
    )
