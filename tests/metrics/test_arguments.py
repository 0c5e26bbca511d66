"""Arguments are checked before any row is read, and notes and errors keep their parts."""

import numpy as np
import polars as pl
import pytest

import liftkit as lk
from liftkit.io.table import Table
from liftkit.messages import Option
from liftkit.notes import collected_notes


def _no_read(names):
    raise AssertionError(f"{names} were read")


UNREAD = Table("the table", ["y", "a", "b", "arm", "id"], _no_read)
TRIAL = {"outcome": "y", "arm": "arm", "control": "holdout"}
SCORED = {"outcome": "y", "score": "a"}
MONEY = {"cost": 1, "value": 5}
LIST = {"id": "id", "score": "a", "salt": "spring"}


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("gains", SCORED | {"score": ["a", "b"]}, "Name one score"),
        ("gains", SCORED | {"bins": [0.5, 0.2]}, "rising depths"),
        ("curve", SCORED | {"score": ["a", "b"]}, "Name one score"),
        ("evaluate", SCORED | {"threshold": "high"}, "threshold must be a number"),
        ("compare", {"outcome": "y", "scores": ["a", "a"]}, "two or more different"),
        ("best_threshold", SCORED | {"rule": "min_recall"}, "needs at_least"),
        ("drift", {"current": UNREAD, "customer": 5}, "by name"),
        ("uplift", TRIAL | {"cost": "cheap"}, "cost is what one contact costs"),
        ("uplift", TRIAL | {"cost": {"mail": -1}}, "cost is what one contact costs"),
        ("uplift", TRIAL | {"value": 5}, "cost is what one contact costs"),
        ("uplift", TRIAL | {"cost": 1, "value": "a"}, "value is what one event is worth"),
        ("uplift", TRIAL | {"weight": ["a"]}, "by name"),
        ("uplift_gains", TRIAL | {"score": ["a", "b"]}, "Name one score"),
        ("profit", SCORED | MONEY | {"incrementality": 2}, "from 0 to 1"),
        ("profit", SCORED | MONEY | {"arm": "arm"}, "both arm and control"),
        ("select", LIST | {"cost": "cheap"}, "cost is what one contact costs"),
        ("select", LIST | {"id": ["id"]}, "by name"),
    ],
)
def test_a_bad_argument_is_refused_before_any_row_is_read(function, arguments, message):
    with pytest.raises(lk.DataError, match=message):
        getattr(lk, function)(UNREAD, **arguments)


@pytest.mark.parametrize("arguments", [{"level": 95}, {"base_rate": "1%"}, {"bins": 0}, {"value": -1}])
def test_an_error_names_its_argument_as_an_option(arguments):
    with pytest.raises(lk.DataError) as caught:
        lk.gains(UNREAD, **SCORED, **arguments)
    assert caught.value.options == (Option(*arguments),)


def test_a_note_has_a_code_its_columns_and_its_option():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"customer_id": np.arange(200) // 2, "y": random.random(200) < 0.5, "a": random.random(200)})
    with collected_notes() as notes:
        lk.gains(rows, **SCORED)
    found = [(each.code, each.columns, each.options) for each in notes]
    assert found == [("repeat_customers", ("customer_id",), (Option("customer", None),))]
