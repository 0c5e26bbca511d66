"""Fitting an encoder to training rows: means, levels, reference levels, spline knots and the names of terms."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from liftkit.columns.infer import CategoryColumn
from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.engine.parallel import run_all
from liftkit.engine.partitions import Partitioned
from liftkit.errors import LimitError
from liftkit.limits import MAX_COEFFICIENTS, MAX_SLOPES
from liftkit.models.features.columns import CategoryInput, EncodedColumns, Input, NumberInput, fit_input, totals_of
from liftkit.models.features.encoder import Encoder
from liftkit.models.features.formula import Factor, Formula
from liftkit.models.features.terms import Term, basis_of, cells_of, place_knots
from liftkit.models.training_data import TrainingData, TrainingParts
from liftkit.notes import note
from liftkit.phrases import counted
from liftkit.stats.folds import Folds
from liftkit.stats.quantiles import Weighted


@dataclass(frozen=True)
class EncodedRows:
    """One partition of the training rows, encoded."""

    columns: EncodedColumns
    classes: Ints
    weights: Floats | None
    cv_folds: Folds | None = None


RowEncoder = Callable[[TrainingData], EncodedRows]


def fit_encoder(training: TrainingParts) -> tuple[Encoder, RowEncoder, Partitioned[EncodedRows], list[str]]:
    """Return the encoder, a function that encodes a partition, the encoded partitions, and notes."""
    columns, formulas = training.metadata.columns, training.metadata.formulas
    sizes = [len(each.labels.values) if isinstance(each, CategoryColumn) else 0 for each in columns]
    totals = training.parts.reduce(
        lambda part: run_all(
            lambda place: totals_of(part.columns[place], part.weights, sizes[place]), range(len(sizes))
        )
    )
    fitted = {each.input.name: each for each in map(fit_input, columns, totals)}
    inputs, readers = {name: each.input for name, each in fitted.items()}, [each.read for each in fitted.values()]

    def encode(part: TrainingData) -> EncodedRows:
        encoded = run_all(lambda place: readers[place](part.columns[place]), range(len(readers)))
        return EncodedRows(dict(zip(inputs, encoded, strict=True)), part.classes.codes, part.weights, part.cv_folds)

    encoded = training.parts.map(encode)
    builder = _TermBuilder(
        inputs, encoded, {each.columns[0]: each.factors[0] for each in formulas if len(each.factors) == 1}
    )
    plans = [plan for formula in formulas for plan in builder.plans(formula)]
    # A lone category's sums are the weights of its levels, which are already known.
    known = {plan: fitted[plan.formula.columns[0]].weights for plan in plans if len(plan.formula.factors) == 1}
    sums = {plan: weights[None] for plan, weights in known.items() if weights is not None}
    if unknown := [plan for plan in plans if plan not in sums and not plan.is_plain]:
        sums |= zip(unknown, encoded.reduce(lambda part: run_all(lambda plan: plan.sums(part), unknown)), strict=True)
    terms = [builder.term(plan, sums.get(plan)) for plan in plans]
    nulls = {name: each.nulls for name, each in fitted.items()}
    return Encoder(list(inputs.values()), terms), encode, encoded, builder.notes(terms, nulls)


@dataclass(frozen=True, eq=False)
class _TermPlan:
    """A term whose shares and means are not yet known."""

    formula: Formula
    numbers: list[str]
    knots: list[float]
    categories: list[Factor]
    shape: tuple[int, ...]

    @property
    def is_plain(self) -> bool:
        return len(self.formula.factors) == 1 and bool(self.numbers) and not self.knots

    def sums(self, rows: EncodedRows) -> Floats:
        """For each cell, the total weight and then the weighted sum of each basis function."""
        values = {name: rows.columns[name].values.astype(np.float64, copy=False) for name in self.numbers}
        with np.errstate(over="ignore", invalid="ignore"):
            basis = basis_of(self.numbers, self.knots, values)
            basis = basis if rows.weights is None else [x * rows.weights for x in basis]
            if not self.categories:
                weight = len(rows.classes) if rows.weights is None else rows.weights.sum()
                return np.array([weight, *(x.sum() for x in basis)])[:, None]
        cells = cells_of([rows.columns[each.column].codes for each in self.categories], self.shape)
        return np.array([np.bincount(cells, x, math.prod(self.shape)) for x in (rows.weights, *basis)], np.float64)


class _TermBuilder:
    def __init__(self, inputs: dict[str, Input], encoded: Partitioned[EncodedRows], alone: dict[str, Factor]) -> None:
        self.inputs, self.encoded, self.alone = inputs, encoded, alone

    def plans(self, formula: Formula) -> list[_TermPlan]:
        numbers = [each for each in formula.factors if isinstance(self.inputs[each.column], NumberInput)]
        categories = [each for each in formula.factors if each not in numbers]
        if any(each.spline_terms for each in categories):
            raise formula.error("needs a number for its spline, and gets a category. Take spline() off.")
        if len(set(categories)) < len(categories):
            raise formula.error("joins a category with itself. Name it alone.")
        plans = [self._plan(formula, sorted(numbers, key=lambda each: -each.spline_terms), categories)]
        if len(formula.factors) == 1 and numbers and self.inputs[numbers[0].column].cells:
            plans.append(self._plan(formula, [], [Factor(numbers[0].column)]))
        return plans

    def _plan(self, formula: Formula, numbers: list[Factor], categories: list[Factor]) -> _TermPlan:
        knots = self._knots(numbers[0]) if numbers and numbers[0].spline_terms else []
        shape = tuple(len(self.inputs[each.column].cells) + 1 for each in categories)
        _check_size(formula, math.prod(size - 1 for size in shape), bool(numbers), max(len(knots) - 1, 1))
        return _TermPlan(formula, [each.column for each in numbers], knots, categories, shape)

    def term(self, plan: _TermPlan, sums: Floats | None) -> Term:
        formula, categories, only = plan.formula, plan.categories, self.inputs[plan.formula.columns[0]]
        if sums is None:
            assert isinstance(only, NumberInput)
            return Term(str(formula), plan.numbers, [], [], np.ones(()), [0], [str(formula)], np.array([only.mean]))
        shares = (sums[0] / sums[0].sum()).reshape(plan.shape)
        estimated_cells = np.flatnonzero(self._is_estimated(formula, categories, shares)).tolist()
        means = (sums[1:] if plan.numbers else sums)[:, estimated_cells].ravel() / sums[0].sum()
        if not np.isfinite(means).all():
            raise formula.error("is too large to compute. Rescale its columns.")
        terms = self._coefficient_names(formula, categories, estimated_cells, plan.shape, len(sums) - 1)
        names = [each.column for each in categories]
        return Term(str(formula), plan.numbers, plan.knots, names, shares, estimated_cells, terms, means)

    def _knots(self, factor: Factor) -> list[float]:
        def present(part: EncodedRows) -> Weighted:
            column = part.columns[factor.column]
            rows = column.codes == 0 if len(column.codes) else slice(None)
            return column.values[rows], None if part.weights is None else part.weights[rows]

        return place_knots(self.encoded.map(present), factor.spline_terms)

    def _is_estimated(self, formula: Formula, categories: list[Factor], shares: Floats) -> Flags:
        """Which cells get a coefficient. As in R, `a:b` skips the first level of `a` if `b` is also a feature."""
        is_estimated = shares > 0
        for axis, category in enumerate(categories):
            others = [each for each in formula.factors if each.column != category.column]
            if all(self._stands_alone(each) for each in others):
                np.moveaxis(is_estimated, axis, 0)[0] = False
        if len(categories) == 2 and not any(map(self._stands_alone, categories)):
            is_estimated.flat[np.argmax(is_estimated)] = False
        return is_estimated

    def _stands_alone(self, factor: Factor) -> bool:
        return factor.column in self.alone and factor.spline_terms in (0, self.alone[factor.column].spline_terms)

    def _coefficient_names(
        self, formula: Formula, categories: list[Factor], cells: list[int], shape: tuple[int, ...], functions: int
    ) -> list[str]:
        places = np.unravel_index(np.array(cells, int), shape) if shape else ()
        levels = {}
        for factor, codes in zip(categories, places, strict=True):
            names = self.inputs[factor.column].cells
            levels[factor] = [f"{factor.column}={names[code]}" for code in codes.tolist()]
        factors = formula.factors if functions else categories
        terms: list[str] = []
        for function in range(1, max(functions, 1) + 1):
            sides = (
                levels.get(each) or [f"{each}[{function}]" if each.spline_terms else str(each)] * len(cells)
                for each in factors
            )
            terms += map(":".join, zip(*sides, strict=True))
        return terms

    def notes(self, terms: list[Term], nulls: dict[str, int]) -> list[str]:
        notes: list[str] = []
        for name, source in self.inputs.items():
            if source.had_nulls:
                treatment = f"are the level {name}={source.cells[-1]}"
                if isinstance(source, NumberInput):
                    own_term = f" and the term {name}={source.cells[-1]}" if name in self.alone else ""
                    treatment = f"get its mean{own_term}"
                text = f"{name!r} is null in {counted(nulls[name], 'row')}: they {treatment}."
                notes.append(note("nulls_kept", text, columns=[name]))
            if isinstance(source, CategoryInput) and len(source.cells) == 1:
                text = f"{name!r} has one level only, {source.cells[0]!r}, and so no term."
                notes.append(note("one_level", text, columns=[name]))
        lines = (term for term in terms if len(term.columns) == 1 and term.numbers and not term.knots)
        straight = {term.numbers[0] for term in lines if term.feature != term.numbers[0]}
        for name, factor in self.alone.items():
            if factor.spline_terms and name in straight:
                text = f"{name!r} has too few distinct values for a spline, and is a straight line."
                notes.append(note("straight_spline", text, columns=[name]))
        return notes


def _check_size(formula: Formula, cells: int, has_numbers: bool, functions: int) -> None:
    limit, what = (MAX_SLOPES, "slopes") if has_numbers else (MAX_COEFFICIENTS, "levels")
    if cells * functions > limit:
        fault = f"{str(formula)!r} would have {cells * functions:,} {what}, past the limit of {limit:,}."
        raise LimitError(f"{fault} Group rare levels, or leave it out.", columns=formula.columns)
