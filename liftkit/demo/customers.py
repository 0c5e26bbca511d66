"""The synthetic retailer's customers, their response to a catalogue, and a randomised campaign."""

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats

# The log odds of responding, by the terms that `logistic` reports. Region and age have no effect.
COEFFICIENTS = {
    "intercept": -2.3,
    "age": 0.0,
    "region=North": 0.0,
    "region=South": 0.0,
    "region=West": 0.0,
    "channel=store": -0.6,
    "channel=web": -0.2,
    "loyalty_card=yes": 0.8,
    "days_since_order": -0.012,
    "orders_last_year": 0.16,
    "average_spend": 0.01,
}

# What contact adds to the probability of buying, by channel.
UPLIFT = {"app": 0.10, "store": 0.0, "web": 0.05}

_HOLDOUT_SHARE = 0.3
_SPEND_SPREAD = 1.2  # as in a real shop, a tenth of the buyers spend about half of the money


def make_customers(count: int, random: np.random.RandomState) -> pl.DataFrame:
    def pick(shares: dict[str, float]) -> pl.Series:
        return pl.Series(list(shares)).gather(random.choice(len(shares), count, p=list(shares.values())))

    orders = random.negative_binomial(2, 0.35, count).astype(np.int64)
    customers = pl.DataFrame(
        {
            "customer_id": "C" + pl.int_range(1, count + 1, eager=True).cast(pl.String).str.zfill(len(str(count)) + 1),
            "age": np.clip(18 + random.gamma(4, 7, count), 18, 95).astype(np.int64),
            "region": pick({"East": 0.3, "North": 0.2, "South": 0.35, "West": 0.15}),
            "channel": pick({"app": 0.25, "store": 0.4, "web": 0.35}),
            "loyalty_card": pick({"no": 0.6, "yes": 0.4}),
            "days_since_order": (random.exponential(300 / (orders + 1)) + 365 * (orders == 0)).astype(np.int64),
            "orders_last_year": orders,
            "average_spend": np.round(random.lognormal(3.2, 0.5, count), 2),
        }
    )
    responded = random.random_sample(count) < _propensity(customers)
    return customers.with_columns(responded=pl.Series(["no", "yes"]).gather(responded.astype(np.int64)))


def _propensity(customers: pl.DataFrame) -> Floats:
    log_odds = np.zeros(customers.height)
    for term, coefficient in COEFFICIENTS.items():
        name, _, level = term.partition("=")
        values = 1 if term == "intercept" else (customers[name] == level if level else customers[name]).to_numpy()
        log_odds += coefficient * values
    return np.asarray(1 / (1 + np.exp(-log_odds)))


def make_campaign(customers: pl.DataFrame, random: np.random.RandomState) -> pl.DataFrame:
    count = customers.height
    contacted = random.random_sample(count) >= _HOLDOUT_SHARE
    chance = _propensity(customers) / 2 + contacted * customers["channel"].replace_strict(UPLIFT).to_numpy()
    bought = random.random_sample(count) < chance
    spend = bought * customers["average_spend"].to_numpy() * random.lognormal(0, _SPEND_SPREAD, count)
    return customers.select("customer_id", "channel").with_columns(
        arm=pl.Series(["holdout", "contact"]).gather(contacted.astype(np.int64)),
        bought=bought.astype(np.int64),
        spend=np.round(spend, 2),
    )
