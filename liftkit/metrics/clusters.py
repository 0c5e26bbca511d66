"""Design effects of score metrics for repeat customers and sampling weights, measured on a sample of customers."""

from dataclasses import dataclass

import numpy as np

from liftkit.data.customers import UNKNOWN, without_catch_all
from liftkit.engine.arrays import Array, Flags, Floats, Ints, ratio
from liftkit.engine.partitions import Partitioned
from liftkit.metrics.ranking.cuts import Cuts
from liftkit.metrics.ranking.sort import ScoreRows
from liftkit.stats.design_effect import SamplingDesign
from liftkit.stats.folds import row_hashes

_SAMPLE_ROWS = 200_000
_ROWS_A_GROUP = 400


@dataclass(frozen=True)
class Observations:
    """Some rows, with each one's customer key and any further columns."""

    rows: ScoreRows
    customers: Ints | None
    columns: dict[str, Array]

    def take(self, rows: Ints) -> "Observations":
        customers = None if self.customers is None else self.customers.take(rows)
        columns = {name: each.take(rows) for name, each in self.columns.items()}
        return Observations(self.rows.take(rows), customers, columns)

    def sizes(self) -> Ints:
        rows = self.rows
        return np.array([len(rows.scores)]) if rows.groups is None else np.bincount(rows.groups, None, rows.group_count)

    def subsample(self, shares: Floats) -> "Observations":
        """Keep the given share of each group's customers. The draw is a hash, so row order cannot change it."""
        draws, limits = self.customers, (shares * 2.0**53).astype(np.uint64)
        if draws is None or not draws.all():
            draws = self._row_draws() if draws is None else np.where(draws == UNKNOWN, self._row_draws(), draws)
        limit = limits[0 if self.rows.groups is None else self.rows.groups]
        return self.take(np.flatnonzero(draws >> np.uint64(11) < limit))

    def _row_draws(self) -> Ints:
        """Hash each row's contents. Identical rows are numbered by weight, so that each gets its own draw."""
        rows = self.rows
        draws = row_hashes([rows.scores, rows.events, rows.group_codes()], len(rows.scores), 0)
        if not np.diff(np.sort(draws)).all():
            order = np.argsort(draws) if rows.weights is None else np.lexsort((rows.weights, draws))
            in_order = draws[order]
            copies = np.arange(len(order)) - np.searchsorted(in_order, in_order)
            draws[order] = np.where(copies, row_hashes([in_order >> np.uint64(11), copies], len(order), 0), in_order)
        return draws


@dataclass(frozen=True)
class Dependence:
    sample: Observations
    design: SamplingDesign


def find_dependence(parts: Partitioned[Observations], has_customers: bool, are_sampling: bool) -> Dependence | None:
    """Sample the rows and describe how they depend on each other. Returns None if they are independent counts."""
    if not (has_customers or are_sampling):
        return None
    sizes = parts.reduce(Observations.sizes)
    shares = np.nan_to_num(np.minimum(ratio(max(_SAMPLE_ROWS / len(sizes), _ROWS_A_GROUP), sizes), 1))
    pieces = list(parts.collect(lambda part: part if (shares == 1).all() else part.subsample(shares)))
    keys = None if pieces[0].customers is None else np.concatenate([np.asarray(each.customers) for each in pieces])
    columns = {name: np.concatenate([each.columns[name] for each in pieces]) for name in pieces[0].columns}
    sample = Observations(ScoreRows.concat([each.rows for each in pieces]), keys, columns)
    groups = sample.rows.group_codes().astype(np.intp)
    customers = None if keys is None else _number_customers(without_catch_all(keys), groups)
    if customers is None and not are_sampling:
        return None
    weights = np.ones(len(groups)) if sample.rows.weights is None else sample.rows.weights
    return Dependence(sample, SamplingDesign(weights, are_sampling, groups, len(sizes), customers))


def mean_design_effects(
    dependence: Dependence, cuts: Cuts, upper: Ints, lower: Ints, values: Array, chosen: Flags | bool = True
) -> Floats:
    """The design effects of the mean of `values` over the `chosen` rows of each bin. The sample has one group."""
    design, scores = dependence.design, dependence.sample.rows.scores

    def influence(place: int) -> Floats:
        above, through = (cuts.shares_above(edge[place], scores, design.groups) for edge in (upper, lower))
        inside = (through - above) * chosen
        mean = np.nan_to_num(ratio(inside * values @ design.weights, inside @ design.weights))
        return np.asarray(inside * (values - mean))

    return np.asarray(design.effects(influence, len(lower))[0])


def _number_customers(keys: Ints, groups: Ints) -> Ints | None:
    """Number each row's customer within its group. Returns None if no customer repeats."""
    known = np.flatnonzero(keys != UNKNOWN)
    own = keys[known] + groups[known].astype(np.uint64)
    if np.diff(np.sort(own)).all():
        return None
    customers = np.arange(len(keys)) + len(known)
    customers[known] = np.unique(own, return_inverse=True)[1]
    return customers
