"""Profile-likelihood intervals and tests for a weighted sum of the parameters."""

import math
from collections.abc import Callable

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.stats.optimize.newton import MAX_ITERATIONS, Derivatives, Optimum, inverse, newton_with_bfgs_fallback

_ON_TARGET = 1e-7  # in log-likelihood
_NEAR_OPTIMUM = 1e-9


class Profile:
    """The maximum of the objective while `contrast @ point` is held at a value."""

    def __init__(self, expand: Callable[[Floats], Derivatives], optimum: Optimum, contrast: Floats) -> None:
        self._expand, self._optimum, self._contrast = expand, optimum, contrast
        self._estimate = float(contrast @ optimum.point)
        ridge = inverse(optimum.derivatives.information) @ contrast
        self._error = math.sqrt(contrast @ ridge)
        self._ridge = ridge / self._error**2  # how the other parameters follow, were the objective quadratic
        self._pivot = int(np.argmax(np.abs(contrast)))
        # These moves keep the sum fixed: each changes one parameter, and the pivot parameter compensates.
        level = np.eye(len(contrast))
        level[self._pivot] -= contrast / contrast[self._pivot]
        self._moves = np.delete(level, self._pivot, axis=1)

    def drop_at(self, value: float) -> float:
        """How far the profile at `value` is below the maximum."""
        return self._maximise_at(self._optimum.point, value)[1]

    def bound(self, z: float) -> float:
        """The end of an interval: the value at which the signed root of twice the drop is `z`."""
        point, distance, inside, outside = self._optimum.point, abs(z) * self._error, 0.0, math.inf
        for _ in range(MAX_ITERATIONS):
            point, drop, steepness = self._maximise_at(point, self._estimate + math.copysign(distance, z))
            root = math.sqrt(2 * drop)
            inside, outside = (distance, outside) if root < abs(z) else (inside, distance)
            guess = distance + (abs(z) - root) * root / max(steepness, 1e-300)
            if abs(drop - z * z / 2) < math.sqrt(_ON_TARGET) and inside <= guess <= outside:
                return self._estimate + math.copysign(guess, z)
            is_sound = inside < guess < min(outside, 2 * distance)
            distance = guess if is_sound else min((inside + outside) / 2, 2 * distance)
        return math.nan

    def _maximise_at(self, near: Floats, value: float) -> tuple[Floats, float, float]:
        """Returns the best point with the sum held at `value`, its drop, and the profile's slope there."""
        base = near + self._ridge * (value - self._contrast @ near)
        seen: list[Derivatives] = []

        def expand(moves: Floats) -> Derivatives:
            seen[:] = [full := self._expand(base + self._moves @ moves)]
            return Derivatives(full.value, full.gradient @ self._moves, self._moves.T @ full.information @ self._moves)

        if self._moves.size:
            best = newton_with_bfgs_fallback(expand, np.zeros(self._moves.shape[1]), tolerance=_NEAR_OPTIMUM)
            base = base + self._moves @ best.point
        else:
            expand(np.zeros(0))
        steepness = abs(float(seen[0].gradient @ self._ridge))
        return base, max(self._optimum.derivatives.value - seen[0].value, 0.0), steepness
