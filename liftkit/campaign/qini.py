"""`uplift_gains`: what contact adds, by depth of file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.campaign.arms import Arms, Response, read_arms, read_response
from liftkit.data.sources.opening import Data
from liftkit.data.table import Spelling
from liftkit.data.values.columns import finite_numbers, row_weights
from liftkit.errors import DataError, warn
from liftkit.evaluation.amounts import amounts_above
from liftkit.evaluation.condensing import condensed
from liftkit.evaluation.cuts import cut, group_sizes, scores_after
from liftkit.evaluation.depths import depths_at, marks_of
from liftkit.evaluation.inputs import read_roles
from liftkit.evaluation.ranking import Rows, rank
from liftkit.runtime.arrays import Array, Floats
from liftkit.runtime.parts import Whole
from liftkit.runtime.threads import both
from liftkit.stats.checks import check_level
from liftkit.stats.differences import sample_of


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
    columns, spelling = read_roles(data, outcome=outcome, arm=arm, score=score, weight=weight)
    trial = read_trial(columns, spelling, control, treatment, positive)
    tables = [pl.DataFrame(trial.qini(treated, marks, level), nan_to_null=True) for treated in trial.arms.treated]
    warn(trial.response.notes + trial.arms.labels.notes)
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

    def rows(self, treated: int) -> tuple[Rows, Floats]:
        """One arm and the control, ranked together with the arm as the class; and their outcomes."""
        codes, control = self.arms.labels.codes, self.arms.control
        kept: slice | Array = slice(None)
        if len(self.arms.labels.values) > 2 or self.weights is not None:
            kept = ((codes == treated) | (codes == control)) & (True if self.weights is None else self.weights > 0)
        is_treated = codes[kept] == treated
        if is_treated.all() or not is_treated.any():
            raise DataError("An arm has a weight of zero in every row, which leaves nothing to compare.")
        weights = None if self.weights is None else self.weights[kept]
        return Rows(self.scores[kept], is_treated, weights, None, 1, None), self.response.values[kept]

    def qini(self, treated: int, marks: Floats, level: float) -> dict[str, Array]:
        rows, values = self.rows(treated)
        ranking = rank(condensed(rows, lambda each: depths_at(each, marks)))
        cuts = cut(ranking, depths_at(group_sizes(ranking), marks))
        # By cut, then count, total and total of squares, then control and treated.
        so_far = np.concatenate([cuts.above[0][:, None], amounts_above(Whole((rows, values)), cuts)[0]], axis=1)
        columns: dict[str, Array] = {
            "bin": np.arange(1, len(marks)),
            "depth": marks[1:] / marks[-1],
            "score_min": cuts.scores[0, 1:],
            "score_max": scores_after(ranking, cuts.depths[:, :-1])[0],
        }
        for prefix, totals in (("", np.diff(so_far, axis=0)), ("cum_", so_far[1:])):
            held_out, contacted = (sample_of(*totals[:, :, side].T) for side in (0, 1))
            found = self.response.difference(contacted, held_out, level)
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
    weights = row_weights(columns["weight"][0], spelling) if columns["weight"] else None
    return Trial(finite_numbers(columns["score"][0], spelling, "score"), arms, response, weights)
