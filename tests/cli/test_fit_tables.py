"""`liftkit fit --show`, for the tables that say what drives a score."""

from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import liftkit as lk
from tests.cli.conftest import CUSTOMERS, table_of

FIT = "fit customers.csv --outcome responded"


@pytest.mark.parametrize(
    ("kind", "option", "table"),
    [
        ("gam", "--show importance", "importance"),
        ("gam", "--show shapes", "shapes"),
        ("gam", "", "terms"),
        ("logistic", "--show importance", "importance"),
    ],
)
def test_the_table_is_the_models(run, kind, option, table):
    expected = getattr(getattr(lk, kind)(CUSTOMERS, "responded"), table)
    assert_frame_equal(table_of(run(f"{FIT} --kind {kind} {option}")).cast(expected.schema), expected)


def test_shapes_need_a_model_that_has_them(run):
    assert "logistic has no shapes" in run(f"{FIT} --kind logistic --show shapes", 2).stderr


def test_the_page_has_importance_and_then_shapes(run):
    run(f"{FIT} --kind gam --show shapes -o page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.index("depends most on") < page.index("What drives the score") < page.index("How each feature moves")
    assert "Odds ratio" not in page
