"""What `target` and `uplift_model` return."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.policy.profit import Economics, Revenue, profit_table
from liftkit.campaign.policy.select import select
from liftkit.campaign.targeting.cross_validation import CrossValidation, HeldOut
from liftkit.engine.fork import check_fork
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.metrics.ranking.cuts import cut, group_sizes
from liftkit.metrics.ranking.sort import ScoreRows, rank
from liftkit.models.advice import Advice, Cutoff
from liftkit.models.base import Model
from liftkit.models.external import ExternalModel
from liftkit.notes import collected_notes
from liftkit.phrases import counted

DEPTHS = np.arange(101.0)  # the marks of a campaign's profit table


@dataclass(frozen=True, repr=False, eq=False)
class Campaign:
    """`model` is fitted on every row. The tables come from scores that other models gave rows they had not seen."""

    model: Model
    scores: pl.DataFrame
    gains: pl.DataFrame
    metrics: pl.DataFrame
    profit: pl.DataFrame | None  # with a cost and a value
    notes: list[str]
    finding: str  # how well the score ranks
    id: str | None

    @property
    def headline(self) -> str:
        earnings = [] if self.profit is None else [profit_sentence(self.profit)]
        return " ".join([self.finding, *earnings, *self.model.advice.leaks])

    @property
    def columns(self) -> list[str]:
        """The columns that scoring needs."""
        return self.model.columns

    def predict(self, data: Data) -> pl.Series:
        """The model's score for new rows."""
        scores = self.model.predict(data)
        return (
            scores.get_column(str(self.model.advice.event)).alias("score")
            if isinstance(scores, pl.DataFrame)
            else scores
        )

    def select(self, prospects: Data, *, salt: str, id: str | None = None, **options: Any) -> pl.DataFrame:
        """Score new rows and pass them to `lk.select`. By default it lists those who pay, within the budget.

        campaign.select(prospects, salt="2025-spring", exclude="opted_out.csv")
        """
        return select(prospects, id or self.id, model=self.model, salt=salt, **options)

    def __repr__(self) -> str:
        check_fork()
        shown = [
            name
            for name in ("depth", "n", "rate", "lift", "cum_lift", "capture", "uplift", "cum_incremental")
            if name in self.gains.columns
        ]
        with pl.Config(tbl_rows=20, float_precision=3, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            return "\n".join([self.headline, str(self.gains.select(shown)), *(f"Note: {note}" for note in self.notes)])


def economics_of(
    cost: float | None,
    value: float | str | None,
    incrementality: float | None,
    budget: float | None,
    population: float | None,
    *,
    has_control: bool,
) -> Economics | None:
    if (cost, value, incrementality, budget, population) == (None,) * 5:
        return None
    if cost is None or value is None:
        raise DataError("A profit needs both cost, of one contact, and value, of one event.")
    economics = Economics(cost, value, incrementality, budget, population)
    economics.check(has_control=has_control)
    return economics


def advised(
    model: Model,
    event: str | None,
    study: CrossValidation,
    held: HeldOut,
    economics: Economics | None,
    revenue_of: Callable[[Economics], Revenue],
    level: float,
    base_rate: float | None = None,
) -> tuple[Model, pl.DataFrame | None, list[str]]:
    """The model with its advice, the profit table and every note. `revenue_of` reads the held-out scores."""
    model = replace(model, advice=Advice(event, study.leaks), notes=[*model.notes, *study.leaks])
    notes = [*study.leaks, *study.notes, held.how, *model.notes]
    if economics is None:
        return model, None, notes
    latest, size = study.latest(), study.population()
    if economics.budget is not None and economics.population is None:
        notes.append(
            f"The budget is spent on these {counted(size, 'customer')}. If they are a sample, pass population=."
        )
    value = "value" if isinstance(economics.value, str) else economics.value
    economics = replace(economics, value=value, population=economics.population or size)
    with collected_notes() as table_notes:
        table, paying = profit_table(revenue_of(economics), economics, level, held.noise_share)
    # The folds' models each have a scale of their own, and a list is cut on the final model's. But a scikit-learn
    # classifier may have learned these rows by heart, and then its scores for them say nothing about new ones.
    if not isinstance(model, ExternalModel):
        place = -1 if event is None else model.classes.index(event)
        scores, events = model.chances(latest.columns, latest.size)[place], latest.classes.codes == abs(place)
        ranking = rank(ScoreRows(scores, events, latest.weights, None, 1, base_rate if 0 < events.mean() < 1 else None))
        lowest = cut(ranking, group_sizes(ranking) * table["depth"].to_numpy()).scores[0, 1:]
        table = table.with_columns(score_min=pl.Series([None, *lowest], dtype=pl.Float64))
    depth, least = table["depth"][paying], table["score_min"][max(paying, 1)]
    cutoff = Cutoff(depth, least, float(economics.cost), None if economics.budget is None else float(economics.budget))
    return replace(model, advice=replace(model.advice, cutoff=cutoff)), table, notes + table_notes


def profit_sentence(profit: pl.DataFrame) -> str:
    best = profit.filter("best").row(0, named=True)
    if not best["depth"]:
        return "No depth is shown to pay for itself, so contact nobody."
    whom = "everyone" if best["depth"] == 1 else f"the top {100 * best['depth']:.3g}%"
    expected, low, high = (best[f"expected_profit{side}"] for side in ("", "_low", "_high"))
    interval = "" if low is None else f" (interval {low:,.0f} to {high:,.0f})"
    verdict = "looks best, but is not shown to pay:" if low is None or low <= 0 else "earns most: about"
    return f"Contacting {whom} {verdict} {expected:,.0f}{interval} after costs of {best['cost']:,.0f}."
