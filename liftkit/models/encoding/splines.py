"""Restricted cubic splines: smooth between the knots and straight beyond them."""

from typing import Any

import numpy as np

from liftkit.runtime.arrays import Array, Floats


def place_knots(values: Array, weights: Floats | None, terms: int) -> list[float]:
    """At even quantiles from 5% to 95%; none if the values are too few to bend a line."""
    if not len(values):
        return []
    depths = np.linspace(0.05, 0.95, terms + 1) - 1e-12  # so that rounding cannot decide between two rows
    knots = np.unique(np.quantile(values, depths, weights=weights, method="inverted_cdf"))
    if len(knots) < 3:  # most rows share a value
        knots = np.unique(np.quantile(np.unique(values), depths, method="inverted_cdf"))
    return knots.astype(np.float64).tolist() if len(knots) >= 3 else []


def spline_basis(x: Any, knots: list[float]) -> list[Any]:
    """The line itself, then a bend for each knot but the last two. `x` is an array or a SQL expression."""
    if not knots:
        return [x]
    first, next_to_last, last = knots[0], knots[-2], knots[-1]
    span = last - first

    def cube_from(knot: float) -> Any:
        return ((x.clip(knot, last) - knot) * (1 / span)) ** 3 * span

    closing, beyond = cube_from(next_to_last), x.clip(last, None) - last
    return [
        x,
        *(
            cube_from(knot)
            + closing * ((knot - last) / (last - next_to_last))
            + beyond * (3 * ((last - knot) / span) * ((next_to_last - knot) / span))
            for knot in knots[:-2]
        ),
    ]
