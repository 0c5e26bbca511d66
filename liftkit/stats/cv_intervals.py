"""Widening the intervals of cross-validated scores, because the folds' models share their training rows.

Each row is scored once, and also trains the models that score the others. Where a score is mostly the model's own
noise, a chance pattern therefore counts twice, and the variance of its trend down the ranking doubles. Where the score
is mostly signal, nothing is added.
"""

from statistics import NormalDist

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats, ratio


def noise_share(scores: Floats) -> float:
    """The jackknife variance of a score, as a share of its whole variance. Each fold's model scored the same rows."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    noise, spread = (len(scores) - 1) * centred.var(axis=0).mean(), centred.mean(axis=0).var()
    return float(noise / spread) if spread > noise else 1.0


def widening_factor(share: float, upper: Floats | float, lower: Floats, *, is_relative: bool = False) -> Floats:
    """The factor that widens the interval of a mean between two depths or, if `is_relative`, of its lift."""
    normal = NormalDist()
    density = np.vectorize(lambda depth: normal.pdf(normal.inv_cdf(depth)) if 0 < depth < 1 else 0.0)
    width = lower - upper
    in_trend = ratio((density(lower) - density(upper)) ** 2, width * (1 - width * is_relative))
    return np.asarray(np.sqrt(1 + share * np.nan_to_num(in_trend)))


def auc_widening(share: float) -> float:
    """The factor that widens the interval of an AUC.

    A chance pattern that raises the AUC also passes for signal, so it can halve `share`. The AUC of noise also has
    longer tails than a normal curve: in simulation, they need a quarter more than the doubling adds.
    """
    return float(np.sqrt(1 + min(2 * share, 1.25)))


def widen_intervals(table: pl.DataFrame, share: float) -> pl.DataFrame:
    """Widen every interval in a table from `gains` or `uplift_gains`."""
    depths = table["depth"].to_numpy()
    for name in (column.removesuffix("_low") for column in table.columns if column.endswith("_low")):
        upper = 0.0 if name.startswith("cum_") else np.append(0, depths[:-1])
        is_lift = name in ("lift", "cum_lift")
        factors, estimate = pl.Series(widening_factor(share, upper, depths, is_relative=is_lift)), table[name]
        low, high = (estimate + (table[f"{name}_{side}"] - estimate) * factors for side in ("low", "high"))
        if name.endswith("rate") or is_lift:
            low, high = low.clip(0), high.clip(0, None if is_lift else 1)
        table = table.with_columns(low.alias(f"{name}_low"), high.alias(f"{name}_high"))
    return table
