"""`uplift_gains`: uplift by depth of file, and the Qini curve."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.campaign.experiment.qini_inputs import ScoredTrial, balance_strata, read_scored_trial
from liftkit.campaign.experiment.strata import BY_CHANCE, score_bands, shares_differ
from liftkit.columns.names import Names
from liftkit.engine.arrays import Array, Floats, ratio
from liftkit.engine.partitions import InMemory
from liftkit.io.source import Data
from liftkit.messages import Option
from liftkit.metrics.clusters import Observations, find_dependence, mean_design_effects
from liftkit.metrics.inputs import repeat_notes
from liftkit.metrics.ranking.condense import rank_and_cut
from liftkit.metrics.ranking.cuts import (
    amounts_above,
    bin_edges,
    cut,
    depths_at,
    group_sizes,
    scores_after,
    totals_above,
)
from liftkit.metrics.ranking.sort import ScoreRows, class_totals
from liftkit.notes import note, warn
from liftkit.stats import permutation, two_sample
from liftkit.stats.design_effect import WeightSummary
from liftkit.stats.intervals import with_interval
from liftkit.stats.two_sample import Difference, Sample, sample_of
from liftkit.validation import check_level

_MOST_PERMUTED_BINS = 2000
_TENTHS = np.arange(11.0)


def uplift_gains(
    data: Data,
    outcome: str,
    arm: str,
    score: str,
    *,
    control: object,
    treatment: object = None,
    strata: Names | None = None,
    bins: int | Sequence[float] = 10,
    weight: str | None = None,
    positive: object = None,
    customer: str | None = "auto",
    level: float = 0.95,
) -> pl.DataFrame:
    """Does a score find the customers whom contact moves? Gives one row per bin, highest scores first, as in `gains`.

    Columns: `bin`, `depth`, `score_min`, `score_max`; the bin's `n` (treated), `n_control`, `mean`, `mean_control` and
    `uplift`; `cum_n`, `cum_n_control`, `cum_uplift`; `cum_incremental`, the Qini curve; and `cum_random`, what as many
    customers taken at random would add. With several treated arms each is ranked with the control, under `arm`.
    `strata` names columns within which the arms were drawn.

        lk.uplift_gains(scored, "bought", "arm", "score", control="holdout")
    """
    check_level(level)
    edges = bin_edges(bins)
    roles = {"outcome": outcome, "arm": arm, "score": score, "strata": strata, "weight": weight, "customer": customer}
    trial = read_scored_trial(data, control, treatment, positive, **roles)
    ranked = [RankedTrial(trial, treated, lambda _: edges) for treated in trial.arms.treated]
    tables = [pl.DataFrame(each.columns(level), nan_to_null=True) for each in ranked]
    notes = trial.notes + list(dict.fromkeys(text for each in ranked for text in each.notes))
    warn(notes + repeat_notes(ranked[0].dependence, trial.guessed_customer))
    if len(tables) == 1:
        return tables[0]
    names = trial.arms.labels.values[np.repeat(trial.arms.treated, len(edges) - 1)]
    return pl.DataFrame([names.alias("arm")]).hstack(pl.concat(tables))


class RankedTrial:
    """One treated arm and the control, ranked together. `edges_for` takes their rows and says where to cut."""

    def __init__(self, trial: ScoredTrial, treated: int, edges_for: Callable[[ScoreRows], Floats]) -> None:
        self.notes: list[str] = []
        found, self._is_yes_no = trial.observations(treated, self.notes), trial.response.is_yes_no
        self.edges = edges_for(found.rows)
        self._rank(found)
        if trial.strata is None and self._arms_follow_the_score():
            text = "The control group's share varies with the score, so the arms are compared within bands of score. "
            text += "If they were drawn within tiers, name the tier in " + Option("strata", ...) + "."
            self.notes.append(note("arms_vary_with_score", text))
            self._rank(balance_strata(found, score_bands(found.rows.scores, found.rows.events), self.notes))

    def _arms_follow_the_score(self) -> bool:
        sizes = group_sizes(self._ranking)
        by_band = np.diff(cut(self._ranking, depths_at(sizes, _TENTHS)).above[0], axis=0) / self._weights.design_effect
        return shares_differ(*by_band.T) < BY_CHANCE

    def _rank(self, found: Observations) -> None:
        self.rows, self._values = rows, values = found.rows, found.columns["outcome"]
        self._weights = WeightSummary.of(rows.weights)
        self._ranking, self.cuts = rank_and_cut(InMemory(rows), self.edges, lambda sizes: depths_at(sizes, _TENTHS))
        self.dependence = find_dependence(InMemory(found), found.customers is not None, self._weights.are_sampling)
        # The axes are cut, statistic (count, total, total of squares) and arm (control, treated).
        amounts = amounts_above(InMemory((rows, values)), self.cuts)[0]
        self._so_far = np.concatenate([self.cuts.above[0][:, None], amounts], axis=1)

    @cached_property
    def _histograms(self) -> Floats:
        """The histogram of the outcome above each cut, by arm."""
        rows, edges = self.rows, -self.cuts.scores[0]
        everyone = sample_of(*self._so_far[-1].sum(axis=1, keepdims=True))
        spread = np.sqrt(everyone.squares / everyone.n) or 1
        deviations, counts = (self._values - everyone.mean) / spread, rows.weights
        if self._weights.are_sampling:  # each row is one draw, and moves its arm's mean in proportion to its weight
            units = ratio(class_totals(rows)[0], np.bincount(rows.events))
            deviations, counts = deviations * np.asarray(rows.weights) / units.take(rows.events), None
        bands = np.searchsorted(edges, -rows.scores)
        cells = 4 * bands + 2 * (edges.take(bands) == -rows.scores) + rows.events
        by_band = permutation.histogram(cells, 4 * len(edges), deviations, counts)
        return np.asarray(totals_above(by_band.reshape(1, len(edges), 2, 2, 2, -1), self.cuts)[0])

    def bins(self, *, cumulative: bool) -> tuple[Sample, Sample, Callable[[float], Difference]]:
        """Returns the treated sample, the control sample, and a function from a level to their difference."""
        lower = np.arange(1, len(self.edges))
        upper = lower * 0 if cumulative else lower - 1
        totals = self._so_far[lower] - self._so_far[upper]
        treated, control = sides = [sample_of(*totals[:, :, side].T) for side in (1, 0)]
        if self.dependence is not None:
            sample = self.dependence.sample
            outcomes, arms = sample.columns["outcome"], (sample.rows.events, ~sample.rows.events)
            sides = [
                side.deflate(mean_design_effects(self.dependence, self.cuts, upper, lower, outcomes, is_own))
                for side, is_own in zip(sides, arms, strict=True)
            ]
        if self._is_yes_no:
            return treated, control, lambda level: two_sample.compare_rates(sides[0], sides[1], level)
        own = self._histograms[lower] - self._histograms[upper] if len(lower) <= _MOST_PERMUTED_BINS else np.empty(0)
        null_distributions = permutation.null_distributions([(each[1:], each[:1], np.ones(1)) for each in own])
        return treated, control, lambda level: two_sample.compare_means(sides[0], sides[1], level, null_distributions)

    def columns(self, level: float) -> dict[str, Array]:
        columns: dict[str, Array] = {
            "bin": np.arange(1, len(self.edges)),
            "depth": self.edges[1:] / self.edges[-1],
            "score_min": self.cuts.scores[0, 1:],
            "score_max": scores_after(self._ranking, self.cuts.depths[:, :-1])[0],
        }
        for prefix in ("", "cum_"):
            contacted, held_out, difference = self.bins(cumulative=bool(prefix))
            found = difference(level)
            columns |= {f"{prefix}n": contacted.n, f"{prefix}n_control": held_out.n}
            columns |= {} if prefix else {"mean": contacted.mean, "mean_control": held_out.mean}
            columns |= with_interval(f"{prefix}uplift", found.estimate, found.low, found.high)
        for side in ("", "_low", "_high"):
            columns[f"cum_incremental{side}"] = columns[f"cum_uplift{side}"] * columns["cum_n"]
        return columns | {"cum_random": columns["depth"] * columns["cum_incremental"][-1]}
