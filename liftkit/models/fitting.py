"""The maximum-likelihood fit of a binary outcome on a design."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from liftkit.errors import DataError
from liftkit.models import separation
from liftkit.models.design import Batch, Design, summed
from liftkit.models.separation import Block
from liftkit.runtime import progress
from liftkit.runtime.arrays import Flags, Floats, Ints
from liftkit.runtime.blas import single_threaded_blas
from liftkit.runtime.threads import in_parallel
from liftkit.stats.newton import Expansion, Optimum, Unbounded, independent_columns, maximise, not_converged

# A number is aliased when the earlier terms explain all but this share of its sum of squares;
# a level, when they explain all but this fraction of one row.
_ALIASED_SHARE = 1e-11
_ALIASED_ROWS = 1e-5

_THREADED_BLAS_FROM = 1000  # terms, from which solving outweighs the passes over the rows

_SAMPLE_EVERY = 16
_SAMPLE_FROM = 100_000
_SAMPLE_TOLERANCE = 1.0
_SAMPLE_PRIOR = 0.25  # keeps levels that the sample lacks or separates near zero


@dataclass(frozen=True)
class Fit:
    """In design units, over `slots`: those of the terms that are not aliased."""

    slots: Ints
    coefficients: Floats
    covariance: Floats
    log_likelihood: float
    iterations: int
    separating: dict[Block, list[str]]  # with their one-class levels, where that is the cause


def fit(design: Design) -> Fit:
    with single_threaded_blas() if design.slot_count < _THREADED_BLAS_FROM else nullcontext():
        return _fit(design)


def _fit(design: Design) -> Fit:
    progress.begin("Preparing the fit")
    batches = design.batches()
    sample = design.batches(_SAMPLE_EVERY) if len(design.events) >= _SAMPLE_FROM else None
    # Terms that differ within a sample differ in the whole.
    if sample is None or not (kept := _distinct_terms(design, sample)).all():
        kept = _distinct_terms(design, batches)
    slots = design.term_slots[kept]

    start = np.zeros(len(slots))
    start[0] = logit(float(np.average(design.events, weights=design.weights)))
    if sample is not None:
        start = _warm_start(design, sample, slots, start)

    separating = separation.one_class_levels(design)
    while True:
        precision = separation.prior_precision(design, list(separating))[np.ix_(slots, slots)]
        try:
            optimum = _optimum(design, batches, slots, start, precision)
            break
        except Unbounded as unbounded:
            suspects = [block for block in separation.blocks_of(design) if block not in separating]
            culprits = separation.at_fault(design, design.spread(unbounded.direction, slots), suspects)
            if not culprits:
                raise not_converged() from None
            separating |= {block: [] for block in culprits}

    unit = _weight_unit(design)
    log_likelihood = optimum.expansion.value * unit + float(optimum.point @ precision @ optimum.point) / 2
    return Fit(slots, optimum.point, optimum.covariance() / unit, log_likelihood, optimum.iterations, separating)


def logit(rate: float) -> float:
    return float(np.log(rate) - np.log1p(-rate))


def _weight_unit(design: Design) -> float:
    """Objectives are divided by this, so that the solver's tolerances hold for weights of any size."""
    return 1.0 if design.weights is None else float(design.weights.mean())


def _distinct_terms(design: Design, batches: Sequence[Batch]) -> Flags:
    def squares(batch: Batch) -> Expansion:
        ones = np.ones(len(batch.events))
        return batch.expansion(0.0, ones, ones)

    gram = summed(squares, batches, design.term_slots).information
    is_level = design.term_slots >= design.starts[0]
    return independent_columns(gram, np.where(is_level, _ALIASED_ROWS, _ALIASED_SHARE * np.diag(gram)))


def _log_likelihood(batch: Batch, coefficients: Floats) -> Expansion:
    # In terms of the margin, the log odds of the class seen, nothing overflows or cancels.
    signs = batch.events * 2.0 - 1.0
    margins = batch.times(coefficients) * signs
    small = np.exp(-np.abs(margins))
    likely = 1 / (1 + small)
    unlikely = small * likely
    values = np.minimum(margins, 0) - np.log1p(small)
    residuals = np.where(margins < 0, likely, unlikely) * signs
    curvatures = likely * unlikely
    if batch.weights is not None:
        values, residuals, curvatures = (each * batch.weights for each in (values, residuals, curvatures))
    return batch.expansion(float(values.sum()), curvatures, residuals)


def _objective(
    design: Design, batches: Sequence[Batch], slots: Ints, precision: Floats, centre: Floats | float = 0.0
) -> Callable[[Floats], Expansion]:
    unit = _weight_unit(design)

    def expand(point: Floats) -> Expansion:
        progress.begin("Fitting")
        coefficients = design.spread(point, slots)
        data = summed(lambda batch: _log_likelihood(batch, coefficients), batches, slots)
        pull = np.einsum("ij,j", precision, point - centre)
        total = data + Expansion(-float((point - centre) @ pull) / 2, -pull, precision)
        return Expansion(total.value / unit, total.gradient / unit, total.information / unit)

    return expand


def _optimum(design: Design, batches: Sequence[Batch], slots: Ints, start: Floats, precision: Floats) -> Optimum:
    def is_large(step: Floats) -> bool:
        # One wild value turns a tiny step into a large change of log odds, and nearly collinear terms
        # do the reverse; separation is large by both measures.
        if np.abs(step).max() < 1e-3:
            return False
        coefficients = design.spread(step, slots)
        return bool(max(in_parallel(lambda batch: np.abs(batch.times(coefficients)).max(), batches)) > 0.5)

    return maximise(_objective(design, batches, slots, precision), start, is_large=is_large)


def _warm_start(design: Design, sample: Sequence[Batch], slots: Ints, flat: Floats) -> Floats:
    """A rough fit on the sample, after which a few passes over all rows suffice."""
    precision = np.eye(len(slots)) * _SAMPLE_PRIOR * _weight_unit(design)
    expand = _objective(design, sample, slots, precision, flat)
    try:
        return maximise(expand, flat, is_large=lambda _: False, tolerance=_SAMPLE_TOLERANCE).point
    except DataError:  # only the fit on all rows can say that there is no fit
        return flat
