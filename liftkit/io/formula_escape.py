"""Escaping CSV text that a spreadsheet would run as a formula. Writing adds an apostrophe, and reading removes it."""

import polars as pl

# Text that already starts with apostrophes before =, +, - or @ gets one more, so that reading can remove exactly one.
_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
_NUMBER_OR_PHONE = r"^[+-](?:[\d .,()-]*(?:[eE][+-]?\d+)?%?)$"


def escape_formulas(column: pl.Series) -> pl.Series:
    text = column.alias("text").cast(pl.String)
    suspect = text.str.contains(f"^{_FORMULA}").fill_null(False)
    if not suspect.any():
        return text
    return ("'" + text).zip_with(suspect & ~text.str.contains(_NUMBER_OR_PHONE), text)


def unescape_formulas(column: pl.Series) -> pl.Series:
    text = column.alias("text")
    return text.str.replace(f"^'({_FORMULA})", "$1").alias(column.name) if text.str.starts_with("'").any() else column
