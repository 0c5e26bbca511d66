"""What every chart does: thinning, escaping labels, refusing wrong arguments, and saving."""

import numpy as np
import polars as pl
import pytest

import liftkit as lk
from tests.plot.layers import layers, texts
from tests.reporting.conftest import AWKWARD, sales


@pytest.fixture(scope="module")
def people():
    shop = lk.synthetic_retailer(3000, orders=1)
    rows = shop.customers.hstack(shop.campaign["arm", "bought"])
    rows = rows.with_columns(pl.Series("a.b [c]", AWKWARD * 600))
    return rows.with_columns(lk.logistic(rows, "responded", ["orders_last_year", "average_spend"]).predict(rows))


def test_a_curve_of_millions_of_points_is_thinned_but_keeps_its_area():
    random = np.random.default_rng(0)
    score = random.random(2_000_000)
    data = {"score": score, "y": random.random(len(score)) < 0.02 * score**8}
    line = layers(lk.plot.roc(lk.curve(data, "y", "score")), "line")[0]
    assert len(line.data) < 1500
    assert np.trapezoid(line["y"], line["x"]) == pytest.approx(lk.evaluate(data, "y", "score")["auc"].item(), abs=1e-4)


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


def test_empty_tables_and_wrong_ones():
    baskets = lk.baskets(sales(), "order", "item")
    rules = baskets.rules(min_count=100)
    for draw in (lk.plot.rules, lk.plot.pairs, lk.plot.network, lk.plot.bought_with):
        assert "Nothing to show" in texts(draw(baskets.pairs(min_count=9999)))
    with pytest.raises(lk.DataError, match=r"takes the table from lk\.curve, and this one lacks 'fpr'"):
        lk.plot.roc(rules)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lk.plot.drift(None, "high"), "limit is the PSI"),
        (lambda: lk.plot.scores(None, "half"), "threshold must be a number"),
        (lambda: lk.plot.save(None, 3), r"saved as \.svg, \.png or \.html; got '3'"),
        (lambda: lk.plot.save(pl.DataFrame(), "chart.svg"), "Pass a chart.*got DataFrame"),
    ],
)
def test_wrong_arguments_are_refused(call, message):
    with pytest.raises(lk.DataError, match=message):
        call()


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<svg"), ("png", b"\x89PNG"), ("html", b"<!doctype")])
def test_saving(people, tmp_path, suffix, start):
    lk.plot.save(lk.plot.gains(lk.gains(people, "responded", "score")), tmp_path / f"gains.{suffix}")
    content = (tmp_path / f"gains.{suffix}").read_bytes()
    assert content.startswith(start) and b"<script" not in content
