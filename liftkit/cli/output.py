"""Sending a result to a file, a page, a pipe or a terminal."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from liftkit.analyses.base import Analysis, Call
from liftkit.cli.stderr import stderr
from liftkit.display.layouts import PLAIN, Layout
from liftkit.display.numbers import text_columns
from liftkit.io.flatten import flatten_nested
from liftkit.io.write import write_csv, write_table
from liftkit.lazy import resolve
from liftkit.notes import collected_notes
from liftkit.phrases import counted

_TERMINAL_ROWS = 100
_PIPE_ROWS = 2**16
_WRAP_TEXT_AT = 32


def emit(table: pl.DataFrame, output: Path | None, layout: Layout = PLAIN) -> None:
    if output is not None:
        write_table(table, output)
        stderr.say(f"Wrote {counted(table.height, 'row')} to {output}.")
    elif sys.stdout.isatty():
        print_table(table, layout)
    else:
        _pipe(iter([table]))


def emit_parts(frames: Iterator[pl.DataFrame], own_width: int) -> None:
    """Emit a table of any length. A terminal shows its first rows, and favours the columns after `own_width`."""
    if not sys.stdout.isatty():
        _pipe(frames)
        return
    first = next(frames)
    layout = Layout(key_columns=tuple(first.columns[own_width:]))
    print_table(first, layout, height=first.height + sum(map(len, frames)))


def _pipe(frames: Iterator[pl.DataFrame]) -> None:
    for place, frame in enumerate(frames):
        for first in range(0, max(frame.height, 1), _PIPE_ROWS):
            # Through Python's own stream, so that a closed pipe raises its usual error.
            write_csv(frame.slice(first, _PIPE_ROWS), text := io.BytesIO(), header=not (place or first))
            sys.stdout.buffer.write(text.getbuffer())


def write_page_of(analysis: Analysis, call: Call, output: Path) -> None:
    from liftkit.reporting.render.html import write_page

    with collected_notes():  # the command has shown these notes already
        content = resolve(analysis.describe)(call)
    content.notes = stderr.notes
    write_page(analysis.title or analysis.help, stderr.subject, content, output)
    stderr.say(f"Wrote {output}.")


def _hiding_order(columns: list[str], layout: Layout) -> list[str]:
    """The columns that a narrow terminal gives up, in order. The first key column and any `by` columns stay."""
    key = [name for name in layout.key_columns if name in columns]
    stay = {*key[:1], *(layout.user_columns(columns) if layout.first_column in columns else columns[:1])}
    intervals = [f"{name}_{side}" for name in key for side in ("low", "high")]
    by_importance = dict.fromkeys([*key, *intervals, *columns])
    return [name for name in reversed(by_importance) if name in columns and name not in stay]


def print_table(table: pl.DataFrame, layout: Layout = PLAIN, height: int = 0) -> None:
    """`height` is the number of rows in all, if the table is only the first of them."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    stderr.stop()
    console = Console()
    shown = flatten_nested(table.head(_TERMINAL_ROWS))
    columns = dict(zip(shown.columns, text_columns(shown, layout), strict=True))

    def width() -> int:
        longest = ((max(map(len, cells)), is_number) for cells, is_number in columns.values())
        return sum(3 + (size if is_number else min(size, _WRAP_TEXT_AT)) for size, is_number in longest) - 3

    if layout.transpose and len(shown) <= (console.width - 20) // 12:
        rows = zip(*(cells for cells, _ in columns.values()), strict=True)
        drawn_columns = [(list(cells), place > 0) for place, cells in enumerate(rows)]
    else:
        for name in _hiding_order(shown.columns, layout):
            has_lost_its_other_end = name.endswith("_low") and f"{name[:-4]}_high" in shown.columns - columns.keys()
            if width() > console.width or has_lost_its_other_end:
                del columns[name]
        drawn_columns = list(columns.values())

    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for cells, is_number in drawn_columns:
        drawn.add_column(Text(cells[0]), justify="right" if is_number else "left", no_wrap=is_number, overflow="fold")
    for row in zip(*(cells[1:] for cells, _ in drawn_columns), strict=True):
        drawn.add_row(*map(Text, row))
    console.print(drawn)
    hidden = {"row": (height or table.height) - len(shown), "column": shown.width - len(columns)}
    if left_out := [counted(size, noun) for noun, size in hidden.items() if size]:
        stderr.say(f"Not shown: {' and '.join(left_out)}. A pipe or -o gives everything.")
