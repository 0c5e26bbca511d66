"""Profiling a partitioned table: each partition's value counts, and how they add up."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.columns.factorize import distinct
from liftkit.columns.labels import check_label_type
from liftkit.columns.numbers import SURELY_DECIMAL
from liftkit.columns.value_counts import ValueCounts
from liftkit.engine.arrays import Floats
from liftkit.errors import LimitError
from liftkit.limits import MAX_LABELS

_MOST_VALUES = 2**17  # with more, a column that need not be labels is reduced to its shapes
_MOST_BYTES = 2**23
_SAMPLE_ROWS = 512
_EXAMPLES = 16
_ISO_DAY = r"^\d{4}-\d\d-\d\d[ T]"
_WORDS = r"\p{L}{5}|\p{L}.*\d.*\p{L}.*\d"
_DAY = r"^\s*((?:19|20)?\d{1,2}[-/., ]+\d{1,2}[-/., ]+(?:19|20)?\d{1,2})(?:\D|$)"

_TEXT = pl.col("value").str
_NUMBER_SHAPE = (
    (_TEXT.len_bytes().cast(pl.Int64) * 1024 + _TEXT.find(".", literal=True).fill_null(1023)) * 8
    + _TEXT.contains(r"^[+-]?0") * 4
    + _TEXT.contains(r"^[+-]") * 2
    + _TEXT.contains_any(["e", "E"])
)
_TEXT_SHAPE = pl.coalesce(_TEXT.extract(_DAY), _TEXT.replace_all(r"\d", "1") + _TEXT.contains(r"^\D*0").cast(pl.String))


@dataclass(frozen=True)
class TableProfile:
    rows: int
    labels: set[str]
    counts: dict[str, ValueCounts]

    @staticmethod
    def of(labels: set[str], names: list[str], frame: pl.DataFrame) -> "TableProfile":
        for name in labels:
            check_label_type(frame.get_column(name))
        counts = {name: count_values(frame.get_column(name), name in labels) for name in names}
        return TableProfile(frame.height, labels, counts)

    def __add__(self, other: "TableProfile") -> "TableProfile":
        counts = {name: merge_counts(own, other.counts[name], name in self.labels) for name, own in self.counts.items()}
        return TableProfile(self.rows + other.rows, self.labels, counts)


def count_values(column: pl.Series, as_labels: bool) -> ValueCounts:
    """Count the values of one partition. With `as_labels`, every value is kept."""
    if column.dtype.is_nested():
        return ValueCounts(column.head(1), np.array([len(column)]), False)
    sample = column.head(_SAMPLE_ROWS)
    is_text = column.dtype == pl.String and sample.cast(pl.Float64, strict=False).count() < sample.count()
    if not as_labels and sample.n_unique() > _SAMPLE_ROWS // 2 and (not is_text or sample.str.contains(_ISO_DAY).all()):
        return shapes_of(ValueCounts(column))
    found = distinct(column)
    return _within_limit(ValueCounts(found.values, found.counts.astype(np.int64)), as_labels)


def merge_counts(first: ValueCounts, second: ValueCounts, as_labels: bool) -> ValueCounts:
    assert first.counts is not None and second.counts is not None
    if first.values.dtype.is_nested():
        return ValueCounts(first.values, first.counts + second.counts, False)
    values, counts = pl.concat([first.values, second.values]), np.append(first.counts, second.counts)
    if not (first.is_complete and second.is_complete):
        both = ValueCounts(values, counts, False)
        return both if len(values) < max(_SAMPLE_ROWS, 4 * len(second.values)) else shapes_of(both)
    found = distinct(values, counts)
    return _within_limit(ValueCounts(found.values, found.counts), as_labels)


def _within_limit(counts: ValueCounts, as_labels: bool) -> ValueCounts:
    if as_labels and len(counts.values) > MAX_LABELS:
        raise LimitError(
            f"{counts.values.name!r} has more than {MAX_LABELS:,} different values, which is the limit for classes, "
            "groups, levels and items in a table this large. Name another column, or group its values.",
            columns=[counts.values.name],
        )
    is_small = len(counts.values) <= _MOST_VALUES and counts.values.estimated_size() <= _MOST_BYTES
    return counts if as_labels or is_small else shapes_of(counts)


def _are_fractions(numbers: Floats) -> bool:
    return bool((numbers > np.floor(numbers)).all())


def _text_kinds(values: pl.Series, is_text: pl.Series) -> list[tuple[pl.Series, pl.Expr | None]]:
    """Ids and timestamps are the commonest text, so they are set apart before the slow patterns run."""
    is_iso = values.str.contains(_ISO_DAY).fill_null(False)
    is_other = is_text & ~is_iso
    if not is_other.any():
        return [(is_iso, _TEXT.head(10))]
    is_words = is_other & (values.str.contains(_WORDS) & ~values.str.contains(_DAY)).fill_null(False)
    return [(is_iso, _TEXT.head(10)), (is_words, None), (is_other & ~is_words, _TEXT_SHAPE)]


def shapes_of(counts: ValueCounts) -> ValueCounts:
    """Keep one value of each shape, such as `dd.dd`, and a few examples. Parsing depends only on the shapes."""
    values = counts.values.alias("value")
    kinds: list[tuple[pl.Series, pl.Expr | None]]
    if values.dtype == pl.String:
        numbers = values.cast(pl.Float64, strict=False)
        # One number that can only be a decimal shows how to read all fractions.
        is_decimal = any(re.fullmatch(SURELY_DECIMAL, each or "") for each in values.head(_EXAMPLES))
        if is_decimal and counts.counts is None and len(values) > _SAMPLE_ROWS and _are_fractions(numbers.to_numpy()):
            examples = counts.values.head(_SAMPLE_ROWS).unique(maintain_order=True).head(_EXAMPLES)
            return ValueCounts(examples, np.pad([len(values)], (0, len(examples) - 1)), False)
        is_plain, is_fraction = numbers.is_finite().fill_null(False), (numbers != numbers.floor()).fill_null(False)
        kinds = [(is_plain, _NUMBER_SHAPE), *([] if is_plain.all() else _text_kinds(values, ~is_plain))]
        if is_decimal:
            kinds[:1] = [(is_plain & is_fraction, None), (is_plain & ~is_fraction, _NUMBER_SHAPE)]
    else:
        is_plain = (values.is_finite() if values.dtype.is_float() else values.is_not_null()).fill_null(False)
        kinds = [(is_plain, None), (~is_plain, pl.col("value").hash())]
    frame = pl.DataFrame([values]) if counts.counts is None else pl.DataFrame({"value": values, "rows": counts.counts})
    rows = (pl.len() if counts.counts is None else pl.col("rows").sum()).cast(pl.Int64).alias("rows")
    totals = pl.col("value").first(), rows
    present = ((frame.filter(chosen), by) for chosen, by in kinds if chosen.any())
    shapes = [own.select(totals) if by is None else own.group_by(key=by).agg(totals).drop("key") for own, by in present]
    examples = values.head(_SAMPLE_ROWS).filter(is_plain.head(_SAMPLE_ROWS)).unique(maintain_order=True).head(_EXAMPLES)
    examples = examples if is_plain.all() else pl.concat([examples, values.bottom_k(1)])
    found = pl.concat([*shapes, examples.to_frame().with_columns(rows=pl.lit(0, pl.Int64))])
    return ValueCounts(found["value"].alias(counts.values.name), found["rows"].to_numpy(), False)
