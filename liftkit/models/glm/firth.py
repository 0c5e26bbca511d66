"""Firth's penalised likelihood: the log-likelihood plus half the log-determinant of the information."""

from collections.abc import Callable, Sequence

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.models.glm.design_matrix import DesignBatch
from liftkit.models.glm.likelihood import summed, symmetric
from liftkit.models.glm.penalties import Objective
from liftkit.stats.logit import expit
from liftkit.stats.optimize.newton import Derivatives, inverse


def firth_objective(objective: Objective) -> Callable[[Floats], Derivatives]:
    """The penalty acts as if each row had, on top of its weight, its leverage shared between both outcomes."""
    likelihood, parameters = objective.likelihood, objective.likelihood.parameters
    width, free = parameters.slot_count, np.ix_(parameters.slots, parameters.slots)

    def expand(point: Floats) -> Derivatives:
        plain = likelihood.expansion(point, width)
        sign, log_determinant = np.linalg.slogdet(plain.information)
        if sign <= 0:
            return Derivatives(-np.inf, plain.gradient, plain.information)
        covariance, coefficients = np.zeros((width, width)), parameters.table(point)
        covariance[free] = inverse(plain.information)

        def penalty(batches: Sequence[DesignBatch]) -> Derivatives:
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
            return Derivatives(0.0, gradient[0], gram)

        extra = summed(penalty, likelihood.batches, width**2)
        total = plain + Derivatives(
            log_determinant / 2, extra.gradient[parameters.slots], symmetric(extra.information)[free]
        )
        return Derivatives(
            total.value / objective.unit, total.gradient / objective.unit, total.information / objective.unit
        )

    return expand


def _quadratic_form(batch: DesignBatch, matrix: Floats) -> Floats:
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
