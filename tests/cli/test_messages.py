import polars as pl
import pytest

from liftkit.cli.messages import in_options
from liftkit.phrases import listed
from tests.cli.conftest import CUSTOMERS

NAMES = ["max_spend", "min_count", "base_rate", "quantity", "the min_count seen", "it's top=3 here", "a sql= b"]
ARGUMENTS = {"min_count", "base_rate", "top", "by", "exclude", "sql", "memory_limit"}


@pytest.mark.parametrize("name", NAMES)
def test_a_note_keeps_a_columns_name(run, name):
    rows = pl.read_csv(CUSTOMERS).select("responded", pl.when(pl.col("age") > 25).then("age").alias(name))
    rows.write_csv("rows.csv")
    notes = run("fit rows.csv --outcome responded").stderr
    assert f"Note: {name!r} is null" in notes and f"the term {name}=(missing)" in notes and "--" not in notes


@pytest.mark.parametrize("name", ["min_count", "a min_count b.csv", "by=1/min_count.csv"])
def test_an_error_keeps_a_files_name(run, file, name):
    file("y,score\n1,1\n", name)
    assert f"no column 'max_q' in {name}." in run(f"gains '{name}' --outcome max_q", 4).stderr


@pytest.mark.parametrize(
    "value", [*NAMES, "x min_count " * 20, "'\" min_count \\", " lk.source(path, sheet=1) ", "pass data.x()."]
)
def test_values_stay_while_the_advice_beside_them_becomes_options(value):
    start = f"The antecedent's baskets hold {listed([value, value])}."
    assert in_options(f"{start} Raise min_count, or pass by={value!r}.", ARGUMENTS) == (
        f"{start} Raise --min-count, or pass --by {value!r}."
    )


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass exclude=['a'] or top=100.", "Pass --exclude 'a' or --top 100."),
        ("Pass sql=, or see by=.", "Pass --source-sql, or see --by."),
        ("Raise it with lk.configure(memory_limit=...).", "Raise it with --memory-limit."),
        ("Use lk.source(path, drop_last=1) or lk.source(path, decimal=',').", "Use --drop-last 1 or --decimal ','."),
        ("Fill it in, or pass data.drop_nulls('a').", "Fill it in, or drop them from the file."),
        ("Set max_depth.", "Set max_depth."),
    ],
)
def test_python_arguments_become_the_options_that_exist(message, expected):
    assert in_options(message, ARGUMENTS) == expected
