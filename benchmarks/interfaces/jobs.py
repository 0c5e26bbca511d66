"""The jobs that are timed. Each names a call, its input table, its baseline and its command."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

import liftkit as lk
from benchmarks.interfaces import baselines, shapes
from benchmarks.interfaces.shapes import NUMBERS, WORDS

FEATURES, BASKETS = NUMBERS + WORDS, ["order", "product"]
ITEM = "Own-brand product of the line 3, family size"
INTERFACES = ("polars", "pandas", "Parquet", "CSV", "duckdb", "command")
SPEC = """
title = "Weekly baskets"
period = "week"
sources.sales = {{ path = {path}, time = "time" }}
sections = [{{ name = "together", kind = "pairs", basket = "order", item = "product", min_count = 3 }}]
"""


@dataclass(frozen=True)
class Job:
    title: str
    columns: list[str] | None
    ours: Callable[[Any, int], Any] | None  # takes the data and its length; returns a figure to compare, if any
    peer: str
    baseline: Callable[[Any, int], Any]
    command: str = ""
    table: Callable[[int], pl.DataFrame] = shapes.customers
    most: int = 10**7  # the most rows to time; lower for a table that would not fit in memory
    from_pandas: bool = False
    reads: int = 1
    interfaces: tuple[str, ...] = INTERFACES


@cache
def model():
    return lk.logistic(shapes.customers(50_000), "bought", FEATURES)


@cache
def margin_model():
    return lk.svm(shapes.customers(50_000), "arm", NUMBERS, positive="mailed")


@cache
def campaign():
    return lk.target(shapes.customers(50_000), "bought", FEATURES, id="id", model="logistic")


def save_model():
    """Commands and baselines read the saved model, so that their times include no fit."""
    model().save("model.json")
    model().terms.write_parquet("terms.parquet")


def min_count_for(rows):
    return max(rows // 20_000, 4)


def load_baskets(data, **options):
    return lk.baskets(data, "order", "product", **options)


def without_length(function, **options):
    return lambda data, _: function(data, **options)


def customers(title, columns, ours, peer, baseline, command, **more):
    return Job(title, columns, without_length(ours), peer, without_length(baseline), command, **more)


def slope(fitted, term="age"):
    return fitted.terms.filter(term=term)["estimate"][0]


def queries(data, rows):
    b, min_count = load_baskets(data), min_count_for(rows)
    b.lift(ITEM, ITEM.replace("3", "4"))
    b.substitutes(ITEM)
    b.recommend([[ITEM]] * 1000, min_count=min_count)
    b.score(b.pairs(min_count=min_count, top=100))
    b.changes(b, min_count=min_count)
    b.sql("FROM items")
    b.roll_up(b.items.with_columns(aisle=pl.col("item").str.slice(30, 2)), "item", "aisle")
    return b.pairs(min_count=min_count, measures="count").height


def scored_to_file(data):
    model().predict_to(data, "scored.parquet")
    return baselines.last_score()


def charts(data):
    curve = lk.curve(data, "bought", "score")
    for draw in (lk.plot.roc, lk.plot.precision_recall, lk.plot.gains, lk.plot.scores):
        lk.plot.save(draw(curve), "chart.svg")


def pairs_by_store(data, rows):
    return load_baskets(data, by="store").pairs(min_count=3, measures="plain").height


def classified(data):
    x, y = data[NUMBERS], data["bought"]
    return 100 * lk.Classifier().fit(x, y).predict_proba(x)[0, 1]


def spec_for(file):
    (spec := Path("weekly.toml")).write_text(SPEC.format(path=json.dumps(str(file))))
    return spec


def report_pairs(file):
    written = lk.report(spec_for(file), as_of=baselines.CUTOFF, out=tempfile.mkdtemp(dir="."))
    return pl.read_parquet(written.path / "tables/together.parquet").height


SCORED, ON_LINES = "--outcome bought --score", "--basket order --item product"
JOBS = {
    "logistic": customers(
        "`logistic`: weights, rare events, long labels",
        [*FEATURES, "bought", "weight"],
        lambda data: slope(lk.logistic(data, "bought", FEATURES, weight="weight")),
        "glum",
        baselines.glum,
        "fit --outcome bought --weight weight --exclude weight",
        from_pandas=True,
    ),
    "wide": customers(
        "`logistic`: 300 features",
        None,
        lambda data: slope(lk.logistic(data, "bought"), "x0"),
        "scikit-learn, no errors",
        baselines.wide,
        "fit --outcome bought",
        table=shapes.wide,
        most=100_000,
    ),
    "multinomial": customers(
        "`multinomial`",
        [*NUMBERS, "tier"],
        lambda data: slope(lk.multinomial(data, "tier")),
        "scikit-learn, no errors",
        baselines.multinomial,
        "fit --outcome tier --kind multinomial",
    ),
    "ordinal": customers(
        "`ordinal`",
        [*NUMBERS, "tier"],
        lambda data: slope(lk.ordinal(data, "tier", order=["bronze", "silver", "gold"])),
        "statsmodels",
        baselines.ordinal,
        "fit --outcome tier --kind ordinal --order bronze,silver,gold",
    ),
    "svm": customers(
        "`svm`",
        [*NUMBERS, "arm"],
        lambda data: lk.svm(data, "arm", positive="mailed") and None,
        "scikit-learn LinearSVC",
        baselines.svm,
        "fit --outcome arm --positive mailed --kind svm",
    ),
    "classifier": customers(
        "`Classifier`: fit and `predict_proba`",
        [*NUMBERS, "bought"],
        classified,
        "scikit-learn",
        baselines.classified,
        "",
        interfaces=("polars", "pandas"),
    ),
    "predict": customers(
        "`predict`",
        FEATURES,
        lambda data: model().predict(data).mean(),
        "polars",
        lambda frame: baselines.predict(frame, model().terms),
        "",
    ),
    "predict-to": customers(
        "`predict_to`",
        ["id", *FEATURES],
        scored_to_file,
        "polars",
        baselines.scored_to_file,
        "score --model model.json -o scored.parquet",
    ),
    "decision": customers(
        "`decision`",
        NUMBERS,
        lambda data: len(margin_model().decision(data)),
        "polars",
        baselines.decision,
        "",
    ),
    "feature-tests": customers(
        "`logistic` and `feature_tests`",
        [*NUMBERS, "bought"],
        lambda data: lk.logistic(data, "bought").feature_tests(data)["chi_square"][0],
        "scikit-learn",
        baselines.likelihood_ratios,
        "",
    ),
    "margins": customers(
        "`logistic` and `marginal_effects`",
        [*NUMBERS, "bought"],
        lambda data: 100 * lk.logistic(data, "bought").marginal_effects(data)["effect"][0],
        "statsmodels",
        baselines.marginal_effects,
        "",
    ),
    "explain": customers(
        "`explain`",
        FEATURES,
        lambda data: model().explain(data).height,
        "numpy",
        lambda frame: baselines.explain(frame, model().terms),
        "",
    ),
    "target": customers(
        "`target`: text ids",
        ["id", *FEATURES, "bought"],
        lambda data: slope(lk.target(data, "bought", id="id", model="logistic").model),
        "scikit-learn",
        baselines.target,
        "target --outcome bought --id id --model logistic",
    ),
    "uplift-model": customers(
        "`uplift_model`",
        [*NUMBERS, "arm", "bought"],
        lambda data: slope(lk.uplift_model(data, "bought", "arm", control="holdout").model),
        "scikit-learn",
        baselines.uplift_model,
        "target --outcome bought --arm arm --control holdout",
    ),
    "gains": customers(
        "`gains`: heavy ties, weights",
        ["bought", "tied", "weight"],
        lambda data: lk.gains(data, "bought", "tied", weight="weight")["events"][0],
        "polars",
        baselines.tied_gains,
        f"gains {SCORED} tied --weight weight",
    ),
    "gains-by": customers(
        "`gains`: 5,000 groups",
        ["bought", "score", "store"],
        lambda data: lk.gains(data, "bought", "score", by="store")["events"].sum(),
        "polars",
        baselines.gains_by_store,
        f"gains {SCORED} score --by store",
    ),
    "evaluate": customers(
        "`evaluate`: heavy ties, weights",
        ["bought", "tied", "weight"],
        lambda data: lk.evaluate(data, "bought", "tied", weight="weight")["auc"][0],
        "rapidstats, AUC alone",
        baselines.rapidstats,
        f"evaluate {SCORED} tied --weight weight",
    ),
    "evaluate-by": customers(
        "`evaluate`: 5,000 groups",
        ["bought", "score", "store"],
        lambda data: lk.evaluate(data, "bought", "score", by="store")["auc"].mean(),
        "polars, AUC alone",
        baselines.auc_by_store,
        f"evaluate {SCORED} score --by store",
    ),
    "curve": customers(
        "`curve`",
        ["bought", "score"],
        lambda data: lk.curve(data, "bought", "score")["precision"].mean(),
        "polars",
        baselines.curve,
        f"curve {SCORED} score -o curve.parquet",
    ),
    "charts": customers(
        "`curve` and its four charts, as SVG", ["bought", "score"], charts, "matplotlib", baselines.charts, ""
    ),
    "threshold": customers(
        "`best_threshold`",
        ["bought", "score"],
        lambda data: lk.best_threshold(data, "bought", "score")["youden"][0],
        "polars",
        baselines.youden,
        f"threshold {SCORED} score",
    ),
    "compare": customers(
        "`compare`",
        ["bought", "score", "tied"],
        lambda data: lk.compare(data, "bought", ["score", "tied"])["auc_difference"][0],
        "polars",
        baselines.delong,
        f"compare {SCORED} score,tied",
    ),
    "confusion": customers(
        "`confusion`",
        ["tier", "guess"],
        lambda data: lk.confusion(data, "tier", "guess").accuracy,
        "scikit-learn",
        baselines.confusion,
        "confusion --actual tier --predicted guess",
        from_pandas=True,
    ),
    "drift": customers(
        "`drift`",
        ["age", "income", "region"],
        lambda data: lk.drift(data, data)["psi"].sum(),
        "numpy",
        baselines.drift,
        "drift --current {file}",
        reads=2,
    ),
    "uplift": customers(
        "`uplift`: 5,000 groups",
        ["bought", "arm", "store"],
        lambda data: lk.uplift(data, "bought", "arm", control="holdout", by="store")["uplift"].mean(),
        "pandas and scipy",
        baselines.uplift,
        "uplift --outcome bought --arm arm --control holdout --by store",
        from_pandas=True,
    ),
    "uplift-gains": customers(
        "`uplift_gains`",
        ["bought", "arm", "score"],
        lambda data: lk.uplift_gains(data, "bought", "arm", "score", control="holdout")["uplift"][0],
        "polars",
        baselines.qini,
        f"uplift {SCORED} score --arm arm --control holdout",
    ),
    "profit": customers(
        "`profit`",
        ["bought", "score"],
        lambda data: lk.profit(data, "bought", "score", cost=1, value=30, incrementality=1)["profit"].max(),
        "polars",
        baselines.profit,
        f"profit {SCORED} score --cost 1 --value 30 --incrementality 1",
    ),
    "select": customers(
        "`select`: text ids",
        ["id", "score"],
        lambda data: lk.select(data, "id", "score", fraction=0.1, salt="spring")["score"][-1],
        "polars",
        baselines.select,
        "select --id id --fraction 0.1 --salt spring",
    ),
    "campaign-select": customers(
        "`Campaign.select`, which calls its `predict`",
        ["id", *FEATURES],
        lambda data: 100 * campaign().select(data, fraction=0.1, salt="spring")["score"][-1],
        "polars",
        baselines.scored_and_selected,
        "select --model model.json --id id --fraction 0.1 --salt spring",
    ),
    "panel": customers(
        "`panel`: shuffled, text ids",
        ["customer", "order", "time", "amount"],
        lambda data: lk.panel(
            data,
            "customer",
            "time",
            cutoffs=baselines.CUTOFF,
            lookback=180,
            horizon=30,
            amount="amount",
            basket="order",
        )["frequency"].sum(),
        "polars",
        baselines.panel,
        "panel --customer customer --time time --cutoffs 2025-09-01 --lookback 180 --horizon 30 --amount amount "
        "--basket order",
        table=shapes.shuffled_lines,
    ),
    "pairs": Job(
        "`pairs`: shuffled, 50,000 items",
        BASKETS,
        lambda data, rows: load_baskets(data).pairs(min_count=min_count_for(rows), measures="plain").height,
        "fastapriori",
        lambda frame, rows: baselines.fastapriori(frame, min_count_for(rows)),
        f"pairs {ON_LINES} --min-count {{least}} --measures plain",
        shapes.shuffled_lines,
        from_pandas=True,
    ),
    "pairs-by": Job(
        "`pairs`: 5,000 groups",
        [*BASKETS, "store"],
        pairs_by_store,
        "polars self-join",
        without_length(partial(baselines.self_join, min_count=3, by=["store"])),
        f"pairs {ON_LINES} --by store --min-count 3 --measures plain",
        shapes.sorted_lines,
    ),
    "rules": Job(
        "`rules`: sorted, long labels",
        BASKETS,
        lambda data, rows: (
            load_baskets(data).rules(min_count=min_count_for(rows), min_confidence=0.10001, measures="plain").height
        ),
        "pyfim",
        lambda frame, rows: baselines.pyfim(frame, min_count_for(rows), target="r", conf=10.001, zmin=2, mode="o"),
        f"rules {ON_LINES} --min-count {{least}} --min-confidence 0.10001 --measures plain",
        shapes.sorted_lines,
    ),
    "itemsets": Job(
        "`itemsets`: very dense",
        BASKETS,
        lambda data, rows: load_baskets(data).itemsets(min_count=rows // 80).height,
        "pyfim",
        lambda frame, rows: baselines.pyfim(frame, rows // 80),
        table=shapes.dense_lines,
    ),
    "with": Job(
        "`bought_with`",
        BASKETS,
        lambda data, _: load_baskets(data).bought_with(ITEM, None).height,
        "polars",
        without_length(baselines.neighbours, item=ITEM),
        f"with '{ITEM}' {ON_LINES}",
        shapes.sorted_lines,
    ),
    "queries": Job(
        "`lift`, `substitutes`, `recommend`, `score`, `changes`, `sql` and `roll_up`, together",
        BASKETS,
        queries,
        "one polars self-join",
        lambda frame, rows: baselines.self_join(frame, min_count_for(rows)),
        table=shapes.sorted_lines,
    ),
    "journey": Job(
        "`rules`: Complete Journey",
        BASKETS,
        lambda data, _: load_baskets(data).rules(min_count=20, min_confidence=0.10001, measures="plain").height,
        "pyfim",
        lambda frame, _: baselines.pyfim(frame, 20, target="r", conf=10.001, zmin=2, mode="o"),
        f"rules {ON_LINES} --min-count 20 --min-confidence 0.10001 --measures plain",
        shapes.journey,
    ),
    "report": customers(
        "`report`: a week's pairs from a year's lines",
        [*BASKETS, "time"],
        report_pairs,
        "polars and matplotlib",
        baselines.weekly_page,
        "report {spec} --as-of 2025-09-01 --out {fresh}",
        table=shapes.sorted_lines,
        interfaces=("Parquet", "CSV", "command"),
    ),
    "check": Job(
        "`check`",
        [*BASKETS, "time"],
        None,
        "polars",
        without_length(baselines.span),
        "check {spec}",
        shapes.sorted_lines,
        interfaces=("command",),
    ),
    "init": Job(
        "`init`",
        None,
        None,
        "polars",
        without_length(baselines.span),
        "init -o {fresh}/spec.toml",
        shapes.sorted_lines,
        interfaces=("command",),
    ),
}
