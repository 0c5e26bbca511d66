"""`uplift_gains`: what contact adds, by depth of file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.campaign.arms import Arms, Response, read_arms, read_response, refuse_blank_arms
from liftkit.data.customers import customer_keys
from liftkit.data.sources.opening import Data
from liftkit.data.table import Spelling
from liftkit.data.values.columns import finite_numbers, row_weights
from liftkit.errors import DataError, warn
from liftkit.evaluation.amounts import amounts_above, totals_above
from liftkit.evaluation.condensing import condensed
from liftkit.evaluation.cuts import cut, group_sizes, scores_after
from liftkit.evaluation.dependence import Observations, dependence_of, mean_design_effects
from liftkit.evaluation.depths import depths_at, marks_of
from liftkit.evaluation.inputs import read_roles, repeat_notes
from liftkit.evaluation.ranking import Rows, class_totals, rank
from liftkit.runtime.arrays import Array, Floats, Ints, ratio
from liftkit.runtime.parts import Whole
from liftkit.runtime.threads import both
from liftkit.stats import differences, permutation
from liftkit.stats.checks import check_level
from liftkit.stats.design import WeightSummary
from liftkit.stats.differences import Difference, Sample, sample_of

_MOST_REDRAWN_BINS = 2000


def uplift_gains(
    data: Data,
    outcome: str,
    arm: str,
    score: str,
    *,
    control: object,
    treatment: object = None,
    bins: int | Sequence[float] = 10,
    weight: str | None = None,
    positive: object = None,
    customer: str | None = "auto",
    level: float = 0.95,
) -> pl.DataFrame:
    """Does a score find the customers whom contact moves? A row a bin, highest scores first, as in `gains`.

    Columns: `bin`, `depth`, `score_min`, `score_max`; the bin's `n` (treated), `n_control`, `mean`, `mean_control` and
    `uplift`; `cum_n`, `cum_n_control`, `cum_uplift`; `cum_incremental`, the Qini curve; and `cum_random`, what as many
    customers taken at random would add. With several treated arms each is ranked with the control, under `arm`.

        lk.uplift_gains(scored, "bought", "arm", "score", control="holdout")
    """
    check_level(level)
    marks = marks_of(bins)
    columns, spelling = read_roles(data, outcome=outcome, arm=arm, score=score, weight=weight, customer=customer)
    trial = read_trial(columns, spelling, control, treatment, positive)
    ranked = [RankedTrial(trial, treated, lambda _: marks) for treated in trial.arms.treated]
    tables = [pl.DataFrame(each.columns(level), nan_to_null=True) for each in ranked]
    warn(trial.notes + repeat_notes(ranked[0].dependence, [each.name for each in columns["customer"]], customer))
    if len(tables) == 1:
        return tables[0]
    names = trial.arms.labels.values[np.repeat(trial.arms.treated, len(marks) - 1)]
    return pl.DataFrame([names.alias("arm")]).hstack(pl.concat(tables))


@dataclass(frozen=True)
class Trial:
    scores: Floats
    arms: Arms
    response: Response
    weights: Floats | None
    customers: Ints | None

    @property
    def notes(self) -> list[str]:
        return self.response.notes + self.arms.labels.notes

    def observations(self, treated: int) -> Observations:
        """One arm and the control, with the arm as the class."""
        codes, control = self.arms.labels.codes, self.arms.control
        rows = Rows(self.scores, codes == treated, self.weights, None, 1, None)
        found = Observations(rows, self.customers, {"outcome": self.response.values})
        if len(self.arms.labels.values) > 2 or self.weights is not None:
            is_kept = ((codes == treated) | (codes == control)) & (True if self.weights is None else self.weights > 0)
            found = found.take(np.flatnonzero(is_kept))
        if found.rows.events.all() or not found.rows.events.any():
            raise DataError("An arm has a weight of zero in every row, which leaves nothing to compare.")
        return found


class RankedTrial:
    """One arm and the control, ranked together and cut. `marks_for` says where, given their rows."""

    def __init__(self, trial: Trial, treated: int, marks_for: Callable[[Rows], Floats]) -> None:
        found, self._is_yes_no = trial.observations(treated), trial.response.is_yes_no
        self.rows, self._values = rows, values = found.rows, found.columns["outcome"]
        self.marks, self._are_sampling = marks_for(rows), WeightSummary.of(rows.weights).are_sampling
        self._ranking = rank(condensed(rows, lambda each: depths_at(each, self.marks)))
        self.cuts = cut(self._ranking, depths_at(group_sizes(self._ranking), self.marks))
        self.dependence = None
        if found.customers is not None or self._are_sampling:
            self.dependence = dependence_of(Whole(found), are_sampling=self._are_sampling)
        # By cut, then count, total and total of squares, then control and treated.
        amounts = amounts_above(Whole((rows, values)), self.cuts)[0]
        self._so_far = np.concatenate([self.cuts.above[0][:, None], amounts], axis=1)

    @cached_property
    def _histograms(self) -> Floats:
        """By cut and arm."""
        rows, edges = self.rows, -self.cuts.scores[0]
        everyone = sample_of(*self._so_far[-1].sum(axis=1, keepdims=True))
        spread = np.sqrt(everyone.squares / everyone.n) or 1
        deviations, counts = (self._values - everyone.mean) / spread, rows.weights
        if self._are_sampling:  # each row is one draw, which moves its arm's mean as far as it weighs
            units = ratio(class_totals(rows)[0], np.bincount(rows.events))
            deviations, counts = deviations * np.asarray(rows.weights) / units.take(rows.events), None
        bands = np.searchsorted(edges, -rows.scores)
        cells = 4 * bands + 2 * (edges.take(bands) == -rows.scores) + rows.events
        by_band = permutation.histogram(cells, 4 * len(edges), deviations, counts)
        return np.asarray(totals_above(by_band.reshape(1, len(edges), 2, 2, 2, -1), self.cuts)[0])

    def bins(self, *, cumulative: bool) -> tuple[Sample, Sample, Callable[[float], Difference]]:
        """The treated, the control, and their difference at any level."""
        lower = np.arange(1, len(self.marks))
        upper = lower * 0 if cumulative else lower - 1
        totals = self._so_far[lower] - self._so_far[upper]
        treated, control = sides = [sample_of(*totals[:, :, side].T) for side in (1, 0)]
        if self.dependence is not None:
            sample = self.dependence.sample
            outcomes, arms = sample.columns["outcome"], (sample.rows.events, ~sample.rows.events)
            sides = [
                side.deflated(mean_design_effects(self.dependence, self.cuts, upper, lower, outcomes, is_own))
                for side, is_own in zip(sides, arms, strict=True)
            ]
        if self._is_yes_no:
            return treated, control, lambda level: differences.of_rates(sides[0], sides[1], level)
        own = self._histograms[lower] - self._histograms[upper] if len(lower) <= _MOST_REDRAWN_BINS else np.empty(0)
        references = permutation.references([(each[1:], each[:1], np.ones(1)) for each in own])
        return treated, control, lambda level: differences.of_means(sides[0], sides[1], level, references)

    def columns(self, level: float) -> dict[str, Array]:
        columns: dict[str, Array] = {
            "bin": np.arange(1, len(self.marks)),
            "depth": self.marks[1:] / self.marks[-1],
            "score_min": self.cuts.scores[0, 1:],
            "score_max": scores_after(self._ranking, self.cuts.depths[:, :-1])[0],
        }
        for prefix in ("", "cum_"):
            contacted, held_out, difference = self.bins(cumulative=bool(prefix))
            found = difference(level)
            columns |= {f"{prefix}n": contacted.n, f"{prefix}n_control": held_out.n}
            columns |= {} if prefix else {"mean": contacted.mean, "mean_control": held_out.mean}
            columns |= {
                f"{prefix}uplift": found.estimate,
                f"{prefix}uplift_low": found.low,
                f"{prefix}uplift_high": found.high,
            }
        for side in ("", "_low", "_high"):
            columns[f"cum_incremental{side}"] = columns[f"cum_uplift{side}"] * columns["cum_n"]
        return columns | {"cum_random": columns["depth"] * columns["cum_incremental"][-1]}


def read_trial(
    columns: dict[str, list[pl.Series]], spelling: Spelling, control: object, treatment: object, positive: object
) -> Trial:
    if len(columns["score"]) != 1:
        raise DataError(f"Name one score, not {len(columns['score'])}.")
    arms, response = both(
        lambda: read_arms(columns["arm"][0], control, treatment),
        lambda: read_response(columns["outcome"][0], spelling, positive),
    )
    if response.is_blank is not None:
        rows, recorded = (np.bincount(arms.labels.codes, each)[None] for each in (None, ~response.is_blank))
        refuse_blank_arms(columns["outcome"][0].name, arms, rows, recorded)
    weights = row_weights(columns["weight"][0], spelling) if columns["weight"] else None
    customers = customer_keys(columns["customer"][0]) if columns["customer"] else None
    return Trial(finite_numbers(columns["score"][0], spelling, "score"), arms, response, weights, customers)
