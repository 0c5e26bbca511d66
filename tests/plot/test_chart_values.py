"""Each chart against its result table: values, intervals, reference lines, axis titles and colours."""

import numpy as np
import polars as pl
import pytest

import liftkit as lk
from liftkit.analyses.describe import baskets as about_baskets
from liftkit.analyses.describe import scores as about_scores
from liftkit.display.numbers import percent
from liftkit.plot.metrics import trend
from liftkit.plot.theme import BLUE, GREY, ORANGE, PALETTE
from tests.analyses.test_sentences import about
from tests.models.generated import curved
from tests.plot.layers import guides, layers, panels, rules_at, texts

DEPTH = "Share of customers, best scores first"
SHARES = "~%", "~%"


@pytest.fixture(scope="module")
def people():
    """Scores have few values, so that no curve is thinned. Contact helps high scores, and `noise` does nothing."""
    random, size = np.random.default_rng(0), 6000
    score, arm = random.integers(1, 21, size) / 40, random.choice(["mail", "none"], size)
    y = random.random(size) < score * np.where(arm == "mail", 1.3, 0.7)
    region = random.choice(["East", "West"], size)
    return pl.DataFrame({"y": y, "score": score, "arm": arm, "region": region, "noise": random.normal(size=size)})


@pytest.fixture(scope="module")
def gains(people):
    return lk.gains(people, "y", "score")


@pytest.fixture(scope="module")
def curve(people):
    return lk.curve(people, "y", "score")


def shop(links, seed=0):
    """Baskets of twelve items, in which each of `links` says how often the second item copies the first."""
    random = np.random.default_rng(seed)
    holds = random.random((3000, 12)) < np.linspace(0.15, 0.4, 12)
    for (first, second), share in links.items():
        holds[:, second] = np.where(random.random(3000) < share, holds[:, first], holds[:, second])
    basket, item = np.nonzero(holds)
    return lk.baskets({"basket": basket, "item": np.array(list("abcdefghijkl"))[item]}, "basket", "item")


@pytest.fixture(scope="module")
def baskets():
    return shop({(0, 1): 0.8, (2, 3): 0.5, (0, 4): 0.3})


def test_every_chart_has_its_test():
    assert [name for name in lk.plot.__all__ if f"test_{name}" not in globals()] == ["save"]


@pytest.mark.parametrize("source", ["gains", "curve"])
def test_gains(people, source, request):
    table = request.getfixturevalue(source)
    line = layers(chart := lk.plot.gains(table), "line")[0]
    assert line["x", "y"] == [(0, 0), *table["depth", "capture"].rows()]
    assert (line.titles, line.formats) == ((DEPTH, "Share of responders"), SHARES)
    perfect = [(0, 0), (pytest.approx(people["y"].mean()), 1), (1, 1)]
    assert guides(chart) == [("Random", [(0, 0), (1, 1)]), ("Perfect", perfect)]


def test_each_group_has_its_own_line_and_colour(people):
    table = lk.gains(people, "y", "score", by="region")
    line = layers(lk.plot.gains(table), "line")[0]
    assert line["color", "x", "y"] == [("East", 0, 0), ("West", 0, 0), *table["region", "depth", "capture"].rows()]
    assert line.encoding["color"]["legend"]["title"] == "region"


def test_lift(gains):
    bars = layers(chart := lk.plot.lift(gains), "bar")[0]
    assert bars["x", "y"] == gains["bin", "lift"].rows()
    assert layers(chart, "rule")[0]["x", "y", "y2"] == gains["bin", "lift_low", "lift_high"].rows()
    assert (bars.titles, rules_at(chart)) == (("Bin, best scores first", "Lift"), [("y", 1)])


def test_value_gains(people):
    table = lk.gains(people, "y", "score", value=3)
    line = layers(chart := lk.plot.value_gains(table), "line")[0]
    assert line["x", "y"] == [(0, 0), *table["depth", "value_capture"].rows()]
    assert line.titles == (DEPTH, "Share of value") and guides(chart) == [("Random", [(0, 0), (1, 1)])]


def test_value_calibration(people):
    table = lk.gains(people, "y", "score", value=3)
    points = layers(lk.plot.value_calibration(table), "point")[0]
    assert points["x", "y"] == table["mean_score", "mean_value"].rows() and points.titles == ("Expected", "Actual")


def test_lift_by_group(people):
    table = lk.gains(people, "y", "score", by="region")
    line, band = (layers(lk.plot.lift(table), mark)[0] for mark in ("line", "area"))
    assert line["color", "x", "y"] == table["region", "bin", "lift"].rows()
    assert band["color", "x", "y", "y2"] == table["region", "bin", "lift_low", "lift_high"].rows()
    assert line.titles == ("Bin, best scores first", "Lift") and band.encoding["y"]["stack"] is None


def test_roc(curve):
    line = layers(chart := lk.plot.roc(curve), "line")[0]
    assert line["x", "y"] == [(0, 0), *curve["fpr", "recall"].rows()]
    assert "order" in line.encoding  # or the points of a vertical step could be joined in any order
    assert line.titles == ("Non-responders flagged (false-positive rate)", "Responders flagged (recall)")
    assert guides(chart) == [("Random", [(0, 0), (1, 1)])]


def test_precision_recall(people, curve):
    line, rate = layers(chart := lk.plot.precision_recall(curve), "line")[0], pytest.approx(people["y"].mean())
    assert line["x", "y"] == curve["recall", "precision"].rows()
    assert line.titles == ("Responders flagged (recall)", "Flagged who respond (precision)")
    assert guides(chart) == [("Random", [(0, rate), (1, rate)])]


def test_calibration(gains):
    points = layers(chart := lk.plot.calibration(gains), "point")[0]
    assert points["x", "y"] == gains["mean_score", "rate"].rows()
    assert layers(chart, "rule")[0]["x", "y", "y2"] == gains["mean_score", "rate_low", "rate_high"].rows()
    assert (points.titles, points.formats) == (("Predicted", "Observed"), SHARES)
    [(label, [start, (x, y)])] = guides(chart)
    assert (label, start) == ("As predicted", (0, 0)) and x == y >= gains["rate_high"].max()


@pytest.mark.parametrize("by", [None, "region"])
def test_scores(people, by):
    chart, edges = lk.plot.scores(lk.curve(people, "y", "score", by=by), 0.2), np.linspace(0.025, 0.5, 31)
    for layer in (*layers(chart, "line"), *layers(chart, "area")):
        for name, y, colour in (("Responders", True, BLUE), ("Others", False, PALETTE[1])):
            counts = np.histogram(people.filter(y=y)["score"], edges)[0]
            own = [place for place, each in enumerate(layer["color"]) if each == name]
            steps = np.column_stack([edges[:-1], counts / counts.sum()])
            np.testing.assert_allclose(np.array(layer["x", "y"])[own[:-1]], steps)
            assert {layer.colours[place] for place in own} == {colour}
        assert layer.titles == ("Score", "Share of the class")
    assert rules_at(chart) == [("x", 0.2)] and layers(chart, "text")[0].mark["text"] == "Threshold 0.2"


def test_confusion(people):
    actual, predicted = ["a"] * 6 + ["b"] * 4, ["a"] * 5 + ["b"] + ["a"] * 3 + ["b"]
    chart = lk.plot.confusion(lk.confusion({"actual": actual, "predicted": predicted}, "actual", "predicted"))
    cells, counts = layers(chart, "rect")[0], layers(chart, "text")[0]
    assert counts["y", "x", "text"] == [("a", "a", "5"), ("a", "b", "1"), ("b", "a", "3"), ("b", "b", "1")]
    assert cells["y", "x", "color"] == [("a", "a", 5 / 6), ("a", "b", 1 / 6), ("b", "a", 3 / 4), ("b", "b", 1 / 4)]
    assert cells.titles == ("Predicted", "Actual")
    metrics = lk.evaluate(people, "y", "score", threshold=0.3)
    places = {"tp": ("Yes", "Yes"), "fn": ("Yes", "No"), "fp": ("No", "Yes"), "tn": ("No", "No")}
    assert layers(lk.plot.confusion(metrics), "text")[0]["y", "x", "text"] == [
        (*place, f"{metrics[name].item():,}") for name, place in places.items()
    ]


def forest(chart):
    """The points, and a (label, estimate, low, high) for each."""
    points, intervals = layers(chart, "point")[0], layers(chart, "rule")[0]
    assert (points["y"], points.colours) == (intervals["y"], intervals.colours)
    return points, [(*point, *ends) for point, ends in zip(points["y", "x"], intervals["x", "x2"], strict=True)]


def test_odds_ratios(people):
    model = lk.logistic(people.with_columns(pl.col("score") * 10), "y", ["score", "noise", "arm"])
    terms = model.terms.filter(pl.col("term") != "intercept").drop_nulls("odds_ratio")
    points, rows = forest(chart := lk.plot.odds_ratios(model))
    assert rows == terms["term", "odds_ratio", "odds_ratio_low", "odds_ratio_high"].rows()
    assert points.colours == [GREY if term == "noise" else BLUE for term in terms["term"]]
    assert (points.titles[0], points.scale("x")["type"], rules_at(chart)) == ("Odds ratio", "log", [("x", 1)])
    low, high = points.scale("x")["domain"]
    assert low < terms["odds_ratio_low"].min() and high > terms["odds_ratio_high"].max()


def test_of_many_terms_the_clearest_are_drawn():
    sizes = np.arange(1.0, 31)
    terms = pl.DataFrame(
        {"term": [f"x{each:g}" for each in sizes], "estimate": 0.1 * (-1) ** sizes, "std_error": 1 / sizes}
    )
    terms = terms.with_columns(odds_ratio=pl.col("estimate").exp(), odds_ratio_low=0.5, odds_ratio_high=2.0)
    assert forest(chart := lk.plot.odds_ratios(terms))[0]["y"] == terms["term"][5:].to_list()
    assert "The clearest 25 of 30" in texts(chart)


@pytest.fixture(scope="module")
def gam():
    return lk.gam(curved(3000), "y", exclude="truth")


def test_importance(gam):
    for source in gam, gam.importance.reverse():
        bars, labels = (layers(chart := lk.plot.importance(source, top=4), each)[0] for each in ("bar", "text"))
        assert bars["y", "x"] == labels["y", "x"] == gam.importance.head(4).rows()
    assert labels["text"][0] == f"{bars['x'][0]:.0%}" and bars.formats[0] == "~%"
    assert f"The largest 4 of {gam.importance.height}. The rest add up to {percent(1 - sum(bars['x']))}" in texts(chart)


def test_shapes(gam):
    in_order = [name for name in gam.importance["feature"] if ":" not in name]
    drawn = {each.title.text: each for each in panels(lk.plot.shapes(gam))}
    assert list(drawn) == in_order and "The most important 2 of 6" in texts(lk.plot.shapes(gam, top=2))

    age, line, band = gam.shapes.filter(feature="age"), *(layers(drawn["age"], each)[0] for each in ("line", "area"))
    assert line["y"] == age["effect"].to_list() and band["y", "y2"] == age["effect_low", "effect_high"].rows()
    low, high = age["number"].min(), age["number"].max()
    assert line["x"] == band["x"] == pytest.approx(((age["number"] - low) / (high - low)).to_list())
    ticks = layers(drawn["age"], "text")[0]
    assert list(map(float, ticks["text"])) == pytest.approx([low + each * (high - low) for each in ticks["x"]])

    group = gam.shapes.filter(feature="group").sort("effect", descending=True)
    points, intervals = layers(drawn["group"], "point")[0], layers(drawn["group"], "rule")[0]
    assert points["y", "x"] == group["value", "effect"].rows()
    assert intervals["y", "x", "x2"] == group["value", "effect_low", "effect_high"].rows()
    assert points.scale("x") == line.scale("y")
    assert (rules_at(drawn["age"]), rules_at(drawn["group"])) == ([("y", 0)], [("x", 0)])


def test_drift():
    table = pl.DataFrame({"column": ["small", "real", "chance"], "psi": [0.1, 0.4, 0.6], "p_value": [1e-9, 1e-9, 0.2]})
    bars = layers(chart := lk.plot.drift(table), "bar")[0]
    assert bars["y", "x"] == [("chance", 0.6), ("real", 0.4), ("small", 0.1)]
    assert (bars.titles[0], rules_at(chart)) == ("Population stability index", [("x", 0.25)])
    assert bars.colours == [BLUE, ORANGE, BLUE]
    assert about_scores.drift_content(table).findings == ["'real' has shifted from the reference."]
    strict = lk.plot.drift(table, 0.05)
    assert (layers(strict, "bar")[0].colours, rules_at(strict)) == ([BLUE, ORANGE, ORANGE], [("x", 0.05)])


def test_profit(people):
    table = lk.profit(people, "y", "score", cost=1, value=5, incrementality=1, budget=4500)
    line, best = layers(chart := lk.plot.profit(table), "line")[0], table.filter("best")
    assert line["x", "y"] == table["depth", "profit"].rows()
    assert layers(chart, "area")[0]["x", "y", "y2"] == table["depth", "profit_low", "profit_high"].rows()
    assert (line.titles, line.formats[0], rules_at(chart)) == ((DEPTH, "Profit"), "~%", [("y", 0)])
    assert layers(chart, "point")[0]["x", "y"] == best["depth", "profit"].rows()
    assert layers(chart, "rect")[0]["x", "x2"] == [(table.filter("within_budget")["depth"].max(), 1)]
    assert [each.mark["text"] for each in layers(chart, "text")] == ["Over budget", f"Best: {best['depth'].item():.0%}"]
    assert not layers(lk.plot.profit(table.with_columns(within_budget=True)), "rect")


def test_qini(people):
    table = lk.uplift_gains(people, "y", "arm", "score", control="none")
    line, band = (layers(chart := lk.plot.qini(table), mark)[0] for mark in ("line", "area"))
    assert line["x", "y"] == [(0, 0), *table["depth", "cum_incremental"].rows()]
    assert band["x", "y", "y2"] == [(0, 0, 0), *table["depth", "cum_incremental_low", "cum_incremental_high"].rows()]
    assert (line.titles, line.formats) == ((DEPTH, "Added by contact"), ("~%", ",~r"))
    assert guides(chart) == [("Random", [(0, 0), (1, pytest.approx(table["cum_random"][-1]))])]


def test_uplift(people):
    table = lk.uplift(people, "y", "arm", control="none", by="region")
    points, rows = forest(chart := lk.plot.uplift(table, as_share=True))
    assert rows == table["region", "uplift", "uplift_low", "uplift_high"].rows()
    assert (points.titles[0], rules_at(chart)) == ("Difference from control, per customer", [("x", 0)])
    points, rows = forest(lk.plot.uplift(table := lk.uplift(people, "y", "arm", control="none")))
    assert rows == table["arm", "uplift", "uplift_low", "uplift_high"].rows()
    assert (points.formats[0], forest(chart)[0].formats[0]) == (",~r", "~%")


def test_an_uplift_is_clear_only_if_its_corrected_p_value_says_so():
    table = pl.DataFrame(
        {"arm": list("abcd"), "uplift": [2.0, -2.0, 2.0, 2.0], "p_adjusted": [0.01, 0.01, 0.075, None]}
    ).with_columns(uplift_low=pl.col("uplift") - 1, uplift_high=pl.col("uplift") + 1)
    assert forest(lk.plot.uplift(table))[0].colours == [BLUE, BLUE, GREY, GREY]
    assert forest(lk.plot.uplift(table, level=0.9))[0].colours == [BLUE, BLUE, BLUE, GREY]
    assert "Grey: no clear difference, allowing for 4 comparisons" in texts(lk.plot.uplift(table))


def test_rules(baskets):
    table = baskets.rules(min_count=100)
    points = layers(lk.plot.rules(table), "circle")[0]
    names = [f"{' + '.join(first)} → {''.join(second)}" for first, second in table["antecedent", "consequent"].rows()]
    expected = zip(names, *table["support", "confidence", "adjusted_lift"], strict=True)
    assert sorted(points["tooltip", "x", "y", "color"]) == sorted(expected) != []
    assert (points.titles, points.formats) == (("Share of baskets (support)", "Confidence"), SHARES)
    assert points.encoding["color"]["title"] == "Adjusted lift" and darkens(points.scale("color")["range"])


def darkens(colours):
    brightness = [sum(bytes.fromhex(each[1:])) for each in colours]
    return brightness == sorted(set(brightness), reverse=True)


def lifts_of(table):
    return {
        frozenset(pair): pytest.approx(lift)
        for *pair, lift in table["antecedent", "consequent", "adjusted_lift"].rows()
    }


def test_pairs(baskets):
    table = baskets.pairs(max_q=0.01)
    grid, cells = layers(lk.plot.pairs(table), "rect")
    items = {int(label.split(" · ")[1]): label.split(" · ")[0] for label in grid["y"]}
    drawn = [(frozenset([label[0], items[place]]), lift) for label, place, lift in cells["y", "x", "color"]]
    assert dict(drawn) == lifts_of(table) and len(drawn) == table.height > 4
    assert cells.encoding["color"]["title"] == "Adjusted lift" and darkens(cells.scale("color")["range"])


def test_network(baskets):
    table = baskets.pairs(max_q=0.01)
    lines = layers(chart := lk.plot.network(table), "line")[0]
    items = {(x, y): item for names in layers(chart, "text") for x, y, item in names["x", "y", "text"]}
    assert set(layers(chart, "circle")[0]["x", "y"]) == set(items)
    links = {}
    for link, x, y, lift in lines["detail", "x", "y", "strokeWidth"]:
        links.setdefault((link, lift), []).append(items.get((x, y)))
    assert {frozenset([path[0], path[-1]]): lift for (_, lift), path in links.items()} == lifts_of(table)
    thin, thick = lines.scale("strokeWidth")["range"]
    assert thin < thick


def test_bought_with(baskets):
    table = baskets.bought_with("a")
    points, rows = forest(chart := lk.plot.bought_with(table))
    assert rows == table["consequent", "adjusted_lift", "adjusted_lift_low", "adjusted_lift_high"].rows()
    assert (points.titles[0], points.scale("x")["type"], rules_at(chart)) == ("Adjusted lift", "log", [("x", 1)])
    assert {item for item, colour in zip(points["y"], points.colours, strict=True) if colour == BLUE} == {"b", "e"}


@pytest.mark.parametrize(("q", "colour"), [(0.04, BLUE), (0.06, GREY)])
def test_a_companion_is_grey_where_its_sentence_doubts_it(baskets, q, colour):
    content = about(
        about_baskets.describe_bought_with, baskets.bought_with("a", top=1).with_columns(q_value=q), product="a"
    )
    assert forest(content.charts[0])[0].colours == [colour]
    assert ("may still be chance" in content.findings[0]) == (colour == GREY)


def test_a_substitute_that_shares_no_basket_is_drawn():
    items = [[["tea", "coffee"][basket % 2], f"x{basket % 7}", f"y{basket % 5}"] for basket in range(700)]
    table = lk.baskets({"basket": np.repeat(range(700), 3), "item": np.ravel(items)}, "basket", "item").substitutes(
        "tea"
    )
    points = forest(lk.plot.bought_with(table))[0]
    assert (table["count"][0], points["y"][0], points.colours[0]) == (0, "coffee", BLUE)


def test_changes(baskets):
    table = baskets.changes(shop({(0, 1): 0.2, (2, 3): 0.5, (0, 4): 0.3, (6, 7): 0.7}, seed=1), max_q=None).head(25)
    before, now = layers(chart := lk.plot.changes(table), "point")
    names = [f"{''.join(first)}\n→ {''.join(second)}" for first, second in table["antecedent", "consequent"].rows()]
    assert (now.mark["filled"], before.mark["fill"], now["y"], before["y"]) == (True, "white", names, names)
    assert (now["x"], before["x"]) == (table["adjusted_lift"].to_list(), table["adjusted_lift_earlier"].to_list())
    line = layers(chart, "rule")[0]
    assert (
        line["x", "x2"] == table["adjusted_lift", "adjusted_lift_earlier"].rows() and line.titles[0] == "Adjusted lift"
    )
    colours = dict(zip(names, now.colours, strict=True))
    assert (colours["a\n→ b"], colours["g\n→ h"]) == (BLUE, ORANGE)
    assert [each == GREY for each in now.colours] == (table["q_value"] > 0.05).to_list() and GREY in now.colours
    assert {"From before (open) to now (filled)", "Blue rose, orange fell, grey may be chance"} <= set(texts(chart))


def test_a_trend_keeps_its_order_and_its_gaps():
    chart = trend(["24 Feb", "3 Mar", "10 Mar"], [0.3, None, 0.1], "Rate", is_share=True)
    for layer in (*layers(chart, "line"), *layers(chart, "circle")):
        assert layer["x", "y"] == [("24 Feb", 0.3), ("3 Mar", None), ("10 Mar", 0.1)]
        assert (layer.encoding["x"]["sort"], layer.formats[1]) == (None, "~%")
