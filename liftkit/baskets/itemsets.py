"""Frequent itemsets: the search run on threads, and what it finds put in order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.baskets.encoding import Encoding
from liftkit.baskets.search import COUNT, ITEM, LENGTH, search
from liftkit.errors import LimitError
from liftkit.runtime import progress
from liftkit.runtime.arrays import Ints, offsets_of
from liftkit.runtime.jit import kernel
from liftkit.runtime.threads import run_all, spans, thread_count

CHUNK_ROWS = 2**15
_TASKS_A_THREAD = 24
_STOP = -(2**62)


@dataclass(frozen=True)
class Itemsets:
    """Numbered shortest first and then commonest first. Items are codes into `labels`, ascending within a set."""

    labels: pl.Series
    items: Ints  # all sets end to end
    counts: Ints
    firsts: Ints  # by length: the number of the first set that long

    @property
    def longest(self) -> int:
        return len(self.firsts) - 2

    @cached_property
    def first_cells(self) -> Ints:
        """By length: where in `items` the sets that long start."""
        return _first_cells(self.firsts)

    def numbers(self, length: int) -> slice:
        return slice(*self.firsts[length : length + 2]) if length <= self.longest else slice(0, 0)

    def matrix(self, length: int) -> Ints:
        """The sets of one length, a row each."""
        cells = slice(*self.first_cells[length : length + 2]) if length <= self.longest else slice(0, 0)
        return self.items[cells].reshape(-1, length)

    def lists(self, numbers: Ints) -> pl.Series:
        """Any sets, as lists of labels."""
        lengths = (np.searchsorted(self.firsts, numbers, "right") - 1).astype(np.uint8)
        parts = [
            as_lists(self.labels, self.matrix(length).take(numbers[lengths == length] - self.firsts[length], axis=0))
            for length in np.flatnonzero(np.bincount(lengths)).tolist() or [1]
        ]
        if len(parts) == 1:
            return parts[0]
        places = np.empty(len(numbers), np.uint32)
        places[np.argsort(lengths, kind="stable")] = np.arange(len(numbers))
        return pl.concat(parts, rechunk=True).gather(places)

    def table(self, n_baskets: int) -> pl.DataFrame:
        def chunk(task: tuple[int, slice]) -> pl.DataFrame:
            length, rows = task
            counts = self.counts[self.numbers(length)][rows]
            return pl.DataFrame(
                {
                    "items": as_lists(self.labels, self.matrix(length)[rows]),
                    "length": np.full(len(counts), length),
                    "count": counts.astype(np.int64),
                    "support": counts / n_baskets,
                }
            )

        lengths = range(1, self.longest + 1)
        tasks = [(length, rows) for length in lengths for rows in spans(len(self.matrix(length)), CHUNK_ROWS)]
        return pl.concat(run_all(chunk, tasks or [(1, slice(0))]))


def as_lists(labels: pl.Series, matrix: Ints) -> pl.Series:
    if not len(matrix):
        return pl.Series([], dtype=pl.List(labels.dtype))
    return labels.gather(pl.Series(matrix.ravel().astype(np.uint32))).reshape(matrix.shape).arr.to_list()


def too_many(what: str, limit: int, way_out: str) -> LimitError:
    return LimitError(
        f"The search finds more than {limit:,} {what}, which is the limit. {way_out}, or raise max_results "
        "if memory allows."
    )


def mine(encoding: Encoding, min_count: int, max_len: int | None, limit: int) -> Itemsets:
    progress.begin("Searching for itemsets")
    frequent = int(np.count_nonzero(encoding.counts >= min_count))
    budget = np.array([min(limit, -_STOP)], np.int64)
    longest = min(max_len or frequent, frequent)

    def task(ranks: slice) -> Ints:
        return search(
            encoding.starts, encoding.items, encoding.holder_starts, encoding.holders, encoding.codes, encoding.counts,
            ranks.start, ranks.stop, min_count, longest, budget,
        )  # fmt: skip

    # Rarer items have more items ahead of them and so, on dense data, far more work: they go first.
    tasks = spans(frequent, frequent // (_TASKS_A_THREAD * thread_count()) + 1)[::-1]
    try:
        parts = run_all(task, tasks)[::-1]
    except BaseException:
        budget[0] = _STOP
        raise
    if budget[0] < 0:
        raise too_many("itemsets", limit, "Raise min_support or min_count" + ("" if longest <= 2 else ", set max_len"))
    return _arranged(parts, encoding.labels.values, min_count)


def _first_cells(firsts: Ints) -> Ints:
    return offsets_of(np.diff(firsts) * np.arange(len(firsts) - 1))


def _arranged(parts: list[Ints], labels: pl.Series, min_count: int) -> Itemsets:
    """A counting sort by length and count. Ties keep the search's order, which the items' ranks alone decide."""
    highest = np.full(256, min_count - 1, np.int64)
    for part in parts:
        _raise_highest(part, highest)
    highest = highest[: np.count_nonzero(highest >= min_count) + 1]
    first_buckets = offsets_of(highest - min_count + 1)
    tops = first_buckets[:-1] + highest

    cursors = np.zeros(first_buckets[-1], np.int64)
    ranks = [_rank_in_bucket(part, tops, cursors) for part in parts]
    bucket_starts = offsets_of(cursors)
    firsts = bucket_starts[first_buckets]
    first_cells = _first_cells(firsts)
    items, counts = np.empty(first_cells[-1], np.min_scalar_type(len(labels))), np.empty(firsts[-1], np.uint32)
    run_all(
        lambda place: _spell_out(parts[place], ranks[place], tops, bucket_starts, firsts, first_cells, items, counts),
        range(len(parts))[::-1],
    )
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
        bucket = np.uint64(tops[found[row, LENGTH]] - found[row, COUNT])
        ranks[row] = sizes[bucket]
        sizes[bucket] += 1
    return ranks


@kernel
def _spell_out(
    found: Ints,
    ranks: Ints,
    tops: Ints,
    bucket_starts: Ints,
    firsts: Ints,
    first_cells: Ints,
    items: Ints,
    counts: Ints,
) -> None:
    # Row k holds the current set of k items, in order.
    path = np.zeros((len(firsts), len(firsts)), np.uint32)
    for row in range(len(found)):
        length, item, count = found[row, LENGTH], found[row, ITEM], found[row, COUNT]
        number = np.uint64(bucket_starts[np.uint64(tops[length] - count)] + ranks[row])
        counts[number] = count
        cell = np.uint64(first_cells[length] + (np.int64(number) - firsts[length]) * length)
        shorter = np.uint64(length - 1)
        for place in range(shorter):  # an insertion without a branch
            other = path[shorter, place]
            items[cell + place] = path[length, place] = min(other, item)
            item = max(other, item)
        items[cell + shorter] = path[length, shorter] = item
