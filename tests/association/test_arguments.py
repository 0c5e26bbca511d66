import inspect

import pytest

import liftkit as lk
from liftkit.association.arguments import QUERIES, check_query
from liftkit.io.table import Table
from liftkit.messages import Option
from tests.association.naive import load

BAD = {
    "min_support": [0, 2, "1%"],
    "min_count": [0, 1.5],
    "top": [0, "5"],
    "min_confidence": [80, None],
    "min_lift": [-1],
    "max_len": [0],
    "max_consequent": [0],
    "max_q": [0, "x"],
    "redundant": ["no"],
    "kind": ["open"],
    "sort": ["best", "amount", ["lift"]],
    "measures": ["jacard", "customers", 5, [["lift"]]],
    "level": [95, None],
    "max_results": [None, 0],
}
CASES = [
    (query, {name: value})
    for query in QUERIES
    for name, parameter in inspect.signature(getattr(lk.Baskets, query)).parameters.items()
    if name not in ("self", "item", "basket", "antecedent", "consequent", "carts", "rules", "earlier")
    for value in BAD[name]
]
CASES += [("rules", {}), ("itemsets", {}), ("rules", {"top": 1, "max_len": 1}), ("changes", {"max_len": 1})]
CASES += [("recommend", {"top": None}), ("recommend", {"min_count": None}), ("bought_with", {"min_count": None})]


def test_check_query_raises_what_the_method_does():
    loaded = load("ab")
    for query, options in CASES:
        method = getattr(loaded, query)
        required = [None for each in inspect.signature(method).parameters.values() if each.default is each.empty]
        with pytest.raises(lk.DataError) as checked:
            check_query(query, options, has_amounts=False, has_customers=False)
        with pytest.raises(lk.DataError) as called:
            method(*required, **options)
        assert str(checked.value) == str(called.value)
        assert all(name in str(checked.value) or name in ("sort", "measures", "top") for name in options)


@pytest.mark.parametrize("query", QUERIES)
def test_defaults_pass_whether_given_or_absent(query):
    parameters = inspect.signature(getattr(lk.Baskets, query)).parameters
    needed = {"min_count": 2} if query in ("rules", "itemsets") else {}
    for options in ({}, {name: each.default for name, each in parameters.items()}):
        check_query(query, options | needed, has_amounts=False, has_customers=False)


def test_measures_depend_on_what_was_loaded():
    check_query("pairs", {"measures": ["amount", "customers"]}, has_amounts=True, has_customers=True)
    with pytest.raises(lk.DataError) as error:
        check_query("pairs", {"sort": "amount"}, has_amounts=False, has_customers=True)
    assert error.value.options == (Option("amount", ...),)


PANEL = {"customer": "customer", "time": "day", "cutoffs": "2025-06-01", "lookback": "30d"}
ORDERS = {"basket": "order", "item": "item"}


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lk.baskets, {}),
        (lk.baskets, {"basket": "order", "item": "order"}),
        (lk.baskets, ORDERS | {"quantity": 3}),
        (lk.baskets, {"layout": "lines", "item": "item", "separator": 3}),
        (lk.baskets, {"layout": "onehot", "item": "item"}),
        (lk.panel, PANEL | {"log_end": "soon"}),
        (lk.panel, PANEL | {"time": None}),
        (lk.panel, PANEL | {"basket": ["order"]}),
        (lk.panel, PANEL | {"quantity": 3}),
    ],
)
def test_arguments_are_checked_before_any_row_is_read(function, options):
    table = Table("the table", ["order", "item", "customer", "day"], lambda _: pytest.fail("a row was read"))
    with pytest.raises(lk.DataError):
        function(table, **options)


def test_notes_carry_codes_and_columns():
    lines = {"order": [1, 1, 2, 2, None], "item": ["a", "b", "a", None, "b"], "qty": [1, None, -1, 1, 1]}
    assert {(each.code, each.columns) for each in lk.baskets(lines, "order", "item").notes} == {
        ("null_baskets", ("order",)),
        ("returns", ("qty",)),
        ("null_quantities", ("qty",)),
        ("null_items", ("item",)),
        ("empty_baskets", ()),
    }
