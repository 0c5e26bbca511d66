"""The arguments that basket queries share, checked once."""

from collections.abc import Iterable, Sequence

import numpy as np

from liftkit.association.grouped_transactions import GroupedTransactions
from liftkit.association.rules.generate import Filters
from liftkit.association.rules.measures import check_measure, measure_names
from liftkit.association.rules.table import View
from liftkit.columns.labels import as_text
from liftkit.engine.arrays import Ints
from liftkit.errors import DataError
from liftkit.phrases import did_you_mean, listed
from liftkit.validation import check_count, check_level, is_number

MeasureNames = str | Sequence[str] | None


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


def filters_of(
    loaded: GroupedTransactions,
    min_confidence: float,
    min_lift: float | None,
    max_len: int | None,
    max_consequent: int | None,
    antecedent: object,
    consequent: object,
    max_q: float | None,
    redundant: bool,
    max_results: int,
) -> Filters:
    check_strengths(min_confidence, min_lift)
    check_max_q(max_q)
    if redundant not in (True, False):
        raise DataError(f"redundant must be True or False; got {redundant!r}.")
    check_count("max_consequent", max_consequent)
    check_count("max_results", max_results, optional=False)
    left, right = sides_of(loaded, antecedent, consequent)
    max_consequent = max_consequent and max(max_consequent, len(right))
    return Filters(min_confidence, min_lift, max_len, max_consequent, left, right, max_q, redundant, max_results)


def view_of(
    loaded: GroupedTransactions,
    measures: MeasureNames,
    level: float,
    sort: str | None = None,
    top: int | None = None,
    single_items: bool = False,
) -> View:
    check_level(level)
    check_count("top", top)
    columns = measure_names(measures, loaded)
    if sort is not None:
        check_measure(sort, loaded)
        if measures is None and sort not in columns:
            columns.append(sort)
    return View(columns, level, sort, top, single_items)


def sides_of(loaded: GroupedTransactions, antecedent: object, consequent: object) -> tuple[Ints, Ints]:
    left, right = _codes_of(loaded, antecedent), _codes_of(loaded, consequent)
    if len(shared := np.intersect1d(left, right)):
        raise DataError(
            f"{listed(loaded.labels.values.gather(shared))} is on both sides. A rule's sides share no item."
        )
    return left, right


def code_of(loaded: GroupedTransactions, item: object) -> int:
    if len(codes := _codes_of(loaded, item)) != 1:
        raise DataError("Name one item. For what goes with several, pass them to rules as antecedent=.")
    return int(codes[0])


def _codes_of(loaded: GroupedTransactions, items: object) -> Ints:
    wanted = as_items(items)
    codes = loaded.labels.find(wanted) if wanted else []
    for name, code in zip(wanted, codes, strict=True):
        if code is not None and code not in loaded.sold:
            raise DataError(f"No basket holds the item {name!r}: it is hidden by exclude=, or was only returned.")
        if code is None:
            hint = did_you_mean(str(name), as_text(loaded.labels.values.gather(loaded.sold)))
            raise DataError(f"No basket holds the item {name!r}.{hint or ' Check it against the table of items.'}")
    return np.unique(np.array(codes, np.uint32))


def check_query(query: str, options: object, *, has_amounts: bool, has_customers: bool) -> None:
    pass
