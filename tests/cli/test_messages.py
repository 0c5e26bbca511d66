import polars as pl
import pytest

from liftkit.cli.supervisor import in_command_words
from liftkit.messages import Message, Option, PythonAdvice
from liftkit.phrases import listed
from liftkit.reporting.config.values import in_spec_words
from tests.cli.conftest import CUSTOMERS

NAMES = ["max_spend", "min_count", "base_rate", "quantity", "the min_count seen", "it's top=3 here", "a sql= b"]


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
    message = Message(f"{start} Raise ", Option("min_count"), ", or pass ", Option("by", value), ".")
    assert in_command_words(message) == f"{start} Raise --min-count, or pass --by {value!r}."


@pytest.mark.parametrize(
    ("part", "python", "command", "spec"),
    [
        (Option("exclude", ["a", "b"]), "exclude=['a', 'b']", "--exclude 'a' --exclude 'b'", 'exclude = ["a", "b"]'),
        (Option("top", 100), "top=100", "--top 100", "top = 100"),
        (Option("by", ...), "by=", "--by", "by"),
        (Option("min_count"), "min_count", "--min-count", "min_count"),
        (Option("customer", None), "customer=None", "--customer none", 'customer = "none"'),
        (Option("firth", True), "firth=True", "--firth", "firth = true"),
        (Option("sql", ..., "source"), "lk.source(path, sql=...)", "--source-sql", "sql"),
        (Option("decimal", ",", "source"), "lk.source(path, decimal=',')", "--decimal ','", 'decimal = ","'),
        (Option("threads", ..., "configure"), "lk.configure(threads=...)", "--threads", "lk.configure(threads=...)"),
        (PythonAdvice("pass data.drop_nulls('a')"), "pass data.drop_nulls('a')", *["drop them from the file"] * 2),
    ],
)
def test_each_interface_writes_an_option_in_its_own_way(part, python, command, spec):
    message = "Try " + part + "."
    assert [message, in_command_words(message), in_spec_words(message)] == [
        f"Try {each}." for each in (python, command, spec)
    ]
