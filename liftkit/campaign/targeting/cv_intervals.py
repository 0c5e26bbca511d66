"""Wider intervals for scores from random folds, whose models share their rows.

Each row is judged once, and also trains the models that judge the others. So where a score is mostly the model's own
noise, a chance pattern counts twice, and the variance of its trend down the ranking doubles. Where the score is mostly
signal, nothing is added.
"""

from statistics import NormalDist

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats, ratio


def noise_share(scores: Floats) -> float:
    """From each fold's model's scores for the same rows: the jackknife's variance, as a share of the score's."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    noise, spread = (len(scores) - 1) * centred.var(axis=0).mean(), centred.mean(axis=0).var()
    return float(noise / spread) if spread > noise else 1.0


def widening(share: float, upper: Floats | float, lower: Floats, *, is_relative: bool = False) -> Floats:
    """For a mean between two depths or, if `is_relative`, for its ratio to everyone's."""
    normal = NormalDist()
    density = np.vectorize(lambda depth: normal.pdf(normal.inv_cdf(depth)) if 0 < depth < 1 else 0.0)
    width = lower - upper
    in_trend = ratio((density(lower) - density(upper)) ** 2, width * (1 - width * is_relative))
    return np.asarray(np.sqrt(1 + share * np.nan_to_num(in_trend)))


def auc_widening(share: float) -> float:
    """A chance pattern that lifts the AUC also passes for signal, and so can halve the share. And the AUC of noise has
    longer tails than a normal curve: in simulation, they take a quarter more than the doubling adds."""
    return float(np.sqrt(1 + min(2 * share, 1.25)))


def widened(table: pl.DataFrame, share: float) -> pl.DataFrame:
    """A table of `gains` or `uplift_gains`."""
    depths = table["depth"].to_numpy()
    for name in (column.removesuffix("_low") for column in table.columns if column.endswith("_low")):
        upper = 0.0 if name.startswith("cum_") else np.append(0, depths[:-1])
        is_lift = name in ("lift", "cum_lift")
        factors, estimate = pl.Series(widening(share, upper, depths, is_relative=is_lift)), table[name]
        low, high = (estimate + (table[f"{name}_{side}"] - estimate) * factors for side in ("low", "high"))
        if name.endswith("rate") or is_lift:
            low, high = low.clip(0), high.clip(0, None if is_lift else 1)
        table = table.with_columns(low.alias(f"{name}_low"), high.alias(f"{name}_high"))
    return table
