"""Each customer's recency, frequency, spend and outcome at one cut-off, as one query on their lines."""

from collections.abc import Collection

import polars as pl

from liftkit.campaign.panel.windows import Window
from liftkit.columns.durations import DAY, microseconds
from liftkit.io.duckdb import Database

_DAY_OF = f"(time - (time % {DAY} + {DAY}) % {DAY}) // {DAY}"
_ROUNDING = 1e-12  # of the amounts added up


def features_at(
    database: Database, window: Window, columns: Collection[str], *, keeps_lapsed: bool, is_amount: bool
) -> pl.DataFrame:
    """A row for each `customer`, in order, from the database's table `lines`, which has these `columns`."""
    start, cutoff, end = (microseconds(each or window.cutoff) for each in (window.start, window.cutoff, window.end))
    recent = f"time >= {start} AND time < {cutoff}"
    # Tenure is capped at the lookback. Otherwise it would grow with the log's age, for every customer at once.
    first, earliest = f"min(time) FILTER (bought AND {recent})", microseconds(window.cutoff - window.tenure_span)
    features = {
        "recency": f"({cutoff} - max(time) FILTER (bought AND time < {cutoff})) / {DAY}",
        **_totals(window, columns, "", "true"),
        "tenure": f"({cutoff} - CASE WHEN {first} < {earliest} THEN {earliest} ELSE {first} END) / {DAY}",
    }
    if "event" in columns:
        features["event_recency"] = f"({cutoff} - max(time) FILTER (bought AND event AND {recent})) / {DAY}"
        features |= _totals(window, columns, "event_", "event")
    if window.end:
        counts = f"{'event' if 'event' in columns else 'true'} AND time >= {cutoff}"
        features["outcome"] = _net_spend(counts) if is_amount else f"CAST(bool_or(bought AND {counts}) AS BIGINT)"
    return pl.DataFrame(
        database.connection.sql(
            f"SELECT customer, {', '.join(f'{sql} AS {name}' for name, sql in features.items())} FROM lines "
            f"WHERE customer >= 0 AND time < {end} {'' if keeps_lapsed else f'AND time >= {start}'} "
            "GROUP BY customer HAVING recency IS NOT NULL ORDER BY customer"
        )
    )


def _totals(window: Window, columns: Collection[str], prefix: str, counts: str) -> dict[str, str]:
    """Frequency and spend in each lookback, of the lines for which the SQL `counts` holds."""
    visit = f"coalesce(basket, hash({_DAY_OF}))" if "basket" in columns else _DAY_OF
    within = {
        suffix: f"{counts} AND time >= {microseconds(start)} AND time < {microseconds(window.cutoff)}"
        for suffix, start in window.starts.items()
    }
    measures = {"frequency": f"count(DISTINCT {visit}) FILTER (bought AND {{}})"}
    measures |= {"spend": "coalesce(sum(amount) FILTER ({}), 0)"} if "amount" in columns else {}
    return {
        prefix + name + suffix: sql.format(lines) for name, sql in measures.items() for suffix, lines in within.items()
    }


def _net_spend(counts: str) -> str:
    """Spend less returns, and at least zero. An order that is returned in full leaves exactly zero, not 1e-17."""
    net, gross = (f"fsum({amount}) FILTER ({counts})" for amount in ("amount", "abs(amount)"))
    return f"CASE WHEN {net} > {_ROUNDING} * {gross} THEN {net} ELSE 0 END"
