"""`lk.panel`, which turns an order log into recency, frequency, spend and an outcome for each customer and cut-off."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import polars as pl

from liftkit.campaign.panel.attributes import Attributes, Matches, read_attributes
from liftkit.campaign.panel.categories import Categories, choose_categories
from liftkit.campaign.panel.features import features_at
from liftkit.campaign.panel.order_log import read_log
from liftkit.campaign.panel.windows import Window, check_coverage, make_windows, parse_cutoffs, parse_lookbacks
from liftkit.columns.durations import format_moment, microseconds, to_local_moment, to_moment
from liftkit.columns.labels import encode_labels, refuse_rounded_codes
from liftkit.columns.names import as_names
from liftkit.data.customers import UNKNOWN, customer_keys
from liftkit.data.dataset import hash_partition
from liftkit.data.expressions import Computed
from liftkit.data.order_lines import OrderColumns, OrderLines
from liftkit.data.shares import OTHER_SHARES
from liftkit.engine import progress
from liftkit.engine.arrays import Flags, Ints, read_only
from liftkit.engine.jit import kernel
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError
from liftkit.io.dataframes import is_spark
from liftkit.io.duckdb import FEW_ROWS, Database
from liftkit.io.errors import translate_read_errors
from liftkit.io.source import Data, open_table
from liftkit.messages import Option
from liftkit.notes import note, warn
from liftkit.phrases import counted
from liftkit.validation import check_choice

CUTOFF, OUTCOME_END = "cutoff", "outcome_end"
# The columns that come from before each cut-off, and so cannot be leaks. No attribute gets such a name.
PANEL_FEATURE = re.compile(r"tenure|(event_)?(recency|(frequency|spend)(_[0-9]+(h|d|w|mo|q|y))?)|share_.*", re.DOTALL)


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
    outcome: str = "event",
    customers: str = "active",
    attributes: Data | None = None,
    log_start: object = None,
    log_end: object = None,
) -> pl.DataFrame:
    """What was known about each customer at each cut-off, and what they did next.

    There is a row for each customer who bought in the `lookback` before a cut-off or, with `customers="all"`, at any
    time before it. Its columns are the customer, `cutoff`, `outcome_end`, `recency` and `tenure` (days since their last
    purchase, and their first in the lookback), `frequency`, `spend`, a `share_` of each of the largest categories, the
    columns of the table `attributes`, and `outcome`. Several lookbacks give `frequency_1mo`, `frequency_6mo` and so on.

    The outcome is 1 if they bought within the `horizon` or, with `outcome="amount"`, what they spent in it. With
    `event`, only the lines that meet it count, and their history is added: `event_recency`, `event_frequency` and
    `event_spend`. Without a horizon there is no outcome, as for scoring. `event` and `amount` are columns or
    expressions, such as "quantity * price". A Spark log gives a Spark DataFrame.

        lk.panel(lines, "customer_id", "date", cutoffs=["2025-07-01", "2025-09-01"], lookback="6mo", horizon="2mo")
    """
    check_choice("outcome", outcome, ("event", "amount"))
    check_choice("customers", customers, ("active", "all"))
    if outcome == "amount" and amount is None:
        needs = " adds up what was spent, so it needs each line's total, as in "
        raise DataError(Option("outcome", "amount"), needs, Option("amount", "quantity * price"), ".")
    moments, lookbacks = parse_cutoffs(cutoffs), parse_lookbacks(lookback)
    make_windows(moments, lookbacks, horizon, None)  # refuse bad ones before any reading
    bounds = {"log_start": log_start, "log_end": log_end}
    bounds = {name: to_moment(name, value) for name, value in bounds.items() if value is not None}
    table = open_table(log, [customer, time, *as_names(basket), *as_names(category)])
    customer, time, ids = table.resolve(customer), table.resolve(time), [] if basket is None else [basket]
    joined = None if attributes is None else read_attributes(attributes, customer, _is_own_column)
    columns = OrderColumns([customer, *ids], [] if category is None else [category], time, quantity, amount, event)
    lines = OrderLines(table, columns, local_time=True, in_utc=any(each.tzinfo for each in moments))
    order_log = read_log(lines, customer, basket, category)
    windows = make_windows(moments, lookbacks, horizon, lines.zone)
    coverage = {name: to_local_moment(name, value, lines.zone) for name, value in bounds.items()}
    notes = order_log.notes + check_coverage(windows, order_log.days, order_log.rows, **coverage)
    categories, size = choose_categories(order_log, windows), lines.dataset.size_of(lines.dataset.empty.columns)
    plan = _Plan(customer, windows, categories, joined, customers == "all", outcome == "amount")
    n_keys = order_log.partitions.partitions_for(size)
    progress.begin("Summing up customers")

    def summarise(_: int, pieces: Iterator[pl.DataFrame]) -> tuple[pl.DataFrame, _Counts]:
        return _panel_partition(pl.concat(pieces), plan)

    parts = order_log.partitions.shuffle(lambda part: hash_partition(part[0], ["id"], n_keys), summarise, n_keys, size)
    parts = parts.cache()
    counts = list(parts.collect(lambda part: part[1]))
    if unknown := sum(each.unknown for each in counts):
        text = f"{counted(unknown, 'line')} of {order_log.rows:,} left out for having no {customer!r}."
        notes.insert(0, note("null_customers", text, columns=[customer]))
    warn(notes + _check_counts(counts, plan))
    if is_spark(log):
        from liftkit.io.spark import as_spark

        example = parts.reduce(lambda part: part[0].clear(), lambda first, _: first)
        return cast(pl.DataFrame, as_spark(parts.map(lambda part: part[0]), example))
    found = list(parts.collect(lambda part: part[0]))  # each partition is in order already
    return found[0] if len(found) == 1 else pl.concat(found).sort(pl.nth(1), pl.nth(0))


def _is_own_column(name: str) -> bool:
    """Whether any panel could have this column, so that an attribute has one name with or without a horizon."""
    return name in (CUTOFF, OUTCOME_END, "outcome", OTHER_SHARES) or bool(PANEL_FEATURE.fullmatch(name))


@dataclass(frozen=True)
class _Plan:
    """All that a partition needs to make its rows."""

    customer: str
    windows: list[Window]
    categories: Categories | None
    attributes: Attributes | None
    keeps_lapsed: bool
    is_amount: bool


@dataclass(frozen=True)
class _Counts:
    rows: Ints  # for each window
    lapsed: Ints  # for each window, the customers left out for buying only before its lookback
    unknown: int  # lines with no customer
    matches: Matches | None


def _panel_partition(lines: pl.DataFrame, plan: _Plan) -> tuple[pl.DataFrame, _Counts]:
    """Make the panel's rows for some customers, given all of their lines."""
    name, windows = plan.customer, plan.windows
    customers, database = encode_labels(lines["id"].alias(name), is_id=True), Database(spills=lines.height > FEW_ROWS)
    refuse_rounded_codes(customers.values)
    is_nobody = np.append(customer_keys(customers.values) == UNKNOWN, True)  # such as -1, or "guest"
    customers = replace(customers, codes=np.where(is_nobody.take(customers.codes), -1, customers.codes))
    lines = lines.drop("id").with_columns(customer=customers.codes)
    with translate_read_errors("the log"):
        database.show("lines", lines)
        parts = [_rows_at(database, window, plan, lines.columns) for window in windows]
    result = pl.concat(parts)
    if all(window.is_whole_days for window in windows):
        result = result.cast({CUTOFF: pl.Date, OUTCOME_END: pl.Date})
    if name in result.columns[1:]:
        fault = f"The customer column {name!r} has the name of a panel's own column. Rename it first."
        raise DataError(fault, columns=[name])
    ids, outcome = customers.values[result["customer"]], [result.drop_in_place("outcome")] if windows[0].end else []
    joined, matches = ([], None) if plan.attributes is None else plan.attributes.for_rows(ids)
    rows = pl.DataFrame([ids, *result.drop("customer"), *joined, *outcome])
    lapsed = _count_lapsed(lines, len(customers.values), windows, parts)
    return rows, _Counts(np.array([part.height for part in parts]), lapsed, customers.null_count, matches)


def _rows_at(database: Database, window: Window, plan: _Plan, columns: list[str]) -> pl.DataFrame:
    rows = features_at(database, window, columns, keeps_lapsed=plan.keeps_lapsed, is_amount=plan.is_amount)
    moments = {CUTOFF: pl.lit(window.cutoff, pl.Datetime("us")), OUTCOME_END: pl.lit(window.end, pl.Datetime("us"))}
    rows = rows.select("customer", *(each.alias(name) for name, each in moments.items()), pl.exclude("customer"))
    if plan.categories is None:
        return rows
    customers = rows["customer"].to_numpy()
    return rows.hstack(plan.categories.shares_at(database, window, customers, has_amount="amount" in columns))


def _count_lapsed(lines: pl.DataFrame, customers: int, windows: list[Window], parts: list[pl.DataFrame]) -> Ints:
    """For each window, how many customers bought before its lookback and have no row."""
    starts = [microseconds(window.start) for window in windows]
    firsts = np.full(customers, max(starts))
    _lower_to_first_purchase(firsts, *(read_only(lines[name].to_numpy()) for name in ("customer", "time", "bought")))
    return np.array(
        [
            np.count_nonzero(firsts < start) - np.count_nonzero(firsts.take(rows["customer"].to_numpy()) < start)
            for start, rows in zip(starts, parts, strict=True)
        ]
    )


@kernel
def _lower_to_first_purchase(firsts: Ints, customers: Ints, times: Ints, bought: Flags) -> None:
    for line, customer in enumerate(customers):
        if customer >= 0 and bought[line]:
            firsts[customer] = min(firsts[customer], times[line])


def _check_counts(counts: list[_Counts], plan: _Plan) -> list[str]:
    """Refuse a cut-off with no rows, and note who and what was left out."""
    rows, lapsed = np.sum([(each.rows, each.lapsed) for each in counts], axis=0)
    if not rows.all():
        cutoff, where = plan.windows[np.argmin(rows)].cutoff, "" if plan.keeps_lapsed else " in the lookback"
        raise DataError(f"No customer bought{where} before {cutoff:%Y-%m-%d}. Check the cut-off.")
    notes = list[str]()
    if lapsed.any():
        last = np.flatnonzero(lapsed)[-1]
        others = f" ({counted(lapsed.sum(), 'row')} over all cut-offs)" if lapsed.sum() > lapsed[last] else ""
        text = (
            f"{counted(lapsed[last], 'lapsed customer')} left out at {format_moment(plan.windows[last].cutoff)}{others}"
            ", who bought before the lookback but not in it. To keep them, pass "
        )
        notes.append(note("lapsed_customers", text, Option("customers", "all"), ".", columns=[plan.customer]))
    notes += plan.categories.notes if plan.categories else []
    if plan.attributes is not None:
        matches = [each.matches for each in counts if each.matches]
        notes += plan.attributes.notes + plan.attributes.check_matches(matches)
    return notes
