"""`synthetic_retailer`: a grocer of any size whose true answers are known."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from liftkit.demo.customers import COEFFICIENTS, UPLIFT, make_campaign, make_customers
from liftkit.demo.orders import make_order_lines
from liftkit.demo.products import COMPLEMENTS, STAPLES, SUBSTITUTES, make_products
from liftkit.demo.voucher import expected_spend, make_voucher
from liftkit.engine.fork import check_fork
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.validation import check_count


@dataclass(frozen=True)
class Truth:
    """What is planted: log odds by term, pairs of product names, and the added chance of buying by channel.

    `expected_spend` is the mean of each customer's `spend` in the voucher mailing.
    """

    coefficients: dict[str, float]
    complements: tuple[tuple[str, str], ...]
    substitutes: tuple[tuple[str, str], ...]
    uplift: dict[str, float]
    expected_spend: pl.Series = field(repr=False, compare=False)


@dataclass(frozen=True)
class Retailer:
    customers: pl.DataFrame
    products: pl.DataFrame
    order_lines: pl.DataFrame
    campaign: pl.DataFrame
    truth: Truth
    voucher: pl.DataFrame

    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: value for name, value in vars(self).items() if isinstance(value, pl.DataFrame)}


def synthetic_retailer(
    customers: int = 5000, *, orders: int | None = None, products: int = len(STAPLES), seed: int = 0
) -> Retailer:
    """Synthetic customers, products, a year of order lines, a trial and a voucher mailing, with the planted `truth`.

    `orders` defaults to the number of customers. An order has about five lines, and the few with none do not appear.

        shop = lk.synthetic_retailer(100_000, seed=1)
        lk.logistic(shop.customers, "responded").terms
    """
    check_fork()
    orders = customers if orders is None else orders
    check_count("customers", customers, optional=False)
    check_count("orders", orders)
    check_count("products", products, len(STAPLES), optional=False)
    check_count("seed", seed, 0, optional=False)
    if seed >= 2**32:
        raise DataError(Option("seed"), f" must be below {2**32:,}; got {seed!r}.")
    # numpy promises that RandomState's streams never change. It makes no such promise for Generator.
    for_customers, for_products, for_orders, for_campaign, for_voucher = (
        np.random.RandomState([seed, part]) for part in range(5)
    )
    customer_table, product_table = make_customers(customers, for_customers), make_products(products, for_products)
    order_lines = make_order_lines(customer_table, product_table, orders, for_orders)
    truth = Truth(dict(COEFFICIENTS), COMPLEMENTS, SUBSTITUTES, dict(UPLIFT), expected_spend(customer_table))
    campaign, voucher = make_campaign(customer_table, for_campaign), make_voucher(customer_table, for_voucher)
    return Retailer(customer_table, product_table, order_lines, campaign, truth, voucher)
