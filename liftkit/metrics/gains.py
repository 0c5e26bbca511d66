"""`gains`: response by depth of file."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from liftkit.engine.arrays import Array, Floats, ratio
from liftkit.engine.spill import spill_scope
from liftkit.io.source import Data
from liftkit.metrics.gains_intervals import Bins, rates_at, reach_around
from liftkit.metrics.inputs import Column, Scored, read_scored
from liftkit.metrics.ranking.cuts import (
    Cuts,
    amounts_above,
    bin_edges,
    check_size,
    cut,
    depths_at,
    group_sizes,
    score_sums,
    scores_after,
)
from liftkit.metrics.ranking.histogram import condensed_parts
from liftkit.metrics.ranking.sort import OTHERS, Ranking, rank
from liftkit.notes import warn
from liftkit.validation import check_amount, check_level, is_number


@spill_scope()
def gains(
    data: Data = None,
    outcome: Column = None,
    score: Column = None,
    *,
    bins: int | Sequence[float] = 10,
    by: Column = None,
    weight: Column = None,
    value: Column = None,
    positive: object = None,
    base_rate: float | None = None,
    customer: Column = "auto",
    level: float = 0.95,
) -> pl.DataFrame:
    """How many of the events do the best-scored rows hold? A row a bin, highest scores first.

    `bins` is a count of equal bins or a list of depths, such as `[0.01, 0.05, 0.2]`; a last bin takes the rest.
    Rows tied across a cut are shared in proportion, so `n` and `events` may be fractional.

    Columns: `bin`, `depth`, `score_min`, `score_max`, `mean_score`; the bin's own `n`, `events`, `rate` and `lift`;
    `cum_n`, `cum_events`, `cum_rate`, `cum_lift`, `capture` and `ks` down to its depth. Rates and lifts have
    `_low` and `_high` beside them. `value`, a column such as spend or one number for every event, adds `value`,
    `mean_value`, `value_lift`, `cum_value`, `cum_value_lift` and `value_capture`. Intervals allow for a `customer`
    who has several rows.

        lk.gains(scored, "bought", "score", by="region")
    """
    check_level(level)
    marks = bin_edges(bins)
    if is_number(value):
        check_amount("value", value, "a column, or what one event is worth")
    amount = None if is_number(value) else value
    scored = read_scored(
        data, outcome, score, by, weight, positive, base_rate, amount, may_stream=True, customer=customer
    )
    groups = scored.groups.keys.height if scored.groups else 1
    check_size(groups * (len(marks) - 1))
    ranking = rank(
        condensed_parts(scored.parts(scored.only_score), lambda sizes: _every_depth(sizes, marks, scored.unit))
    )
    cuts = cut(ranking, depths_at(group_sizes(ranking), marks))
    columns = _columns(scored, ranking, cuts, marks, level)
    if amount is not None:
        columns |= _value_columns(amounts_above(scored.with_amounts(), cuts)[:, 1:, 0] @ ranking.class_weights, columns)
    elif value is not None:
        columns |= _value_columns(value * columns["cum_events"], columns)
    warn(scored.notes)
    shape = groups, len(marks) - 1
    flat = {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()}
    return scored.table(flat, np.repeat(np.arange(groups), shape[1]))


def _every_depth(sizes: Floats, marks: Floats, unit: float) -> Floats:
    """The bins' edges, and the depths around them that their intervals look at."""
    depths = depths_at(sizes, marks)
    reach = reach_around(sizes, depths, unit)
    return np.hstack([depths - reach, depths, depths + reach])


def _value_columns(so_far: Floats, counts: dict[str, Array]) -> dict[str, Array]:
    own, total = np.diff(so_far, axis=1, prepend=0), np.maximum(so_far[:, -1:], 0)  # a share of a loss would flip signs
    overall = total / counts["cum_n"][:, -1:]
    return {
        "value": own,
        "mean_value": own / counts["n"],
        "value_lift": ratio(own / counts["n"], overall),
        "cum_value": so_far,
        "cum_value_lift": ratio(so_far / counts["cum_n"], overall),
        "value_capture": ratio(so_far, total),
    }


def _columns(scored: Scored, ranking: Ranking, cuts: Cuts, marks: Floats, level: float) -> dict[str, Array]:
    rates = rates_at(ranking, cuts, scored.unit)
    numbers = np.arange(1, len(marks))
    own = Bins(ranking, cuts, rates, numbers - 1, numbers, scored.dependence)
    so_far = Bins(ranking, cuts, rates, numbers * 0, numbers, scored.dependence)
    score_min, score_max = cuts.scores[:, 1:], scores_after(ranking, cuts.depths[:, :-1])

    columns: dict[str, Array] = {
        "bin": numbers,
        "depth": marks[1:] / marks[-1],
        "score_min": score_min,
        "score_max": score_max,
        "mean_score": np.clip(score_sums(ranking, cuts) / own.n, score_min, score_max),
    }
    for prefix, part in (("", own), ("cum_", so_far)):
        columns |= {f"{prefix}n": part.n, f"{prefix}events": part.events}
        for name, estimate, (low, high) in (
            ("rate", part.rate, part.rate_interval(level)),
            ("lift", part.lift, part.lift_interval(level)),
        ):
            columns |= {f"{prefix}{name}": estimate, f"{prefix}{name}_low": low, f"{prefix}{name}_high": high}
    others_share = ratio(cuts.above[:, 1:, OTHERS], ranking.seen[:, OTHERS, None])
    return columns | {"capture": so_far.capture, "ks": so_far.capture - others_share}
