"""The gamma likelihood of a buyer's amount, guarded against one huge order and against having few buyers."""

from dataclasses import dataclass, replace

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.models.gam.families import Gamma

_LEAST_CAP = 3.0
_ROWS_A_FEATURE = 3.0


@dataclass(frozen=True)
class GuardedGamma:
    cap: float  # an amount pulls no harder than if it were this many times its expected size
    prior_rows: float  # how hard the dispersion is drawn toward `first_dispersion`
    gamma: Gamma = Gamma()  # noqa: RUF009
    first_dispersion: float | None = None  # before any feature was fitted

    @staticmethod
    def of(buyers: float, features: int) -> "GuardedGamma":
        """Both guards fade as the buyers grow in number, which leaves the plain fit of the mean."""
        return GuardedGamma(max(float(np.sqrt(buyers)) / 2, _LEAST_CAP), _ROWS_A_FEATURE * features)

    def link(self, mean: float) -> float:
        return self.gamma.link(mean)

    def _capped(self, predictor: Floats, response: Floats) -> Floats:
        return np.minimum(response, self.cap * np.exp(predictor))

    def derivatives(self, predictor: Floats, response: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
        """As in Huber's loss, the log-likelihood goes on in a straight line beyond the cap."""
        capped = self._capped(predictor, response)
        value, gradients, curvatures = self.gamma.derivatives(predictor, capped, weights)
        beyond = np.flatnonzero(capped < response)
        excess = float(curvatures[beyond] @ np.log(response[beyond] / capped[beyond]))
        return value - self.cap * excess, gradients, curvatures

    def with_dispersion(self, predictor: Floats, response: Floats, weights: Floats) -> "GuardedGamma":
        """A fit to few rows understates their spread. Taken at its word, it would shrink less, and overfit further."""
        own = self.gamma.with_dispersion(predictor, self._capped(predictor, response), weights).dispersion
        first, rows = self.first_dispersion or own, float(weights.sum())
        blended = (rows * own + self.prior_rows * first) / (rows + self.prior_rows)
        return replace(self, gamma=Gamma(blended), first_dispersion=first)
