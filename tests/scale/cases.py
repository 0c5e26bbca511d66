"""Calls that must give the same answer however the rows are held. The tables are synthetic."""

import warnings
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import liftkit as lk

ROWS = 20_000


@cache
def customers():
    """Sorted by region, so that most parts lack most levels; the last rows alone hold the level "rare"."""
    random = np.random.default_rng(1)
    age, spend = random.normal(45, 12, ROWS), random.exponential(50, ROWS) * (random.random(ROWS) < 0.4)
    region = np.sort(random.choice(["east", "north", "south", "west"], ROWS, p=[0.6, 0.2, 0.15, 0.05]))
    arm = random.choice(["holdout", "mail", "phone"], ROWS)
    score = 1 / (1 + np.exp(2 - (age - 45) / 12 - (region == "north") - spend / 100))
    bought = random.random(ROWS) < score + 0.03 * (arm == "mail")
    frame = pl.DataFrame(
        {
            "customer_id": random.permutation(ROWS),
            "age": age,
            "spend": spend,
            "visits": random.poisson(3, ROWS),
            "seldom": np.where(random.random(ROWS) < 0.04, random.exponential(5, ROWS), 0.0),
            "region": region,
            "channel": random.choice(["Web", "web ", "store", "phone"], ROWS, p=[0.4, 0.1, 0.3, 0.2]),
            "store": random.integers(0, 300, ROWS),
            "joined": [datetime(2020, 1, 1) + timedelta(int(day)) for day in np.sort(random.integers(0, 900, ROWS))],
            "arm": arm,
            "score": score,
            "coarse": np.where(random.random(ROWS) < 0.7, 0.1, score.round(1)),
            "margin": np.log(score / (1 - score)),
            "weight": random.choice([0, 0.5, 1, 1.5], ROWS),
            "bought": np.where(bought, "yes", "no"),
            "tier": random.choice(["low", "mid", "high"], ROWS),
            "revenue": bought * random.exponential(30, ROWS),
        }
    )
    place = pl.int_range(pl.len())
    return frame.with_columns(
        pl.col("joined").dt.date(),
        region=pl.when(place >= ROWS - 40).then(pl.lit("rare")).otherwise("region"),
        age=pl.when(~place.is_between(9000, 9300)).then("age"),
        channel=pl.when(place % 997 > 0).then("channel"),
        revenue=pl.when((pl.col("revenue") > 0) | (place % 5 > 0)).then("revenue"),
    )


@cache
def lines():
    """In no order, with repeats, returns, nulls, and ids that differ only in spaces."""
    random, size = np.random.default_rng(2), 2 * ROWS
    order = random.integers(0, size // 6, size)
    item = np.where(
        random.random(size) < 0.5, order % 7 * 3 + random.integers(0, 3, size), random.zipf(1.4, size) % 150
    )
    frame = pl.DataFrame(
        {
            "order": [f"o{each}{' ' * (place % 50 == 0)}" for place, each in enumerate(order)],
            "customer": order % 900,
            "time": [datetime(2024, 1, 1) + timedelta(hours=int(each) * 7 % 8700) for each in order],
            "product": [f"product {each}" for each in item],
            "category": [f"aisle {'abcde'[each % 5]}" for each in item],
            "store": np.where(order % 10 < 8, "big", np.char.add("s", (order % 10 + item % 31 // 30).astype(str))),
            "quantity": random.choice([1, 2, 3, -1], size, p=[0.6, 0.25, 0.1, 0.05]),
            "price": random.integers(50, 2000, size) / 100,
        }
    )
    place = pl.int_range(pl.len())
    holes = {"order": 401, "customer": 17, "product": 503, "price": 601}
    return frame.with_columns(pl.when(place % every > 0).then(name) for name, every in holes.items())


def orders():
    """A trial with a row a line, in which each customer keeps one arm and one tier."""
    who = pl.col("customer").fill_null(pl.int_range(pl.len()))
    return lines().with_columns(arm=(who % 7 > who % 2).cast(pl.Int64), tier=who % 2)


def fitted(model):
    summary = {name: value for name, value in vars(model.summary).items() if name != "iterations"}
    terms = model.terms.with_columns(pl.selectors.starts_with("odds_ratio").log())  # exp(20) has 20 times the error
    return [terms, pl.DataFrame([summary]), model.notes, model.importance]


def spent(model):
    return [model.predict_parts(customers()[::50]), model.notes]


def fit(*features, **options):
    return customers, lambda data: fitted(lk.logistic(data, "bought", list(features) or None, **options))


def scored(function, score="score", **options):
    return customers, lambda data: [function(data, "bought", score, **options)]


def trial(outcome, **options):
    return customers, lambda data: [lk.uplift(data, outcome, "arm", control="holdout", **options)]


def panel(**options):
    def call(data):
        found = lk.panel(
            data, "customer", "time", cutoffs=["2024-05-01", "2024-09-01"], **{"lookback": "3mo"} | options
        )
        return [found if isinstance(found, pl.DataFrame) else pl.DataFrame(found.toArrow()).sort("cutoff", "customer")]

    return lines, call


def asked(*questions, **options):
    def call(data):
        loaded = lk.baskets(data, "order", "product", **options)
        return [loaded.items, loaded.groups, loaded.notes, *(question(loaded) for question in questions)]

    return lines, call


def by_items(sets):
    return sets.sort("length", "count", pl.col("items").list.join(","))


NOT_FEATURES = ["score", "coarse", "margin", "weight", "revenue"]
CASES = {
    "fit": fit(exclude=NOT_FEATURES),
    "fit formulas": fit("spline(age)", "spline(seldom)", "region", "visits:region", "channel:tier", base_rate=0.02),
    "fit weighted": fit("spline(age, 3)", "channel", "joined", weight="weight", missing="drop"),
    "fit separated": fit("age", "store", "revenue", categorical="store"),
    "fit tuned": fit("age", "tier", l2="cv"),
    "fit lasso": fit("age", "spend", "region", "tier", l1=0.002),
    "fit firth": fit("visits", firth=True),
    "multinomial": (customers, lambda data: fitted(lk.multinomial(data, "tier", ["age", "region"]))),
    "ordinal": (customers, lambda data: fitted(lk.ordinal(data, "tier", ["age"], order=["low", "mid", "high"]))),
    "two_part": (
        customers,
        lambda data: spent(lk.two_part(data, "revenue", ["age", "region", "channel"], weight="weight")),
    ),
    "gains": scored(lk.gains, bins=100, value="revenue"),
    "gains tied": scored(lk.gains, "coarse", weight="weight", base_rate=0.05),
    "gains by": scored(lk.gains, "margin", by=["region", "channel"], bins=[0.01, 0.3], weight="weight"),
    "gains by many": scored(lk.gains, by="store", value=3),
    "evaluate": scored(lk.evaluate, ["score", "coarse", "margin"], threshold=0.1),
    "evaluate by": scored(lk.evaluate, ["score", "coarse"], by="region", weight="weight", base_rate=0.05),
    "evaluate by many": scored(lk.evaluate, by=["store", "arm"]),
    "gains by customer": scored(lk.gains, customer="store", by="region"),
    "evaluate by customer": scored(lk.evaluate, customer="store", weight="visits"),
    "uplift by customer": (orders, lambda data: [lk.uplift(data, "price", "arm", control=0, strata="tier")]),
    "uplift": trial("bought", by="region", cost=0.5, value=10),
    "uplift adjusted": trial("revenue", by="channel", pre=["age", "region"], weight="weight"),
    "panel": panel(horizon="1mo", amount="quantity * price", basket="order", category="category", event="price > 15"),
    "panel plain": panel(amount="price"),
    "panel of amounts": panel(
        lookback=["2w", "3mo"],
        horizon="1mo",
        amount="quantity * price",
        event="store = 'big'",
        category="price",  # too many for a column each
        outcome="amount",
        customers="all",
        attributes=pl.DataFrame({"customer": range(800), "tier": ["low", "high"] * 400}).with_columns(spend=1.5),
    ),
    "pairs": asked(lambda b: b.pairs(), lambda b: b.pairs(top=10, measures="all"), amount="price", exclude="product 1"),
    "rules": asked(
        lambda b: b.rules(min_count=8, max_consequent=2),
        lambda b: b.rules(min_count=20, max_q=0.5, redundant=False),
        lambda b: b.rules(min_count=5, antecedent="product 3", measures="all"),
    ),
    "other queries": asked(
        lambda b: by_items(b.itemsets(min_count=10, kind="closed")),
        lambda b: by_items(b.itemsets(min_count=10, kind="maximal")),
        lambda b: b.itemsets(min_count=3, max_len=1),
        lambda b: b.itemsets(min_count=10**6),
        lambda b: b.bought_with("product 2"),
        lambda b: b.substitutes(),
        lambda b: b.lift(["product 1", "product 2"], "product 4"),
        lambda b: b.roll_up(lines().drop_nulls("product"), "product", "category").rules(min_count=5),
    ),
    "orders told apart": asked(lambda b: b.pairs(), time="time", customer=None, amount="price"),
    "orders by customer": asked(lambda b: b.pairs(), time="time", customer="category", by="store", amount="price"),
    "rules by": asked(lambda b: b.rules(min_count=6), by="store", amount="price"),
}


def answer(call, data):
    """A call's tables and notes, its warnings among them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", lk.LiftkitWarning)
        results = call(data)
    return [*results, [str(each.message) for each in caught if each.category is lk.LiftkitWarning]]


def assert_same(found, expected):
    """Counts exactly, and estimates to 1e-9."""
    for one, other in zip(found, expected, strict=True):
        if isinstance(other, pl.DataFrame):
            assert_frame_equal(one, other, rel_tol=1e-9, abs_tol=1e-9)
        else:
            assert sorted(one) == sorted(other)
