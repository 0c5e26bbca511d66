"""What a column's name says about it, and when two spellings are the same name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import polars as pl

Names: TypeAlias = str | Sequence[str]


def name_key(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()


def word_key(name: str) -> str:
    """The same for `order_id` and `Order Id`. Marks at either end still tell names apart."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", "_", name_key(name))


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """One column name, several or none, as a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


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
