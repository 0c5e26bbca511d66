"""Order lines that do not fit in memory, dealt into shards that each hold whole customers of one group."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np
import polars as pl

from liftkit.association.incidence import Rows
from liftkit.association.load.basket_keys import basket_keys, order_keys
from liftkit.association.load.lines import Columns, Grouped, Sharded, grouped, long_lines
from liftkit.association.load.returns import NO_REFUNDS, totalled
from liftkit.columns.labels import encode_labels
from liftkit.columns.names import as_names
from liftkit.columns.numbers import to_numbers
from liftkit.data.customers import UNKNOWN, ZERO
from liftkit.data.dataset import Dataset, Reader, hash_partition
from liftkit.engine import progress
from liftkit.engine.arrays import offsets_of
from liftkit.notes import merged_notes

_BYTES_A_LINE = 16


def sharded(batches: Dataset, columns: Columns, times_of: Reader[pl.Series | None]) -> Sharded:
    tally = batches.tally(str(columns.item))
    labels = encode_labels(tally)
    groups, groups_of = batches.groups(columns.by) if columns.by else (None, None)
    numbers = {role: name for role, name in (("quantity", columns.quantity), ("amount", columns.amount)) if name}
    spellings = {role: batches.number_spelling(name) for role, name in numbers.items()}
    ids = {f"id {place}": name for place, name in enumerate(columns.basket)}
    size = _BYTES_A_LINE * batches.rows + batches.size_of(
        [*columns.basket, *as_names(columns.customer), *as_names(columns.time)]
    )
    keys, item_codes = batches.partitions_for(size), labels.codes

    def coded(frame: pl.DataFrame) -> pl.DataFrame:
        lines = {role: to_numbers(frame.get_column(name), spellings[role]) for role, name in numbers.items()}
        lines |= {own: frame.get_column(name) for own, name in ids.items()}
        lines |= {"group": pl.Series(groups_of(frame))} if groups_of else {}
        lines |= {"customer": frame.get_column(columns.customer)} if columns.customer else {}
        lines |= {} if (times := times_of(frame)) is None else {"time": times}
        return pl.DataFrame(lines | {"item": pl.Series(tally.spread(frame, item_codes))})

    def roles_in(frame: pl.DataFrame) -> tuple[list[pl.Series], pl.Series | None, pl.Series | None]:
        roles = ("customer", columns.customer), ("time", columns.time)
        customers, times = (frame[role].alias(name) if name else None for role, name in roles)
        return [frame[own].alias(name) for own, name in ids.items()], customers, times

    def with_owners(key: int, pieces: Iterator[pl.DataFrame]) -> tuple[pl.DataFrame, list[str]]:
        """Only all of an id's lines show whose basket it is. A basket with no customer stands for one."""
        frame = pl.concat(pieces, rechunk=True)
        own_ids, customers, times = roles_in(frame)
        found, run_lengths = order_keys(own_ids, [], frame.height, customers, times)
        assert found.customers is not None
        codes = np.repeat(found.baskets, 1 if run_lengths is None else run_lengths)
        frame, codes = frame.filter(codes >= 0), codes[codes >= 0]
        baskets = pl.Series(codes.astype(np.uint64)) * keys + key
        customers = pl.Series(found.customers.take(codes)).replace([UNKNOWN, ZERO], [None, 0])  # as ids again
        known = {"basket": baskets, "customer": customers, "owner": customers.fill_null(baskets)}
        return frame.drop(*ids, "time", strict=False).with_columns(**known), found.notes

    def gather(key: int, pieces: Iterator[pl.DataFrame]) -> tuple[int, Grouped]:
        frame = pl.concat(pieces, rechunk=True)
        by = [frame["group"]] if groups_of else []
        if columns.customer:
            found = basket_keys([frame["basket"]], by, frame.height, frame["customer"])
        else:
            own_ids, _, times = roles_in(frame)
            found = basket_keys(own_ids, by, frame.height, None, times)
        quantities, amounts = (frame[role].to_numpy() if role in numbers else None for role in ("quantity", "amount"))
        part = grouped(long_lines(found, frame["item"].to_numpy(), quantities, amounts, columns))
        if found.groups:
            numbered = found.groups.keys.to_series().cast(pl.Int64)
            rows = {numbered[own]: rows for own, rows in part.rows.items()}
            part = replace(part, rows=rows, refunds=part.refunds.with_columns(numbered[part.refunds["group"]]))
        return key, part

    progress.begin("Gathering baskets")
    frames, together, notes = batches.map(coded), list(ids), list[str]()
    if columns.customer:
        owned = frames.shuffle(lambda frame: hash_partition(frame, list(ids), keys), with_owners, keys, size).cache()
        frames, together, notes = owned.map(itemgetter(0)), ["owner"], merged_notes(owned.collect(itemgetter(1)))
    parts = frames.shuffle(lambda frame: hash_partition(frame, together, keys), gather, keys, size).cache()
    found = list(parts.collect(lambda part: _summary(part[1])))
    lines = sum((Counter(sizes) for _, sizes in found), Counter[int]())
    notes += merged_notes(part.notes for part, _ in found)
    unfilled = sum(part.unfilled for part, _ in found)
    refunds = totalled(pl.concat([NO_REFUNDS, *(part.refunds for part, _ in found)]))
    if groups is None:
        shards = parts.map(lambda part: part[1].rows.get(0) or Rows.none(columns.amount is not None))
        return Sharded(
            labels, None, {0: (shards, len(found))} if lines else {}, notes, unfilled, lines.total(), refunds
        )
    counts = {group: min(parts.partitions_for(_BYTES_A_LINE * lines[group]), keys) for group in sorted(lines)}
    firsts = dict(zip(counts, offsets_of(np.array(list(counts.values()), int)).tolist(), strict=False))

    def by_group(part: tuple[int, Grouped]) -> Iterator[tuple[int, Rows]]:
        return ((firsts[group] + part[0] % counts[group], rows) for group, rows in part[1].rows.items())

    total = _BYTES_A_LINE * lines.total()
    shards = parts.shuffle(
        by_group, lambda _, pieces: Rows.joined(list(pieces)), sum(counts.values()) or 1, total
    ).cache()
    own = {group: (shards.only(range(firsts[group], firsts[group] + count)), count) for group, count in counts.items()}
    return Sharded(labels, groups, own, notes + groups.notes, unfilled, lines.total(), refunds)


def _summary(part: Grouped) -> tuple[Grouped, dict[int, int]]:
    """Without its rows; and each group's lines."""
    return replace(part, rows={}), {group: len(rows.codes) for group, rows in part.rows.items()}
