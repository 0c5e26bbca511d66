"""The synthetic retailer's voucher mailing, in which the small spenders respond most."""

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats

_SPEND_SPREAD = 0.6


def _chance_and_size(customers: pl.DataFrame) -> tuple[Floats, Floats]:
    """A voucher is a larger share of a small basket, so it tempts those who usually spend little."""
    usual, orders = np.log(customers["average_spend"].to_numpy() / 25), customers["orders_last_year"].to_numpy()
    has_card, is_store = (customers["loyalty_card"] == "yes").to_numpy(), (customers["channel"] == "store").to_numpy()
    log_odds = -1.8 - 1.0 * usual + 0.4 * has_card + 0.06 * np.minimum(orders, 10)
    return 1 / (1 + np.exp(-log_odds)), 40 * np.exp(1.6 * usual - 0.3 * is_store)


def expected_spend(customers: pl.DataFrame) -> pl.Series:
    chance, size = _chance_and_size(customers)
    return pl.Series("expected_spend", chance * size)


def make_voucher(customers: pl.DataFrame, random: np.random.RandomState) -> pl.DataFrame:
    chance, size = _chance_and_size(customers)
    luck = random.lognormal(-(_SPEND_SPREAD**2) / 2, _SPEND_SPREAD, customers.height)  # its mean is 1
    spend = (random.random_sample(customers.height) < chance) * size * luck
    return customers.drop("responded").with_columns(spend=np.round(spend, 2))
