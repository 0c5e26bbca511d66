"""`panel`: a transaction log as a row for each customer and cut-off."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from liftkit.campaign.windows import DAY, Window, check_coverage, microseconds, windows_of
from liftkit.data.columns import quantity_column
from liftkit.data.dates import to_datetimes
from liftkit.data.duck import Database, reading
from liftkit.data.durations import on_the_clock
from liftkit.data.expressions import Computed, columns_in, computed
from liftkit.data.labels import Labels, as_text, encode_labels, is_text, refuse_rounded_codes
from liftkit.data.numbers import to_numbers
from liftkit.data.outcomes import flags_of
from liftkit.data.sources import Data, open_table
from liftkit.data.table import Table, as_names
from liftkit.errors import DataError, LimitError, counted, warn
from liftkit.runtime import progress
from liftkit.runtime.arrays import Array
from liftkit.runtime.limits import MAX_SHARES
from liftkit.runtime.threads import run_all

CUTOFF, OUTCOME_END = "cutoff", "outcome_end"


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

    A row for each customer who bought in the `lookback` before a cut-off: the customer, `cutoff`, `outcome_end`,
    `recency` and `tenure` in days, `frequency`, `spend`, a `share_` of each category, and `outcome`: 1 if they bought,
    or bought a line that meets `event`, within the `horizon`. Without a horizon there is no outcome, for scoring.
    `event` and `amount` are columns or expressions, such as "quantity * price".

        lk.panel(lines, "customer_id", "date", cutoffs=["2025-07-01", "2025-09-01"], lookback="6mo", horizon="2mo")
    """
    if event is not None and horizon is None:
        raise DataError("event says which lines count as the outcome, so it needs a horizon, such as '30d'.")
    windows_of(cutoffs := _listed(cutoffs), lookback, horizon, None)  # refuse bad ones before any reading
    table = open_table(log, [customer, time, *as_names(basket), *as_names(category)])
    lines = _read_lines(table, customer, time, event, amount, basket, category, quantity)
    windows = windows_of(cutoffs, lookback, horizon, lines.zone)
    given = (("log_start", log_start), ("log_end", log_end))
    start, end = (None if value is None else on_the_clock(name, value, lines.zone) for name, value in given)

    progress.begin("Summing up customers")
    database = Database()
    with reading("the log"):
        database.show("lines", lines.frame)
        days = database.connection.sql(f"SELECT DISTINCT {_DAY_OF} AS day FROM lines ORDER BY day").fetchnumpy()["day"]
        notes = lines.notes + check_coverage(windows, np.asarray(days), lines.frame.height, start, end)
        shares = _share_names(database, lines.categories, windows[-1].cutoff)
        parts = [_rows_at(database, window, shares, lines.frame.columns) for window in windows]
    if empty := [window for window, part in zip(windows, parts, strict=True) if part.is_empty()]:
        raise DataError(f"No customer bought in the lookback before {empty[0].cutoff:%Y-%m-%d}. Check the cut-off.")
    result = pl.concat(parts)
    if all(window.is_whole_days for window in windows):
        result = result.cast({CUTOFF: pl.Date, OUTCOME_END: pl.Date})
    ids = lines.customers.values[result["customer"]]
    if ids.name in result.columns[1:]:
        raise DataError(f"The customer column {ids.name!r} has the name of a panel's own column. Rename it first.")
    warn(notes)
    return pl.DataFrame([ids]).hstack(result.drop("customer"))


_DAY_OF = f"(time - (time % {DAY} + {DAY}) % {DAY}) // {DAY}"


def _listed(cutoffs: object) -> object:
    return list(cutoffs) if hasattr(cutoffs, "__next__") and hasattr(cutoffs, "__iter__") else cutoffs


@dataclass(frozen=True)
class _Lines:
    frame: pl.DataFrame  # customer, time, bought and, if asked for, event, amount, basket and category
    customers: Labels
    categories: Labels | None
    zone: str | None
    notes: list[str]


def _read_lines(
    table: Table,
    customer: str,
    time: str,
    event: Computed | None,
    amount: Computed | None,
    basket: str | None,
    category: str | None,
    quantity: str | None,
) -> _Lines:
    quantity = quantity_column(table) if quantity == "auto" else quantity
    named = [table.resolve(customer), time, *as_names(basket), *as_names(category), *as_names(quantity)]
    frame, notes = table.read([*named, *columns_in(table, event), *columns_in(table, amount)]), []
    times = frame.get_column(time)
    zone = times.dtype.time_zone if isinstance(times.dtype, pl.Datetime) else None
    times = to_datetimes(times.dt.replace_time_zone(None) if zone else times, table.spelling)
    if times.has_nulls():
        raise DataError(
            f"{time!r} is null in {counted(times.null_count(), 'line')}, which no window can place. "
            f"Date them, or pass data.drop_nulls({time!r})."
        )
    labelled = [(named[0], True), *((name, False) for name in as_names(category))]
    customers, *categories = run_all(lambda each: encode_labels(frame.get_column(each[0]), is_id=each[1]), labelled)
    refuse_rounded_codes(customers.values)
    if customers.null_count:
        notes.append(
            f"{counted(customers.null_count, 'line')} of {frame.height:,} left out for having no {named[0]!r}."
        )

    columns: dict[str, pl.Series | Array] = {"customer": customers.codes, "time": times.to_physical()}
    is_return = pl.repeat(False, frame.height, eager=True)
    if quantity is not None:
        is_return = (to_numbers(frame.get_column(quantity), table.spelling) <= 0).fill_null(False)
    if amount is not None:
        amounts = to_numbers(computed(table, frame, amount, "amount"), table.spelling).fill_nan(None)
        if amounts.is_infinite().any():
            raise DataError(f"The amount is infinite in {counted(amounts.is_infinite().sum(), 'line')}. Mend those.")
        notes += [
            f"The amount is null in {counted(amounts.null_count(), 'line')}, which add no spend."
        ] * amounts.has_nulls()
        amounts = amounts.fill_null(0)
        columns["amount"] = (-amounts.abs()).zip_with(is_return, amounts) if is_return.any() else amounts
        is_return |= amounts < 0
    if is_return.any():
        effect = "lower spend but are" if amount is not None else "are"
        notes.append(
            f"Returns ({counted(is_return.sum(), 'line')} with a negative amount or no quantity) {effect} not "
            "purchases."
        )
    columns["bought"] = ~is_return
    if event is not None:
        columns["event"] = is_event = pl.Series(flags_of(computed(table, frame, event, "event"), "event"))
        if is_event.any() and is_return.filter(is_event).all():
            raise DataError(
                "event is met only by returns, and the outcome counts purchases. Pass quantity=None, and no amount."
            )
    if basket is not None:
        ids = frame.get_column(basket)
        ids = ids.cast(pl.String).str.strip_chars().replace("", None) if is_text(ids) else ids
        columns["basket"] = ids.hash().set(ids.is_null(), None) if ids.has_nulls() else ids.hash()
    if categories:
        columns["category"], notes = categories[0].codes, notes + categories[0].notes
    return _Lines(pl.DataFrame(columns), customers, next(iter(categories), None), zone, notes)


def _share_names(database: Database, categories: Labels | None, last_cutoff: datetime) -> dict[int, str]:
    """Every category sold before the last cut-off, so that a later panel of the same log has these columns too."""
    if categories is None:
        return {}
    sql = f"SELECT DISTINCT category FROM lines WHERE time < {microseconds(last_cutoff)} AND category >= 0 ORDER BY 1"
    codes, names = [code for (code,) in database.connection.sql(sql).fetchall()], as_text(categories.values)
    if len(codes) > MAX_SHARES:
        raise LimitError(
            f"{names.name!r} has {len(codes):,} categories, past the limit of {MAX_SHARES:,}, and each would be a "
            "column. Name a higher level of the product hierarchy."
        )
    return {code: f"share_{names[code]}" for code in codes}


def _rows_at(database: Database, window: Window, shares: dict[int, str], columns: list[str]) -> pl.DataFrame:
    start, cutoff, end = (microseconds(each or window.cutoff) for each in (window.start, window.cutoff, window.end))
    recent, size = f"time >= {start} AND time < {cutoff}", "greatest(amount, 0)" if "amount" in columns else "1"
    visit = f"coalesce(basket, hash({_DAY_OF}))" if "basket" in columns else _DAY_OF
    features = {
        "recency": f"({cutoff} - max(time) FILTER (bought AND time < {cutoff})) / {DAY}",
        "frequency": f"count(DISTINCT {visit}) FILTER (bought AND {recent})",
        **({"spend": f"sum(amount) FILTER ({recent})"} if "amount" in columns else {}),
        "tenure": f"({cutoff} - min(time) FILTER (bought)) / {DAY}",
    }
    if window.end:
        is_event = "bought AND event" if "event" in columns else "bought"
        features["outcome"] = f"CAST(bool_or({is_event} AND time >= {cutoff}) AS BIGINT)"
    rows = pl.DataFrame(
        database.connection.sql(
            f"SELECT customer, {', '.join(f'{sql} AS {name}' for name, sql in features.items())} FROM lines "
            f"WHERE customer >= 0 AND time < {end} GROUP BY customer HAVING frequency > 0 ORDER BY customer"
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
