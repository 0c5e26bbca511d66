"""The synthetic retailer's order lines, with planted pairs, customers' habits and returns."""

import numpy as np
import polars as pl

from liftkit.demo.products import COMPLEMENTS, STAPLES, SUBSTITUTES
from liftkit.engine.arrays import Floats, Ints

_FIRST_DAY = np.datetime64("2025-01-01")
_DAYS = 365
_TYPICAL_ITEMS = 3.0
_SIZE_SPREAD = 0.7
_FOLLOW_CHANCE = 0.5  # that a complement's first item brings its second
_SWITCH_CHANCE = 0.9  # that a basket with both substitutes gives one up
_RETURN_CHANCE = 0.015
_LOYALTY_SPREAD = 1.5
_FAVOURITES = 3
_HABIT_SHARE = 0.6  # the share of customers who have favourites
_HABIT_CHANCE = 0.7  # that an order of such a customer holds a given favourite

_PLACE = {name: place for place, (name, _, _) in enumerate(STAPLES)}


def make_order_lines(
    customers: pl.DataFrame, products: pl.DataFrame, orders: int, random: np.random.RandomState
) -> pl.DataFrame:
    loyalty = random.lognormal(0, _LOYALTY_SPREAD, customers.height)
    buyer = random.choice(customers.height, orders, p=loyalty / loyalty.sum())
    order, product = _independent_lines(orders, _popularity(products.height, random), random)
    order, product = _with_habits(order, product, buyer, products.height, random)
    order, product = _with_planted_pairs(order, product, random)
    lines = random.permutation(len(order))
    lines = lines[np.argsort(order[lines], kind="stable")]
    order, product = order[lines], product[lines]

    buyer = buyer[order]
    day = np.sort(random.randint(_DAYS, size=orders, dtype=np.int64))[order]
    quantity = random.geometric(0.7, len(order)).astype(np.int64)

    returned = np.flatnonzero(random.random_sample(len(order)) < _RETURN_CHANCE)
    return_day = day[returned] + random.randint(1, 15, len(returned), dtype=np.int64)
    returned, return_day = returned[return_day < _DAYS], return_day[return_day < _DAYS]

    def table(rows: Ints | slice, prefix: str, days: Ints, sign: int) -> pl.DataFrame:
        ids = {
            "order_id": prefix + pl.Series(order[rows] + 100_001).cast(pl.String),
            "customer_id": customers["customer_id"].gather(buyer[rows]),
            "date": _FIRST_DAY + days,
        }
        bought = products[product[rows]].with_columns(quantity=sign * quantity[rows])
        return pl.DataFrame(ids).hstack(bought.select("sku", "product", "quantity", "unit_price"))

    sales, returns = table(slice(None), "", day, 1), table(returned, "R", return_day, -1)
    return pl.concat([sales, returns]).sort("date", maintain_order=True)


def _popularity(count: int, random: np.random.RandomState) -> Floats:
    """Each product's share of sales. The shares have a long tail, but planted items are common enough to find."""
    versions = np.arange(count) // len(STAPLES)
    weights = random.lognormal(0, 0.7, count) / (1 + versions)
    for pairs, weight in ((COMPLEMENTS, 1.2), (SUBSTITUTES, 4.0)):
        planted = [_PLACE[name] for pair in pairs for name in pair]
        weights[planted] = weight * random.uniform(0.8, 1.2, len(planted))
    return np.asarray(weights / weights.sum())


def _independent_lines(orders: int, popularity: Floats, random: np.random.RandomState) -> tuple[Ints, Ints]:
    """Draw lines in which nothing but basket size links two products.

    The odds that an order holds a product are the order's size factor times the product's popularity. Thinning Poisson
    draws gives those odds without visiting every order and product.
    """
    size_factor = _TYPICAL_ITEMS * random.lognormal(0, _SIZE_SPREAD, orders)
    order = np.repeat(np.arange(orders), random.poisson(size_factor))
    product = random.choice(len(popularity), len(order), p=popularity)
    odds = size_factor[order] * popularity[product]
    kept = random.random_sample(len(order)) < np.log1p(odds) / odds
    order, product = np.divmod(np.unique(order[kept] * len(popularity) + product[kept]), len(popularity))
    return order, product


def _with_habits(
    order: Ints, product: Ints, buyer: Ints, count: int, random: np.random.RandomState
) -> tuple[Ints, Ints]:
    """Add each regular customer's favourites, which no other customer tends to buy together."""
    favourites = random.randint(count, size=(buyer.max() + 1, _FAVOURITES), dtype=np.int64)
    chances = _HABIT_CHANCE * (random.random_sample(len(favourites)) < _HABIT_SHARE)
    orders, places = np.nonzero(random.random_sample((len(buyer), _FAVOURITES)) < chances[buyer, None])
    lines = np.append(order * count + product, orders * count + favourites[buyer[orders], places])
    order, product = np.divmod(np.unique(lines), count)
    return order, product


def _with_planted_pairs(order: Ints, product: Ints, random: np.random.RandomState) -> tuple[Ints, Ints]:
    kept = np.ones(len(order), bool)
    for pair in SUBSTITUTES:
        first, second = (np.flatnonzero(product == _PLACE[name]) for name in pair)
        _, in_first, in_second = np.intersect1d(order[first], order[second], return_indices=True)
        given_up = np.where(random.random_sample(len(in_first)) < 0.5, first[in_first], second[in_second])
        kept[given_up[random.random_sample(len(given_up)) < _SWITCH_CHANCE]] = False
    orders, products = [order[kept]], [product[kept]]
    for leader, follower in COMPLEMENTS:
        lacking = np.setdiff1d(order[product == _PLACE[leader]], order[product == _PLACE[follower]])
        orders.append(lacking[random.random_sample(len(lacking)) < _FOLLOW_CHANCE])
        products.append(np.full(len(orders[-1]), _PLACE[follower]))
    return np.concatenate(orders), np.concatenate(products)
