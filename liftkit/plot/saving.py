"""Charts as files."""

import os
from html import escape
from pathlib import Path

import vl_convert

from liftkit.data.output.writing import replacing
from liftkit.errors import DataError
from liftkit.plot.theme import Chart, to_svg

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><link rel="icon" href="data:,"><style>svg {{ max-width: 100%; height: auto }}</style>
{svg}
</html>
"""


def save(chart: Chart, path: str | os.PathLike[str]) -> None:
    """Write a chart as .svg, .png or .html. Unlike Altair's own `save`, the page needs no network and no script."""
    suffix = Path(path).suffix.lower()
    if suffix == ".png":
        content = vl_convert.svg_to_png(to_svg(chart), scale=2)
    elif suffix == ".html":
        content = _PAGE.format(title=escape(Path(path).stem), svg=to_svg(chart)).encode()
    elif suffix == ".svg":
        content = to_svg(chart).encode()
    else:
        raise DataError(f"A chart is saved as .svg, .png or .html; got {os.fspath(path)!r}.")
    with replacing(path) as draft:
        draft.write_bytes(content)
