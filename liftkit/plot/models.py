"""Charts of a fitted model: its features' importance, and a forest plot of its odds ratios."""

from typing import Any

import altair as alt
import polars as pl

from liftkit.display.numbers import percent
from liftkit.plot.base import (
    MOST_ROWS,
    chart,
    check_table,
    count_shown,
    forest,
    group_columns,
    label_axis,
    labels,
    percent_axis,
    ratio_axis,
    shortened,
)
from liftkit.plot.theme import ROW, Chart, apply_theme
from liftkit.validation import check_count

_WIDEST_RATIO = 1000.0
_LONGEST_LABEL = 32


def importance(model: Any, *, top: int = 12) -> Chart:
    """The `top` features and interactions that drive the score, largest first. From a model, or its `importance`."""
    check_count("top", top, optional=False)
    table = model if isinstance(model, pl.DataFrame) else getattr(model, "importance", model)
    table = check_table(table, "model.importance", "feature", "importance")
    shown = table.sort("importance", descending=True, maintain_order=True).head(top)
    names = [shortened(each, _LONGEST_LABEL) for each in labels([*group_columns(shown, "feature"), shown["feature"]])]
    texts = pl.Series(list(map(percent, shown["importance"])), dtype=pl.String)
    rows, y = label_axis(shown.select(label=pl.Series(names, dtype=pl.String), x="importance", text=texts))
    x = percent_axis(alt.X, "x", "Share of all effects on the score", domainMax=1.15 * max(rows["x"], default=1))
    base = chart(rows).encode(x=x, y=y)
    layers = [base.mark_bar(height=ROW - 7), base.mark_text(align="left", dx=4).encode(text="text:N")]
    left_out = count_shown(top, table.height, "largest")
    left_out += f". The rest add up to {percent(sum(table['importance']) - sum(rows['x']))}" if left_out else ""
    return apply_theme(layers, "What drives the score", left_out, width=270, height=ROW * max(rows.height, 2))


def odds_ratios(terms: Any) -> Chart:
    """Each term's odds ratio, with its interval. From a model, or its `terms`.

    Given a model, it leaves out the terms of splines, which mean nothing one by one.
    """
    ends = {"x": "odds_ratio", "low": "odds_ratio_low", "high": "odds_ratio_high"}
    table = check_table(getattr(terms, "terms", terms), "model.terms", "term", *ends.values())
    cuts = len(terms.classes) - 1 if getattr(terms, "kind", "") == "ordinal" else 0
    table = table[cuts:].filter((pl.col("term") != "intercept") & pl.col("odds_ratio").is_not_null())
    splines = spline_terms(terms)
    table = table.filter(~pl.col("term").is_in(splines))
    strength = (pl.col("estimate") / pl.col("std_error").fill_null(1)).abs()
    shown = table.filter(strength.rank("ordinal", descending=True) <= MOST_ROWS)
    clipped = {end: pl.col(column).clip(1 / _WIDEST_RATIO, _WIDEST_RATIO) for end, column in ends.items()}
    rows = shown.select(labels([*group_columns(shown, "term"), shown["term"]], ": "), **clipped)
    meaning = "Per unit, or against the reference level" + ". Splines are left out" * bool(splines)
    if "against" in table.columns:
        meaning = "At each value, against the average. Interactions are left out"
    subtitle = meaning, count_shown(MOST_ROWS, table.height, "clearest")
    return forest(rows, ratio_axis(rows, "Odds ratio"), 1, "What moves the odds", *subtitle)


def spline_terms(model: Any) -> list[str]:
    terms = model.encoder.terms if hasattr(model, "encoder") else []
    return [name for term in terms if term.knots for name in term.coefficient_names]
