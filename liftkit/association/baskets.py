"""`Baskets`: the questions that loaded transactions answer."""

import re
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.association import hierarchy as hierarchies
from liftkit.association import related_items
from liftkit.association.arguments import (
    MeasureNames,
    check_max_q,
    check_thresholds,
    code_of,
    filters_of,
    sides_of,
    view_of,
)
from liftkit.association.changes import change_table
from liftkit.association.grouped_transactions import GroupedTransactions
from liftkit.association.mining.mine import KINDS, mine
from liftkit.association.recommend import read_carts, recommendations
from liftkit.association.rules.generate import find_rules
from liftkit.association.rules.measures import ON_SUB_RULES
from liftkit.association.rules.recount import SIDES, coded, score_table, unknown_note
from liftkit.association.rules.rule_set import recount
from liftkit.association.rules.search import find_rules_table
from liftkit.association.rules.table import rule_table
from liftkit.association.transactions import Transactions
from liftkit.columns.labels import as_text
from liftkit.errors import DataError
from liftkit.io.flatten import restore_lists
from liftkit.io.source import Data, open_table
from liftkit.limits import MAX_RESULTS
from liftkit.notes import warn
from liftkit.phrases import counted, listed
from liftkit.validation import check_choice, check_count, check_level

SHORT_LIST = {"top": 100, "max_q": 0.05, "redundant": False}  # the rules worth a look, when there is no threshold

_PAIR_COUNT = 5


class Baskets:
    """Made by `baskets`. Thresholds are inclusive; a search with more than `max_results` raises `LimitError`."""

    def __init__(self, loaded: GroupedTransactions, notes: list[str]) -> None:
        self._loaded, self.notes = loaded, notes
        self.n_baskets = sum(population.n_baskets for population in loaded.each)

    def __repr__(self) -> str:
        size = f"{counted(self.n_baskets, 'basket')} of {counted(len(self._loaded.sold), 'item')}"
        size += f" in {counted(len(self._loaded.each), 'group')}" if self._loaded.groups else ""
        return "\n".join([size, *(f"Note: {note}" for note in self.notes)])

    @cached_property
    def groups(self) -> pl.DataFrame:
        """`n_baskets`, for each group."""
        return self._loaded.stacked(lambda population: pl.DataFrame({"n_baskets": [population.n_baskets]}))

    @cached_property
    def items(self) -> pl.DataFrame:
        """`item`, `count` and `support`, and `amount` if there is one; commonest first."""
        return self._loaded.stacked(lambda population: population.items.table())

    def itemsets(
        self,
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        max_len: int | None = None,
        kind: str = "frequent",
        max_results: int = MAX_RESULTS,
    ) -> pl.DataFrame:
        """Which sets of items are common? `items`, `length`, `count` and `support`; shortest, then commonest, first.

        A "closed" set has no larger set with the same count, and a "maximal" one has none that is frequent.

            b.itemsets(min_support=0.01, kind="maximal")
        """
        check_thresholds(min_support, min_count)
        check_count("max_len", max_len)
        check_count("max_results", max_results, optional=False)
        check_choice("kind", kind, tuple(KINDS))
        if min_support is None and min_count is None:
            raise DataError("Say how common a set must be: min_support (0.01 is 1% of baskets) or min_count.")

        def table(population: Transactions) -> pl.DataFrame:
            least = population.least_count(min_support, min_count)
            return mine(population, least, max_len, max_results, kind).table(population.n_baskets)

        return self._loaded.stacked(table, max_results)

    def rules(
        self,
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        top: int | None = None,
        min_confidence: float = 0,
        min_lift: float | None = None,
        max_len: int | None = None,
        max_consequent: int | None = 1,
        antecedent: object = None,
        consequent: object = None,
        max_q: float | None = None,
        redundant: bool = True,
        sort: str | None = None,
        measures: MeasureNames = None,
        level: float = 0.95,
        max_results: int = MAX_RESULTS,
    ) -> pl.DataFrame:
        """What else do baskets with these items hold? A row a rule, best `sort` first.

        Columns: `antecedent` and `consequent` (lists), `count`, `antecedent_count`, `consequent_count`, `support`,
        `confidence`, `lift` and `adjusted_lift` with their intervals, and `q_value`; or those in `measures`.
        With a customer, `customers` counts the different ones, and intervals and `q_value` allow for their repeats.
        `antecedent` and `consequent` name items that each side must hold. `redundant=False` drops a rule that a
        sub-rule matches in confidence; with `max_q`, it must beat each one significantly. `sort` is "lift" or, when
        `top` stands in for a threshold, "excess": the baskets beyond chance.

            b.rules(min_support=0.001, min_confidence=0.8)
            b.rules(top=20, max_q=0.05, redundant=False)
        """
        check_count("max_len", max_len, least=2)
        if min_support is None and min_count is None and top is None:
            raise DataError(
                "Say how common a rule must be, with min_support (0.01 is 1%) or min_count, or pass top=100."
            )
        filters = filters_of(
            self._loaded,
            min_confidence,
            min_lift,
            max_len,
            max_consequent,
            antecedent,
            consequent,
            max_q,
            redundant,
            max_results,
        )
        return find_rules_table(
            self._loaded, min_support, min_count, filters, sort, top, measures, level, single_items=False
        )

    def pairs(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        top: int | None = None,
        min_confidence: float = 0,
        min_lift: float | None = None,
        antecedent: object = None,
        consequent: object = None,
        max_q: float | None = None,
        sort: str | None = None,
        measures: MeasureNames = None,
        level: float = 0.95,
        max_results: int = MAX_RESULTS,
    ) -> pl.DataFrame:
        """Which two items go together? The columns of `rules`, with single items and both directions.

        With no threshold and no `top`, a pair needs 5 baskets.

            b.pairs(min_count=20, max_q=0.05)
        """
        if min_support is None and min_count is None and top is None:
            min_count = _PAIR_COUNT
        filters = filters_of(
            self._loaded, min_confidence, min_lift, 2, 1, antecedent, consequent, max_q, True, max_results
        )
        if max(len(filters.antecedent), len(filters.consequent)) > 1:
            raise DataError("A pair has one item on each side. For several, use rules.")
        return find_rules_table(
            self._loaded, min_support, min_count, filters, sort, top, measures, level, single_items=True
        )

    def lift(
        self, antecedent: object, consequent: object, *, measures: MeasureNames = None, level: float = 0.95
    ) -> pl.DataFrame:
        """One row of `rules` for any two items or sets of items, however rare. Its `q_value` is that of a lone test.

        b.lift(["pasta", "basil"], "parmesan")
        """
        left, right = sides_of(self._loaded, antecedent, consequent)
        if not (len(left) and len(right)):
            raise DataError("Each side of a rule needs at least one item.")
        view = view_of(self._loaded, measures, level)
        subsets = bool(ON_SUB_RULES.intersection(view.columns))
        return self._loaded.stacked(
            lambda each: rule_table(recount(each, [(left[None], right[None])], with_subsets=subsets), view)
        )

    def bought_with(
        self,
        item: object,
        top: int | None = 20,
        *,
        min_count: int = 1,
        sort: str = "excess",
        measures: MeasureNames = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """What sells with this product? Its pairs, those with the most baskets beyond chance first.

        b.bought_with("whole milk", top=10)
        """
        check_count("min_count", min_count, optional=False)
        code, view = code_of(self._loaded, item), view_of(self._loaded, measures, level, sort, top, single_items=True)
        return self._loaded.stacked(
            lambda population: rule_table(related_items.bought_with(population, code, min_count), view)
        )

    def substitutes(
        self,
        item: object = None,
        top: int | None = 20,
        *,
        max_q: float | None = 0.05,
        measures: MeasureNames = ("default", "expected_count"),
        level: float = 0.95,
    ) -> pl.DataFrame:
        """What is bought with this product less than chance would have it, or never? The surest shortfall first.

        Here `q_value` tests for too few baskets. Without `item`, every pair is looked at, and listed once.

            b.substitutes("whole milk")
        """
        check_max_q(max_q)
        code = None if item is None else code_of(self._loaded, item)
        view = view_of(self._loaded, measures, level, "adjusted_lift_high", top, single_items=True)
        return self._loaded.stacked(
            lambda population: rule_table(related_items.substitutes(population, code, max_q), view)
        )

    def recommend(
        self,
        carts: Data,
        top: int = 5,
        *,
        basket: str | None = None,
        item: str | None = None,
        min_count: int = _PAIR_COUNT,
        max_q: float | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """What should each cart be offered? `carts` is a list of lists, or a table with `item` and `basket` columns.

        Columns: `cart` (its id, or its place from 0), `rank`, `item`, `score`, and the pair behind the offer:
        `because`, `count`, `confidence`, `adjusted_lift` and `q_value`. `score` is what `because` adds to the chance
        of `item`, at the low end of its interval.

            b.recommend([["gin"], ["pasta", "basil"]], top=3)
        """
        check_count("top", top, optional=False)
        check_count("min_count", min_count, optional=False)
        check_level(level)
        ids, lists = read_carts(carts, basket, item)
        held, filters = (
            coded(lists, self._loaded.labels),
            filters_of(self._loaded, 0, None, 2, 1, None, None, max_q, True, MAX_RESULTS),
        )
        warn(unknown_note(held.unknown, "those play no part"))
        return self._loaded.stacked(
            lambda each: recommendations(find_rules(each, min_count, filters), ids, held, top, level)
        )

    def roll_up(self, hierarchy: Data, item: str, to: str) -> "Baskets":
        """The same baskets with each item replaced by its parent: the `to` beside its `item` in `hierarchy`.

        b.roll_up("products.csv", "product", "category").pairs()
        """
        parents = hierarchies.read_parents(hierarchy, item, to, self._loaded.labels, self._loaded.sold)
        populations = (hierarchies.rolled_up(population, parents) for population in self._loaded.each)
        return Baskets(
            GroupedTransactions(list(populations), self._loaded.groups, self._loaded.has_customers),
            [*self.notes, *parents.notes, f"Items are rolled up to {to!r}."],
        )

    def score(self, rules: Data, *, measures: MeasureNames = None, level: float = 0.95) -> pl.DataFrame:
        """Do rules found elsewhere hold here? Their `antecedent` and `consequent` with these baskets' measures.

        Rows keep their order. With groups, a rule is counted in the group that its row names, or else in every group.

            december.score(november.rules(top=50))
        """
        view, table = view_of(self._loaded, measures, level), open_table(rules, SIDES)
        by = [name for name in self._loaded.groups.keys.columns if table.matches(name)] if self._loaded.groups else []
        frame = table.read(SIDES + by, allow_empty=True)
        sides = restore_lists(frame.select(SIDES)) if table.spelling.untyped else frame.select(SIDES)
        own_keys = self._loaded.groups.keys.select(by) if self._loaded.groups and by else None
        unknown: list[object] = []

        def scored(population: Transactions) -> pl.DataFrame:
            rows = np.ones(frame.height, bool)
            for key in () if own_keys is None else own_keys[self._loaded.each.index(population)]:
                rows &= as_text(frame.get_column(key.name)).eq_missing(as_text(key)).to_numpy()
            result, missing = score_table(population, sides.filter(rows), view)
            unknown.extend(missing)
            return result

        result = self._loaded.stacked(scored)
        warn(unknown_note(unknown, "their rules have a count of zero"))
        return result

    def changes(
        self,
        earlier: "Baskets",
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        max_len: int | None = 2,
        max_q: float | None = 0.05,
    ) -> pl.DataFrame:
        """Which rules grew stronger or weaker since `earlier`? The surest first.

        A rule that meets the threshold (default 5 baskets) in either period is counted in both. Columns: the sides;
        `count`, `confidence`, `lift` and `adjusted_lift`, each also `_earlier`; `change`, the ratio of the adjusted
        lifts; `p_value` and `q_value`.

            december.changes(november)
        """
        check_thresholds(min_support, min_count)
        check_count("max_len", max_len, least=2)
        check_max_q(max_q)
        if not isinstance(earlier, Baskets):
            raise DataError("earlier must be loaded baskets: pass lk.baskets(...) of the earlier period.")
        min_count = _PAIR_COUNT if min_support is None and min_count is None else min_count
        own, theirs = self._loaded.by_key(), earlier._loaded.by_key()
        shared = [key for key in own if key in theirs]
        if not shared:
            raise DataError("The two periods have no group in common. Load both with the same by=, or both without.")
        if alone := [key for key in own | theirs if key not in shared]:
            warn([f"{counted(len(alone), 'group')} found in only one period left out: {listed(alone)}."])
        before = {own[key]: theirs[key] for key in shared}
        return self._loaded.stacked(
            lambda now: (
                change_table(now, before[now], min_support, min_count, max_len, max_q) if now in before else None
            )
        )

    def sql(self, query: str) -> pl.DataFrame:
        """Run a duckdb SELECT on the tables `items` and `pairs`, which are `.items` and `.pairs()`.

        b.sql("SELECT * FROM pairs WHERE antecedent LIKE '%milk%' AND q_value < 0.05")
        """
        from liftkit.io.duckdb import query_frames

        return query_frames(
            str(query), {"items": self.items} | ({"pairs": self._pairs} if re.search("(?i)pairs", str(query)) else {})
        )

    @cached_property
    def _pairs(self) -> pl.DataFrame:
        return self.pairs()
