"""`mine`, which runs the search for frequent itemsets on threads or over shards, and sorts what it finds."""

from dataclasses import replace

import numpy as np
import polars as pl

from liftkit.association.incidence import Incidence, as_bitsets
from liftkit.association.itemsets import RAISE_THRESHOLD, Itemsets, first_cells_of, too_many
from liftkit.association.mining.eclat import CLOSED, MAXIMAL, search, search_dense
from liftkit.association.mining.partitioned import ItemsetQuery, search_shards
from liftkit.association.mining.result_buffer import COUNT, ITEM, LENGTH
from liftkit.association.transactions import Transactions
from liftkit.engine import progress
from liftkit.engine.arrays import Ints, offsets_of
from liftkit.engine.config import thread_count
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.messages import Option

KINDS = {"frequent": None, "closed": CLOSED, "maximal": MAXIMAL}

_TASKS_A_THREAD = 16
_DENSE_CELLS_A_LINE = 8
_MOST_BUCKETS = 2**20
_STOP = -(2**62)


def mine(
    transactions: Transactions, min_count: int, max_len: int | None, limit: int, kind: str = "frequent"
) -> Itemsets:
    progress.begin("Searching for itemsets")
    frequent = int(np.count_nonzero(transactions.items.counts >= min_count))
    query = ItemsetQuery(frequent, min_count, min(max_len or frequent, frequent), KINDS[kind], min(limit, -_STOP))
    if transactions.shard_count > 1:
        parts = search_shards(transactions, query)
    else:
        parts = next(transactions.shards.collect(lambda incidence: _search(incidence, query)))
    if parts is None:
        raise too_many(
            "itemsets", limit, RAISE_THRESHOLD + ("" if query.longest <= 2 else ", set " + Option("max_len"))
        )
    return _sort_itemsets(parts, transactions.items.labels.values, min_count, query.longest)


def _search(incidence: Incidence, query: ItemsetQuery) -> list[Ints] | None:
    frequent, min_count, longest, closure = query.frequent, query.min_count, query.longest, query.closure
    names, budget = incidence.codes[:frequent], np.array([query.limit], np.int64)
    is_dense = closure and frequent * incidence.n_baskets <= _DENSE_CELLS_A_LINE * int(
        incidence.counts[:frequent].sum()
    )
    bits = as_bitsets(incidence.starts, incidence.items, frequent, frequent) if is_dense else None

    def task(ranks: slice) -> Ints:
        first, last, counts = ranks.start, ranks.stop, incidence.counts
        if closure and bits is not None:
            return search_dense(bits, names, counts, first, last, min_count, longest, closure, budget)
        return search(*incidence.arrays, names, counts, first, last, min_count, longest, closure, budget)

    # Rarer items have more items ahead of them and so, on dense data, far more work. They are started first.
    tasks = chunk_slices(frequent, frequent // (_TASKS_A_THREAD * thread_count()) + 1)[::-1]
    try:
        parts = run_all(task, tasks)[::-1]
    except BaseException:
        budget[0] = _STOP
        raise
    return None if budget[0] < 0 else parts


def _sort_itemsets(parts: list[Ints], labels: pl.Series, min_count: int, longest: int) -> Itemsets:
    """A counting sort by length and count. Ties keep the search's order, which depends only on the items' ranks."""
    highest = np.full(longest + 1, min_count - 1, np.int64)
    for part in parts:
        _raise_highest(part, highest)
    if highest.max() > _MOST_BUCKETS + sum(map(len, parts)):  # then sort by each count's place among the counts
        levels = np.unique(np.concatenate([[0], *(part[:, COUNT] for part in parts)])).astype(np.uint32)
        for part in parts:
            part[:, COUNT] = np.searchsorted(levels, part[:, COUNT])
        found = _sort_itemsets(parts, labels, 1, longest)
        return replace(found, counts=levels[found.counts])
    highest = highest[: np.flatnonzero(highest >= min_count).max(initial=0) + 1]
    first_buckets = offsets_of(highest - min_count + 1)
    tops = first_buckets[:-1] + highest

    cursors = np.zeros(first_buckets[-1], np.int64)
    ranks = [_rank_in_bucket(part, tops, cursors) for part in parts]
    bucket_starts = offsets_of(cursors)
    firsts = bucket_starts[first_buckets]
    first_cells = first_cells_of(firsts)
    items, counts = np.empty(first_cells[-1], np.min_scalar_type(len(labels))), np.empty(firsts[-1], np.uint32)
    sets = items, counts, firsts, first_cells
    run_all(lambda part: _write_itemsets(parts[part], ranks[part], tops, bucket_starts, sets), range(len(parts))[::-1])
    return Itemsets(labels, items, counts, firsts)


@kernel
def _raise_highest(found: Ints, highest: Ints) -> None:
    for row in range(len(found)):
        if found[row, COUNT] > highest[found[row, LENGTH]]:
            highest[found[row, LENGTH]] = found[row, COUNT]


@kernel
def _rank_in_bucket(found: Ints, tops: Ints, sizes: Ints) -> Ints:
    ranks = np.empty(len(found), np.uint32)
    for row in range(len(found)):
        if found[row, COUNT]:
            bucket = np.uint64(tops[found[row, LENGTH]] - found[row, COUNT])
            ranks[row] = sizes[bucket]
            sizes[bucket] += 1
    return ranks


@kernel
def _write_itemsets(found: Ints, ranks: Ints, tops: Ints, bucket_starts: Ints, sets: tuple[Ints, ...]) -> None:
    """Expand the search's rows into whole sets, and write each at its sorted place."""
    items, counts, firsts, first_cells = sets
    # Row k holds the current set of k items, in order.
    path = np.zeros((len(firsts), len(firsts)), np.uint32)
    for row in range(len(found)):
        length, item, count = found[row, LENGTH], found[row, ITEM], found[row, COUNT]
        shorter = np.uint64(length - 1)
        for place in range(shorter):  # an insertion without a branch
            other = path[shorter, place]
            path[length, place], item = min(other, item), max(other, item)
        path[length, shorter] = item
        if count:
            number = np.uint64(bucket_starts[np.uint64(tops[length] - count)] + ranks[row])
            counts[number] = count
            cell = np.uint64(first_cells[length] + (np.int64(number) - firsts[length]) * length)
            for place in range(np.uint64(length)):
                items[cell + place] = path[length, place]
