"""`target`: from a table to a model and an honest account of it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.policy.profit import assumed_revenue
from liftkit.campaign.targeting.cross_validation import HeldOut, read_study
from liftkit.campaign.targeting.cv_intervals import auc_widening, widened
from liftkit.campaign.targeting.results import DEPTHS, Campaign, advised, economics_of
from liftkit.columns.names import Names
from liftkit.columns.outcomes import Classes, binary_outcome, class_outcome, find_classes
from liftkit.columns.value_counts import ValueCounts
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.metrics.evaluate import evaluate
from liftkit.metrics.gains import gains
from liftkit.metrics.ranking.cuts import bin_edges
from liftkit.models.base import Model
from liftkit.models.external import fit_external
from liftkit.models.kinds import KINDS
from liftkit.models.training_data import Training
from liftkit.notes import collected_notes
from liftkit.phrases import listed
from liftkit.validation import check_base_rate, check_count, check_level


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
    check_base_rate(base_rate)
    check_level(level)
    check_count("seed", seed, 0, optional=False)
    bin_edges(bins)
    economics = economics_of(cost, value, incrementality, budget, population, has_control=False)
    fit, read_classes, is_binary = _method(model, options, positive, base_rate, level, seed)
    study = read_study(
        data, outcome, features, read_classes, id=id, time=time, folds=folds,
        others=[value] if isinstance(value, str) else [],
        exclude=exclude, categorical=categorical, weight=weight, missing=missing,
    )  # fmt: skip
    event_class, names = 1 if is_binary else _event_class(study.training, positive), study.training.classes.names
    events = study.training.classes.codes == event_class
    study = study.without_leaks(events, seed)
    fitted = fit(study.training)
    beside = {
        "outcome": pl.Series(events.astype(np.int64)),
        **({"value": study.column(value)} if isinstance(value, str) else {}),
    }
    held = study.held_out(folds, seed, fit, -1 if is_binary else event_class, beside)

    judged = held.table, "outcome", "score"
    shared: dict[str, Any] = held.roles | {"base_rate": base_rate}
    with collected_notes() as table_notes:
        table = widened(gains(*judged, bins=bins, level=level, **shared), held.noise_share)
        metrics = _with_auc_within_folds(evaluate(*judged, level=level, **shared), held)
        top = gains(*judged, bins=[0.2], weight=shared["weight"], base_rate=base_rate, customer=None)["capture"][0]
    fitted, earnings, notes = advised(
        fitted, None if is_binary else names[event_class], study, held, economics,
        lambda own: assumed_revenue(*judged, own, DEPTHS, **shared), level, base_rate,
    )  # fmt: skip
    auc, low = metrics.select("auc", "auc_low").row(0)
    finding = (
        f"The top 20% by score hold {top:.0%} of the rows where {study.training.outcome!r} is {names[event_class]!r} "
        f"(AUC {auc:.3f}).{' That is not clearly better than chance.' if low is None or low <= 0.5 else ''}"
    )
    notes = list(dict.fromkeys(notes + table_notes))
    return Campaign(fitted, held.scores, table, metrics, earnings, notes, finding, study.list_id)


def _with_auc_within_folds(metrics: pl.DataFrame, held: HeldOut) -> pl.DataFrame:
    """Each fold's model has a level of its own, so only rows of one fold are ranked against each other."""
    folds = evaluate(held.table, "outcome", "score", by="fold", weight=held.roles["weight"], customer=None)
    pooled, folds = metrics["auc"][0], folds.drop_nulls("auc")
    auc = float(np.average(folds["auc"], weights=folds["events"])) if folds.height else pooled
    reach = pl.max_horizontal(pooled - pl.col("auc_low"), pl.col("auc_high") - pooled) * auc_widening(held.noise_share)
    return metrics.with_columns(
        auc=auc, auc_low=(auc - reach).clip(0), auc_high=(auc + reach).clip(0, 1), gini=2 * auc - 1
    )


def _method(
    model: Any, options: dict[str, Any], positive: object, base_rate: float | None, level: float, seed: int
) -> tuple[Callable[[Training], Model], Callable[[ValueCounts], Classes], bool]:
    """How to fit, how to read the outcome, and whether that is as yes or no."""

    def yes_or_no(column: ValueCounts) -> Classes:
        return binary_outcome(column, positive).as_classes()

    if isinstance(model, partial):
        model, options = model.func, model.keywords | options
    name = next(
        (name for name, kind in KINDS.items() if model is kind.function), "logistic" if model is None else model
    )
    if hasattr(model, "fit") and hasattr(model, "get_params"):
        if options:
            raise DataError(f"{next(iter(options))} is not an option of target. Set it on the classifier.")
        model = model() if isinstance(model, type) else model
        return partial(fit_external, model, base_rate=base_rate, seed=seed), yes_or_no, True
    if not isinstance(name, str) or name not in KINDS:
        raise DataError(f"model must be one of {listed(KINDS)}, or a scikit-learn classifier; got {str(model)[:40]!r}.")
    kind = KINDS[name]
    options = {
        "seed": seed,
        **({} if name == "svm" else {"level": level}),
        **({} if base_rate is None else {"base_rate": base_rate}),
        **options,
    }
    if name == "ordinal" and "order" not in options:
        raise DataError("An ordinal model needs order: every class, from the lowest up.")
    read_classes = yes_or_no if kind.model.is_binary else partial(class_outcome, order=options.get("order"))
    return lambda training: kind.fit(training, training.outcome, **options), read_classes, kind.model.is_binary


def _event_class(training: Training, positive: object) -> int:
    names = training.classes.names
    place = find_classes([True if positive is None else positive], names)[0]
    if place is None:
        raise DataError(
            f"{training.outcome!r} holds {listed(names)}. Name the class to target, as in positive={names[-1]!r}."
        )
    return place
