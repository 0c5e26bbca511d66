"""From training columns and formulas to an encoder."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from liftkit.columns.infer import CategoryColumn
from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.engine.parallel import run_all
from liftkit.engine.partitions import Partitioned
from liftkit.errors import DataError, LimitError
from liftkit.limits import MAX_COEFFICIENTS, MAX_SLOPES
from liftkit.models.features.columns import MISSING, CategoryInput, EncodedColumns, Input, NumberInput, learn, totals_of
from liftkit.models.features.encoder import Encoder
from liftkit.models.features.formula import Factor, Formula
from liftkit.models.features.terms import Term, basis_of, cells_of, place_knots
from liftkit.models.training_data import Training, TrainingParts
from liftkit.phrases import counted
from liftkit.stats.folds import Folds
from liftkit.stats.quantiles import Weighted


@dataclass(frozen=True)
class EncodedRows:
    """Some training rows, as an encoder reads them."""

    readings: EncodedColumns
    classes: Ints
    weights: Floats | None
    pieces: Folds | None = None


Coder = Callable[[Training], EncodedRows]


def learn_encoder(training: TrainingParts) -> tuple[Encoder, Coder, Partitioned[EncodedRows], list[str]]:
    """Also how to code a part, the parts so coded, and notes."""
    columns, formulas = training.outline.columns, training.outline.formulas
    sizes = [len(each.labels.values) if isinstance(each, CategoryColumn) else 0 for each in columns]
    totals = training.parts.reduce(
        lambda part: run_all(
            lambda place: totals_of(part.columns[place], part.weights, sizes[place]), range(len(sizes))
        )
    )
    learned = {each.input.name: each for each in map(learn, columns, totals)}
    inputs, readers = {name: each.input for name, each in learned.items()}, [each.read for each in learned.values()]

    def code(part: Training) -> EncodedRows:
        readings = run_all(lambda place: readers[place](part.columns[place]), range(len(readers)))
        return EncodedRows(dict(zip(inputs, readings, strict=True)), part.classes.codes, part.weights, part.pieces)

    coded = training.parts.map(code)
    learner = _Learner(inputs, coded, {each.columns[0]: each.factors[0] for each in formulas if len(each.factors) == 1})
    plans = [plan for formula in formulas for plan in learner.plans(formula)]
    sums = {
        plan: learned[plan.formula.columns[0]].weights if len(plan.formula.factors) == 1 else None for plan in plans
    }
    sums = {plan: None if each is None else each[None] for plan, each in sums.items()}
    if unknown := [plan for plan in plans if sums[plan] is None and not plan.is_plain]:
        sums |= zip(unknown, coded.reduce(lambda part: run_all(lambda plan: plan.sums(part), unknown)), strict=True)
    parts = [learner.part(plan, sums[plan]) for plan in plans]
    nulls = {name: each.nulls for name, each in learned.items()}
    return Encoder(list(inputs.values()), parts), code, coded, learner.notes(parts, nulls)


@dataclass(frozen=True, eq=False)
class _Plan:
    """A part, before its shares and means are known."""

    formula: Formula
    numbers: list[str]
    knots: list[float]
    categories: list[Factor]
    shape: tuple[int, ...]

    @property
    def is_plain(self) -> bool:
        return len(self.formula.factors) == 1 and bool(self.numbers) and not self.knots

    def sums(self, rows: EncodedRows) -> Floats:
        """By cell: the weight, and then the weighted sum of each function."""
        values = {name: rows.readings[name].values.astype(np.float64, copy=False) for name in self.numbers}
        with np.errstate(over="ignore", invalid="ignore"):
            basis = [
                x if rows.weights is None else x * rows.weights for x in basis_of(self.numbers, self.knots, values)
            ]
            if not self.categories:
                weight = len(rows.classes) if rows.weights is None else rows.weights.sum()
                return np.array([weight, *(x.sum() for x in basis)])[:, None]
        cells = cells_of([rows.readings[each.column].codes for each in self.categories], self.shape)
        return np.array([np.bincount(cells, x, math.prod(self.shape)) for x in (rows.weights, *basis)], np.float64)


class _Learner:
    def __init__(self, inputs: dict[str, Input], coded: Partitioned[EncodedRows], alone: dict[str, Factor]) -> None:
        self.inputs, self.coded, self.alone = inputs, coded, alone

    def plans(self, formula: Formula) -> list[_Plan]:
        numbers = [each for each in formula.factors if isinstance(self.inputs[each.column], NumberInput)]
        categories = [each for each in formula.factors if each not in numbers]
        if any(each.spline_terms for each in categories):
            raise DataError(f"{str(formula)!r} needs a number for its spline, and gets a category. Take spline() off.")
        if len(set(categories)) < len(categories):
            raise DataError(f"{str(formula)!r} joins a category with itself. Name it alone.")
        plans = [self._plan(formula, sorted(numbers, key=lambda each: -each.spline_terms), categories)]
        if len(formula.factors) == 1 and numbers and self.inputs[numbers[0].column].cells:
            plans.append(self._plan(formula, [], [Factor(numbers[0].column)]))
        return plans

    def _plan(self, formula: Formula, numbers: list[Factor], categories: list[Factor]) -> _Plan:
        knots = self._knots(numbers[0]) if numbers and numbers[0].spline_terms else []
        shape = tuple(len(self.inputs[each.column].cells) + 1 for each in categories)
        _check_size(formula, math.prod(size - 1 for size in shape), bool(numbers), max(len(knots) - 1, 1))
        return _Plan(formula, [each.column for each in numbers], knots, categories, shape)

    def part(self, plan: _Plan, sums: Floats | None) -> Term:
        formula, categories, only = plan.formula, plan.categories, self.inputs[plan.formula.columns[0]]
        if sums is None:
            assert isinstance(only, NumberInput)
            return Term(str(formula), plan.numbers, [], [], np.ones(()), [0], [str(formula)], np.array([only.mean]))
        shares = (sums[0] / sums[0].sum()).reshape(plan.shape)
        term_cells = np.flatnonzero(self._has_term(formula, categories, shares)).tolist()
        means = (sums[1:] if plan.numbers else sums)[:, term_cells].ravel() / sums[0].sum()
        if not np.isfinite(means).all():
            raise DataError(f"{str(formula)!r} is too large to compute. Rescale its columns.")
        terms = self._term_names(formula, categories, term_cells, plan.shape, len(sums) - 1)
        names = [each.column for each in categories]
        return Term(str(formula), plan.numbers, plan.knots, names, shares, term_cells, terms, means)

    def _knots(self, factor: Factor) -> list[float]:
        def present(part: EncodedRows) -> Weighted:
            reading = part.readings[factor.column]
            rows = reading.codes == 0 if len(reading.codes) else slice(None)
            return reading.values[rows], None if part.weights is None else part.weights[rows]

        return place_knots(self.coded.map(present), factor.spline_terms)

    def _has_term(self, formula: Formula, categories: list[Factor], shares: Floats) -> Flags:
        """As in R: in `a:b`, a's first level has no terms if b is a feature by itself, since b's stand for it."""
        has_term = shares > 0
        for axis, category in enumerate(categories):
            others = [each for each in formula.factors if each.column != category.column]
            if all(self._stands_alone(each) for each in others):
                np.moveaxis(has_term, axis, 0)[0] = False
        if len(categories) == 2 and not any(map(self._stands_alone, categories)):
            has_term.flat[np.argmax(has_term)] = False
        return has_term

    def _stands_alone(self, factor: Factor) -> bool:
        return factor.column in self.alone and factor.spline_terms in (0, self.alone[factor.column].spline_terms)

    def _term_names(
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

    def notes(self, parts: list[Term], nulls: dict[str, int]) -> list[str]:
        notes = []
        for name, source in self.inputs.items():
            if source.had_nulls:
                treatment = f"are the level {name}={source.cells[-1]}"
                if isinstance(source, NumberInput):
                    treatment = "get its mean" + (f" and the term {name}={MISSING}" if name in self.alone else "")
                notes.append(f"{name!r} is null in {counted(nulls[name], 'row')}: they {treatment}.")
            if isinstance(source, CategoryInput) and len(source.cells) == 1:
                notes.append(f"{name!r} has one level only, {source.cells[0]!r}, and so no term.")
        straight = {
            part.numbers[0]
            for part in parts
            if len(part.columns) == 1 and part.numbers and not part.knots and part.feature != part.numbers[0]
        }
        return notes + [
            f"{name!r} has too few distinct values for a spline, and is a straight line."
            for name, factor in self.alone.items()
            if factor.spline_terms and name in straight
        ]


def _check_size(formula: Formula, cells: int, has_numbers: bool, functions: int) -> None:
    limit, what = (MAX_SLOPES, "slopes") if has_numbers else (MAX_COEFFICIENTS, "levels")
    if cells * functions > limit:
        raise LimitError(
            f"{str(formula)!r} would have {cells * functions:,} {what}, past the limit of {limit:,}. "
            "Group rare levels, or leave it out."
        )
