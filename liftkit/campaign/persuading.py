"""`uplift_model`: whom does contact move?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.arms import read_arms
from liftkit.campaign.leaks import leak_notes
from liftkit.campaign.qini import uplift_gains
from liftkit.campaign.results import Campaign, earnings_of, economics_of, profit_sentence
from liftkit.campaign.study import read_study
from liftkit.data.sources.opening import Data
from liftkit.data.table import Names, frame_table
from liftkit.data.values.labels import as_text
from liftkit.data.values.outcomes import Classes, binary_outcome
from liftkit.errors import collected_notes, counted
from liftkit.evaluation.depths import marks_of
from liftkit.models.fitting.problem import Options, Strength
from liftkit.models.model import Model
from liftkit.models.regressing import fit_uplift
from liftkit.models.training import Training
from liftkit.stats.checks import check_choice, check_level


def uplift_model(
    data: Data,
    outcome: str,
    arm: str,
    features: Names | None = None,
    *,
    control: object,
    treatment: object = None,
    form: str = "interaction",
    id: str | None = None,
    folds: int = 5,
    time: str | None = None,
    cost: float | None = None,
    value: float | str | None = None,
    budget: float | None = None,
    exclude: Names = (),
    categorical: Names = (),
    positive: object = None,
    weight: str | None = None,
    missing: str = "keep",
    l1: Strength = 0,
    l2: Strength = 0,
    solver: str = "auto",
    bins: int | Sequence[float] = 10,
    level: float = 0.95,
    seed: int = 0,
) -> Campaign:
    """Scores what contact adds to each customer's chance of a yes/no outcome, from a randomised trial.

    `form` is "interaction" (the control's logistic model, plus a difference) or "two-model" (one an arm). The result
    is like `target`'s, with `uplift_gains` out of fold as its `gains`. Use only features known before the campaign.

        moved = lk.uplift_model(trial, "bought", "arm", ["channel", "age"], control="holdout", cost=0.6, value=12)
        moved.select(prospects, id="customer_id", salt="2025-autumn")
    """
    form = "two-model" if form == "two_model" else form
    check_choice("form", form, ("interaction", "two-model"))
    check_level(level)
    marks_of(bins)
    options = Options(l1, l2, False, solver, seed)
    economics = economics_of(cost, value, None, budget, has_control=True)
    study = read_study(
        data, outcome, features, lambda column: binary_outcome(column, positive).as_classes(), id=id, time=time,
        folds=folds, others=[arm, *([value] if isinstance(value, str) else [])],
        exclude=exclude, categorical=categorical, weight=weight, missing=missing,
    )  # fmt: skip
    arms = read_arms(study.column(arm), control, treatment)
    treated, codes, notes = arms.only_treated(), arms.labels.codes, list(study.notes)
    rows = np.flatnonzero((codes == treated) | (codes == arms.control))
    if len(rows) < len(codes):
        notes.append(f"{counted(len(codes) - len(rows), 'row')} of other arms left out.")
        study = study.take(rows)
    events, is_treated = study.training.classes.codes == 1, codes[rows] == treated
    arm_names, outcome_names = as_text(arms.labels.values)[[arms.control, treated]], study.training.classes.names
    names = [f"{each} in {name}" for name in arm_names for each in outcome_names]
    classes = Classes((2 * is_treated + events).astype(np.uint8), names, [])
    study = replace(study, training=replace(study.training, classes=classes))
    event = f"{study.training.outcome!r} is {outcome_names[1]!r}"
    note = f"The score is what {arm_names[1]!r} adds to the probability that {event}."

    def fit(training: Training) -> Model:
        return fit_uplift(training, form == "interaction", options, level, note)

    fitted = fit(study.training)
    beside = {"arm": arms.labels.values[codes[rows]], "outcome": pl.Series(events.astype(np.int64))}
    beside |= {"value": study.column(value)} if isinstance(value, str) else {}
    scores, how = study.held_out(folds, seed, fit, -1, beside)

    judged = frame_table(scores, "the held-out scores", study.table.spelling)
    shared: dict[str, Any] = {
        "control": arms.labels.values[arms.control],
        "weight": weight and "weight",
        "level": level,
    }
    with collected_notes() as table_notes:
        table, fine = (uplift_gains(judged, "outcome", "arm", "score", bins=each, **shared) for each in (bins, 100))
        earnings = earnings_of(economics, judged, arm="arm", population=study.population(), **shared)
    metrics = fine.select(
        n=pl.col("cum_n").last(),
        n_control=pl.col("cum_n_control").last(),
        uplift=pl.col("cum_uplift").last(),
        incremental=pl.col("cum_incremental").last(),
        qini=(pl.col("cum_incremental") - pl.col("cum_random")).fill_null(0).mean(),
    )
    headline = (
        f"Contact adds {fine['cum_uplift'][19] or 0:.1%} to the response of the top 20% by score, and "
        f"{metrics['uplift'][0]:.1%} to everyone's.{profit_sentence(earnings)}"
    )
    leaks = leak_notes(study.training, events, study.training.hashes(seed))
    fitted.notes.extend(leaks)  # so that they stay with a saved model
    notes = [*leaks, how, *notes, *fitted.notes, *table_notes]
    return Campaign(
        fitted, scores, table, metrics, earnings, list(dict.fromkeys(notes)), headline, study.customer, economics
    )
