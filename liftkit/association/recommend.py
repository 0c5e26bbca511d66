"""`Baskets.recommend`, which picks the items to offer each cart."""

import numpy as np
import polars as pl

from liftkit.association.item_codes import ItemLists
from liftkit.association.rules.measures import Measures, compute_measures
from liftkit.association.rules.repeat_customers import design_effects
from liftkit.association.rules.rule_set import ANTECEDENT, CONSEQUENT, Rules
from liftkit.association.rules.table import measure_column
from liftkit.columns.labels import encode_labels
from liftkit.columns.names import as_names
from liftkit.columns.numbers import to_numbers
from liftkit.data.order_lines import is_return, quantity_column
from liftkit.engine.arrays import Floats, Ints, offsets_of
from liftkit.engine.jit import inner_kernel, kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.errors import DataError
from liftkit.io.dataframes import is_one_column
from liftkit.io.source import Data, open_table
from liftkit.messages import Option
from liftkit.phrases import listed
from liftkit.stats.intervals import wilson

_CARTS_A_TASK = 2**13


def read_carts(carts: Data, basket: str | None, item: str | None) -> tuple[pl.Series, pl.Series]:
    """Read the carts' ids and their lists of items. Carts with no id column are numbered from 0."""
    if isinstance(carts, list | tuple) and len({isinstance(cart, str) for cart in carts}) > 1:
        raise DataError("carts mixes single items and lists. Make each cart a list.")
    if is_one_column(carts):
        is_one_cart = isinstance(carts, list | tuple) and carts and isinstance(carts[0], str | int)
        carts = {item or "item": [carts] if is_one_cart else carts}
    table = open_table(carts, [*as_names(basket), *as_names(item)])
    others = [name for name in table.columns if basket is None or name != table.resolve(basket)]
    if item is None and len(others) != 1:
        options = Option("basket", ...) + " and " + Option("item", ...)
        raise DataError("Name the carts' columns with ", options, f". There are {listed(table.columns, 30)}.")
    item = item or others[0]
    quantity = as_names(quantity_column(table))
    frame = table.read([*as_names(basket), item, *quantity], allow_empty=True)
    for name in quantity if basket else ():  # returns are no part of a cart
        frame = frame.filter(~is_return(to_numbers(frame.get_column(name), table.parsing).to_numpy()))
    items = frame.get_column(item)
    if basket is None:
        return pl.int_range(frame.height, eager=True).alias("cart"), items
    ids = encode_labels(frame.get_column(basket), is_id=True)
    if ids.null_count:
        fault = f"{basket!r} is null in {ids.null_count:,} rows of the carts. Give each row its cart, or drop it."
        raise DataError(fault, columns=[basket])
    lines = pl.DataFrame({"cart": ids.codes, "item": items})
    lines = lines.explode("item", empty_as_null=True) if isinstance(items.dtype, pl.List) else lines
    grouped = lines.group_by("cart", maintain_order=True).agg("item")
    return ids.values.gather(grouped["cart"]).alias("cart"), grouped["item"]


def recommend_items(pairs: Rules, ids: pl.Series, carts: ItemLists, top: int, level: float) -> pl.DataFrame:
    """Score each item by the most that one item of the cart adds to its chance, at the low end of the interval."""
    pairs = compute_measures(pairs, ["q_value"])
    both, with_a, _ = pairs.counts()
    scores = wilson(both / with_a, with_a / design_effects(pairs), level)[0] - pairs.known["expected_count"] / with_a
    pairs, scores = pairs[scores > 0], scores[scores > 0]
    singles, labels = pairs.sets.matrix(1).ravel().astype(np.uint32), pairs.sets.labels
    reasons, offers = singles[pairs.numbers[:, ANTECEDENT]], singles[pairs.numbers[:, CONSEQUENT]]
    order = np.lexsort((offers, -scores, reasons))
    starts = offsets_of(np.bincount(reasons, minlength=len(labels) + 1))
    best = min(top, len(singles))

    def task(rows: slice) -> Ints:
        return _best_offers(carts.starts[rows.start : rows.stop + 1], carts.codes, starts, order, offers, scores, best)

    chosen = np.vstack([np.empty((0, best), np.int64), *run_all(task, chunk_slices(len(ids), _CARTS_A_TASK))])
    cart, place = np.nonzero(chosen >= 0)
    rows = chosen[cart, place]
    measures = Measures(pairs[rows], level)
    return pl.DataFrame(
        [
            ids[cart],
            pl.Series("rank", place + 1),
            labels[offers[rows]].alias("item"),
            pl.Series("score", scores[rows]),
            labels[reasons[rows]].alias("because"),
            *(measure_column(name, measures[name]) for name in ("count", "confidence", "adjusted_lift", "q_value")),
        ]
    )


@kernel
def _best_offers(
    cart_starts: Ints, codes: Ints, starts: Ints, order: Ints, offers: Ints, scores: Floats, top: int
) -> Ints:
    """For each cart, find the rows of its best rules, one for each item offered. Unused places hold -1."""
    chosen = np.full((len(cart_starts) - 1, top), -1, np.int64)
    in_cart = np.full(len(starts), -1, np.int64)
    for cart in range(len(chosen) if top else 0):
        items, best = codes[cart_starts[cart] : cart_starts[cart + 1]], chosen[cart]
        for item in items:
            in_cart[item] = cart
        for item in items:
            for row in order[starts[item] : starts[item + 1]]:
                if best[-1] >= 0 and scores[row] < scores[best[-1]]:
                    break
                if in_cart[offers[row]] == cart:
                    continue
                # The rule competes with the one that already offers its item, or else with the cart's last.
                slot = 0
                while slot < top - 1 and best[slot] >= 0 and offers[best[slot]] != offers[row]:
                    slot += 1
                if _beats(row, best[slot], offers, scores):
                    while slot and _beats(row, best[slot - 1], offers, scores):
                        best[slot], slot = best[slot - 1], slot - 1
                    best[slot] = row
    return chosen


@inner_kernel
def _beats(row: int, other: int, offers: Ints, scores: Floats) -> bool:
    return other < 0 or (-scores[row], offers[row], row) < (-scores[other], offers[other], other)
