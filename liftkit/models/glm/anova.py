"""Likelihood-ratio tests: the model fitted again without each feature."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from liftkit.columns.names import as_names
from liftkit.columns.outcomes import binary_outcome, class_outcome
from liftkit.data.dataset import Dataset
from liftkit.engine.arrays import Floats
from liftkit.engine.partitions import InMemory, only_part
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.models.features.fit_encoder import EncodedRows
from liftkit.models.features.terms import Term
from liftkit.models.glm.design_blocks import Levels, Number, matrix_of
from liftkit.models.glm.firth import firth_objective
from liftkit.models.glm.problem import FitOptions, Problem
from liftkit.models.glm.solve import Fit, blas_for, solve
from liftkit.models.training_data import Training, TrainingParts
from liftkit.phrases import listed
from liftkit.stats.intervals import chi_square_p
from liftkit.stats.optimize.newton import Derivatives, newton_with_bfgs_fallback

if TYPE_CHECKING:
    from liftkit.models.glm.results import Regression


@dataclass(frozen=True)
class Refit:
    """What it takes, beyond the encoder, to fit the same model again."""

    weight: str | None
    missing: str
    firth: bool


def likelihood_ratio_tests(model: "Regression", data: Data) -> tuple[pl.DataFrame, list[str]]:
    rows, weights = _training_rows(model, data).effective()
    training = rows.whole()
    readings, surprises = model.encoder.read(training.columns)
    if surprises:
        raise _other_rows()
    matrix = matrix_of(
        model.encoder, InMemory(EncodedRows(readings, training.classes.codes, training.weights)), model.family.classes
    )
    blocks = matrix.blocks

    def fitted(some: list[Number | Levels]) -> tuple[Problem, Fit]:
        problem = Problem(replace(matrix, blocks=some), model.family, FitOptions(firth=model.refit.firth))
        with blas_for(problem):
            return problem, solve(problem)

    problem, full = fitted(blocks)
    if not math.isclose(full.log_likelihood * weights.design_effect, model.summary.log_likelihood or 0, rel_tol=1e-6):
        raise _other_rows()
    features = {part.feature: part for part in reversed(model.encoder.parts)}
    names, degrees, drops = list(dict.fromkeys(part.feature for part in model.encoder.parts)), [], []
    for name in names:
        kept = [block for block in blocks if not _goes_with(block.part, features[name])]
        if any(levels not in kept for levels in problem.wide):
            freed, drop = None, math.nan
        elif model.refit.firth:
            freed, drop = _firth_drop(problem, full, kept)
        else:
            smaller, fit = fitted(kept)
            freed = int(problem.is_estimated.sum() - smaller.is_estimated.sum()) * model.family.predictors
            drop = full.log_likelihood - fit.log_likelihood
        degrees.append(freed)
        drops.append(drop if freed else math.nan)
    chi_square = np.maximum(2 * np.array(drops), 0)
    columns = {
        "feature": pl.Series(names, dtype=pl.String),
        "df": pl.Series(degrees, dtype=pl.Int64),
        "chi_square": chi_square,
        "p_value": chi_square_p(chi_square, np.array(degrees, float)),
    }
    notes = []
    if priors := list(dict.fromkeys(block.part.feature for block in [*full.separating, *problem.wide])):
        notes.append(f"The effects of {listed(priors)} are held back by a prior, so these tests are approximate.")
    return pl.DataFrame(columns, nan_to_null=True), notes


def _goes_with(part: Term, dropped: Term) -> bool:
    """A column takes with it its interactions and, if it is there by itself too, its spline."""
    if len(dropped.columns) > 1 or dropped.columns[0] not in part.columns:
        return part.feature == dropped.feature
    return part.feature == dropped.feature or len(part.columns) > 1 or dropped.feature == dropped.columns[0]


def _firth_drop(problem: Problem, full: Fit, kept: list[Number | Levels]) -> tuple[int, float]:
    """The feature is held at zero under the whole model's penalty, or the two would not compare."""
    assert full.top
    is_kept = np.zeros(problem.design.slot_count, bool)
    for slots in (slice(1), *(problem.design.slots[block] for block in kept)):
        is_kept[slots] = True
    parameters, expand = full.objective.likelihood.parameters, firth_objective(full.objective)
    free = np.flatnonzero(is_kept[parameters.slots])

    def held(values: Floats) -> Derivatives:
        point = np.zeros(len(parameters))
        point[free] = values
        whole = expand(point)
        return Derivatives(whole.value, whole.gradient[free], whole.information[np.ix_(free, free)])

    top = newton_with_bfgs_fallback(held, problem.flat_point(parameters)[free])
    return len(parameters) - len(free), (full.top.expansion.value - top.expansion.value) * problem.unit


def _training_rows(model: "Regression", data: Data) -> TrainingParts:
    refit = model.refit
    names = [model.outcome, *as_names(refit.weight), *model.columns]
    table = open_table(data, names)
    batches = Dataset(table, names, may_stream=False)
    outcome = batches.tally(model.outcome)
    classes = (
        binary_outcome(outcome, model.classes[1]).as_classes()
        if model.is_binary
        else class_outcome(outcome, model.classes)
    )
    columns, weights = (
        only_part(batches.map(model.encoder.typing(batches))),
        only_part(batches.map(batches.weights(refit.weight))),
    )
    training = Training(model.outcome, refit.weight, refit.missing, [], columns, classes, weights, [])
    return TrainingParts.of(training).usable()


def _other_rows() -> DataError:
    return DataError("These are not the rows that the model was fitted on, and the tests need those. Pass that table.")
