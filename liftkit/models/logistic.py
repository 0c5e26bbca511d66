"""`logistic`: from a table to a fitted model."""

import math
from collections.abc import Sequence

import numpy as np

from liftkit.data.columns import row_weights
from liftkit.data.outcomes import binary_outcome
from liftkit.data.sources import Data, open_table
from liftkit.data.table import Table, as_names
from liftkit.errors import DataError, counted, listed
from liftkit.models import fitting, separation
from liftkit.models.columns import CategoryColumn, LeftOut, NumberColumn, read_column
from liftkit.models.design import Design
from liftkit.models.encoding import encode, nulls_of
from liftkit.models.features import Feature
from liftkit.models.model import Coefficient, LogisticModel, Summary
from liftkit.runtime import progress
from liftkit.runtime.arrays import Flags, Floats
from liftkit.runtime.threads import run_all
from liftkit.stats.checks import check_base_rate, check_choice, check_level


def logistic(
    data: Data,
    outcome: str,
    features: str | Sequence[str] | None = None,
    *,
    exclude: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    positive: object = None,
    weight: str | None = None,
    missing: str = "keep",
    base_rate: float | None = None,
    level: float = 0.95,
) -> LogisticModel:
    """Who is likely to respond? The unpenalised maximum-likelihood fit, equal to R's `glm`.

    `features=None` takes every other column except identifiers and `exclude`. Text is a category, and so is
    any column in `categorical`. With `missing="keep"` a null gets a term of its own; `"drop"` leaves its
    row out. If events were oversampled, `base_rate` is the population's true rate. Read the model's `notes`.

        model = lk.logistic("customers.csv", "responded", ["age", "region"])
        model.terms
        model.predict(prospects)
    """
    check_choice("missing", missing, ("keep", "drop"))
    check_base_rate(base_rate)
    check_level(level)
    table = open_table(data, [outcome, *as_names(features), *as_names(weight), *as_names(exclude)])
    roles = [table.resolve(name) for name in [outcome, *as_names(weight)]]
    names = _feature_names(table, features, roles, as_names(exclude))
    categories = {table.resolve(name) for name in as_names(categorical)}
    if unused := sorted(categories - set(names)):
        raise DataError(f"categorical= names {listed(unused)}, which is not among the features. Add or remove it.")

    frame = table.read([*roles, *names])
    progress.begin("Encoding features")
    target = binary_outcome(frame.get_column(roles[0]), positive)
    weights = None if weight is None else row_weights(frame.get_column(roles[1]), table.spelling)
    found = run_all(
        lambda name: read_column(
            frame.get_column(name), table.spelling, categorical=name in categories, optional=features is None
        ),
        names,
    )
    columns = [column for column in found if not isinstance(column, LeftOut)]
    kept, row_notes = _rows_to_fit(columns, weights, missing, frame.height)

    events = target.events
    if kept is not None:
        events, weights = events[kept], None if weights is None else weights[kept]
        if events.all() or not events.any():
            raise DataError(
                f"The outcome {outcome!r} has fewer than two classes in the rows left. {' '.join(row_notes)}"
            )
    design = Design(run_all(lambda column: encode(column, kept, weights), columns), events, weights)

    notes = [f"The model gives the probability that {roles[0]!r} is {target.positive!r}.", *target.notes]
    notes += [f"{column.name!r} is left out: {column.reason}." for column in found if isinstance(column, LeftOut)]
    notes += [note for column in columns for note in column.notes]
    notes += row_notes + [note for feature in design.features for note in feature.notes]
    return _model(design, fitting.fit(design), roles[0], target.positive, base_rate, level, notes)


def _feature_names(
    table: Table, features: str | Sequence[str] | None, roles: list[str], exclude: list[str]
) -> list[str]:
    left_out = {table.resolve(name) for name in exclude}
    if features is None:
        return [name for name in table.columns if name not in left_out and name not in roles]
    names = list(dict.fromkeys(table.resolve(name) for name in as_names(features)))
    if roles[0] in names:
        raise DataError(f"{roles[0]!r} is the outcome, so it cannot also be a feature. Take it out of features.")
    return [name for name in names if name not in left_out]


def _rows_to_fit(
    columns: list[NumberColumn | CategoryColumn], weights: Floats | None, missing: str, rows: int
) -> tuple[Flags | None, list[str]]:
    """Which rows count, or None for all."""
    kept, notes = np.ones(rows, bool), []
    if missing == "drop":
        with_nulls = []
        for column in columns:
            if (nulls := nulls_of(column)).any():
                kept &= ~nulls
                with_nulls.append(column.name)
        if with_nulls:
            notes.append(
                f"{counted(rows - np.count_nonzero(kept), 'row')} left out for a null in {listed(with_nulls)}."
            )
    if weights is not None and not weights.all():
        kept &= weights > 0
        notes.append(f"{counted(rows - np.count_nonzero(weights), 'row')} left out for a weight of zero.")
    return (kept if notes else None), notes


def _model(
    design: Design,
    fit: fitting.Fit,
    outcome: str,
    positive: str,
    base_rate: float | None,
    level: float,
    notes: list[str],
) -> LogisticModel:
    """Take the fit from design units back to the columns' own."""
    summary = _summary(design, fit)
    values = design.spread(fit.coefficients, fit.slots)
    if base_rate is not None:
        shift = fitting.logit(base_rate) - fitting.logit(summary.events / summary.n)
        values[0] += shift
        notes.append(f"The intercept is shifted by {shift:.4g}, to a base rate of {base_rate:g}.")

    units, at_zero, at_mean = np.ones(design.slot_count), np.zeros(design.slot_count), np.zeros(design.slot_count)
    at_zero[0] = at_mean[0] = 1
    for name, number in design.numbers.items():
        slot = design.number_slot[name]
        units[slot] = number.scale
        at_zero[slot], at_mean[slot] = -number.centre / number.scale, (number.mean - number.centre) / number.scale
    estimates = values / units
    errors = design.spread(np.sqrt(np.diag(fit.covariance)), fit.slots) / units
    estimates[0] = values @ at_zero
    errors[0] = math.sqrt(at_zero[fit.slots] @ fit.covariance @ at_zero[fit.slots])

    fitted = set(fit.slots.tolist())
    coefficients = [
        Coefficient(name, float(estimates[slot]), float(errors[slot]))
        if slot in fitted
        else Coefficient(name, None, None)
        for name, slot in zip(design.term_names, design.term_slots, strict=True)
    ]
    features: list[Feature] = [
        feature.fitted(
            float(estimates[design.number_slot[feature.name]]) if feature.number else 0.0,
            estimates[design.level_slots.get(feature.name, slice(0))],
        )
        for feature in design.features
    ]
    notes += _fit_notes(design, fit, [each.term for each in coefficients if each.estimate is None])
    return LogisticModel(outcome, positive, float(values @ at_mean), features, coefficients, summary, level, notes)


def _summary(design: Design, fit: fitting.Fit) -> Summary:
    n: float = len(design.events)
    events: float = int(np.count_nonzero(design.events))
    if design.weights is not None:
        n, events = float(design.weights.sum()), float(design.weights[design.events].sum())
    null_log_likelihood = events * math.log(events / n) + (n - events) * math.log1p(-events / n)
    return Summary(
        n=n,
        events=events,
        log_likelihood=fit.log_likelihood,
        aic=2 * len(fit.slots) - 2 * fit.log_likelihood,
        bic=math.log(n) * len(fit.slots) - 2 * fit.log_likelihood,
        pseudo_r2=1 - fit.log_likelihood / null_log_likelihood,
        iterations=fit.iterations,
    )


def _fit_notes(design: Design, fit: fitting.Fit, aliased: list[str]) -> list[str]:
    notes = [
        f"{name!r} has one level only, {levels.names[0]!r}, and so no term."
        for name, levels in design.levels.items()
        if len(levels.names) == 1 and name not in design.numbers
    ]
    if aliased:
        notes.append(f"Aliased (constant, or determined by earlier terms), so not estimated: {listed(aliased, 20)}.")
    for block, levels in fit.separating.items():
        cause = f"every row has the same outcome at {listed(levels)}" if levels else "it predicts some rows perfectly"
        notes.append(
            f"Separation in {separation.block_name(design, block)!r}: {cause}. A weak prior keeps its effects finite; "
            "their intervals and p-values are approximate."
        )
    return notes
