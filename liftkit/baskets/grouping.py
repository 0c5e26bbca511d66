"""Lines gathered into baskets, group by group."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from liftkit.baskets.encoding import Rows, group_lines
from liftkit.baskets.keys import Keys
from liftkit.data.table import as_names
from liftkit.data.values.groups import Groups
from liftkit.data.values.labels import Labels
from liftkit.errors import RowNote
from liftkit.runtime.arrays import Flags, Floats, Ints, offsets_of
from liftkit.runtime.parts import Parts, Whole


@dataclass(frozen=True)
class Columns:
    """What the caller says about the table."""

    basket: list[str]
    item: str | None
    quantity: str | None
    amount: str | None
    by: list[str]

    def named(self) -> list[str]:
        return [*self.basket, *as_names(self.item), *as_names(self.amount), *self.by]


@dataclass(frozen=True)
class Lines:
    keys: Keys  # with a basket a line
    codes: Ints  # of the items
    amounts: Floats | None = None


@dataclass(frozen=True)
class Grouped:
    rows: dict[int, Rows]  # of the groups that have a basket
    notes: list[str]
    unfilled: int  # baskets with no item left


@dataclass(frozen=True)
class Sharded:
    labels: Labels
    groups: Groups | None
    rows: dict[int, tuple[Parts[Rows], int]]  # for each group that has a basket: its shards, and how many
    notes: list[str]
    unfilled: int
    lines: int


def long_lines(keys: Keys, codes: Ints, quantities: Floats | None, amounts: Floats | None, columns: Columns) -> Lines:
    def note(lines: Flags, what: str) -> None:
        if count := np.count_nonzero(lines):
            keys.notes.append(RowNote.of("", count, "line", what))

    baskets = keys.baskets
    if quantities is not None:
        baskets[quantities <= 0] = -1
        note(quantities <= 0, f" left out as returns: {columns.quantity!r} is zero or less.")
        note(np.isnan(quantities), f" with no {columns.quantity!r} counted as bought.")
    note((codes < 0) & (baskets >= 0), f" left out for a null in {columns.item!r}.")
    if amounts is None:
        return Lines(keys, codes)
    note(~np.isfinite(amounts) & (baskets >= 0), f" with no finite {columns.amount!r} counted as zero.")
    return Lines(keys, codes, np.where(np.isfinite(amounts), amounts, 0.0))


def grouped(lines: Lines) -> Grouped:
    keys = lines.keys
    rows, kept = group_lines(keys.baskets, keys.count, lines.codes, lines.amounts)
    by_group = {0: rows} if len(kept) else {}
    if keys.groups:
        sizes = np.bincount(keys.groups.codes[kept])
        bounds = pairwise(offsets_of(sizes[sizes > 0]))
        by_group = {group: rows.part(*own) for group, own in zip(np.flatnonzero(sizes).tolist(), bounds, strict=True)}
    return Grouped(by_group, keys.notes, keys.count - len(kept))


def in_memory(lines: Lines, labels: Labels) -> Sharded:
    found = grouped(lines)
    rows: dict[int, tuple[Parts[Rows], int]] = {group: (Whole(each), 1) for group, each in found.rows.items()}
    return Sharded(
        labels,
        lines.keys.groups,
        rows,
        found.notes,
        found.unfilled,
        sum(len(each.codes) for each in found.rows.values()),
    )
