"""Charts of a ranking by expected value: the share of the money by depth, and actual against expected amounts."""

import altair as alt
import polars as pl

from liftkit.plot.base import DEPTH_TITLE, chart, check_table, percent_axis, reference_line, thin, with_series
from liftkit.plot.theme import Chart, apply_theme

_SOURCE = "lk.target on an amount, or lk.gains with a value"


def value_gains(table: pl.DataFrame) -> Chart:
    """The share of all value down to each depth. From a campaign's `gains`, or `gains` with a `value`."""
    rows, colour, left_out = with_series(check_table(table, _SOURCE, "bin", "depth", "value_capture"), "bin")
    origins = rows.select(pl.col("series").unique(maintain_order=True), x=0.0, y=0.0)
    rows = pl.concat([origins, thin(rows).select("series", x="depth", y="value_capture")])
    x, y = percent_axis(alt.X, "x", DEPTH_TITLE, domain=[0, 1]), percent_axis(alt.Y, "y", "Share of value")
    layers = [
        chart(rows).mark_line().encode(x=x, y=y, **colour),
        *reference_line([(0, 0), (1, 1)], "Random", (0.6, 0.6)),
    ]
    return apply_theme(layers, "Cumulative value", "Value reached by contacting down to each depth", left_out)


def value_calibration(table: pl.DataFrame) -> Chart:
    """Each bin's mean value against its mean score. From the `gains` of a campaign about money."""
    rows, colour, left_out = with_series(check_table(table, _SOURCE, "bin", "mean_score", "mean_value"), "bin")
    rows = thin(rows).select("series", x="mean_score", y="mean_value")
    top = 1.05 * float(rows.select("x", "y").to_numpy().max(initial=0))
    points = chart(rows).mark_point(filled=True, size=45, opacity=1)
    layers = [
        points.encode(x=alt.X("x:Q", title="Expected"), y=alt.Y("y:Q", title="Actual"), **colour),
        *reference_line([(0, 0), (top, top)], "As expected", (top, top), align="right", dx=-14, dy=0),
    ]
    return apply_theme(layers, "Calibration of value", "Each bin's mean value for one customer", left_out)
