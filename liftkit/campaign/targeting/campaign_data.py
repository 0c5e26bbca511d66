"""The table and the options that `target` and `uplift_model` work from: ids, customers, times and features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftkit.campaign.panel.panel import CUTOFF, OUTCOME_END, PANEL_FEATURE
from liftkit.campaign.policy.profit import Economics
from liftkit.campaign.targeting.splits import times_of
from liftkit.columns.infer import CategoryColumn, TypedColumn
from liftkit.columns.names import are_email_addresses, as_names
from liftkit.columns.outcomes import Classes
from liftkit.columns.value_counts import ValueCounts
from liftkit.data.customers import customer_column, customer_numbers
from liftkit.engine.arrays import Floats, Ints
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.io.table import Table, frame_table
from liftkit.messages import Option
from liftkit.metrics.ranking.cuts import bin_edges
from liftkit.models.read_training import FeatureOptions, feature_columns, left_out_note, read_training
from liftkit.models.training_data import TrainingData
from liftkit.notes import collected_notes
from liftkit.validation import check_base_rate, check_count, check_level

_SAMPLE_VALUES = 100
_NEARLY_ALL, _FEW_LEVELS, _ROWS_AN_ADDRESS = 0.9, 20, 10
_MOST_FOLDS = 100


@dataclass(frozen=True)
class CampaignOptions:
    """The arguments that `target` and `uplift_model` share."""

    features: FeatureOptions
    economics: Economics | None
    id: str | None
    time: str | None
    folds: int
    bins: int | Sequence[float]
    level: float
    seed: int
    base_rate: float | None = None

    def __post_init__(self) -> None:
        check_base_rate(self.base_rate)
        check_level(self.level)
        check_count("seed", self.seed, 0, optional=False)
        bin_edges(self.bins)
        check_count("folds", self.folds, 2, optional=False)
        if self.folds > _MOST_FOLDS:
            raise DataError(Option("folds"), f" can be at most {_MOST_FOLDS}; got {self.folds}.")

    @property
    def value_column(self) -> str | None:
        return self.economics.value if self.economics and isinstance(self.economics.value, str) else None


def economics_of(
    cost: float | None,
    value: float | str | None,
    incrementality: float | None,
    budget: float | None,
    population: float | None,
    *,
    has_control: bool,
) -> Economics | None:
    if (cost, value, incrementality, budget, population) == (None,) * 5:
        return None
    if cost is None or value is None:
        needed = Option("cost") + ", of one contact, and " + Option("value") + ", of one event."
        raise DataError("A profit needs both ", needed)
    economics = Economics(cost, value, incrementality, budget, population)
    economics.check(has_control=has_control)
    return economics


@dataclass(frozen=True)
class CampaignData:
    table: Table  # in memory
    id: str | None
    list_id: str | None  # names the customers in a contact list: `id`, or else a column named like a customer's id
    customer: str | None  # keeps a customer's rows in one fold: `list_id`, or else a column of e-mail addresses
    time: str | None
    training: TrainingData
    row_numbers: Ints  # in the source
    notes: list[str]

    def column(self, name: str) -> pl.Series:
        return self.table.read([name]).to_series()

    def times(self, name: str) -> Floats:
        return times_of(self.column(name), self.table.spelling)

    def take(self, rows: Ints) -> "CampaignData":
        table = frame_table(self.table.read(self.table.columns)[rows], self.table.title, self.table.spelling)
        return replace(self, table=table, training=self.training.take(rows), row_numbers=self.row_numbers[rows])

    def panel_features(self) -> list[str]:
        """The columns that `panel` made. They come from before each cut-off, so they cannot be leaks."""
        return [name for name in self.table.columns if is_panel(self.table) and PANEL_FEATURE.fullmatch(name)]

    def population(self) -> float:
        """How many customers one campaign ranks."""
        size = float(self.latest().class_totals().sum())
        if self.customer is None or is_panel(self.table):
            return size
        return size * (int(customer_numbers(self.column(self.customer)).max()) + 1) / self.training.size

    def latest(self) -> TrainingData:
        """The rows that one campaign would rank: all of them, or in a panel those of the last cut-off."""
        if not is_panel(self.table):
            return self.training
        cutoffs = self.times(CUTOFF)
        return self.training.take(np.flatnonzero(cutoffs == cutoffs.max()))


def is_panel(table: Table) -> bool:
    return bool(table.matches(CUTOFF) and table.matches(OUTCOME_END))


def read_campaign_data(
    data: Data,
    outcome: str,
    read_classes: Callable[[ValueCounts], Classes],
    options: CampaignOptions,
    others: Sequence[str] = (),
) -> CampaignData:
    """`others` are further columns that the caller needs, and that are not features."""
    chosen, id, time, others = options.features, options.id, options.time, [*others, *as_names(options.value_column)]
    features, named = chosen.features, [outcome, *as_names(id), *as_names(time), *as_names(chosen.weight), *others]
    with collected_notes() as notes:
        table = open_table(data, [*named, *chosen.named_columns])
    apart, excluded = list(map(table.resolve, others)), set(map(table.resolve, as_names(chosen.exclude)))
    if is_panel(table):
        if time is not None and table.resolve(time) != table.resolve(CUTOFF):
            fault = f"A panel is judged by its {CUTOFF!r}, which keeps later outcomes out. Leave out "
            raise DataError(fault, Option("time"), ".")
        time = CUTOFF
        apart += [table.resolve(CUTOFF), table.resolve(OUTCOME_END)]
        if id is None and table.columns.index(table.resolve(CUTOFF)) == 1:
            id = table.columns[0]
    id, time = (None if name is None else table.resolve(name) for name in (id, time))
    wanted = feature_columns(table, features)
    list_id = id or customer_column(table, "auto", apart=named)
    apart += [*as_names(time), *as_names(list_id if id or features is None else None)]
    if features is not None and (both := [name for name in wanted if name in apart]):
        fault = f"{both[0]!r} has another part to play here, so it cannot also be a feature. Take it out."
        raise DataError(fault, columns=both[:1])
    if features is None:
        wanted = [name for name in wanted if name not in excluded]
        notes += [left_out_note(list_id, "it looks like an identifier")] if list_id and id is None else []

    names = [*map(table.resolve, named), *apart, *as_names(list_id), *wanted]
    loaded = frame_table(table.read([name for name in table.columns if name in names]), table.title, table.spelling)
    left_out = [name for name in loaded.columns if name in apart or name in excluded]
    training = read_training(loaded, outcome, read_classes, replace(chosen, exclude=left_out)).in_memory()
    customer = list_id or next((name for name in loaded.columns if _holds_addresses(loaded, name)), None)
    if features is None:
        members = None if customer is None else customer_numbers(loaded.read([customer]).to_series())
        personal = [each.name for each in training.columns if _names_customers(each, members)]
        training = training.without(personal)
        notes += [left_out_note(name, "nearly all of its values belong to one customer each") for name in personal]
    return CampaignData(loaded, id, list_id, customer, time, training, np.arange(training.size), notes)


def _holds_addresses(table: Table, name: str) -> bool:
    """Whether a column holds the customers' e-mail addresses. A few addresses that recur belong to the staff."""
    column = table.read([name]).to_series().alias("address")
    is_email = are_email_addresses(ValueCounts(column).glance(_SAMPLE_VALUES))
    return is_email and column.n_unique() * _ROWS_AN_ADDRESS > column.count()


def _names_customers(column: TypedColumn, members: Ints | None) -> bool:
    """Whether nearly every level belongs to one customer, as names do. With no `members`, two rows count as one's."""
    if not isinstance(column, CategoryColumn) or len(column.labels.values) <= _FEW_LEVELS:
        return False
    codes = column.labels.codes.astype(np.intp) + 1
    if members is None:
        return bool((np.bincount(codes)[1:] <= 2).mean() > _NEARLY_ALL)
    someone = np.zeros(len(column.labels.values) + 1, np.intp)
    someone[codes] = members
    return bool((np.bincount(codes, members != someone.take(codes))[1:] == 0).mean() > _NEARLY_ALL)
