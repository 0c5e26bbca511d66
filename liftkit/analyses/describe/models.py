"""Pages about a fitted model, and about the rows that it has scored."""

from dataclasses import replace

import polars as pl

from liftkit import plot
from liftkit.analyses.base import Call
from liftkit.analyses.content import Content, Figure, result
from liftkit.display import layouts
from liftkit.display.numbers import Style, percent
from liftkit.errors import DataError
from liftkit.models.base import Model
from liftkit.phrases import counted, listed
from liftkit.plot.models import spline_terms

_MOST_DRIVERS = 3
_SMALL_SHARE = 0.05  # a sentence names no feature below it, except the first


def describe_model(call: Call) -> Content:
    model = call.result
    return Content([f"{model.title}, on {counted(round(model.summary.n), 'row')}."]) + model_content(model)


def model_content(model: Model, suffix: str = "") -> Content:
    """Importance, then shapes or odds ratios. The page leaves out the estimates, which the ratios repeat."""
    content = Content(model=model) + _importance_content(model)
    if model.has_shapes:
        content += _shapes_content(model.shapes, model)  # type: ignore[attr-defined]
    if model.terms.height:
        terms = result(layouts.TERMS, model.terms, suffix)
        # Shapes say the same as their terms, so those go only to the files.
        shown = [] if model.has_shapes else [name for name in terms.columns if name != "estimate"]
        content.results.append(replace(terms, columns=shown))
    if (
        not model.has_shapes
        and model.terms.height > 1
        and len(model.encoder.coefficient_names) > len(spline_terms(model))
    ):
        content.charts.append(plot.odds_ratios(model))
    return content


def _importance_content(model: Model) -> Content:
    try:
        table = model.importance
    except DataError:  # a kind of model need not measure it
        return Content()
    if not table.height:
        return Content()
    return Content(_drivers(table), [], [plot.importance(table)], [result(layouts.IMPORTANCE, table, "importance")])


def _drivers(importance: pl.DataFrame) -> list[str]:
    """No sentence if all shares are equal, as they are when there is one feature or when none has any effect."""
    if importance["importance"].n_unique() == 1:
        return []
    rows = importance.select("feature", "importance").head(_MOST_DRIVERS).rows()
    (name, share), *others = rows[:1] + [each for each in rows[1:] if each[1] >= _SMALL_SHARE]
    then = " and ".join(f"{listed([name])} ({percent(share)})" for name, share in others)
    return [
        f"The score depends most on {listed([name])} ({percent(share)} of all effects){then and ', then on '}{then}."
    ]


def _shapes_content(shapes: pl.DataFrame, model: Model) -> Content:
    if not shapes.height:
        return Content()
    return Content(charts=[plot.shapes(model)], results=[result(layouts.SHAPES, shapes, "shapes")])


def scored_rows_content(rows: pl.DataFrame, scores: pl.Series | None) -> Content:
    """`scores` are those of a yes/no model."""
    figures = [Figure("n", "Customers scored", rows.height, Style.COUNT)]
    finding = f"{counted(rows.height, 'customer')} scored"
    if scores is not None:
        mean = float(scores.sum()) / rows.height
        figures.insert(0, Figure("mean_score", "Mean score", mean, Style.SCORE))
        finding += f", at {mean:.3f} on average"
    return Content([f"{finding}."], figures, measures={"n": rows.height}, customers={"": rows})
