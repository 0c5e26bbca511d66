"""Likelihoods for the additive model: a yes/no outcome, and a positive amount."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from liftkit.engine.arrays import Floats


class Family(Protocol):
    def link(self, mean: float) -> float:
        """The predictor that gives this mean."""

    def derivatives(self, predictor: Floats, response: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood, and each row's gradient and curvature with respect to its predictor."""

    def with_dispersion(self, predictor: Floats, response: Floats, weights: Floats) -> "Family":
        """The same family, with the spread of its responses estimated from these rows."""


class Bernoulli:
    """The predictor is the log odds."""

    def link(self, mean: float) -> float:
        return float(np.log(mean / (1 - mean)))

    def derivatives(self, predictor: Floats, response: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
        clipped = np.clip(predictor, -40, 40)
        odds = np.exp(clipped)
        chances = odds / (1 + odds)
        log_likelihood = float(np.einsum("i,i", weights, response * clipped - np.log(1 + odds)))
        return log_likelihood, weights * (response - chances), weights * chances / (1 + odds)

    def with_dispersion(self, predictor: Floats, response: Floats, weights: Floats) -> "Bernoulli":
        return self


@dataclass(frozen=True)
class Gamma:
    """The predictor is the log of the mean. The variance is `dispersion` times the square of the mean."""

    dispersion: float = 1.0

    def link(self, mean: float) -> float:
        return float(np.log(mean))

    def derivatives(self, predictor: Floats, response: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
        ratios, curvatures = response * np.exp(-predictor), weights / self.dispersion
        return -float(np.einsum("i,i", curvatures, ratios + predictor)), curvatures * (ratios - 1), curvatures

    def with_dispersion(self, predictor: Floats, response: Floats, weights: Floats) -> "Gamma":
        return Gamma(max(float(np.average((response * np.exp(-predictor) - 1) ** 2, weights=weights)), 1e-4))
