"""Order lines that do not fit in memory, dealt into shards that each hold whole baskets of one group."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from liftkit.baskets.encoding import Rows
from liftkit.baskets.grouping import Columns, Grouped, Sharded, grouped, long_lines
from liftkit.baskets.keys import basket_keys
from liftkit.data.batches import Batches
from liftkit.data.dealing import dealt_by_id
from liftkit.data.values.labels import encode_labels
from liftkit.data.values.numbers import to_numbers
from liftkit.errors import merged_notes
from liftkit.runtime import progress
from liftkit.runtime.arrays import offsets_of

_BYTES_A_LINE = 16


def sharded(batches: Batches, columns: Columns) -> Sharded:
    tally = batches.tally(str(columns.item))
    labels = encode_labels(tally)
    groups, groups_of = batches.groups(columns.by) if columns.by else (None, None)
    numbers = {role: name for role, name in (("quantity", columns.quantity), ("amount", columns.amount)) if name}
    spellings = {role: batches.number_spelling(name) for role, name in numbers.items()}
    ids = {f"id {place}": name for place, name in enumerate(columns.basket)}
    size = _BYTES_A_LINE * batches.rows + batches.size_of(columns.basket)
    keys, item_codes = batches.keys_for(size), labels.codes

    def coded(frame: pl.DataFrame) -> pl.DataFrame:
        lines = {role: to_numbers(frame.get_column(name), spellings[role]) for role, name in numbers.items()}
        lines |= {own: frame.get_column(name) for own, name in ids.items()}
        lines |= {"group": pl.Series(groups_of(frame))} if groups_of else {}
        return pl.DataFrame(lines | {"item": pl.Series(tally.spread(frame, item_codes))})

    def gather(key: int, pieces: Iterator[pl.DataFrame]) -> tuple[int, Grouped]:
        frame = pl.concat(pieces, rechunk=True)
        by = [frame["group"]] if groups_of else []
        found = basket_keys([frame[own].alias(name) for own, name in ids.items()], by, frame.height)
        quantities, amounts = (frame[role].to_numpy() if role in numbers else None for role in ("quantity", "amount"))
        part = grouped(long_lines(found, frame["item"].to_numpy(), quantities, amounts, columns))
        if found.groups:
            part = replace(part, rows={found.groups.keys.item(own, 0): rows for own, rows in part.rows.items()})
        return key, part

    progress.begin("Gathering baskets")
    parts = batches.map(coded).dealt(lambda frame: dealt_by_id(frame, list(ids), keys), gather, keys, size).kept()
    found = list(parts.each(lambda part: _summary(part[1])))
    lines = sum((Counter(sizes) for _, sizes in found), Counter[int]())
    notes, unfilled = merged_notes(part.notes for part, _ in found), sum(part.unfilled for part, _ in found)
    if groups is None:
        shards = parts.map(lambda part: part[1].rows.get(0) or Rows.none(columns.amount is not None))
        return Sharded(labels, None, {0: (shards, len(found))} if lines else {}, notes, unfilled, lines.total())
    counts = {group: min(parts.keys_for(_BYTES_A_LINE * lines[group]), keys) for group in sorted(lines)}
    firsts = dict(zip(counts, offsets_of(np.array(list(counts.values()), int)).tolist(), strict=False))

    def by_group(part: tuple[int, Grouped]) -> Iterator[tuple[int, Rows]]:
        return ((firsts[group] + part[0] % counts[group], rows) for group, rows in part[1].rows.items())

    total = _BYTES_A_LINE * lines.total()
    shards = parts.dealt(by_group, lambda _, pieces: Rows.joined(list(pieces)), sum(counts.values()) or 1, total).kept()
    own = {group: (shards.only(range(firsts[group], firsts[group] + count)), count) for group, count in counts.items()}
    return Sharded(labels, groups, own, notes + groups.notes, unfilled, lines.total())


def _summary(part: Grouped) -> tuple[Grouped, dict[int, int]]:
    """Without its rows; and each group's lines."""
    return replace(part, rows={}), {group: len(rows.codes) for group, rows in part.rows.items()}
