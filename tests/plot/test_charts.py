from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import liftkit as lk
from liftkit.plot.theme import to_svg
from tests.report.conftest import AWKWARD, sales


def texts(chart):
    return [each.text for each in ElementTree.fromstring(to_svg(chart)).iter() if each.tag.endswith(("text", "tspan"))]


def points(chart, layer=0):
    own = chart.layer[layer].data  # Altair lifts out the data that all layers share
    return pl.DataFrame((own if isinstance(own, dict) else chart.data)["values"])


@pytest.fixture(scope="module")
def people():
    shop = lk.synthetic_retailer(3000, orders=1)
    rows = shop.customers.hstack(shop.campaign["arm", "bought"])
    rows = rows.with_columns(pl.Series("a.b [c]", AWKWARD * 600))
    return rows.with_columns(lk.logistic(rows, "responded", ["orders_last_year", "average_spend"]).predict(rows))


def test_charts_of_scores_draw_their_tables(people):
    gains, curve = lk.gains(people, "responded", "score"), lk.curve(people, "responded", "score")
    assert points(lk.plot.gains(gains))["x", "y"].rows() == [(0, 0), *gains["depth", "capture"].rows()]
    assert points(lk.plot.gains(gains), 3)["x"][1] == pytest.approx((people["responded"] == "yes").mean())
    assert points(lk.plot.lift(gains))["lift_high"].equals(gains["lift_high"])
    assert points(lk.plot.calibration(gains))["x", "y"].rows() == gains["mean_score", "rate"].rows()
    assert set(points(lk.plot.precision_recall(curve))["x", "y"].rows()) < set(curve["recall", "precision"].rows())
    responders = np.histogram(people.filter(responded="yes")["score"], np.histogram_bin_edges(people["score"], 30))[0]
    np.testing.assert_allclose(points(lk.plot.scores(curve))["y"][:30], responders / responders.sum())
    assert {"Random", "Perfect"} <= set(texts(lk.plot.gains(curve))) and "Threshold 0.2" in texts(
        lk.plot.scores(curve, 0.2)
    )
    metrics = lk.evaluate(people, "responded", "score", threshold=0.2)
    assert points(lk.plot.confusion(metrics))["count"].to_list() == [
        f"{each:,}" for each in metrics["tp", "fn", "fp", "tn"].row(0)
    ]


def test_a_curve_of_millions_of_points_is_thinned_but_keeps_its_area():
    random = np.random.default_rng(0)
    score = random.random(2_000_000)
    data = {"score": score, "y": random.random(len(score)) < 0.02 * score**8}
    line = points(lk.plot.roc(lk.curve(data, "y", "score")))
    assert line.height < 1500
    assert np.trapezoid(line["y"], line["x"]) == pytest.approx(lk.evaluate(data, "y", "score")["auc"].item(), abs=1e-4)


def test_profit_marks_its_best_depth_and_its_budget(people):
    table = lk.profit(people, "responded", "score", cost=1, value=9, incrementality=1, budget=2000)
    assert {f"Best: {table.filter('best')['depth'].item():.0%}", "Over budget"} <= set(texts(lk.plot.profit(table)))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rows: lk.plot.uplift(lk.uplift(rows, "bought", "arm", control="holdout", by="a.b [c]")),
        lambda rows: lk.plot.odds_ratios(
            lk.logistic(rows.with_columns(x=pl.col("a.b [c]").shift(1, fill_value="!")), "bought", "x")
        ),
        lambda rows: lk.plot.confusion(lk.confusion(rows, "a.b [c]", "a.b [c]")),
        lambda rows: lk.plot.roc(lk.curve(rows, "bought", "score", by="a.b [c]")),
        lambda rows: lk.plot.lift(lk.gains(rows, "bought", "score", by="a.b [c]")),
        lambda rows: lk.plot.qini(
            lk.uplift_gains(
                rows.with_columns(arm=pl.when(arm="contact").then("a.b [c]").otherwise("arm")),
                "bought",
                "arm",
                "score",
                control="holdout",
            )
        ),
        lambda rows: lk.plot.drift(lk.drift(*[dict.fromkeys(AWKWARD, rows["age"])] * 2)),
        lambda rows: lk.plot.pairs(lk.baskets(sales(), "order", "item").pairs(max_q=0.01)),
        lambda rows: lk.plot.network(lk.baskets(sales(), "order", "item").rules(min_count=100)),
    ],
)
def test_labels_stay_text(people, draw):
    chart = draw(people)
    shown = " ".join(filter(None, texts(chart)))
    assert all(item[:8] in shown for item in AWKWARD)
    assert "alert(1)</script>" not in chart.to_html() + str(chart._repr_mimebundle_())


def test_rules_and_empty_tables():
    baskets = lk.baskets(sales(), "order", "item")
    rules = baskets.rules(min_count=100)
    assert sorted(points(lk.plot.rules(rules))["lift"]) == sorted(rules["adjusted_lift"])
    for draw in (lk.plot.rules, lk.plot.pairs, lk.plot.network, lk.plot.bought_with):
        assert "Nothing to show" in texts(draw(baskets.pairs(min_count=9999)))
    with pytest.raises(lk.DataError, match=r"takes the table from lk\.curve, and this one lacks 'fpr'"):
        lk.plot.roc(rules)


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<svg"), ("png", b"\x89PNG"), ("html", b"<!doctype")])
def test_saving(people, tmp_path, suffix, start):
    lk.plot.save(lk.plot.gains(lk.gains(people, "responded", "score")), tmp_path / f"gains.{suffix}")
    content = (tmp_path / f"gains.{suffix}").read_bytes()
    assert content.startswith(start) and b"<script" not in content
