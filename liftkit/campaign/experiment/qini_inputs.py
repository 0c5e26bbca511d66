"""Reads a scored trial for `uplift_gains` and `profit`, with one row for each decision to contact a customer."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftkit.campaign.experiment.arms import Arms, Response, read_arms, read_response, refuse_blank_arms
from liftkit.campaign.experiment.strata import balancing_weights
from liftkit.columns.amounts import amounts_of, finite_numbers, row_weights
from liftkit.columns.groups import find_groups
from liftkit.data.customers import UNKNOWN, customer_keys, without_catch_all
from liftkit.engine.arrays import Array, Floats, Ints
from liftkit.engine.parallel import run_both
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.messages import Option
from liftkit.metrics.clusters import Observations
from liftkit.metrics.inputs import Column, read_roles
from liftkit.metrics.ranking.sort import ScoreRows
from liftkit.notes import note
from liftkit.phrases import counted


@dataclass(frozen=True)
class ScoredTrial:
    scores: Floats
    arms: Arms
    response: Response
    weights: Floats | None
    customers: Ints | None
    strata: Ints | None
    guessed_customer: list[str]  # the customer column, if it was found by its name
    notes: list[str]

    def observations(self, treated: int, notes: list[str]) -> Observations:
        """The rows of one treated arm and the control. The treated arm takes the place of the event class."""
        codes, control = self.arms.labels.codes, self.arms.control
        columns: dict[str, Array] = {"outcome": self.response.values}
        columns |= {} if self.strata is None else {"stratum": self.strata}
        rows = ScoreRows(self.scores, codes == treated, self.weights, None, 1, None)
        found = Observations(rows, self.customers, columns)
        if len(self.arms.labels.values) > 2 or self.weights is not None:
            is_kept = ((codes == treated) | (codes == control)) & (True if self.weights is None else self.weights > 0)
            found = found.take(np.flatnonzero(is_kept))
        if found.rows.events.all() or not found.rows.events.any():
            raise DataError("An arm has a weight of zero in every row, which leaves nothing to compare.")
        found = _by_customer(found, self.response.is_yes_no, notes)
        return found if self.strata is None else balance_strata(found, found.columns["stratum"], notes)


def balance_strata(found: Observations, strata: Ints, notes: list[str]) -> Observations:
    weights = balancing_weights(strata, found.rows.events, found.rows.weights)
    if not weights.any():
        problem = "No stratum holds both arms, which leaves nothing to compare."
        raise DataError(problem, " Name coarser ", Option("strata"), ".")
    if not weights.all():
        rows = counted(np.count_nonzero(weights == 0), "row")
        notes.append(note("stratum_lacks_arm", f"{rows} left out, in strata that lack an arm."))
    return replace(found, rows=replace(found.rows, weights=weights)).take(np.flatnonzero(weights))


def _by_customer(found: Observations, is_yes_no: bool, notes: list[str]) -> Observations:
    """Merge a customer's rows that share an arm and a score, such as their orders, since one contact caused all."""
    rows, keys = found.rows, found.customers
    if keys is None or np.diff(np.sort(keys[keys != UNKNOWN])).all():
        return found
    own = {"customer": keys, "arm": rows.events, "score": rows.scores, "weight": rows.weights, **found.columns}
    frame = pl.DataFrame({name: each for name, each in own.items() if each is not None}).with_row_index()
    merged = frame.group_by(
        pl.exclude("index", "outcome"), alone=pl.col("index") * (pl.col("customer") == UNKNOWN), maintain_order=True
    ).agg(pl.col("index").first(), pl.col("outcome").max() if is_yes_no else pl.col("outcome").sum())
    if merged.height < frame.height:
        text = f"A customer's rows with the same arm and score count once, so {frame.height:,} rows are "
        text += f"{merged.height:,}. " + Option("customer", None) + " counts rows."
        notes.append(note("customer_rows_merged", text))
    found = found.take(merged["index"].to_numpy())
    return replace(found, columns=found.columns | {"outcome": merged["outcome"].to_numpy()})


def read_scored_trial(data: Data, control: object, treatment: object, positive: object, **roles: Column) -> ScoredTrial:
    """With a `value` column among the `roles`, the response is what each event was worth."""
    columns, parsing = read_roles(data, **roles)
    outcome = columns["outcome"][0]
    arms, response = run_both(
        lambda: read_arms(columns["arm"][0], control, treatment),
        lambda: read_response(outcome, parsing, positive),
    )
    if response.is_blank is not None:
        kinds = None, response.is_blank, (response.values == 0) & ~response.is_blank
        refuse_blank_arms(outcome.name, arms, *(np.bincount(arms.labels.codes, each)[None] for each in kinds))
    weights = row_weights(columns["weight"][0], parsing) if columns["weight"] else None
    customers = without_catch_all(customer_keys(columns["customer"][0])) if columns["customer"] else None
    strata = find_groups(columns["strata"]).codes if columns["strata"] else None
    scores, notes = finite_numbers(columns["score"][0], parsing, "score"), response.notes + arms.labels.notes
    if columns.get("value"):
        if not response.is_yes_no:
            problem = f"The outcome {outcome.name!r} is already money, so "
            raise DataError(problem, Option("value"), " must be a number: the margin on it.", columns=[outcome.name])
        amounts = amounts_of(columns["value"][0], parsing, response.values > 0, notes)
        response = Response(amounts * response.values, False, [])
    guessed = [column.name for column in columns["guessed"]]
    return ScoredTrial(scores, arms, response, weights, customers, strata, guessed, notes)
