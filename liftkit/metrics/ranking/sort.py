"""The sort behind every score metric: each group's scores are split by class and sorted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from liftkit.engine.arrays import Flags, Floats, Ints, offsets_of, read_only
from liftkit.engine.config import thread_count
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.metrics.ranking import kernels

OTHERS, EVENTS = 0, 1

_ROWS_A_THREAD = 100_000
_ROWS_A_TASK = 8_000_000  # this many sort in well under a second
_PIVOT_SAMPLE = 4096


@dataclass(frozen=True)
class ScoreRows:
    """The rows to rank."""

    scores: Floats
    events: Flags
    weights: Floats | None
    groups: Ints | None
    group_count: int
    base_rate: float | None

    def columns(self, chunk: slice) -> tuple[Floats, Flags, Ints, Floats]:
        """Scores, events, groups and weights for a kernel, with an empty array for what is absent."""
        groups = np.empty(0, np.int32) if self.groups is None else self.groups[chunk]
        weights = np.empty(0) if self.weights is None else self.weights[chunk]
        return read_only(self.scores[chunk]), read_only(self.events[chunk]), read_only(groups), read_only(weights)

    def group_codes(self) -> Ints:
        return np.zeros(len(self.scores), np.int32) if self.groups is None else self.groups

    def runs(self) -> Ints:
        """Each row's run in a `Ranking`, which is `2 * group + class`."""
        return self.events.astype(np.intp) + (0 if self.groups is None else 2 * self.groups)

    def take(self, rows: Ints) -> "ScoreRows":
        return replace(self, **{name: array.take(rows) for name, array in self._arrays().items()})

    @staticmethod
    def concat(parts: list["ScoreRows"]) -> "ScoreRows":
        names = parts[0]._arrays()
        arrays: dict[str, Any] = {name: np.concatenate([getattr(each, name) for each in parts]) for name in names}
        return replace(parts[0], **arrays)

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True)
class Ranking:
    """Run `2 * group + class` is `keys[bounds[run] : bounds[run + 1]]`, best score first."""

    keys: Floats  # minus the scores, so that best first is ascending
    running: Floats  # each run's running total of weights; empty if every row counts once
    bounds: Ints
    base_rate: float | None
    given_class_weights: Floats | None = None  # set when these rows are only part of the table

    @property
    def group_count(self) -> int:
        return len(self.bounds) // 2

    @property
    def arrays(self) -> tuple[Floats, Floats, Ints]:
        return self.keys, self.running, self.bounds

    def locate(self, groups: Ints, scores: Floats, *, inclusive: bool) -> tuple[Ints, Floats]:
        """By class: where the rows above each score end, and their weight. `inclusive` counts tied rows as above."""
        return kernels.locate(*self.arrays, groups, -scores, inclusive)

    @cached_property
    def seen(self) -> Floats:
        """The weight of each group's classes, as they are in the data."""
        sizes = np.diff(self.bounds)
        totals = np.where(sizes, self.running[self.bounds[1:] - 1], 0.0) if len(self.running) else sizes
        return totals.astype(np.float64).reshape(-1, 2)

    @cached_property
    def class_weights(self) -> Floats:
        given = self.given_class_weights
        return base_rate_weights(self.seen, self.base_rate) if given is None else given


def class_totals(rows: ScoreRows, values: Floats | None = None) -> Floats:
    """The total weight, or the weighted total of `values`, by group and class."""
    weighted = rows.weights if values is None else values if rows.weights is None else values * rows.weights
    return np.bincount(rows.runs(), weighted, 2 * rows.group_count).reshape(-1, 2).astype(np.float64)


def base_rate_weights(seen: Floats, base_rate: float | None) -> Floats:
    """The weight for each class that brings the whole table's event rate to `base_rate`."""
    if base_rate is None:
        return np.ones(2)
    totals = seen.sum(axis=0)
    return np.asarray(np.array([1 - base_rate, base_rate]) * totals.sum() / totals)


def rank(rows: ScoreRows) -> Ranking:
    # Rows are first bucketed by range of score, so that each thread sorts a bucket and no merge is needed.
    size = len(rows.scores)
    parts = max(min(thread_count(), size // _ROWS_A_THREAD), -(-size // _ROWS_A_TASK))
    ranges = -(-parts // rows.group_count)
    sample = np.sort(-rows.scores[:: size // _PIVOT_SAMPLE + 1])
    pivots = sample[np.arange(1, ranges) * len(sample) // ranges]
    chunks = chunk_slices(size, -(-size // parts))
    keys, running = np.empty(size), np.empty(0 if rows.weights is None else size)

    def scatter(into: Floats) -> None:
        run_all(lambda at: _scatter(*rows.columns(chunks[at]), pivots, cursors[at], into, running), range(len(chunks)))

    # The cursors are padded, so that two threads never write to one cache line.
    buckets = 2 * rows.group_count * ranges
    cursors = np.zeros((len(chunks), buckets + 16), np.uint64)
    scatter(keys[:0])
    starts = offsets_of(cursors[:, :buckets].T.ravel().astype(np.int64))
    cursors[:, :buckets] = starts[:-1].reshape(buckets, len(chunks)).T
    scatter(keys)

    edges = starts[:: len(chunks)]
    _sort_buckets(keys, running, edges, parts)
    bounds = np.ascontiguousarray(edges[::ranges])
    if rows.weights is not None:
        _accumulate(running, bounds)
    return Ranking(keys, running, bounds, rows.base_rate)


def _sort_buckets(keys: Floats, weights: Floats, edges: Ints, parts: int) -> None:
    def sort(buckets: Ints) -> None:
        for start, stop in zip(edges[buckets].tolist(), edges[buckets + 1].tolist(), strict=True):
            if len(weights):
                order = np.argsort(keys[start:stop])
                keys[start:stop], weights[start:stop] = keys[start:stop].take(order), weights[start:stop].take(order)
            else:
                keys[start:stop].sort()

    sizes = np.diff(edges)
    largest_first = np.argsort(-sizes)[: np.count_nonzero(sizes > 1)]
    tasks = 1 if parts == 1 else 4 * parts
    run_all(sort, [largest_first[first::tasks] for first in range(tasks)])


@kernel
def _scatter(
    scores: Floats, events: Flags, groups: Ints, weights: Floats, pivots: Floats, cursors: Ints, keys: Floats,
    key_weights: Floats,
) -> None:  # fmt: skip
    """Write each row at its bucket's cursor. If `keys` is empty, only count the rows of each bucket."""
    for row in range(len(scores)):
        key = 0.0 - scores[row]
        run = np.int64(events[row]) + (2 * groups[row] if len(groups) else 0)
        place = run * (len(pivots) + 1)
        for pivot in range(len(pivots)):
            place += key >= pivots[pivot]
        bucket = np.uint64(place)
        at = cursors[bucket]
        cursors[bucket] = at + np.uint64(1)
        if len(keys):
            keys[at] = key
            if len(weights):
                key_weights[at] = weights[row]


@kernel
def _accumulate(weights: Floats, bounds: Ints) -> None:
    for run in range(len(bounds) - 1):
        for row in range(bounds[run] + 1, bounds[run + 1]):
            weights[row] += weights[row - 1]
