"""Detecting rows that are not data: units below the header, totals at either end, and subtotals among the data."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.columns.labels import as_text
from liftkit.columns.numbers import NULL_WORDS
from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.errors import DataError
from liftkit.io.header import Row, count_filled
from liftkit.messages import Option
from liftkit.notes import note, warn
from liftkit.phrases import counted

_TOTAL = re.compile(
    r"(?i)\W*((grand|sub|sous|zwischen|eind)[ -]?)?"
    r"(total[est]?|totaal|sum|summe|somme|suma|gesamt\w*|insgesamt|ergebnis|razem|итого"
    r"|всего|average|(총|전체)?\s*(합\s*)?계|소\s*계|총\s*합|전\s*체|평\s*균|合計|合计|小計|小计|总计|総計)"
    r"( (général|general|geral|complessivo|\d{4}))?\s*(\(.*\))?\W*"
)
_NUMBER = re.compile(r"(?:[A-Z]{3} )?\W{0,4}\d[\d\s.,']*(?:\W{1,2}|원|[A-Z]{3})?")
_FEWEST_ROWS = 3
_SHARE_OF_SUM = 0.7
_NAMING = r"(?:(?:sub-?)?totale?|summe|ergebnis|итог|소\s?계|합\s?계|요약|小計|集計|汇总)"
_WORD = rf"^(?:{_TOTAL.pattern})$"
_WITH_GROUP = rf"(?i)^.+\s{_NAMING}\W*$|^\W*{_NAMING}[\s:]"  # East Total, or Total for East
_NEVER_A_NAME = r"(?i)sub|grand|sous|zwischen|gesamt|[계計计]"
_HINT = (
    r"(?i)tota|(?:summ?[ea]?|somme)(?:[^a-z]|$)|gesamt|ergebnis|razem|итог|всего|average"
    r"|(?:[계計计]|총\s*합|전\s*체|평\s*균|요약|汇总)(?:[^가-힣]|$)"
)
_LINES_TRIED = 2000
_LINES_AROUND = 20_000
_ROUNDING = 0.005
_MOSTLY = 0.8
_NO_ACCIDENT = 10  # a smaller sum, such as 1 + 1 = 2, can happen by chance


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

    def trim_frames(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Trim rows that come in frames. The last rows of each frame are held back until more rows have come."""
        first, waiting = self.first or 0, None
        for frame in frames:
            frame, first = frame.slice(min(first, frame.height)), max(first - frame.height, 0)
            frame = frame if waiting is None else pl.concat([waiting, frame])
            waiting = frame.tail(self.last) if self.last else None
            yield frame.head(max(frame.height - (self.last or 0), 0))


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
    return len(present) >= _FEWEST_ROWS and all(map(_NUMBER.fullmatch, present))


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    """A row of units has words above several number columns, or above just one while its other cells are blank."""
    if len(row) > 1 and set(row) <= {"", "-"}:
        return True  # a dash means that a column has no unit
    if any(re.search(r"(?<![^\W\d])\d|\d\d", cell) and _holds_numbers(column) for cell, column in _columns(row, below)):
        return False
    cells = [_holds_numbers(column) for cell, column in _columns(row, below) if cell.lower() not in NULL_WORDS]
    return sum(cells) > 1 or (cells == [True] and len(row) > 1)


def _is_named_total(row: list[str], others: list[list[str]]) -> bool:
    """Whether the row's only label is a word such as Total, which comes first or stands beside a sum."""
    cells = ((cell, column) for cell, column in _columns(row, others) if cell.lower() not in NULL_WORDS)
    words = [(cell, column) for cell, column in cells if not (_NUMBER.fullmatch(cell) or cell.startswith("#"))]
    if not others or len(words) != 1:
        return False
    word, column = words[0]
    is_first = word == next(filter(None, row))
    return bool(_TOTAL.fullmatch(word)) and word not in column and (is_first or _holds_a_sum(row, others))


def _is_unnamed_total(row: list[str], above: list[list[str]]) -> bool:
    """Whether the row has only large numbers, and is blank wherever the other rows have a label."""
    if row[0] or len(above) < _FEWEST_ROWS:
        return False
    columns = list(_columns(row, above))
    labels = [cell for cell, column in columns if all(column) and not _holds_numbers(column)]
    numbers = [(cell, column) for cell, column in columns if cell]
    are_largest = (_NUMBER.fullmatch(cell) and _size(cell) > max(map(_size, column)) for cell, column in numbers)
    return bool(labels) and not any(labels) and all(are_largest) and _holds_a_sum(row, above)


def _holds_a_sum(row: list[str], others: list[list[str]]) -> bool:
    """Whether a cell reaches most of its column's sum, which a rising id or date does not. Signs are ignored."""
    numeric = ((cell, own) for cell, own in _columns(row, others) if _NUMBER.fullmatch(cell) and _holds_numbers(own))
    return any(_size(cell) >= max(_SHARE_OF_SUM * sum(map(_size, own)), 1) for cell, own in numeric)


def _size(number: str) -> float:
    """Return a number's whole part, without its sign, whichever decimal mark it uses."""
    return float(re.sub(r"\D", "", re.sub(r"[.,](\d{1,2}|\d{4,})\D*$", "", number))[:300] or 0)


@dataclass(frozen=True)
class Subtotals:
    rows: Ints
    example: str = ""
    is_last: bool = False  # whether the table's last row is a subtotal

    def check_and_warn(self, non_data: NonDataRows, title: str, top: Sequence[Row], bottom: Sequence[Row]) -> None:
        """Check the table's first and last rows, unless they are subtotals, and say which rows are left out."""
        first = 0 if non_data.first is None and 0 in self.rows[:1] else non_data.first
        NonDataRows(first, 0 if self.is_last else non_data.last).check(title, top, bottom)
        if len(self.rows):
            finding = f"{counted(len(self.rows), 'row')} of {title} left out as subtotals, such as {self.example!r}."
            advice = " If they are data, keep them with " + Option("drop_last", 0, of="source") + "."
            warn([note("subtotals_left_out", finding, advice)])


NO_SUBTOTALS = Subtotals(np.empty(0, np.int64))


def lines_show_subtotals(text: str, separator: str, width: int) -> bool:
    """Whether these lines of a CSV hold subtotals. One quick search for a word or bare numbers rules most out."""
    whole, pattern = pl.Series([text]), rf'{_HINT}|(?:^|\n){re.escape(separator)}[-0-9.,;|\t "]*(?:\n|$)'
    if not whole.str.contains(pattern).item():
        return False

    def parse(lines: pl.Series) -> Iterator[pl.DataFrame]:
        with suppress(csv.Error):
            rows = [row for row in csv.reader(lines, delimiter=separator) if len(row) == width]
            yield pl.DataFrame(rows, orient="row")

    lines = whole.str.split("\n").item()
    near = np.flatnonzero(lines.str.contains(pattern))
    if not _CandidateScan(parse(lines[near[:: len(near) // _LINES_TRIED + 1]])).rows:
        return False
    around = lines[max(near[0] - _LINES_AROUND, 0) : near[0] + _LINES_AROUND]  # a sum needs the lines above it
    return len(find_subtotals(parse(around), at_ends=True).rows) > 0


def subtotals_in(frame: pl.DataFrame) -> Subtotals:
    """Find the subtotals of a table in memory."""
    has_word = any(column.str.contains(_HINT).any() for column in frame if column.dtype == pl.String)
    return find_subtotals([frame]) if has_word or (frame.width and frame.to_series().has_nulls()) else NO_SUBTOTALS


def _blank_cells(frame: pl.DataFrame) -> Flags:
    return np.array([(column.str.strip_chars() == "").fill_null(True).to_numpy() for column in frame])


def find_subtotals(frames: Iterable[pl.DataFrame], *, at_ends: bool = False) -> Subtotals:
    """The frames hold all columns. Totals that are only in the first or last rows are left to `NonDataRows`."""
    if not (scan := _CandidateScan(frames)).rows:
        return NO_SUBTOTALS
    found = _Candidates(scan)
    chosen = np.zeros(len(found.rows), bool)
    for kind in np.unique(found.kinds):
        own = np.flatnonzero(found.kinds == kind)
        chosen[own] = found.are_subtotals(own)
    rows = found.rows[chosen]
    is_inner = (rows != np.arange(len(rows))) & (rows != np.arange(scan.height - len(rows), scan.height))
    if not (is_inner.any() or (at_ends and len(rows))):
        return NO_SUBTOTALS
    example = ", ".join(filter(None, found.cells.row(int(np.argmax(chosen)))))[:80]
    return Subtotals(rows, example, bool(rows[-1] == scan.height - 1))


def _numbers(column: pl.Series) -> Floats:
    """Return the column read with a decimal point, above the column read with a comma. A non-number is NaN."""
    plain = column.cast(pl.Float64, strict=False)
    if plain.null_count() == column.null_count():
        return np.tile(plain.to_numpy(), (2, 1))
    is_number = column.str.contains(rf"^\s*(?:{_NUMBER.pattern})\s*$").fill_null(False)
    numbers, text = np.full((2, len(column)), np.nan), column.filter(is_number).str.replace(r"^\W*\(|\u2212", "-")
    for row, mark in zip(numbers, ".,", strict=True):
        digits = text.str.replace_all(rf"[^\d{mark}-]", "").str.replace(",", ".", literal=True)
        row[is_number.to_numpy()] = digits.cast(pl.Float64, strict=False).to_numpy()
    return numbers


class _CandidateScan:
    """One pass, which keeps each row that could be a subtotal and the running sums of the other rows up to it."""

    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        self.height = 0
        self.rows: list[Ints] = []
        self.cells: list[pl.DataFrame] = []
        self.words: list[Ints] = []  # the column with the word, or -1
        self.numbers: list[Floats] = []
        self.running: list[Floats] = []
        self.repeats: list[Flags] = []  # which cells equal the one above
        self.sums: Floats = np.zeros(1)
        self.blanks: Ints = np.zeros(1, np.int64)
        self._above: pl.DataFrame | None = None
        for frame in filter(len, frames):
            self._add(pl.DataFrame({str(place): as_text(column) for place, column in enumerate(frame)}))

    def _add(self, frame: pl.DataFrame) -> None:
        numbers = np.array([_numbers(column) for column in frame])  # column, reading, row
        is_blank = _blank_cells(frame)
        is_number = np.isfinite(numbers).any(axis=1)
        labels, words = np.sum(~is_blank & ~is_number, axis=0), np.full(frame.height, -1)
        for place, column in reversed(list(enumerate(frame))):
            if len(near := np.flatnonzero(column.str.contains(_HINT).fill_null(False))):
                is_bare = (labels[near] == 1) | is_blank[:, near].any(axis=0)
                is_word, has_group = (column[near].str.contains(each).to_numpy() for each in (_WORD, _WITH_GROUP))
                words[near[is_word | (has_group & is_bare)]] = place
        is_candidate = ((words >= 0) | (is_blank[0] & (labels == 0))) & is_number.any(axis=0)
        running = np.cumsum(np.where(np.isfinite(numbers) & ~is_candidate, numbers, 0), axis=2) + self.sums[..., None]
        above = pl.concat([frame.clear(1) if self._above is None else self._above, frame])
        if len(rows := np.flatnonzero(is_candidate)):
            self.rows.append(rows + self.height)
            self.cells.append(frame[rows])
            self.words.append(words[rows])
            self.numbers.append(numbers[..., rows])
            self.running.append(running[..., rows])
            self.repeats.append(np.array(list(map(pl.Series.eq_missing, frame[rows], above[rows]))))
        self.sums, self.blanks = running[..., -1], self.blanks + np.sum(is_blank & ~is_candidate, axis=1)
        self.height, self._above = self.height + frame.height, frame.tail(1)


class _Candidates:
    """Judges rows with the same word in the same column together. The word is not enough: a product may be Total."""

    def __init__(self, scan: _CandidateScan) -> None:
        self.rows, self.cells, words = np.concatenate(scan.rows), pl.concat(scan.cells), np.concatenate(scan.words)
        self._numbers, self._repeats = np.concatenate(scan.numbers, axis=2), np.concatenate(scan.repeats, axis=1)
        # These two have an entry for the table's start, one for each candidate, and one for the table's end.
        self._running = np.concatenate([0 * scan.sums[..., None], *scan.running, scan.sums[..., None]], axis=2)
        self._counts = np.concatenate([[0], self.rows - np.arange(len(self.rows)), [scan.height - len(self.rows)]])
        self._is_blank = _blank_cells(self.cells)
        self._is_word = np.arange(self.cells.width)[:, None] == words
        self._has_gap = (self._is_blank & (scan.blanks == 0)[:, None]).any(axis=0)
        text = pl.Series([row[word] if word >= 0 else "" for row, word in zip(self.cells.rows(), words, strict=True)])
        self._is_bare_word, self._is_no_name = (text.str.contains(each).to_numpy() for each in (_WORD, _NEVER_A_NAME))
        lowered = text.str.to_lowercase().set(pl.Series(~self._is_bare_word), "")
        self.kinds = pl.DataFrame({"column": words, "word": lowered}).hash_rows().to_numpy()

    def are_subtotals(self, own: Ints) -> Flags:
        is_word, is_blank, has_gap = self._is_word[:, own], self._is_blank[:, own], self._has_gap[own]
        is_number = np.isfinite(self._numbers[..., own]).any(axis=1)
        is_first = is_word[np.argmin(is_blank, axis=0), np.arange(len(own))]
        follows_word = np.cumsum(is_word, axis=0) > 0  # ids to the left of the word may add up by chance
        stands_alone = is_first & (is_word | is_blank | is_number).all(axis=0)
        # A row without a sum, such as an average, needs a leading word and a blank where all data rows have a value.
        is_plain = has_gap & (self._is_no_name[own] | (stands_alone & self._is_bare_word[own]))
        for is_sum, spans in (self._sums(own, above=True), self._sums(own, above=False)):
            adds_nothing = (is_sum | is_word | is_blank | self._repeats[:, own]).all(axis=0)
            fits = is_sum.any(axis=0) & (has_gap | stands_alone | adds_nothing)
            # The sum of a single row equals that row, which proves nothing.
            telling, proofs = spans > 1, fits & (spans > 1)
            sizes = np.where(is_sum, np.nan_to_num(self._numbers[:, 0, own]), 0)[:, proofs]
            is_labelled = (proofs & (has_gap | self._is_no_name[own]) & (is_sum & follows_word).any(axis=0)).any()
            is_sure = is_labelled or (np.abs(sizes) >= _NO_ACCIDENT).any() or (sizes % 1 != 0).any() or proofs.sum() > 1
            if is_sure and proofs.sum() >= _MOSTLY * telling.sum():
                return np.asarray(fits | is_plain | (has_gap & is_word.any(axis=0)))
            if is_sure:  # a product of that name may stand among them
                is_plain |= fits & has_gap & is_word.any(axis=0)
        return np.asarray(is_plain)

    def _sums(self, own: Ints, *, above: bool) -> tuple[Flags, Ints]:
        """Find the cells that add up the rows above or below them, and count those rows.

        A sum may reach to the nearest candidate, to the nearest candidate of the same kind, or to the table's edge.
        """
        here, edge = own + 1, 0 if above else len(self.rows) + 1
        of_kind = np.append(edge, here[:-1]) if above else np.append(here[1:], edge)
        cells, sign = self._numbers[..., own], 1 if above else -1
        is_sum, spans = np.zeros((self.cells.width, len(own)), bool), np.abs(self._counts[here] - self._counts[of_kind])
        for other in (np.full(len(own), edge), of_kind, here - sign):
            sums = sign * (self._running[..., here] - self._running[..., other])
            rows = np.abs(self._counts[here] - self._counts[other])
            slack = np.minimum(_ROUNDING * (rows + 1), _ROUNDING * np.abs(sums))
            fits = ((np.abs(cells - sums) <= slack) & (sums != 0)).any(axis=1) & (rows > 0)
            spans = np.where(fits.any(axis=0) & ~is_sum.any(axis=0), rows, spans)
            is_sum |= fits
        return is_sum, spans
