"""`synthetic_retailer`: a grocer of any size whose true answers are known."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.demo.catalogue import COMPLEMENTS, STAPLES, SUBSTITUTES, make_products
from liftkit.demo.customers import COEFFICIENTS, UPLIFT, make_campaign, make_customers
from liftkit.demo.orders import make_order_lines
from liftkit.engine.fork import check_fork
from liftkit.errors import DataError


@dataclass(frozen=True)
class Truth:
    """What is planted: log odds by term, pairs of product names, and the added chance of buying by channel."""

    coefficients: dict[str, float]
    complements: tuple[tuple[str, str], ...]
    substitutes: tuple[tuple[str, str], ...]
    uplift: dict[str, float]


@dataclass(frozen=True)
class Retailer:
    customers: pl.DataFrame
    products: pl.DataFrame
    order_lines: pl.DataFrame
    campaign: pl.DataFrame
    truth: Truth

    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: value for name, value in vars(self).items() if isinstance(value, pl.DataFrame)}


def synthetic_retailer(
    customers: int = 5000, *, orders: int | None = None, products: int = len(STAPLES), seed: int = 0
) -> Retailer:
    """Synthetic customers, products, a year of order lines and a randomised campaign, with the planted `truth`.

    `orders` defaults to one a customer; an order has about five lines, and the few that draw none are not shown.

        shop = lk.synthetic_retailer(100_000, seed=1)
        lk.logistic(shop.customers, "responded").terms
    """
    check_fork()
    orders = customers if orders is None else orders
    if min(customers, orders) < 1 or products < len(STAPLES) or seed < 0:
        raise DataError(f"A retailer needs a customer, an order, {len(STAPLES)} products and a seed from 0 up.")
    # numpy promises that RandomState's streams never change, which it does not of Generator's.
    people, shelves, tills, trial = (np.random.RandomState([seed, part]) for part in range(4))
    customer_table, product_table = make_customers(customers, people), make_products(products, shelves)
    return Retailer(
        customer_table,
        product_table,
        make_order_lines(customer_table, product_table, orders, tills),
        make_campaign(customer_table, trial),
        Truth(dict(COEFFICIENTS), COMPLEMENTS, SUBSTITUTES, dict(UPLIFT)),
    )
