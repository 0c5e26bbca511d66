"""The rows from which the additive model chooses its knots, its shrinkage and its tables.

A small table is used whole. A large one is sampled by a hash of each row's values, so the sample does not depend on the
order of the rows or on how they are partitioned.
"""

from dataclasses import dataclass, replace

import numpy as np

from liftkit.engine.arrays import Floats, Ints
from liftkit.models.training_data import TrainingData, TrainingParts

SAMPLE_ROWS = 2**17
_BUCKET_BITS = 18


@dataclass(frozen=True)
class Sample:
    rows: TrainingData
    rates: Floats  # the share of each class that was drawn

    @property
    def is_complete(self) -> bool:
        return bool((self.rates == 1).all())


def draw_sample(training: TrainingParts, seed: int) -> Sample:
    """A rare class keeps all its rows, or half of the sample. The common class fills the rest."""
    counts = training.parts.reduce(lambda part: np.bincount(part.classes.codes, minlength=2))
    if counts.sum() <= SAMPLE_ROWS:
        return Sample(TrainingData.joined(list(training.parts.collect(lambda part: part))), np.ones(2))
    rates = np.minimum(max(SAMPLE_ROWS // 2, SAMPLE_ROWS - counts.min()) / np.maximum(counts, 1), 1)

    # Equal rows have one hash, so all are drawn or none. To keep that from swaying the sample, a row that recurs is
    # drawn more surely and weighs less. The count of its hash's bucket shows how often it recurs.
    def buckets(hashes: Ints) -> Ints:
        return (hashes & np.uint64(2**_BUCKET_BITS - 1)).astype(np.intp)

    sizes = training.parts.reduce(lambda part: np.bincount(buckets(part.hashes(seed)), minlength=2**_BUCKET_BITS))
    usual = float(np.median(sizes))
    copies = np.maximum(sizes - usual - 5 * np.sqrt(usual) - 5, 1)

    def draw(part: TrainingData) -> TrainingData:
        hashes, own_rates = part.hashes(seed), rates.take(part.classes.codes)
        chances = np.minimum(own_rates * copies.take(buckets(hashes)), 1)
        drawn = np.flatnonzero(hashes >> np.uint64(11) < chances * 2.0**53)
        weights = own_rates[drawn] / chances[drawn] * (1 if part.weights is None else part.weights[drawn])
        return _merge_equal_rows(part, drawn, hashes[drawn], weights)

    return Sample(TrainingData.joined(list(training.parts.collect(draw))), rates)


def _merge_equal_rows(part: TrainingData, rows: Ints, hashes: Ints, weights: Floats) -> TrainingData:
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    order = np.argsort(firsts)  # rows are taken faster in their own order
    return replace(
        part.take(rows[firsts[order]]), weights=np.bincount(places, weights, len(firsts))[order].astype(float)
    )
