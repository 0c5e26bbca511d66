"""A figure over periods."""

import altair as alt
import polars as pl

from liftkit.errors import printable
from liftkit.plot.drawing import chart
from liftkit.plot.theme import Chart, finished


def trend(periods: list[str], values: list[float | None], title: str, *, is_share: bool = False) -> Chart:
    """`periods` are labels, in order. A period with no value leaves a gap."""
    rows = pl.DataFrame({"period": periods, "y": values}, {"period": pl.String, "y": pl.Float64})
    x = alt.X("period:O", sort=None, title=None, axis=alt.Axis(labelAngle=0, labelOverlap="greedy", labelSeparation=12))
    base = chart(rows).encode(
        x=x, y=alt.Y("y:Q", title=None, axis=alt.Axis(format="~%" if is_share else ",~r", tickCount=4))
    )
    return finished([base.mark_line(), base.mark_circle(size=40, opacity=1)], printable(title), height=120)
