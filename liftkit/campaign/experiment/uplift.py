"""`uplift`: the readout of a randomised campaign (an A/B test), which compares each arm with the control group."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from liftkit.campaign.experiment.arms import Arms
from liftkit.campaign.experiment.comparisons import Comparisons
from liftkit.campaign.experiment.cuped import Covariates
from liftkit.campaign.experiment.uplift_inputs import TrialData, TrialRoles, read_trial_data
from liftkit.columns.labels import as_text
from liftkit.columns.names import Names, as_names
from liftkit.columns.outcomes import find_classes
from liftkit.data.customers import customer_column, named_customer
from liftkit.engine.arrays import Array, Floats, ratio
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.messages import Option
from liftkit.metrics.binary_counts import as_count
from liftkit.notes import note, warn
from liftkit.phrases import counted, listed
from liftkit.stats.intervals import with_interval
from liftkit.stats.multiple_testing import holm
from liftkit.stats.two_sample import heterogeneity_p
from liftkit.validation import check_amount, check_choice, check_level

_UNBALANCED = 0.01
_A_FEW, _ENOUGH = 5, 20  # responders in the smaller arm
_VALUE = "what one event is worth, or the margin on one unit of money"


@spill_scope()
def uplift(
    data: Data,
    outcome: str,
    arm: str,
    *,
    control: object,
    by: Names | None = None,
    strata: Names | None = None,
    pre: Names | None = None,
    cost: float | Mapping[object, float] | None = None,
    value: float | None = None,
    customer: str | None = "auto",
    weight: str | None = None,
    positive: object = None,
    missing: str = "zero",
    level: float = 0.95,
) -> pl.DataFrame:
    """Did the campaign work? Compares each arm with `control`, within each group, on a yes/no or money outcome.

    Columns: `arm`, `n`, `n_control`, `mean`, `mean_control`; `uplift`, `relative_uplift` and `incremental` with
    intervals; `p_value`, and `p_adjusted` for the number of rows. `by` adds `heterogeneity_p_value`, a test of whether
    the groups differ. `pre`, columns known before the campaign, narrows the intervals and checks the arms' balance.
    `cost` (of one contact) and `value` (of one unit of outcome) add `cost`, `revenue`, `profit` and `roi`.

    A `customer` with several rows counts once. `strata` names columns within which the arms were drawn, such as tiers
    with holdouts of different sizes. A blank amount is nothing spent; `missing="drop"` takes it as not recorded.

        lk.uplift(campaign, "spend", "arm", control="holdout", by="channel", cost=0.6, value=0.3)
    """
    check_level(level)
    check_choice("missing", missing, ("zero", "drop"))
    has_money = cost is not None or value is not None
    if has_money:
        for each in cost.values() if isinstance(cost, Mapping) else [cost]:
            check_amount("cost", each, "what one contact costs")
    if value is not None:
        check_amount("value", value, _VALUE)
    roles = TrialRoles(outcome, arm, as_names(by), as_names(strata), as_names(pre), weight)
    table = open_table(data, [*roles.names(), *named_customer(customer)])
    if weight is not None:
        table.resolve(weight)
    if {*map(table.resolve, roles.by + roles.strata + roles.pre)} & {table.resolve(outcome), table.resolve(arm)}:
        options = Option("by") + ", " + Option("strata") + " and " + Option("pre")
        raise DataError(options, " take columns known before the campaign, not its outcome or its arm.")
    roles = replace(roles, customer=customer_column(table, customer, apart=roles.names()))
    trial = read_trial_data(table, roles, control, positive, missing)
    arms, groups, notes = trial.cells.arms, trial.groups, list(trial.notes)

    plain = Comparisons(trial.cells, trial.parts)
    treated, held_out = plain.sides
    if plain.unmatched:
        text = f"{counted(plain.unmatched, 'customer')} left out, where {listed(roles.strata)} has no other arm."
        notes.append(note("stratum_lacks_arm", text, columns=roles.strata))
    baseline, extra = held_out.mean, dict[str, Array]()
    # With few who respond, a sample's own variance is a poor guide, and often far too small.
    responders = _expected_responders(trial, plain) if roles.pre or groups or trial.is_yes_no else np.zeros(())
    is_enough = responders >= _ENOUGH
    found = plain.compare_rates(level) if trial.is_yes_no else plain.compare_means(level)
    if trial.is_yes_no and (plain.is_stratified or trial.cells.are_sampling):  # then the rates are not binomial
        found = plain.compare_means(level).where(responders >= _A_FEW, found)
    if roles.pre:
        covariates = Covariates(trial.known, trial.parts, plain)
        adjusted = Comparisons(trial.cells, covariates.adjusted_rows())
        found = adjusted.compare_means(level).where(is_enough, found)
        baseline = np.where(is_enough, adjusted.sides[1].mean, baseline)
        before, after = (one.variance_of_mean + other.variance_of_mean for one, other in (plain.sides, adjusted.sides))
        extra = {"variance_reduction": 1 - ratio(np.where(is_enough, after, before), before), **covariates.balance()}
        notes += covariates.notes
        if (holm(extra["balance_p_value"].ravel()) < _UNBALANCED).any():
            text = f"The arms differed in {listed(roles.pre)} before the campaign. If they were not drawn at random, "
            text += "the uplift may be biased. If they were drawn within tiers, name the tier in "
            notes.append(note("arms_unbalanced", text, Option("strata", ...), ".", columns=roles.pre))

    whole = weight is None
    relative = ratio(found.estimate, np.where(baseline > 0, baseline, 0))
    columns = {
        "n": as_count(plain.n, whole),
        "n_control": as_count(plain.n_control, whole),
        "mean": treated.mean,
        "mean_control": held_out.mean,
        **with_interval("uplift", found.estimate, found.low, found.high),
        **with_interval("relative_uplift", relative, found.relative_low, found.relative_high),
        **with_interval("incremental", *(plain.n * each for each in (found.estimate, found.low, found.high))),
        "p_value": found.p_value,
        "p_adjusted": holm(found.p_value.ravel()).reshape(found.p_value.shape),
    }
    if groups:
        least = _A_FEW if trial.is_yes_no else _ENOUGH
        is_tested = responders >= least
        columns["heterogeneity_p_value"] = np.tile(heterogeneity_p(found, is_tested), (len(plain.n), 1))
        if (is_tested.sum(axis=0) > 1).any() and not is_tested.all():
            text = f"The test of heterogeneity leaves out {counted(np.count_nonzero(~is_tested), 'comparison')} in "
            text += f"which an arm has fewer than about {least} customers with any {outcome!r}."
            notes.append(note("heterogeneity_left_out", text, columns=roles.by))
    columns |= extra
    if has_money:
        if trial.is_yes_no:
            check_amount("value", value, _VALUE)
        columns |= _money(columns, plain.n * _costs(cost, arms), 1.0 if value is None else float(value))
    warn(notes)
    labels = arms.labels.values[arms.treated * len(plain.n)].alias("arm")
    result = pl.DataFrame({"arm": labels, **{name: each.ravel() for name, each in columns.items()}}, nan_to_null=True)
    return groups.beside(result, np.repeat(np.arange(len(plain.n)), len(arms.treated))) if groups else result


def _expected_responders(trial: TrialData, plain: Comparisons) -> Floats:
    """The responders expected in the smaller arm at the pooled rate. For yes/no, the rarer answer is counted."""
    if not trial.is_yes_no:
        plain = Comparisons(trial.cells, trial.parts.map(lambda rows: replace(rows, values=(rows.values != 0) * 1.0)))
    treated, held_out = plain.sides
    rate = (treated + held_out).mean
    return np.asarray(np.minimum(treated.n, held_out.n) * (np.minimum(rate, 1 - rate) if trial.is_yes_no else rate))


def _costs(cost: float | Mapping[object, float] | None, arms: Arms) -> Floats:
    """The cost of one contact in each treated arm."""
    if not isinstance(cost, Mapping):
        return np.full(len(arms.treated), cost, float)
    names = as_text(arms.labels.values).to_list()
    by_arm = dict(zip(find_classes(list(cost), names), cost.values(), strict=True))
    for place in arms.treated:
        check_amount("cost", by_arm.get(place), f"what one contact costs in the arm {names[place]!r}")
    return np.array([by_arm[place] for place in arms.treated], float)


def _money(columns: dict[str, Array], cost: Floats, value: float) -> dict[str, Array]:
    revenue, low, high = (columns[name] * value for name in ("incremental", "incremental_low", "incremental_high"))
    profit = with_interval("profit", revenue - cost, low - cost, high - cost)
    return {"cost": cost, "revenue": revenue, **profit, "roi": ratio(revenue - cost, cost)}
