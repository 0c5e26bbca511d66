"""Pages about a fitted model, and about the rows that it has scored."""

from dataclasses import replace

import polars as pl

from liftkit import plot
from liftkit.analyses.base import Call
from liftkit.analyses.content import Content, Figure, result
from liftkit.display import layouts
from liftkit.display.numbers import Style
from liftkit.models.base import Model
from liftkit.phrases import counted


def describe_model(call: Call) -> Content:
    return Content([f"{call.result.title}, on {counted(round(call.result.summary.n), 'row')}."]) + model_content(
        call.result
    )


def model_content(model: Model, suffix: str = "") -> Content:
    """The page leaves out the estimates, which are log odds, since the odds ratios say the same."""
    content = Content(model=model)
    if model.terms.height:
        terms = result(layouts.TERMS, model.terms, suffix)
        content.results.append(replace(terms, columns=[name for name in terms.columns if name != "estimate"]))
    if model.terms.height > 1:
        content.charts.append(plot.odds_ratios(model))
    return content


def scored_rows_content(rows: pl.DataFrame, scores: pl.Series | None) -> Content:
    """`scores` are those of a yes/no model."""
    figures = [Figure("n", "Customers scored", rows.height, Style.COUNT)]
    finding = f"{counted(rows.height, 'customer')} scored"
    if scores is not None:
        mean = float(scores.sum()) / rows.height
        figures.insert(0, Figure("mean_score", "Mean score", mean, Style.SCORE))
        finding += f", at {mean:.3f} on average"
    return Content([f"{finding}."], figures, measures={"n": rows.height}, customers={"": rows})
