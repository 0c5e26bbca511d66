"""From training columns and formulas to an encoder."""

import math

import numpy as np

from liftkit.data.kinds import TypedColumn
from liftkit.errors import DataError, LimitError, counted
from liftkit.models.encoding.encoder import Encoder
from liftkit.models.encoding.formulas import Factor, Formula
from liftkit.models.encoding.inputs import MISSING, CategoryInput, Input, NumberInput, Readings, learn, weighted_mean
from liftkit.models.encoding.parts import Part, basis_of, cells_of
from liftkit.models.encoding.splines import place_knots
from liftkit.runtime.arrays import Flags, Floats
from liftkit.runtime.limits import MAX_COEFFICIENTS, MAX_SLOPES
from liftkit.runtime.threads import run_all


def learn_encoder(
    columns: list[TypedColumn], formulas: list[Formula], weights: Floats | None
) -> tuple[Encoder, Readings, list[str]]:
    learned = run_all(lambda column: learn(column, weights), columns)
    inputs = {each.name: each for each, _ in learned}
    readings = {each.name: reading for each, reading in learned}
    alone = {formula.columns[0]: formula.factors[0] for formula in formulas if len(formula.factors) == 1}
    learner = _Learner(inputs, readings, weights, alone)
    parts = [part for each in run_all(learner.parts, formulas) for part in each]
    return Encoder(list(inputs.values()), parts), readings, learner.notes(parts)


class _Learner:
    def __init__(
        self, inputs: dict[str, Input], readings: Readings, weights: Floats | None, alone: dict[str, Factor]
    ) -> None:
        self.inputs, self.readings, self.weights, self.alone = inputs, readings, weights, alone

    def parts(self, formula: Formula) -> list[Part]:
        numbers = [each for each in formula.factors if isinstance(self.inputs[each.column], NumberInput)]
        categories = [each for each in formula.factors if each not in numbers]
        if any(each.spline_terms for each in categories):
            raise DataError(f"{str(formula)!r} needs a number for its spline, and gets a category. Take spline() off.")
        if len(set(categories)) < len(categories):
            raise DataError(f"{str(formula)!r} joins a category with itself. Name it alone.")
        parts = [self._part(formula, sorted(numbers, key=lambda each: -each.spline_terms), categories)]
        if len(formula.factors) == 1 and numbers and self.inputs[numbers[0].column].cells:
            parts.append(self._part(formula, [], [Factor(numbers[0].column)]))
        return parts

    def _part(self, formula: Formula, numbers: list[Factor], categories: list[Factor]) -> Part:
        number_names, category_names = ([each.column for each in group] for group in (numbers, categories))
        knots = self._knots(numbers[0]) if numbers and numbers[0].spline_terms else []
        shape = tuple(len(self.inputs[name].cells) + 1 for name in category_names)
        _check_size(formula, math.prod(size - 1 for size in shape), bool(numbers), max(len(knots) - 1, 1))
        only = self.inputs[formula.columns[0]]
        if isinstance(only, NumberInput) and len(formula.factors) == 1 and numbers and not knots:
            return Part(str(formula), number_names, [], [], np.ones(()), [0], [str(formula)], np.array([only.mean]))

        values = {name: self.readings[name].values.astype(np.float64, copy=False) for name in number_names}
        with np.errstate(over="ignore", invalid="ignore"):
            basis = basis_of(number_names, knots, values)
        if categories:
            cells = cells_of([self.readings[name].codes for name in category_names], shape)
            totals = np.bincount(cells, self.weights, math.prod(shape))
            shares = (totals / totals.sum()).reshape(shape)
            term_cells = np.flatnonzero(self._has_term(formula, categories, shares))
            weighted = [x if self.weights is None else x * self.weights for x in basis]
            sums = [np.bincount(cells, x, len(totals)) for x in weighted] or [totals]
            means = np.concatenate([each[term_cells] for each in sums]) / totals.sum()
        else:
            shares, term_cells = np.ones(()), np.zeros(1, int)
            means = np.array([weighted_mean(x, self.weights) for x in basis])
        if not np.isfinite(means).all():
            raise DataError(f"{str(formula)!r} is too large to compute. Rescale its columns.")
        terms = self._term_names(formula, categories, term_cells.tolist(), shape, len(basis))
        return Part(str(formula), number_names, knots, category_names, shares, term_cells.tolist(), terms, means)

    def _knots(self, factor: Factor) -> list[float]:
        reading = self.readings[factor.column]
        present = reading.codes == 0 if len(reading.codes) else slice(None)
        weights = None if self.weights is None else self.weights[present]
        return place_knots(reading.values[present], weights, factor.spline_terms)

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

    def notes(self, parts: list[Part]) -> list[str]:
        notes = []
        for name, source in self.inputs.items():
            if source.had_nulls:
                nulls = counted(np.count_nonzero(self.readings[name].codes == len(source.cells) - 1), "row")
                treatment = f"are the level {name}={MISSING}"
                if isinstance(source, NumberInput):
                    treatment = "get its mean" + (f" and the term {name}={MISSING}" if name in self.alone else "")
                notes.append(f"{name!r} is null in {nulls}: they {treatment}.")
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
