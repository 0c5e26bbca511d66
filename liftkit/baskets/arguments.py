"""The arguments that basket queries share, checked once."""

from collections.abc import Iterable

from liftkit.errors import DataError
from liftkit.stats.checks import check_count, is_number


def as_items(items: object) -> list[object]:
    """One item, several or none, as a list."""
    if items is None:
        return []
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def check_thresholds(min_support: float | None, min_count: int | None) -> None:
    check_count("min_count", min_count)
    if min_support is not None and not (is_number(min_support) and 0 < min_support <= 1):
        raise DataError(
            "min_support is the share of baskets that hold all the items, above 0 and at most 1 (0.01 is 1%); "
            f"got {min_support!r}. For a number of baskets use min_count."
        )


def check_strengths(min_confidence: float, min_lift: float | None) -> None:
    if not (is_number(min_confidence) and 0 <= min_confidence <= 1):
        raise DataError(
            "min_confidence is the share of the antecedent's baskets that also hold the consequent, from 0 to 1 "
            f"(0.8 for 80%); got {min_confidence!r}."
        )
    if min_lift is not None and not (is_number(min_lift) and min_lift >= 0):
        raise DataError(f"min_lift must be a number from 0 up, where 1 is independence; got {min_lift!r}.")


def check_max_q(max_q: float | None) -> None:
    if max_q is not None and not (is_number(max_q) and 0 < max_q <= 1):
        raise DataError(
            f"max_q is the share of false discoveries to allow, above 0 and at most 1 (0.05); got {max_q!r}."
        )
