"""Workloads for `target`, `panel` and `uplift_gains`, on synthetic rows."""

import warnings

import numpy as np
import polars as pl

import liftkit as lk
from benchmarks.models import customer_table
from benchmarks.timing import Contender, Workload


def target():
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    table = customer_table(15, (4, 7, 12))
    x, y = table.drop("y").to_pandas(), table["y"].to_numpy()
    folds = PredefinedSplit(lk.target(table, "y", model="logistic").scores["fold"])

    def scikit_learn(solver, jobs):
        encoder = make_column_transformer(
            (StandardScaler(), x.columns[:15]), (OneHotEncoder(drop="first"), x.columns[15:])
        )
        pipeline = make_pipeline(encoder, LogisticRegression(C=np.inf, solver=solver, tol=1e-7, max_iter=1000))
        scores = cross_val_predict(pipeline, x, y, cv=folds, method="predict_proba", n_jobs=jobs)[:, 1]
        return scores, roc_auc_score(y, scores), pipeline.fit(x, y)

    peers = {
        f"scikit-learn {solver}, {jobs} at a time": Contender(
            lambda given=(solver, jobs): scikit_learn(*given), lambda result: result[0]
        )
        for solver, jobs in (("newton-cholesky", 1), ("newton-cholesky", 2), ("lbfgs", 2))
    }
    ours = Contender(lambda: lk.target(table, "y", model="logistic"), lambda campaign: campaign.scores["score"])
    title = "`target`, logistic, 1M rows, 15 numbers and 3 categories, 5 folds and a final fit"
    return Workload(title, 3, ours, peers, lambda ours, theirs: np.testing.assert_allclose(theirs, ours, atol=1e-4))


def panel():
    import pandas as pd

    warnings.simplefilter("ignore", lk.LiftkitWarning)
    shop = lk.synthetic_retailer(300_000, orders=2_400_000)
    lines = shop.order_lines.head(10_000_000).join(shop.products["sku", "department"], on="sku", maintain_order="left")
    lines = lines.select(
        "customer_id",
        "order_id",
        "department",
        pl.col("date").cast(pl.Datetime),
        amount=pl.col("quantity") * pl.col("unit_price"),
    )
    log, cutoffs = lines.to_pandas(), pd.to_datetime(["2025-07-01", "2025-08-01", "2025-09-01"])

    def by_hand():
        purchases, parts = log[log.amount >= 0], []
        for cutoff in cutoffs:
            window = log[(log.date >= cutoff - pd.Timedelta(days=180)) & (log.date < cutoff)]
            bought = window[window.amount >= 0]
            rows = bought.groupby("customer_id").agg(
                first=("date", "min"), last=("date", "max"), frequency=("order_id", "nunique")
            )
            shares = bought.groupby(["customer_id", "department"]).amount.sum().unstack(fill_value=0)
            later = purchases.customer_id[
                (purchases.date >= cutoff) & (purchases.date < cutoff + pd.Timedelta(days=30))
            ]
            rows = rows.assign(
                recency=(cutoff - rows.pop("last")).dt.days,
                spend=window.groupby("customer_id").amount.sum(),
                tenure=(cutoff - rows.pop("first")).dt.days,
                outcome=later.value_counts().reindex(rows.index).notna(),
            )
            parts.append(rows.join(shares.div(shares.sum(axis=1), axis=0).add_prefix("share_")))
        return pd.concat(parts)

    def ours():
        columns = {"amount": "amount", "basket": "order_id", "category": "department"}
        return lk.panel(lines, "customer_id", "date", cutoffs=cutoffs, lookback="180d", horizon="30d", **columns)

    def check(ours, theirs):
        assert ours["customer_id"].to_list() == theirs.index.to_list()
        np.testing.assert_allclose(theirs.to_numpy(float), ours[list(theirs.columns)].to_numpy(), atol=1e-9)

    title = f"`panel`, {lines.height:,} lines with text ids, 3 cut-offs"
    return Workload(title, 3, Contender(ours), {"pandas": Contender(by_hand)}, check)


def uplift_gains():
    random, rows = np.random.default_rng(0), 10_000_000
    score, treated = random.random(rows), random.integers(0, 2, rows)
    table = pl.DataFrame(
        {"score": score, "treated": treated, "y": (random.random(rows) < 0.1 + 0.1 * score * treated) * 1}
    )
    frame = table.to_pandas()

    def by_hand():
        ranked = frame.sort_values("score", ascending=False)
        deciles = np.arange(1, 11) * rows // 10 - 1
        n, events, treated_events = (
            each.cumsum().to_numpy()[deciles] for each in (ranked.treated, ranked.y, ranked.y * ranked.treated)
        )
        return treated_events - (events - treated_events) * n / (deciles + 1 - n)

    ours = Contender(
        lambda: lk.uplift_gains(table, "y", "treated", "score", control=0), lambda result: result["cum_incremental"]
    )
    return Workload("`uplift_gains`, 10M rows", 3, ours, {"pandas": Contender(by_hand)}, np.testing.assert_allclose)
