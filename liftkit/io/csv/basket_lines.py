"""Reading files and columns that hold one basket on each line."""

import csv
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import polars as pl

from liftkit.columns.names import word_key
from liftkit.engine import progress
from liftkit.errors import DataError
from liftkit.io.csv.text import SEPARATORS, declared_separator, open_text
from liftkit.io.errors import line_too_long, wrong_encoding
from liftkit.io.file_source import FileSource
from liftkit.limits import MAX_LINE_BYTES
from liftkit.messages import Option
from liftkit.notes import note
from liftkit.phrases import listed

_ITEMS = r"(?:item|product|article|sku|상품|품목)(?:s|\(s\)|_?list|_?names?|명)?"
_SAMPLE_LINES = 1000
_FEWEST_LINES = 3


def read_lines(source: FileSource, separator: str | None) -> tuple[pl.Series, list[str]]:
    """Return the items on each line of the source's files, and notes."""
    progress.begin(f"Reading {source.path}")
    lines: list[str] = []
    ends = {}
    for file in source.files():
        if file.suffix.lower() in (".xlsx", ".parquet"):
            advice = "Name its column of baskets with " + Option("item", ...)
            raise DataError(f"{file} is a table, not lines of text. ", advice, ".")
        own = _lines_of(file, source.encoding)
        if declared := declared_separator(own[0]):
            own, separator = own[1:], separator or declared
        lines += own[source.drop_first : max(len(own) - (source.drop_last or 0), 0)]
        ends[file] = len(lines)
    lists, notes = split_lines(pl.Series("item", lines, pl.String), separator), list[str]()
    if source.drop_first == 0:
        return lists, notes
    spans = zip(ends, pairwise([0, *ends.values()]), strict=True)
    return pl.concat([_only_items(lists[start:stop], file, notes) for file, (start, stop) in spans]), notes


def _only_items(lists: pl.Series, file: Path, notes: list[str]) -> pl.Series:
    """Drop a header line, and any field that numbers or counts the baskets."""
    if len(lists) < 2:
        return lists
    header, below = [word_key(cell) for cell in lists[0]], lists[1:]
    way_out = " If every field is an item, pass " + Option("drop_first", 0, of="source") + "."
    if (places := _item_columns(header, below)) is not None:
        others = [cell for place, cell in enumerate(lists[0]) if place not in places and cell.strip()]
        columns = f", and so {'is' if len(others) == 1 else 'are'} its {listed(others)}" if others else ""
        notes.append(note("header_left_out", f"The first line of {file} is left out as a header{columns}.", way_out))
        return below.list.slice(places.start, None if places.stop == len(header) else len(places))
    if _are_numbered(lists[:_SAMPLE_LINES]) and _are_numbered(lists):
        finding = f"Each line of {file} starts with a number, left out as an id or a count."
        notes.append(note("first_field_left_out", finding, way_out))
        return lists.list.slice(1)
    return lists


def _item_columns(header: list[str], below: pl.Series) -> range | None:
    """If the first line is a header, such as `Item 1, Item 2` or `Items`, return which fields hold the items."""
    series = [(place, found) for place, cell in enumerate(header) if (found := re.fullmatch(r"(\D*)(\d+)", cell))]
    stem, numbers = series[0][1][1] if series else "", [int(found[2]) for _, found in series]
    is_counting = numbers in (list(range(len(series))), list(range(1, len(series) + 1)))
    if len(series) > 1 and is_counting and all(found[1] == stem for _, found in series):
        places, pattern = range(series[0][0], series[-1][0] + 1), re.escape(stem).replace("_", r"[\s_-]+") + r"\d+"
    elif named := [place for place, cell in enumerate(header) if re.fullmatch(_ITEMS, cell)]:
        places, pattern = range(named[0], len(header)), _ITEMS
    else:
        return None
    # Items may themselves be called p1 and p2, but then other lines have such items too.
    parts = (each.list.slice(places.start, len(places)).explode() for each in (below[:_SAMPLE_LINES], below))
    return None if any(each.str.contains(rf"(?i)^\s*(?:{pattern})\s*$").any() for each in parts) else places


def _are_numbered(lists: pl.Series) -> bool:
    """Whether every line starts with a number and has no other number."""
    lists, number = lists.filter(lists.list.join("") != ""), r"^\s*\d+\s*$"
    if len(lists) < _FEWEST_LINES or not lists.list.first().str.contains(number).all():
        return False
    rest = lists.list.slice(1).explode()
    return bool(rest.str.contains(r"\S").any()) and not rest.str.contains(number).any()


def _lines_of(file: Path, encoding: str) -> list[str]:
    """Read one block at a time, so that an endless line is refused before it fills the memory."""
    lines = [""]
    with open_text(file, encoding) as stream:
        while block := stream.read(MAX_LINE_BYTES):
            if lines == [""] and "\0" in block[:1000]:
                raise wrong_encoding(file, encoding)
            rest, *more = block.split("\n")
            lines[-1] += rest
            if len(lines[-1]) > MAX_LINE_BYTES:
                raise line_too_long(file)
            lines += more
    return lines[:-1] if len(lines) > 1 and not lines[-1] else lines


def split_lines(lines: pl.Series, separator: str | None) -> pl.Series:
    """Split each line into a list of its fields. Quotes work as in CSV."""
    if declared := declared_separator(lines[0] or "") if len(lines) else None:
        lines, separator = lines[1:], separator or declared
    if lines.str.contains(r"""^\s*\[\s*['"]""").any():
        advice = "Save them as Parquet and pass " + Option("layout", "lists")
        raise DataError("The lines hold printed lists, such as ['a', 'b']. ", advice, ".")
    separator = _find_separator(lines) if separator is None else separator
    if len(separator) != 1:
        raise DataError(Option("separator"), f" must be one character; got {separator!r}.")
    if not lines.str.contains('"', literal=True).any():
        return lines.str.split(separator)
    return pl.Series(lines.name, _split_quoted(lines.fill_null("").to_list(), separator), pl.List(pl.String))


def _split_quoted(lines: Sequence[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    reader = csv.reader((line.strip() for line in lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if reader.line_num > len(rows) + 1:
                raise csv.Error
            rows.append(row)
    except csv.Error:
        raise DataError(
            f'Line {len(rows) + 1:,} has a quote that does not close with its item. Inside quotes, write " as "".'
        ) from None
    return rows


def _find_separator(lines: pl.Series) -> str:
    """Choose the separator that is in the most lines. If there is none, spaces separate numbers but not words."""
    unquoted = lines.str.replace_all('"[^"]*"', "")
    uses = {separator: int(unquoted.str.contains(separator, literal=True).sum()) for separator in SEPARATORS}
    commonest = max(uses, key=uses.__getitem__)
    if uses[commonest] and len(tied := [each for each in uses if uses[each] == uses[commonest]]) > 1:
        advice = "Name the one that does with " + Option("separator", ...)
        raise DataError(f"Any of {listed(tied)} could separate the items of a line. ", advice, ".")
    return " " if not uses[commonest] and lines.str.contains(r"^[\d ]*$").all() else commonest
