"""Synthetic customers, and small helpers that the model tests share."""

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal
from scipy.special import expit

import liftkit as lk

GRADES = ["low", "mid", "high", "top"]


def customers(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    x, z, group = random.normal(size=rows), random.exponential(size=rows), random.integers(0, 4, rows)
    y = random.random(rows) < expit(0.8 * x - 0.5 * z + 0.3 * group - 1)
    return pl.DataFrame({"x": x, "group": np.array(list("dcba"))[group], "z": z, "y": y})


CURVES = {
    "age": lambda age: 1.5 * np.exp(-(((age - 45) / 14) ** 2)),
    "spend": lambda spend: 0.4 * np.log(spend),
    "visits": lambda visits: -0.3 * np.minimum(visits, 4),
}


def curved(rows=2000, seed=0):
    """The log odds, in `truth`, are the `CURVES` and an interaction of `member` and `group`."""
    random = np.random.default_rng(seed)
    columns = {"age": random.uniform(18, 80, rows).round(1), "spend": random.lognormal(4, 1.5, rows)}
    columns |= {"visits": random.poisson(2.5, rows), "noise": random.normal(size=rows)}
    member, group = random.random(rows) < 0.5, random.choice(list("abcd"), rows)
    truth = sum(curve(columns[name]) for name, curve in CURVES.items()) + (member == np.isin(group, ["a", "c"])) - 3
    return pl.DataFrame(columns).with_columns(
        member=member, group=pl.Series(group), truth=truth, y=random.random(rows) < expit(truth)
    )


def graded(rows=2000, seed=0):
    """The outcome follows proportional odds, with cuts at -1, 0.5 and 2."""
    data = customers(rows, seed)
    latent = 0.8 * data["x"] - 0.5 * data["z"] + 0.6 * (data["group"] == "b")
    latent = latent.to_numpy() + np.random.default_rng([seed, 1]).logistic(size=rows)
    return data.with_columns(y=np.array(GRADES)[np.digitize(latent, [-1, 0.5, 2])])


def fitted(kind, data, features=None, **options):
    """Any kind of model on `graded` rows; for the binary kinds the event is any grade but the lowest."""
    if kind in ("logistic", "svm", "gam"):
        data = data.with_columns(pl.col("y") != "low")
    if kind == "ordinal":
        options["order"] = GRADES
    return getattr(lk, kind)(data, "y", features, **options)


def dummies(data):
    """The design matrix, built the slow way."""
    return data.select("x", *((pl.col("group") == level).alias(level) for level in "bcd"), "z").to_numpy().astype(float)


def estimates(model):
    return dict(model.terms.select("term", "estimate").iter_rows())


def notes(model):
    return " ".join(model.notes)


def assert_same_terms(first, second, tolerance=1e-8):
    assert_frame_equal(first.terms, second.terms, rel_tol=tolerance, abs_tol=1e-12)
