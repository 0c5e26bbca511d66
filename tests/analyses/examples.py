"""One call of every analysis, written as a spec's keys. Tests make it through Python, the command line and a report."""

import json
import shutil

import polars as pl

import liftkit as lk
from tests.conftest import ROOT

SCORED = {"outcome": "responded", "score": "orders_last_year"}
TRIAL = {"outcome": "bought", "arm": "arm", "control": "holdout"}
LINES = {"basket": "order_id", "item": "product"}
MONEY = {"cost": 1.0, "value": 9.0, "incrementality": 1.0}
PANEL = {
    **{"customer": "customer_id", "time": "date", "cutoffs": ["2025-07-01"], "lookback": ["1mo", "3mo"]},
    **{"horizon": "2mo", "amount": "unit_price", "outcome": "amount", "customers": "all"},
    "attributes": "customers.csv",
}


def loaded(path="order_lines.csv"):
    return lk.baskets(path, "order_id", "product")


# By analysis: its file, its keys, and the same call in Python.
EXAMPLES = {
    "panel": ("order_lines", PANEL, lambda: lk.panel("order_lines.csv", **PANEL)),
    "target": (
        "customers",
        {"outcome": "responded", "model": "svm", "c": 0.5, "features": ["age", "orders_last_year"]},
        lambda: lk.target("customers.csv", "responded", ["age", "orders_last_year"], model="svm", c=0.5).gains,
    ),
    "uplift_model": (
        "campaign",
        TRIAL | {"features": ["channel"], "form": "two-model"},
        lambda: lk.uplift_model("campaign.csv", **TRIAL, features="channel", form="two-model").gains,
    ),
    "profit": ("customers", SCORED | MONEY, lambda: lk.profit("customers.csv", **SCORED, **MONEY)),
    "select": (
        "customers",
        {"id": "customer_id", "score": "age", "n": 50, "salt": "a"},
        lambda: lk.select("customers.csv", "customer_id", "age", n=50, salt="a").filter(arm="contact"),
    ),
    "uplift": (
        "campaign",
        TRIAL | {"cost": {"contact": 0.5}, "value": 9.0},
        lambda: lk.uplift("campaign.csv", **TRIAL, cost=0.5, value=9),
    ),
    "uplift_gains": (
        "campaign",
        TRIAL | {"score": "spend", "bins": 2},
        lambda: lk.uplift_gains("campaign.csv", **TRIAL, score="spend", bins=2),
    ),
    "sample_size": (
        None,
        {"base_rate": 0.05, "uplift": 0.01, "n": 90_000},
        lambda: lk.sample_size(base_rate=0.05, uplift=0.01, n=90_000, holdout=None),
    ),
    "logistic": (
        "customers",
        {"outcome": "responded", "features": ["age"], "firth": True},
        lambda: lk.logistic("customers.csv", "responded", "age", firth=True).terms,
    ),
    "multinomial": (
        "customers",
        {"outcome": "channel", "features": ["age"], "reference": "web"},
        lambda: lk.multinomial("customers.csv", "channel", "age", reference="web").terms,
    ),
    "ordinal": (
        "customers",
        {"outcome": "channel", "features": ["age"], "order": ["web", "app", "store"]},
        lambda: lk.ordinal("customers.csv", "channel", "age", order=["web", "app", "store"]).terms,
    ),
    "svm": (
        "customers",
        {"outcome": "responded", "features": ["age"], "c": 2.0},
        lambda: lk.svm("customers.csv", "responded", "age", c=2).terms,
    ),
    "gam": (
        "customers",
        {"outcome": "responded", "features": ["age", "region"], "monotone": {"age": "up"}},
        lambda: lk.gam("customers.csv", "responded", ["age", "region"], monotone={"age": "up"}).terms,
    ),
    "two_part": (
        "campaign",
        {"outcome": "spend", "features": ["channel"]},
        lambda: lk.two_part("campaign.csv", "spend", "channel").terms,
    ),
    "score": (
        "customers",
        {"model": "model.json", "column": "chance"},
        lambda: lk.load("model.json").predict("customers.csv").alias("chance").to_frame(),
    ),
    "gains": (
        "customers",
        {"outcome": "responded", "model": "model.json", "bins": [0.1, 0.5], "by": ["region"]},
        lambda: lk.gains(
            pl.read_csv("customers.csv").with_columns(lk.load("model.json").predict("customers.csv")),
            *("responded", "score"),
            bins=[0.1, 0.5],
            by="region",
        ),
    ),
    "evaluate": ("customers", SCORED | {"threshold": 3.0}, lambda: lk.evaluate("customers.csv", **SCORED, threshold=3)),
    "compare": (
        "customers",
        {"outcome": "responded", "scores": ["age", "orders_last_year"]},
        lambda: lk.compare("customers.csv", "responded", ["age", "orders_last_year"]),
    ),
    "curve": ("customers", SCORED, lambda: lk.curve("customers.csv", **SCORED)),
    "best_threshold": (
        "customers",
        SCORED | {"rule": "min_recall", "at_least": 0.7},
        lambda: lk.best_threshold("customers.csv", **SCORED, rule="min_recall", at_least=0.7),
    ),
    "confusion": (
        "customers",
        {"actual": "responded", "predicted": "loyalty_card"},
        lambda: lk.confusion("customers.csv", "responded", "loyalty_card").matrix,
    ),
    "drift": (
        "customers",
        {"current": "campaign.csv", "columns": ["channel"]},
        lambda: lk.drift("customers.csv", "campaign.csv", "channel"),
    ),
    "rules": ("order_lines", LINES, lambda: loaded().rules(top=100, max_q=0.05, redundant=False)),
    "pairs": (
        "order_lines",
        LINES | {"hierarchy": "products.csv", "to": "department"},
        lambda: loaded().roll_up("products.csv", "product", "department").pairs(),
    ),
    "bought_with": ("order_lines", LINES | {"product": "Gin", "top": 3}, lambda: loaded().bought_with("Gin", 3)),
    "substitutes": ("order_lines", LINES | {"product": "Cola"}, lambda: loaded().substitutes("Cola")),
    "lift": (
        "order_lines",
        LINES | {"antecedent": ["Gin"], "consequent": ["Tonic Water"]},
        lambda: loaded().lift("Gin", "Tonic Water"),
    ),
    "itemsets": (
        "order_lines",
        LINES | {"min_count": 40, "itemsets": "maximal"},
        lambda: loaded().itemsets(min_count=40, kind="maximal"),
    ),
    "recommend": (
        "order_lines",
        LINES | {"carts": "carts.csv", "cart_basket": "cart", "cart_item": "thing", "top": 2},
        lambda: loaded().recommend("carts.csv", 2, basket="cart", item="thing"),
    ),
    "recount": ("order_lines", LINES | {"rules": "rules.csv"}, lambda: loaded().score("rules.csv")),
    "changes": (
        "order_lines",
        LINES | {"earlier": "spring.csv", "min_count": 60, "max_q": 1.0},
        lambda: loaded().changes(loaded("spring.csv"), min_count=60, max_q=1),
    ),
}


def write_files(folder):
    shutil.copytree(ROOT / "datasets", folder, dirs_exist_ok=True)
    lk.logistic(folder / "customers.csv", "responded", ["age", "orders_last_year"]).save(folder / "model.json")
    (folder / "carts.csv").write_text("cart,thing\na,Gin\nb,Burger Buns\n")
    (folder / "rules.csv").write_text("antecedent,consequent\nGin,Tonic Water\nGin,Bananas\n")
    lines = pl.read_csv(folder / "order_lines.csv", infer_schema=False)
    lines.filter(pl.col("date") < "2025-05-01").write_csv(folder / "spring.csv")


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {toml(each)}" for name, each in value.items()) + "}"
    return json.dumps(value)


def spec_of(name, **changed):
    """A spec with that one section. In a report, `drift` runs on the newer rows and names the older."""
    file, keys, _ = EXAMPLES[name]
    sources, keys = {"rows": f"{file or 'customers'}.csv"}, dict(keys)
    if "current" in keys:
        sources, keys["reference"] = {"rows": keys.pop("current"), "other": sources["rows"]}, "other"
    if "earlier" in keys:
        sources["other"], keys["earlier"] = keys["earlier"], "other"
    section = {"name": "it", "kind": name, "source": "rows", **keys, **changed}
    return "\n".join(
        [
            'title = "Example"\nperiod = "month"',
            *(f'[sources.{source}]\npath = "{path}"' for source, path in sources.items()),
            "[[sections]]",
            *(f"{key} = {toml(value)}" for key, value in section.items()),
        ]
    )
