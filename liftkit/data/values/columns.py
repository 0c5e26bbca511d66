"""Checked columns of numbers, and what a column's name says about it."""

import re

import numpy as np
import polars as pl

from liftkit.data.table import Spelling, Table, name_key
from liftkit.data.values.numbers import to_numbers
from liftkit.errors import DataError, RowNote, counted, listed
from liftkit.runtime.arrays import Flags, Floats, frozen
from liftkit.runtime.threads import SCAN_ROWS, run_all, spans

_QUANTITY_NAMES = ("quantity", "qty")
_CODE_WORDS = {"id", "code", "sku", "zip", "zipcode", "postcode"}
_ID_WORDS = _CODE_WORDS | {"ids", "uid", "uuid", "guid", "key", "index", "phone"}
_ID_ENDINGS = {"no", "nr", "num", "number", "번호"}

CUSTOMER_WORDS = r"(?i:cust|customer|client|user|member|account|household|hh|subscriber|shopper|buyer|donor|고객|회원)"
_PERSONAL_WORDS = {"email", "phone", "telephone", "mobile", "address", "street", "surname", "recipient"}
_PERSONAL_NAME = (
    rf"(({CUSTOMER_WORDS}|contact|first|last|full|given|family|billing|shipping) ?)?name"
    r"|e mail|고객명|이름|성명|이메일|전화번호|휴대폰|주소"
)


def is_unnamed(name: str) -> bool:
    """The index column that pandas and R write without a header."""
    return bool(re.fullmatch(r"(unnamed(_|: )\d+)?", name.strip(), re.IGNORECASE))


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def named_like_code(name: str) -> bool:
    """Surely no quantity, as an index or a number may be."""
    return not _CODE_WORDS.isdisjoint(words_of(name)[-1:])


def named_like_id(name: str) -> bool:
    words = words_of(name)
    if not words or is_unnamed(name):
        return True
    run_together = re.fullmatch(r"(cust|customer|client|user|member|account|order|row)id|\w+번호", words[-1])
    return bool(run_together) or words[0] == "id" or words[-1] in _ID_WORDS | _ID_ENDINGS


def named_like_customer(name: str) -> bool:
    return bool(
        re.fullmatch(rf"(?i)({CUSTOMER_WORDS}|loyalty)[\W_]*(id|no|nr|num|number|key|code|uuid|번호)", name.strip())
    )


def named_like_person(name: str) -> bool:
    """A customer's name, address or telephone number, and not such as `email_domain` or `phone_model`."""
    words = [word for word in words_of(name) if not word.isdigit() and word not in {*_ID_ENDINGS, "line"}]
    return not _PERSONAL_WORDS.isdisjoint(words[-1:]) or bool(re.fullmatch(_PERSONAL_NAME, " ".join(words)))


def are_email_addresses(values: pl.Series) -> bool:
    if values.dtype != pl.String:
        return False
    return bool(values.alias("text").str.contains(r"[^@\s]@[^@\s]+\.\p{L}{2}").sum() * 2 > values.count())


def quantity_column(table: Table) -> str | None:
    named = [name for name in table.columns if name_key(name) in _QUANTITY_NAMES]
    if len(named) > 1:
        raise DataError(f"Either of {listed(named)} could be the quantity. Name one with quantity=.")
    return named[0] if named else None


def finite_numbers(column: pl.Series, spelling: Spelling, role: str) -> Floats:
    """A column that needs a number in every row. `role` is what it is to the caller, such as "score"."""
    name = column.name
    values = frozen(to_numbers(column, spelling).to_numpy())
    is_sure = column.dtype.is_integer() and not column.has_nulls()
    if not is_sure and not all(run_all(lambda rows: np.isfinite(values[rows]).all(), spans(len(values), SCAN_ROWS))):
        missing = np.isnan(values)
        bad, problem = (missing, "null or NaN") if missing.any() else (np.isinf(values), "infinite")
        raise DataError(
            f"The {role} {name!r} is {problem} in {np.count_nonzero(bad):,} of {counted(len(values), 'row')}, "
            f"first in row {np.argmax(bad) + 1:,}. Give those rows a {role}, or pass "
            f"data.filter(pl.col({name!r}).is_finite())."
        )
    return values


def row_weights(column: pl.Series, spelling: Spelling, *, may_be_none: bool = False) -> Floats:
    weights = finite_numbers(column, spelling, "weight")
    if weights.min(initial=0) < 0:
        negative = weights < 0
        raise DataError(
            f"The weight {column.name!r} is negative in {counted(np.count_nonzero(negative), 'row')}, such as "
            f"{weights[negative][0]:g}. A weight says how many rows a row stands for: mend or drop those."
        )
    if not (may_be_none or weights[:1].any() or weights.any()):
        raise no_weight(column.name)
    return weights


def no_weight(name: str) -> DataError:
    return DataError(f"The weight {name!r} is zero in every row, which leaves nothing to count.")


def amounts_of(column: pl.Series, spelling: Spelling, events: Flags, notes: list[str]) -> Floats:
    """Money, such as spend, which exports leave blank for those who did not buy."""
    numbers = to_numbers(column, spelling).fill_nan(None)
    if numbers.has_nulls() and (is_blank := numbers.is_null() & pl.Series(~events)).any():
        notes.append(
            RowNote.of(f"{column.name!r} is null for ", is_blank.sum(), "non-event", ", and counts there as 0.")
        )
        numbers = numbers.set(is_blank, 0.0)
    return finite_numbers(numbers, spelling, "value")
