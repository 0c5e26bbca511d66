"""The search for frequent itemsets over baskets in many shards, partitioned by item.

A set's anchor is its rarest item. The search for an anchor's sets reads only the baskets that hold the anchor, and in
them only the items that are frequent with it. One shuffle adds up the pairs, and a second brings each anchor its lines.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from liftkit.association.incidence import Incidence
from liftkit.association.mining.eclat import search
from liftkit.association.mining.result_buffer import COUNT, ITEM, LENGTH, grow
from liftkit.association.transactions import Transactions
from liftkit.engine import progress
from liftkit.engine.arrays import Array, Ints, offsets_of
from liftkit.engine.jit import kernel
from liftkit.errors import LimitError
from liftkit.limits import MAX_RESULTS

Piece = TypeVar("Piece")


@dataclass(frozen=True)
class ItemsetQuery:
    frequent: int  # the number of frequent items
    min_count: int
    longest: int
    closure: int | None  # CLOSED, MAXIMAL, or None for all frequent sets
    limit: int


def search_shards(transactions: Transactions, query: ItemsetQuery) -> list[Ints] | None:
    """Returns the rows that one search over all the baskets would give, or None if they pass the limit."""
    items = transactions.items
    names, counts = items.codes[: query.frequent], items.counts[: query.frequent]
    pairs: Ints | None = np.empty((0, 3), np.uint32)
    if query.frequent > 1 and (query.longest > 1 or query.closure):
        pairs = _frequent_pairs(transactions, query, max(query.limit, MAX_RESULTS) if query.closure else query.limit)
    if pairs is None:
        return None
    if query.closure is None and query.longest <= 2:
        return [_short_sets(pairs, names, counts)] if len(pairs) + len(names) <= query.limit else None
    if query.closure:  # a search for closed sets also needs the items ranked behind
        pairs = np.vstack([pairs, pairs[:, [1, 0, 2]]])
        pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]
    starts, others = offsets_of(np.bincount(pairs[:, 0], minlength=len(names))), pairs[:, 1].copy()
    progress.begin("Searching for itemsets")

    def project(shard: Incidence, first: int, last: int) -> tuple[Ints, Ints, Ints]:
        return _project_by_anchor(shard.arrays, starts, others, first, last)

    def find(first: int, last: int, pieces: Iterator[tuple[Ints, Ints, Ints]]) -> Ints | None:
        anchors, sizes, lines = map(np.concatenate, zip(*pieces, strict=True))
        tid_lists, budget = np.argsort(anchors, kind="stable").astype(np.uint32), np.array([query.limit], np.int64)
        tid_starts = offsets_of(np.bincount(anchors, minlength=last))
        found = search(
            offsets_of(sizes), lines, tid_starts, tid_lists, names, counts, first, last, query.min_count,
            query.longest, query.closure, budget,
        )  # fmt: skip
        return None if budget[0] < 0 else found

    # The bytes cover each line, its basket's anchor and size, and working copies of them.
    costs = 24 * np.bincount(pairs[:, 0], pairs[:, 2], len(names))
    return _by_anchor(transactions, costs, project, find, query.limit)


def _frequent_pairs(transactions: Transactions, query: ItemsetQuery, limit: int) -> Ints | None:
    """Returns sorted rows of (anchor, other item, count). Items are given by rank."""
    progress.begin("Counting pairs")
    min_count, ranks = query.min_count, np.arange(query.frequent)
    most = np.minimum(transactions.lines_ahead[: query.frequent], ranks * transactions.shard_count)

    def count(shard: Incidence, first: int, last: int) -> tuple[Ints, Ints]:
        return _pair_counts(*shard.arrays, first, last)

    def add(first: int, last: int, pieces: Iterator[tuple[Ints, Ints]]) -> Ints:
        sizes, rows = zip(*pieces, strict=True)
        return _sum_pairs(offsets_of(np.concatenate(sizes)), np.vstack(rows), first, last, min_count)

    found = _by_anchor(transactions, 8.0 * most, count, add, limit)
    return None if found is None else np.vstack(found)


class _TooMany(LimitError):
    pass


def _by_anchor(
    transactions: Transactions,
    costs: Array,
    cut: Callable[[Incidence, int, int], Piece],
    merge: Callable[[int, int, Iterator[Piece]], Ints | None],
    limit: int,
) -> list[Ints] | None:
    """Shuffle into ranges of anchors, balanced by their `costs` in bytes. `merge` gives rows that end in a count."""
    running = np.cumsum(costs)
    size = float(running[-1]) if len(running) else 0.0
    count = transactions.shards.partitions_for(size)
    edges = np.searchsorted(running, np.arange(1, count) * size / count, "right")
    ranges = list(pairwise(np.unique([0, *edges, len(costs)]).tolist()))
    if not ranges:
        return []

    def merged(key: int, pieces: Iterator[Piece]) -> Ints:
        if (rows := merge(*ranges[key], pieces)) is None:
            raise _TooMany
        return rows

    def split(shard: Incidence) -> Iterator[tuple[int, Piece]]:
        return ((key, cut(shard, *anchors)) for key, anchors in enumerate(ranges))

    try:
        found = transactions.shards.shuffle(split, merged, len(ranges), size).cache()
        is_within = found.reduce(lambda rows: int(np.count_nonzero(rows[:, -1]))) <= limit
    except _TooMany:
        return None
    return list(found.collect(lambda rows: rows)) if is_within else None


def _short_sets(pairs: Ints, names: Ints, counts: Ints) -> Ints:
    """The search's rows for sets of at most two items: each item, followed by its pairs."""
    rows = np.full((len(names) + len(pairs), 3), 2, np.uint32)
    singles = np.searchsorted(pairs[:, 0], np.arange(len(names))) + np.arange(len(names))
    doubles = np.arange(len(pairs)) + pairs[:, 0] + 1
    rows[singles, LENGTH], rows[singles, ITEM], rows[singles, COUNT] = 1, names, counts
    rows[doubles, ITEM], rows[doubles, COUNT] = names[pairs[:, 1]], pairs[:, 2]
    return rows


@kernel
def _pair_counts(
    starts: Ints, items: Ints, tid_starts: Ints, tid_lists: Ints, first: int, last: int
) -> tuple[Ints, Ints]:
    """For each anchor, count the commoner items that share a basket with it, and list them with their counts."""
    sizes, counts, used = np.empty(last - first, np.uint32), np.zeros(last, np.uint32), 0
    rows: Ints = np.empty((4 * last + 1, 2), np.uint32)
    for anchor in range(first, last):
        if used + anchor >= len(rows):
            rows = grow(rows, used, len(rows))
        begin = used
        for basket in tid_lists[tid_starts[anchor] : tid_starts[anchor + 1]]:
            place = np.uint64(starts[basket])
            while items[place] < anchor:
                rows[used, 0] = other = items[place]
                used += counts[other] == 0
                counts[other] += np.uint32(1)
                place += np.uint64(1)
        for row in range(begin, used):
            rows[row, 1], counts[rows[row, 0]] = counts[rows[row, 0]], 0
        sizes[anchor - first] = used - begin
    return sizes, rows[:used]


@kernel
def _sum_pairs(starts: Ints, rows: Ints, first: int, last: int, min_count: int) -> Ints:
    """Add up the shards' pair counts and keep the frequent pairs. `starts` runs over each shard's anchors in turn."""
    counts, frequent = np.zeros(last, np.uint32), np.empty(last + 1, np.uint32)
    pairs, used = np.empty((len(rows), 3), np.uint32), 0
    for anchor in range(first, last):
        size = 0
        for run in range(anchor - first, len(starts) - 1, last - first):
            for row in range(starts[run], starts[run + 1]):
                frequent[size] = other = rows[row, 0]
                size += counts[other] < min_count <= counts[other] + rows[row, 1]
                counts[other] += rows[row, 1]
        for other in np.sort(frequent[:size]):
            pairs[used, 0], pairs[used, 1], pairs[used, 2] = anchor, other, counts[other]
            used += 1
        for run in range(anchor - first, len(starts) - 1, last - first):
            for row in range(starts[run], starts[run + 1]):
                counts[rows[row, 0]] = 0
    return pairs[:used].copy()


@kernel
def _project_by_anchor(
    arrays: tuple[Ints, ...], other_starts: Ints, others: Ints, first: int, last: int
) -> tuple[Ints, Ints, Ints]:
    """Cut each anchor's baskets down to it and its `others`. Returns the baskets' anchors, sizes and items."""
    starts, items, tid_starts, tid_lists = arrays
    is_kept, room = np.zeros(len(other_starts), np.bool_), tid_starts[last] - tid_starts[first]
    anchors, sizes, lines = np.empty(room + 1, np.uint32), np.empty(room + 1, np.uint32), np.empty(2**16, np.uint32)
    kept = used = 0
    for anchor in range(first, last):
        own, highest = others[other_starts[anchor] : other_starts[anchor + 1]], anchor
        for other in own:
            is_kept[other], highest = True, max(highest, other)
        is_kept[anchor] = True
        for basket in tid_lists[tid_starts[anchor] : tid_starts[anchor + 1] if len(own) else 0]:
            if used + starts[basket + 1] - starts[basket] >= len(lines):
                lines = np.concatenate((lines, lines))
            end = used
            for place in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
                if items[place] > highest:
                    break
                lines[end] = items[place]
                end += is_kept[items[place]]
            if end - used > 1:
                anchors[kept], sizes[kept], kept, used = anchor, end - used, kept + 1, end
        is_kept[anchor] = False
        for other in own:
            is_kept[other] = False
    return anchors[:kept], sizes[:kept], lines[:used]
