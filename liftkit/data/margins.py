"""Rows at a table's top and bottom that are not data: units below the header, and totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from liftkit.data.header import Row, filled
from liftkit.data.numbers import NULL_WORDS
from liftkit.errors import DataError

_TOTAL = re.compile(
    r"(?i)((grand|sub)[ -]?)?(totals?|totaal|totale|total général|sum|summe|suma|gesamt\w*|insgesamt|razem|итого|всего"
    r"|(총\s*)?합\s*계|총\s*계|소\s*계|合計|合计|总计|総計)\s*(:|\(.*\))?"
)
_NUMBER = re.compile(r"[^\w]{0,2}\d[\d\s.,']*[^\w]?")
_FEWEST_ROWS = 3


@dataclass(frozen=True)
class Margins:
    """How many rows to leave out at each end. None leaves out none, but refuses a row that looks like no data."""

    first: int | None = None
    last: int | None = None

    def check(self, title: str, top: Sequence[Row], last: Row | None) -> None:
        """`top` holds the first rows below the header."""
        rows = [_cells(row) for row in top if filled(row)]
        if self.first is None and rows and _is_units(rows[0], rows[1:]):
            raise DataError(
                f"The first row of {title} looks like units or a second header: {_shown(rows[0])}. Leave it out with "
                "lk.source(path, drop_first=1), or keep it with lk.source(path, drop_first=0)."
            )
        if (
            self.last is None
            and last is not None
            and _is_total(_cells(last), [row for row in rows if row != _cells(last)])
        ):
            raise DataError(
                f"The last row of {title} looks like a totals row: {_shown(_cells(last))}. Leave it out with "
                "lk.source(path, drop_last=1), or keep it with lk.source(path, drop_last=0)."
            )

    def trimmed(self, frame: pl.DataFrame) -> pl.DataFrame:
        first = self.first or 0
        return frame.slice(first, max(frame.height - first - (self.last or 0), 0))


def _cells(row: Row) -> list[str]:
    return [(cell or "").strip() for cell in row]


def _shown(row: list[str]) -> str:
    return repr(", ".join(filter(None, row))[:80])


def _columns(row: list[str], others: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each of a row's cells, beside the other rows' cells in its column."""
    return [(cell, [each[place] for each in others if place < len(each)]) for place, cell in enumerate(row)]


def _holds_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in NULL_WORDS]
    return len(present) >= _FEWEST_ROWS and all(map(_NUMBER.fullmatch, present))


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    """Words above the numbers: in every number column that has any, and either in several or nowhere else."""
    cells = [(cell, _holds_numbers(column)) for cell, column in _columns(row, below) if cell.lower() not in NULL_WORDS]
    above_numbers = [cell for cell, is_number in cells if is_number]
    return (
        bool(above_numbers)
        and not any(re.search(r"(?<![^\W\d])\d|\d\d", cell) for cell in above_numbers)
        and (len(above_numbers) > 1 or len(cells) == 1 < len(row))
    )


def _is_total(row: list[str], above: list[list[str]]) -> bool:
    """Numbers, either after a word such as Total or with every label that other rows have left blank."""
    columns = _columns(row, above)
    words = [(cell, column) for cell, column in columns if cell and not _NUMBER.fullmatch(cell)]
    if not above or len(words) > 1:
        return False
    if words:
        word, column = words[0]
        return bool(_TOTAL.fullmatch(word)) and word == next(filter(None, row)) and word not in column
    labels = [cell for cell, column in columns if all(column) and not _holds_numbers(column)]
    numbers = [(cell, column) for cell, column in columns if cell]
    return (
        len(above) >= _FEWEST_ROWS
        and bool(labels)
        and not (row[0] or any(labels))
        and all(_size(cell) > max(map(_size, column)) for cell, column in numbers)
    )


def _size(number: str) -> float:
    """Roughly: its whole part, whichever the decimal mark."""
    return float(re.sub(r"\D", "", re.sub(r"[.,](\d{1,2}|\d{4,})\D*$", "", number))[:300] or 0)
