"""Detecting rows at a table's top and bottom that are not data: units below the header, and totals."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from liftkit.columns.numbers import NULL_WORDS
from liftkit.errors import DataError
from liftkit.io.header import Row, count_filled
from liftkit.messages import Option
from liftkit.phrases import counted

TOTAL = re.compile(
    r"(?i)\W*((grand|sub|sous|zwischen|eind)[ -]?)?"
    r"(total[est]?|totaal|sum|summe|somme|suma|gesamt\w*|insgesamt|ergebnis|razem|итого"
    r"|всего|average|(총|전체)?\s*(합\s*)?계|소\s*계|총\s*합|전\s*체|평\s*균|合計|合计|小計|小计|总计|総計)"
    r"( (général|general|geral|complessivo|\d{4}))?\s*(\(.*\))?\W*"
)
NUMBER = re.compile(r"(?:[A-Z]{3} )?\W{0,4}\d[\d\s.,']*(?:\W{1,2}|원|[A-Z]{3})?")
_FEWEST_ROWS = 3
_SHARE_OF_SUM = 0.7


@dataclass(frozen=True)
class NonDataRows:
    """How many rows to leave out at each end. With None, an end row that does not look like data is an error."""

    first: int | None = None
    last: int | None = None

    def check(self, title: str, top: Sequence[Row], bottom: Sequence[Row]) -> None:
        """`top` holds the first rows below the header, and `bottom` the last."""
        rows = [_cells(row) for row in top if count_filled(row)]
        if self.first is None and rows:
            if _is_units(rows[0], rows[1:]):
                raise _not_data(title, "first", "units or a second header", rows[0])
            if _is_named_total(rows[0], rows[1:]) and _holds_a_sum(rows[0], rows[1:]):
                raise _not_data(title, "first", "a totals row", rows[0])
        dropped = self.last or 0
        if self.last == 0 or len(bottom) <= dropped:
            return
        last, *ends = map(_cells, bottom[-dropped - 1 :])
        above = [row for row in rows[self.first :] if row != last and row not in ends]
        if dropped and _is_named_total(last, above):
            finding = f"Without its last {counted(dropped, 'row')}, {title} still ends in what looks like a totals row"
            advice = "Leave that out too with " + Option("drop_last", dropped + 1, of="source")
            raise DataError(f"{finding}: {_quote_row(last)}. ", advice, ".", code="not_data")
        if not dropped and (_is_named_total(last, above) or _is_unnamed_total(last, above)):
            raise _not_data(title, "last", "a totals row", last)

    def trim(self, frame: pl.DataFrame) -> pl.DataFrame:
        first = min(self.first or 0, frame.height)
        return frame.slice(first, max(frame.height - first - (self.last or 0), 0))

    def trim_frames(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Trim rows that come in frames. The last rows of each frame are held back until more rows have come."""
        first, waiting = self.first or 0, None
        for frame in frames:
            frame, first = frame.slice(min(first, frame.height)), max(first - frame.height, 0)
            frame = frame if waiting is None else pl.concat([waiting, frame])
            waiting = frame.tail(self.last) if self.last else None
            yield NonDataRows(last=self.last).trim(frame)


def _not_data(title: str, end: str, kind: str, row: list[str]) -> DataError:
    drop, keep = (Option(f"drop_{end}", rows, of="source") for rows in (1, 0))
    advice = "Leave it out with " + drop + ", or keep it with " + keep + "."
    return DataError(f"The {end} row of {title} looks like {kind}: {_quote_row(row)}. ", advice, code="not_data")


def _cells(row: Row) -> list[str]:
    return [unicodedata.normalize("NFKC", cell or "").strip() for cell in row]


def _quote_row(row: list[str]) -> str:
    return repr(", ".join(filter(None, row))[:80])


def _columns(row: list[str], others: list[list[str]]) -> Iterator[tuple[str, list[str]]]:
    """Yield each cell of a row with the other rows' cells in the same column."""
    return ((cell, [each[place] for each in others if place < len(each)]) for place, cell in enumerate(row))


def _holds_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in NULL_WORDS]
    return len(present) >= _FEWEST_ROWS and all(map(NUMBER.fullmatch, present))


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row has words, and no numbers, above number columns: above several, or above one and no other."""
    if len(row) > 1 and set(row) <= {"", "-"}:
        return True  # a dash means that a column has no unit
    if any(re.search(r"(?<![^\W\d])\d|\d\d", cell) and _holds_numbers(column) for cell, column in _columns(row, below)):
        return False
    cells = [_holds_numbers(column) for cell, column in _columns(row, below) if cell.lower() not in NULL_WORDS]
    return sum(cells) > 1 or (cells == [True] and len(row) > 1)


def _is_named_total(row: list[str], others: list[list[str]]) -> bool:
    """Whether the row's only label is a word such as Total, which comes first or stands beside a sum."""
    words = [
        (cell, column)
        for cell, column in _columns(row, others)
        if cell.lower() not in NULL_WORDS and not NUMBER.fullmatch(cell) and not cell.startswith("#")
    ]
    if not others or len(words) != 1:
        return False
    word, column = words[0]
    is_first = word == next(filter(None, row))
    return bool(TOTAL.fullmatch(word)) and word not in column and (is_first or _holds_a_sum(row, others))


def _is_unnamed_total(row: list[str], above: list[list[str]]) -> bool:
    """Whether the row has only large numbers, and is blank wherever the other rows have a label."""
    if row[0] or len(above) < _FEWEST_ROWS:
        return False
    columns = list(_columns(row, above))
    labels = [cell for cell, column in columns if all(column) and not _holds_numbers(column)]
    numbers = [(cell, column) for cell, column in columns if cell]
    return (
        bool(labels)
        and not any(labels)
        and all(NUMBER.fullmatch(cell) and _size(cell) > max(map(_size, column)) for cell, column in numbers)
        and _holds_a_sum(row, above)
    )


def _holds_a_sum(row: list[str], others: list[list[str]]) -> bool:
    """Whether a cell reaches most of its column's sum, which a rising id or date does not. Signs are ignored."""
    return any(
        _size(cell) >= max(_SHARE_OF_SUM * sum(map(_size, column)), 1)
        for cell, column in _columns(row, others)
        if NUMBER.fullmatch(cell) and _holds_numbers(column)
    )


def _size(number: str) -> float:
    """Return a number's whole part, without its sign, whichever decimal mark it uses."""
    return float(re.sub(r"\D", "", re.sub(r"[.,](\d{1,2}|\d{4,})\D*$", "", number))[:300] or 0)
