"""A report's parameters. They fill in `{name}` in the spec's text, and are bound as values to `$name` in its SQL."""

import math
import re
from collections.abc import Mapping
from datetime import date, datetime
from hashlib import sha256
from typing import Any

from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.phrases import did_you_mean, listed
from liftkit.reporting.periods import Period

BUILT_IN = ("period", "period_start", "period_end")

_RESERVED = (*BUILT_IN, "headline")
_IN_TEXT = re.compile(r"\{([A-Za-z_]\w*)\}")
_LONGEST_FOLDER = 80


def resolve_parameters(defaults: Mapping[str, Any], given: Mapping[str, Any], spec_text: str) -> dict[str, Any]:
    """Merge the given values with the spec's defaults. A value given as text is parsed to the type of its default."""
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise DataError(Option("parameters"), f" must be a dict from names to values; got {given!r}.")
    for name in (*defaults, *given):
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or name in _RESERVED:
            advice = f"Use letters, digits and _, and none of {listed(_RESERVED)}."
            raise DataError(f"{name!r} cannot name a parameter. {advice}")
        if name not in defaults and not re.search(rf"\{{{name}\}}|\${name}\b", spec_text):
            raise DataError(f"The spec has no parameter {name!r}.{did_you_mean(name, defaults)}")
    values = {**defaults, **{name: _parse_like(defaults.get(name), value, name) for name, value in given.items()}}
    for name, value in values.items():
        if not isinstance(value, str | int | float | date) or (isinstance(value, float) and not math.isfinite(value)):
            raise DataError(f"parameters.{name} must be text, a number, true, false or a date; got {value!r}.")
    return dict(sorted(values.items()))


def _parse_like(default: Any, value: Any, name: str) -> Any:
    readers: dict[type, Any] = {
        bool: lambda text: ["false", "true"].index(text.lower()) == 1,
        int: int,
        float: float,
        date: date.fromisoformat,
        datetime: datetime.fromisoformat,
    }
    try:
        return readers[type(default)](value) if isinstance(value, str) and type(default) in readers else value
    except ValueError:
        raise DataError(f"The parameter {name} must be like its default, {default}; got {value!r}.") from None


def with_period(parameters: Mapping[str, Any], period: Period) -> dict[str, Any]:
    return {**parameters, "period": period.key, "period_start": period.start.date(), "period_end": period.end.date()}


def fill_in(value: Any, parameters: Mapping[str, Any]) -> Any:
    """Replace each `{name}`, in one pass. Text that is exactly one `{name}` becomes the value, with its type."""
    if isinstance(value, list):
        return [fill_in(each, parameters) for each in value]
    if not isinstance(value, str):
        return value
    if (whole := _IN_TEXT.fullmatch(value)) and whole[1] in parameters:
        return parameters[whole[1]]
    return _IN_TEXT.sub(lambda found: str(parameters.get(found[1], found[0])), value)


def names_in(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [name for each in values if isinstance(each, str) for name in _IN_TEXT.findall(each)]


def folder_name(parameters: Mapping[str, Any]) -> str:
    """A folder name that is readable and valid on any system. Different values never get the same name."""
    exact = ",".join(f"{name}={value}" for name, value in parameters.items())
    plain = ",".join(name + "=" + re.sub(r"[^\w-]", "_", str(value)) for name, value in parameters.items())
    if plain == exact and len(plain.encode()) <= _LONGEST_FOLDER:
        return plain
    fingerprint = sha256(repr(list(parameters.items())).encode()).hexdigest()[:10]
    return f"{plain.encode()[:_LONGEST_FOLDER].decode(errors='ignore')}-{fingerprint}"
