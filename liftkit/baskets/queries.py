"""`baskets`: transactions loaded once, and the questions they answer."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.baskets.encoding import Encoding, encode
from liftkit.baskets.itemsets import Itemsets, as_lists, mine
from liftkit.baskets.layouts import LAYOUTS, read_layout
from liftkit.baskets.measures import Measures
from liftkit.baskets.rules import RuleQuery, rule_table
from liftkit.data.labels import as_text
from liftkit.data.sources import Data
from liftkit.data.table import as_names
from liftkit.errors import DataError, counted, did_you_mean, listed
from liftkit.runtime.arrays import Ints
from liftkit.runtime.limits import MAX_RESULTS
from liftkit.stats.checks import check_choice, check_count, check_level, is_number


def baskets(
    data: Data,
    basket: str | Sequence[str] | None = None,
    item: str | None = None,
    *,
    layout: str = "long",
    quantity: str | None = "auto",
    exclude: object = (),
    separator: str | None = None,
) -> "Baskets":
    """Load transactions, to ask what sells together.

    `layout` is "long" (a row an item bought), "lists" (a list column), "lines" (a basket a line, split at
    `separator`) or "onehot" (a true/false column an item). `basket` may be several columns. An item counts once a
    basket. Lines whose `quantity` is zero or less are returns and are left out; "auto" uses a column named quantity
    or qty, and None keeps every line. `exclude` hides items, such as postage, without removing their baskets.

        b = lk.baskets("order_lines.csv", "order_id", "product")
        b.rules(min_support=0.01, min_confidence=0.3)
    """
    check_choice("layout", layout, LAYOUTS)
    lines = read_layout(data, as_names(basket), item, layout, quantity, separator)
    notes = lines.notes + lines.items.notes
    hidden = np.zeros(len(lines.items.values), bool)
    if excluded := _as_items(exclude):
        codes = lines.items.find(excluded)
        hidden[[code for code in codes if code is not None]] = True
        if absent := [name for name, code in zip(excluded, codes, strict=True) if code is None]:
            notes.append(f"exclude= names {listed(absent)}, which no basket holds.")

    encoding, repeats = encode(lines.baskets, lines.basket_count, lines.items, hidden)
    if not encoding.n_baskets:
        raise DataError(" ".join(["No basket has an item. Check the file and the columns named.", *notes]))
    if repeats:
        notes.append(f"{counted(repeats, 'repeat')} of an item within a basket counted once.")
    if empty := lines.basket_count - encoding.n_baskets:
        notes.append(f"{counted(empty, 'basket')} with no item left not counted.")
    return Baskets(encoding, notes)


def _as_items(items: object) -> list[object]:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


class Baskets:
    """Made by `baskets`. Thresholds are inclusive; a search with more than `max_results` raises `LimitError`."""

    def __init__(self, encoding: Encoding, notes: list[str]) -> None:
        self._encoding = encoding
        self.n_baskets = encoding.n_baskets
        self.notes = notes

    def __repr__(self) -> str:
        size = f"{counted(self.n_baskets, 'basket')} of {counted(len(self._encoding.codes), 'item')}"
        return "\n".join([size, *(f"Note: {note}" for note in self.notes)])

    @cached_property
    def items(self) -> pl.DataFrame:
        """`item`, `count` and `support`, commonest first."""
        counts = self._encoding.counts.astype(np.int64)
        labels = self._encoding.labels.values.gather(self._encoding.codes)
        return pl.DataFrame({"item": labels, "count": counts, "support": counts / self.n_baskets})

    def itemsets(
        self,
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        max_len: int | None = None,
        max_results: int = MAX_RESULTS,
    ) -> pl.DataFrame:
        """Which sets of items are common? `items`, `length`, `count` and `support`; shortest, then commonest, first.

        b.itemsets(min_support=0.01, max_len=3)
        """
        check_count("max_len", max_len)
        check_count("max_results", max_results)
        return mine(self._encoding, self._min_count(min_support, min_count), max_len, max_results).table(self.n_baskets)

    def rules(
        self,
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        min_confidence: float = 0,
        min_lift: float | None = None,
        max_len: int | None = None,
        max_consequent: int | None = 1,
        sort: str = "lift",
        level: float = 0.95,
        max_results: int = MAX_RESULTS,
    ) -> pl.DataFrame:
        """What else do baskets with these items hold? A row a rule, highest `sort` first.

        Support and `max_len` are those of the whole rule. Columns: `antecedent` and `consequent` (lists), `count`,
        `antecedent_count`, `consequent_count`, `support`, `confidence`, and `lift` with `lift_low` and `lift_high`.

            b.rules(min_support=0.001, min_confidence=0.8)
        """
        check_count("max_len", max_len, least=2)
        query = RuleQuery(min_confidence, min_lift, max_consequent, sort, level, max_results)
        sets = self._sets_for(query, self._min_count(min_support, min_count), max_len)
        return rule_table(sets, self.n_baskets, query, sets.lists)

    def pairs(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        min_confidence: float = 0,
        min_lift: float | None = None,
        sort: str = "lift",
        level: float = 0.95,
        max_results: int = MAX_RESULTS,
    ) -> pl.DataFrame:
        """Which two items go together? The columns of `rules`, with single items and both directions.

        With neither threshold, a pair needs 5 baskets.

            b.pairs(min_count=20, min_lift=2)
        """
        query = RuleQuery(min_confidence, min_lift, 1, sort, level, max_results)
        sets = self._sets_for(query, self._min_count(min_support, min_count, default=5), 2)
        singles = sets.labels.gather(sets.matrix(1).ravel())
        return rule_table(sets, self.n_baskets, query, singles.gather)

    def lift(self, antecedent: object, consequent: object, *, level: float = 0.95) -> pl.DataFrame:
        """One row of `rules` for any two items or sets of items, however rare.

        b.lift(["pasta", "basil"], "parmesan")
        """
        check_level(level)
        encoding = self._encoding
        left, right = self._ranks(antecedent), self._ranks(consequent)
        if len(shared := np.intersect1d(left, right)):
            raise DataError(
                f"{listed(self.items['item'].gather(shared))} is on both sides. A rule's sides share no item."
            )
        both, with_a, with_b = (
            np.array([len(encoding.holding(ranks))], np.float64) for ranks in (np.append(left, right), left, right)
        )
        sides = {
            name: as_lists(encoding.labels.values, np.sort(encoding.codes[ranks])[None])
            for name, ranks in (("antecedent", left), ("consequent", right))
        }
        return pl.DataFrame(sides | Measures(both, with_a, with_b, self.n_baskets, level).columns(), nan_to_null=True)

    def _sets_for(self, query: RuleQuery, min_count: int, max_len: int | None) -> Itemsets:
        # Many sets may give few rules, so a low limit on rules is no limit on the sets behind them.
        return mine(self._encoding, min_count, max_len, max(query.max_results, MAX_RESULTS))

    def _ranks(self, items: object) -> Ints:
        wanted = _as_items(items)
        if not wanted:
            raise DataError("Each side of a rule needs at least one item.")
        encoding = self._encoding
        codes = encoding.labels.find(wanted)
        for name, code in zip(wanted, codes, strict=True):
            if code is None or code not in encoding.codes:
                hint = did_you_mean(str(name), as_text(self.items["item"])) or " See .items for those there are."
                raise DataError(f"No basket holds the item {name!r}.{hint}")
        return np.flatnonzero(np.isin(encoding.codes, np.array(codes)))

    def _min_count(self, min_support: float | None, min_count: int | None, default: int | None = None) -> int:
        """The fewest baskets that meet both thresholds."""
        check_count("min_count", min_count)
        if min_support is None:
            if (least := min_count or default) is None:
                raise DataError("Say how common a set must be: min_support (0.01 is 1% of baskets) or min_count.")
            return min(int(least), self.n_baskets + 1)
        if not (is_number(min_support) and 0 < min_support <= 1):
            raise DataError(
                "min_support is the share of baskets that hold all the items, above 0 and at most 1 (0.01 is 1%); "
                f"got {min_support!r}. For a number of baskets use min_count."
            )
        # 0.28 * 25 is above 7 in floating point, but 7 / 25 is 0.28.
        least = max(math.ceil(min_support * self.n_baskets) - 1, 1)
        while least / self.n_baskets < min_support:
            least += 1
        return min(max(least, int(min_count or 1)), self.n_baskets + 1)
