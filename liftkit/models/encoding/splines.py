"""Restricted cubic splines: smooth between the knots and straight beyond them."""

from typing import Any

import numpy as np

from liftkit.runtime.parts import Parts
from liftkit.stats.quantiles import Weighted, quantiles, without_repeats


def place_knots(values: Parts[Weighted], terms: int) -> list[float]:
    """At even quantiles from 5% to 95%; none if the values are too few to bend a line."""
    depths = np.linspace(0.05, 0.95, terms + 1) - 1e-12  # so that rounding cannot decide between two rows
    knots = np.unique(quantiles(values, depths))
    if 0 < len(knots) < 3:  # most rows share a value
        knots = np.unique(quantiles(without_repeats(values), depths))
    return knots.tolist() if len(knots) >= 3 else []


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
