"""The chart of a fitted model's coefficients: a forest plot of odds ratios."""

from typing import Any

import polars as pl

from liftkit.plot.base import MOST_ROWS, check_table, count_shown, forest, group_columns, labels, ratio_axis
from liftkit.plot.theme import Chart

_WIDEST_RATIO = 1000.0


def odds_ratios(terms: Any) -> Chart:
    """Each term's odds ratio, with its interval. From a model, or its `terms`."""
    ends = {"x": "odds_ratio", "low": "odds_ratio_low", "high": "odds_ratio_high"}
    table = check_table(getattr(terms, "terms", terms), "model.terms", "term", *ends.values())
    cuts = len(terms.classes) - 1 if getattr(terms, "kind", "") == "ordinal" else 0
    table = table[cuts:].filter((pl.col("term") != "intercept") & pl.col("odds_ratio").is_not_null())
    strength = (pl.col("estimate") / pl.col("std_error").fill_null(1)).abs()
    shown = table.filter(strength.rank("ordinal", descending=True) <= MOST_ROWS)
    clipped = {end: pl.col(column).clip(1 / _WIDEST_RATIO, _WIDEST_RATIO) for end, column in ends.items()}
    rows = shown.select(labels([*group_columns(shown, "term"), shown["term"]], ": "), **clipped)
    subtitle = "Per unit, or against the reference level", count_shown(MOST_ROWS, table.height, "clearest")
    return forest(rows, ratio_axis(rows, "Odds ratio"), 1, "What moves the odds", *subtitle)
