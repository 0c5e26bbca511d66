"""What `target` makes of money: whether an outcome is an amount, and whose `value` is known beforehand."""

import numpy as np
import polars as pl

from liftkit.columns.amounts import amounts_of
from liftkit.columns.labels import is_text
from liftkit.columns.names import named_like_code
from liftkit.columns.numbers import looks_like_codes, parse_numbers, to_numbers
from liftkit.columns.parse_options import ParseOptions
from liftkit.engine.arrays import Flags, Floats
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.models.read_training import refuse_negative
from liftkit.phrases import listed

_MOST_CODES = 20
_LEAST_PRICE = 5
_NEARLY_ALL = 0.9


def is_amount(outcome: pl.Series, parsing: ParseOptions) -> bool:
    """Whether an outcome is an amount, and not classes. Whole numbers that could be either are an error."""
    name, values = outcome.name, outcome.alias("outcome")
    if not (values.dtype.is_numeric() or values.dtype == pl.String) or len(values := values.unique().drop_nulls()) <= 2:
        return False
    numbers = (parse_numbers(values.alias(name), parsing).values if is_text(values) else values).cast(pl.Float64)
    if 2 * numbers.count() <= len(values):
        return False
    distinct = np.unique(numbers.alias("outcome").fill_nan(None).drop_nulls().to_numpy())
    if len(distinct) <= 2 or (distinct != np.rint(distinct)).any():
        return len(distinct) > 2
    # A few whole numbers are grades or segments, unless they read like a price list: nothing, or 10, 25 and 50.
    are_prices = distinct[distinct != 0][0] >= _LEAST_PRICE and (distinct[0] == 0 or outcome.has_nulls())
    is_coded = named_like_code(name) or (is_text(values) and looks_like_codes(values))
    if not is_coded and (len(distinct) > _MOST_CODES or are_prices or np.isinf(distinct).any()):
        return True
    raise DataError(
        f"The outcome {name!r} has {len(distinct):,} classes, and two are needed: {listed(list(map(int, distinct)))}. ",
        "Recode it to two, or pass " + Option("model", "multinomial") + " and name one in " + Option("positive", ...),
        ". If these numbers are amounts, pass " + Option("model", "two_part") + ".",
        code="too_many_classes",
        columns=[name],
    )


def is_known_for_everyone(value: pl.Series, parsing: ParseOptions, events: Flags) -> bool:
    """A gift is blank or 0 for those who did not respond. A balance or a yearly fee is there for them too."""
    numbers = to_numbers(value, parsing).to_numpy()
    is_filled, is_positive = ~np.isnan(numbers[~events]), numbers > 0
    return bool(is_filled.mean() >= _NEARLY_ALL and 2 * is_positive[~events].mean() > is_positive[events].mean())


def earned_amounts(value: pl.Series, parsing: ParseOptions, events: Flags, notes: list[str]) -> Floats:
    """What each row brought in: its value if it responded, and otherwise nothing."""
    amounts = amounts_of(value, parsing, events, notes)
    refuse_negative(amounts, value.name, "value")
    return np.where(events, amounts, 0.0)
