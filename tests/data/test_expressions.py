"""What duckdb's parser finds in a query: its tables, and the columns that must be read."""

import polars as pl
import pytest

import liftkit as lk
from liftkit.data.expressions import columns_in, evaluate_expression, query_tables, tables_in
from liftkit.io.source import open_table
from liftkit.io.table import Table, frame_table

ROWS = pl.DataFrame({"Unit Price": [1.0, 3.0], "count": [1, 2], "name": ["a", "b"], "over": [5, 6]})


@pytest.mark.parametrize(
    ("query", "tables"),
    [
        ('SELECT * FROM Orders o JOIN "My Stores" USING (store), orders', ["Orders", "My Stores", "orders"]),
        ("SELECT 'from a', b FROM c -- join d\n WHERE extract(day FROM e) = $day", ["c"]),
        ("SUMMARIZE sales", ["sales"]),
        ("DESCRIBE sales", ["sales"]),
        ("FROM sales SELECT (SELECT max(n) FROM stock), (FROM stock)", ["stock", "sales"]),
        ("WITH Top AS (FROM sales) FROM top", ["sales"]),
        ("WITH sales AS (FROM sales WHERE n > 0) FROM sales", ["sales"]),
        ("WITH a AS (FROM b), b AS (FROM a) FROM b", ["b"]),
        ("FROM (WITH a AS (SELECT 1) FROM a), a", ["a"]),
        ("WITH a AS (SELECT 1) FROM main.a", ["a"]),
        ("WITH RECURSIVE r(n) AS (FROM seed UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r", ["seed"]),
        ("WITH c AS (FROM a) FROM c UNION ALL FROM b", ["a", "b"]),
        ("SELECT 1 FROM range(3);", []),
    ],
)
def test_tables_in(query, tables):
    assert tables_in(query) == sorted(tables)


@pytest.mark.parametrize("query", ["SELEC 1", "", "DROP TABLE a", "FROM a; FROM b"])
def test_only_one_select_parses(query):
    with pytest.raises(lk.DataError) as caught:
        tables_in(query)
    assert caught.value.code == "bad_sql"


@pytest.mark.parametrize(
    ("expression", "columns"),
    [
        ('"unit price" * data.COUNT', ["Unit Price", "count"]),
        ("name = 'count' -- over", ["name"]),
        ("name.upper() = $count", ["name"]),
    ],
)
def test_an_expression_reads_only_the_columns_that_it_names(expression, columns):
    assert columns_in(frame_table(ROWS), expression) == columns


def test_a_misspelled_name_that_is_not_sql_gets_a_suggestion():
    with pytest.raises(lk.DataError, match="Did you mean 'Unit Price'"):
        columns_in(frame_table(ROWS), "Unit Price ($)")


def test_a_long_sum_is_evaluated():
    assert evaluate_expression(frame_table(ROWS), ROWS, " + ".join(["count"] * 400), "amount").to_list() == [400, 800]


@pytest.mark.parametrize(
    ("query", "shape"),
    [
        ("SUMMARIZE t", (4, 12)),
        ("SELECT #2 FROM t", (2, 1)),
        ("SELECT b FROM t AS u(a, b)", (2, 1)),
        ("SELECT t.name FROM t JOIN t AS u USING (count)", (2, 1)),
        ("SELECT 1 FROM t NATURAL JOIN (SELECT 'a' AS name)", (1, 1)),
        ("WITH u AS (FROM t) SELECT name FROM u", (2, 1)),
    ],
)
def test_a_query_gets_the_columns_that_it_uses_without_naming(query, shape):
    assert query_tables(query, {"t": frame_table(ROWS)}, {}).shape == shape


def test_a_failed_query_says_why_a_column_is_text(tmp_path):
    (path := tmp_path / "t.csv").write_text("price\n" + "".join(f"{n}.5\n" for n in range(30)) + "ask\n")
    with pytest.raises(lk.DataError, match=r"such as 'ask'\. The column was left as text\. Could not") as caught:
        query_tables("SELECT sum(price) FROM t", {"t": open_table(path)}, {})
    assert caught.value.columns == ("price",) and not caught.value.options


def test_a_query_does_not_read_the_columns_that_it_leaves_alone():
    read = []
    table = Table("t", ROWS.columns, lambda names: read.extend(names) or ROWS.select(names))
    assert query_tables("SELECT count(*), max(name) FROM t AS u", {"t": table}, {}).row(0) == (2, "b")
    assert read == ["name"]
