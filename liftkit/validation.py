"""One check for each kind of numeric argument."""

import math
from numbers import Integral, Real

from liftkit.errors import DataError


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_fraction(name: str, value: float, meaning: str) -> None:
    """Strictly between 0 and 1."""
    if not (is_number(value) and 0 < value < 1):
        raise DataError(f"{name} is {meaning}, so it must lie between 0 and 1; got {value!r}.")


def check_level(level: float) -> None:
    check_fraction("level", level, "the coverage of the intervals, such as 0.95")


def check_base_rate(base_rate: float | None) -> None:
    if base_rate is not None:
        check_fraction("base_rate", base_rate, "the population's share of events, such as 0.01 for 1%")


def check_count(name: str, value: int | None, least: int = 1, *, optional: bool = True) -> None:
    if not (optional and value is None) and not (is_number(value) and isinstance(value, Integral) and value >= least):
        raise DataError(f"{name} must be a whole number of at least {least}; got {value!r}.")


def check_amount(name: str, value: object, meaning: str, *, positive: bool = False) -> None:
    """A finite number from zero up."""
    if not (isinstance(value, Real) and is_number(value) and 0 <= float(value) < math.inf) or (positive and not value):
        raise DataError(f"{name} is {meaning}: a number {'above' if positive else 'of at least'} 0; got {value!r}.")


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise DataError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
