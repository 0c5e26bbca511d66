"""`target`: fit a response model, and report its gains, metrics and profit on held-out rows."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.policy.profit import assumed_revenue
from liftkit.campaign.targeting.campaign_data import CampaignData, CampaignOptions, economics_of, read_campaign_data
from liftkit.campaign.targeting.cross_validation import DEPTHS, Assessment, HeldOut, Task, cross_validate
from liftkit.campaign.targeting.results import Campaign
from liftkit.columns.names import Names
from liftkit.columns.outcomes import find_classes
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.lazy import resolve
from liftkit.messages import Option
from liftkit.metrics.evaluate import evaluate
from liftkit.metrics.gains import gains
from liftkit.models.base import Model
from liftkit.models.external import ExternalLearner
from liftkit.models.learner import Learner
from liftkit.models.read_training import FeatureOptions
from liftkit.models.registry import DEFAULT_KIND, MODEL_KINDS
from liftkit.models.training_data import TrainingData
from liftkit.phrases import listed
from liftkit.stats.cv_intervals import auc_widening, widen_intervals


def target(
    data: Data,
    outcome: str,
    features: Names | None = None,
    *,
    id: str | None = None,
    folds: int = 5,
    time: str | None = None,
    model: Any = None,
    cost: float | None = None,
    value: float | str | None = None,
    incrementality: float | None = None,
    budget: float | None = None,
    population: float | None = None,
    exclude: Names = (),
    categorical: Names = (),
    positive: object = None,
    weight: str | None = None,
    missing: str = "keep",
    base_rate: float | None = None,
    bins: int | Sequence[float] = 10,
    level: float = 0.95,
    seed: int = 0,
    **options: Any,
) -> Campaign:
    """Who should be contacted, and how well will that work? Fits a model and judges it on rows it did not see.

    Folds keep the rows of one `id` together. With `time`, or on a panel, later rows are judged by models of earlier
    ones. `model` is a kind, such as "svm", or a scikit-learn classifier; `options`, such as `l2`, go to that kind.
    `cost`, `value` and `incrementality` add `profit`, for a campaign that ranks `population` customers. A column
    that looks like a leak is left out, unless `features` names it. The `notes` say which.

        campaign = lk.target(customers, "responded", id="customer_id", cost=0.6, value=12, incrementality=0.5)
        campaign.gains
        campaign.select(prospects, salt="2025-spring")
    """
    economics = economics_of(cost, value, incrementality, budget, population, has_control=False)
    chosen = FeatureOptions(features, exclude, categorical, weight, missing)
    shared = CampaignOptions(chosen, economics, id, time, folds, bins, level, seed, base_rate)
    learner, is_binary = _choose_learner(model, options, positive, shared)
    loaded = read_campaign_data(data, outcome, learner.read_classes, shared)
    classes, event = loaded.training.classes, 1 if is_binary else _event_class(loaded.training, positive)
    assess = partial(_assess, classes.names[event], shared)
    task = Task(classes.codes == event, classes, learner.fit, assess, {}, None if is_binary else event)
    return cross_validate(loaded, task, shared)


def _assess(event: str, options: CampaignOptions, data: CampaignData, held: HeldOut) -> Assessment:
    scored = held.table, "outcome", "score"
    roles: dict[str, Any] = held.roles | {"base_rate": options.base_rate}
    table = widen_intervals(gains(*scored, bins=options.bins, level=options.level, **roles), held.noise_share)
    metrics = _with_auc_within_folds(evaluate(*scored, level=options.level, **roles), held)
    top = gains(*scored, bins=[0.2], weight=roles["weight"], base_rate=options.base_rate, customer=None)["capture"][0]
    auc, low = metrics.select("auc", "auc_low").row(0)
    finding = (
        f"The top 20% by score hold {top:.0%} of the rows where {data.training.outcome!r} is {event!r} "
        f"(AUC {auc:.3f}).{' That is not clearly better than chance.' if low is None or low <= 0.5 else ''}"
    )
    return Assessment(table, metrics, finding, lambda economics: assumed_revenue(*scored, economics, DEPTHS, **roles))


def _with_auc_within_folds(metrics: pl.DataFrame, held: HeldOut) -> pl.DataFrame:
    """Average the AUC over the folds. Each fold's model has its own level, so rows compare only within a fold."""
    folds = evaluate(held.table, "outcome", "score", by="fold", weight=held.roles["weight"], customer=None)
    pooled, folds = metrics["auc"][0], folds.drop_nulls("auc")
    auc = float(np.average(folds["auc"], weights=folds["events"])) if folds.height else pooled
    reach = pl.max_horizontal(pooled - pl.col("auc_low"), pl.col("auc_high") - pooled) * auc_widening(held.noise_share)
    return metrics.with_columns(
        auc=auc, auc_low=(auc - reach).clip(0), auc_high=(auc + reach).clip(0, 1), gini=2 * auc - 1
    )


def _choose_learner(
    model: Any, options: dict[str, Any], positive: object, shared: CampaignOptions
) -> tuple[Learner[Model], bool]:
    """The learner that `model` and `options` ask for, and whether it reads the outcome as yes or no."""
    if isinstance(model, partial):
        model, options = model.func, model.keywords | options
    if hasattr(model, "fit") and hasattr(model, "get_params"):
        if options:
            raise DataError(Option(next(iter(options))), " is not an option of target. Set it on the classifier.")
        estimator = model() if isinstance(model, type) else model
        return ExternalLearner(estimator, positive=positive, base_rate=shared.base_rate, seed=shared.seed), True
    if callable(model):
        model = next((name for name, kind in MODEL_KINDS.items() if model is resolve(kind.fit)), model)
    if model is not None and not (isinstance(model, str) and model in MODEL_KINDS):
        choices = f" must be one of {listed(MODEL_KINDS, len(MODEL_KINDS))}, or a scikit-learn classifier"
        raise DataError(Option("model"), f"{choices}; got {str(model)[:40]!r}.")
    kind = MODEL_KINDS[model or DEFAULT_KIND]
    if misplaced := [each.name for each in fields(FeatureOptions) if each.name in options]:
        raise DataError("Pass ", Option(misplaced[0]), " to target itself, and not to the model's function.")
    offered = {"seed": shared.seed, "level": shared.level, "positive": positive}
    options = {name: value for name, value in offered.items() if kind.takes(name)} | options
    options = options if shared.base_rate is None else {"base_rate": shared.base_rate} | options
    kind.check_options(options)
    return resolve(kind.learner)(**options), kind.is_binary


def _event_class(training: TrainingData, positive: object) -> int:
    """The class to target, for a model of several classes. As everywhere, `positive` defaults to true."""
    names = training.classes.names
    place = find_classes([True if positive is None else positive], names)[0]
    if place is None:
        fault = f"{training.outcome!r} holds {listed(names)}. Name the class to target, as in "
        raise DataError(fault, Option("positive", names[-1]), ".", columns=[training.outcome])
    return place
