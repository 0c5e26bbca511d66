"""`target`: from a table to a model and an honest account of it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.leaks import leak_notes
from liftkit.campaign.results import Campaign, earnings_of, economics_of, profit_sentence
from liftkit.campaign.study import read_study
from liftkit.data.sources.opening import Data
from liftkit.data.table import Names, frame_table
from liftkit.data.values.outcomes import Classes, binary_outcome, class_outcome, find_classes
from liftkit.data.values.tallies import Tally
from liftkit.errors import DataError, collected_notes, listed
from liftkit.evaluation.depths import marks_of
from liftkit.evaluation.gains import gains
from liftkit.evaluation.metrics import evaluate
from liftkit.models.external import fit_external
from liftkit.models.kinds import KINDS
from liftkit.models.model import Model
from liftkit.models.training import Training
from liftkit.stats.checks import check_base_rate, check_count, check_level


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
    `cost`, `value` and `incrementality` add `profit`. Read the `notes`, which name features that look like leaks.

        campaign = lk.target(customers, "responded", id="customer_id", cost=0.6, value=12, incrementality=0.5)
        campaign.gains
        campaign.select(prospects, salt="2025-spring")
    """
    check_base_rate(base_rate)
    check_level(level)
    check_count("seed", seed, 0, optional=False)
    marks_of(bins)
    economics = economics_of(cost, value, incrementality, budget, has_control=False)
    fit, read_classes = _method(model, options, positive, base_rate, level, seed)
    study = read_study(
        data, outcome, features, read_classes, id=id, time=time, folds=folds,
        others=[value] if isinstance(value, str) else [],
        exclude=exclude, categorical=categorical, weight=weight, missing=missing,
    )  # fmt: skip
    training, hashes = study.training, study.training.hashes(seed)
    event_class = _event_class(training, positive)
    events = training.classes.codes == event_class
    fitted = fit(training)
    beside = {
        "outcome": pl.Series(events.astype(np.int64)),
        **({"value": study.column(value)} if isinstance(value, str) else {}),
    }
    scores, how = study.held_out(folds, seed, fit, -1 if fitted.is_binary else event_class, beside)

    judged = frame_table(scores, "the held-out scores", study.table.spelling), "outcome", "score"
    shared: dict[str, Any] = {"weight": None if weight is None else "weight", "base_rate": base_rate, "level": level}
    with collected_notes() as table_notes:
        table, metrics = gains(*judged, bins=bins, **shared), evaluate(*judged, **shared)
        earnings = earnings_of(economics, judged[0], population=study.population(), **shared)
        top = gains(*judged, bins=[0.2], **shared)["capture"][0]
    headline = (
        f"The top 20% by score hold {top:.0%} of the rows where {training.outcome!r} is "
        f"{training.classes.names[event_class]!r} (AUC {metrics['auc'][0]:.3f}).{profit_sentence(earnings)}"
    )
    leaks = leak_notes(training, events, hashes)
    fitted.notes.extend(leaks)  # so that they stay with a saved model
    notes = [*leaks, how, *study.notes, *fitted.notes, *table_notes]
    return Campaign(
        fitted,
        scores,
        table,
        metrics,
        earnings,
        list(dict.fromkeys(notes)),
        headline,
        study.customer,
        economics,
        event_class,
    )


def _method(
    model: Any, options: dict[str, Any], positive: object, base_rate: float | None, level: float, seed: int
) -> tuple[Callable[[Training], Model], Callable[[Tally], Classes]]:
    """How to fit, and how to read the outcome."""

    def yes_or_no(column: Tally) -> Classes:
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
        return partial(fit_external, model, base_rate=base_rate, seed=seed), yes_or_no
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
    return lambda training: kind.fit(training, training.outcome, **options), read_classes


def _event_class(training: Training, positive: object) -> int:
    names = training.classes.names
    place = find_classes([True if positive is None else positive], names)[0] if names[0] != f"not {names[1]}" else 1
    if place is None:
        raise DataError(
            f"{training.outcome!r} holds {listed(names)}. Name the class to target, as in positive={names[-1]!r}."
        )
    return place
