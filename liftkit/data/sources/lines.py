"""Files and columns that hold a basket a line."""

import csv
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from liftkit.data.sources.opening import Source
from liftkit.data.sources.text import SEPARATORS, declared_separator, line_too_long, open_text, wrong_encoding
from liftkit.errors import DataError, listed
from liftkit.runtime import progress
from liftkit.runtime.limits import MAX_LINE_BYTES


def read_lines(source: Source) -> pl.Series:
    progress.begin(f"Reading {source.path}")
    lines: list[str] = []
    for file in source.files():
        if file.suffix.lower() in (".xlsx", ".parquet"):
            raise DataError(f"{file} is a table, not lines of text. Name its column of baskets with item=.")
        lines += _lines_of(file, source.encoding)
    return pl.Series("item", lines, pl.String)


def _lines_of(file: Path, encoding: str) -> list[str]:
    """A block at a time, so that an endless line is refused before it is all in memory."""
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
    """Each line as a list of its fields. Quotes work as in CSV."""
    if declared := declared_separator(lines[0] or "") if len(lines) else None:
        lines, separator = lines[1:], separator or declared
    if lines.str.contains(r"""^\s*\[\s*['"]""").any():
        raise DataError(
            "The lines hold printed lists, such as ['a', 'b']. Save them as Parquet and pass layout='lists'."
        )
    if separator is None:
        separator = _find_separator(lines)
    if len(separator) != 1:
        raise DataError(f"separator must be one character; got {separator!r}.")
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
    """The separator found in the most lines. Without any, spaces part numbers but not words."""
    unquoted = lines.str.replace_all('"[^"]*"', "")
    uses = {separator: int(unquoted.str.contains(separator, literal=True).sum()) for separator in SEPARATORS}
    commonest = max(uses, key=uses.__getitem__)
    if uses[commonest] and len(tied := [each for each in uses if uses[each] == uses[commonest]]) > 1:
        raise DataError(
            f"Any of {listed(tied)} could part the items of a line. Name the one that does with separator=."
        )
    return " " if not uses[commonest] and lines.str.contains(r"^[\d ]*$").all() else commonest
