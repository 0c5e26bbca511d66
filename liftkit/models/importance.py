"""Importance: each feature's mean absolute effect over the training rows, as a share of the total.

A linear predictor's is exact, because it is a sum over rows that costs less than hashing them would. Any other model
has to score its rows again for each feature, so it uses a small sample, and only when its importance is asked for.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.parallel import chunk_slices, run_all, single_threaded_blas
from liftkit.engine.partitions import Partitioned, only_part
from liftkit.models.features.columns import EncodedColumns, average_column
from liftkit.models.features.encoder import Effect, Encoder, some_rows
from liftkit.models.features.fit_encoder import EncodedRows
from liftkit.models.features.terms import Term
from liftkit.stats.folds import row_hashes

SAMPLE_ROWS = 2000
_CHUNK_ROWS = 2**16
_BUCKET_BITS = 16

# From encoded rows and their number, each feature's name with its effect on each row.
RowEffects = Callable[[EncodedColumns, int], Mapping[str, Floats]]


class EffectSizes:
    """Each feature's mean absolute effect."""

    def __init__(self, features: list[str], sizes: Floats) -> None:
        if sizes.shape != (len(set(features)),) or len(sizes) != len(features) or (sizes < 0).any():
            raise ValueError("its importance needs one size for each feature")
        self.features, self.sizes = features, sizes

    @staticmethod
    def of(sizes: Mapping[str, float]) -> "EffectSizes":
        return EffectSizes(list(sizes), np.array(list(sizes.values()), float))

    def table(self) -> pl.DataFrame:
        """If no feature has any effect, they share alike."""
        sizes = self.sizes if self.sizes.any() else np.ones(len(self.sizes))
        shares = sizes / sizes.sum()
        table = pl.DataFrame({"feature": pl.Series(self.features, dtype=pl.String), "importance": shares})
        return table[np.argsort(-shares.round(12), kind="stable")]  # rounding must not order two equal features


class SampledSizes(EffectSizes):
    """Sizes that are measured on a sample of the rows in memory, when they are first used."""

    def __init__(self, rows: Partitioned[EncodedRows], effects: RowEffects) -> None:
        whole = only_part(rows)
        drawn, self._weights = _draw(whole)
        self._sample, self._effects = some_rows(whole.columns, drawn), effects

    @cached_property
    def _measured(self) -> EffectSizes:
        with single_threaded_blas():
            effects = self._effects(self._sample, len(self._weights))
        sizes = {}
        for name, own in effects.items():
            centred = own - np.average(own, axis=-1, weights=self._weights, keepdims=True)
            sizes[name] = float(np.average(_magnitudes(centred), weights=self._weights))
        return EffectSizes.of(sizes)

    @property
    def features(self) -> list[str]:  # type: ignore[override]
        return self._measured.features

    @property
    def sizes(self) -> Floats:  # type: ignore[override]
        return self._measured.sizes

    def __reduce__(self) -> Any:
        """A pickled model holds the answer, and none of the customers."""
        return EffectSizes, (self.features, self.sizes)


def _draw(rows: EncodedRows) -> tuple[Ints, Floats]:
    """Lay the rows end to end in order of hash, each as long as its weight, and take those at evenly spaced marks.

    A row that recurs is then drawn as often as it should be, and a whole weight is the same as repeating the row.
    """
    size = len(rows.classes)
    weights = np.ones(size) if rows.weights is None else rows.weights
    if size <= SAMPLE_ROWS:
        return np.arange(size), weights
    # A null holds the mean, whose last digits depend on the order of the rows.
    columns = [each for each in rows.columns.values() if len(each.values)]
    numbers = [np.where(each.codes, np.nan, each.values) if len(each.codes) else each.values for each in columns]
    hashes = row_hashes([*numbers, *(each.codes for each in rows.columns.values() if not len(each.values))], size, 0)

    # Only the buckets that hold a mark need to be sorted.
    buckets = (hashes >> np.uint64(64 - _BUCKET_BITS)).astype(np.intp)
    totals = np.bincount(buckets, weights, 2**_BUCKET_BITS)
    marks = (np.arange(SAMPLE_ROWS) + 1 / np.pi) / SAMPLE_ROWS * totals.sum()  # no mark is on the edge of a row
    marked = np.searchsorted(np.cumsum(totals), marks)
    is_marked = np.bincount(marked, minlength=len(totals)) > 0
    near = np.flatnonzero(is_marked.take(buckets))
    near = near[np.argsort(hashes[near])]
    places = np.searchsorted(np.cumsum(weights[near]), marks - np.cumsum(totals * ~is_marked)[marked])
    drawn, counts = np.unique(near.take(places, mode="clip"), return_counts=True)
    return drawn, counts.astype(np.float64)


def _magnitudes(effects: Floats) -> Floats:
    """Sum up the first axis, of predictors. Classes are compared with their mean, so the reference does not matter."""
    if len(effects) == 1:
        return np.asarray(np.abs(effects[0]))
    mean = effects.sum(axis=0) / (len(effects) + 1)
    return np.asarray(np.abs(effects - mean).sum(axis=0) + np.abs(mean))


def linear_sizes(encoder: Encoder, slopes: Floats, rows: Partitioned[EncodedRows] | None) -> EffectSizes | None:
    """None if the rows are needed and not given. A model of categories alone needs none, as it keeps their shares."""
    by_column = defaultdict[str, list[tuple[Term, Floats]]](list)
    for term, own in zip(encoder.terms, encoder.by_term(slopes), strict=True):
        for name in term.columns:
            by_column[name].append((term, own))
    sizes, lines, others = dict.fromkeys(encoder.columns, 0.0), {}, dict[Term, Floats]()
    for name, terms in by_column.items():
        term, own = terms[0]
        if len(terms) > 1 or len(term.columns) > 1 or term.knots:
            others |= dict(terms)
        elif term.categories:
            sizes[name] = float(_magnitudes(Effect(term, own).table[:, 0]) @ term.shares)
        else:
            lines[name] = term.means[0], float(_magnitudes(own)[0])
    if not lines and not others:
        return EffectSizes.of(sizes)
    if rows is None:
        return None
    effects = [Effect(*each) for each in others.items()]
    names = [*lines, *(name for name, _ in feature_effects(encoder, effects, None, 0))]

    def of_partition(part: EncodedRows) -> Floats:
        def of_chunk(chunk: slice) -> Floats:
            size, weights = chunk.stop - chunk.start, None if part.weights is None else part.weights[chunk]

            def total(values: Floats) -> float:
                return float(values.sum() if weights is None else np.einsum("i,i", values, weights))

            totals, gaps = [size if weights is None else weights.sum()], np.empty(size)
            for name, (mean, slope) in lines.items():
                np.subtract(part.columns[name].values[chunk], mean, out=gaps)
                totals.append(slope * total(np.abs(gaps, out=gaps)))
            encoded = some_rows(part.columns, chunk) if effects else {}
            totals += [total(_magnitudes(each)) for _, each in feature_effects(encoder, effects, encoded, size)]
            return np.array(totals, float)

        return sum(run_all(of_chunk, chunk_slices(len(part.classes), _CHUNK_ROWS)), np.zeros(1 + len(names)))

    weight, *totals = rows.reduce(of_partition)
    for name, each in zip(names, totals, strict=True):
        sizes[name] = sizes.get(name, 0.0) + each / weight
    return EffectSizes.of(sizes)


def feature_effects(
    encoder: Encoder, effects: Collection[Effect], encoded: EncodedColumns | None, rows: int
) -> Iterator[tuple[str, Floats]]:
    """What each column and each interaction adds, by predictor and row. With no rows, only the names are of use.

    Most of a product's effect can belong to its columns, depending on where their zeros or reference levels are. So a
    column is given what the product adds while the other column is average, and the interaction is what remains.
    """

    def of(effect: Effect, *averaged: str) -> Floats:
        added = np.zeros((len(effect.table), rows))
        if encoded and rows:
            averages = {name: average_column(encoder.by_name[name], rows) for name in averaged}
            effect.add_to(added, {name: encoded[name] for name in effect.term.columns} | averages)
        return added

    by_columns = defaultdict[frozenset[str], list[Effect]](list)
    for effect in effects:
        by_columns[frozenset(effect.term.columns)].append(effect)
    from_products: dict[str, Floats] = {}
    for columns, own in by_columns.items():
        if len(columns) == 2:
            first, second = sorted(columns)
            whole, neither = sum(map(of, own)), sum(of(each, first, second) for each in own)
            for name, other in (first, second), (second, first):
                alone = np.asarray(sum(of(each, other) for each in own) - neither)
                from_products[name], whole = from_products.get(name, 0) + alone, whole - alone
            term = own[0].term
            is_swapped = not term.feature.startswith((term.columns[0] + ":", f"spline({term.columns[0]}"))
            yield ":".join(term.columns[:: -1 if is_swapped else 1]), np.asarray(whole)
    for columns, own in by_columns.items():
        if len(columns) == 1:
            name = next(iter(columns))
            yield name, np.asarray(sum(map(of, own), from_products.pop(name, 0)))
    yield from from_products.items()
