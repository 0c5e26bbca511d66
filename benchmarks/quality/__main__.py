"""Compare `gam` with LightGBM and CatBoost, and update results/quality*.md. Exits 1 if a target is missed.

The arguments are any of "public", "large" and "panels". With none, all three run.
"""

import sys
import time
import warnings

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import liftkit as lk
from benchmarks.quality import panels
from benchmarks.quality.tables import PUBLIC_SETS, curved_rows, public_set
from benchmarks.record import record_row
from benchmarks.timing import Contender, Workload, measure

LOGISTIC_MARGIN, CATBOOST_SPEED, LIGHTGBM_SPEED = 0.005, 50, 2


class Ours:
    def __init__(self, function):
        self.function = function

    def prepare(self, rows):
        return rows

    def fit(self, rows, events):
        return self.function(rows.with_columns(outcome_=events), "outcome_", rows.columns).predict


class LightGbm:
    def prepare(self, rows):
        return rows.cast({pl.String: pl.Categorical}).to_pandas()

    def fit(self, rows, events):
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(verbose=-1).fit(rows, events)
        return lambda new: model.predict_proba(new)[:, 1]


class CatBoost:
    def prepare(self, rows):
        return rows.with_columns(pl.col(pl.String).fill_null("")).to_pandas()

    def fit(self, rows, events):
        from catboost import CatBoostClassifier

        text = list(rows.select_dtypes(exclude="number"))
        model = CatBoostClassifier(verbose=0, allow_writing_files=False).fit(rows, events, cat_features=text)
        return lambda new: model.predict_proba(new)[:, 1]


MODELS = {"lk.logistic": Ours(lk.logistic), "LightGBM": LightGbm(), "CatBoost": CatBoost(), "lk.gam": Ours(lk.gam)}


def top_decile_lift(events, scores):
    return events[np.argsort(-scores, kind="stable")[: len(events) // 10]].mean() / events.mean()


def out_of_fold(model, rows, events):
    """The AUC, the top-decile lift, and the seconds that the five fits took."""
    prepared, scores, seconds = model.prepare(rows), np.zeros(len(events)), 0.0
    take = prepared.take if hasattr(prepared, "iloc") else prepared.__getitem__
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(events, events):
        training, start = take(train), time.perf_counter()
        predict = model.fit(training, events[train])
        seconds += time.perf_counter() - start
        scores[test] = predict(take(test))
    return roc_auc_score(events, scores), top_decile_lift(events, scores), seconds


def public():
    for name in ("lk.logistic", "LightGBM", "lk.gam"):  # CatBoost has nothing to warm up that would matter
        out_of_fold(MODELS[name], *public_set("marketing_campaign"))
    found = {name: [] for name in MODELS}
    for data in PUBLIC_SETS:
        for name, model in MODELS.items():
            found[name].append(out_of_fold(model, *public_set(data)))
        record_row(
            "quality", {"Data": data} | {name: "{:.3f}, {:.2f}".format(*each[-1]) for name, each in found.items()}
        )
    means, seconds = ({name: total(each, axis=0) for name, each in found.items()} for total in (np.mean, np.sum))
    record_row("quality", {"Data": "**Mean**"} | {name: "{:.4f}, {:.3f}".format(*each) for name, each in means.items()})
    record_row("quality", {"Data": "Seconds, all 35 fits"} | {name: f"{each[2]:.3g}" for name, each in seconds.items()})
    ours, plain = np.array(found["lk.gam"]), np.array(found["lk.logistic"])
    yield "CatBoost's mean AUC", means["lk.gam"][0] >= means["CatBoost"][0]
    yield "CatBoost's mean lift", means["lk.gam"][1] >= means["CatBoost"][1]
    yield "lk.logistic's AUC on every set", (ours[:, 0] >= plain[:, 0] - LOGISTIC_MARGIN).all()
    yield f"{CATBOOST_SPEED}x CatBoost's speed", seconds["CatBoost"][2] >= CATBOOST_SPEED * seconds["lk.gam"][2]


def large():
    (rows, events), (new, new_events), aucs = curved_rows(10**6, 1), curved_rows(10**6, 2), {}

    def contender(name):
        model, prepared = MODELS[name], MODELS[name].prepare(rows)
        return Contender(
            lambda: model.fit(prepared, events),
            lambda predict: aucs.setdefault(name, roc_auc_score(new_events, predict(model.prepare(new)))),
        )

    workload = Workload(
        "large", LIGHTGBM_SPEED, contender("lk.gam"), {"LightGBM": contender("LightGBM")}, lambda *_: None
    )
    seconds = measure(workload)
    for name, own in (("LightGBM", seconds["LightGBM"]), ("lk.gam", seconds["liftkit"])):
        record_row("quality_large", {"Model": name, "AUC on 1M new rows": f"{aucs[name]:.4f}", "Seconds": f"{own:.3g}"})
    yield "LightGBM's AUC on 1M rows", aucs["lk.gam"] >= aucs["LightGBM"]
    yield f"{LIGHTGBM_SPEED}x LightGBM's speed", seconds["LightGBM"] >= LIGHTGBM_SPEED * seconds["liftkit"]


def categories():
    from lightgbm import LGBMClassifier

    for category, lift, target in panels.rows():
        peer = lk.target(panels.panel_for(category), "outcome", model=LGBMClassifier(verbose=-1)).gains["lift"][0]
        lifts = {"LightGBM on the same panel": peer, "lk.target": lift, "Target": target}
        record_row("quality_panels", {"Category": category} | {name: f"{each:.2f}" for name, each in lifts.items()})
        yield f"the lift for {category}", round(lift, 2) >= target  # the targets have two decimals


def main(names):
    warnings.simplefilter("ignore", lk.LiftkitWarning)
    parts = {"public": public, "large": large, "panels": categories}
    if missed := [target for name in names or parts for target, is_met in parts[name]() if not is_met]:
        raise SystemExit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
