"""`Baskets`, with a method for each query: itemsets, rules, pairs, recommendations and the rest."""

import re
from dataclasses import replace
from functools import cached_property

import polars as pl

from liftkit.association import hierarchy as hierarchies
from liftkit.association import related_items
from liftkit.association.arguments import check_query
from liftkit.association.changes import compare_periods
from liftkit.association.item_codes import encode_item_lists, item_code, side_codes, warn_of_unknown_items
from liftkit.association.mining.mine import mine
from liftkit.association.recommend import read_carts, recommend_items
from liftkit.association.rules.generate import RuleFilters, find_rules, search_rules
from liftkit.association.rules.measures import ON_SUB_RULES, MeasureNames, measure_names
from liftkit.association.rules.rule_set import recount
from liftkit.association.rules.table import RuleView, rule_table
from liftkit.association.score import score_rules
from liftkit.association.transactions import GroupedTransactions, Transactions
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.limits import MAX_RESULTS
from liftkit.messages import Option, PythonAdvice
from liftkit.notes import note
from liftkit.phrases import counted
from liftkit.stats.multiple_testing import MAX_Q

SHORT_LIST = {"top": 100, "max_q": MAX_Q, "redundant": False}  # what to show when the user gives no threshold

_PAIR_COUNT = 5  # the baskets that a pair needs, by default


class Baskets:
    """Made by `baskets`. Thresholds are inclusive; a search with more than `max_results` raises `LimitError`."""

    def __init__(self, loaded: GroupedTransactions, notes: list[str]) -> None:
        self._loaded, self.notes = loaded, notes
        self.n_baskets = sum(transactions.n_baskets for transactions in loaded.by_group)

    def __repr__(self) -> str:
        size = f"{counted(self.n_baskets, 'basket')} of {counted(len(self._loaded.sold), 'item')}"
        size += f" in {counted(len(self._loaded.by_group), 'group')}" if self._loaded.groups else ""
        return "\n".join([size, *(f"Note: {note}" for note in self.notes)])

    @cached_property
    def groups(self) -> pl.DataFrame:
        """`n_baskets`, for each group."""
        return self._loaded.for_each_group(lambda each: pl.DataFrame({"n_baskets": [each.n_baskets]}))

    @cached_property
    def items(self) -> pl.DataFrame:
        """`item`, `count` and `support`, and `amount` if there is one; commonest first."""
        return self._loaded.for_each_group(lambda transactions: transactions.items.table())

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
        self._check("itemsets", locals())

        def table(transactions: Transactions) -> pl.DataFrame:
            least = transactions.least_count(min_support, min_count)
            return mine(transactions, least, max_len, max_results, kind).table(transactions.n_baskets)

        return self._loaded.for_each_group(table, max_results)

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
        """What else do baskets with these items hold? Each row is a rule, with the best by `sort` first.

        Columns: `antecedent` and `consequent` (lists), `count`, `antecedent_count`, `consequent_count`, `support`,
        `confidence`, `lift` and `adjusted_lift` with their intervals, and `q_value`; or those in `measures`.
        With a customer column, `customers` counts distinct customers, and intervals and `q_value` allow for repeats.
        `antecedent` and `consequent` name items that each side must hold. `redundant=False` drops a rule that a
        sub-rule matches in confidence; with `max_q`, a rule must beat each sub-rule significantly. The default `sort`
        is "lift". With `top` and no threshold it is "excess", the baskets beyond chance.

            b.rules(min_support=0.001, min_confidence=0.8)
            b.rules(top=20, max_q=0.05, redundant=False)
        """
        self._check("rules", locals())
        sides = side_codes(self._loaded, antecedent, consequent)
        filters = RuleFilters(min_support, min_count, max_len, max_q, min_confidence, min_lift, *sides, max_results)
        filters = replace(filters, max_consequent=max_consequent, redundant=redundant)
        view = self._view(measures, level, sort or filters.default_sort, top, single_items=False)
        return search_rules(self._loaded, filters, view, is_default_sort=sort is None)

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
        self._check("pairs", locals())
        if min_support is None and min_count is None and top is None:
            min_count = _PAIR_COUNT
        sides = side_codes(self._loaded, antecedent, consequent)
        if max(map(len, sides)) > 1:
            raise DataError("A pair has one item on each side. For several, use rules.")
        filters = RuleFilters(min_support, min_count, 2, max_q, min_confidence, min_lift, *sides, max_results)
        view = self._view(measures, level, sort or filters.default_sort, top, single_items=True)
        return search_rules(self._loaded, filters, view, is_default_sort=sort is None)

    def lift(
        self, antecedent: object, consequent: object, *, measures: MeasureNames = None, level: float = 0.95
    ) -> pl.DataFrame:
        """One row of `rules` for any two items or sets of items, however rare. Its `q_value` is that of a lone test.

        b.lift(["pasta", "basil"], "parmesan")
        """
        self._check("lift", locals())
        left, right = side_codes(self._loaded, antecedent, consequent)
        if not (len(left) and len(right)):
            raise DataError("Each side of a rule needs at least one item.")
        view = self._view(measures, level, None, None, single_items=False)
        subsets = bool(ON_SUB_RULES.intersection(view.columns))
        return self._loaded.for_each_group(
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
        """What sells with this product? The pairs with the most baskets beyond chance come first.

        b.bought_with("whole milk", top=10)
        """
        self._check("bought_with", locals())
        code, view = item_code(self._loaded, item), self._view(measures, level, sort, top, single_items=True)
        return self._loaded.for_each_group(
            lambda each: rule_table(related_items.bought_with(each, code, min_count), view)
        )

    def substitutes(
        self,
        item: object = None,
        top: int | None = 20,
        *,
        max_q: float | None = MAX_Q,
        measures: MeasureNames = ("default", "expected_count"),
        level: float = 0.95,
    ) -> pl.DataFrame:
        """What is bought with this product less often than by chance, or never? The surest shortfall comes first.

        Here `q_value` tests for too few baskets. Without `item`, every pair is looked at, and listed once.

            b.substitutes("whole milk")
        """
        self._check("substitutes", locals())
        code = None if item is None else item_code(self._loaded, item)
        view = self._view(measures, level, "adjusted_lift_high", top, single_items=True)
        return self._loaded.for_each_group(lambda each: rule_table(related_items.substitutes(each, code, max_q), view))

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
        self._check("recommend", locals())
        ids, lists = read_carts(carts, basket, item)
        items, filters = encode_item_lists(lists, self._loaded.labels), RuleFilters(None, min_count, 2, max_q)
        warn_of_unknown_items(items.unknown, "those play no part")
        return self._loaded.for_each_group(
            lambda each: recommend_items(find_rules(each, filters), ids, items, top, level)
        )

    def roll_up(self, hierarchy: Data, item: str, to: str) -> "Baskets":
        """The same baskets with each item replaced by its parent: the `to` beside its `item` in `hierarchy`.

        b.roll_up("products.csv", "product", "category").pairs()
        """
        parents = hierarchies.read_parents(hierarchy, item, to, self._loaded.labels, self._loaded.sold)
        by_group = [hierarchies.roll_up(each, parents) for each in self._loaded.by_group]
        notes = [*self.notes, *parents.notes, note("rolled_up", f"Items are rolled up to {to!r}.", columns=[to])]
        return Baskets(GroupedTransactions(by_group, self._loaded.groups, self._loaded.has_customers), notes)

    def score(self, rules: Data, *, measures: MeasureNames = None, level: float = 0.95) -> pl.DataFrame:
        """Do rules found elsewhere hold here? Their `antecedent` and `consequent` with these baskets' measures.

        Rows keep their order. With groups, a rule is counted in the group that its row names, or else in every group.

            december.score(november.rules(top=50))
        """
        self._check("score", locals())
        return score_rules(self._loaded, rules, self._view(measures, level, None, None, single_items=False))

    def changes(
        self,
        earlier: "Baskets",
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        max_len: int | None = 2,
        max_q: float | None = MAX_Q,
    ) -> pl.DataFrame:
        """Which rules grew stronger or weaker since `earlier`? The surest change comes first.

        A rule that meets the threshold (default 5 baskets) in either period is counted in both. Columns: the sides;
        `count`, `confidence`, `lift` and `adjusted_lift`, each also `_earlier`; `change`, the ratio of the adjusted
        lifts; `p_value` and `q_value`.

            december.changes(november)
        """
        self._check("changes", locals())
        if not isinstance(earlier, Baskets):
            advice = PythonAdvice("pass lk.baskets(...) of the earlier period", "name the earlier period's orders")
            raise DataError(Option("earlier"), " must be loaded baskets: ", advice, ".")
        min_count = _PAIR_COUNT if min_support is None and min_count is None else min_count
        return compare_periods(self._loaded, earlier._loaded, RuleFilters(min_support, min_count, max_len, max_q))

    def sql(self, query: str) -> pl.DataFrame:
        """Run a duckdb SELECT on the tables `items` and `pairs`, which are `.items` and `.pairs()`.

        b.sql("SELECT * FROM pairs WHERE antecedent LIKE '%milk%' AND q_value < 0.05")
        """
        from liftkit.io.duckdb import query_frames

        pairs = {"pairs": self._pairs} if re.search("(?i)pairs", str(query)) else {}
        return query_frames(str(query), {"items": self.items} | pairs)

    @cached_property
    def _pairs(self) -> pl.DataFrame:
        return self.pairs()

    def _check(self, query: str, options: dict[str, object]) -> None:
        check_query(query, options, has_amounts=self._loaded.has_amounts, has_customers=self._loaded.has_customers)

    def _view(
        self, measures: MeasureNames, level: float, sort: str | None, top: int | None, single_items: bool
    ) -> RuleView:
        columns = measure_names(measures, self._loaded.has_amounts, self._loaded.has_customers)
        unlisted_sort = [sort] if measures is None and sort and sort not in columns else []
        return RuleView(columns + unlisted_sort, level, sort, top, single_items)
