"""`lk.panel`, which turns an order log into recency, frequency, spend and an outcome for each customer and cut-off."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import cast

import numpy as np
import polars as pl

from liftkit.campaign.panel.order_log import OrderLog, read_log
from liftkit.campaign.panel.windows import Window, check_coverage, make_windows, parse_cutoffs
from liftkit.columns.durations import DAY, microseconds, on_the_clock, to_moment
from liftkit.columns.labels import as_text, encode_labels, refuse_rounded_codes
from liftkit.columns.names import as_names
from liftkit.data.customers import UNKNOWN, customer_keys
from liftkit.data.dataset import hash_partition
from liftkit.data.expressions import Computed
from liftkit.data.order_lines import OrderColumns, OrderLines
from liftkit.engine import progress
from liftkit.engine.arrays import Ints
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError, LimitError
from liftkit.io.dataframes import is_spark
from liftkit.io.duckdb import FEW_ROWS, Database
from liftkit.io.errors import translate_read_errors
from liftkit.io.source import Data, open_table
from liftkit.limits import MAX_SHARES
from liftkit.messages import Option
from liftkit.notes import note, warn
from liftkit.phrases import counted

CUTOFF, OUTCOME_END = "cutoff", "outcome_end"


@spill_scope()
def panel(
    log: Data,
    customer: str,
    time: str,
    *,
    cutoffs: object,
    lookback: object,
    horizon: object = None,
    event: Computed | None = None,
    amount: Computed | None = None,
    basket: str | None = None,
    category: str | None = None,
    quantity: str | None = "auto",
    log_start: object = None,
    log_end: object = None,
) -> pl.DataFrame:
    """What was known about each customer at each cut-off, and what they did next.

    There is a row for each customer who bought in the `lookback` before a cut-off. Its columns are the customer,
    `cutoff`, `outcome_end`, `recency` and `tenure` (days since their last and first purchase in the lookback),
    `frequency`, `spend`, a `share_` of each category, and `outcome`. The outcome is 1 if they bought within the
    `horizon` or, with `event`, bought a line that meets it. Without a horizon there is no outcome, as for scoring.
    `event` and `amount` are columns or expressions, such as "quantity * price". A Spark log gives a Spark DataFrame.

        lk.panel(lines, "customer_id", "date", cutoffs=["2025-07-01", "2025-09-01"], lookback="6mo", horizon="2mo")
    """
    if event is not None and horizon is None:
        needs = " says which lines count as the outcome, so it needs a "
        raise DataError(Option("event"), needs, Option("horizon"), ", such as '30d'.")
    make_windows(moments := parse_cutoffs(cutoffs), lookback, horizon, None)  # refuse bad ones before any reading
    bounds = {"log_start": log_start, "log_end": log_end}
    bounds = {name: to_moment(name, value) for name, value in bounds.items() if value is not None}
    table = open_table(log, [customer, time, *as_names(basket), *as_names(category)])
    customer, time, ids = table.resolve(customer), table.resolve(time), [] if basket is None else [basket]
    columns = OrderColumns([customer, *ids], [] if category is None else [category], time, quantity, amount, event)
    lines = OrderLines(table, columns, local_time=True, in_utc=any(each.tzinfo for each in moments))
    order_log = read_log(lines, customer, basket, category)
    windows = make_windows(moments, lookback, horizon, lines.zone)
    coverage = {name: on_the_clock(name, value, lines.zone) for name, value in bounds.items()}
    notes = order_log.notes + check_coverage(windows, order_log.days, order_log.rows, **coverage)
    shares, size = _share_names(order_log, windows[-1].cutoff), lines.dataset.size_of(lines.dataset.empty.columns)
    n_keys = order_log.partitions.partitions_for(size)
    progress.begin("Summing up customers")

    def summarise(_: int, pieces: Iterator[pl.DataFrame]) -> _PanelPartition:
        return _panel_partition(pl.concat(pieces), customer, windows, shares)

    parts = order_log.partitions.shuffle(lambda part: hash_partition(part[0], ["id"], n_keys), summarise, n_keys, size)
    parts = parts.cache()
    sizes, unknown = parts.reduce(lambda part: (part.sizes, part.unknown))
    if not sizes.all():
        cutoff = windows[np.argmin(sizes)].cutoff
        raise DataError(f"No customer bought in the lookback before {cutoff:%Y-%m-%d}. Check the cut-off.")
    if unknown:
        text = f"{counted(unknown, 'line')} of {order_log.rows:,} left out for having no {customer!r}."
        notes.insert(0, note("null_customers", text, columns=[customer]))
    warn(notes)
    if is_spark(log):
        from liftkit.io.spark import as_spark

        example = parts.reduce(lambda part: part.rows.clear(), lambda first, _: first)
        return cast(pl.DataFrame, as_spark(parts.map(lambda part: part.rows), example))
    found = list(parts.collect(lambda part: part.rows))  # each partition is in order already
    return found[0] if len(found) == 1 else pl.concat(found).sort(pl.nth(1), pl.nth(0))


_DAY_OF = f"(time - (time % {DAY} + {DAY}) % {DAY}) // {DAY}"


@dataclass(frozen=True)
class _PanelPartition:
    rows: pl.DataFrame
    sizes: Ints  # the number of rows for each window
    unknown: int  # lines with no customer


def _panel_partition(lines: pl.DataFrame, name: str, windows: list[Window], shares: dict[int, str]) -> _PanelPartition:
    """Make the panel's rows for some customers, given all of their lines."""
    customers, database = encode_labels(lines["id"].alias(name), is_id=True), Database(spills=lines.height > FEW_ROWS)
    refuse_rounded_codes(customers.values)
    is_nobody = np.append(customer_keys(customers.values) == UNKNOWN, True)  # such as -1, or "guest"
    customers = replace(customers, codes=np.where(is_nobody.take(customers.codes), -1, customers.codes))
    with translate_read_errors("the log"):
        database.show("lines", lines.drop("id").with_columns(customer=customers.codes))
        parts = [_rows_at(database, window, shares, lines.columns) for window in windows]
    result = pl.concat(parts)
    if all(window.is_whole_days for window in windows):
        result = result.cast({CUTOFF: pl.Date, OUTCOME_END: pl.Date})
    if name in result.columns[1:]:
        fault = f"The customer column {name!r} has the name of a panel's own column. Rename it first."
        raise DataError(fault, columns=[name])
    rows = pl.DataFrame([customers.values[result["customer"]]]).hstack(result.drop("customer"))
    return _PanelPartition(rows, np.array([part.height for part in parts]), customers.null_count)


def _share_names(log: OrderLog, last_cutoff: datetime) -> dict[int, str]:
    """Name a column for each category sold before the last cut-off, so that a later panel has these columns too."""
    if log.categories is None:
        return {}
    codes, names = np.flatnonzero(log.first_sales < microseconds(last_cutoff)).tolist(), as_text(log.categories.values)
    if len(codes) > MAX_SHARES:
        raise LimitError(
            f"{names.name!r} has {len(codes):,} categories, past the limit of {MAX_SHARES:,}, and each would be a "
            "column. Name a higher level of the product hierarchy.",
            columns=[names.name],
        )
    return {code: f"share_{names[code]}" for code in codes}


def _rows_at(database: Database, window: Window, shares: dict[int, str], columns: list[str]) -> pl.DataFrame:
    start, cutoff, end = (microseconds(each or window.cutoff) for each in (window.start, window.cutoff, window.end))
    recent, size = f"time >= {start} AND time < {cutoff}", "greatest(amount, 0)" if "amount" in columns else "1"
    visit = f"coalesce(basket, hash({_DAY_OF}))" if "basket" in columns else _DAY_OF
    # Tenure is capped at the lookback. Otherwise it would grow with the log's age, for every customer at once.
    earliest = microseconds(window.cutoff - window.tenure_span)
    first = f"greatest(min(time) FILTER (bought AND {recent}), {earliest})"
    features = {
        "recency": f"({cutoff} - max(time) FILTER (bought AND time < {cutoff})) / {DAY}",
        "frequency": f"count(DISTINCT {visit}) FILTER (bought AND {recent})",
        **({"spend": f"sum(amount) FILTER ({recent})"} if "amount" in columns else {}),
        "tenure": f"({cutoff} - {first}) / {DAY}",
    }
    if window.end:
        is_event = "bought AND event" if "event" in columns else "bought"
        features["outcome"] = f"CAST(bool_or({is_event} AND time >= {cutoff}) AS BIGINT)"
    rows = pl.DataFrame(
        database.connection.sql(
            f"SELECT customer, {', '.join(f'{sql} AS {name}' for name, sql in features.items())} FROM lines "
            f"WHERE customer >= 0 AND time >= {start} AND time < {end} "
            "GROUP BY customer HAVING frequency > 0 ORDER BY customer"
        )
    )
    moments = {CUTOFF: pl.lit(window.cutoff, pl.Datetime("us")), OUTCOME_END: pl.lit(window.end, pl.Datetime("us"))}
    rows = rows.with_columns(**moments).select("customer", *moments, *features)
    if shares:
        totals = database.connection.sql(
            f"SELECT customer, category, CAST(sum({size}) AS DOUBLE) AS size FROM lines "
            f"WHERE customer >= 0 AND bought AND {recent} GROUP BY ALL"
        ).fetchnumpy()
        places = np.cumsum(np.bincount(rows["customer"].to_numpy())) - 1
        table = np.zeros((max(shares) + 2, rows.height))
        table[totals["category"], places.take(totals["customer"])] = totals["size"]
        table /= np.maximum(table.sum(axis=0), 1e-300)
        rows = rows.hstack([pl.Series(name, table[code]) for code, name in shares.items()])
    return rows.select(pl.exclude("outcome"), "outcome") if window.end else rows


PANEL_FEATURE = re.compile(r"recency|frequency|spend|tenure|share_.*", re.DOTALL)
