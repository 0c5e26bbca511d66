"""`profit`: what contacting down to each depth would earn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftkit.campaign.arms import Response
from liftkit.campaign.qini import read_trial
from liftkit.data.sources.opening import Data
from liftkit.data.values.columns import amounts_of
from liftkit.errors import DataError, warn
from liftkit.evaluation.amounts import amounts_above
from liftkit.evaluation.condensing import condensed
from liftkit.evaluation.cuts import cut, group_sizes
from liftkit.evaluation.depths import depths_at, marks_of
from liftkit.evaluation.inputs import read_roles, read_scored
from liftkit.evaluation.ranking import EVENTS, Rows, rank
from liftkit.runtime.arrays import Floats, ratio
from liftkit.runtime.parts import Whole, whole
from liftkit.stats.checks import check_amount, check_level, is_number
from liftkit.stats.differences import sample_of
from liftkit.stats.intervals import z_value


@dataclass(frozen=True)
class Economics:
    cost: float
    value: float | str
    incrementality: float | None
    budget: float | None

    def check(self, *, has_control: bool) -> None:
        check_amount("cost", self.cost, "what one contact costs")
        if not isinstance(self.value, str):
            check_amount("value", self.value, "a column, or what one event is worth")
        if self.budget is not None:
            check_amount("budget", self.budget, "the most to spend on contacts")
        if has_control:
            if self.incrementality is not None:
                raise DataError("The control arm measures what contact adds, so leave out incrementality.")
        elif self.incrementality is None:
            raise DataError(
                "Likely buyers may buy without being contacted, so a score alone cannot give a profit. Pass arm and "
                "control from a trial, or incrementality: the share of responses that contact causes (1 if nobody buys "
                "uncontacted)."
            )
        elif not (is_number(self.incrementality) and 0 <= self.incrementality <= 1):
            raise DataError(
                f"incrementality is the share of responses that contact causes, from 0 to 1; got "
                f"{self.incrementality!r}."
            )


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
    budget: float | None = None,
    population: float | None = None,
    bins: int | Sequence[float] = 100,
    weight: str | None = None,
    positive: object = None,
    base_rate: float | None = None,
    level: float = 0.95,
) -> pl.DataFrame:
    """How deep is it worth going? A row a depth, from nobody to everyone, with the best one marked.

    `cost` is a contact's, and `value` an event's: a number or a column. Only what contact causes is revenue, measured
    against `control` or assumed through `incrementality`. `population` is how many customers the campaign will rank,
    by default these rows.

    Columns: `depth`, `score_min`, `n`, `cost`, `revenue`, `profit` with an interval, `roi`, `within_budget`, `best`.

        lk.profit(scored, "bought", "score", cost=0.6, value=12, incrementality=0.4).filter("best")
    """
    Economics(cost, value, incrementality, budget).check(has_control=arm is not None)
    check_level(level)
    check_amount("population", 1 if population is None else population, "how many customers there are", positive=True)
    if (
        (arm is None) != (control is None)
        or (arm is None and treatment is not None)
        or (arm is not None and base_rate is not None)
    ):
        raise DataError("A trial needs both arm and control, and takes no base_rate.")
    marks, column = marks_of(bins), value if isinstance(value, str) else None

    def with_budget(rows: Rows) -> tuple[float, Floats]:
        size = population or (len(rows.scores) if rows.weights is None else float(rows.weights.sum()))
        affordable = 1.0 if budget is None or not cost else min(np.floor(budget / cost + 1e-9) / size, 1.0)
        is_new = not np.isclose(marks / marks[-1], affordable, rtol=0, atol=1e-12).any()
        return size, np.sort(np.append(marks, affordable * marks[-1])) if is_new else marks

    if arm is None:
        scored = read_scored(data, outcome, score, None, weight, positive, base_rate, column)
        rows, notes = scored.only_rows(), scored.notes
        size, marks = with_budget(rows)
        values = whole(scored.with_amounts())[1] if isinstance(value, str) else float(value)
        amounts = rows.events * values * float(incrementality or 0)
        lowest, per_contact = _assumed(rows, amounts, marks, level)
    else:
        columns, spelling = read_roles(data, outcome=outcome, arm=arm, score=score, weight=weight, value=column)
        trial = read_trial(columns, spelling, control, treatment, positive)
        notes, treated = trial.response.notes + trial.arms.labels.notes, trial.arms.only_treated()
        if column is not None:
            if not trial.response.is_yes_no:
                raise DataError(
                    f"The outcome {outcome!r} is already money, so value must be a number: the margin on it."
                )
            amounts = amounts_of(columns["value"][0], spelling, trial.response.values > 0, notes)
            trial = replace(trial, response=Response(amounts * trial.response.values, False, []))
        size, marks = with_budget(trial.rows(treated)[0])
        qini = trial.qini(treated, marks, level)
        worth = 1.0 if isinstance(value, str) else value
        lowest, per_contact = (
            qini["score_min"],
            worth * np.array([qini[f"cum_uplift{side}"] for side in ("", "_low", "_high")]),
        )

    depths = marks / marks[-1]
    n = marks * size / marks[-1]
    costs, (revenue, low, high) = n * cost, n * np.pad(per_contact, ((0, 0), (1, 0)))
    is_affordable = costs <= (np.inf if budget is None else budget * (1 + 1e-9))
    best = np.argmax(np.where(is_affordable & ~np.isnan(revenue), revenue - costs, -np.inf))
    if not best:
        notes.append("No depth within the budget earns more than it costs: the best is to contact nobody.")
    warn(notes)
    table = {
        "depth": depths,
        "score_min": np.append(np.nan, lowest),
        "n": n,
        "cost": costs,
        "revenue": revenue,
        "profit": revenue - costs,
        "profit_low": low - costs,
        "profit_high": high - costs,
        "roi": ratio(revenue - costs, costs),
        "within_budget": is_affordable,
        "best": np.arange(len(n)) == best,
    }
    return pl.DataFrame(table, nan_to_null=True)


def _assumed(rows: Rows, amounts: Floats, marks: Floats, level: float) -> tuple[Floats, Floats]:
    """At each depth, the lowest score; and the mean amount with its interval."""
    ranking = rank(condensed(rows, lambda each: depths_at(each, marks)))
    cuts = cut(ranking, depths_at(group_sizes(ranking), marks))
    total, squares = amounts_above(Whole((rows, amounts)), cuts)[0, 1:, :, EVENTS].T
    worth = ranking.class_weights[EVENTS]
    sample = sample_of(cuts.depths[0, 1:], total * worth, squares * worth**2)
    reach = z_value(level) * np.sqrt(sample.variance_of_mean)
    return cuts.scores[0, 1:], np.array([sample.mean, sample.mean - reach, sample.mean + reach])
