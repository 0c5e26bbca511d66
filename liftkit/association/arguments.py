"""The checks on the arguments of basket queries. They need no data, so `liftkit check` can run them too."""

from collections.abc import Mapping
from typing import Any

from liftkit.association.mining.mine import KINDS
from liftkit.association.rules.measures import check_measure, measure_names
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.validation import check_choice, check_count, check_level, is_number

QUERIES = ("itemsets", "rules", "pairs", "lift", "bought_with", "substitutes", "recommend", "score", "changes")

_MIN_SUPPORT, _MIN_COUNT = Option("min_support"), Option("min_count")
_REQUIRED_COUNTS = {"bought_with": ("min_count",), "recommend": ("min_count", "top")}  # these may not be None


def check_query(query: str, options: Mapping[str, object], *, has_amounts: bool, has_customers: bool) -> None:
    """Raise the DataError that the `Baskets` method named `query` gives for these keyword arguments, if any.

    Items and tables are ignored. An absent option has its default, which is always valid.
    """
    check_choice("query", query, QUERIES)
    given: Mapping[str, Any] = options
    for name in ("min_count", "top", "max_len", "max_consequent", "max_results"):
        if name in given:
            is_required = name == "max_results" or name in _REQUIRED_COUNTS.get(query, ())
            least = 2 if name == "max_len" and query != "itemsets" else 1
            check_count(name, given[name], least, optional=not is_required)
    _check_limits(given)
    if "kind" in given:
        check_choice("kind", given["kind"], tuple(KINDS))
    if "level" in given:
        check_level(given["level"])
    if given.get("redundant", True) not in (True, False):
        raise DataError(Option("redundant"), f" must be True or False; got {given['redundant']!r}.")
    measure_names(given.get("measures"), has_amounts, has_customers)
    if given.get("sort") is not None:
        check_measure(given["sort"], has_amounts, has_customers)
    if given.get("min_support") is None and given.get("min_count") is None:
        if query == "itemsets":
            thresholds = _MIN_SUPPORT + " (0.01 is 1% of baskets) or " + _MIN_COUNT
            raise DataError("Say how common a set must be: ", thresholds, ".")
        if query == "rules" and given.get("top") is None:
            thresholds = _MIN_SUPPORT + " (0.01 is 1%) or " + _MIN_COUNT
            raise DataError("Say how common a rule must be, with ", thresholds, ", or pass ", Option("top", 100), ".")


def _check_limits(given: Mapping[str, Any]) -> None:
    if (value := given.get("min_support")) is not None and not (is_number(value) and 0 < value <= 1):
        meaning = " is the share of baskets that hold all the items, above 0 and at most 1 (0.01 is 1%)"
        raise DataError(_MIN_SUPPORT, f"{meaning}; got {value!r}. For a number of baskets use ", _MIN_COUNT, ".")
    if not (is_number(value := given.get("min_confidence", 0)) and 0 <= value <= 1):
        meaning = " is the share of the antecedent's baskets that also hold the consequent, from 0 to 1 (0.8 for 80%)"
        raise DataError(Option("min_confidence"), f"{meaning}; got {value!r}.")
    if (value := given.get("min_lift")) is not None and not (is_number(value) and value >= 0):
        raise DataError(Option("min_lift"), f" must be a number from 0 up, where 1 is independence; got {value!r}.")
    if (value := given.get("max_q")) is not None and not (is_number(value) and 0 < value <= 1):
        meaning = " is the share of false discoveries to allow, above 0 and at most 1 (0.05)"
        raise DataError(Option("max_q"), f"{meaning}; got {value!r}.")
