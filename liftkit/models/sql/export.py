"""`to_sql`: writing a model's linear predictors and probabilities as SQL expressions."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from liftkit.columns.labels import are_numbers, other_spellings, shortest_decimal
from liftkit.engine.arrays import Floats
from liftkit.errors import DataError
from liftkit.models.features.columns import CategoryInput, Input, NumberInput
from liftkit.models.features.encoder import Effect, Encoder, effects_of
from liftkit.models.features.linear_predictor import Coefficients
from liftkit.models.features.terms import basis_of
from liftkit.models.sql.dialects import Dialect

_LARGEST_EXPONENT = 300.0  # PostgreSQL raises where others overflow or underflow
_FLAT_SUM = 30  # longer sums are nested, because parsers limit how deep an expression may be
_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+")


def number_sql(value: float) -> str:
    """Write a number with an exponent, so that the database reads it as a float and not as a decimal."""
    text = repr(float(value))
    return text if "e" in text else text + "e0"


@dataclass(frozen=True)
class _Expression:
    """SQL that supports enough of an array's arithmetic for `spline_basis` to serve both."""

    sql: str
    dialect: Dialect

    def _join(self, sign: str, other: "_Expression | float") -> "_Expression":
        right = other.sql if isinstance(other, _Expression) else number_sql(other)
        return _Expression(f"({self.sql} {sign} {right})", self.dialect)

    def __add__(self, other: "_Expression | float") -> "_Expression":
        return self._join("+", other)

    def __sub__(self, other: float) -> "_Expression":
        return self._join("-", other) if other else self

    def __mul__(self, other: "_Expression | float") -> "_Expression":
        return self._join("*", other)

    def __pow__(self, power: int) -> "_Expression":
        return _Expression(f"POWER({self.sql}, {power})", self.dialect)

    def clip(self, low: float, high: float | None) -> "_Expression":
        sql = f"{self.dialect.greatest}({self.sql}, {number_sql(low)})"
        return _Expression(sql if high is None else f"{self.dialect.least}({sql}, {number_sql(high)})", self.dialect)


def binary(dialect: Dialect, encoder: Encoder, coefficients: Coefficients) -> str:
    return expit_sql(dialect, _predictor(dialect, encoder, coefficients.baselines[0], coefficients.slopes[0]))


def multinomial(dialect: Dialect, encoder: Encoder, coefficients: Coefficients) -> list[str]:
    """A class's probability is 1 over the sum of every class's odds against it."""
    baselines, slopes = np.append(0.0, coefficients.baselines), np.pad(coefficients.slopes, ((1, 0), (0, 0)))

    def odds(other: int, own: int) -> str:
        difference = _predictor(dialect, encoder, baselines[other] - baselines[own], slopes[other] - slopes[own])
        return _exp(dialect, difference)

    classes = range(len(baselines))
    return [f"(1 / (1 + {sum_sql([odds(other, own) for other in classes if other != own])}))" for own in classes]


def ordinal(dialect: Dialect, encoder: Encoder, coefficients: Coefficients, cuts: Floats) -> list[str]:
    def side(cut: float, sign: int) -> str:
        baseline, slopes = sign * (coefficients.baselines[0] - cut), sign * coefficients.slopes[0]
        return expit_sql(dialect, _predictor(dialect, encoder, baseline, slopes))

    between = [
        f"({side(low, 1)} * {side(high, -1)} * {number_sql(-np.expm1(low - high))})" for low, high in pairwise(cuts)
    ]
    return [side(cuts[0], -1), *between, side(cuts[-1], 1)]


def _exp(dialect: Dialect, sql: str) -> str:
    return f"EXP({_Expression(sql, dialect).clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT).sql})"


def expit_sql(dialect: Dialect, sql: str) -> str:
    return f"(1 / (1 + {_exp(dialect, f'-{sql}')}))"


def sum_sql(summands: list[str]) -> str:
    if len(summands) > _FLAT_SUM:
        size = -(-len(summands) // _FLAT_SUM)
        summands = [sum_sql(summands[first : first + size]) for first in range(0, len(summands), size)]
    return "(" + "\n  + ".join(summands) + ")"


def _predictor(dialect: Dialect, encoder: Encoder, baseline: float, slopes: Floats) -> str:
    effects = [effect for effect in effects_of(encoder, slopes[None]) if effect.table.any()]
    constant = baseline - sum(float(effect.offset[0]) for effect in effects)
    summands = [each for effect in effects for each in _summands(dialect, encoder, effect)]
    return sum_sql([f"CAST({number_sql(constant)} AS {dialect.double})", *summands])


def _summands(dialect: Dialect, encoder: Encoder, effect: Effect) -> list[str]:
    term = effect.term
    sources = [encoder.by_name[name] for name in term.categories]
    factors = [_lookup(dialect, sources, each.reshape(term.shares.shape)) for each in effect.table[0]]
    values = {}
    for name in term.numbers:
        source = encoder.numbers[name]
        values[name] = _Expression(f"COALESCE({value_sql(dialect, source)}, {number_sql(source.mean)})", dialect)
    basis = basis_of(term.numbers, term.knots, values)
    products = zip(basis, effect.centres.tolist(), factors, strict=False)
    return [f"{(x - centre).sql} * {factor}" for x, centre, factor in products] or factors


def value_sql(dialect: Dialect, source: NumberInput) -> str:
    column = dialect.name(source.name)
    if source.is_date:
        return f"CAST({dialect.days.format(column)} AS {dialect.double})"
    if not dialect.has_nan:  # SQLite, which also keeps a blank cell as text, and would cast that to 0
        return f"CASE WHEN TRIM({column}) <> '' THEN CAST({column} AS {dialect.double}) END"
    return f"NULLIF(CAST({column} AS {dialect.double}), CAST('NaN' AS {dialect.double}))"


def _lookup(dialect: Dialect, sources: list[Input], table: Floats) -> str:
    """SQL that picks the row's cell from `table`, which has an axis for each source. Unseen levels are last on it."""
    if not sources:
        return number_sql(float(table))
    source, results = sources[0], [_lookup(dialect, sources[1:], each) for each in table]
    if isinstance(source, NumberInput):
        return f"CASE WHEN {value_sql(dialect, source)} IS NULL THEN {results[1]} ELSE {results[0]} END"
    return level_case(dialect, source, results)


def level_case(dialect: Dialect, source: CategoryInput, results: list[str]) -> str:
    """SQL that gives the result for the row's level. The last result is for a level that training never saw."""
    if any(re.fullmatch(r"\d{4}-\d\d-\d\d [\d:.]+[+-]\d\d:\d\d", level) for level in source.levels[:1]):
        fault = f"{source.name!r} is a category of times with a zone, which each database writes its own way."
        raise DataError(f"{fault} Make it a date.", columns=[source.name])
    key = f"COALESCE(TRIM(CAST({dialect.name(source.name)} AS {dialect.text_type})), '')"
    spellings = _spellings(source)
    if are_numbers(source.levels):
        key = _shortest_decimal(dialect, key)
        spellings = {shortest_decimal(text): cell for text, cell in spellings.items()}
    branches = [
        f" WHEN {f'LOWER({dialect.text(text)})' if source.any_case and not text.isascii() else dialect.text(text)} "
        f"THEN {results[cell]}"
        for text, cell in spellings.items()
    ]
    return f"CASE {f'LOWER({key})' if source.any_case else key}{''.join(branches)} ELSE {results[-1]} END"


def _shortest_decimal(dialect: Dialect, text: str) -> str:
    """Trim the zeros that end a number, which depend on its column's type: 9.5 is 9.50 as a NUMERIC(5, 2)."""
    trimmed = dialect.trim_end.format(text=dialect.trim_end.format(text=text, characters="'0'"), characters="'.'")
    return f"CASE WHEN REPLACE({text}, '.', '') = {text} THEN {text} ELSE {trimmed} END"


def _spellings(source: CategoryInput) -> dict[str, int]:
    """The cell for each text that can stand for one, after SQL's TRIM and, where case is ignored, LOWER."""
    seen = [*zip(source.levels, range(len(source.levels)), strict=True)]
    seen += zip(source.spellings, source.spelled_cells, strict=True)
    cells = {"": len(source.levels)} if source.had_nulls else {}
    for text, cell in seen:
        text = text.strip(" ")
        cells[text.lower() if source.any_case and text.isascii() else text] = cell
    if source.had_nulls and all(re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", level) for level in source.levels):
        cells |= dict.fromkeys(("nan", "NaN"), len(source.levels))
    # A database writes a time without the zeros that end its fraction of a second.
    times = ((cell, level) for cell, level in enumerate(source.levels) if _TIME.fullmatch(level))
    trimmed = {level.rstrip("0").rstrip("."): cell for cell, level in times}
    return other_spellings(source.levels) | trimmed | cells
