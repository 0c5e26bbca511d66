"""Firth's penalised likelihood: the log-likelihood plus half the log-determinant of the information."""

from collections.abc import Callable, Sequence

import numpy as np

from liftkit.models.fitting.design import Batch
from liftkit.models.fitting.likelihood import summed, symmetric
from liftkit.models.fitting.objective import Objective
from liftkit.runtime.arrays import Floats
from liftkit.stats.log_odds import expit
from liftkit.stats.newton import Expansion, inverse


def firth_objective(objective: Objective) -> Callable[[Floats], Expansion]:
    """The penalty acts as if each row had, on top of its weight, its leverage shared between both outcomes."""
    likelihood, parameters = objective.likelihood, objective.likelihood.parameters
    width, free = parameters.slot_count, np.ix_(parameters.slots, parameters.slots)

    def expand(point: Floats) -> Expansion:
        plain = likelihood.expansion(point, width)
        sign, log_determinant = np.linalg.slogdet(plain.information)
        if sign <= 0:
            return Expansion(-np.inf, plain.gradient, plain.information)
        covariance, coefficients = np.zeros((width, width)), parameters.table(point)
        covariance[free] = inverse(plain.information)

        def penalty(batches: Sequence[Batch]) -> Expansion:
            gradient, gram = np.zeros((1, width)), np.zeros((width, width))
            for batch in batches:
                log_odds = batch.times(coefficients)[0]
                chances = expit(log_odds)
                variances = chances * expit(-log_odds)
                leverages = (
                    _quadratic_form(batch, covariance) * variances * (1 if batch.weights is None else batch.weights)
                )
                batch.add_transposed_times((leverages * (0.5 - chances))[None], gradient)
                batch.add_cross_products(leverages * variances, gram)
            return Expansion(0.0, gradient[0], gram)

        extra = summed(penalty, likelihood.batches, width**2)
        total = plain + Expansion(
            log_determinant / 2, extra.gradient[parameters.slots], symmetric(extra.information)[free]
        )
        return Expansion(
            total.value / objective.unit, total.gradient / objective.unit, total.information / objective.unit
        )

    return expand


def _quadratic_form(batch: Batch, matrix: Floats) -> Floats:
    """x' M x for each row."""
    dense = int(batch.starts[0])
    doubled = matrix[:dense].copy()
    doubled[:, dense:] *= 2
    products = batch.times(doubled)
    forms: Floats = products[0] + np.einsum("ij,ij->j", products[1:], batch.numbers)
    slots = batch.codes + batch.starts[:-1, None]
    for place, own in enumerate(slots):
        forms += matrix.diagonal().take(own) + 2 * matrix.take(slots[:place] + own * len(matrix)).sum(axis=0)
    return forms
