"""A fitted logistic model: what it shows, how it scores, and how it is kept."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.data.sources import Data, open_table
from liftkit.errors import warn
from liftkit.models import storage
from liftkit.models.features import Feature
from liftkit.runtime import progress
from liftkit.runtime.threads import in_parallel, thread_count
from liftkit.stats.intervals import two_sided_p, z_value


@dataclass(frozen=True)
class Coefficient:
    term: str
    estimate: float | None  # None if aliased
    std_error: float | None


@dataclass(frozen=True)
class Summary:
    """`n` and `events` are sums of weights, if there are any. `pseudo_r2` is McFadden's."""

    n: float
    events: float
    log_likelihood: float
    aic: float
    bic: float
    pseudo_r2: float
    iterations: int

    def __str__(self) -> str:
        return (
            f"n {self.n:,.10g}, events {self.events:,.10g}, log-likelihood {self.log_likelihood:,.2f}, "
            f"AIC {self.aic:,.2f}, BIC {self.bic:,.2f}, pseudo R2 {self.pseudo_r2:.4f}"
        )


@dataclass(frozen=True, repr=False)
class LogisticModel:
    """Made by `logistic` or `load`."""

    outcome: str
    positive: str
    baseline: float  # the log odds with numbers at their means and categories at their reference levels
    features: list[Feature]
    coefficients: list[Coefficient]
    summary: Summary
    level: float
    notes: list[str]

    @cached_property
    def terms(self) -> pl.DataFrame:
        """A row a term: `estimate` in log odds and `odds_ratio`, each with a Wald interval, `std_error`, `p_value`."""
        estimate = np.array([each.estimate for each in self.coefficients], float)
        std_error = np.array([each.std_error for each in self.coefficients], float)
        reach = z_value(self.level) * std_error
        with np.errstate(over="ignore"):
            columns = {
                "estimate": estimate,
                "estimate_low": estimate - reach,
                "estimate_high": estimate + reach,
                "std_error": std_error,
                "odds_ratio": np.exp(estimate),
                "odds_ratio_low": np.exp(estimate - reach),
                "odds_ratio_high": np.exp(estimate + reach),
                "p_value": two_sided_p(estimate / std_error),
            }
        return pl.DataFrame({"term": [each.term for each in self.coefficients], **columns}, nan_to_null=True)

    def predict(self, data: Data) -> pl.Series:
        """The probability of the event for every row, in row order. Warns of unseen levels and new nulls."""
        names = [feature.name for feature in self.features]
        table = open_table(data, names)
        frame = table.read(names or table.columns[:1], allow_empty=True)
        progress.begin("Scoring")
        log_odds, notes = np.full(frame.height, self.baseline), []
        for effects, feature_notes in in_parallel(
            lambda feature: feature.effects(frame.get_column(feature.name), table.spelling),
            self.features,
            ahead=2 * thread_count(),
        ):
            log_odds += effects
            notes += feature_notes
        warn(notes)
        with np.errstate(over="ignore"):
            return pl.Series("score", 1 / (1 + np.exp(-log_odds)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as versioned JSON, for `load`. It holds level names but no rows."""
        storage.save(self, "logistic", path)

    def __repr__(self) -> str:
        shown = self.terms.select("term", "estimate", "std_error", "odds_ratio", "p_value")
        with pl.Config(tbl_rows=60, fmt_str_lengths=60, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            lines = [f"Logistic model of {self.outcome!r}", str(self.summary), str(shown)]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])


def load(path: str | os.PathLike[str]) -> LogisticModel:
    """Open a model that `save` wrote. The file is plain JSON: opening it runs no code."""
    return storage.load(path, {"logistic": LogisticModel})
