"""Ranks data larger than memory, by shuffling its rows into ranges of group and score that are ranked separately.

A range knows the weight ahead of it and each group's total, so it can compute its part of any sum over the ranking.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from liftkit.engine.arrays import Flags, Floats, Ints, read_only
from liftkit.engine.jit import kernel
from liftkit.engine.partitions import InMemory, Partitioned, rows_by_key
from liftkit.metrics.ranking.sort import Ranking, ScoreRows, base_rate_weights, class_totals, rank

_SAMPLE = 256  # rows from each partition
_BYTES_A_ROW = 24


@dataclass(frozen=True)
class Range:
    """`ranking` numbers its groups from `first_group`. `ahead` and `totals` are weights by group and class."""

    ranking: Ranking
    first_group: int
    ahead: Floats
    totals: Floats


@dataclass(frozen=True)
class Ranges:
    parts: Partitioned[Range]
    totals: Floats
    class_weights: Floats


def rank_in_ranges(parts: Partitioned[ScoreRows]) -> Ranges:
    if isinstance(parts, InMemory):
        ranking = rank(parts.part)
        only = Range(ranking, 0, np.zeros_like(ranking.seen), ranking.seen)
        return Ranges(InMemory(only), ranking.seen, ranking.class_weights)
    groups, scores, size = _pivots(parts)
    key_count = 2 * len(scores) + 2
    pieces = parts.shuffle(lambda rows: _split_by_range(rows, groups, scores), _merge_range, key_count, size).cache()
    found = list(pieces.collect(lambda own: (own.key, own.first_group, class_totals(own.rows), own.rows.base_rate)))
    totals, ahead = np.zeros((max(first + len(seen) for _, first, seen, _ in found), 2)), {}
    for key, first, seen, _ in found:
        ahead[key] = totals[first].copy()  # only a range's first group can have begun earlier
        totals[first : first + len(seen)] += seen

    def rank_range(piece: _Piece) -> Range:
        own = totals[piece.first_group : piece.first_group + piece.rows.group_count]
        before = np.zeros_like(own)
        before[0] = ahead[piece.key]
        return Range(replace(rank(piece.rows), given_class_weights=class_weights), piece.first_group, before, own)

    class_weights = base_rate_weights(totals, found[0][3])
    return Ranges(pieces.map(rank_range), totals, class_weights)


def _pivots(parts: Partitioned[ScoreRows]) -> tuple[Ints, Floats, float]:
    """The groups and scores that split the rows into ranges of about equal size, and the bytes of all rows."""

    def sample(rows: ScoreRows) -> list[tuple[Ints, Floats, Floats]]:
        size = len(rows.scores)
        chosen = np.random.default_rng(0).integers(max(size, 1), size=min(size, _SAMPLE))
        return [(rows.group_codes()[chosen], rows.scores[chosen], np.full(len(chosen), size / max(len(chosen), 1)))]

    groups, scores, stands_for = map(np.concatenate, zip(*parts.reduce(sample, list.__add__), strict=True))
    order = np.lexsort((-scores, groups))
    running = np.cumsum(stands_for[order])
    count = parts.partitions_for(size := running[-1] * _BYTES_A_ROW)
    chosen = order[np.searchsorted(running, np.arange(1, count) * running[-1] / count)]
    return groups[chosen].astype(np.int32), scores[chosen], size


def _split_by_range(rows: ScoreRows, pivot_groups: Ints, pivot_scores: Floats) -> Iterator[tuple[int, ScoreRows]]:
    """Rows that tie with a pivot become one row per class, since a tie too large for a range is always a pivot."""
    places, tied = _places(*rows.columns(slice(None)), read_only(pivot_groups), read_only(pivot_scores))
    for place, own in rows_by_key(places, len(pivot_scores) + 2):
        if place <= len(pivot_scores):
            yield 2 * place, rows.take(own)
    for place in np.flatnonzero(tied.any(axis=1)).tolist():
        kinds = np.flatnonzero(tied[place])
        groups, scores = (np.full(len(kinds), each[place]) for each in (pivot_groups, pivot_scores))
        yield 2 * place + 1, replace(rows, scores=scores, events=kinds == 1, weights=tied[place, kinds], groups=groups)


@dataclass(frozen=True)
class _Piece:
    key: int
    first_group: int
    rows: ScoreRows


def _merge_range(key: int, pieces: Iterator[ScoreRows]) -> _Piece:
    rows = ScoreRows.concat(list(pieces))
    if rows.groups is None or rows.group_count == 1:
        return _Piece(key, 0, replace(rows, groups=None))
    first, last = int(rows.groups.min()), int(rows.groups.max())
    return _Piece(key, first, replace(rows, groups=rows.groups - np.int32(first), group_count=last - first + 1))


@kernel
def _places(
    scores: Floats, events: Flags, groups: Ints, weights: Floats, pivot_groups: Ints, pivot_scores: Floats
) -> tuple[Ints, Floats]:
    """Returns each row's range (one past the last if it ties with a pivot), and each pivot's tied weight by class."""
    count = len(pivot_scores)
    places, tied = np.empty(len(scores), np.uint32), np.zeros((count, 2))
    for row in range(len(scores)):
        group, score, low, size = groups[row] if len(groups) else 0, scores[row], 0, count + 1
        while size > 1:
            at = low + size // 2 - 1
            is_past = (pivot_groups[at] < group) | ((pivot_groups[at] == group) & (pivot_scores[at] > score))
            low, size = low + size // 2 * is_past, size - size // 2
        if low < count and pivot_scores[low] == score and pivot_groups[low] == group:
            tied[low, np.int64(events[row])] += weights[row] if len(weights) else 1.0
            low = count + 1
        places[row] = low
    return places, tied
