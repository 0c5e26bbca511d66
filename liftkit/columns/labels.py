"""Labels: encoding items, levels, groups and ids as integers, and deciding when two spellings are the same label."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.columns.factorize import Distinct, distinct, in_chunks, safely_named
from liftkit.columns.value_counts import ValueCounts, as_value_counts
from liftkit.engine.arrays import Ints
from liftkit.engine.parallel import chunk_slices
from liftkit.errors import DataError
from liftkit.notes import note
from liftkit.phrases import counted

TRUTH_WORDS = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), False),
}

# East Asian keyboards type letters, digits and marks in these full-width forms.
_FULL_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)} | {"\u3000": " "}
_NARROWING = str.maketrans(_FULL_WIDTH)
_UNTIDY = r"^$|^\s|\s$|[^[:ascii:]]"
_WHOLE_AS_FLOAT = r"^(-?\d+)\.0+$"
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?")
_MERGES_LISTED = 1000
_CHUNK_ROWS = 2**16


@dataclass(frozen=True)
class Labels:
    """`values[codes[row]]` is a row's label; the code is -1 where it is null or blank."""

    codes: Ints
    values: pl.Series  # distinct and sorted, in the source's type
    any_case: bool = False  # whether spellings that differ only in case are one label
    notes: list[str] = field(default_factory=list)
    spellings: tuple[pl.Series, Ints] | None = None  # the distinct values as they were written, and their codes

    @property
    def null_count(self) -> int:
        return int(np.count_nonzero(self.codes < 0))

    def find(self, wanted: list[object]) -> list[int | None]:
        """The code of each wanted label, or None."""
        return [self._code_of_key.get(_key(label_text(label), self.any_case)) for label in wanted]

    @cached_property
    def _code_of_key(self) -> dict[str, int]:
        if is_text(self.values) and not self.any_case:  # the labels are normalised, so each is its own key
            return {label: place for place, label in enumerate(self.values.to_list())}
        return _places(map(label_text, self.values.to_list()), self.any_case)


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)


def as_text(values: pl.Series) -> pl.Series:
    """Labels as text, with 3.0 as "3", so that a label is the same whichever type carried it."""
    values = safely_named(values)
    if values.dtype.is_decimal():
        return values.cast(pl.String).str.replace(_WHOLE_AS_FLOAT, "$1")
    if values.dtype.is_float():
        whole = values.cast(pl.Int64, strict=False)
        if (is_whole := (whole == values).fill_null(False)).any():
            return whole.cast(pl.String).zip_with(is_whole, values.cast(pl.String))
    return values.cast(pl.String)


def label_text(label: object) -> str:
    """One label that a caller gave, as `as_text` would write it."""
    label = label.item() if isinstance(label, np.generic) else label
    return str(as_text(pl.Series([label]))[0] if isinstance(label, bool | float | Decimal | datetime) else label)


def normalise_text(text: pl.Series) -> pl.Series:
    """Trim the text, put it in Unicode's composed form (NFC), and make blanks null."""
    text = text.alias("label")  # polars would take a name such as `^a$` for a pattern
    if not in_chunks(lambda part: part.str.contains(_UNTIDY), text).any():
        return text
    text = text.str.strip_chars().str.normalize("NFC")
    return text.set((text == "").fill_null(False), None)


def normalise_ids(text: pl.Series) -> pl.Series:
    """Normalise ids, and write 501.0 as 501. An export adds the ".0" once a column of whole numbers has a blank."""
    text = text.alias("label")
    if not in_chunks(lambda part: part.str.contains(rf"{_UNTIDY}|\.0+$"), text).any():
        return text
    return normalise_text(text).str.replace(_WHOLE_AS_FLOAT, "$1")


def comparable_ids(ids: pl.Series) -> pl.Series:
    """Ids in a form that is equal for the same id, and null where there is no id. Numbers stay numbers."""
    check_label_type(ids := safely_named(ids))
    if is_text(ids):
        return normalise_ids(ids.cast(pl.String))
    return ids.fill_nan(None) if ids.dtype.is_float() else ids


def to_half_width(text: pl.Series) -> pl.Series:
    return safely_named(text).str.replace_many(_FULL_WIDTH)


def id_text(ids: pl.Series) -> pl.Series:
    """Ids as text, the same whichever type or file carried them."""
    check_label_type(ids := safely_named(ids))
    if ids.dtype.is_float():
        ids = ids.fill_nan(None)
        if (ids.abs() >= (2**24 if ids.dtype == pl.Float32 else 2**53)).any():
            fault = f"{ids.name!r} holds long ids as floats, which round them."
            raise DataError(f"{fault} Load them as text or integers.", code="rounded_codes", columns=[ids.name])
    return normalise_ids(as_text(ids))


def _key(label: str, any_case: bool) -> str:
    label = unicodedata.normalize("NFC", label.strip())
    return label.translate(_NARROWING).lower() if any_case else label


def _places(labels: Iterable[str], any_case: bool) -> dict[str, int]:
    return {_key(label, any_case): place for place, label in enumerate(labels)}


def shortest_decimal(label: str) -> str:
    """Drop the zeros that end a decimal: 9.50 becomes 9.5, and 3.0 becomes 3."""
    return label.rstrip("0").removesuffix(".") if "." in label and _DECIMAL.fullmatch(label) else label


def are_numbers(labels: list[str]) -> bool:
    """Whether the labels are all different numbers, so that no two differ only in their final zeros."""
    return all(map(_DECIMAL.fullmatch, labels)) and len(set(map(shortest_decimal, labels))) == len(labels)


def match_labels(wanted: pl.Series, known: list[str], *, any_case: bool) -> list[int | None]:
    """The index of each wanted label among the known ones, or None."""
    places = _places(known, any_case)
    # One file writes true and 3 where another writes 1 and 3.0. They match, unless that would merge known labels.
    as_truths, as_numbers = all(label.lower() in TRUTH_WORDS for label in known), are_numbers(known)

    def value(label: str) -> object:
        label = label.strip()
        if as_truths:
            return TRUTH_WORDS.get(shortest_decimal(label).lower())
        return shortest_decimal(label) if as_numbers else re.sub(_WHOLE_AS_FLOAT, r"\1", label)

    by_value = {value(label): place for place, label in enumerate(known)}
    by_value = by_value if len(by_value) == len(known) else {}
    return [places.get(_key(label, any_case), by_value.get(value(label))) for label in as_text(wanted)]


def other_spellings(known: list[str]) -> dict[str, int]:
    """How other types write the known labels, by the rule of `match_labels`. Each text maps to its label's place."""
    wholes = [found[1] for label in known if (found := re.fullmatch(r"(-?\d+)(?:\.0+)?", label))]
    texts = [*(whole + ending for whole in wholes for ending in ("", ".0")), *TRUTH_WORDS]
    places = match_labels(pl.Series(texts), known, any_case=False)
    return {text: place for text, place in zip(texts, places, strict=True) if place is not None}


def refuse_rounded_codes(codes: pl.Series) -> None:
    """Refuse long codes that a spreadsheet has saved as 8.80123E+12, which merges codes that differ."""
    if codes.dtype == pl.String:
        rounded = codes.filter(in_chunks(lambda part: part.str.contains(r"^\d[.,]\d{1,5}E\+\d\d$"), codes.alias("")))
        if rounded.len():
            raise DataError(
                f"{codes.name!r} holds {counted(len(rounded), 'code')} that a spreadsheet has rounded, such as "
                f"{rounded[0]!r}, so different ones would merge. Export the column again, as text.",
                code="rounded_codes",
                columns=[codes.name],
            )


def check_label_type(column: pl.Series) -> None:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        fault = f"{column.name!r} holds {column.dtype}, which cannot be labels."
        raise DataError(f"{fault} Use text or numbers.", columns=[column.name])


def encode_labels(source: pl.Series | ValueCounts, *, is_id: bool = False, keep_case: bool = False) -> Labels:
    """Give each distinct label a code. Text is trimmed. Case is ignored in a column of words, but not in ids or codes.

    Pass `is_id` for customers and baskets, where 501.0 is 501. Pass `keep_case` for labels that must stay as written.
    """
    column, counts = as_value_counts(source).values, as_value_counts(source).counts
    check_label_type(column)
    found = distinct(safely_named(column).fill_nan(None) if column.dtype.is_float() else column, counts)
    values, any_case, notes = _merge_text(found, is_id, keep_case) if is_text(column) else (found.values, False, [])
    order = values.alias("label").arg_sort(nulls_last=True).to_numpy()[: values.count()]
    in_order = values[order]
    is_new = np.append(True, (in_order[1:] != in_order[:-1]).to_numpy())[: len(order)]
    codes = np.full(len(values), -1, np.int32)
    codes[order] = np.cumsum(is_new) - 1
    for rows in chunk_slices(len(column), _CHUNK_ROWS):
        found.codes[rows] = codes.take(found.codes[rows])
    labels = in_order[np.flatnonzero(is_new)].alias(column.name)
    return Labels(found.codes, labels, any_case, notes, (found.values, codes))


def in_natural_order(labels: Labels) -> Labels:
    """Order labels that are all numbers by value, so that "2" comes before "10", as it does in a typed file."""
    if labels.values.dtype != pl.String:
        return labels
    numbers = labels.values.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        return labels
    order = np.argsort(numbers.to_numpy(), kind="stable")
    places = np.append(np.argsort(order), -1)
    return Labels(places.take(labels.codes), labels.values[order], labels.any_case, labels.notes)


def _merge_text(found: Distinct, is_id: bool, keep_case: bool) -> tuple[pl.Series, bool, list[str]]:
    """Return the label that each spelling stands for, whether case is ignored, and notes."""
    tidy = normalise_ids if is_id else normalise_text
    text = tidy(found.values.cast(pl.String))
    any_case, notes = False, list[str]()
    if not (is_id or keep_case) and text.str.contains(r"\d").sum() * 2 < text.count():
        any_case, keys = True, to_half_width(text).str.to_lowercase()
        if keys.n_unique() < len(keys):
            text, notes = _commonest_spellings(found.values.name, text, keys, found.counts)

    dtype = found.values.dtype
    if isinstance(dtype, pl.Enum) and not text.drop_nulls().is_in(dtype.categories.implode()).all():
        dtype = pl.Enum(tidy(dtype.categories).drop_nulls().unique(maintain_order=True))
    return text.cast(dtype), any_case, notes


def _commonest_spellings(name: str, text: pl.Series, keys: pl.Series, counts: Ints) -> tuple[pl.Series, list[str]]:
    frame = pl.DataFrame({"text": text, "key": keys, "rows": counts}).with_columns(pl.col("rows").sum().over("text"))
    commonest = pl.col("text").sort_by("rows", "text", descending=[True, False]).first().over("key")
    frame = frame.with_columns(shown=commonest)
    merged = frame.filter(pl.col("text") != pl.col("shown")).select("text", "shown").unique().sort("text").rows()
    if not merged:
        return frame["shown"], []
    examples = ", ".join(f"{spelling!r} as {shown!r}" for spelling, shown in merged[:_MERGES_LISTED])
    found = f"{name!r}: {counted(len(merged), 'spelling')} differing only in case merged: {examples}"
    ending = ", ..." if len(merged) > _MERGES_LISTED else "."
    return frame["shown"], [note("case_merged", found, ending, columns=[name])]


def combine_codes(parts: list[Labels]) -> tuple[Ints, int]:
    """Return a code for each row's combination of labels, in sorted order with nulls last, and the number of codes."""
    if len(parts) == 1 and not parts[0].null_count:
        return parts[0].codes, len(parts[0].values)
    codes: Ints = np.zeros(len(parts[0].codes), np.int32)
    for part in parts:
        width = len(part.values) + 1
        both = codes.astype(np.int64) * width + np.where(part.codes < 0, width - 1, part.codes)
        combined = encode_labels(pl.Series(both))
        codes = combined.codes
    return codes, len(combined.values)
