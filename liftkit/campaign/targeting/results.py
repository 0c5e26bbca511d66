"""`Campaign`, the result of `target` and `uplift_model`, with its headline and its `select` method."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from liftkit.campaign.policy.select import select
from liftkit.display.layouts import GAINS, QINI, VALUE_GAINS
from liftkit.display.model_table import aligned_lines
from liftkit.engine.fork import check_fork
from liftkit.io.source import Data
from liftkit.models.base import Model


@dataclass(frozen=True, repr=False, eq=False)
class Campaign:
    """`model` is fitted on every row. The tables come from held-out scores, which other models gave."""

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
        """The model's score for new rows: a probability, an expected amount or an uplift."""
        scores = self.model.predict(data)
        if isinstance(scores, pl.DataFrame):
            return scores.get_column(str(self.model.advice.event)).alias("score")
        return scores

    def select(self, prospects: Data, *, salt: str, id: str | None = None, **options: Any) -> pl.DataFrame:
        """Score new rows and pass them to `lk.select`. By default it lists those who pay, within the budget.

        campaign.select(prospects, salt="2025-spring", exclude="opted_out.csv")
        """
        return select(prospects, id or self.id, model=self.model, salt=salt, **options)

    def __repr__(self) -> str:
        check_fork()
        layout = QINI if "uplift" in self.gains.columns else VALUE_GAINS if self.model.predicts_amount else GAINS
        table = aligned_lines(self.gains.select(layout.shown(self.gains.columns)), layout)
        return "\n".join([self.headline, *table, *(f"Note: {note}" for note in self.notes)])


def profit_sentence(profit: pl.DataFrame) -> str:
    best = profit.filter("best").row(0, named=True)
    if not best["depth"]:
        return "No depth is shown to pay for itself, so contact nobody."
    whom = "everyone" if best["depth"] == 1 else f"the top {100 * best['depth']:.3g}%"
    expected, low, high = (best[f"expected_profit{side}"] for side in ("", "_low", "_high"))
    interval = "" if low is None else f" (interval {low:,.0f} to {high:,.0f})"
    verdict = "looks best, but is not shown to pay:" if low is None or low <= 0 else "earns most: about"
    return f"Contacting {whom} {verdict} {expected:,.0f}{interval} after costs of {best['cost']:,.0f}."
