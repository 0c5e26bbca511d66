"""Labels as integer codes: the one way in which items, levels, groups and ids are told apart."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import polars as pl

from liftkit.errors import DataError, counted
from liftkit.runtime.arrays import Ints

_STREAM_FROM = 200_000  # rows from which a threaded cast repays its set-up


@dataclass(frozen=True)
class Labels:
    """`values[codes[row]]` is a row's label; the code is -1 where it is null or blank."""

    codes: Ints
    values: pl.Series  # distinct and sorted, in the source's type
    any_case: bool = False  # whether spellings that differ only in case are one label
    notes: list[str] = field(default_factory=list)

    @property
    def null_count(self) -> int:
        return int(np.count_nonzero(self.codes < 0))

    def find(self, wanted: list[object]) -> list[int | None]:
        """The code of each wanted label, or None."""
        text = pl.Series([label_text(label) for label in wanted], dtype=pl.String)
        return match_labels(text, as_text(self.values).to_list(), any_case=self.any_case)


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)


def as_text(values: pl.Series) -> pl.Series:
    """Labels as text, with 3.0 as "3", so that a label is the same whichever type carried it."""
    if values.dtype.is_float():
        whole = values.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with((whole == values).fill_null(False), values.cast(pl.String))
    return values.cast(pl.String)


def label_text(label: object) -> str:
    """One label that a caller gave, as `as_text` would write it."""
    label = label.item() if isinstance(label, np.generic) else label
    return str(as_text(pl.Series([label]))[0] if isinstance(label, bool | float | datetime) else label)


def _tidied(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.normalize("NFC")


def match_labels(wanted: pl.Series, known: list[str], *, any_case: bool) -> list[int | None]:
    """Where each wanted label stands among the known ones, or None."""

    def keys(labels: pl.Series) -> list[str]:
        text = _tidied(as_text(labels))
        return (text.str.to_lowercase() if any_case else text).to_list()

    places = {key: place for place, key in enumerate(keys(pl.Series(known, dtype=pl.String)))}
    return [places.get(key) for key in keys(wanted)]


def encode_labels(column: pl.Series, *, is_id: bool = False) -> Labels:
    """Text is trimmed. In a column of words, though never of ids or codes, case is ignored too."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise DataError(f"{column.name!r} holds {column.dtype}, which cannot be labels. Use text or numbers.")
    if not is_text(column):
        return _encode_values(column.fill_nan(None) if column.dtype.is_float() else column)

    raw, spellings = _dictionary(column)
    counts = np.bincount(raw, minlength=len(spellings) + 1)[:-1]
    used = np.flatnonzero(counts)
    text = _tidied(spellings.gather(used))
    filled = (text != "").to_numpy()
    used, text = used[filled], text.filter(filled)
    any_case = not is_id and text.str.contains(r"\d").sum() * 2 < len(text)
    keys = text.str.to_lowercase() if any_case else text

    notes: list[str] = []
    if keys.n_unique() < len(keys):
        text, notes = _commonest_spellings(column.name, text, keys, counts[used])
    values = text.unique(maintain_order=True) if isinstance(column.dtype, pl.Enum) else text.unique().sort()
    code_of_raw = np.full(len(spellings) + 1, -1, np.int32)
    code_of_raw[used] = text.cast(pl.Enum(values)).to_physical().to_numpy()
    typed = values.cast(column.dtype, strict=False)  # trimming can take a label out of its Enum
    values = values if typed.has_nulls() else typed
    return Labels(code_of_raw.take(raw), values.alias(column.name), any_case, notes)


def _dictionary(column: pl.Series) -> tuple[Ints, pl.Series]:
    """Each row's place among the spellings; one past the last for a null."""
    if column.dtype == pl.String:
        private = pl.Categorical(pl.Categories.random())
        if len(column) < _STREAM_FROM:
            column = column.cast(private)
        else:
            column = column.to_frame("label").lazy().cast(private).collect().to_series()
    assert isinstance(column.dtype, pl.Categorical | pl.Enum)
    categories = column.dtype.categories
    spellings = categories if isinstance(categories, pl.Series) else categories.to_series()
    return column.to_physical().cast(pl.Int64).fill_null(len(spellings)).to_numpy(), spellings


def _commonest_spellings(name: str, text: pl.Series, keys: pl.Series, counts: Ints) -> tuple[pl.Series, list[str]]:
    frame = pl.DataFrame({"text": text, "key": keys, "rows": counts}).with_columns(pl.col("rows").sum().over("text"))
    commonest = pl.col("text").sort_by("rows", "text", descending=[True, False]).first().over("key")
    frame = frame.with_columns(shown=commonest)
    merged = frame.filter(pl.col("text") != pl.col("shown")).select("text", "shown").unique().sort("text").rows()
    if not merged:
        return frame["shown"], []
    examples = ", ".join(f"{spelling!r} as {shown!r}" for spelling, shown in merged[:10])
    note = f"{name!r}: {counted(len(merged), 'spelling')} differing only in case merged: {examples}"
    return frame["shown"], [note + (", ..." if len(merged) > 10 else ".")]


def _encode_values(column: pl.Series) -> Labels:
    if column.dtype.is_integer() and column.count() and not column.has_nulls():
        low, high = int(column.min()), int(column.max())  # type: ignore[arg-type]
        if high - low <= 4 * len(column) and low > -(2**62) and high < 2**62:  # a look-up beats hashing
            places = column.cast(pl.Int64).to_numpy() - low
            used = np.zeros(high - low + 1, bool)
            used[places] = True
            codes = (np.cumsum(used, dtype=np.int32) - 1).take(places)
            return Labels(codes, pl.Series(column.name, np.flatnonzero(used) + low).cast(column.dtype))
    values = column.drop_nulls().unique().sort()
    if values.is_empty():
        return Labels(np.full(len(column), -1, np.int32), values)
    places_of_values = pl.int_range(len(values), dtype=pl.Int32, eager=True)
    codes = column.replace_strict(values, places_of_values, default=-1, return_dtype=pl.Int32).to_numpy()
    return Labels(codes, values)


def combine_codes(parts: list[Labels]) -> tuple[Ints, int]:
    """One code for each combination of labels that occurs, in sorted order with nulls last; and how many."""
    codes, size = np.zeros(len(parts[0].codes), np.int32), 1
    for part in parts:
        width = len(part.values) + 1
        both = codes.astype(np.int64) * width + np.where(part.codes < 0, width - 1, part.codes)
        combined = _encode_values(pl.Series(both))
        codes, size = combined.codes.astype(np.int32, copy=False), len(combined.values)
    return codes, size
