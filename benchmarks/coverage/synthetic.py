"""Experiments on independent synthetic rows. Each run gives, by term or bin, whether the interval missed each way."""

from functools import cache, partial

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

import liftkit as lk

RUNS, ROWS = 4000, 2000
SLOPES = {"x": 0.8, "z": -0.4, "group=b": 0.5}


def _features(random, rows):
    x = random.normal(size=rows)
    z, is_b = 0.5 * x + random.normal(size=rows), random.random(rows) < 0.3
    table = pl.DataFrame({"x": x, "z": z, "group": np.where(is_b, "b", "a")})
    return table, np.array(list(SLOPES.values())) @ [x, z, is_b]


def _logistic(random, rows=ROWS, **options):
    table, effect = _features(random, rows)
    y = random.random(rows) < expit(effect - 2)
    return lk.logistic(table.with_columns(y=y), "y", **options), [-2, *SLOPES.values()]


def _multinomial(random):
    table, effect = _features(random, ROWS)
    y = (np.array([0 * effect, effect - 1, 0.5 - effect]) + random.gumbel(size=(3, ROWS))).argmax(axis=0)
    return lk.multinomial(table.with_columns(y=y), "y"), [
        -1,
        *SLOPES.values(),
        0.5,
        *(-each for each in SLOPES.values()),
    ]


def _ordinal(random):
    table, effect = _features(random, ROWS)
    y = np.digitize(effect + random.logistic(size=ROWS), [-1, 0.5, 2])
    return lk.ordinal(table.with_columns(y=y), "y", order=range(4)), [-1, 0.5, 2, *SLOPES.values()]


def _misses(table, name, truth):
    return table[f"{name}_low"].to_numpy() > truth, table[f"{name}_high"].to_numpy() < truth


def coefficients(fit, random):
    model, truth = fit(random)
    return _misses(model.terms, "estimate", truth)


@cache
def _true_scores(intercept):
    """An integral over the score's quantiles."""
    chances = expit(intercept + ndtri((np.arange(10**6, 0, -1) - 0.5) / 10**6))
    lifts = chances.reshape(10, -1).mean(axis=1) / chances.mean()
    auc = (1 - chances) @ (np.cumsum(chances) - chances / 2) / chances.sum() / (1 - chances).sum()
    return {"auc": auc, "lift": lifts, "cum_lift": (np.cumsum(lifts) / np.arange(1, 11))[:-1]}


def scores(intercept, rows, name, random):
    x = random.normal(size=rows)
    call = lk.evaluate if name == "auc" else lk.gains
    table = call(outcome=random.random(rows) < expit(intercept + x), score=x)
    return _misses(table.head(9) if name == "cum_lift" else table, name, _true_scores(intercept)[name])


_FITS = {
    "logistic": _logistic,
    "Firth (200 rows)": lambda random: _logistic(random, 200, firth=True),
    "multinomial": _multinomial,
    "ordinal": _ordinal,
}
INTERVALS = {("Synthetic", f"{name} coefficients"): (partial(coefficients, fit), RUNS) for name, fit in _FITS.items()}
INTERVALS |= {
    ("Synthetic", f"{label} ({events})"): (partial(scores, intercept, rows, name), RUNS)
    for events, intercept, rows in (("30% events", -1, ROWS), ("4% events, 20,000 rows", -3.7, 20_000))
    for name, label in (("auc", "AUC"), ("lift", "lift, ten deciles"), ("cum_lift", "cumulative lift, nine depths"))
}
