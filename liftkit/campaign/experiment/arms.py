"""Reads and checks the arm and outcome columns of a trial, including blank outcomes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from liftkit.columns.amounts import finite_numbers
from liftkit.columns.infer import TypedColumn
from liftkit.columns.labels import Labels, as_text, encode_labels, is_text, normalise_text
from liftkit.columns.numbers import to_numbers
from liftkit.columns.outcomes import binary_outcome, class_labels, find_classes, flags_of, truth_of
from liftkit.columns.parse_options import ParseOptions
from liftkit.columns.value_counts import ValueCounts, as_value_counts
from liftkit.engine.arrays import Array, Flags, Floats, Ints, ratio, read_only
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.notes import note
from liftkit.phrases import counted, listed

_SAMPLE_ROWS = 1000
_TOO_MANY_TO_MISS = 30  # buyers
_UNEVEN_BLANKS = 0.25


@dataclass(frozen=True)
class Arms:
    labels: Labels
    control: int
    treated: list[int]

    def only_treated(self) -> int:
        if len(self.treated) > 1:
            names = self.labels.values[self.treated]
            problem = f"{names.name!r} has several treated arms: {listed(names)}. Name one, as in "
            raise DataError(problem, Option("treatment", names[0]), ".", code="several_arms", columns=[names.name])
        return self.treated[0]


def read_arms(column: pl.Series | ValueCounts, control: object, treatment: object = None) -> Arms:
    labels = class_labels(column, "arm")
    name, names = labels.values.name, as_text(labels.values).to_list()

    def place_of(role: str, wanted: object) -> int:
        place = None if wanted is None else find_classes([wanted], names)[0]
        if place is None:
            problem = f" is not an arm of {name!r}, which holds {listed(labels.values)}."
            raise DataError(Option(role, wanted), problem, code="unknown_arm", columns=[name])
        return place

    held_out = place_of("control", control)
    wanted = range(len(names)) if treatment is None else [place_of("treatment", treatment)]
    if not (treated := [place for place in wanted if place != held_out]):
        problem = f"{name!r} has no arm but the control, {names[held_out]!r}."
        raise DataError(problem, " A trial needs both.", columns=[name])
    return Arms(labels, held_out, treated)


@dataclass(frozen=True)
class TrialRows:
    """One partition of a trial's customers."""

    values: Floats
    cells: Ints  # each customer's stratum and arm, as one number
    weights: Floats | None
    known: list[TypedColumn]  # the `pre` columns


@dataclass(frozen=True)
class Response:
    values: Floats  # 0 where blank
    is_yes_no: bool
    notes: list[str]
    is_blank: Flags | None = None  # None if no value is blank

    def with_blanks(self) -> Floats:
        return self.values if self.is_blank is None else np.where(self.is_blank, np.nan, self.values)


def read_response(
    source: pl.Series | ValueCounts, parsing: ParseOptions, positive: object, missing: str = "zero"
) -> Response:
    """Read a yes/no outcome or an amount such as spend. Everyone assigned counts, so a blank amount is zero."""
    counts = as_value_counts(source)
    response, name = _response(counts, parsing, positive), counts.values.name
    if response.is_blank is None:
        return response
    blanks = counted(counts.rows(response.is_blank), "row")
    if response.is_yes_no and missing != "drop":
        raise DataError(
            f"The outcome {name!r} is null in {blanks}. If that means no, fill it in: dropping those who did not "
            "respond would overstate every rate. If it means not recorded, leave those rows out.",
            columns=[name],
        )
    text = f"{name!r} is null in {blanks}, which {'are left out' if missing == 'drop' else 'count as 0'}."
    return replace(response, notes=[*response.notes, note("null_outcomes", text, columns=[name])])


def _response(counts: ValueCounts, parsing: ParseOptions, positive: object) -> Response:
    column = counts.values
    if positive is not None:
        may_be_blank = is_text(column) or column.has_nulls()
        is_blank = normalise_text(as_text(column)).is_null().to_numpy() if may_be_blank else np.False_
        kept = np.flatnonzero(~is_blank) if is_blank.any() else slice(None)
        present = ValueCounts(column[kept], None if counts.counts is None else counts.counts[kept])
        outcome = binary_outcome(present, positive)
        values = np.zeros(len(column))
        values[kept] = outcome.events
        return Response(read_only(values), True, outcome.notes, np.asarray(is_blank) if is_blank.any() else None)
    if is_text(column) and not counts.sample(_SAMPLE_ROWS).cast(pl.String).str.contains(r"\d").any():
        labels = encode_labels(counts)
        if len(labels.values) and not as_text(labels.values).str.contains(r"\d").any():
            if None in truth_of(labels):
                binary_outcome(counts)  # raises an error that says how to name the event class
            values = read_only(flags_of(column, "outcome").astype(np.float64))
            return Response(values, True, labels.notes, labels.codes < 0 if labels.null_count else None)
    amounts = outcome_amounts(counts, parsing)
    values = amounts.values
    ones = np.count_nonzero(values == 1)
    if ones and ones + np.count_nonzero(values == 2) == len(values) > ones:
        binary_outcome(counts)  # raises for classes coded 1 and 2
    return replace(amounts, is_yes_no=bool(ones == np.count_nonzero(values)))


def outcome_amounts(column: pl.Series | ValueCounts, parsing: ParseOptions) -> Response:
    numbers = to_numbers(column, parsing).fill_nan(None)
    is_blank = numbers.is_null().to_numpy() if numbers.has_nulls() else None
    return Response(finite_numbers(numbers.fill_null(0), parsing, "outcome"), False, [], is_blank)


def refuse_blank_arms(name: str, arms: Arms, rows: Array, blanks: Array, zeros: Array) -> None:
    """Blanks that fill a whole arm come from a failed join, and as zeros they would be a huge effect.

    The counts are by stratum and arm. In one small stratum, an arm may simply have had no buyer.
    """
    recorded = rows - blanks
    rates = np.nan_to_num(ratio(recorded.sum(axis=1), (rows * (recorded > 0)).sum(axis=1)))[:, None]
    failed_join = partial(DataError, code="blank_arm", columns=[name])
    is_blank = (recorded == 0) & (rows > 0) & ((rows * rates > _TOO_MANY_TO_MISS) | ~recorded.any(axis=0))
    if is_blank.any():
        arm = int(np.argmax(is_blank.any(axis=0)))
        where = "" if not recorded[:, arm].any() else f" within {counted(is_blank[:, arm].sum(), 'group')}"
        raise failed_join(
            f"The outcome {name!r} is null in all {counted(rows[:, arm] @ is_blank[:, arm], 'row')} of the arm "
            f"{arms.labels.values[arm]!r}{where}, as after a join that missed them. Mend the join or, if none of them "
            "bought, fill in 0."
        )
    shares = ratio(blanks.sum(axis=0), rows.sum(axis=0))
    # Where zeros are written out, a blank means something else, and should be as common in one arm as in another.
    if min(zeros.sum(), blanks.sum()) > _TOO_MANY_TO_MISS and np.nanmax(shares) - np.nanmin(shares) > _UNEVEN_BLANKS:
        most, least = int(np.nanargmax(shares)), int(np.nanargmin(shares))
        raise failed_join(
            f"The outcome {name!r} is null in {shares[most]:.0%} of the arm {arms.labels.values[most]!r} but "
            f"{shares[least]:.0%} of {arms.labels.values[least]!r}, while other rows hold 0. That looks like a join "
            "that missed some. Mend it, or fill in 0 where nothing was bought."
        )
