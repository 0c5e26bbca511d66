"""`uplift_model`: model whose response contact changes, and report its uplift gains and profit on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.experiment.arms import read_arms
from liftkit.campaign.experiment.qini import uplift_gains
from liftkit.campaign.experiment.strata import BY_CHANCE, score_bands
from liftkit.campaign.policy.profit import trial_revenue
from liftkit.campaign.targeting.campaign_data import (
    CampaignData,
    CampaignOptions,
    economics_of,
    load_campaign_table,
    read_campaign_data,
)
from liftkit.campaign.targeting.cross_validation import DEPTHS, Assessment, HeldOut, Task, cross_validate
from liftkit.campaign.targeting.results import Campaign
from liftkit.columns.labels import as_text
from liftkit.columns.names import Names
from liftkit.columns.outcomes import Classes
from liftkit.engine.arrays import Flags, Ints
from liftkit.io.source import Data
from liftkit.io.table import frame_table
from liftkit.models.glm.families import TwoArms
from liftkit.models.glm.fit import LogisticLearner, fit_glm
from liftkit.models.glm.problem import Strength
from liftkit.models.read_training import FeatureOptions
from liftkit.models.training_data import TrainingData, TrainingParts
from liftkit.models.uplift import UpliftModel
from liftkit.notes import note
from liftkit.phrases import counted
from liftkit.stats.cv_intervals import widen_intervals
from liftkit.stats.intervals import chi_square_p
from liftkit.validation import check_choice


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
    """Whom does contact persuade? Scores what it adds to each customer's chance of a yes, from a randomised trial.

    `form` is "interaction" (the control's logistic model, plus a difference) or "two-model" (one model for each arm).
    The result is like `target`'s, and its `gains` are `uplift_gains` of the held-out scores. With `cost` and `value` it
    advises contacting nobody, unless the trial shows that some depth pays.

        moved = lk.uplift_model(trial, "bought", "arm", ["channel", "age"], control="holdout", cost=0.6, value=12)
        moved.select(prospects, id="customer_id", salt="2025-autumn")
    """
    form = "two-model" if form == "two_model" else form
    check_choice("form", form, ("interaction", "two-model"))
    learner = LogisticLearner(l1, l2, False, solver, seed, level, positive)
    economics = economics_of(cost, value, None, budget, population, has_control=True)
    chosen = FeatureOptions(features, exclude, categorical, weight, missing)
    options = CampaignOptions(chosen, economics, id, time, folds, bins, level, seed, value=value)
    loaded = read_campaign_data(load_campaign_table(data, outcome, options, [arm]), learner.read_classes, chosen)
    arms = read_arms(loaded.column(arm), control, treatment)
    treated, codes, labels = arms.only_treated(), arms.labels.codes, arms.labels.values
    rows = np.flatnonzero((codes == treated) | (codes == arms.control))
    if len(rows) < len(codes):
        others = f"{counted(len(codes) - len(rows), 'row')} of other arms left out."
        loaded = replace(loaded.take(rows), notes=[*loaded.notes, note("other_arms_left_out", others, columns=[arm])])

    events, is_treated = loaded.training.classes.codes == 1, codes[rows] == treated
    arm_names, outcome_names = as_text(labels)[[arms.control, treated]], loaded.training.classes.names
    names = [f"{each} in {name}" for name in arm_names for each in outcome_names]
    classes = Classes((2 * is_treated + events).astype(np.uint8), names, [])  # as `TwoArms` numbers them
    event, family = f"{loaded.training.outcome!r} is {outcome_names[1]!r}", TwoArms(form == "interaction")
    meaning = f"The score is what {arm_names[1]!r} adds to the probability that {event}."
    make_model = partial(UpliftModel, is_interaction=family.is_interaction)
    fit = partial(fit_glm, make_model, family, options=learner, meaning=meaning)
    assess = partial(_assess, is_treated, labels[arms.control], options)
    return cross_validate(loaded, Task(events, classes, fit, assess, {"arm": labels[codes[rows]]}), options)


def _assess(
    is_treated: Flags, control: object, options: CampaignOptions, data: CampaignData, held: HeldOut
) -> Assessment:
    roles: dict[str, Any] = held.roles | {"arm": "arm", "control": control, "strata": None}
    table, notes = held.table, []
    if (strata := _strata_of_assignment(data.training, is_treated)) is not None:
        text = "The features predict the arm, as when tiers have their own holdouts. Only like customers are compared."
        notes.append(note("arm_predicted", text))
        frame = table.read(table.columns).with_columns(stratum=strata[held.rows])
        table, roles["strata"] = frame_table(frame, table.title, table.parsing), "stratum"
    gains_in = partial(uplift_gains, table, "outcome", score="score", level=options.level, **roles)
    gains, fine = (widen_intervals(gains_in(bins=each), held.noise_share) for each in (options.bins, 100))
    metrics = fine.select(
        n=pl.col("cum_n").last(),
        n_control=pl.col("cum_n_control").last(),
        uplift=pl.col("cum_uplift").last(),
        incremental=pl.col("cum_incremental").last(),
        qini=(pl.col("cum_incremental") - pl.col("cum_random")).fill_null(0).mean(),
    )
    top, everyone = (_effect_on(fine.filter(depth=depth)) for depth in (0.2, 1.0))
    finding = f"For the top 20% by score, contact {top}. For everyone, it {everyone}."
    return Assessment(
        gains, metrics, finding, lambda own: trial_revenue(table, "outcome", "score", own, DEPTHS, **roles), (*notes,)
    )


def _strata_of_assignment(training: TrainingData, is_treated: Flags) -> Ints | None:
    """Bands of each row's chance of being treated, if the features show that it was not the same for all."""
    arms = Classes(is_treated.view(np.uint8), ["control", "treated"], [])
    model = LogisticLearner().fit(TrainingParts.of(replace(training, classes=arms, weights=None)))
    fit, explained = model.summary.log_likelihood or 0, model.summary.pseudo_r2 or 0
    gain = -fit * explained / max(1 - explained, 1e-12)  # in log-likelihood, over a fit with no features
    if not chi_square_p(2 * gain, model.terms["estimate"].count() - 1) < BY_CHANCE:
        return None
    return score_bands(model.score_typed(training.columns, training.size)[0], is_treated)


def _effect_on(depth: pl.DataFrame) -> str:
    estimate, low, high = 100 * depth.select("cum_uplift", "cum_uplift_low", "cum_uplift_high").to_numpy()[0]
    if np.isnan(estimate):
        return "cannot be measured, since an arm has no rows there"
    interval = f"(interval {low:.2f} to {high:.2f})"
    if low <= 0 <= high:
        return f"makes no clear difference to the response: {estimate:.2f} points {interval}"
    return f"{'raises' if low > 0 else 'lowers'} the response by {abs(estimate):.2f} points {interval}"
