"""What a section says of a score, on rows whose figures can be worked out by hand."""

import numpy as np
import polars as pl
import pytest

import liftkit as lk
from liftkit.analyses.base import Call
from liftkit.analyses.describe import scores, trials
from liftkit.io.source import open_table
from liftkit.phrases import listed
from liftkit.plot.theme import BLUE, GREY
from tests.plot.layers import layers, rules_at

# Ten tied deciles of 100 customers, best first, which hold 160 responders and are expected to hold 275.
RESPONDERS = [60, 30, 20, 20, 10, 10, 4, 3, 2, 1]
ROWS = pl.DataFrame(
    {
        "y": np.concatenate([np.arange(100) < each for each in RESPONDERS]),
        "score": np.repeat(np.arange(10, 0, -1) / 20, 100),
    }
)
COLUMNS = {"outcome": "y", "score": "score"}


def figures(content):
    return {each.key: (each.label, pytest.approx(each.value)) for each in content.figures}


def test_the_top_of_a_ranking():
    content = scores.describe_gains(Call(open_table(ROWS), COLUMNS, lk.gains(ROWS, **COLUMNS)))
    assert content.findings == [
        "The top 20% of customers hold 56% of responders. The top 10% respond at 60%, 3.8 times the average of 16%."
    ]
    assert figures(content) == {
        "top_lift": ("Lift of the top 10%", 3.75),
        "capture": ("Top 20% hold", 90 / 160),
        "rate": ("Response rate", 0.16),
        "n": ("Customers", 1000),
    }


@pytest.mark.parametrize(
    ("scale", "calibration"), [(1, " The scores expected 275 responders, and there were 160."), (9, "")]
)
def test_how_well_a_score_ranks_and_whether_it_is_a_chance(scale, calibration):
    rows = ROWS.with_columns(pl.col("score") * scale)
    gaps = rows.filter("y")["score"].to_numpy()[:, None] - rows.filter(~pl.col("y"))["score"].to_numpy()
    auc = np.mean((gaps > 0) + (gaps == 0) / 2)
    content = scores.describe_metrics(Call(open_table(rows), COLUMNS, lk.evaluate(rows, **COLUMNS)))
    ranks = f"A responder outscores a non-responder {auc:.0%} of the time (AUC {auc:.3f})."
    assert content.findings == [ranks + calibration]
    assert figures(content)["auc"] == ("AUC", auc)
    assert content.results[0].columns[:3] == ["n", "events", "auc"]


def test_the_threshold_drawn_is_the_one_judged():
    assert rules_at(
        scores.describe_metrics(Call(ROWS, COLUMNS, lk.evaluate(ROWS, **COLUMNS, threshold=0.3))).charts[2]
    ) == [("x", 0.3)]


def test_drift_names_the_columns_that_moved_much_and_beyond_chance_largest_first():
    table = pl.DataFrame({"column": list("abcd"), "psi": [0.3, 0.2, 0.9, 0.5], "p_value": [1e-9, 1e-9, 0.3, 1e-9]})
    assert scores.drift_content(table).findings == [f"{listed(['d', 'a'])} have shifted from the reference."]
    assert scores.drift_content(table[1:3]).findings == ["No column has shifted much from the reference."]
    assert figures(scores.drift_content(table)) == {"psi": ("Largest drift (PSI)", 0.9)}


def test_what_alerts_are_told_does_not_depend_on_a_sections_level():
    usual, other = (
        scores.describe_gains(Call(open_table(ROWS), COLUMNS | keys, lk.gains(ROWS, **COLUMNS)))
        for keys in ({}, {"level": 0.5})
    )
    assert usual.measures == other.measures


@pytest.mark.parametrize(("level", "colour", "words"), [(0.9, BLUE, "raised"), (0.95, GREY, "no clear difference")])
def test_an_uplift_chart_agrees_with_its_sentence_at_any_level(level, colour, words):
    rows = pl.DataFrame(
        {"arm": np.repeat(["mail", "none"], 1000), "y": np.arange(2000) % 1000 < np.repeat([232, 200], 1000)}
    )
    arguments = {"outcome": "y", "arm": "arm", "control": "none", "level": level}
    content = trials.describe_uplift(Call(open_table(rows), arguments, lk.uplift(rows, **arguments)))
    assert layers(content.charts[0], "point")[0].colours == [colour] and words in content.findings[0]
