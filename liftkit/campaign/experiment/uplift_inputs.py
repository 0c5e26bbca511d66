"""Reads the table for `uplift`, with one row per customer, since the customer is the unit that was randomised."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from liftkit.campaign.experiment.arms import TrialRows, outcome_amounts, read_arms, read_response, refuse_blank_arms
from liftkit.campaign.experiment.comparisons import Cells
from liftkit.columns.groups import Groups
from liftkit.columns.infer import LeftOut, NumberColumn, TypedColumn
from liftkit.columns.names import as_names
from liftkit.data.customers import UNKNOWN, customer_keys
from liftkit.data.dataset import Dataset, hash_partition
from liftkit.engine.arrays import Ints
from liftkit.engine.partitions import Partitioned
from liftkit.errors import DataError
from liftkit.io.table import Table
from liftkit.messages import Option
from liftkit.notes import note
from liftkit.phrases import counted, listed
from liftkit.stats.design_effect import WeightSummary

_BYTES_A_COLUMN = 12


@dataclass(frozen=True)
class TrialRoles:
    outcome: str
    arm: str
    by: list[str]
    strata: list[str]
    pre: list[str]
    weight: str | None
    customer: str | None = None

    def names(self) -> list[str]:
        return [name for role in vars(self).values() for name in as_names(role)]


@dataclass(frozen=True)
class TrialData:
    parts: Partitioned[TrialRows]
    cells: Cells
    groups: Groups | None
    known: list[TypedColumn]  # the kinds of the `pre` columns
    is_yes_no: bool
    notes: list[str]


def read_trial_data(table: Table, roles: TrialRoles, control: object, positive: object, missing: str) -> TrialData:
    splits = list(dict.fromkeys(roles.by + roles.strata))
    passing = set(as_names(roles.customer)) - set(roles.pre)
    dataset = Dataset(table, roles.names(), labels=[roles.arm, *splits], passing=passing)
    assigned, outcomes = (
        dataset.value_counts_of(roles.arm),
        dataset.value_counts_of(roles.outcome, as_labels=positive is not None),
    )
    parsing = table.parsing if outcomes.is_complete else dataset.number_options(roles.outcome)
    arms, response = read_arms(assigned, control), read_response(outcomes, parsing, positive, missing)
    weights_of = dataset.weights(roles.weight)
    strata, strata_of = dataset.groups(splits) if splits else (None, lambda _: np.zeros((), np.intp))
    found = [dataset.infer_column(name, categorical=False, optional=False) for name in dict.fromkeys(roles.pre)]
    typed = [each for each in found if not isinstance(each, LeftOut)]
    known, readers = [column.take(np.empty(0, int)) for column, _ in typed], [reader for _, reader in typed]
    arm_codes, values = arms.labels.codes, response.with_blanks()
    # Incomplete value counts refer to their table, which cannot be sent to a cluster's workers.
    few_outcomes = outcomes if outcomes.is_complete else None

    def read(frame: pl.DataFrame) -> pl.DataFrame:
        columns = {
            "cell": assigned.per_row(frame, arm_codes).astype(np.intp) + strata_of(frame) * len(arms.labels.values),
            "value": few_outcomes.per_row(frame, values)
            if few_outcomes is not None
            else outcome_amounts(frame.get_column(roles.outcome), parsing).with_blanks(),
            "weight": weights_of(frame),
        }
        for place, column in enumerate(reader(frame) for reader in readers):
            columns[f"known {place}"] = column.values if isinstance(column, NumberColumn) else column.labels.codes
        rows = pl.DataFrame({name: each for name, each in columns.items() if each is not None})
        if roles.customer:
            ids = frame.get_column(roles.customer)
            rows = rows.with_columns(id=ids, customer=pl.Series(customer_keys(ids)).replace(UNKNOWN, None))
        return rows.filter(pl.col("weight") > 0) if roles.weight else rows

    frames, notes = dataset.map_cached(read), response.notes + arms.labels.notes + (strata.notes if strata else [])
    groups, group_of_stratum = _groups_of(strata, len(set(roles.by)))
    weights = frames.reduce(lambda rows: WeightSummary.of(rows["weight"].to_numpy())) if roles.weight else None
    cells = Cells(arms, group_of_stratum, weights is not None and weights.are_sampling)
    if response.is_blank is not None:
        is_dropped, (rows, blanks, zeros) = missing == "drop", frames.reduce(partial(_blanks, cells.shape))
        refuse_blank_arms(roles.outcome, arms, rows, blanks, zeros * (not is_dropped))
        filled = pl.col("value").fill_nan(0)
        frames = frames.map(lambda rows: rows.drop_nans("value") if is_dropped else rows.with_columns(filled))
    if roles.customer:
        size = _BYTES_A_COLUMN * dataset.rows * (len(known) + 5)
        frames = _by_customer(frames, size, roles, cells, response.is_yes_no, notes)
    return TrialData(frames.map(partial(_trial_rows, known)), cells, groups, known, response.is_yes_no, notes)


def _groups_of(strata: Groups | None, width: int) -> tuple[Groups | None, Ints]:
    """The `by` groups, and each stratum's group. Strata are sorted, and their first `width` keys name the group."""
    if strata is None or not width:
        return None, np.zeros(strata.keys.height if strata else 1, np.intp)
    keys = strata.keys[:, :width]
    is_first = ~keys.select(pl.all_horizontal(pl.all().eq_missing(pl.all().shift()))).to_series().to_numpy()
    is_first[0] = True
    codes = np.cumsum(is_first) - 1
    return Groups(codes, keys.filter(is_first), []), codes


def _blanks(shape: tuple[int, int], rows: pl.DataFrame) -> list[Ints]:
    """Count all rows, rows with a blank outcome and rows with an outcome of 0, by stratum and arm."""
    cells, values = rows["cell"].to_numpy(), rows["value"].to_numpy()
    kinds = cells, cells[np.isnan(values)], cells[values == 0]
    return [np.bincount(each, None, shape[0] * shape[1]).reshape(shape) for each in kinds]


def _trial_rows(known: list[TypedColumn], rows: pl.DataFrame) -> TrialRows:
    columns = [column.with_values(rows[f"known {place}"].to_numpy()) for place, column in enumerate(known)]
    weights = rows["weight"].to_numpy() if "weight" in rows.columns else None
    return TrialRows(rows["value"].to_numpy(), rows["cell"].to_numpy(), weights, columns)


def _by_customer(
    frames: Partitioned[pl.DataFrame], size: int, roles: TrialRoles, cells: Cells, is_yes_no: bool, notes: list[str]
) -> Partitioned[pl.DataFrame]:
    """Merge each customer's rows within a stratum into one row."""
    keys, arm_count, groups = frames.partitions_for(size), cells.shape[1], pl.Series(cells.groups)
    stratum, arm = pl.col("cell") // arm_count, pl.col("cell") % arm_count
    group = pl.lit(groups).gather(stratum)
    fixed = pl.col(r"^(weight|known \d+)$")  # these must not vary within a customer
    total = pl.col("value").max() if is_yes_no else pl.col("value").sum()

    def gather(_: int, pieces: Iterator[pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame, int]:
        """Merge rows that agree. Returns the customers left with one row, the others, and the original row count."""
        rows = pl.concat(pieces)
        known = rows.drop_nulls("customer")
        if known["customer"].n_unique() == known.height:
            return rows, rows.clear(), rows.height
        known = known.group_by("customer", "cell", fixed, maintain_order=True).agg(total, pl.col("id").first())
        known, repeats = known.select(rows.columns), known["customer"].is_duplicated()
        single = pl.concat([rows.filter(pl.col("customer").is_null()), known.filter(~repeats)])
        return single, known.filter(repeats), rows.height

    parts = frames.shuffle(lambda rows: hash_partition(rows, ["customer"], keys), gather, keys, size).cache()
    before, single = parts.reduce(lambda part: (part[2], part[0].height))
    if before == single:
        return parts.map(lambda part: part[0])

    def varying(column: pl.Expr, *within: pl.Expr) -> pl.Series:
        """The ids of the customers whose rows differ in a column."""
        differs = column.n_unique().over("customer", *within) > 1
        return pl.concat(parts.collect(lambda part: part[1].filter(differs).unique("customer")["id"])).sort()

    def refuse(code: str, ids: pl.Series, problem: str, advice: str) -> DataError:
        start = f"{roles.customer!r} has {counted(len(ids), 'customer')} {problem}, such as {ids[0]!r}"
        return DataError(start, advice, code=code, columns=customer)

    customer, strata, no_customer = as_names(roles.customer), Option("strata", ...), Option("customer", None)
    if len(ids := varying(arm, stratum)):
        advice = ". If the rows are of several campaigns, name the campaign's column in " + Option("by", ...) + " or "
        advice += strata + ". If each row was randomised on its own, pass " + no_customer + "."
        raise refuse("customer_in_two_arms", ids, "in more than one arm", advice)
    spanning = len(varying(stratum)) if len(cells.groups) > 1 else 0
    is_redrawn = spanning and len(varying(arm)) > 0
    if spanning and not is_redrawn and len(ids := varying(stratum, group)):
        advice = ", though each keeps one arm. In " + strata + ", name only columns within which the arms were drawn."
        raise refuse("customer_in_two_strata", ids, "in more than one stratum", advice)
    if (names := [*as_names(roles.weight), *roles.pre]) and len(ids := varying(pl.struct(fixed), stratum)):
        raise DataError(
            f"{listed(names)} must be the same in all of a customer's rows. By {roles.customer!r} they differ for "
            f"{counted(len(ids), 'customer')}, such as {ids[0]!r}. Give each customer one value.",
            columns=names,
        )
    result = parts.map(lambda part: pl.concat(part[:2]))
    if (after := result.reduce(len)) < before:
        outcome = f"whether any of their rows has {roles.outcome!r}" if is_yes_no else f"their total {roles.outcome!r}"
        whom = f"{after:,} rows, one for each customer in each group" if spanning else counted(after, "customer")
        text = f"By {roles.customer!r}, the {before:,} rows are {whom}. Each counts once, with {outcome}. "
        notes.append(note("customer_rows_merged", text, no_customer, " counts rows.", columns=customer))
    if spanning and not is_redrawn:
        text = f"{counted(spanning, 'customer')} fall in several groups of {listed(roles.by)}. A group compares only "
        text += "the customers who have a row in it, so give those who bought nothing there a row of 0."
        notes.append(note("customer_in_several_groups", text, columns=roles.by))
    return result
