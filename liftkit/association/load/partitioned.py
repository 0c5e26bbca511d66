"""Order lines that do not fit in memory are shuffled into shards. A shard holds whole customers of one group."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np
import polars as pl

from liftkit.association.incidence import RawBaskets
from liftkit.association.load.basket_keys import BasketColumns, basket_keys, order_keys
from liftkit.association.load.grouping import LoadedBaskets, LoadSummary, group_lines
from liftkit.association.load.returns import NO_REFUNDS, drop_returns
from liftkit.columns.labels import encode_labels
from liftkit.columns.names import as_names
from liftkit.data.customers import UNKNOWN, ZERO
from liftkit.data.dataset import hash_partition
from liftkit.data.order_lines import OrderLines
from liftkit.engine import progress
from liftkit.engine.arrays import offsets_of
from liftkit.engine.partitions import Partitioned
from liftkit.notes import merged_notes

_BYTES_A_LINE = 16

_Partition = tuple[int, dict[int, RawBaskets], LoadSummary]  # its key, its baskets by group, and its summary


def load_partitioned(order_lines: OrderLines, columns: BasketColumns) -> LoadedBaskets:
    dataset, readers, order_columns = order_lines.dataset, order_lines.readers, order_lines.columns
    item_counts = dataset.value_counts_of(str(columns.item))
    labels = encode_labels(item_counts)
    groups, groups_of = dataset.groups(columns.by) if columns.by else (None, None)
    ids = {f"id {place}": name for place, name in enumerate(columns.basket)}
    size = _BYTES_A_LINE * dataset.rows + dataset.size_of([*order_columns.ids, *as_names(columns.time)])
    n_keys, item_codes = dataset.partitions_for(size), labels.codes

    def read(frame: pl.DataFrame) -> pl.DataFrame:
        lines = {role: reader(frame) for role, reader in readers.items()}
        lines |= {role: frame.get_column(name) for role, name in ids.items()}
        lines |= {"group": pl.Series(groups_of(frame))} if groups_of else {}
        lines |= {"customer": frame.get_column(columns.customer)} if columns.customer else {}
        return pl.DataFrame(lines | {"item": pl.Series(item_counts.per_row(frame, item_codes))})

    def key_columns(frame: pl.DataFrame) -> tuple[list[pl.Series], pl.Series | None, pl.Series | None]:
        """The basket ids, the customers and the times, under the user's names for the sake of messages."""
        roles = ("customer", columns.customer), ("time", columns.time)
        customers, times = (frame[role].alias(name) if name else None for role, name in roles)
        return [frame[role].alias(name) for role, name in ids.items()], customers, times

    def with_owners(key: int, pieces: Iterator[pl.DataFrame]) -> tuple[pl.DataFrame, list[str]]:
        """It takes all of an id's lines to find its customer. A basket with no customer is its own `owner`."""
        frame = pl.concat(pieces, rechunk=True)
        basket_ids, customers, times = key_columns(frame)
        keys, run_lengths = order_keys(basket_ids, [], frame.height, customers, times)
        assert keys.customers is not None
        codes = np.repeat(keys.baskets, 1 if run_lengths is None else run_lengths)
        frame, codes = frame.filter(codes >= 0), codes[codes >= 0]
        baskets = pl.Series(codes.astype(np.uint64)) * n_keys + key
        customers = pl.Series(keys.customers.take(codes)).replace([UNKNOWN, ZERO], [None, 0])  # keys become ids again
        known = {"basket": baskets, "customer": customers, "owner": customers.fill_null(baskets)}
        return frame.drop(*ids, "time", strict=False).with_columns(**known), keys.notes

    def gather(key: int, pieces: Iterator[pl.DataFrame]) -> _Partition:
        frame = pl.concat(pieces, rechunk=True)
        by, items = [frame["group"]] if groups_of else [], frame["item"].to_numpy()
        basket_ids, customers, times = (
            ([frame["basket"]], frame["customer"], None) if columns.customer else key_columns(frame)
        )
        keys = basket_keys(basket_ids, by, frame.height, customers, times)
        if keys.groups:  # number them as in the whole table, which keeps their order
            numbers = keys.groups.keys.to_series().cast(pl.Int64).to_numpy()
            keys = replace(keys, groups=replace(keys.groups, codes=numbers.take(keys.groups.codes)))
        return key, *group_lines(keys, items, *drop_returns(keys, items, frame.to_dict(), order_columns))

    progress.begin("Gathering baskets")
    frames, together, notes = dataset.map(read), list(ids), list[str]()
    if columns.customer:
        owned = frames.shuffle(lambda each: hash_partition(each, list(ids), n_keys), with_owners, n_keys, size).cache()
        frames, together, notes = owned.map(itemgetter(0)), ["owner"], merged_notes(owned.collect(itemgetter(1)))
    parts = frames.shuffle(lambda frame: hash_partition(frame, together, n_keys), gather, n_keys, size).cache()
    summaries: list[LoadSummary] = list(parts.collect(itemgetter(2)))
    summary = LoadSummary(
        notes + merged_notes(each.notes for each in summaries) + (groups.notes if groups else []),
        sum(each.empty_baskets for each in summaries),
        sum((Counter(each.lines) for each in summaries), Counter[int]()),
        pl.concat([NO_REFUNDS, *(each.refunds for each in summaries)]).group_by("group", "item").sum(),
    )
    if groups is not None:
        return LoadedBaskets(labels, groups, _shuffle_by_group(parts, summary.lines, n_keys), summary)
    shards = parts.map(lambda part: part[1].get(0) or RawBaskets.empty(columns.amount is not None))
    return LoadedBaskets(labels, None, {0: (shards, len(summaries))} if summary.lines else {}, summary)


def _shuffle_by_group(
    parts: Partitioned[_Partition], lines: dict[int, int], n_keys: int
) -> dict[int, tuple[Partitioned[RawBaskets], int]]:
    """Give each group shards of its own, as many as its `lines` need."""
    counts = {group: min(parts.partitions_for(_BYTES_A_LINE * lines[group]), n_keys) for group in sorted(lines)}
    firsts = dict(zip(counts, offsets_of(np.array(list(counts.values()), int)).tolist(), strict=False))

    def split(part: _Partition) -> Iterator[tuple[int, RawBaskets]]:
        return ((firsts[group] + part[0] % counts[group], baskets) for group, baskets in part[1].items())

    size, n_shards = _BYTES_A_LINE * sum(lines.values()), sum(counts.values()) or 1
    shards = parts.shuffle(split, lambda _, pieces: RawBaskets.concat(list(pieces)), n_shards, size).cache()
    return {group: (shards.only(range(firsts[group], firsts[group] + count)), count) for group, count in counts.items()}
