"""Checks of single arguments. Each error names its argument as an `Option`. This module imports no library."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from liftkit.errors import DataError
from liftkit.messages import Option


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_number(name: str, value: object, rule: str, is_valid: Callable[[Any], object]) -> None:
    """Require a number that passes `is_valid`. `rule` follows the name in the error, as in "must be positive"."""
    if not (is_number(value) and is_valid(value)):
        raise DataError(Option(name), f" {rule}; got {value!r}.")


def check_fraction(name: str, value: float, meaning: str) -> None:
    """Require a number strictly between 0 and 1."""
    check_number(name, value, f"is {meaning}, so it must lie between 0 and 1", lambda number: 0 < number < 1)


def check_level(level: float) -> None:
    check_fraction("level", level, "the coverage of the intervals, such as 0.95")


def check_base_rate(base_rate: float | None) -> None:
    if base_rate is not None:
        check_fraction("base_rate", base_rate, "the population's share of events, such as 0.01 for 1%")


def check_count(name: str, value: int | None, least: int = 1, *, optional: bool = True) -> None:
    if not (optional and value is None):
        rule = f"must be a whole number of at least {least}"
        check_number(name, value, rule, lambda number: number >= least and isinstance(number, Integral))


def check_amount(name: str, value: object, meaning: str, *, positive: bool = False) -> None:
    """Require a finite number of at least zero, or above zero if `positive`."""
    rule = f"is {meaning}: a number {'above' if positive else 'of at least'} 0"
    check_number(name, value, rule, lambda number: 0 <= number < math.inf and (number or not positive))


def check_score(name: str, value: object) -> None:
    """Require a number to compare scores with. It may be infinite."""
    check_number(name, value, "must be a number on the score's scale", lambda number: not math.isnan(number))


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise DataError(Option(name), f" must be one of {', '.join(map(repr, choices))}; got {value!r}.")
