"""`profit`: the cost, revenue and profit of contacting customers down to each depth of a ranking."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.experiment.qini import RankedTrial
from liftkit.campaign.experiment.qini_inputs import read_scored_trial
from liftkit.campaign.policy.best_depth import ProfitCurve, strict_level
from liftkit.columns.names import Names
from liftkit.engine.arrays import Floats, ratio
from liftkit.engine.partitions import InMemory, only_part
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.messages import Option
from liftkit.metrics.clusters import Dependence, mean_design_effects
from liftkit.metrics.inputs import AMOUNTS, Roles, read_scored, repeat_notes
from liftkit.metrics.ranking.condense import rank_and_cut
from liftkit.metrics.ranking.cuts import amounts_above, bin_edges
from liftkit.metrics.ranking.sort import EVENTS, ScoreRows
from liftkit.notes import note, warn
from liftkit.stats.cv_intervals import widening_factor
from liftkit.stats.intervals import with_interval, z_value
from liftkit.stats.two_sample import sample_of
from liftkit.validation import check_amount, check_level, check_number

_TRIAL = Option("arm") + " and " + Option("control")


@dataclass(frozen=True)
class Economics:
    cost: float
    value: float | str
    incrementality: float | None
    budget: float | None
    population: float | None

    def size(self, rows: ScoreRows) -> float:
        return self.population or (len(rows.scores) if rows.weights is None else float(rows.weights.sum()))

    def with_budget(self, edges: Floats, rows: ScoreRows) -> Floats:
        """Add an edge at the depth where the budget runs out."""
        if self.budget is None or not self.cost:
            return edges
        affordable = min(np.floor(self.budget / self.cost + 1e-9) / self.size(rows), 1.0)
        is_new = not np.isclose(edges / edges[-1], affordable, rtol=0, atol=1e-12).any()
        return np.sort(np.append(edges, affordable * edges[-1])) if is_new else edges

    def check(self, *, has_control: bool) -> None:
        check_amount("cost", self.cost, "what one contact costs")
        if not isinstance(self.value, str):
            check_amount("value", self.value, "a column, or what one event is worth")
        if self.budget is not None:
            check_amount("budget", self.budget, "the most to spend on contacts")
        if self.population is not None:
            check_amount("population", self.population, "how many customers there are", positive=True)
        share = Option("incrementality")
        if has_control:
            if self.incrementality is not None:
                raise DataError("The control arm measures what contact adds, so leave out ", share, ".")
        elif self.incrementality is None:
            raise DataError(
                "Likely buyers may buy without being contacted, so a score alone cannot give a profit. ",
                "Pass " + _TRIAL + " from a trial, or " + share,
                ": the share of responses that contact causes (1 if nobody buys uncontacted).",
            )
        else:
            rule = "is the share of responses that contact causes, from 0 to 1"
            check_number("incrementality", self.incrementality, rule, lambda number: 0 <= number <= 1)


def profit(
    data: Data,
    outcome: str,
    score: str,
    *,
    cost: float,
    value: float | str,
    incrementality: float | None = None,
    arm: str | None = None,
    control: object = None,
    treatment: object = None,
    strata: Names | None = None,
    budget: float | None = None,
    population: float | None = None,
    bins: int | Sequence[float] = 100,
    weight: str | None = None,
    positive: object = None,
    base_rate: float | None = None,
    customer: str | None = "auto",
    level: float = 0.95,
) -> pl.DataFrame:
    """How deep is it worth going? Gives one row per depth, from nobody to everyone, with the best one marked.

    `cost` is what one contact costs. `value` is what one event is worth, as a number or a column. Only what contact
    causes is revenue, measured against `control` or assumed through `incrementality`. `population` is how many
    customers the campaign will rank, by default these rows. In a trial the best depth is nobody, unless contact is
    shown to pay. `strata` names columns within which the trial's arms were drawn.

    Columns: `depth`, `score_min`, `n`, `cost`, `revenue`, `profit` with an interval, `roi`, `within_budget`, `best`.
    The best row also has `expected_profit`, with an interval: its profit, less the luck that made it the best.

        lk.profit(scored, "bought", "score", cost=0.6, value=12, incrementality=0.4).filter("best")
    """
    economics = Economics(cost, value, incrementality, budget, population)
    economics.check(has_control=arm is not None)
    check_level(level)
    is_trial = any(each is not None for each in (arm, control, treatment, strata))
    if is_trial and (arm is None or control is None or base_rate is not None):
        raise DataError("A trial needs both ", _TRIAL, ", and takes no ", Option("base_rate"), ".")
    edges, roles = bin_edges(bins), {"weight": weight, "positive": positive, "customer": customer}
    if arm is None:
        revenue = assumed_revenue(data, outcome, score, economics, edges, base_rate=base_rate, **roles)
    else:
        revenue = trial_revenue(data, outcome, score, economics, edges, arm, control, treatment, strata=strata, **roles)
    return profit_table(revenue, economics, level)[0]


@dataclass(frozen=True)
class Revenue:
    """The revenue that contact causes, down to each edge after the first."""

    edges: Floats
    size: float
    lowest: Floats  # the lowest score down to each edge
    per_contact: Callable[[float], Floats]  # takes a level, and returns the estimate and its interval's ends
    is_trial: bool
    notes: list[str]


def profit_table(
    revenue: Revenue, economics: Economics, level: float, noise_share: float = 0.0
) -> tuple[pl.DataFrame, int]:
    """Returns the table, and the row that is best with no budget. `noise_share` widens out-of-fold intervals."""
    edges, budget = revenue.edges, economics.budget
    depths, n = edges / edges[-1], edges * revenue.size / edges[-1]
    costs, factors = n * economics.cost, widening_factor(noise_share, 0.0, depths)

    def profits(at: float) -> tuple[Floats, Floats, Floats]:
        middle, low, high = n * np.pad(revenue.per_contact(at), ((0, 0), (1, 0))) - costs
        return middle, middle + (low - middle) * factors, middle + (high - middle) * factors

    strict_low = profits(strict_level(level, len(edges) - 1))[1] if revenue.is_trial else None
    curve = ProfitCurve(*profits(level), strict_low, level)
    is_affordable = costs <= (np.inf if budget is None else budget * (1 + 1e-9))
    best, notes = curve.best(is_affordable), list(revenue.notes)
    optimism = curve.optimism(best, is_affordable)
    if curve.profit[best] <= optimism:
        best, optimism = 0, 0.0
    if not best:
        text = "No depth within the budget is shown to earn more than it costs: the best is to contact nobody."
        notes.append(note("no_depth_pays", text))
    warn(notes)
    is_best = np.arange(len(n)) == best
    luck = np.where(is_best, optimism, np.nan)
    table = {
        "depth": depths,
        "score_min": np.append(np.nan, revenue.lowest),
        "n": n,
        "cost": costs,
        "revenue": curve.profit + costs,
        **with_interval("profit", curve.profit, curve.low, curve.high),
        "roi": ratio(curve.profit, costs),
        "within_budget": is_affordable,
        "best": is_best,
        **with_interval("expected_profit", curve.profit - luck, curve.low - luck, curve.high - luck),
    }
    return pl.DataFrame(table, nan_to_null=True), best and max(best, curve.best(np.ones(len(n), bool)))


def trial_revenue(
    data: Data,
    outcome: str,
    score: str,
    economics: Economics,
    marks: Floats,
    arm: str,
    control: object,
    treatment: object = None,
    **roles: Any,
) -> Revenue:
    """Measure revenue against the control arm. `roles` are `strata`, `weight`, `customer` and perhaps `positive`."""
    column, worth = (economics.value, 1.0) if isinstance(economics.value, str) else (None, economics.value)
    roles |= {"outcome": outcome, "arm": arm, "score": score, "value": column}
    trial = read_scored_trial(data, control, treatment, roles.pop("positive", None), **roles)
    ranked = RankedTrial(trial, trial.arms.only_treated(), partial(economics.with_budget, marks))
    difference = ranked.bins(cumulative=True)[2]

    def per_contact(level: float) -> Floats:
        found = difference(level)
        return worth * np.array([found.estimate, found.low, found.high])

    notes = trial.notes + ranked.notes + repeat_notes(ranked.dependence, trial.guessed_customer)
    return Revenue(ranked.edges, economics.size(ranked.rows), ranked.cuts.scores[0, 1:], per_contact, True, notes)


def assumed_revenue(data: Data, outcome: str, score: str, economics: Economics, marks: Floats, **roles: Any) -> Revenue:
    """Take revenue from `incrementality`. `roles` are `weight`, `customer`, `base_rate` and perhaps `positive`."""
    value = economics.value
    column = value if isinstance(value, str) else None
    positive, base_rate = roles.pop("positive", None), roles.pop("base_rate")
    scored = read_scored(data, Roles(outcome, score, value=column, **roles), positive, base_rate)
    values = only_part(scored.with_amounts())[1] if isinstance(value, str) else float(value)
    revenue = revenue_of(only_part(scored.parts()), values, scored.dependence, economics, marks)
    return replace(revenue, notes=list(scored.notes))


def revenue_of(
    rows: ScoreRows, values: Floats | float, dependence: Dependence | None, economics: Economics, marks: Floats
) -> Revenue:
    """`assumed_revenue`, for rows that are already read. `values` is what each row is worth if it is an event."""
    marks = economics.with_budget(marks, rows)
    ranking, cuts = rank_and_cut(InMemory(rows), marks)
    amounts = rows.events * values * float(economics.incrementality or 0)
    total, squares = amounts_above(InMemory((rows, amounts)), cuts)[0, 1:, :, EVENTS].T
    worth = ranking.class_weights[EVENTS]
    sample = sample_of(cuts.depths[0, 1:], total * worth, squares * worth**2)
    if dependence is not None:
        own = dependence.sample.rows.events * dependence.sample.columns.get(AMOUNTS, 1.0)
        lower = np.arange(1, len(marks))
        sample = sample.deflate(mean_design_effects(dependence, cuts, lower * 0, lower, own))

    def per_contact(level: float) -> Floats:
        reach = z_value(level) * np.sqrt(sample.variance_of_mean)
        return np.array([sample.mean, sample.mean - reach, sample.mean + reach])

    return Revenue(marks, economics.size(rows), cuts.scores[0, 1:], per_contact, False, [])
