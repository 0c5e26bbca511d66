"""A result to a file, a pipe or a terminal."""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from liftkit.cli.stderr import display
from liftkit.errors import DataError
from liftkit.io.flatten import flatten_nested
from liftkit.io.write import write_csv, write_table
from liftkit.notes import collected_notes
from liftkit.phrases import counted, printable

if TYPE_CHECKING:
    from liftkit.analyses.content import Content

_TERMINAL_ROWS = 100
_PIPE_ROWS = 2**16
_WRAP_TEXT_AT = 32


def emit(
    table: pl.DataFrame,
    output: Path | None,
    *,
    spare: Sequence[str] = (),
    turned: bool = False,
    page: "tuple[str, Callable[[Any], Content]] | None" = None,
) -> None:
    """A terminal too narrow for all columns gives up the `spare` ones, first to last. `turned` shows a column a row.

    `page` is a title, and makes what goes under it from the module `pages`, if the output is HTML.
    """
    if output is not None and output.suffix.lower() == ".html":
        _write_page(page, output)
    elif output is not None:
        write_table(table, output)
        display.say(f"Wrote {counted(table.height, 'row')} to {output}.")
    elif sys.stdout.isatty():
        print_table(table, spare=spare, turned=turned)
    else:
        _pipe(iter([table]))


def emit_parts(frames: Iterator[pl.DataFrame], *, spare: Sequence[str]) -> None:
    """A table of any length. A terminal shows its first rows."""
    if not sys.stdout.isatty():
        _pipe(frames)
        return
    first = next(frames)
    print_table(first, spare=spare, height=first.height + sum(map(len, frames)))


def _pipe(frames: Iterator[pl.DataFrame]) -> None:
    for place, frame in enumerate(frames):
        for first in range(0, max(frame.height, 1), _PIPE_ROWS):
            # Through Python's own stream, so that a closed pipe raises its usual error.
            write_csv(frame.slice(first, _PIPE_ROWS), text := io.BytesIO(), header=not (place or first))
            sys.stdout.buffer.write(text.getbuffer())


def _write_page(page: "tuple[str, Callable[[Any], Content]] | None", output: Path) -> None:
    from liftkit.cli import pages
    from liftkit.reporting.render.html import write_page

    if page is None:
        raise DataError("This table has no chart. Write it as CSV or xlsx.")
    with collected_notes():  # the command has shown them
        content = page[1](pages)
    content.notes = display.notes
    write_page(page[0], display.subject, content, output)
    display.say(f"Wrote {output}.")


def print_table(table: pl.DataFrame, *, spare: Sequence[str] = (), turned: bool = False, height: int = 0) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    display.stop()
    console = Console()
    shown = flatten_nested(table.head(_TERMINAL_ROWS))
    columns = [([printable(each.name), *_cells(each)], each.dtype.is_numeric()) for each in shown]
    if turned and len(shown) <= (console.width - 20) // 12:
        rows = zip(*(cells for cells, _ in columns), strict=True)
        columns = [(list(cells), place > 0) for place, cells in enumerate(rows)]

    def width() -> int:
        longest = ((max(map(len, cells)), is_number) for cells, is_number in columns)
        return sum(3 + (size if is_number else min(size, _WRAP_TEXT_AT)) for size, is_number in longest) - 3

    hidden = []
    for name in spare:
        if width() > console.width and any(cells[0] == name for cells, _ in columns):
            columns = [column for column in columns if column[0][0] != name]
            hidden.append(name)

    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for cells, is_number in columns:
        drawn.add_column(Text(cells[0]), justify="right" if is_number else "left", no_wrap=is_number, overflow="fold")
    for row in zip(*(cells[1:] for cells, _ in columns), strict=True):
        drawn.add_row(*map(Text, row))
    console.print(drawn)
    left_out = [
        counted(size, noun)
        for size, noun in (((height or table.height) - len(shown), "row"), (len(hidden), "column"))
        if size
    ]
    if left_out:
        display.say(f"Not shown: {' and '.join(left_out)}. A pipe or -o gives everything.")


def _cells(column: pl.Series) -> list[str]:
    if not column.dtype.is_float():
        return ["" if value is None else printable(str(value)) for value in column]
    finite = column.filter(column.is_finite()).abs()
    decimals = 0 if (finite == finite.round()).all() else 1 if (finite >= 100).any() and (finite >= 1).all() else 3

    def cell(value: float) -> str:
        return f"{value:.2g}" if 0 < abs(value) < 0.005 or abs(value) >= 1e12 else f"{value:.{decimals}f}"

    return ["" if value is None else cell(value) for value in column]
