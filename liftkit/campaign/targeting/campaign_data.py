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
from liftkit.notes import collected_notes, note
from liftkit.validation import check_amount, check_base_rate, check_count, check_level

_SAMPLE_VALUES = 100
_NEARLY_ALL, _FEW_LEVELS, _ROWS_AN_ADDRESS = 0.9, 20, 10
_MOST_FOLDS = 100
_FEW_REPEATS = 1.2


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
    value: float | str | None = None  # `economics` has it too, if there is a cost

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
        return self.value if isinstance(self.value, str) else None


def economics_of(
    cost: float | None,
    value: float | str | None,
    incrementality: float | None,
    budget: float | None,
    population: float | None,
    *,
    has_control: bool,
) -> Economics | None:
    if (cost, incrementality, budget, population) == (None,) * 4 and (value is None or not has_control):
        if not isinstance(value, str | None):
            check_amount("value", value, "a column, or what one event is worth")
        return None
    if cost is None or value is None:
        needed = (
            Option("cost")
            + ", of one contact, and "
            + Option("value")
            + ", of one event or as the margin on an amount."
        )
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
        return times_of(self.column(name), self.table.parsing)

    def take(self, rows: Ints) -> "CampaignData":
        table = frame_table(self.table.read(self.table.columns)[rows], self.table.title, self.table.parsing)
        return replace(self, table=table, training=self.training.take(rows), row_numbers=self.row_numbers[rows])

    def panel_features(self) -> list[str]:
        """The columns that `panel` made. They come from before each cut-off, so they cannot be leaks."""
        return [name for name in self.table.columns if is_panel(self.table) and PANEL_FEATURE.fullmatch(name)]

    def allowing_for_repeats(self) -> "CampaignData":
        """For a model that chooses its own shrinkage. It would take a customer's repeated row for a real pattern."""
        repeats = (
            1.0 if self.customer is None else self.training.repeats_of(customer_numbers(self.column(self.customer)))
        )
        if repeats < _FEW_REPEATS:
            return self
        text = f"Customers' rows repeat each other, so the model counts {repeats:.1f} rows as one row of evidence."
        notes = [*self.notes, note("repeated_rows", text, columns=[str(self.customer)])]
        return replace(self, training=replace(self.training, repeats=repeats), notes=notes)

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


@dataclass(frozen=True)
class CampaignTable:
    """The columns that a campaign uses, in memory, before the outcome and the features are typed."""

    table: Table
    outcome: str
    id: str | None
    list_id: str | None
    time: str | None
    left_out: list[str]  # the columns that are no features
    notes: list[str]

    def column(self, name: str) -> pl.Series:
        return self.table.read([self.table.resolve(name)]).to_series()


def load_campaign_table(
    data: Data,
    outcome: str,
    options: CampaignOptions,
    others: Sequence[str] = (),
    *,
    value_may_be_feature: bool = False,
) -> CampaignTable:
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
    allowed = map(table.resolve, as_names(options.value_column if value_may_be_feature else None))
    if features is not None and (both := sorted(set(wanted) & set(apart) - set(allowed))):
        raise two_parts(both[0])
    if features is None:
        wanted = [name for name in wanted if name not in excluded]
        notes += [left_out_note(list_id, "it looks like an identifier")] if list_id and id is None else []

    names = [*map(table.resolve, named), *apart, *as_names(list_id), *wanted]
    loaded = frame_table(table.read([name for name in table.columns if name in names]), table.title, table.parsing)
    left_out = [name for name in loaded.columns if name in apart or name in excluded]
    return CampaignTable(loaded, outcome, id, list_id, time, left_out, notes)


def two_parts(name: str) -> DataError:
    return DataError(
        f"{name!r} has another part to play here, so it cannot also be a feature. Take it out.", columns=[name]
    )


def read_campaign_data(
    source: CampaignTable, read_classes: Callable[[ValueCounts], Classes] | None, chosen: FeatureOptions
) -> CampaignData:
    """With no `read_classes`, the outcome is an amount."""
    loaded, list_id, notes = source.table, source.list_id, list(source.notes)
    training = read_training(loaded, source.outcome, read_classes, replace(chosen, exclude=source.left_out)).in_memory()
    customer = list_id or next((name for name in loaded.columns if _holds_addresses(loaded, name)), None)
    if chosen.features is None:
        members = None if customer is None else customer_numbers(loaded.read([customer]).to_series())
        personal = [each.name for each in training.columns if _names_customers(each, members)]
        training = training.without(personal)
        notes += [left_out_note(name, "nearly all of its values belong to one customer each") for name in personal]
    return CampaignData(loaded, source.id, list_id, customer, source.time, training, np.arange(training.size), notes)


def _holds_addresses(table: Table, name: str) -> bool:
    """Whether a column holds the customers' e-mail addresses. A few addresses that recur belong to the staff."""
    column = table.read([name]).to_series().alias("address")
    is_email = are_email_addresses(ValueCounts(column).sample(_SAMPLE_VALUES))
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
