"""A model as a table to read, in a terminal or a notebook."""

import unicodedata
from html import escape

import polars as pl

from liftkit.phrases import counted, printable

_MOST_ROWS = 100
_HEADINGS = {
    "class": "class",
    "part": "part",
    "term": "term",
    "estimate": "estimate",
    "std_error": "std_error",
    "odds_ratio": "odds_ratio",
    "odds_ratio_low": "low",
    "odds_ratio_high": "high",
    "p_value": "p_value",
}


def _columns(terms: pl.DataFrame) -> list[tuple[list[str], bool]]:
    """Each column that holds anything: its cells from the heading down, and whether they are numbers."""

    def cell(value: object, name: str) -> str:
        if isinstance(value, float):
            return "<0.0001" if name == "p_value" and value < 1e-4 else f"{value:.4g}"
        return "" if value is None else printable(str(value))

    shown = terms.head(_MOST_ROWS)
    return [
        ([heading, *(cell(value, name) for value in shown[name])], shown[name].dtype.is_numeric())
        for name, heading in _HEADINGS.items()
        if name in shown.columns and shown[name].count()
    ]


def _closing_lines(terms: pl.DataFrame, notes: list[str]) -> list[str]:
    more = terms.height - _MOST_ROWS
    lines = [f"Note: {note}" for note in notes]
    return [f"... and {counted(more, 'more row')} in .terms", *lines] if more > 0 else lines


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def as_text(title: str, summary: str, terms: pl.DataFrame, notes: list[str]) -> str:
    padded = []
    for cells, is_number in _columns(terms):
        widest = max(map(_width, cells))
        gaps = [" " * (widest - _width(each)) for each in cells]
        padded.append([gap + each if is_number else each + gap for gap, each in zip(gaps, cells, strict=True)])
    rows = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    return "\n".join([title, summary, *(["", *rows, ""] if rows else []), *_closing_lines(terms, notes)]).rstrip()


def as_html(title: str, summary: str, terms: pl.DataFrame, notes: list[str]) -> str:
    def text(value: str) -> str:
        # Notebooks take text between dollar signs for mathematics, unless an element lies between them.
        return escape(value).replace("$", "<span>$</span>")

    columns = [
        [
            f'<{tag} style="text-align: {"right" if is_number else "left"}">{text(each)}</{tag}>'
            for tag, each in zip(["th"] + ["td"] * (len(cells) - 1), cells, strict=True)
        ]
        for cells, is_number in _columns(terms)
    ]
    rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    closing = "<br>".join(map(text, _closing_lines(terms, notes)))
    return f"<div><p><b>{text(title)}</b><br>{text(summary)}</p><table>{rows}</table><p>{closing}</p></div>"
