"""`feature_tests`: likelihood-ratio tests, which fit the model again without each feature."""

import math
from dataclasses import replace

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
from liftkit.models.glm.base import Glm
from liftkit.models.glm.design_matrix import Levels, Number, matrix_of
from liftkit.models.glm.firth import firth_objective
from liftkit.models.glm.problem import FitOptions, Problem
from liftkit.models.glm.solve import Fit, blas_for, solve
from liftkit.models.training_data import TrainingData, TrainingParts
from liftkit.notes import note, warn
from liftkit.phrases import listed
from liftkit.stats.intervals import chi_square_p
from liftkit.stats.optimize.newton import Derivatives, newton_with_bfgs_fallback


def likelihood_ratio_tests(model: Glm, data: Data) -> pl.DataFrame:
    rows, weights = _training_rows(model, data).rescale_weights()
    training = rows.in_memory()
    encoded, surprises = model.encoder.read(training.columns)
    if surprises:
        raise _other_rows()
    in_memory = InMemory(EncodedRows(encoded, training.classes.codes, training.weights))
    matrix = matrix_of(model.encoder, in_memory, model.family.classes)
    blocks = matrix.blocks

    def refit_with(some: list[Number | Levels]) -> tuple[Problem, Fit]:
        problem = Problem(replace(matrix, blocks=some), model.family, FitOptions(firth=model.refit.firth))
        with blas_for(problem):
            return problem, solve(problem)

    problem, full = refit_with(blocks)
    if not math.isclose(full.log_likelihood * weights.design_effect, model.summary.log_likelihood or 0, rel_tol=1e-6):
        raise _other_rows()
    features = {term.feature: term for term in reversed(model.encoder.terms)}
    names, degrees, drops = list(dict.fromkeys(term.feature for term in model.encoder.terms)), [], []
    for name in names:
        kept = [block for block in blocks if not _goes_with(block.term, features[name])]
        if any(levels not in kept for levels in problem.wide):
            freed, drop = None, math.nan
        elif model.refit.firth:
            freed, drop = _firth_drop(problem, full, kept)
        else:
            smaller, fit = refit_with(kept)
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
    if priors := list(dict.fromkeys(block.term.feature for block in [*full.separating, *problem.wide])):
        text = f"The effects of {listed(priors)} are held back by a prior, so these tests are approximate."
        warn([note("approximate_tests", text, columns=priors)])
    return pl.DataFrame(columns, nan_to_null=True)


def _goes_with(term: Term, dropped: Term) -> bool:
    """Whether `term` is dropped with `dropped`. Dropping a plain column also drops its interactions and its spline."""
    if len(dropped.columns) > 1 or dropped.columns[0] not in term.columns:
        return term.feature == dropped.feature
    return term.feature == dropped.feature or len(term.columns) > 1 or dropped.feature == dropped.columns[0]


def _firth_drop(problem: Problem, full: Fit, kept: list[Number | Levels]) -> tuple[int, float]:
    """Hold the feature at zero under the full model's penalty. With separate penalties, the fits would not compare."""
    assert full.optimum
    is_kept = np.zeros(problem.design.column_count, bool)
    for columns in (slice(1), *(problem.design.columns[block] for block in kept)):
        is_kept[columns] = True
    parameters, expand = full.objective.likelihood.parameters, firth_objective(full.objective)
    free = np.flatnonzero(is_kept[parameters.columns])

    def restricted(values: Floats) -> Derivatives:
        point = np.zeros(len(parameters))
        point[free] = values
        whole = expand(point)
        return Derivatives(whole.value, whole.gradient[free], whole.information[np.ix_(free, free)])

    optimum = newton_with_bfgs_fallback(restricted, problem.null_point(parameters)[free])
    return len(parameters) - len(free), (full.optimum.derivatives.value - optimum.derivatives.value) * problem.unit


def _training_rows(model: Glm, data: Data) -> TrainingParts:
    refit = model.refit
    names = [model.outcome, *as_names(refit.weight), *model.columns]
    dataset = Dataset(open_table(data, names), names, may_stream=False)
    outcome, known = dataset.value_counts_of(model.outcome), model.classes
    classes = binary_outcome(outcome, known[1]).as_classes() if model.is_binary else class_outcome(outcome, known)
    columns = only_part(dataset.map(model.encoder.parser(dataset)))
    weights = only_part(dataset.map(dataset.weights(refit.weight)))
    training = TrainingData(model.outcome, refit.weight, refit.missing, [], columns, classes, weights, [])
    return TrainingParts.of(training).drop_unusable()


def _other_rows() -> DataError:
    return DataError("These are not the rows that the model was fitted on, and the tests need those. Pass that table.")
