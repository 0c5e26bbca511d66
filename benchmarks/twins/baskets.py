"""Basket code that has a path of its own for rows in memory, beside the general path on the same rows."""

from copy import copy
from functools import partial

import liftkit as lk
from liftkit.association.load.basket_keys import BasketColumns
from liftkit.association.load.layouts import read_layout
from liftkit.association.load.partitioned import load_partitioned
from liftkit.association.mining.mine import mine
from liftkit.data.order_lines import OrderColumns, OrderLines
from liftkit.io.source import open_table
from liftkit.limits import MAX_RESULTS


def _loading(lines):
    columns = BasketColumns(["order_id"], "product", "auto", None, [], "customer_id", None)

    def general():
        order_columns = OrderColumns(["order_id", "customer_id"], ["product"], None, "auto", None)
        return dict(load_partitioned(OrderLines(open_table(lines), order_columns), columns).summary.lines)

    return lambda: read_layout(lines, columns, "long", None)[0].summary.lines, general


def _mining(transactions):
    sharded = copy(transactions)
    sharded.shard_count = 2  # more than one shard sends `mine` down the general path

    def counts(each):
        return mine(each, 20, None, MAX_RESULTS).counts.tolist()

    return partial(counts, transactions), partial(counts, sharded)


def cases():
    lines = lk.synthetic_retailer(30_000, orders=220_000).order_lines
    transactions = lk.baskets(lines, "order_id", "product")._loaded.by_group[0]
    yield "baskets: collecting order lines", *_loading(lines)
    yield "baskets: mining itemsets", *_mining(transactions)
