"""What `target` and `uplift_model` return."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from liftkit.campaign.profit import Economics, profit
from liftkit.campaign.selection import select
from liftkit.data.sources.opening import Data
from liftkit.errors import DataError
from liftkit.models.model import Model
from liftkit.runtime.fork import check_fork


@dataclass(frozen=True, repr=False, eq=False)
class Campaign:
    """`model` is fitted on every row. The tables come from scores that other models gave rows they had not seen."""

    model: Model
    scores: pl.DataFrame
    gains: pl.DataFrame
    metrics: pl.DataFrame
    profit: pl.DataFrame | None  # with a cost and a value
    notes: list[str]
    headline: str
    id: str | None
    economics: Economics | None
    event_class: int = -1

    @property
    def columns(self) -> list[str]:
        """The columns that scoring needs."""
        return self.model.columns

    def predict(self, data: Data) -> pl.Series:
        """The model's score for new rows."""
        scores = self.model.predict(data)
        return scores.to_series(self.event_class).alias("score") if isinstance(scores, pl.DataFrame) else scores

    def select(self, prospects: Data, *, salt: str, id: str | None = None, **options: Any) -> pl.DataFrame:
        """Score new rows and pass them to `lk.select`. By default it lists those who pay, within the budget.

        campaign.select(prospects, salt="2025-spring", exclude="opted_out.csv")
        """
        if self.economics is not None:
            options = {"cost": self.economics.cost, "budget": self.economics.budget} | options
        if all(options.get(name) is None for name in ("n", "fraction", "min_score")):
            options |= self._paying(has_budget=options.get("budget") is not None)
        return select(prospects, id or self.id, model=self, salt=salt, **options)

    def _paying(self, *, has_budget: bool) -> dict[str, float]:
        """The score at the best depth, since prospects may be better or worse than the rows judged."""
        if self.profit is not None:
            depth, score = self.profit.select("depth", "score_min").row(self.profit["profit"].arg_max() or 0)
            return {"n": 0} if not depth else {"min_score": score} if depth < 1 else {}
        if not has_budget:
            raise DataError("Say how many to list with n, fraction or min_score, or fit with a cost and a value.")
        return {}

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
    *,
    has_control: bool,
) -> Economics | None:
    if (cost, value, incrementality, budget) == (None,) * 4:
        return None
    if cost is None or value is None:
        raise DataError("A profit needs both cost, of one contact, and value, of one event.")
    economics = Economics(cost, value, incrementality, budget)
    economics.check(has_control=has_control)
    return economics


def earnings_of(economics: Economics | None, scores: Data, **options: Any) -> pl.DataFrame | None:
    """From held-out scores, whose column of values, if there is one, is named "value"."""
    if economics is None:
        return None
    options |= vars(economics) | {"value": "value" if isinstance(economics.value, str) else economics.value}
    return profit(scores, "outcome", "score", **options)


def profit_sentence(profit: pl.DataFrame | None) -> str:
    if profit is None:
        return ""
    best = profit.filter("best").row(0, named=True)
    if not best["depth"]:
        return " No depth pays for itself."
    return (
        f" Contacting the top {best['depth']:.0%} earns most: {best['profit']:,.0f} after costs of {best['cost']:,.0f}."
    )
