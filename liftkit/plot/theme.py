"""Every chart's colours, fonts and sizes, and its rendering as SVG.

The colours are Okabe and Ito's, which colour-blind readers can tell apart.
"""

import json
from typing import Any, TypeAlias

import altair as alt
import vl_convert

from liftkit.engine.address_space import check_chart_space
from liftkit.engine.fork import check_fork
from liftkit.errors import DataError

Chart: TypeAlias = Any  # one of Altair's several chart classes

BLUE, ORANGE, GREY, INK, FAINT = "#0072B2", "#D55E00", "#767f88", "#1f2933", "#e4e7eb"
PALETTE = [BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", ORANGE, "#000000", "#999999"]
BLUES = ["#eaf3fa", "#8fc1e3", BLUE, "#023858"]
WIDTH, HEIGHT, ROW = 360, 230, 22

MUTED = "#52606d"
_CONFIG: dict[str, Any] = {
    "font": "Arial, Helvetica, Liberation Sans, sans-serif",
    "background": "white",
    "padding": 8,
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "fontSize": 14,
        "color": INK,
        "subtitleFontSize": 12,
        "subtitleColor": MUTED,
        "subtitlePadding": 4,
        "offset": 10,
    },
    "axis": {
        "labelFontSize": 12,
        "labelColor": MUTED,
        "labelLimit": 210,
        "labelPadding": 5,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": MUTED,
        "titlePadding": 8,
        "gridColor": FAINT,
        "domain": False,
        "ticks": False,
        "tickCount": 5,
    },
    "legend": {
        "orient": "bottom",
        "labelFontSize": 12,
        "labelColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": MUTED,
        "gradientLength": 140,
        "gradientThickness": 10,
        "offset": 10,
    },
    "range": {"category": PALETTE, "ramp": BLUES, "heatmap": BLUES},
    "mark": {"color": BLUE},
    "line": {"strokeWidth": 2.2},
    "text": {"fontSize": 12, "color": INK},
}


class _ScriptSafe(json.JSONEncoder):
    def encode(self, value: Any) -> str:
        return super().encode(value).replace("<", "\\u003c")


_SCRIPT_SAFE: dict[str, Any] = {"json_kwds": {"cls": _ScriptSafe}}


class _Escaped(alt.TopLevelMixin):
    """A chart that escapes its data in HTML. Altair does not, so an item named `</script>` would be markup."""

    def to_html(self, *arguments: Any, **options: Any) -> str:
        return super().to_html(*arguments, **_SCRIPT_SAFE | options)

    def save(self, *arguments: Any, **options: Any) -> None:
        super().save(*arguments, **_SCRIPT_SAFE | options)

    def _repr_mimebundle_(self, *_: Any, **__: Any) -> Any:
        return {"image/svg+xml": to_svg(self)}


class _Layers(_Escaped, alt.LayerChart):
    pass


class _Panels(_Escaped, alt.ConcatChart):
    pass


def to_svg(chart: Chart) -> str:
    check_fork()
    check_chart_space()
    if not isinstance(chart, alt.TopLevelMixin):
        raise DataError(f"Pass a chart, such as lk.plot.gains(table); got {type(chart).__name__}.")
    return vl_convert.vegalite_to_svg(chart.to_dict(validate=False), allowed_base_urls=[])


def apply_theme(layers: list[Chart], title: str, *subtitle: str, width: float = WIDTH, height: float = HEIGHT) -> Chart:
    if not layers[0].data["values"]:
        subtitle = ("Nothing to show",)
    heading = alt.Title(title, subtitle=[line for line in subtitle if line])
    return _Layers(layer=layers, title=heading, width=width, height=height).configure(**_CONFIG)


def apply_theme_to_panels(panels: list[Chart], columns: int, title: str, *subtitle: str) -> Chart:
    heading = alt.Title(title, subtitle=[line for line in subtitle if line], offset=16)
    return _Panels(concat=panels, columns=columns, spacing=22, title=heading).configure(**_CONFIG)
