"""Returns are dropped from the baskets here, and their refunds are taken off the purchases that they undo."""

import numpy as np
import polars as pl

from liftkit.association.load.basket_keys import BasketKeys
from liftkit.data.order_lines import OrderColumns, is_return, note_lines
from liftkit.engine.arrays import Flags, Floats, Ints, ratio

NO_REFUNDS = pl.DataFrame(schema={"group": pl.Int64, "item": pl.Int64, "amount": pl.Float64})


def drop_returns(
    keys: BasketKeys, items: Ints, numbers: dict[str, pl.Series], columns: OrderColumns
) -> tuple[Floats | None, pl.DataFrame]:
    """Mark the returns in `keys` as left out, and add notes there on returns and nulls.

    `numbers` has each line's "quantity" and "amount", if they were named. Returns the lines' amounts net of refunds,
    and the refunds that match no purchase.
    """
    quantity, amount, item, notes = columns.quantity, columns.amount, columns.labels[0], keys.notes
    has_basket, returns = keys.baskets >= 0, np.zeros(len(items), bool)
    if quantity is not None:
        quantities = numbers["quantity"].to_numpy()
        returns, is_null = is_return(quantities) & has_basket, np.isnan(quantities) & has_basket
        net = "" if amount is None else f" They are taken off {amount!r}."
        notes += note_lines("returns", returns, f" left out as returns: {quantity!r} is zero or less.{net}", [quantity])
        notes += note_lines("null_quantities", is_null, f" with no {quantity!r} counted as bought.", [quantity])
    is_bought, amounts, refunds = has_basket & ~returns, None, NO_REFUNDS
    notes += note_lines("null_items", (items < 0) & is_bought, f" left out for a null in {item!r}.", [item])
    if amount is not None:
        amounts = numbers["amount"].to_numpy()
        is_null = ~np.isfinite(amounts)
        notes += note_lines(
            "null_amounts", is_null & is_bought, f" with no finite {amount!r} counted as zero.", [amount]
        )
        amounts = np.where(is_null, 0.0, amounts)
        if returns.any():
            amounts, refunds = _net_amounts(keys, items, amounts, returns)
    if quantity is not None:
        keys.baskets[returns] = -1
    return amounts, refunds


def _net_amounts(keys: BasketKeys, items: Ints, amounts: Floats, returns: Flags) -> tuple[Floats, pl.DataFrame]:
    """Take off each line its share of what the same customer got back for that item. Also returns the other refunds."""
    groups = keys.groups.codes if keys.groups else np.zeros(keys.count, np.int64)
    customers, groups = (np.append(each, -1).take(keys.baskets) for each in (keys.customer_numbers(), groups))
    lines = np.flatnonzero(np.isin(customers, customers[returns]) & (customers >= 0) & (items >= 0))
    cells = customers[lines].astype(np.int64) * (int(items.max()) + 1) + items[lines]
    _, firsts, cells = np.unique(cells, return_index=True, return_inverse=True)
    paid = np.bincount(cells, amounts[lines] * ~returns[lines])
    refunded = np.bincount(cells, np.abs(amounts[lines]) * returns[lines])
    matched = np.clip(paid, 0, refunded)
    net = amounts.copy()
    net[lines] *= 1 - np.nan_to_num(ratio(matched, paid)).take(cells)
    rest = {"group": groups[lines[firsts]], "item": items[lines[firsts]], "amount": refunded - matched}
    return net, pl.DataFrame(rest, NO_REFUNDS.schema).filter(pl.col("amount") > 0).group_by("group", "item").sum()
