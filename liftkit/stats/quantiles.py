"""Exact weighted quantiles of values that may be partitioned."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from liftkit.engine.arrays import Array, Floats
from liftkit.engine.partitions import InMemory, Partitioned, keys_of, rows_by_key
from liftkit.stats.folds import row_hashes

_SAMPLE = 256  # values from each partition
_MOST_EDGES = 2**16
_SLACK = 1e-9  # the weight of a bracket and that of its values may round differently

Weighted: TypeAlias = tuple[Array, Floats | None]


def quantiles(parts: Partitioned[Weighted], depths: Floats) -> Floats:
    """The lowest value with each share of the weight at or below it. Empty if there are no values."""
    values, weights = parts.part if isinstance(parts, InMemory) else _around(parts, depths)
    if not len(values):
        return np.empty(0)
    return np.asarray(np.quantile(values, depths, weights=weights, method="inverted_cdf"), np.float64)


def _around(parts: Partitioned[Weighted], depths: Floats) -> Weighted:
    """Condense the values without changing their quantiles. Values far from any quantile are merged into brackets."""
    edges = np.unique(parts.reduce(lambda part: part[0][:: len(part[0]) // _SAMPLE + 1], np.append))
    edges = edges[:: len(edges) // _MOST_EDGES + 1].astype(np.float64)
    if not len(edges):
        return edges, None
    size = len(edges) + 1
    totals = parts.reduce(lambda part: np.bincount(np.searchsorted(edges, part[0], "right"), part[1], size))
    through = np.cumsum(totals) / totals.sum()
    is_near = ((through[:, None] >= depths - _SLACK) & (np.append(0, through[:-1])[:, None] <= depths + _SLACK)).any(1)

    def near(part: Weighted) -> list[tuple[Array, Array]]:
        rows = is_near[np.searchsorted(edges, part[0], "right")]
        values, places = np.unique(part[0][rows], return_inverse=True)
        return [(values, np.bincount(places, None if part[1] is None else part[1][rows], len(values)))]

    far = np.append(-np.inf, edges)[~is_near], totals[~is_near]
    values, weights = map(np.concatenate, zip(far, *parts.reduce(near, list.__add__), strict=True))
    return values, weights.astype(np.float64)


def without_repeats(parts: Partitioned[Weighted]) -> Partitioned[Weighted]:
    size = 8 * parts.reduce(lambda part: len(part[0]))
    keys = parts.partitions_for(size)

    def split(part: Weighted) -> Iterator[tuple[int, Array]]:
        values = np.unique(part[0]).astype(np.float64)
        homes = keys_of(row_hashes([values], len(values), 0), keys)
        return ((key, values[rows]) for key, rows in rows_by_key(homes, keys))

    def merge(_: int, pieces: Iterator[Array]) -> Weighted:
        return np.unique(np.concatenate(list(pieces))), None

    return parts.shuffle(split, merge, keys, size).cache()
