"""`Problem`: a regression ready to solve. It finds aliased terms and wide categories, and chooses the solver."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from liftkit.engine import progress
from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.engine.partitions import InMemory, only_part
from liftkit.errors import DataError, LimitError
from liftkit.limits import MAX_COEFFICIENTS, MAX_HESSIAN
from liftkit.messages import Option
from liftkit.models.glm import separation
from liftkit.models.glm.design_matrix import BatchParts, Design, DesignBatch, Levels, Matrix, Number
from liftkit.models.glm.families import Family, Multinomial, TwoArms
from liftkit.models.glm.likelihood import Likelihood, Parameters, sum_batches, symmetric
from liftkit.models.glm.penalties import Objective, Penalty
from liftkit.stats.optimize.newton import Derivatives, independent_columns
from liftkit.validation import check_amount, check_choice, check_count, check_level

Strength: TypeAlias = float | Literal["cv"]

SAMPLE_EVERY = 16
_SAMPLE_FROM = 100_000

_WIDE_LEVELS = 1000
_NEWTON_WITH_WIDE = 2000  # with more coefficients than this, L-BFGS is much faster

# A number is aliased when the earlier terms explain all but this share of its sum of squares;
# a level, when they explain all but this fraction of one row.
_ALIASED_SHARE = 1e-11
_ALIASED_ROWS = 1e-5


@dataclass(frozen=True)
class FitOptions:
    l1: Strength = 0
    l2: Strength = 0
    firth: bool = False
    solver: str = "auto"
    seed: int = 0
    level: float = 0.95

    def __post_init__(self) -> None:
        for name, strength in (("l1", self.l1), ("l2", self.l2)):
            if not (isinstance(strength, str) and strength == "cv"):
                check_amount(name, strength, "'cv', or the penalty's strength")
        check_choice("solver", self.solver, ("auto", "newton", "gradient", "sgd"))
        check_choice("firth", self.firth, (False, True))
        check_count("seed", self.seed, 0, optional=False)
        check_level(self.level)
        if self.firth and (self.is_penalised or self.solver not in ("auto", "newton")):
            fault = Option("firth") + " is a penalty of its own, solved by Newton's method. Leave out "
            raise DataError(fault, Option("l1"), ", ", Option("l2"), " and ", Option("solver"), ".")

    @property
    def is_penalised(self) -> bool:
        return bool(self.l1 or self.l2)


class Problem:
    def __init__(self, matrix: Matrix, family: Family, options: FitOptions) -> None:
        progress.begin("Preparing the fit")
        self.family, self.options, blocks = family, options, matrix.blocks
        self.class_totals = matrix.class_totals
        self._tables = {block: matrix.class_tables[block] for block in blocks if isinstance(block, Levels)}
        # A level with only one outcome is the commonest cause of separation, and counting finds it.
        one_sided = {levels: np.flatnonzero(family.is_one_sided(table > 0)) for levels, table in self._tables.items()}
        self.one_sided = {levels: places for levels, places in one_sided.items() if len(places)}

        self.wide = {levels: separation.spread_of_levels(self._tables[levels]) for levels in self._widest(blocks)}
        self.design = design = Design(matrix, list(self.wide))
        self.unit = design.total_weight / design.size
        self.size = len(design.coefficient_columns) * (family.predictors + self._frees_reference(options.is_penalised))
        self.solver = self._solver()
        self.batches, self.sample = design.rows.map(design.batches_of), None
        if design.size >= _SAMPLE_FROM + 4 * design.rows.pass_rows:
            self.sample = design.rows.map(lambda rows: rows.every(SAMPLE_EVERY)).cache().map(design.batches_of)
        self.is_estimated = self._estimable()

    def constant_in_an_arm(self) -> list[Number]:
        """The numbers that are constant in one arm of a trial, where their slope cannot be estimated."""
        if not isinstance(self.family, TwoArms):
            return []
        rows = only_part(self.design.rows)
        arms = rows.classes > 1, rows.classes <= 1
        numbers = (each for each in self.design.numbers if self.is_estimated[self.design.columns[each]].all())
        return [each for each in numbers if any(np.ptp(rows.columns[each.place][arm]) == 0 for arm in arms)]

    def _frees_reference(self, has_penalty: bool) -> bool:
        return has_penalty and isinstance(self.family, Multinomial) and self.family.classes > 2

    def _widest(self, blocks: list[Number | Levels]) -> list[Levels]:
        """The categories to shrink: those with very many levels, of which some are too small to estimate alone.

        The next widest are added until the Hessian of the other coefficients is within its limit.
        """
        widest_first = sorted(self._tables, key=lambda levels: -len(levels.cells))
        terms = 1 + len(blocks) - len(widest_first) + sum(len(each.term.coefficient_names) for each in widest_first)
        size, limit = terms * self.family.predictors, MAX_HESSIAN if self.options.firth else MAX_COEFFICIENTS
        if size > limit or (self.options.solver == "newton" and size > MAX_HESSIAN):
            cause = "".join(f" {each.term.feature!r} has {len(each.cells):,} levels." for each in widest_first[:1])
            is_newton = size <= MAX_COEFFICIENTS
            past = f"{MAX_HESSIAN:,} for Newton's method" if is_newton else f"{MAX_COEFFICIENTS:,}"
            raise LimitError(
                f"The model would have {size:,} coefficients, past the limit of {past}.{cause} Group rare levels, ",
                "leave features out with " + Option("exclude", ...),
                ", or leave out " + Option("solver") + " and " + Option("firth") + "." if is_newton else ".",
                columns=widest_first[0].term.columns if widest_first else [],
            )
        wide, narrow_size = [], size
        for levels in [] if self.options.firth else widest_first:
            is_sparse = len(levels.cells) > _WIDE_LEVELS and (levels in self.one_sided or size > MAX_HESSIAN)
            if is_sparse or (
                narrow_size > MAX_HESSIAN and not self.options.is_penalised and levels.term.coefficient_names
            ):
                wide.append(levels)
                narrow_size -= len(levels.term.coefficient_names) * self.family.predictors
        if narrow_size > MAX_HESSIAN and not self.options.is_penalised:
            raise LimitError(
                f"The model would have {narrow_size:,} slopes, past the limit of {MAX_HESSIAN:,} for a fit with no "
                "penalty. Pass " + Option("l2", "cv") + ", or leave features out with " + Option("exclude", ...) + "."
            )
        return wide

    def _solver(self) -> str:
        if self.options.solver == "sgd" and not isinstance(self.design.rows, InMemory):
            fault = " shuffles the rows in memory, and these are too many. Leave out "
            raise LimitError(Option("solver", "sgd"), fault, Option("solver"), ".")
        if self.options.solver != "auto":
            return self.options.solver
        is_slow = self.size > (_NEWTON_WITH_WIDE if self.wide or self.options.is_penalised else MAX_HESSIAN)
        return "gradient" if is_slow else "newton"

    def _estimable(self) -> Flags:
        """Which columns get a coefficient: with a penalty all that vary, and otherwise those that are not aliased."""
        design = self.design
        is_estimated = np.zeros(design.column_count, bool)
        is_estimated[design.coefficient_columns] = True
        if self.options.is_penalised:
            is_estimated[1:] &= design.deviations[1:] > 0
            return is_estimated
        columns = design.coefficient_columns[design.coefficient_columns < design.narrow_count]
        # Columns that are independent in a sample are independent in all rows.
        if self.sample is None or not (kept := self._distinct(self.sample, columns)).all():
            kept = self._distinct(self.batches, columns)
        is_estimated[columns] = kept
        return is_estimated

    def _distinct(self, batches: BatchParts, columns: Ints) -> Flags:
        width = self.design.narrow_count

        def squares(some: Sequence[DesignBatch]) -> Derivatives:
            gram = np.zeros((width, width))
            for batch in some:
                batch.within(width).add_cross_products(np.ones(len(batch.classes)), gram)
            return Derivatives(0.0, np.zeros(0), gram)

        gram = symmetric(sum_batches(squares, batches, width**2).information)[np.ix_(columns, columns)]
        is_level = columns >= self.design.starts[0]
        return independent_columns(gram, np.where(is_level, _ALIASED_ROWS, _ALIASED_SHARE * np.diag(gram)))

    def elastic_net(self, l1: float, l2: float) -> Penalty:
        """The lasso and ridge penalty. Strengths are per row, on standardised terms. Wide categories are exempt."""
        design = self.design
        deviations = np.zeros(design.column_count)
        if l1 or l2:
            deviations[: design.narrow_count] = design.deviations[: design.narrow_count]
        return Penalty(l1 * deviations, l2 * deviations**2) * design.total_weight

    def objective(self, penalty: Penalty) -> Objective:
        columns, predictors = np.flatnonzero(self.is_estimated), self.family.predictors
        shared = np.flatnonzero(self.is_estimated & penalty.reaches() & self._frees_reference(True))
        rows = np.append(np.repeat(np.arange(predictors), len(columns)), np.full(len(shared), predictors))
        columns = np.append(np.tile(columns, predictors), shared)
        parameters = Parameters(self.family, self.design.column_count, rows, columns)
        return Objective(Likelihood(self.batches, parameters), penalty, self.unit)

    def null_point(self, parameters: Parameters) -> Floats:
        """The parameters of the model with no features."""
        intercepts, increments = self.family.null_fit(self.class_totals)
        table = np.zeros((parameters.row_count, parameters.column_count))
        table[: len(intercepts), 0] = intercepts
        return parameters.point(table, increments)
