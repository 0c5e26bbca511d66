"""The `repr` of a model or a campaign: aligned text, or HTML in a notebook."""

import unicodedata
from html import escape

import polars as pl

from liftkit.display.layouts import TERMS, Layout
from liftkit.display.numbers import text_columns
from liftkit.phrases import counted

_MOST_ROWS = 100


def _term_columns(terms: pl.DataFrame) -> pl.DataFrame:
    """A `repr` has room for the key columns, the standard error and the odds ratio's interval."""
    wanted = {*TERMS.shown(terms.columns), "std_error", "odds_ratio_low", "odds_ratio_high"}
    # `select` would need polars' threads, which a forked process lacks.
    return pl.DataFrame([each for each in terms.head(_MOST_ROWS) if each.name in wanted and each.count()])


def _closing_lines(terms: pl.DataFrame, notes: list[str]) -> list[str]:
    more = terms.height - _MOST_ROWS
    lines = [f"Note: {note}" for note in notes]
    return [f"... and {counted(more, 'more row')} in .terms", *lines] if more > 0 else lines


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def aligned_lines(table: pl.DataFrame, layout: Layout) -> list[str]:
    padded = []
    for cells, is_number in text_columns(table, layout):
        widest = max(map(_width, cells))
        gaps = [" " * (widest - _width(each)) for each in cells]
        padded.append([gap + each if is_number else each + gap for gap, each in zip(gaps, cells, strict=True)])
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def as_text(title: str, summary: str, terms: pl.DataFrame, notes: list[str]) -> str:
    rows = aligned_lines(_term_columns(terms), TERMS)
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
        for cells, is_number in text_columns(_term_columns(terms), TERMS)
    ]
    rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    closing = "<br>".join(map(text, _closing_lines(terms, notes)))
    return f"<div><p><b>{text(title)}</b><br>{text(summary)}</p><table>{rows}</table><p>{closing}</p></div>"
