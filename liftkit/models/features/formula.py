"""Parsing feature formulas: `age`, `spline(age)`, `spline(age, 3)` and `month:channel`."""

import re
from dataclasses import dataclass

from liftkit.errors import DataError
from liftkit.io.table import Table

_SPLINE = re.compile(r"(?is)\s*spline\((.+?)(?:,\s*(?:df\s*=\s*)?([0-9]{1,9})\s*)?\)\s*")
_SPLINE_TERMS = 4
_MOST_SPLINE_TERMS = 12


@dataclass(frozen=True)
class Factor:
    column: str
    spline_terms: int = 0

    def __str__(self) -> str:
        if not self.spline_terms:
            return self.column
        return f"spline({self.column}{'' if self.spline_terms == _SPLINE_TERMS else f', {self.spline_terms}'})"


@dataclass(frozen=True)
class Formula:
    factors: tuple[Factor, ...]

    def __str__(self) -> str:
        return ":".join(map(str, self.factors))

    @property
    def columns(self) -> list[str]:
        return [factor.column for factor in self.factors]

    def error(self, fault: str) -> DataError:
        return DataError(f"{str(self)!r} {fault}", code="bad_formula", columns=self.columns)


def plain(column: str) -> Formula:
    return Formula((Factor(column),))


def parse(text: str, table: Table) -> Formula:
    """Parse one feature. If a column has exactly this name, the text means that column and is not a formula."""
    if not isinstance(text, str) or table.matches(text):
        return plain(table.resolve(text))
    splits = [(text[:place], text[place + 1 :]) for place, mark in enumerate(text) if mark == ":"]
    for sides in [(text,), *splits]:
        if all(table.matches(_factor(side, table).column) for side in sides):
            return _make_formula(sides, table)
    if len(splits) > 1:
        raise DataError(f"{text!r} is not a column, nor two joined by ':'. An interaction takes two, as in 'a:b'.")
    return _make_formula(splits[0] if splits else (text,), table)


def _factor(text: str, table: Table) -> Factor:
    found = None if table.matches(text) else _SPLINE.fullmatch(text)
    if found is None:
        return Factor(text)
    terms = int(found[2] or _SPLINE_TERMS)
    if not 2 <= terms <= _MOST_SPLINE_TERMS:
        raise DataError(f"A spline has 2 to {_MOST_SPLINE_TERMS} terms, and {text!r} asks for {terms}.")
    return Factor(found[1], terms)


def _make_formula(sides: tuple[str, ...], table: Table) -> Formula:
    factors = [_factor(side, table) for side in sides]
    formula = Formula(tuple(Factor(table.resolve(each.column), each.spline_terms) for each in factors))
    if sum(bool(each.spline_terms) for each in factors) > 1:
        raise formula.error("joins two splines. Make one side a plain column.")
    return formula
