"""Fitting the additive model's coefficients to every row, once a sample has chosen its form and its shrinkage.

Each pass adds up the gradient, so it works alike in memory, on a stream and on Spark. The sample's Hessian tells L-BFGS
how to scale its steps, which is why a few passes are enough.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from liftkit.engine import progress
from liftkit.engine.arrays import Floats, offsets_of
from liftkit.engine.parallel import run_all
from liftkit.engine.partitions import Partitioned, add_summaries
from liftkit.models.gam.backfit import Backfit
from liftkit.models.gam.main_effects import Block, Design, DiagonalBlock

CHUNK_ROWS = 2**15

_MOST_PASSES = 12
_SMALL_GAIN = 2e-5  # in log-likelihood, for each unit of curvature


@dataclass(frozen=True)
class Chunk:
    design: Design  # of every block's terms together
    response: Floats
    weights: Floats


def split_by_block(blocks: list[Block], values: Floats) -> list[Floats]:
    return np.split(values, offsets_of(np.array([each.design.size for each in blocks]))[1:-1])


def refit(fit: Backfit, blocks: list[Block], chunks: Partitioned[list[Chunk]]) -> tuple[float, Floats]:
    """Update the blocks' coefficients. Returns the log-likelihood, and the weight of the rows on each coefficient."""
    family = fit.family

    def one_pass(point: Floats, *, is_first: bool = False) -> list[Floats]:
        def of_chunk(chunk: Chunk) -> list[Floats]:
            value, *by_row = family.derivatives(chunk.design.times(point), chunk.response, chunk.weights)
            return [np.array([value]), *map(chunk.design.totals, [*by_row, chunk.weights] if is_first else by_row[:1])]

        def of_partition(own: list[Chunk]) -> list[Floats]:
            sums = [np.zeros(1), *[np.zeros(len(point))] * (3 if is_first else 1)]
            for each in run_all(of_chunk, own):
                sums = add_summaries(sums, each)
            return sums

        return chunks.reduce(of_partition)

    def by_block(work: Callable[[Block, Floats], Floats], vector: Floats) -> Floats:
        return np.concatenate(list(map(work, blocks, split_by_block(blocks, vector))))

    def with_prior(point: Floats, value: Floats, gradient: Floats) -> tuple[float, Floats]:
        pull = by_block(lambda block, own: block.prior_gradient(own), point)
        return float(value[0] - point @ pull / 2), gradient - pull

    progress.begin("Fitting to every row")
    point = np.concatenate([each.coefficients for each in blocks])
    log_likelihood, gradient, curvatures, counts = one_pass(point, is_first=True)
    for block, own in zip(blocks, split_by_block(blocks, curvatures), strict=True):
        if isinstance(block, DiagonalBlock):
            block.information = own
        else:
            block.measure(fit.curvatures * (curvatures[0] / fit.curvatures.sum()))

    value, slope = with_prior(point, log_likelihood, gradient)
    history: list[tuple[Floats, Floats]] = []
    for done in range(_MOST_PASSES):
        progress.advance(done / _MOST_PASSES)
        step = _lbfgs_step(slope, history, lambda each: by_block(lambda block, own: block.covariance_times(own), each))
        if len(history) > 2 and step @ slope / 2 < _SMALL_GAIN * curvatures[0]:
            break
        step = step if history else step / np.sqrt(len(blocks))  # blocks overlap, so together they overshoot
        new_log_likelihood, gradient = one_pass(point + step)
        new_value, new_slope = with_prior(point + step, new_log_likelihood, gradient)
        if step @ (slope - new_slope) > 0:
            history.append((step, slope - new_slope))
        if new_value > value:  # a step that fails still shows the curvature
            point, value, slope, log_likelihood = point + step, new_value, new_slope, new_log_likelihood
    for block, own in zip(blocks, split_by_block(blocks, point), strict=True):
        block.coefficients = block.constrain(own)
    return float(log_likelihood[0]), counts


def _lbfgs_step(
    slope: Floats, history: list[tuple[Floats, Floats]], precondition: Callable[[Floats], Floats]
) -> Floats:
    """The two-loop recursion. `history` holds each earlier step with the fall in the gradient along it."""
    shares = []
    for step, fall in reversed(history):
        shares.append(step @ slope / (step @ fall))
        slope = slope - shares[-1] * fall
    direction = precondition(slope)
    if history:
        step, fall = history[-1]
        direction *= step @ fall / (fall @ precondition(fall))
    for (step, fall), share in zip(history, reversed(shares), strict=True):
        direction += (share - fall @ direction / (step @ fall)) * step
    return direction
