"""`Backfit`: the state of an additive fit on its sample, which takes Newton steps one block at a time."""

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.models.gam.families import Family
from liftkit.models.gam.main_effects import Block

_MOST_SWEEPS = 25
_FEWEST_SWEEPS = 3
_SMALL_GAIN = 1.0  # in log-likelihood
_HALVINGS = 20


class Backfit:
    def __init__(self, family: Family, response: Floats, weights: Floats, blocks: list[Block]) -> None:
        """The first coefficient of the first block is an intercept."""
        self.response, self.weights, self.blocks, self.sweeps = response, weights, blocks, 0
        blocks[0].coefficients[0] = family.link(float(np.average(response, weights=weights)))
        self.predictor = np.full(len(response), blocks[0].coefficients[0])
        self.family = family.with_dispersion(self.predictor, response, weights)
        self.move(0.0)

    def move(self, change: Floats | float) -> None:
        self.predictor = self.predictor + change
        derivatives = self.family.derivatives(self.predictor, self.response, self.weights)
        self.log_likelihood, self.gradients, self.curvatures = derivatives

    def fit_main_effects(self) -> None:
        while self.sweeps < _MOST_SWEEPS:
            gain, self.sweeps = sum(self._step(block, learn=True) for block in self.blocks), self.sweeps + 1
            self.family = self.family.with_dispersion(self.predictor, self.response, self.weights)
            self.move(0.0)
            if self.sweeps >= _FEWEST_SWEEPS and gain < _SMALL_GAIN * len(self.blocks):
                return

    def adjust_main_effects(self) -> None:
        """One cheap step for each block, with the variances and the Hessian that it already has."""
        for block in self.blocks:
            self._step(block, learn=False)

    def _step(self, block: Block, *, learn: bool) -> float:
        """Returns the gain in the log of the posterior."""
        gradient, start = block.design.totals(self.gradients), block.coefficients
        if learn:
            block.measure(self.curvatures)
            block.learn_variances(gradient)
        step = block.constrain(start + block.covariance_times(gradient - block.prior_gradient(start))) - start

        def log_posterior(coefficients: Floats) -> float:
            return self.log_likelihood - float(coefficients @ block.prior_gradient(coefficients)) / 2

        before, change = log_posterior(start), block.design.times(step)
        self.move(change)
        for _ in range(_HALVINGS):
            if log_posterior(start + step) >= before - 1e-6:
                break
            step, change = step / 2, change / 2
            self.move(-change)
        block.coefficients = start + step
        return log_posterior(block.coefficients) - before
