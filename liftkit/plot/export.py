"""`plot.save`: writing a chart to an SVG, PNG or HTML file."""

import os
from html import escape
from pathlib import Path

import vl_convert

from liftkit.errors import DataError
from liftkit.io.atomic import atomic_write
from liftkit.plot.theme import Chart, to_svg

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><link rel="icon" href="data:,"><style>svg {{ max-width: 100%; height: auto }}</style>
{svg}
</html>
"""


def save(chart: Chart, path: str | os.PathLike[str]) -> None:
    """Write a chart as .svg, .png or .html. Unlike Altair's own `save`, the page needs no network and no script."""
    suffix = Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else None
    if suffix not in (".svg", ".png", ".html"):
        raise DataError(f"A chart is saved as .svg, .png or .html; got {str(path)!r}.")
    svg = to_svg(chart)
    text = _PAGE.format(title=escape(Path(path).stem), svg=svg) if suffix == ".html" else svg
    content = vl_convert.svg_to_png(svg, scale=2) if suffix == ".png" else text.encode()
    with atomic_write(path) as draft:
        draft.write_bytes(content)
