"""`drift`: the population stability index (PSI) of each column, between a reference table and a current one."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from liftkit.columns.infer import CategoryColumn, LeftOut, NumberColumn, read_as_category, read_as_number, read_column
from liftkit.columns.labels import as_text, match_labels
from liftkit.columns.names import as_names
from liftkit.data.customers import customer_column, customer_numbers
from liftkit.engine.arrays import Array, Floats, Ints
from liftkit.engine.parallel import run_all
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.io.table import Table
from liftkit.notes import note, warn
from liftkit.phrases import listed
from liftkit.stats.bin_edges import quantile_edges
from liftkit.stats.design_effect import shares_design_effect
from liftkit.stats.intervals import chi_square_p
from liftkit.stats.multiple_testing import holm
from liftkit.validation import check_count

REAL_SHIFT = 0.25  # the PSI that is customarily read as a real shift

_BY_CHANCE = 0.01
_RARE_ROWS = 5  # a level that is expected in fewer rows of the smaller table shares a bin with its neighbours
_RARE_SHARE, _SHARED_BIN = 0.02, 0.05
_EXAMPLES = 5
_SCHEMA: dict[str, Any] = {
    "column": pl.String,
    "kind": pl.String,
    "psi": pl.Float64,
    "p_value": pl.Float64,
    "null_rate_reference": pl.Float64,
    "null_rate_current": pl.Float64,
    "unseen_levels": pl.Int64,
    "unseen_rate": pl.Float64,
    "unseen_examples": pl.List(pl.String),
}


def drift(
    reference: Data,
    current: Data,
    columns: str | Sequence[str] | None = None,
    *,
    categorical: str | Sequence[str] = (),
    bins: int = 10,
    customer: str | None = "auto",
) -> pl.DataFrame:
    """How far has each column moved? By default, every column that both tables have gets a row, except identifiers.

    Columns: `column`, `kind`, `psi` (the population stability index), `p_value`, `null_rate_reference`,
    `null_rate_current`, and for categories `unseen_levels`, `unseen_rate` and `unseen_examples`. The p-value
    allows for a `customer` who has several rows.

        lk.drift("last_year.parquet", "this_month.parquet").filter(pl.col("psi") > 0.1)
    """
    check_count("bins", bins, 2, optional=False)
    before, after = (open_table(each, as_names(columns)) for each in (reference, current))
    names, notes = list(dict.fromkeys(map(before.resolve, as_names(columns)))), list[str]()
    if columns is None:
        names = [name for name in before.columns if after.matches(name)]
        if absent := [name for name in before.columns if name not in names]:
            notes.append(note("missing_columns", f"The current table lacks {listed(absent)}.", columns=absent))
    if not names:
        raise DataError(f"There is no column to compare. The reference has {listed(before.columns, 10)}.")
    categories = {before.resolve(name) for name in as_names(categorical)}
    customers = [_repeat_customers(each, customer, as_names(columns)) for each in (before, after)]
    old, new = before.read(names), after.read(names)

    def design_effect(codes: Callable[[int], Ints]) -> float:
        """The larger of the two tables' design effects. `codes` gives the bin of each row of one table."""
        effects = (shares_design_effect(codes(at), each) for at, each in enumerate(customers) if each is not None)
        return max(effects, default=1.0)

    def compare_column(name: str) -> tuple[object, ...] | LeftOut:
        column = old.get_column(name)
        known = read_column(column, before.parsing, categorical=name in categories, optional=columns is None)
        if isinstance(known, NumberColumn):
            fresh = read_as_number(new.get_column(name), after.parsing, is_date=known.is_date)
            counts, edges = _number_counts(known, fresh, bins)
            counts /= design_effect(lambda at: np.searchsorted(edges, (known, fresh)[at].values, "right"))
            return name, "date" if known.is_date else "number", *_shift(counts), None, None, None
        if isinstance(known, CategoryColumn):
            levels = read_as_category(new.get_column(name))
            counts, unseen, rows = _level_counts(known, levels)
            counts /= design_effect(lambda at: (known, levels)[at].labels.codes.astype(np.intp) + 1)
            return name, "category", *_level_shift(counts), len(unseen), rows / new.height, unseen[:_EXAMPLES]
        return known

    rows = []
    for found in run_all(compare_column, names):
        if isinstance(found, LeftOut):
            text = f"{found.name!r} is left out: " + found.reason + "."
            notes.append(note("column_left_out", text, columns=[found.name]))
        else:
            rows.append(found)
    warn(notes)
    return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None)


def has_shifted(table: pl.DataFrame, limit: float = REAL_SHIFT) -> pl.Series:
    """Flag the rows of a `drift` table whose PSI is past the limit and whose Holm-adjusted p-value is small."""
    return (table["psi"] > limit) & pl.Series(holm(table["p_value"].to_numpy()) < _BY_CHANCE)


def _repeat_customers(table: Table, customer: str | None, compared: list[str]) -> Ints | None:
    """Each row's customer as a number, or None if no customer has several rows."""
    name = customer_column(table, customer, apart=compared)
    numbers = None if name is None else customer_numbers(table.read([name]).to_series())
    return numbers if numbers is not None and numbers.max() + 1 < len(numbers) else None


def _number_counts(known: NumberColumn, fresh: NumberColumn, bins: int) -> tuple[Floats, Floats]:
    """Count the rows by table and bin, with the nulls last. Also returns the bins' edges."""
    old, new = (np.sort(each.values.astype(np.float64, copy=False)) for each in (known, fresh))
    edges = quantile_edges(old, bins)

    def counts(values: Array) -> Ints:
        return np.diff(np.concatenate([[0], np.searchsorted(values, edges), [len(values)]]))

    return np.array([counts(old), counts(new)], np.float64), edges


def _level_counts(known: CategoryColumn, fresh: CategoryColumn) -> tuple[Floats, list[str], int]:
    """Returns counts by table and sorted level (nulls last), the unseen levels (commonest first) and their rows."""
    size = len(known.labels.values)
    old, new = (np.bincount(each.labels.codes + 1, minlength=len(each.labels.values) + 1) for each in (known, fresh))
    found = match_labels(fresh.labels.values, as_text(known.labels.values).to_list(), any_case=known.labels.any_case)
    places = np.array([size if place is None else place for place in found], np.intp)
    unseen = np.flatnonzero(places == size)
    places[unseen] += np.arange(len(unseen))
    levels = np.array([np.pad(old[1:], (0, len(unseen))), np.bincount(places, new[1:], size + len(unseen))], np.float64)
    in_order = pl.concat([as_text(known.labels.values), as_text(fresh.labels.values)[unseen]]).arg_sort().to_numpy()
    counts = np.column_stack([levels[:, in_order], [old[0], new[0]]])
    unseen = unseen[np.argsort(-new[1:][unseen], kind="stable")]
    return counts, as_text(fresh.labels.values)[unseen].to_list(), int(new[1:][unseen].sum())


def _level_shift(counts: Floats) -> tuple[float, ...]:
    """Test with and without shared bins: they reveal a shift among rare levels, but hide one between neighbours."""
    binned = _with_shared_bins(counts)
    psi, p_value, *null_rates = _shift(binned)
    if np.count_nonzero(binned.any(axis=0)) < np.count_nonzero(counts.any(axis=0)):
        own_psi, own_p_value = divergence(np.round(counts)) if np.round(counts).any(axis=1).all() else (0.0, np.nan)
        psi, p_value = max(psi, own_psi), min(2 * float(np.fmin(p_value, own_p_value)), 1.0)
    return psi, p_value, *null_rates


def _with_shared_bins(counts: Floats) -> Floats:
    """Merge rare levels with their neighbours. The columns are then common levels, shared bins and nulls."""
    levels = counts[:, :-1]
    # Rarity is judged on both tables. Levels picked as rare in one would, by chance alone, be commoner in the other.
    shares, least = levels.sum(axis=0) / counts.sum(), _RARE_ROWS / counts.sum(axis=1).min()
    rare = np.flatnonzero(shares < max(least, _RARE_SHARE))
    neighbours = np.cumsum(shares[rare]) - shares[rare] / 2
    count = max(int(shares[rare].sum() / max(least, _SHARED_BIN)), 1)
    places = (neighbours / (shares[rare].sum() or 1) * count).astype(np.intp)
    shared = np.array([np.bincount(places, each[rare], count) for each in levels])
    return np.column_stack([np.delete(levels, rare, axis=1), shared, counts[:, -1]])


def _shift(counts: Floats) -> tuple[float, ...]:
    """PSI, the p-value of Pearson's test that both tables share one distribution, and both null rates."""
    totals = counts.sum(axis=1, keepdims=True)
    null_rates = counts[:, -1] / totals[:, 0]
    counts = counts[:, counts.any(axis=0)]
    # An empty bin counts as half a row, or as the other table's share if that is less.
    shares = counts / totals
    old, new = np.where(counts > 0, shares, np.minimum(0.5 / totals, shares[::-1]))
    expected = totals * counts.sum(axis=0) / totals.sum()
    p_value = chi_square_p(((counts - expected) ** 2 / expected).sum(), counts.shape[1] - 1)
    return float((new - old) @ np.log(new / old)), float(p_value), *null_rates.tolist()


_MOST = 4.0  # the divergence of tables that share no level
_MARGIN = 3  # the divergence is reduced by the noise's mean and this many of its standard deviations
_REACH = 9  # a binomial is summed to this many standard deviations, plus this many rows, from its mean
_LEAST_SKEW = 0.01


def divergence(counts: Floats) -> tuple[float, float]:
    """The divergence that chance cannot explain, and its p-value, from counts by table and level."""
    counts, sizes = counts[:, counts.any(axis=0)], counts.sum(axis=1)
    mean, variance, third = _noise(counts.sum(axis=0), sizes)
    if variance < 1e-24:  # each level has one row, so that no split differs from another
        return 0.0, math.nan
    excess, deviation = float(_terms(counts[0], counts[1], sizes).sum()) - mean, math.sqrt(variance)
    degrees = 8 / max(third / deviation**3, _LEAST_SKEW) ** 2  # those of the chi-square that has this skew
    p_value = chi_square_p(degrees + excess / deviation * math.sqrt(2 * degrees), degrees)
    # The divergence is bounded and noise uses part of its range, so the excess is scaled up to the full range.
    return max(excess - _MARGIN * deviation, 0) * _MOST / (_MOST - mean), float(p_value)


def _terms(old: Floats, new: Floats, sizes: Floats) -> Floats:
    p, q = old / sizes[0], new / sizes[1]
    return np.asarray(2 * (p - q) ** 2 / (p + q))


def _noise(totals: Floats, sizes: Floats) -> tuple[float, float, float]:
    """The mean, variance and third moment of the divergence, if levels of these totals were split at random."""
    from scipy.special import gammaln

    total, repeats = np.unique(totals, return_counts=True)
    share = sizes[1] / sizes.sum()
    reach = _REACH * (np.sqrt(total * share * (1 - share)) + 1)
    first, last = np.floor(np.maximum(total * share - reach, 0)), np.ceil(np.minimum(total * share + reach, total))
    # The arrays have one entry for each likely split of each total.
    owner = np.repeat(np.arange(len(total)), (last - first + 1).astype(np.intp))
    new = first[owner] + np.arange(len(owner)) - np.searchsorted(owner, owner)
    old = total[owner] - new
    ways = gammaln(old + new + 1) - gammaln(old + 1) - gammaln(new + 1)
    chance = np.exp(ways + old * math.log1p(-share) + new * math.log(share))

    terms, weights, surplus = _terms(old, new, sizes), chance * repeats[owner], new - total[owner] * share
    noise = terms - np.bincount(owner, chance * terms)[owner]
    # The tables' sizes are fixed, so the surpluses sum to zero, and noise that is proportional to them cancels.
    noise -= surplus * (weights @ (noise * surplus)) / (weights @ surplus**2)
    return float(weights @ terms), float(weights @ noise**2), float(weights @ noise**3)
