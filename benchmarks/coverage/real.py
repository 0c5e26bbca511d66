"""Experiments on real data. Each takes a random generator and makes one run.

One of `FINDINGS` returns whether anything was found, where there is nothing to find. One of `INTERVALS` returns how
often a 95% interval lay wholly above the truth, and how often wholly below it.
"""

from functools import partial

import numpy as np
import polars as pl

import liftkit as lk
from benchmarks.coverage import logs
from benchmarks.coverage.logs import LOGS, fake_arms, online_retail, unmailed

ARMS = {"arm": "arm", "control": "holdout"}
KNOWN = ["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"]


def misses(table, name, truth):
    low, high = (table[f"{name}_{side}"].to_numpy() for side in ("low", "high"))
    return np.mean(low > truth), np.mean(high < truth)


def _relabelled(log, random):
    return lk.baskets(logs.relabelled(logs.commonest(log), random), "basket", "item")


def any_pair(log, random):
    return _relabelled(log, random).pairs(max_q=0.05).height > 0


def any_rule(log, random):
    return _relabelled(log, random).rules(min_count=5, max_len=3, max_q=0.05).height > 0


def any_substitute(log, random):
    return _relabelled(log, random).substitutes().height > 0


def any_change(log, random):
    first, second = (lk.baskets(half, "basket", "kind") for half in logs.halves(log(), random))
    return first.changes(second, min_count=20).height > 0


def _some_pairs(random, items=300):
    first, second = random.integers(items, size=(2, 2000))
    return pl.DataFrame({"antecedent": first, "consequent": second}).filter(first != second)


def adjusted_lift_of_relabelled(log, random):
    return misses(_relabelled(log, random).score(_some_pairs(random)), "adjusted_lift", 1)


def lift_of_resampled(log, name, random):
    lines, pairs = logs.commonest(log), _some_pairs(random)
    truth = lk.baskets(lines, "basket", "item").score(pairs)
    found = lk.baskets(logs.resampled(lines, random), ["customer_id", "basket"], "item").score(pairs)
    is_listed = truth["count"] >= 5
    return misses(found.filter(is_listed), name, truth[name].filter(is_listed).to_numpy())


def no_effect(rows, random, holdout=0.1, outcome="spend", **options):
    return misses(lk.uplift(fake_arms(rows(), random, holdout), outcome, **ARMS, **options), "uplift", 0)


def planted_effect(rows, name, random):
    """Contact raises everyone's spend by three tenths."""
    trial = fake_arms(rows(), random).with_columns(pl.col("spend") * (1 + 0.3 * (pl.col("arm") == "contact")))
    truth = 0.3 if name == "relative_uplift" else 0.3 * rows()["spend"].mean()
    return misses(lk.uplift(trial, "spend", **ARMS), name, truth)


def _in_tiers(rows):
    return rows.with_columns(tier=pl.col("before") > pl.col("before").median(), bought=pl.col("spend") > 0)


def tiers(log, outcome, random):
    rows = _in_tiers(logs.next_spend(log))
    return no_effect(lambda: rows, random, np.where(rows["tier"], 0.05, 0.2), outcome, strata="tier")


def survey_weights(outcome, random):
    rows = unmailed()[:5000].with_columns(weight=37.5 * random.lognormal(0, 1, 5000))
    return no_effect(lambda: rows, random, 0.3, outcome, weight="weight")


def segments_differ(log, random):
    rows = logs.next_spend(log).with_columns(segment=pl.col("before").rank("ordinal") * 4 // (pl.len() + 1))
    return lk.uplift(fake_arms(rows, random), "spend", **ARMS, by="segment")["heterogeneity_p_value"][0] < 0.05


def uplift_by_depth(log, random):
    return misses(
        lk.uplift_gains(fake_arms(logs.next_spend(log), random), "spend", score="before", **ARMS), "cum_uplift", 0
    )


def advises_contact(outcome, random):
    """Contact is all but free, which makes false advice likeliest."""
    trial = fake_arms(unmailed(), random, 0.5)
    return lk.uplift_model(trial, outcome, features=KNOWN, **ARMS, cost=1e-6, value=100).profit["best"].arg_max() > 0


def profit_advises_contact(log, random):
    table = lk.profit(fake_arms(logs.next_spend(log), random), "spend", "before", **ARMS, cost=1e-6, value=0.3)
    return table["best"].arg_max() > 0


def _quality(metrics, gains, name, auc, lift):
    return misses(metrics, "auc", auc) if name == "auc" else misses(gains[0], "lift", lift)


def target_on_a_panel(log, event, name, random):
    """The truth is how each period's model ranks the whole panel's rows of that period."""
    rows = logs.panel(log, event).select("customer_id", "cutoff", "outcome_end", "spend", "outcome")
    campaign = lk.target(sample := logs.resampled(rows, random), "outcome")
    periods = []
    for cutoff in campaign.scores["time"].unique().sort():
        model = lk.gam(sample.filter(pl.col("outcome_end") <= cutoff), "outcome", "spend")
        periods.append((own := rows.filter(cutoff=cutoff)).with_columns(model.predict(own)))
    scored = pl.concat(periods)
    aucs = lk.evaluate(scored, "outcome", "score", by="cutoff", customer=None)
    lift = lk.gains(scored, "outcome", "score", customer=None)["lift"][0]
    return _quality(campaign.metrics, campaign.gains, name, np.average(aucs["auc"], weights=aucs["events"]), lift)


def target_on_amounts(log, random):
    """The same truth, for the share of the next quarter's spend that the top fifth holds."""
    rows = logs.amount_panel(log).select("customer_id", "cutoff", "outcome_end", "spend", "outcome")
    campaign = lk.target(sample := logs.resampled(rows, random), "outcome")
    periods = []
    for cutoff in campaign.scores["time"].unique().sort():
        model = lk.two_part(sample.filter(pl.col("outcome_end") <= cutoff), "outcome", "spend")
        periods.append(
            (own := rows.filter(cutoff=cutoff)).with_columns(model.predict(own), bought=pl.col("outcome") > 0)
        )
    truth = lk.gains(pl.concat(periods), "bought", "score", value="outcome", bins=5, customer=None)["value_capture"][0]
    return misses(campaign.metrics, "top_value_capture", truth)


def target_on_shuffled_spend(random):
    rows = unmailed().select(*KNOWN, pl.col("spend").shuffle(int(random.integers(2**32))))
    return misses(lk.target(rows, "spend").metrics, "top_value_capture", 0.2)


def target_on_noise(name, random):
    rows = unmailed().select(*KNOWN, pl.col("conversion").shuffle(int(random.integers(2**32))))
    campaign = lk.target(rows, "conversion")
    return _quality(campaign.metrics, campaign.gains, name, 0.5, 1)


def _for_each_log(label, experiment, runs, *arguments):
    return {(name, label): (partial(experiment, log, *arguments), runs) for name, log in LOGS.items()}


def _spend_of(rows, **options):
    return lambda log, random: no_effect(partial(rows, log), random, **options)


FINDINGS = {
    **_for_each_log("`pairs`; items relabelled for each customer", any_pair, 40),
    **_for_each_log("`rules`; the same", any_rule, 20),
    **_for_each_log("`substitutes`; the same", any_substitute, 40),
    **_for_each_log("`changes` between halves of the customers", any_change, 20),
    **_for_each_log("`heterogeneity_p_value` of spend; fake arms", segments_differ, 1000),
    **_for_each_log("`profit` advises contact; fake arms", profit_advises_contact, 300),
    ("Hillstrom", "`uplift_model` of visits advises contact; fake arms"): (partial(advises_contact, "visit"), 300),
    ("Hillstrom", "`uplift_model` of orders advises contact; fake arms"): (partial(advises_contact, "conversion"), 300),
}

_PANELS = {"Complete Journey": (logs.complete_journey, "category = 'COFFEE'"), "Online Retail": (online_retail, None)}
INTERVALS = {
    **_for_each_log("`adjusted_lift`; items relabelled", adjusted_lift_of_relabelled, 40),
    **_for_each_log("`adjusted_lift`; customers resampled", lift_of_resampled, 40, "adjusted_lift"),
    **_for_each_log("`lift`; customers resampled", lift_of_resampled, 40, "lift"),
    **_for_each_log("`uplift` of spend; a fake holdout of 10%", _spend_of(logs.next_spend), 3000),
    **_for_each_log("the same, of 50%", _spend_of(logs.next_spend, holdout=0.5), 3000),
    **_for_each_log("the same, of 10%, from a row an order", _spend_of(logs.next_orders), 3000),
    **_for_each_log("the same, with `pre`", _spend_of(logs.next_spend, pre="before"), 3000),
    **_for_each_log("the same, of 5% and 20% in two `strata`", tiers, 3000, "spend"),
    **_for_each_log("the same, for a yes/no outcome", tiers, 3000, "bought"),
    **_for_each_log("`cum_uplift` of spend, ten depths; fake arms", uplift_by_depth, 2000),
    **{
        (name, f"`{measure}` of spend; 30% planted"): (
            partial(planted_effect, partial(logs.next_spend, log), measure),
            3000,
        )
        for measure in ("uplift", "relative_uplift")
        for name, log in LOGS.items()
    },
    ("Hillstrom", "`uplift` of spend; a fake holdout of 10%"): (partial(no_effect, unmailed), 3000),
    ("Hillstrom", "`uplift` of visits; sampling weights"): (partial(survey_weights, "visit"), 3000),
    ("Hillstrom", "`uplift` of past spend; sampling weights"): (partial(survey_weights, "history"), 3000),
    **{
        (name, f"`target` on a panel, {label}; customers resampled"): (
            partial(target_on_a_panel, *panel, measure),
            1000,
        )
        for measure, label in (("auc", "AUC"), ("lift", "top lift"))
        for name, panel in _PANELS.items()
    },
    **_for_each_log("`target` on a panel of spend, top fifth's share; customers resampled", target_on_amounts, 1000),
    ("Hillstrom", "`target` on shuffled spend, top fifth's share"): (target_on_shuffled_spend, 1000),
    ("Hillstrom", "`target` on shuffled orders, AUC"): (partial(target_on_noise, "auc"), 1000),
    ("Hillstrom", "`target` on shuffled orders, top lift"): (partial(target_on_noise, "lift"), 1000),
}
