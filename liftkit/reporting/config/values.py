"""The values of a section's keys: which types each may have, and how messages write them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date

from liftkit.errors import DataError, LiftkitError
from liftkit.lazy import resolve
from liftkit.messages import Message, Option, Part, PythonAdvice
from liftkit.parameters import Parameter, Takes
from liftkit.phrases import listed
from liftkit.validation import is_number

_LABEL = str, int, float, date
# For each kind of value: the types of one, whether it may be a list of those, and how an error describes it.
_ACCEPTED: dict[Takes, tuple[tuple[type, ...], bool, str]] = {
    Takes.COLUMN: ((str,), False, "a column's name"),
    Takes.COLUMNS: ((str,), True, "a column's name, or a list of them"),
    Takes.OPTIONAL_COLUMN: ((str,), False, 'a column\'s name, "auto" or "none"'),
    Takes.NUMBER_OR_COLUMN: ((str, int, float), False, "a number or a column's name"),
    Takes.FEATURES: ((str,), True, "a list of columns or formulas"),
    Takes.NUMBER: ((int, float), False, "a number"),
    Takes.WHOLE_NUMBER: ((int,), False, "a whole number from 0 up"),
    Takes.NUMBER_OR_CV: ((str, int, float), False, 'a number or "cv"'),
    Takes.COST_BY_ARM: ((int, float, dict), False, "a number, or a table with one for each arm"),
    Takes.DIRECTIONS: ((dict,), False, 'a table such as {recency = "down"}'),
    Takes.BINS: ((int, float), True, "a count, or a list of depths"),
    Takes.FLAG: ((bool,), False, "true or false"),
    Takes.TEXT: ((*_LABEL, bool), False, "text"),
    Takes.NAMES: ((str,), True, "a name, or a list of them"),
    Takes.SQL: ((str,), False, "SQL, as text"),
    Takes.LABEL: ((*_LABEL, bool), False, "one value"),
    Takes.LABELS: ((*_LABEL, bool), True, "a list of values"),
    Takes.ITEMS: (_LABEL, True, "an item, or a list of them"),
    Takes.DATE: ((str, date), False, "a date"),
    Takes.DATES: ((str, date), True, "a date, or a list of them"),
    Takes.DURATION: ((str, int, float), False, 'a length of time, such as "90d"'),
    Takes.DURATIONS: ((str, int, float), True, 'a length of time, such as "90d", or a list of them'),
    Takes.TABLE: ((str,), False, "a source's name or a file's path"),
    Takes.MORE_ROWS: ((str,), False, "a source's name"),
    Takes.TABLES_OR_COLUMNS: ((str,), True, "a source, a file or a yes/no column, or a list of them"),
    Takes.MODEL: ((str,), False, "a saved model's path, or an earlier section's name"),
}


def check_type(parameter: Parameter, value: object) -> None:
    """Only the type is checked here. Each function checks its arguments' ranges, and which of them go together."""
    if parameter.takes is Takes.CHOICE:
        is_right, wanted = value in parameter.choices, f"one of {listed(parameter.choices, 20)}"
    else:
        types, may_be_list, wanted = _ACCEPTED[parameter.takes]
        values = value if may_be_list and isinstance(value, list) else [value]
        is_right = all(isinstance(each, types) and (bool in types or not isinstance(each, bool)) for each in values)
    if not is_right or (parameter.takes is Takes.WHOLE_NUMBER and is_number(value) and value < 0):  # type: ignore[operator]
        raise DataError(f"It must be {wanted}; got {value!r}.")
    if parameter.takes is Takes.BINS:  # in an uplift section, only the page uses them
        resolve("metrics.ranking.cuts:bin_edges")(value)


def in_spec_words(message: str, parameters: Iterable[Parameter] = ()) -> Message:
    """Write the message's options as the keys of a spec. Settings of the machine are no keys, so they stay."""
    keys = {each.name: each.key for each in parameters if each.key}

    def reword(part: Part) -> str | Part:
        if isinstance(part, PythonAdvice):
            return part.elsewhere
        if not isinstance(part, Option) or part.of == "configure":
            return part
        value = json.dumps("none" if part.value is None else part.value, ensure_ascii=False, default=str)
        return keys.get(part.name, part.name) + (f" = {value}" if part.has_value else "")

    return Message(message).reworded(reword)


@contextmanager
def at_key(key: str, parameters: Iterable[Parameter] = ()) -> Iterator[None]:
    """Errors raised inside this block say which key of the spec they come from."""
    try:
        yield
    except LiftkitError as error:
        code = DataError.default_code if error.code == "usage" else error.code  # the command itself was used rightly
        raise type(error)(f"{key}: ", in_spec_words(error.message, parameters), code=code) from error
