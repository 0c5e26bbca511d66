"""Firth's penalised likelihood: the log-likelihood plus half the log-determinant of the information."""

from collections.abc import Callable, Sequence

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.models.glm.design_matrix import DesignBatch
from liftkit.models.glm.likelihood import sum_batches, symmetric
from liftkit.models.glm.penalties import Objective
from liftkit.stats.logit import expit
from liftkit.stats.optimize.newton import Derivatives, inverse


def firth_objective(objective: Objective) -> Callable[[Floats], Derivatives]:
    """The penalty acts as if each row's leverage were added to its weight, shared equally between the outcomes."""
    likelihood, parameters = objective.likelihood, objective.likelihood.parameters
    width, free = parameters.column_count, np.ix_(parameters.columns, parameters.columns)

    def expand(point: Floats) -> Derivatives:
        plain = likelihood.derivatives(point, width)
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
                weights = 1 if batch.weights is None else batch.weights
                leverages = _quadratic_form(batch, covariance) * variances * weights
                batch.add_transposed_times((leverages * (0.5 - chances))[None], gradient)
                batch.add_cross_products(leverages * variances, gram)
            return Derivatives(0.0, gradient[0], gram)

        extra = sum_batches(penalty, likelihood.batches, width**2)
        gradient, information = extra.gradient[parameters.columns], symmetric(extra.information)[free]
        total = plain + Derivatives(log_determinant / 2, gradient, information)
        return objective.per_unit(total.value, total.gradient, total.information)

    return expand


def _quadratic_form(batch: DesignBatch, matrix: Floats) -> Floats:
    """x' M x for each row."""
    dense = int(batch.starts[0])
    doubled = matrix[:dense].copy()
    doubled[:, dense:] *= 2
    products = batch.times(doubled)
    forms: Floats = products[0] + np.einsum("ij,ij->j", products[1:], batch.numbers)
    columns = batch.codes + batch.starts[:-1, None]
    for place, own in enumerate(columns):
        forms += matrix.diagonal().take(own) + 2 * matrix.take(columns[:place] + own * len(matrix)).sum(axis=0)
    return forms
