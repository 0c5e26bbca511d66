"""`to_sql`, run in real databases."""

import math
import os
import sqlite3
import unicodedata
from contextlib import closing
from datetime import date, timedelta

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest

import liftkit as lk
from tests.models.generated import customers, fitted, graded

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")

ODD_NAME = 'it\'s "a" `b` \\ %s ?; --'
ODD_LEVELS = ["'); DROP TABLE t; --", "back\\slash\\", 'say "hi"', "${x} %", "우유", "Café"]
MONEY = pl.Decimal(6, 2)
TYPES = {
    MONEY: "NUMERIC(6, 2)",
    pl.Float64: "DOUBLE PRECISION",
    pl.Int64: "BIGINT",
    pl.Int16: "SMALLINT",
    pl.String: "TEXT",
    pl.Date: "DATE",
    pl.Datetime("us"): "TIMESTAMP",
    pl.Boolean: "BOOLEAN",
}


def connect(dialect):
    if dialect == "duckdb":
        return duckdb.connect()
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if "LIFTKIT_POSTGRES" not in os.environ:
        pytest.skip("no PostgreSQL: run the tests under .ci/with-postgres")
    return psycopg.connect(os.environ["LIFTKIT_POSTGRES"])


def scores_in(dialect, model, rows, setting=None):
    rows = rows.with_row_index("place").cast({"place": pl.Int64})
    if not isinstance(dialect, str):
        dialect.createDataFrame(rows.to_arrow(compat_level=pl.CompatLevel.oldest())).createOrReplaceTempView("t")
        return np.array(dialect.sql(f"SELECT {model.to_sql('spark')} FROM t ORDER BY place").collect(), float)
    columns = ", ".join('"' + name.replace('"', '""') + f'" {TYPES[kind]}' for name, kind in rows.schema.items())
    marks = ", ".join(["%s" if dialect == "postgresql" else "?"] * rows.width)
    with closing(connect(dialect)) as connection:
        if setting:
            connection.execute(setting)
        connection.execute(f"CREATE TEMP TABLE t ({columns})")
        for row in (
            rows.cast({pl.Date: pl.String, pl.Datetime: pl.String, MONEY: pl.Float64}) if dialect == "sqlite" else rows
        ).iter_rows():
            connection.execute(f"INSERT INTO t VALUES ({marks})", row)
        return np.array(connection.execute(f"SELECT {model.to_sql(dialect)} FROM t ORDER BY place").fetchall(), float)


def assert_equals_predict(dialect, model, rows, setting=None):
    expected = model.predict(rows).to_numpy().reshape(rows.height, -1)
    np.testing.assert_allclose(scores_in(dialect, model, rows, setting), expected, rtol=1e-9, atol=1e-100)


def awkward(rows, seed):
    random, place = np.random.default_rng(seed), pl.int_range(pl.len())
    spellings = [*ODD_LEVELS, " CAFÉ\t", unicodedata.normalize("NFD", "우유"), "", "\t", None]
    return graded(rows, seed).with_columns(
        pl.when(place % 11 > 0).then("x"),
        pl.Series(ODD_NAME, [spellings[each] for each in random.integers(0, len(spellings), rows)]),
        joined=pl.Series([date(2024, 1, 1) + timedelta(int(day)) for day in random.integers(0, 900, rows)]),
        flag=random.random(rows) < 0.5,
        store=random.integers(1, 4, rows),
    )


@pytest.fixture(params=["duckdb", "sqlite", "postgresql", "spark"])
def dialect(request):
    """Its name or, for Spark, its session."""
    return request.getfixturevalue("spark") if request.param == "spark" else request.param


@pytest.mark.parametrize("kind", ["logistic", "multinomial", "ordinal", "svm"])
def test_sql_equals_predict(dialect, kind):
    features = ["spline(x)", "z", "group", ODD_NAME, "joined", "flag", "store", "x:z", "z:flag", "group:store"]
    model = fitted(kind, awkward(1500, 0), features, categorical="store")
    place = pl.int_range(pl.len())
    new = awkward(120, 1).with_columns(
        pl.col("store") + (place % 5 == 0),
        group=pl.when(place % 7 == 0)
        .then(pl.lit("unseen"))
        .when(place % 7 > 1)
        .then(" " + pl.col("group").str.to_uppercase()),
        z=pl.when(place == 0).then(1e9).when(place == 1).then(math.nan).when(place > 5).then("z"),
        joined=pl.when(place % 9 > 0).then("joined"),
    )
    assert_equals_predict(dialect, model, new)
    assert_equals_predict(dialect, model, new.cast({"store": pl.Float64, "flag": pl.Int64}))


def test_a_gams_sql_equals_predict(dialect):
    """The outcome is turned over in some cells, so that there are tables of numbers, dates, nulls and odd levels."""

    def rows(size, seed):
        is_odd = pl.col(ODD_NAME).is_in(ODD_LEVELS[:3]).fill_null(True) & (pl.col("x") > 0).fill_null(True)
        is_late = (pl.col("joined") > date(2025, 3, 1)) & (pl.col("z") > 0.7)
        return awkward(size, seed).with_columns(y=(pl.col("y") != "low") ^ is_odd ^ is_late, same=pl.lit(1.5))

    model, place = lk.gam(rows(3000, 0), "y", categorical="store"), pl.int_range(pl.len())
    assert {ODD_NAME, "x", "z", "joined"} <= {name for table in model.predictor.tables for name in table.columns}
    knots = model.shapes.filter(feature="z")["number"]
    new = rows(120, 1).with_columns(
        pl.col("store") + (place % 5 == 0),
        pl.when(place % 9 > 0).then("joined"),
        pl.when(place % 13 > 0).then(pl.col(ODD_NAME)).otherwise(pl.lit("unseen")).alias(ODD_NAME),
        z=pl.Series([1e300, -1e300, math.nan, None, *knots, *rows(116 - len(knots), 2)["z"]]),
    )
    assert_equals_predict(dialect, model, new)
    assert_equals_predict(dialect, lk.gam(rows(50, 0), "y", []), new[:2])


def test_backslashes_stay_text_whatever_the_server_thinks_of_them():
    model = fitted("logistic", awkward(500, 0), [ODD_NAME])
    assert_equals_predict("postgresql", model, awkward(50, 1), "SET standard_conforming_strings = off")


def test_codes_keep_their_case_and_zeros(dialect):
    data = customers(600).with_columns(pl.col("group").replace(list("abcd"), ["007", "7", "85a", "85A"]))
    assert_equals_predict(dialect, lk.logistic(data, "y"), data[:40])


def test_no_terms_and_very_many(dialect):
    data = pl.DataFrame(np.random.default_rng(0).integers(-9, 9, (60, 1200), np.int16)).with_columns(
        y=pl.col("column_0") > 0
    )
    assert_equals_predict(dialect, lk.logistic(data, "y", []), data[:2, :1])
    assert_equals_predict(dialect, lk.logistic(data, "y", l2=1), data[:2])


def test_a_missing_column_is_an_error_in_sqlite():
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        scores_in("sqlite", lk.logistic(customers(), "y"), customers(3).drop("group"))


def test_spark_text_holds_no_quote_backslash_or_variable():
    sql = fitted("logistic", awkward(500, 0), [ODD_NAME]).to_sql("spark")
    assert "'back\\u005cslash\\u005c'" in sql and "'\\u0027); drop table t; --'" in sql and "${" not in sql
    assert '`it\'s "a" ``b`` \\ %s ?; --`' in sql


def test_what_cannot_be_sql():
    with pytest.raises(lk.DataError, match="dialect must be one of"):
        lk.logistic(customers(), "y").to_sql("oracle")
    with pytest.raises(lk.DataError, match="too much for one SQL expression"):
        lk.svm(customers(100), "y", kernel="rbf").to_sql()


def test_categories_of_floats_with_nan_and_of_times(dialect):
    data = customers(600).with_columns(x=pl.col("x").round().clip(-1, 1).replace(0, math.nan) * 2.5)
    data = data.with_columns(z=pl.datetime(2024, pl.col("z").ceil().clip(1, 3), 1))
    assert_equals_predict(dialect, lk.logistic(data, "y", categorical=["x", "z"]), data[:40])


def exported(rows):
    """As PostgreSQL's COPY writes them."""
    if "LIFTKIT_POSTGRES" not in os.environ:
        return rows.with_columns(pl.col("member").cast(pl.String).str.head(1)).write_csv()
    with closing(connect("postgresql")) as connection:
        connection.execute("CREATE TEMP TABLE t (member BOOLEAN, plan NUMERIC(6, 2), y BIGINT)")
        connection.cursor().executemany("INSERT INTO t VALUES (%s, %s, %s)", rows.rows())
        with connection.cursor().copy("COPY t TO STDOUT (FORMAT csv, HEADER)") as copy:
            return b"".join(copy).decode()


def test_a_model_of_postgresqls_csv_scores_the_table_that_it_came_from(dialect, file):
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"member": random.random(400) < 0.5, "plan": random.choice([0, 1, 9.5, 10, 100, -2.25], 400)})
    rows = rows.with_columns(pl.when(pl.int_range(400) > 30).then("plan").cast(MONEY), y=random.integers(0, 2, 400))
    path = file(exported(rows))
    assert "t,9.50," in path.read_text()
    model = lk.logistic(path, "y", categorical="plan")
    expected = model.predict(path)[:100]
    assert expected.n_unique() == rows[:100].drop("y").n_unique()
    for typed in (rows[:100], rows[:100].cast({"plan": pl.Float64})):
        np.testing.assert_allclose(scores_in(dialect, model, typed)[:, 0], expected, rtol=1e-9)
        assert model.predict(typed).equals(expected)
    assert_equals_predict(dialect, lk.logistic(rows.cast({"plan": pl.Float64}), "y", categorical="plan"), rows[:100])


def test_levels_that_differ_in_a_last_zero_stay_two(dialect):
    data = customers(600).with_columns(pl.col("group").replace(list("abcd"), ["1.1", "1.10", "1.0", "1"]))
    model = lk.logistic(data, "y", "group", categorical="group")
    assert model.predict(data).n_unique() == 4
    assert_equals_predict(dialect, model, data[:40])


def test_dates_do_not_move_with_sparks_time_zone(spark):
    rows = awkward(300, 0).with_columns(at=pl.col("joined").reverse().cast(pl.Datetime("us", "UTC")))
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Seoul")
    try:
        assert_equals_predict(spark, fitted("logistic", rows, ["joined", "at"]), rows[:20])
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)
