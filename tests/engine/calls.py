"""Every public call, with arguments that work. Run as a program, it makes each one in a forked process."""

import os
import signal
import sys
import warnings
from functools import partial
from pathlib import Path

import polars as pl

import liftkit as lk


def public_calls(folder):
    shop = lk.synthetic_retailer(1000)
    rows, lines = shop.customers, shop.order_lines
    model = lk.logistic(rows, "responded", ["age", "region"])
    scored = rows.with_columns(model.predict(rows), arm=pl.int_range(pl.len()) % 2)
    scored.write_csv(file := folder / "scored.csv")
    model.save(folder / "model.json")
    judged = scored, "responded", "score"
    svm, campaign = lk.svm(rows, "responded", "age"), lk.target(rows, "responded", ["age"])
    baskets = lk.baskets(lines, "order_id", "product")
    rules, gains, carts = baskets.rules(top=5), lk.gains(*judged), [["Gin"]]
    chart, hierarchy = lk.plot.gains(gains), lines.select("product").unique().with_columns(aisle=pl.lit("a"))
    return {
        "predict": partial(model.predict, rows),
        "predict a file": partial(model.predict, file),
        "predict_to": partial(model.predict_to, rows, folder / "out.csv"),
        "explain": partial(model.explain, rows),
        "terms": lambda: model.terms,
        **{f"repr of {type(each).__name__}": partial(repr, each) for each in (model, baskets, campaign)},
        "feature_tests": partial(model.feature_tests, rows),
        "marginal_effects": partial(model.marginal_effects, rows),
        "to_sql": model.to_sql,
        "load": partial(lk.load, folder / "model.json"),
        "decision": partial(svm.decision, rows),
        "campaign.select": partial(campaign.select, rows, salt="a", n=5),
        **{name: partial(getattr(lk, name), *judged) for name in ("gains", "evaluate", "curve", "best_threshold")},
        **{name: partial(getattr(lk, name), rows, "responded", ["age"]) for name in ("logistic", "svm", "target")},
        "multinomial": partial(lk.multinomial, rows, "channel", "age"),
        "ordinal": partial(lk.ordinal, rows, "channel", "age", order=["web", "app", "store"]),
        "compare": partial(lk.compare, scored, "responded", ["score", "age"]),
        "confusion": partial(lk.confusion, rows, "channel", "channel"),
        "drift": partial(lk.drift, rows, rows),
        "profit": partial(lk.profit, *judged, cost=1, value=9, incrementality=1),
        "select": partial(lk.select, scored, "customer_id", salt="a", n=5),
        "uplift": partial(lk.uplift, scored, "responded", "arm", control=0),
        "uplift_gains": partial(lk.uplift_gains, scored, "responded", "arm", "score", control=0),
        "uplift_model": partial(lk.uplift_model, scored, "responded", "arm", ["age"], control=0),
        "sample_size": partial(lk.sample_size, base_rate=0.05, uplift=0.01),
        "panel": partial(lk.panel, lines, "customer_id", "date", cutoffs="2025-07-01", lookback="3mo"),
        "synthetic_retailer": partial(lk.synthetic_retailer, 1000),
        "baskets": partial(lk.baskets, lines, "order_id", "product"),
        "items": lambda: (baskets.items, baskets.groups),
        "itemsets": partial(baskets.itemsets, min_count=20),
        "rules": partial(baskets.rules, top=5),
        "pairs": baskets.pairs,
        "lift": partial(baskets.lift, "Gin", "Cola"),
        "bought_with": partial(baskets.bought_with, "Gin"),
        "substitutes": partial(baskets.substitutes, "Cola"),
        "recommend": partial(baskets.recommend, carts),
        "roll_up": partial(baskets.roll_up, hierarchy, "product", "aisle"),
        "score": partial(baskets.score, rules),
        "changes": partial(baskets.changes, baskets),
        "sql": partial(baskets.sql, "FROM items"),
        "plot.gains": partial(lk.plot.gains, gains),
        "plot.rules": partial(lk.plot.rules, rules),
        "plot.network": partial(lk.plot.network, rules),
        "plot.roc": partial(lk.plot.roc, lk.curve(*judged)),
        "plot.odds_ratios": partial(lk.plot.odds_ratios, model),
        "plot.save": partial(lk.plot.save, chart, folder / "chart.svg"),
    }


def outcome_in_fork(call):
    if not (child := os.fork()):
        status = 1
        try:
            signal.alarm(20)
            call()
            status = 0
        except lk.LiftkitError as error:
            status = 2 if "Spawn the workers" in str(error) else 1
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "works", 2: "refuses", -signal.SIGALRM: "hangs"}.get(status, "fails")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, call in public_calls(Path(sys.argv[1])).items():
        print(f"{name}: {outcome_in_fork(call)}", flush=True)
