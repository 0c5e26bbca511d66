"""`uplift_model`: whom does contact move?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.experiment.arms import read_arms
from liftkit.campaign.experiment.qini import uplift_gains
from liftkit.campaign.experiment.strata import BY_CHANCE, bands_of
from liftkit.campaign.policy.profit import trial_revenue
from liftkit.campaign.targeting.cross_validation import CrossValidation, read_study
from liftkit.campaign.targeting.cv_intervals import widened
from liftkit.campaign.targeting.results import DEPTHS, Campaign, advised, economics_of
from liftkit.columns.labels import as_text
from liftkit.columns.names import Names
from liftkit.columns.outcomes import Classes, binary_outcome
from liftkit.engine.arrays import Flags, Ints
from liftkit.io.source import Data
from liftkit.metrics.ranking.cuts import bin_edges
from liftkit.models.base import Model
from liftkit.models.glm.fit import fit_uplift, logistic
from liftkit.models.glm.problem import FitOptions, Strength
from liftkit.models.training_data import Training
from liftkit.notes import collected_notes
from liftkit.phrases import counted
from liftkit.stats.intervals import chi_square_p
from liftkit.validation import check_choice, check_level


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
    population: float | None = None,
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
    is like `target`'s, with `uplift_gains` out of fold as its `gains`. With `cost` and `value` it advises contacting
    nobody, unless the trial shows that some depth pays.

        moved = lk.uplift_model(trial, "bought", "arm", ["channel", "age"], control="holdout", cost=0.6, value=12)
        moved.select(prospects, id="customer_id", salt="2025-autumn")
    """
    form = "two-model" if form == "two_model" else form
    check_choice("form", form, ("interaction", "two-model"))
    check_level(level)
    bin_edges(bins)
    options = FitOptions(l1, l2, False, solver, seed)
    economics = economics_of(cost, value, None, budget, population, has_control=True)
    study = read_study(
        data, outcome, features, lambda column: binary_outcome(column, positive).as_classes(), id=id, time=time,
        folds=folds, others=[arm, *([value] if isinstance(value, str) else [])],
        exclude=exclude, categorical=categorical, weight=weight, missing=missing,
    )  # fmt: skip
    arms = read_arms(study.column(arm), control, treatment)
    treated, codes = arms.only_treated(), arms.labels.codes
    rows = np.flatnonzero((codes == treated) | (codes == arms.control))
    if len(rows) < len(codes):
        others = f"{counted(len(codes) - len(rows), 'row')} of other arms left out."
        study = replace(study.take(rows), notes=[*study.notes, others])
    events, is_treated = study.training.classes.codes == 1, codes[rows] == treated
    study = study.without_leaks(events, seed)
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
    held, strata = study.held_out(folds, seed, fit, -1, beside), _strata_of_assignment(study, is_treated)
    if strata is not None:
        note = "The features predict the arm, as when tiers have their own holdouts. Only like customers are compared."
        study, held = replace(study, notes=[*study.notes, note]), held.with_column("stratum", strata)

    shared: dict[str, Any] = held.roles | {"strata": None if strata is None else "stratum"}
    shared |= {"arm": "arm", "control": arms.labels.values[arms.control]}
    with collected_notes() as table_notes:
        table, fine = (
            widened(
                uplift_gains(held.table, "outcome", score="score", bins=each, level=level, **shared), held.noise_share
            )
            for each in (bins, 100)
        )
    fitted, earnings, notes = advised(
        fitted, None, study, held, economics,
        lambda own: trial_revenue(held.table, "outcome", "score", own, DEPTHS, **shared), level,
    )  # fmt: skip
    metrics = fine.select(
        n=pl.col("cum_n").last(),
        n_control=pl.col("cum_n_control").last(),
        uplift=pl.col("cum_uplift").last(),
        incremental=pl.col("cum_incremental").last(),
        qini=(pl.col("cum_incremental") - pl.col("cum_random")).fill_null(0).mean(),
    )
    top, everyone = (_effect_on(fine.filter(depth=depth)) for depth in (0.2, 1.0))
    finding = f"For the top 20% by score, contact {top}. For everyone, it {everyone}."
    notes = list(dict.fromkeys(notes + table_notes))
    return Campaign(fitted, held.scores, table, metrics, earnings, notes, finding, study.list_id)


def _strata_of_assignment(study: CrossValidation, is_treated: Flags) -> Ints | None:
    """Bands of each row's chance of being treated, if the features show that it was not the same for all."""
    training = replace(study.training, classes=Classes(is_treated.view(np.uint8), ["control", "treated"], []))
    model = logistic(replace(training, weights=None), "")
    fit, explained = model.summary.log_likelihood or 0, model.summary.pseudo_r2 or 0
    gain = -fit * explained / max(1 - explained, 1e-12)  # in log-likelihood, over a fit with no features
    if not chi_square_p(2 * gain, model.terms["estimate"].count() - 1) < BY_CHANCE:
        return None
    return bands_of(model.chances(training.columns, training.size)[0], is_treated)


def _effect_on(depth: pl.DataFrame) -> str:
    estimate, low, high = 100 * depth.select("cum_uplift", "cum_uplift_low", "cum_uplift_high").to_numpy()[0]
    if np.isnan(estimate):
        return "cannot be measured, since an arm has no rows there"
    interval = f"(interval {low:.2f} to {high:.2f})"
    if low <= 0 <= high:
        return f"makes no clear difference to the response: {estimate:.2f} points {interval}"
    return f"{'raises' if low > 0 else 'lowers'} the response by {abs(estimate):.2f} points {interval}"
