"""The rows from which the additive model chooses its knots, its shrinkage and its tables.

A small table is used whole. A large one is sampled by a hash of each row's values, so the sample does not depend on the
order of the rows or on how they are partitioned. Either way, the rows are put in the order of their hashes. The fit
makes many close choices, and that keeps rounding from tipping one.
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
        rows = TrainingData.joined(list(training.parts.collect(lambda part: part)))
        return Sample(rows.take(np.argsort(rows.hashes(seed))), np.ones(2))
    rates = np.minimum(max(SAMPLE_ROWS // 2, SAMPLE_ROWS - counts.min()) / np.maximum(counts, 1), 1)

    # Equal rows have one hash, so all are drawn or none. To keep that from swaying the sample, a row that recurs is
    # drawn more surely and weighs less. The count of its hash's bucket shows how often it recurs.
    def buckets(hashes: Ints) -> Ints:
        return (hashes & np.uint64(2**_BUCKET_BITS - 1)).astype(np.intp)

    sizes = training.parts.reduce(lambda part: np.bincount(buckets(part.hashes(seed)), minlength=2**_BUCKET_BITS))
    usual = float(np.median(sizes))
    copies = np.maximum(sizes - usual - 5 * np.sqrt(usual) - 5, 1)

    def draw(part: TrainingData) -> tuple[TrainingData, Ints]:
        hashes, own_rates = part.hashes(seed), rates.take(part.classes.codes)
        chances = np.minimum(own_rates * copies.take(buckets(hashes)), 1)
        drawn = np.flatnonzero(hashes >> np.uint64(11) < chances * 2.0**53)
        weights = own_rates[drawn] / chances[drawn] * (1 if part.weights is None else part.weights[drawn])
        return _merge_equal_rows(replace(part.take(drawn), weights=weights), hashes[drawn])

    parts, hashes = zip(*training.parts.collect(draw), strict=True)
    return Sample(_merge_equal_rows(TrainingData.joined(list(parts)), np.concatenate(hashes))[0], rates)


def _merge_equal_rows(rows: TrainingData, hashes: Ints) -> tuple[TrainingData, Ints]:
    distinct, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    return replace(rows.take(firsts), weights=np.bincount(places, rows.weights, len(firsts)).astype(float)), distinct
