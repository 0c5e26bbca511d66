"""Itemsets and pairs on public data. Everyone starts from order lines with text labels, grouped by basket."""

import os
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import liftkit as lk
from benchmarks.coverage import logs
from benchmarks.timing import Contender, Workload

DATA = Path(os.environ.get("LIFTKIT_PUBLIC", Path(__file__).resolve().parents[2] / "shared")) / "data"


def lines_of(name):
    if not DATA.is_dir():
        raise SystemExit(f"The public data is not in {DATA}. docs/performance.md says what goes there.")
    if name == "Online Retail":
        sales = pl.read_parquet(DATA / "baskets/online_retail.parquet").filter(pl.col("Quantity") > 0)
        return sales.select(basket="InvoiceNo", item="StockCode").rechunk()
    lists = [line.split() for line in (DATA / f"fimi/{name}.dat").read_text().splitlines()]
    return pl.DataFrame({"item": lists}).with_row_index("basket").explode("item").rechunk()


def lists_of(lines):
    return lines.group_by("basket").agg("item")["item"].to_list()


def _canonical(items, counts):
    joined = pl.Series(items, dtype=pl.List(pl.String)).list.sort().list.join(" ")
    return pl.DataFrame({"items": joined, "count": pl.Series(counts).cast(pl.Int64)}).sort("items")


def itemsets(name, min_count, kind="frequent"):
    import fim
    import rusket

    lines = lines_of(name)
    pandas_lines, n_baskets = lines.to_pandas(), lines["basket"].n_unique()

    def pyfim(miner):
        return Contender(
            lambda: miner(lists_of(lines), supp=-min_count, target={"frequent": "s"}.get(kind, kind[0])),
            lambda found: _canonical([list(items) for items, _ in found], [count for _, count in found]),
        )

    def rusket_miner(miner):  # from pandas, which is several times faster for it than from polars
        support = (min_count - 0.5) / n_baskets
        return Contender(
            lambda: miner.from_transactions(pandas_lines, "basket", "item", min_support=support).mine(),
            lambda found: _canonical(pl.Series(found["itemsets"]), np.round(found["support"].to_numpy() * n_baskets)),
        )

    def check(ours, theirs):  # pyfim leaves out an item that is in every basket
        assert_frame_equal(*(each.filter(pl.col("count") < n_baskets) for each in (ours, theirs)))

    ours = Contender(
        lambda: lk.baskets(lines, "basket", "item").itemsets(min_count=min_count, kind=kind),
        lambda found: _canonical(found["items"], found["count"]),
    )
    # rusket has no maximal sets, and its LCM returns sets that are not closed.
    peers = {"pyfim eclat": pyfim(fim.eclat), "pyfim fpgrowth": pyfim(fim.fpgrowth)}
    if kind == "frequent":
        peers["rusket FPGrowth"] = rusket_miner(rusket.FPGrowth)
        if n_baskets < 50_000:  # beyond that it takes from ten seconds to many minutes
            peers["rusket Eclat"] = rusket_miner(rusket.Eclat)
    title = "itemsets" if kind == "frequent" else f"{kind} sets"
    return Workload(f"{title}: {name}, count {min_count}", 2, ours, peers, check)


def rules(name, min_count, max_consequent):
    """Confidence above 0.5. pyfim makes only single consequents, and rusket only all of them."""
    import fim
    import rusket

    lines = lines_of(name)
    pandas_lines, n_baskets = lines.to_pandas(), lines["basket"].n_unique()

    def canonical(antecedents, consequents, lifts):
        sides = (
            pl.Series(side, dtype=pl.List(pl.String)).list.sort().list.join(" ") for side in (antecedents, consequents)
        )
        return pl.DataFrame(
            [*(side.alias(name) for side, name in zip(sides, "ab", strict=True)), pl.Series("lift", lifts)]
        ).sort("a", "b")

    def pyfim(miner):
        return Contender(
            lambda: miner(lists_of(lines), target="r", supp=-min_count, conf=50.001, zmin=2, report="abcl", mode="o"),
            lambda found: canonical(
                [list(rule[1]) for rule in found], [[rule[0]] for rule in found], [rule[-1] for rule in found]
            ),
        )

    def rusket_rules():
        miner = rusket.FPGrowth.from_transactions(
            pandas_lines, "basket", "item", min_support=(min_count - 0.5) / n_baskets
        )
        return miner.association_rules("confidence", 0.50001, return_metrics=["support", "confidence", "lift"])

    def rusket_answer(found):
        found = found[found["consequents"].map(len) <= (max_consequent or n_baskets)]
        return canonical(
            list(map(list, found["antecedents"])), list(map(list, found["consequents"])), found["lift"].to_numpy()
        )

    options = {"min_count": min_count, "min_confidence": 0.50001, "max_consequent": max_consequent, "measures": "plain"}
    ours = Contender(
        lambda: lk.baskets(lines, "basket", "item").rules(**options),
        lambda found: canonical(found["antecedent"], found["consequent"], found["lift"]),
    )
    peers = {"rusket": Contender(rusket_rules, rusket_answer)}
    if max_consequent == 1:
        peers |= {"pyfim eclat": pyfim(fim.eclat), "pyfim fpgrowth": pyfim(fim.fpgrowth)}
    title = f"rules: {name}, count {min_count}" + ("" if max_consequent else ", any consequent")
    return Workload(title, 2, ours, peers, assert_frame_equal)


def adjustment():
    """What the default columns cost beyond the plain ones, loading and the fit of chance included."""
    lines = lines_of("Online Retail")

    def pairs_with(measures):
        return Contender(lambda: lk.baskets(lines, "basket", "item").pairs(min_count=10, measures=measures))

    def check(default, plain):
        assert_frame_equal(default[plain.columns], plain)

    return Workload(
        "all pairs with adjusted lift and q-values",
        0.5,
        pairs_with(None),
        {"plain columns": pairs_with("plain")},
        check,
    )


def customers():
    """The same with customers, whose repeats are counted for every pair."""
    lines = logs.complete_journey().select("customer_id", "basket", "item").rechunk()

    def pairs_with(customer, measures):
        return Contender(lambda: lk.baskets(lines, "basket", "item", customer=customer).pairs(measures=measures))

    def check(default, plain):
        assert_frame_equal(*(each.drop("lift_low", "lift_high") for each in (default[plain.columns], plain)))

    title = "all pairs with adjusted lift, q-values and customers, Complete Journey"
    return Workload(title, 0.33, pairs_with("auto", None), {"plain columns": pairs_with(None, "plain")}, check)


def bought_with():
    path = DATA / "baskets/online_retail.parquet"
    loaded = lk.baskets(path, "InvoiceNo", "StockCode")
    load = Contender(lambda: lk.baskets(path, "InvoiceNo", "StockCode"), lambda again: again.bought_with("85123A"))
    ours = Contender(lambda: loaded.bought_with("85123A"))
    return Workload(
        "`bought_with` the commonest item, Online Retail", 10, ours, {"loading the file": load}, assert_frame_equal
    )


def pairs():
    import duckdb
    from fastapriori import find_associations

    lines = lines_of("Online Retail")
    pandas_lines, n_baskets = lines.to_pandas(), lines["basket"].n_unique()
    columns = ["antecedent", "consequent", "count", "confidence", "lift"]

    def fastapriori():  # left unsorted, which halves its time
        return find_associations(pandas_lines, "basket", "item", min_support=9.5 / n_baskets, sorted_by=None)

    def self_join():
        connection = duckdb.connect()
        connection.register("lines", lines)
        query = """
            WITH held AS (SELECT DISTINCT basket, item FROM lines),
            items AS (SELECT item, count(*) AS n FROM held GROUP BY item),
            together AS (
                SELECT a.item AS a, b.item AS b, count(*) AS n FROM held a JOIN held b USING (basket)
                WHERE a.item <> b.item GROUP BY ALL HAVING count(*) >= 10)
            SELECT a, b, together.n, together.n / x.n AS confidence, together.n * ? / (x.n * y.n) AS lift
            FROM together JOIN items x ON x.item = a JOIN items y ON y.item = b"""
        return pl.DataFrame(connection.sql(query, params=[n_baskets]))

    def check(ours, theirs):
        theirs.columns = columns
        ours, theirs = (each.sort(columns[:2]) for each in (ours, theirs))
        assert_frame_equal(ours, theirs, check_dtypes=False, abs_tol=1e-6, rel_tol=0)  # fastapriori rounds

    peers = {
        "fastapriori": Contender(
            fastapriori, lambda found: pl.from_pandas(found[["item_A", "item_B", "instances", "confidence", "lift"]])
        ),
        "duckdb self-join": Contender(self_join),
    }
    ours = Contender(
        lambda: lk.baskets(lines, "basket", "item").pairs(min_count=10, measures="plain"), lambda found: found[columns]
    )
    return Workload("all pairs, Online Retail, count 10, like measures", 3, ours, peers, check)
