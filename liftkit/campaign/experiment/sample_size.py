"""`sample_size`: power analysis for a trial, which finds its size, its holdout or the uplift that it can detect."""

import math
from collections.abc import Callable
from functools import partial
from statistics import NormalDist

import polars as pl

from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.stats.intervals import z_value
from liftkit.validation import check_count, check_fraction, check_level, check_number


def sample_size(
    *,
    base_rate: float,
    uplift: float | None = None,
    n: int | None = None,
    holdout: float | None = 0.1,
    power: float = 0.8,
    level: float = 0.95,
) -> pl.DataFrame:
    """How many customers does it take to see an effect, or what effect can so many show? Gives one row.

    `base_rate` is the response without contact, and `uplift` what contact adds: 0.01 takes 5% to 6%. Give `uplift` to
    get `n`, or `n` to get `uplift`. Give both to get the `power`, or with `holdout=None` the smallest holdout.

    Columns: `base_rate`, `uplift`, `relative_uplift`, `n`, `n_contact`, `n_holdout`, `holdout`, `power`.

        lk.sample_size(base_rate=0.05, uplift=0.01)
    """
    check_fraction("base_rate", base_rate, "the share who respond without contact, such as 0.05")
    check_fraction("power", power, "the chance of seeing a real effect, such as 0.8")
    check_level(level)
    check_count("n", n, 2)
    if uplift is not None:
        rule = "is what contact adds to the rate, such as 0.01 for 5% to 6%"
        check_number("uplift", uplift, rule, lambda effect: effect and 0 < base_rate + effect < 1)
    if holdout is not None:
        check_fraction("holdout", holdout, "the share kept as a control group, such as 0.1")

    def chance(effect: float, size: float, share: float) -> float:
        """The power of the pooled z test."""
        treated, pooled = base_rate + effect, base_rate + effect * (1 - share)
        null_error = math.sqrt(pooled * (1 - pooled) / (size * share * (1 - share)))
        error = math.sqrt((treated * (1 - treated) / (1 - share) + base_rate * (1 - base_rate) / share) / size)
        return NormalDist().cdf((abs(effect) - z_value(level) * null_error) / error)

    def least(reaches: Callable[[float], float], high: float, otherwise: str) -> float:
        if reaches(high) < power:
            raise DataError(f"{otherwise} gives a power of only {reaches(high):.0%}. It takes more customers.")
        low = 0.0
        for _ in range(200):
            middle = (low + high) / 2
            low, high = (middle, high) if reaches(middle) < power else (low, middle)
        return high

    if uplift is not None and n is not None:
        if holdout is None:
            holdout = math.ceil(n * least(partial(chance, uplift, n), 0.5, "Even holding out half")) / n
        power = chance(uplift, n, holdout)
    elif uplift is not None and holdout is not None:
        n = math.ceil(least(partial(chance, uplift, share=holdout), 1e15, "An effect this small"))
    elif n is not None and holdout is not None:
        uplift = least(partial(chance, size=n, share=holdout), 1 - base_rate, "Even if every contact responds, that")
    else:
        advice = "Give " + Option("uplift") + " to find the customers needed, or " + Option("n")
        raise DataError(advice, " to find the effect that they can show.")
    held_out = round(n * holdout)
    effect = {"base_rate": base_rate, "uplift": uplift, "relative_uplift": uplift / base_rate}
    sizes = {"n": n, "n_contact": n - held_out, "n_holdout": held_out, "holdout": holdout}
    return pl.DataFrame({**effect, **sizes, "power": power})
