"""A report, and the index of its periods, as pages that need no network and no script."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from liftkit import __version__
from liftkit.analyses.content import Content, Result
from liftkit.display.layouts import heading
from liftkit.display.numbers import Style, format_number
from liftkit.io.atomic import atomic_write
from liftkit.phrases import printable
from liftkit.plot.base import labels
from liftkit.plot.metrics import trend
from liftkit.plot.theme import Chart, to_svg
from liftkit.reporting.history import History
from liftkit.reporting.periods import Period
from liftkit.reporting.render.document import Document, Section

_SHORT_TABLE, _EXCERPT = 30, 15
_TREND_PERIODS = 26
_SAME = "No change"
_WIDE_CHART = 480


@cache
def _templates() -> Environment:
    def finalize(value: Any) -> Any:
        return printable(str(value)) if isinstance(value, str) and not isinstance(value, Markup) else value

    loader = PackageLoader("liftkit.reporting.render")
    return Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@dataclass(frozen=True)
class _Drawing:
    svg: Markup
    width: int

    @property
    def is_wide(self) -> bool:
        return self.width > _WIDE_CHART


def _draw(chart: Chart) -> _Drawing:
    svg = to_svg(chart)
    width = re.search(r'width="(\d+)', svg)
    return _Drawing(Markup(svg), int(width[1]) if width else 0)


def report_page(document: Document) -> str:
    sections = [
        {
            "section": section,
            "tiles": _tiles(section, document),
            "charts": [_draw(chart) for chart in (*section.content.charts, *_trend(section, document))],
            "tables": [_table(each) for each in section.content.results if each.columns],
            "notes": list(dict.fromkeys(section.content.notes)),
            "files": [f"lists/{section.file_name(arm)}.csv" for arm in section.content.lists],
        }
        for section in document.sections
    ]
    results = (each for section in document.sections for each in section.content.results)
    has_intervals = any(f"{name}_low" in each.styles for each in results for name in each.columns)
    template = _templates().get_template("report.html")
    return template.render(document=document, sections=sections, has_intervals=has_intervals, version=__version__)


def index_page(title: str, history: History, folder: Path, newest: Document) -> str:
    """Only periods whose folder is still there get a link."""
    rows = [
        {
            "label": (period := Period(datetime.combine(entry.period, datetime.min.time()), history.report.unit)).label,
            "link": f"{period.key}/report.html" if period == newest.period or (folder / period.key).is_dir() else None,
            "findings": entry.findings[:2],
            "alerts": sum(each.is_firing for each in entry.alerts),
        }
        for entry in reversed(history.periods)
    ]
    return (
        _templates()
        .get_template("index.html")
        .render(title=title, rows=rows, report=history.report, version=__version__)
    )


def _past(section: Section, document: Document, key: str) -> dict[str, float | None]:
    return {entry.period.isoformat(): entry.figures.get(section.name, {}).get(key) for entry in document.earlier}


def _tiles(section: Section, document: Document) -> list[dict[str, str]]:
    """Each figure with its change from the period before. If no figure has changed, the changes are left out."""
    tiles = []
    for figure in section.content.figures:
        value, change = format_number(figure.value, figure.style), ""
        before = document.period and _past(section, document, figure.key).get(document.period.shifted(-1).key)
        if isinstance(before, float) and figure.value is not None:
            was = format_number(before, figure.style)
            change = _SAME if was == value else f"{'Up' if figure.value > before else 'Down'} from {was}"
        tiles.append({"label": figure.label, "value": value, "change": change})
    return [tile | {"change": ""} for tile in tiles] if all(tile["change"] == _SAME for tile in tiles) else tiles


def _trend(section: Section, document: Document) -> list[Chart]:
    if not (document.period and section.content.figures):
        return []
    figure = section.content.figures[0]
    values = _past(section, document, figure.key) | {document.period.key: figure.value}
    periods = [document.period.shifted(back) for back in range(1 - _TREND_PERIODS, 1)]
    known = [period for period in periods if values.get(period.key) is not None]
    if len({format_number(values[period.key], figure.style) for period in known}) < 2:
        return []
    periods = periods[periods.index(known[0]) :]
    title, is_share = f"{figure.label}, by {document.period.unit}", figure.style in (Style.SHARE, Style.SMALL_SHARE)
    return [
        trend(
            [each.short_label for each in periods], [values.get(each.key) for each in periods], title, is_share=is_share
        )
    ]


def _table(result: Result) -> dict[str, Any]:
    rows = result.rows if result.excerpt is None else result.excerpt
    shown = rows.head(_SHORT_TABLE if rows.height <= _SHORT_TABLE else _EXCERPT)

    def cells(name: str) -> list[tuple[str, str]]:
        """Each value, and its interval."""
        if name not in result.styles:
            column = shown.get_column(name)
            texts = (
                labels([column])
                if not column.dtype.is_nested() or column.dtype == pl.List(pl.String)
                else map(str, column.to_list())
            )
            return [(text, "") for text in texts]
        style, ends = result.styles[name], [f"{name}_low", f"{name}_high"]
        intervals = (
            shown[ends].rows()
            if name not in result.user_columns and set(ends) <= set(shown.columns)
            else [(None, None)] * shown.height
        )
        return [
            (
                format_number(value, style),
                "" if low is None else f"{format_number(low, style)} to {format_number(high, style)}",
            )
            for value, (low, high) in zip(shown.get_column(name), intervals, strict=True)
        ]

    return {
        "title": result.title,
        "headings": [name if name in result.user_columns else heading(name) for name in result.columns],
        "numeric": [rows.schema[name].is_numeric() for name in result.columns],
        "is_narrow": len(result.columns) < 5,
        "rows": list(zip(*map(cells, result.columns), strict=True)),
        "of": result.rows.height if shown.height < result.rows.height else 0,
    }


def write_page(title: str, subtitle: str, content: Content, path: Path) -> None:
    page = report_page(Document(title, subtitle, [Section("result", "", "", content)]))
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")
