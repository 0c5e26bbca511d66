"""What each call is timed beside: a peer library, or the plain polars that an analyst would write.

Each baseline takes the kind of frame on which it is quickest, and returns a figure that liftkit's answer must match.
The plain baselines do not check their input or give an interval.
"""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.interfaces.shapes import NUMBERS, WORDS

BOUGHT, WEIGHT = pl.col("bought"), pl.col("weight")
CUTOFF = datetime(2025, 9, 1)


def _features(frame):
    return frame[NUMBERS + WORDS].astype(dict.fromkeys(WORDS, "category"))


def glum(frame):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family="binomial", alpha=0, drop_first=True, gradient_tol=1e-7)
    return model.fit(_features(frame), frame["bought"], sample_weight=frame["weight"]).coef_[0]


def _logistic(x, y):
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=np.inf, tol=1e-6, max_iter=1000).fit(x, y)


def wide(frame):
    return _logistic(frame.drop("bought").to_numpy(), frame["bought"]).coef_[0, 0]


def classified(frame):
    x = frame[NUMBERS].to_numpy()
    return 100 * _logistic(x, frame["bought"]).predict_proba(x)[0, 1]


def multinomial(frame):
    slopes = _logistic(frame[NUMBERS].to_numpy(), frame["tier"].to_numpy()).coef_[:, 0]
    return slopes[1] - slopes[0]


def ordinal(frame):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    ranks = frame["tier"].replace_strict({"bronze": 0, "silver": 1, "gold": 2}).to_numpy()
    return OrderedModel(ranks, frame[NUMBERS].to_numpy(), distr="logit").fit(method="lbfgs", disp=False).params[0]


def svm(frame):
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.svm import LinearSVC

    CalibratedClassifierCV(LinearSVC(), ensemble=False).fit(frame[NUMBERS].to_numpy(), frame["arm"] == "mailed")


def _held_out(x, y):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-7)
    return cross_val_predict(model, x, y, method="predict_proba")[:, 1], model.fit(x, y).coef_[0, 0]


def target(frame):
    from sklearn.metrics import roc_auc_score

    scores, slope = _held_out(frame[NUMBERS + WORDS].to_dummies(WORDS, drop_first=True).to_numpy(), frame["bought"])
    roc_auc_score(frame["bought"], scores)
    return slope


def uplift_model(frame):
    arms = frame.sort("arm").partition_by("arm")
    return [_held_out(each[NUMBERS].to_numpy(), each["bought"])[1] for each in arms][0]  # noqa: RUF015


def _effects(terms):
    by_name = dict(terms.select("term", "estimate").iter_rows())
    numbers = [pl.col(name) * by_name[name] for name in NUMBERS]
    levels = [
        {term.partition("=")[2]: each for term, each in by_name.items() if term.startswith(f"{name}=")}
        for name in WORDS
    ]
    words = [pl.col(name).replace_strict(own, default=0.0) for name, own in zip(WORDS, levels, strict=True)]
    return by_name["intercept"], numbers + words


def _chance(terms):
    intercept, effects = _effects(terms)
    return 1 / (1 + (-intercept - pl.sum_horizontal(effects)).exp())


def predict(frame, terms):
    return frame.select(_chance(terms)).to_series().mean()


def scored_to_file(frame):
    frame.with_columns(score=_chance(pl.read_parquet("terms.parquet"))).write_parquet("scored.parquet")
    return last_score()


def last_score():
    return pl.scan_parquet("scored.parquet").select("score").tail(1).collect().item()


def decision(frame):
    return len(frame.select(pl.sum_horizontal(pl.col(name) * 0.1 for name in NUMBERS) + 1))


def likelihood_ratios(frame):
    from sklearn.linear_model import LogisticRegression

    x, y = frame[NUMBERS].to_numpy(), frame["bought"].to_numpy()

    def deviance(x):
        margins = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-7).fit(x, y).decision_function(x)
        return 2 * (np.logaddexp(0, margins).sum() - margins @ y)

    return (np.array([deviance(np.delete(x, place, 1)) for place in range(len(NUMBERS))]) - deviance(x))[0]


def marginal_effects(frame):
    from statsmodels.discrete.discrete_model import Logit

    x = frame.select(*NUMBERS, intercept=1.0).to_numpy()
    return 100 * Logit(frame["bought"].to_numpy(), x).fit(disp=False).get_margeff().margeff[0]


def explain(frame, terms):
    effects = frame.select(_effects(terms)[1]).to_numpy()
    places = np.argsort(-np.abs(effects), axis=1)[:, :3]
    reasons = pl.Series(NUMBERS + WORDS)[places.ravel()]
    return len(pl.DataFrame({"feature": reasons, "effect": np.take_along_axis(effects, places, 1).ravel()}))


def _steps(frame, score, weight=None):
    weight = pl.lit(1) if weight is None else weight
    totals = (
        frame.lazy().with_columns(n=weight).group_by(score).agg(pl.col("n").sum(), events=(BOUGHT * pl.col("n")).sum())
    )
    return totals.sort(score, descending=True).with_columns(pl.col("n", "events").cum_sum()).collect()


def tied_gains(frame):
    steps = _steps(frame, "tied", WEIGHT)
    return np.interp(np.arange(1, 11) * steps["n"][-1] / 10, [0, *steps["n"]], [0, *steps["events"]])[0]


def gains_by_store(frame):
    decile = ((pl.col("score").rank("ordinal", descending=True) - 1) * 10 // pl.len()).over("store")
    table = frame.group_by("store", decile=decile).agg(pl.len(), BOUGHT.sum(), pl.col("score").mean())
    return table.sort("store", "decile")["bought"].sum()


def rapidstats(frame):
    from rapidstats.metrics import roc_auc

    return roc_auc(frame["bought"], frame["tied"], sample_weight=frame["weight"])


def _auc(score):
    events = BOUGHT.sum()
    return ((pl.col(score).rank() * BOUGHT).sum() - events * (events + 1) / 2) / (events * (pl.len() - events))


def auc_by_store(frame):
    return frame.group_by("store").agg(auc=_auc("score"))["auc"].fill_nan(None).mean()


def _curve(frame):
    steps = frame.select("score", "bought").sort("score", descending=True)
    steps = steps.with_columns(tp=BOUGHT.cum_sum(), fp=(1 - BOUGHT).cum_sum())
    steps = steps.filter(pl.col("score").ne_missing(pl.col("score").shift(-1)))
    tp, fp = pl.col("tp"), pl.col("fp")
    return steps.with_columns(recall=tp / tp.last(), fpr=fp / fp.last(), precision=tp / (tp + fp))


def curve(frame):
    return _curve(frame)["precision"].mean()


def charts(frame):
    from matplotlib.figure import Figure

    curve = _curve(frame).with_columns(depth=(pl.col("tp") + pl.col("fp")) / frame.height)
    figures = [Figure() for _ in range(4)]
    for figure, (x, y) in zip(figures, [("fpr", "recall"), ("recall", "precision"), ("depth", "recall")], strict=False):
        figure.subplots().plot(curve[x].to_numpy(), curve[y].to_numpy())
    figures[3].subplots().hist([each["score"].to_numpy() for each in frame.partition_by("bought")], 30, density=True)
    for figure in figures:
        figure.savefig("chart.svg")


def youden(frame):
    return _curve(frame).select((pl.col("recall") - pl.col("fpr")).max()).item()


def delong(frame):
    def placed(score):
        return (pl.col(score).rank() - pl.col(score).rank().over("bought")) / (pl.len() - pl.len().over("bought"))

    gaps = frame.select("bought", gap=placed("score") - placed("tied"))
    return gaps.group_by("bought").agg(pl.col("gap").mean(), variance=pl.col("gap").var()).filter(bought=1)["gap"][0]


def confusion(frame):
    from sklearn.metrics import confusion_matrix

    counts = confusion_matrix(*(frame[name].astype("category").cat.codes for name in ("tier", "guess")))
    return np.trace(counts) / counts.sum()


def drift(frame):
    for name in ("age", "income"):
        edges = np.quantile(frame[name].to_numpy(), np.arange(1, 10) / 10)
        counts = [np.bincount(np.searchsorted(edges, frame[name].to_numpy())) for _ in range(2)]
    counts += [frame["region"].value_counts(sort=True)["count"].to_numpy() for _ in range(2)]
    return float(((counts[2] - counts[3]) * np.log(counts[2] / counts[3])).sum())


def uplift(frame):
    from scipy.stats import ttest_ind_from_stats

    cells = frame.groupby(["store", "arm"])["bought"].agg(["mean", "std", "count"])
    mailed, held_out = (cells.xs(arm, level="arm") for arm in ("mailed", "holdout"))
    with np.errstate(all="ignore"):
        ttest_ind_from_stats(*mailed.T.to_numpy(), *held_out.T.to_numpy(), equal_var=False)
    return (mailed["mean"] - held_out["mean"]).mean()


def qini(frame):
    decile = pl.col("score").bin_ranks(10, labels=False)
    cells = frame.group_by("arm", decile=decile).agg(BOUGHT.mean()).sort("decile", "arm")["bought"]
    return cells[-1] - cells[-2]


def profit(frame):
    table = frame.group_by(bin=pl.col("score").bin_ranks(100, labels=False)).agg(pl.len(), BOUGHT.sum())
    return table.sort("bin", descending=True).select((BOUGHT * 30 - pl.col("len")).cum_sum().max().clip(0)).item()


def select(frame):
    from hashlib import sha256

    assert frame["id"].is_unique().all()
    chosen = frame.top_k(frame.height // 10, by="score").sort("score", descending=True)
    draws = [sha256(f"spring:{each}".encode()).digest()[0] for each in chosen["id"]]
    return chosen.with_columns(holdout=pl.Series(draws) < 26)["score"][-1]


def scored_and_selected(frame):
    return 100 * select(frame.select("id", score=_chance(pl.read_parquet("terms.parquet"))))


def panel(frame):
    time = pl.col("time")
    recent = time.is_between(CUTOFF - timedelta(180), CUTOFF, "left")
    rows = (
        frame.lazy()
        .filter(time < CUTOFF + timedelta(30))
        .group_by("customer")
        .agg(
            recency=CUTOFF - time.filter(time < CUTOFF).max(),
            frequency=pl.col("order").filter(recent).n_unique(),
            spend=pl.col("amount").filter(recent).sum(),
            tenure=CUTOFF - time.filter(recent).min(),
            outcome=(time >= CUTOFF).any(),
        )
    )
    return rows.filter(pl.col("frequency") > 0).sort("customer").collect()["frequency"].sum()


def _baskets(frame):
    return frame.group_by("order").agg("product")["product"].to_list()


def pyfim(frame, min_count, **options):
    import fim

    return len(fim.eclat(_baskets(frame), supp=-min_count, **options))


def fastapriori(frame, min_count):
    from fastapriori import find_associations

    return len(
        find_associations(
            frame, "order", "product", min_support=(min_count - 0.5) / frame["order"].nunique(), sorted_by=None
        )
    )


def _pairs(frame, min_count, by=()):
    held = frame.lazy().select(*by, "order", "product").unique()
    pairs = held.join(held, on=[*by, "order"]).filter(pl.col("product") != pl.col("product_right"))
    return pairs.group_by(*by, "product", "product_right").len().filter(pl.col("len") >= min_count).collect()


def self_join(frame, min_count, by=()):
    return _pairs(frame, min_count, by).height


def weekly_page(frame):
    from matplotlib.figure import Figure

    pairs = _pairs(frame.filter(pl.col("time").is_between(CUTOFF - timedelta(7), CUTOFF, "left")), 3)
    best, figure = pairs.top_k(20, by="len"), Figure()
    figure.subplots().barh(range(best.height), best["len"], tick_label=best["product"])
    figure.savefig("chart.svg"), best.write_excel("pairs.xlsx"), pairs.write_parquet("pairs.parquet")
    Path("page.html").write_text(best._repr_html_() + Path("chart.svg").read_text())
    return pairs.height


def span(frame):
    return frame["time"].min(), frame["time"].max()


def neighbours(frame, item):
    held = frame.select("order", "product").unique()
    beside = held.join(held.filter(product=item), on="order", how="semi").filter(pl.col("product") != item)
    return beside["product"].value_counts().join(held["product"].value_counts(), on="product").height
