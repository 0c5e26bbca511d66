"""The `repr` of a model or a campaign: aligned text, or HTML in a notebook."""

import unicodedata
from dataclasses import dataclass
from html import escape

import polars as pl

from liftkit.display.layouts import IMPORTANCE, MODEL_TERMS, Layout
from liftkit.display.numbers import text_columns
from liftkit.phrases import counted

_MOST_TERMS, _MOST_FEATURES = 100, 15


@dataclass(frozen=True)
class Excerpt:
    """The part of a model's table that its `repr` shows."""

    rows: pl.DataFrame
    layout: Layout
    left_out: list[str]  # a line that says where the other rows are, if there are any


def terms_excerpt(terms: pl.DataFrame) -> Excerpt:
    # `select` would need polars' threads, which a forked process lacks.
    wanted = MODEL_TERMS.shown(terms.columns)
    rows = pl.DataFrame([each for each in terms.head(_MOST_TERMS) if each.name in wanted and each.count()])
    return Excerpt(rows, MODEL_TERMS, _left_out(terms.height - _MOST_TERMS, "terms"))


def importance_excerpt(importance: pl.DataFrame) -> Excerpt:
    rows = importance.head(_MOST_FEATURES) if importance.height else pl.DataFrame()
    return Excerpt(rows, IMPORTANCE, _left_out(importance.height - _MOST_FEATURES, "importance"))


def _left_out(rows: int, attribute: str) -> list[str]:
    return [f"... and {counted(rows, 'more row')} in .{attribute}"] if rows > 0 else []


def _closing_lines(excerpt: Excerpt, notes: list[str]) -> list[str]:
    return [*excerpt.left_out, *(f"Note: {note}" for note in notes)]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def aligned_lines(table: pl.DataFrame, layout: Layout) -> list[str]:
    padded = []
    for cells, is_number in text_columns(table, layout):
        widest = max(map(_width, cells))
        gaps = [" " * (widest - _width(each)) for each in cells]
        padded.append([gap + each if is_number else each + gap for gap, each in zip(gaps, cells, strict=True)])
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def as_text(title: str, summary: str, excerpt: Excerpt, notes: list[str]) -> str:
    rows = aligned_lines(excerpt.rows, excerpt.layout)
    return "\n".join([title, summary, *(["", *rows, ""] if rows else []), *_closing_lines(excerpt, notes)]).rstrip()


def as_html(title: str, summary: str, excerpt: Excerpt, notes: list[str]) -> str:
    def text(value: str) -> str:
        # Notebooks take text between dollar signs for mathematics, unless an element lies between them.
        return escape(value).replace("$", "<span>$</span>")

    columns = [
        [
            f'<{tag} style="text-align: {"right" if is_number else "left"}">{text(each)}</{tag}>'
            for tag, each in zip(["th"] + ["td"] * (len(cells) - 1), cells, strict=True)
        ]
        for cells, is_number in text_columns(excerpt.rows, excerpt.layout)
    ]
    rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    closing = "<br>".join(map(text, _closing_lines(excerpt, notes)))
    return f"<div><p><b>{text(title)}</b><br>{text(summary)}</p><table>{rows}</table><p>{closing}</p></div>"
