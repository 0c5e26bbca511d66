"""`uplift`: what a campaign changed, against its control group."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from liftkit.campaign.adjusting import Covariates
from liftkit.campaign.arms import Arms, Assigned, outcome_amounts, read_arms, read_response
from liftkit.data.batches import Batches
from liftkit.data.sources.opening import Data, open_table
from liftkit.data.table import Names, as_names
from liftkit.data.values.labels import as_text
from liftkit.data.values.outcomes import find_classes
from liftkit.errors import DataError, counted, listed, warn
from liftkit.evaluation.confusion import as_count
from liftkit.runtime.arrays import Array, Flags, Floats, ratio
from liftkit.runtime.spill import releasing
from liftkit.stats import differences
from liftkit.stats.checks import check_amount, check_level
from liftkit.stats.differences import Difference, Sample
from liftkit.stats.discovery import holm

_UNBALANCED = 0.01
_ENOUGH = 20

Record = TypeVar("Record", Sample, Difference)


@releasing()
def uplift(
    data: Data,
    outcome: str,
    arm: str,
    *,
    control: object,
    by: Names | None = None,
    pre: Names | None = None,
    cost: float | Mapping[object, float] | None = None,
    value: float | None = None,
    weight: str | None = None,
    positive: object = None,
    level: float = 0.95,
) -> pl.DataFrame:
    """Did the campaign work? A row for each arm against `control`, within each group, for a yes/no or money outcome.

    Columns: `arm`, `n`, `n_control`, `mean`, `mean_control`; `uplift`, `relative_uplift` and `incremental` with
    intervals; `p_value`, and `p_adjusted` for the number of rows. `by` adds `heterogeneity_p_value`, a test of whether
    the groups differ. `pre`, columns known before the campaign, narrows the intervals and checks the arms' balance.
    `cost` a contact and `value` a unit of outcome add `cost`, `revenue`, `profit` and `roi`.

        lk.uplift(campaign, "spend", "arm", control="holdout", by="channel", cost=0.6, value=0.3)
    """
    check_level(level)
    names = [outcome, arm, *as_names(by), *as_names(pre), *as_names(weight)]
    table = open_table(data, names)
    if {table.resolve(name) for name in [*as_names(pre), *as_names(by)]} & {table.resolve(outcome), table.resolve(arm)}:
        raise DataError("by and pre take columns known before the campaign, not its outcome or its arm.")
    batches = Batches(table, names, labels=[arm, *as_names(by)])
    assigned, outcomes = batches.tally(arm), batches.tally(outcome, as_labels=positive is not None)
    spelling = table.spelling if outcomes.is_complete else batches.number_spelling(outcome)
    arms, response = read_arms(assigned, control), read_response(outcomes, spelling, positive)
    weights_of = batches.weights(weight)
    groups, groups_of = batches.groups(as_names(by)) if as_names(by) else (None, lambda _: np.zeros((), np.intp))
    shape = groups.keys.height if groups else 1, len(arms.labels.values)
    notes = response.notes + arms.labels.notes + (groups.notes if groups else [])

    def read(frame: pl.DataFrame) -> Assigned:
        cells = assigned.spread(frame, arms.labels.codes).astype(np.intp) + groups_of(frame) * shape[1]
        if outcomes.is_complete:
            return Assigned(outcomes.spread(frame, response.values), cells, weights_of(frame))
        return Assigned(outcome_amounts(frame.get_column(outcome), spelling)[0], cells, weights_of(frame))

    def sides(sample: Sample) -> tuple[Sample, Sample]:
        return sample[:, arms.treated], sample[:, [arms.control] * len(arms.treated)]

    def totals(rows: Assigned) -> tuple[Sample, Sample]:
        own = _by_cell(rows, shape)
        return own, own if is_yes_no else _by_cell(replace(rows, values=(rows.values != 0) * 1.0), shape)

    is_yes_no = response.is_yes_no
    amounts, any_amount = batches.map(read).total(totals)
    treated, held_out = compared = sides(amounts)
    found = response.difference(treated, held_out, level)
    # With few who respond, a sample's own variance is a poor guide, and often far too small.
    responders = _expected_responders(*sides(any_amount), response.is_yes_no)
    extra: dict[str, Array] = {}
    if as_names(pre):
        covariates = Covariates(batches, as_names(pre), read, shape)
        adjusted = sides(covariates.adjusted().total(lambda rows: _by_cell(rows, shape)))
        is_enough = responders >= _ENOUGH
        compared = _where(is_enough, adjusted[0], treated), _where(is_enough, adjusted[1], held_out)
        found = _where(is_enough, differences.of_means(*compared, level), found)
        before, after = (
            one.variance_of_mean + other.variance_of_mean for one, other in ((treated, held_out), compared)
        )
        extra = {"variance_reduction": 1 - ratio(after, before), **covariates.balance(arms)}
        notes += covariates.notes
        if (holm(extra["balance_p_value"].ravel()) < _UNBALANCED).any():
            notes.append(
                f"The arms differed in {listed(as_names(pre))} before the campaign. If they were not drawn at "
                "random, the uplift may be biased."
            )
    is_rough = (responders < _ENOUGH) & (not response.is_yes_no)
    if is_rough.any():
        notes.append(
            f"In {counted(np.count_nonzero(is_rough), 'comparison')}, an arm has fewer than about {_ENOUGH} customers "
            f"with any {outcome!r}. Such intervals are rough{', and not tested for heterogeneity' if groups else ''}."
        )

    whole = weight is None
    columns = {
        "n": as_count(treated.n, whole),
        "n_control": as_count(held_out.n, whole),
        "mean": treated.mean,
        "mean_control": held_out.mean,
        **_with_interval("uplift", found.estimate, found.low, found.high),
        **_with_interval(
            "relative_uplift",
            ratio(found.estimate, np.where(compared[1].mean > 0, compared[1].mean, 0)),
            *differences.relative_interval(*compared, level),
        ),
        **_with_interval("incremental", *(treated.n * each for each in (found.estimate, found.low, found.high))),
        "p_value": found.p_value,
        "p_adjusted": holm(found.p_value.ravel()).reshape(found.p_value.shape),
    }
    if groups:
        columns["heterogeneity_p_value"] = np.tile(
            differences.heterogeneity_p(np.where(is_rough, np.nan, found.estimate), found.variance), (shape[0], 1)
        )
    columns |= extra
    if cost is not None or value is not None:
        columns |= _money(columns, treated.n * _costs(cost, arms), _worth(value, response.is_yes_no))
    warn(notes)
    labels = arms.labels.values[arms.treated * shape[0]].alias("arm")
    result = pl.DataFrame({"arm": labels, **{name: each.ravel() for name, each in columns.items()}}, nan_to_null=True)
    return groups.beside(result, np.repeat(np.arange(shape[0]), len(arms.treated))) if groups else result


def _by_cell(rows: Assigned, shape: tuple[int, int]) -> Sample:
    values, cells, weights = rows.values, rows.cells, rows.weights

    def total(amounts: Floats | None) -> Floats:
        weighted = weights if amounts is None else amounts if weights is None else amounts * weights
        return np.bincount(cells, weighted, shape[0] * shape[1]).astype(np.float64)

    n = total(None)
    mean = ratio(total(values), n)
    squares = total((values - np.nan_to_num(mean).take(cells)) ** 2)
    return Sample(*(each.reshape(shape) for each in (n, mean, squares)))


def _with_interval(name: str, estimate: Floats, low: Floats, high: Floats) -> dict[str, Array]:
    return {name: estimate, f"{name}_low": low, f"{name}_high": high}


def _expected_responders(treated: Sample, held_out: Sample, is_yes_no: bool) -> Floats:
    """In the smaller arm, at both arms' rate. For yes or no, of the rarer answer."""
    rate = ratio(treated.n * treated.mean + held_out.n * held_out.mean, treated.n + held_out.n)
    return np.asarray(np.minimum(treated.n, held_out.n) * (np.minimum(rate, 1 - rate) if is_yes_no else rate))


def _where(condition: Flags, chosen: Record, other: Record) -> Record:
    return replace(
        chosen, **{name: np.where(condition, each, getattr(other, name)) for name, each in vars(chosen).items()}
    )


def _costs(cost: float | Mapping[object, float] | None, arms: Arms) -> Floats:
    names = as_text(arms.labels.values).to_list()
    by_arm = (
        dict(zip(find_classes(list(cost), names), cost.values(), strict=True)) if isinstance(cost, Mapping) else None
    )
    costs = [cost if by_arm is None else by_arm.get(place) for place in arms.treated]
    for place, each in zip(arms.treated, costs, strict=True):
        check_amount("cost", each, f"what one contact costs in the arm {names[place]!r}")
    return np.array(costs, float)


def _worth(value: float | None, is_yes_no: bool) -> float:
    if value is None and not is_yes_no:
        return 1.0
    check_amount("value", value, "what one event is worth, or the margin on one unit of money")
    return float(value or 0)


def _money(columns: dict[str, Array], cost: Floats, value: float) -> dict[str, Array]:
    revenue, low, high = (columns[name] * value for name in ("incremental", "incremental_low", "incremental_high"))
    profit = _with_interval("profit", revenue - cost, low - cost, high - cost)
    return {"cost": cost, "revenue": revenue, **profit, "roi": ratio(revenue - cost, cost)}
