"""What a manager reads of campaigns and baskets, on rows whose figures can be worked out by hand."""

import re

import numpy as np
import polars as pl
import pytest

import liftkit as lk
from benchmarks.coverage.__main__ import average
from liftkit.analyses.base import Call
from liftkit.analyses.basket_queries import BasketAnswer
from liftkit.analyses.describe import baskets, campaigns, trials
from liftkit.analyses.describe import scores as about_scores
from liftkit.campaign.targeting.results import profit_sentence
from liftkit.io.source import open_table
from tests.campaign.test_evidence import orders, tiered
from tests.campaign.test_uplift import trial
from tests.conftest import ROOT
from tests.models.generated import customers

pytestmark = pytest.mark.filterwarnings("ignore:.*contact nobody")

MINUS = "\N{MINUS SIGN}"


def arms(**buyers):
    """A thousand customers an arm."""
    bought = np.concatenate([np.arange(1000) < each for each in buyers.values()])
    return pl.DataFrame({"arm": np.repeat(list(buyers), 1000), "bought": bought})


def about(describe, table, n_baskets=1000, top=None, **arguments):
    return describe(Call(None, arguments, BasketAnswer(table, n_baskets, top, "")))


def described(rows, outcome="bought", control="none", **options):
    arguments = {"outcome": outcome, "arm": "arm", "control": control, **options}
    return trials.describe_uplift(Call(open_table(rows), arguments, lk.uplift(rows, **arguments)))


def figures(content):
    return {each.key: pytest.approx(each.value) for each in content.figures}


def test_every_arm_has_its_sentence_and_the_best_comes_first():
    content = described(arms(none=100, a=105, b=50, c=150, d=200))
    assert content.findings == [
        "The d arm raised the 'bought' rate by 10.00 points (95% interval 6.89 to 13.10), or 100 customers in all.",
        "The c arm raised the 'bought' rate by 5.00 points (95% interval 2.10 to 7.90), or 50 customers in all.",
        f"The a arm made no clear difference to the 'bought' rate: 0.50 points (95% interval {MINUS}2.17 to 3.17).",
        f"The b arm lowered the 'bought' rate by 5.00 points (95% interval {MINUS}7.34 to {MINUS}2.71), "
        "or 50 customers in all.",
    ]
    assert list(figures(content).items())[:2] == [("uplift:d", 0.1), ("incremental:d", 100)]


def test_with_costs_the_best_arm_is_the_one_that_earns_most():
    content = described(arms(none=100, card=200, voucher=220), cost={"card": 0.5, "voucher": 2.3}, value=20)
    assert [each.split()[1] for each in content.findings] == ["card", "voucher"]
    assert figures(content)["profit:card"] == 1500 and figures(content)["profit:voucher"] == 100


@pytest.mark.parametrize(
    ("cost", "ending"),
    [
        (0.5, "After costs it earned about 1,500 (879 to 2,121)."),
        (1.9, f"It is not shown to have paid: its result after costs is 100 ({MINUS}521 to 721)."),
        (2.1, f"It is not shown to have paid: its result after costs is {MINUS}100 ({MINUS}721 to 521)."),
        (3, f"After costs it lost about 1,000 ({MINUS}1,621 to {MINUS}379)."),
    ],
)
def test_a_profit_is_claimed_only_as_far_as_its_interval(cost, ending):
    assert described(arms(none=100, mail=200), cost=cost, value=20).findings[0].endswith(f"in all. {ending}")


def test_an_arm_that_could_be_the_luckiest_of_several_is_not_said_to_have_earned():
    finding = described(arms(none=100, a=130, b=100, c=100), cost=0, value=20).findings[0]
    assert "no clear difference" in finding and "not shown to have paid" in finding


def test_the_segments_that_gain_most_and_least():
    segments = {"north": 150, "south": 250, "west": 100}
    rows = pl.concat(arms(none=100, mail=buyers).with_columns(region=pl.lit(name)) for name, buyers in segments.items())
    assert described(rows, by="region").findings[1] == (
        "The effect of mail differs by segment: it is largest for south and smallest for west."
    )
    alike = pl.concat(arms(none=100, mail=150).with_columns(region=pl.lit(name)) for name in segments)
    assert described(alike, by="region").findings[1] == "The effect of mail does not clearly differ by segment."


def test_money_is_told_by_the_customer_and_in_all():
    rows = arms(none=100, mail=200).with_columns(spend=pl.col("bought") * 30.0)
    assert described(rows, "spend").findings == [
        "The mail arm raised spend by 3 a customer (95% interval 2.07 to 3.93), or 3,000 in all."
    ]


def test_tiers_with_their_own_holdouts_do_not_make_a_headline():
    def claims(random):
        return "no clear difference" not in described(tiered(random), control="holdout", by="tier").findings[0]

    assert average(claims, 60) < 0.12


def test_the_demo_says_whether_its_campaign_paid(tmp_path):
    options = {"control": "holdout", "strata": "channel", "cost": 0.8, "value": 15}
    row = lk.uplift(ROOT / "datasets/campaign.csv", "bought", "arm", **options)
    report = lk.report(ROOT / "datasets/monthly.toml", as_of="2026-01-01", out=tmp_path)
    assert row["profit_high"].item() < 0
    assert f"After costs it lost about {-row['profit'].item():,.0f}" in report.summary


def test_the_top_fifth_in_a_campaigns_headline_and_on_its_page():
    campaign = lk.target(customers(2000), "y", cost=3, value=10, incrementality=1)
    top = campaign.scores.top_k(400, by="score")["outcome"].sum() / campaign.scores["outcome"].sum()
    auc, best = campaign.metrics["auc"].item(), campaign.profit.filter("best").row(0, named=True)
    earns = (
        f"Contacting the top {best['depth']:.0%} earns most: about {best['expected_profit']:,.0f} (interval "
        f"{best['expected_profit_low']:,.0f} to {best['expected_profit_high']:,.0f}) "
        f"after costs of {3 * best['n']:,.0f}."
    )
    assert (
        campaign.headline
        == f"The top 20% by score hold {top:.0%} of the rows where 'y' is 'true' (AUC {auc:.3f}). {earns}"
    )
    assert best["expected_profit_low"] < best["expected_profit"] < best["profit"] < best["expected_profit_high"]
    content = campaigns.describe_target(Call(None, {}, campaign))
    assert content.findings[0].startswith(f"The top 20% of customers hold {top:.0%} ") and content.findings[1] == earns
    assert (figures(content)["auc"], figures(content)["profit"]) == (auc, best["expected_profit"])


def test_a_page_carries_a_doubt_in_its_first_sentence():
    leaky = lk.target(customers().with_columns(refund=pl.col("y") * pl.col("z")), "y", ["x", "refund"])
    assert "'refund' looks like a leak" in campaigns.describe_target(Call(None, {}, leaky)).findings[0]
    noise = lk.target(customers().with_columns(pl.col("y").shuffle(0)), "y")
    assert "not clearly better than chance" in campaigns.describe_target(Call(None, {}, noise)).findings[0]


@pytest.mark.parametrize(
    ("cost", "sentence"),
    [
        (1, r"Contacting everyone earns most: about 1,000 \(interval 628 to 1,372\) after costs of 1,000\."),
        (1.75, r"Contacting everyone looks best, but is not shown to pay: .*"),
        (3, r"No depth is shown to pay for itself, so contact nobody\."),
    ],
)
def test_the_sentence_of_a_profit_table(cost, sentence):
    rows = arms(all=100).with_columns(score=1)
    assert re.fullmatch(
        sentence, profit_sentence(lk.profit(rows, "bought", "score", cost=cost, value=20, incrementality=1, bins=1))
    )


@pytest.mark.parametrize(("effect", "verb"), [(0.15, "raises"), (-0.15, "lowers")])
def test_an_uplift_models_headline_and_qini(effect, verb):
    moved = lk.uplift_model(trial(5000, effect=effect), "bought", "arm", "before", control="none")
    ranked = moved.scores.sort("score", descending=True).with_columns(treated=pl.col("arm") == "mail")

    def added(rows):
        return rows.filter("treated")["outcome"].mean() - rows.filter(~pl.col("treated"))["outcome"].mean()

    top, everyone = re.findall(r"(-?\d+\.\d\d) points", moved.headline)
    assert (abs(float(top)), float(everyone)) == pytest.approx(
        (100 * abs(added(ranked[:1000])), 100 * abs(added(ranked))), abs=0.006
    )
    assert f"For everyone, it {verb} the response" in moved.headline
    curve = [added(ranked[:rows]) * ranked[:rows]["treated"].sum() for rows in range(50, 5001, 50)]
    assert moved.metrics["qini"].item() == pytest.approx(np.mean(curve - np.arange(1, 101) / 100 * curve[-1]))
    assert moved.metrics["uplift", "incremental"].row(0) == pytest.approx((added(ranked), curve[-1]))


def shop(together):
    """Gin is in 100 of 1,000 baskets and tonic in 200. Every basket has two items, and the others are all rare."""
    items = [["gin", "tonic"]] * together + [["gin"]] * (100 - together) + [["tonic"]] * (200 - together)
    items += [[]] * (1000 - len(items))
    return lk.baskets([[*own, f"x{at % 97}", f"y{at % 89}"][:2] for at, own in enumerate(items)], layout="lists")


def test_the_best_pair_is_told_from_its_surer_side():
    loaded = shop(80)
    lift, content = (
        loaded.lift("gin", "tonic")["adjusted_lift"].item(),
        about(baskets.describe_pairs, loaded.pairs(), loaded.n_baskets),
    )
    sentence = f"80% of baskets with gin also hold tonic, {lift:.1f} times what chance would give."
    assert content.findings == [sentence, "1 pair stands out from chance in 1,000 baskets."]
    assert figures(content) == {"baskets": 1000, "links": 1}
    companions = about(baskets.describe_bought_with, loaded.bought_with("gin"), product="gin")
    assert companions.findings == [sentence] and figures(companions) == {"baskets": 100}


def test_what_could_be_chance_is_not_told_as_a_finding():
    loaded = shop(14)
    assert about(baskets.describe_pairs, loaded.pairs(), 1000).findings == [
        "No pair stands out from chance in 1,000 baskets."
    ]
    assert (
        about(baskets.describe_bought_with, loaded.bought_with("gin"), product="gin")
        .findings[0]
        .endswith("that may still be chance.")
    )


def test_a_change_gives_this_period_before_the_last():
    content = about(baskets.describe_changes, shop(80).changes(shop(14)))
    assert content.findings[0].endswith("has changed most surely: it is in 80 baskets, against 14 before.")
    assert figures(content) == {"changes": 1}
    assert about(baskets.describe_changes, shop(80).changes(shop(78))).findings == [
        "No link between items has clearly changed."
    ]


def test_a_list_that_was_cut_short_says_at_least():
    loaded = shop(80)
    assert (
        about(baskets.describe_pairs, loaded.pairs(top=2, sort="excess"), 1000, 2)
        .findings[1]
        .startswith("At least 1 pair stands")
    )


def test_a_page_shows_profit_at_each_tenth_and_at_the_best():
    table = lk.profit(trial(2000), "bought", "before", cost=5, value=20, incrementality=1)
    shown = {*(np.arange(1, 11) / 10), table.filter("best")["depth"].item()}
    assert campaigns.describe_profit(Call(None, {}, table)).results[0].excerpt["depth"].to_list() == pytest.approx(
        sorted(shown)
    )


@pytest.mark.parametrize(("outcome", "is_share"), [("bought", True), ("spend", False)])
def test_the_uplift_charts_axis_is_in_the_outcomes_units(outcome, is_share):
    assert ('"~%"' in described(trial(1000), outcome).charts[0].to_json()) == is_share


@pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")
def test_groups_that_are_small_or_cut_across_customers_leave_the_headline_alone():
    stores = trial(3000).with_columns(group=pl.int_range(3000) % 1000)
    channels = orders().with_columns(group=pl.int_range(pl.len()) % 3)
    for rows in (stores, channels):
        assert described(rows, "spend", by="group").findings[0] == described(rows, "spend").findings[0]


def test_a_sections_count_of_contacts_and_holdout(desk):
    desk.put("people", pl.DataFrame({"who": range(1000), "score": range(1000)}))
    section = '[[sections]]\nname = "list"\nkind = "select"\nid = "who"\nsalt = "a"\nn = 500'
    report = desk.write('[sources.people]\npath = "people.parquet"', section).run()
    held = (lk.select(desk.folder / "people.parquet", "who", n=500, salt="a")["arm"] == "holdout").sum()
    assert f"{500 - held} customers to contact, and {held} held out" in report.summary


def test_a_comparison_names_the_better_score_and_says_if_it_is_clear():
    rows = customers(2000).with_columns(nearly=pl.col("x") + pl.col("z").shuffle(1) * 0.02)
    for scores, verb in ((["z", "x"], "'x' ranks better than 'z'"), (["x", "nearly"], "does not rank clearly better")):
        table = lk.compare(rows, "y", scores)
        low, high = sorted(table.select("auc_first", "auc_second").row(0))
        (finding,) = about_scores.describe_comparison(Call(rows, {}, table)).findings
        assert verb in finding and finding.endswith(f"its AUC of {high:.3f} is higher by {high - low:.2g}.")


def test_a_threshold_in_each_group():
    rows = pl.DataFrame(
        {"y": [1, 1, 0, 1, 0, 0, 0, 0] * 2, "score": [*range(8, 0, -1)] * 2, "shop": list("a" * 8 + "b" * 8)}
    )
    table = lk.best_threshold(rows, "y", "score", by="shop")
    sentence = "A threshold of 5 flags 50% of customers and finds 100% of responders. Of those flagged, 75% respond."
    assert about_scores.describe_threshold(Call(rows, {}, table)).findings == [
        f"In {each}: {sentence}" for each in "ab"
    ]


def test_the_accuracy_of_predicted_classes():
    found = lk.confusion(actual=list("aabbc"), predicted=list("abbba"))
    content = about_scores.describe_confusion(Call(None, {}, found))
    assert content.findings == ["The predicted class is right for 60% of customers."]


def test_the_size_of_a_trial():
    table = lk.sample_size(base_rate=0.05, uplift=0.01, n=20_000, holdout=0.25)
    assert trials.describe_sample_size(Call(None, {}, table)).findings == [
        "With 15,000 contacted and 5,000 held out, the chance of detecting a change from 5.00% to 6.00% is "
        f"{table['power'].item():.0%}."
    ]


def test_a_panel_and_offers_are_counted_and_stay_off_the_page():
    days = ["2025-01-01", "2025-01-20", "2025-01-21", "2025-02-10", "2025-02-11", "2025-03-31"]
    log = pl.DataFrame({"who": list("aabacd"), "day": days})
    rows = lk.panel(log, "who", "day", cutoffs=["2025-02-01", "2025-03-01"], lookback="1mo", horizon="1mo")
    panel = campaigns.describe_panel(Call(log, {}, rows))
    assert panel.findings == ["4 rows describe 3 customers at 2 cut-offs.", "The outcome followed in 25% of them."]
    spent = campaigns.describe_panel(Call(log, {"outcome": "amount"}, rows.with_columns(pl.col("outcome") * 10.0)))
    assert spent.findings[1] == "Spend in the horizon averaged 2.50 a row, and was above zero in 25%."
    offers = about(baskets.describe_recommend, pl.DataFrame({"cart": [1, 1, 2]}))
    assert offers.findings == ["3 offers made for 2 carts."]
    assert not (panel.results or offers.results) and panel.customers and offers.customers


def test_sentences_on_one_rule_a_recount_substitutes_and_itemsets():
    loaded = lk.baskets(lk.synthetic_retailer().order_lines, "order_id", "product")
    real, chance = loaded.lift("Gin", "Tonic Water"), loaded.lift("Gin", "Bananas")
    assert about(baskets.describe_lift, real).findings == [
        f"{real['confidence'].item():.0%} of baskets with Gin also hold Tonic Water, "
        f"{real['adjusted_lift'].item():.1f} times what chance would give."
    ]
    assert about(baskets.describe_lift, chance).findings[0].endswith("That is not clearly above chance.")
    recounted = about(baskets.describe_recount, loaded.score(pl.concat([real, chance, chance])))
    assert recounted.findings == ["Of 3 rules, 1 stands out from chance here."]
    row = (rivals := loaded.substitutes("Cola")).row(0, named=True)
    assert about(baskets.describe_substitutes, rivals).findings == [
        f"Cola and Diet Cola share {row['count']} baskets, where chance would give {row['expected_count']:.0f}."
    ]
    assert about(baskets.describe_substitutes, rivals.clear()).findings[0].startswith("No pair")
    sets = lk.baskets([["a", "b"], ["a", "b"], ["c"]], layout="lists").itemsets(min_count=1)
    assert about(baskets.describe_itemsets, sets, 3).findings == ["1 set of two or more items found in 3 baskets."]
