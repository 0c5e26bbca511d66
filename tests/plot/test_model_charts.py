"""The panels of `plot.shapes` on awkward features, and which charts, tables and sentences a model's page has."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import liftkit as lk
from liftkit.analyses.describe.models import model_content
from tests.models.generated import curved
from tests.plot.layers import layers, panels, texts
from tests.reporting.conftest import AWKWARD

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")


@pytest.fixture(scope="module")
def rows():
    return curved(3000).drop("truth")


@pytest.fixture(scope="module")
def model(rows):
    return lk.gam(rows, "y")


def panel_of(rows, column):
    """The one panel of a model of this column, and the model's shapes."""
    fit = lk.gam(rows.select("y", x=column), "y", "x")
    return panels(lk.plot.shapes(fit))[0], fit.shapes


def ticks(panel):
    return layers(panel, "text")[0]["text"]


def test_nulls_stand_apart_from_the_curve(rows):
    panel, shapes = panel_of(rows, pl.when(pl.col("noise") < 1).then("age"))
    line, interval = layers(panel, "line")[0], layers(panel, "rule")[0]
    assert line["y"] == shapes["effect"][:-1].to_list() and ticks(panel)[-1] == "missing"
    assert interval["y", "y2"] == shapes[-1:]["effect_low", "effect_high"].rows() and interval["x"] > [max(line["x"])]


def test_a_skewed_number_and_a_special_code_get_an_uneven_scale_that_says_so(rows):
    for column in pl.col("spend"), pl.when(pl.col("noise") > 1.5).then(9999).otherwise("visits"):
        panel, shapes = panel_of(rows, column)
        assert panel.title.subtitle == "uneven scale"
        assert layers(panel, "line")[0]["x"] == pytest.approx(np.linspace(0, 1, shapes.height))
    assert (ticks(panel)[0], ticks(panel)[-1]) == ("0", "9999")


def test_dates_are_labelled_as_dates(rows):
    panel, shapes = panel_of(rows, pl.Series([date(2024, 1, 1) + timedelta(int(each * 9)) for each in rows["age"]]))
    assert 2 <= len(ticks(panel)) <= 3 and set(ticks(panel)) <= set(shapes["value"])


def test_a_flag_is_two_levels(rows):
    assert sorted(layers(panel_of(rows, pl.col("member").cast(int))[0], "point")[0]["y"]) == ["0", "1"]


def test_of_many_levels_those_that_move_the_most_are_drawn(rows):
    panel, shapes = panel_of(rows, pl.col("age").round().cast(int).cast(pl.String) + " years")
    largest = shapes.top_k(12, by=pl.col("n") * pl.col("effect").abs()).sort("effect", descending=True)
    assert layers(panel, "point")[0]["y", "x"] == largest["value", "effect"].rows()
    assert panel.title.subtitle == f"12 of {shapes.height} levels"


def test_long_and_hostile_names_stay_text_and_stay_apart(rows):
    long = [f"{'a long name ' * 9}{end}" for end in "12"]
    table = rows.select("y", **dict.fromkeys([*AWKWARD, "a.b [c]", *long], pl.col("age")))
    fit = lk.gam(table.with_columns(level=pl.Series([*AWKWARD, *long, "a\nb"] * 375)), "y", interactions=False)
    for chart in lk.plot.shapes(fit), lk.plot.importance(fit):
        shown = list(filter(None, texts(chart)))
        assert {*AWKWARD, "a.b [c]"} <= set(shown) and {each[-6:] for each in shown} >= {"name 1", "name 2"}
        assert "alert(1)</script>" not in chart.to_html() + str(chart._repr_mimebundle_())


def test_parts_get_a_panel_each(model):
    own = model.shapes.filter(feature="age")
    parts = pl.concat([own.select(pl.lit(part).alias("part"), pl.all()) for part in ("chance", "amount")])
    assert [each.title.subtitle for each in panels(lk.plot.shapes(parts))] == ["chance", "amount"]


def test_nothing_to_draw_and_wrong_arguments(rows, model):
    for draw in lk.plot.shapes, lk.plot.importance:
        assert "Nothing to show" in texts(draw(lk.gam(rows, "y", [])))
        with pytest.raises(lk.DataError, match=r"takes the table from model\."):
            draw(model.terms)
        with pytest.raises(lk.DataError, match="top"):
            draw(model, top=0)
    with pytest.raises(lk.DataError, match="A logistic model has no shapes"):
        lk.plot.shapes(lk.logistic(rows, "y"))


def test_a_gams_odds_ratios_say_what_they_are_against(model):
    for source in model, model.terms:
        shown = " ".join(filter(None, texts(lk.plot.odds_ratios(source))))
        assert "against the average" in shown and "Per unit" not in shown


def test_a_splines_odds_ratios_are_left_out(rows):
    chart = lk.plot.odds_ratios(lk.logistic(rows, "y", ["spline(age)", "visits"]))
    assert layers(chart, "point")[0]["y"] == ["visits"] and "Splines are left out" in chart.title.subtitle[0]


def titles(content):
    return [each.title.text for each in content.charts]


def test_a_page_shows_importance_and_then_shapes_or_odds_ratios(rows, model):
    content, drives = model_content(model, "terms"), "What drives the score"
    assert titles(content) == [drives, "How each feature moves the score"]
    shown = {each.suffix: each.columns for each in content.results}
    assert shown == {
        "importance": ["feature", "importance"],
        "shapes": ["feature", "value", "effect", "n"],
        "terms": [],
    }
    assert titles(model_content(lk.logistic(rows, "y"))) == [drives, "What moves the odds"]
    assert titles(model_content(lk.logistic(rows, "y", ["spline(age)"]))) == [drives]
    assert titles(model_content(lk.svm(rows[:200], "y", kernel="rbf"))) == [drives]
    assert titles(model_content(lk.gam(rows, "y", []))) == []


def test_the_finding_names_what_drives_the_score(rows, model):
    (a, first), (b, second), (c, third) = model.importance.head(3).rows()
    assert model_content(model).findings == [
        f"The score depends most on {a!r} ({first:.0%} of all effects), then on {b!r} ({second:.0%}) and "
        f"{c!r} ({third:.0%})."
    ]
    assert model_content(lk.gam(rows.with_columns(same=1), "y", ["same", "age"])).findings == [
        "The score depends most on 'age' (100% of all effects)."
    ]
    assert model_content(lk.logistic(rows, "y", l1=9)).findings == []
