"""A trial's arms and outcome, read and checked once."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.data.table import Spelling
from liftkit.data.values.columns import finite_numbers
from liftkit.data.values.labels import Labels, as_text, encode_labels, is_text
from liftkit.data.values.numbers import to_numbers
from liftkit.data.values.outcomes import binary_outcome, class_labels, find_classes, flags_of, truth_of
from liftkit.data.values.tallies import Tally, as_tally
from liftkit.errors import DataError, counted, listed
from liftkit.runtime.arrays import Floats, Ints, frozen
from liftkit.stats import differences
from liftkit.stats.differences import Difference, Sample

_GLANCE = 1000


@dataclass(frozen=True)
class Arms:
    labels: Labels
    control: int
    treated: list[int]

    def only_treated(self) -> int:
        if len(self.treated) > 1:
            names = self.labels.values[self.treated]
            raise DataError(
                f"{names.name!r} has several treated arms: {listed(names)}. Name one, as in treatment={names[0]!r}."
            )
        return self.treated[0]


def read_arms(column: pl.Series | Tally, control: object, treatment: object = None) -> Arms:
    labels = class_labels(column, "arm")
    name, names = labels.values.name, as_text(labels.values).to_list()

    def place_of(role: str, wanted: object) -> int:
        place = None if wanted is None else find_classes([wanted], names)[0]
        if place is None:
            raise DataError(f"{role}={wanted!r} is not an arm of {name!r}, which holds {listed(labels.values)}.")
        return place

    held_out = place_of("control", control)
    wanted = range(len(names)) if treatment is None else [place_of("treatment", treatment)]
    if not (treated := [place for place in wanted if place != held_out]):
        raise DataError(f"{name!r} has no arm but the control, {names[held_out]!r}. A trial needs both.")
    return Arms(labels, held_out, treated)


@dataclass(frozen=True)
class Assigned:
    """Some customers of a trial."""

    values: Floats
    cells: Ints  # each one's group and arm, as one number
    weights: Floats | None


@dataclass(frozen=True)
class Response:
    values: Floats
    is_yes_no: bool
    notes: list[str]

    def difference(self, treated: Sample, control: Sample, level: float) -> Difference:
        return (differences.of_rates if self.is_yes_no else differences.of_means)(treated, control, level)


def read_response(source: pl.Series | Tally, spelling: Spelling, positive: object) -> Response:
    """Yes or no, or an amount such as spend. Everyone assigned counts, so a blank amount is nothing spent."""
    tally = as_tally(source)
    column = tally.values
    if positive is not None:
        outcome = binary_outcome(tally, positive)
        return Response(frozen(outcome.events.astype(np.float64)), True, outcome.notes)
    if is_text(column) and not tally.glance(_GLANCE).cast(pl.String).str.contains(r"\d").any():
        labels = encode_labels(tally)
        if not as_text(labels.values).str.contains(r"\d").any():
            _refuse_blanks(column.name, tally.rows(labels.codes < 0))
            if None in truth_of(labels):
                binary_outcome(tally)  # raises, with the way out
            return Response(frozen(flags_of(column, "outcome").astype(np.float64)), True, labels.notes)
    values, is_blank = outcome_amounts(tally, spelling)
    ones, blanks = np.count_nonzero(values == 1), tally.rows(is_blank)
    is_yes_no = ones == np.count_nonzero(values)
    if is_yes_no:
        _refuse_blanks(column.name, blanks)
    if ones and ones + np.count_nonzero(values == 2) == len(values) > ones:
        binary_outcome(tally)  # raises for classes coded 1 and 2
    notes = [f"{column.name!r} is null in {counted(blanks, 'row')}, which count as 0."] if blanks else []
    return Response(values, bool(is_yes_no), notes)


def outcome_amounts(column: pl.Series | Tally, spelling: Spelling) -> tuple[Floats, pl.Series]:
    """With blanks as 0; and which those are."""
    numbers = to_numbers(column, spelling).fill_nan(None)
    return finite_numbers(numbers.fill_null(0), spelling, "outcome"), numbers.is_null()


def _refuse_blanks(name: str, nulls: int) -> None:
    if nulls:
        raise DataError(
            f"The outcome {name!r} is null in {counted(nulls, 'row')}. If that means no, fill it in: dropping those "
            "who did not respond would overstate every rate."
        )
