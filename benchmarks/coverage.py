"""How often 95% intervals hold the truth, over synthetic samples. Exits 1 if any is outside 93 to 97%."""

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

import liftkit as lk

REPLICATES, ROWS = 2000, 2000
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


def coefficients(fit, random):
    def covered():
        model, truth = fit(random)
        return (model.terms["estimate_low"].to_numpy() < truth) & (model.terms["estimate_high"].to_numpy() > truth)

    return np.mean([covered() for _ in range(REPLICATES)], axis=0)


def scores(random, intercept, rows):
    """Each replicate is a group. The truth is an integral over the score's quantiles."""
    chances = expit(intercept + ndtri((np.arange(10**6, 0, -1) - 0.5) / 10**6))
    lifts = chances.reshape(10, -1).mean(axis=1) / chances.mean()
    auc = (1 - chances) @ (np.cumsum(chances) - chances / 2) / chances.sum() / (1 - chances).sum()

    x = random.normal(size=REPLICATES * rows)
    table = {"x": x, "y": random.random(len(x)) < expit(intercept + x), "sample": np.arange(len(x)) // rows}
    gains = lk.gains(table, "y", "x", by="sample")

    def covered(result, name, truth):
        low, high = (result[f"{name}_{side}"].to_numpy().reshape(REPLICATES, -1) for side in ("low", "high"))
        return ((low <= truth) & (truth <= high)).mean(axis=0)

    return {
        "AUC": covered(lk.evaluate(table, "y", "x", by="sample"), "auc", auc),
        "lift, ten deciles": covered(gains, "lift", lifts),
        "cumulative lift, nine depths": covered(gains, "cum_lift", np.cumsum(lifts) / np.arange(1, 11))[:-1],
    }


def main():
    random = np.random.default_rng(0)
    fits = {
        "logistic": _logistic,
        "Firth (200 rows)": lambda random: _logistic(random, 200, firth=True),
        "multinomial": _multinomial,
        "ordinal": _ordinal,
    }
    found = {f"{name} coefficients": coefficients(fit, random) for name, fit in fits.items()}
    for label, intercept, rows in (("30% events", -1, ROWS), ("4% events, 20,000 rows", -3.7, 20_000)):
        found |= {f"{name} ({label})": each for name, each in scores(random, intercept, rows).items()}
    print("| Interval | Coverage |\n| --- | --- |")
    for name, each in found.items():
        print(f"| {name} | {' to '.join(dict.fromkeys(f'{share:.1%}' for share in (each.min(), each.max())))} |")
    if outside := [name for name, each in found.items() if each.min() < 0.93 or each.max() > 0.97]:
        raise SystemExit(f"Outside 93 to 97%: {', '.join(outside)}.")


if __name__ == "__main__":
    main()
