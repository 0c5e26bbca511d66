"""`Itemsets`, which stores itemsets with their counts, and the error for a search that finds too many."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.association.rules.kernels import fill_index
from liftkit.engine.arrays import Ints, offsets_of, read_only
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.errors import LimitError
from liftkit.messages import Option

RAISE_THRESHOLD = "Raise " + Option("min_support") + " or " + Option("min_count")

_CHUNK_ROWS = 2**15


@dataclass(frozen=True)
class Itemsets:
    """Sets are numbered shortest first. Items are codes into `labels`, ascending within a set."""

    labels: pl.Series
    items: Ints  # all sets end to end
    counts: Ints
    firsts: Ints  # by length: the number of the first set of that length

    @property
    def longest(self) -> int:
        return len(self.firsts) - 2

    @cached_property
    def first_cells(self) -> Ints:
        """For each length, where the sets of that length start in `items`."""
        return first_cells_of(self.firsts)

    @cached_property
    def lookup(self) -> tuple[Ints, ...]:
        """The arrays with which kernels find a set's subsets, ending with a hash table for each shorter length."""
        starts = offsets_of(3 * np.diff(self.firsts)[:-1])
        index = np.zeros(starts[-1], np.uint32)
        singles = np.zeros(len(self.labels) + 1, np.int64)
        singles[self.matrix(1).ravel()] = np.arange(len(self.matrix(1)))
        run_all(
            lambda length: fill_index(self.matrix(length), index[starts[length] : starts[length + 1]]),
            range(2, self.longest),
        )
        return self.items, self.counts, self.firsts, self.first_cells, singles, index, starts

    def numbers(self, length: int) -> slice:
        end = len(self.counts)
        return slice(*self.firsts[length : length + 2]) if length <= self.longest else slice(end, end)

    def matrix(self, length: int) -> Ints:
        """The sets of one length, with a row for each."""
        cells = slice(*self.first_cells[length : length + 2]) if length <= self.longest else slice(0, 0)
        return self.items[cells].reshape(-1, length)

    def lengths(self, numbers: Ints) -> Ints:
        return np.searchsorted(self.firsts, numbers, "right") - 1

    def flat(self, numbers: Ints) -> tuple[Ints, Ints]:
        """Where each of these sets starts, and their items end to end."""
        lengths = self.lengths(numbers)
        offsets, numbers = offsets_of(lengths), read_only(numbers.astype(np.int64))
        return offsets, _items_of(self.items, self.firsts, self.first_cells, numbers, lengths, int(offsets[-1]))

    def labeller(self, numbers: Ints) -> Callable[[Ints], pl.Series]:
        """A function that gives any of these sets as lists of labels. A set is labelled once, however often used."""
        is_used = np.zeros(len(self.counts), bool)
        is_used[numbers] = True
        levels = [self.matrix(length)[is_used[self.numbers(length)]] for length in range(1, self.longest + 1)]
        if not any(map(len, levels[1:])):
            singles = self.matrix(1)
            return lambda chosen: as_lists(self.labels, singles.take(chosen, axis=0))
        lists = pl.concat([as_lists(self.labels, level) for level in levels if len(level)], rechunk=True)
        places = np.cumsum(is_used, dtype=np.uint32) - np.uint32(1)
        return lambda chosen: lists[places.take(chosen)]

    def lists(self, numbers: Ints) -> pl.Series:
        return self.labeller(numbers)(numbers)

    def table(self, n_baskets: int) -> pl.DataFrame:
        def chunk(task: tuple[int, slice]) -> pl.DataFrame:
            length, rows = task
            counts = self.counts[self.numbers(length)][rows]
            items, lengths = as_lists(self.labels, self.matrix(length)[rows]), np.full(len(counts), length)
            columns = {"items": items, "length": lengths, "count": counts.astype(np.int64)}
            return pl.DataFrame(columns | {"support": counts / n_baskets})

        lengths = range(1, self.longest + 1)
        tasks = [(length, rows) for length in lengths for rows in chunk_slices(len(self.matrix(length)), _CHUNK_ROWS)]
        return pl.concat(run_all(chunk, tasks or [(1, slice(0))]))


def as_lists(labels: pl.Series, matrix: Ints) -> pl.Series:
    """Each row of codes as a list of labels. Indexing a Series is several times quicker than `gather`."""
    if not len(matrix):
        return pl.Series([], dtype=pl.List(labels.dtype))
    return labels[pl.Series(matrix.ravel()).cast(pl.UInt32)].reshape(matrix.shape).cast(pl.List(labels.dtype))


def first_cells_of(firsts: Ints) -> Ints:
    return offsets_of(np.diff(firsts) * np.arange(len(firsts) - 1))


@kernel
def _items_of(items: Ints, firsts: Ints, first_cells: Ints, numbers: Ints, lengths: Ints, size: int) -> Ints:
    taken, used = np.empty(size, np.uint32), 0
    for row, length in enumerate(lengths):
        cell = first_cells[length] + (numbers[row] - firsts[length]) * length
        for place in range(length):
            taken[used + place] = items[cell + place]
        used += length
    return taken


def too_many(what: str, limit: int, way_out: str = RAISE_THRESHOLD, *, adjustable: bool = True) -> LimitError:
    more = ", or raise " + Option("max_results") + " if memory allows" if adjustable else ""
    return LimitError(f"The search finds more than {limit:,} {what}, which is the limit. ", way_out, more, ".")
