"""Column names: when two spellings match, and whether a name suggests an id, a code, a customer or personal data."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import polars as pl

Names: TypeAlias = str | Sequence[str]

_CODE_WORDS = {"id", "code", "sku", "zip", "zipcode", "postcode"}
_ID_WORDS = _CODE_WORDS | {"ids", "uid", "uuid", "guid", "key", "index", "phone"}
_ID_ENDINGS = {"no", "nr", "num", "number", "번호"}
CUSTOMER_WORDS = r"(?i:cust|customer|client|user|member|account|household|hh|subscriber|shopper|buyer|donor|고객|회원)"
_PERSONAL_WORDS = {"email", "phone", "telephone", "mobile", "address", "street", "surname", "recipient"}
_PERSONAL_NAME = (
    rf"(({CUSTOMER_WORDS}|contact|first|last|full|given|family|billing|shipping) ?)?name"
    r"|e mail|고객명|이름|성명|이메일|전화번호|휴대폰|주소"
)
_ID_SUFFIX = r"_?(id|no|nr|num|number|key|code|번호)?"
ORDER_WORDS = "order|invoice|transaction|basket|receipt|ticket|주문|거래"
_ORDER_NAME = re.compile(rf"({ORDER_WORDS}|event){_ID_SUFFIX}|uuid")
_BUYER_NAME = re.compile(rf"{CUSTOMER_WORDS}{_ID_SUFFIX}|id|e_?mail")


def name_key(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()


def word_key(name: str) -> str:
    """Return the same key for `order_id` and `Order Id`. Punctuation at either end still tells names apart."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", "_", name_key(name))


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """Turn one column name, several or None into a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def is_unnamed(name: str) -> bool:
    """Whether this is the index column that pandas and R write without a header."""
    return bool(re.fullmatch(r"(unnamed(_|: )\d+)?", name.strip(), re.IGNORECASE))


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def named_like_code(name: str) -> bool:
    """This is stricter than `named_like_id`, because a column called `index` or `number` may be a quantity."""
    return not _CODE_WORDS.isdisjoint(words_of(name)[-1:])


def named_like_id(name: str) -> bool:
    words = words_of(name)
    if not words or is_unnamed(name):
        return True
    run_together = re.fullmatch(r"(cust|customer|client|user|member|account|order|row)id|\w+번호", words[-1])
    return bool(run_together) or words[0] == "id" or words[-1] in _ID_WORDS | _ID_ENDINGS


def named_like_customer(name: str) -> bool:
    pattern = rf"(?i)({CUSTOMER_WORDS}|loyalty)[\W_]*(id|no|nr|num|number|key|code|uuid|번호)"
    return bool(re.fullmatch(pattern, name.strip()))


def is_customer_word(name: str) -> bool:
    """A bare `customer` or `household` may be an id, but it may also be a kind of customer or a size."""
    return bool(re.fullmatch(CUSTOMER_WORDS, name.strip()))


def named_like_order(name: str) -> bool:
    return bool(_ORDER_NAME.fullmatch(word_key(name)))


def purchase_id_among(names: list[str]) -> list[str]:
    """Return the one name, if any, that best identifies a purchase: an order's id, a customer's, or any other id."""
    tests: tuple[Callable[[str], object], ...] = (named_like_order, _BUYER_NAME.fullmatch, named_like_id)
    return [name for test in tests for name in names if test(word_key(name))][:1]


def named_like_person(name: str) -> bool:
    """Whether it is a person's name, address or phone. `email_domain` and `phone_model` are not."""
    words = [word for word in words_of(name) if not word.isdigit() and word not in {*_ID_ENDINGS, "line"}]
    return not _PERSONAL_WORDS.isdisjoint(words[-1:]) or bool(re.fullmatch(_PERSONAL_NAME, " ".join(words)))


def are_email_addresses(values: pl.Series) -> bool:
    if values.dtype != pl.String:
        return False
    return bool(values.alias("text").str.contains(r"[^@\s]@[^@\s]+\.\p{L}{2}").sum() * 2 > values.count())
