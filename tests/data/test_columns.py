from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import liftkit as lk
from liftkit.columns.dates import to_datetimes, to_local_times
from liftkit.columns.factorize import distinct
from liftkit.columns.labels import encode_labels
from liftkit.columns.numbers import to_numbers
from liftkit.columns.outcomes import binary_outcome
from liftkit.columns.parse_options import ParseOptions
from liftkit.data.expressions import query_tables
from liftkit.io.source import open_table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (["1", "19.99", "1e3", None], [1, 19.99, 1000, None]),
        (["12,5", "1.234,5", "1.000"], [12.5, 1234.5, 1000]),
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1 234,5", "-$3", "4 €", "1'000"], [1234.5, -3, 4, 1000]),
        (["(12.50)", "R$ 3", "52 EUR", ".", "\\N"], [-12.5, 3, 52, None, None]),
        (["50,-", "12,50", "1.234,-", "7,50-"], [50, 12.5, 1234, -7.5]),
        (["5.-", "1\u2019000.50", " $-   ", "\\5"], [5, 1000.5, 0, 5]),
        (["1 234,50-", "(1 234,50)", "5 kr", "5,00 -"], [-1234.5, -1234.5, 5, -5]),
        (["12%", "0.5 %"], [0.12, 0.005]),
        (["1.234", "NA", "n/a", "NULL", "-", " "], [1.234, None, None, None, None, None]),
    ],
)
def test_numbers_that_read_one_way(text, expected):
    assert to_numbers(pl.Series("x", text), ParseOptions()).to_list() == expected


def test_numbers_that_read_two_ways():
    for text, parsing in [("1,234", ParseOptions()), ("1.234", ParseOptions(points_may_group=True))]:
        with pytest.raises(lk.DataError, match=rf"'x' holds numbers such as '{text}'.*decimal="):
            to_numbers(pl.Series("x", [text, "5"]), parsing)
    assert to_numbers(pl.Series(["1,234"]), ParseOptions(decimal=",")).item() == 1.234
    assert to_numbers(pl.Series(["1,234"]), ParseOptions(decimal=".")).item() == 1234


@pytest.mark.parametrize("text", [["1", "2", "many"], ["1.5", "2.5", "3,5"], ["1", "2", "12 34"]])
def test_stray_text_among_numbers(text):
    with pytest.raises(lk.DataError, match=f"not a number in 1 row of 3, such as '{text[2]}'"):
        to_numbers(pl.Series("x", text), ParseOptions())


@pytest.mark.parametrize(
    "text",
    [
        ["2024-02-01", "2024-02-13 14:30:00 UTC"],
        ["2024-02-01T00:00:00Z", "2024-02-13T14:30:00+02:00"],
        ["01/02/2024", "13/02/2024 14:30"],
        ["2/1/2024", "2/13/2024 2:30 PM"],
        ["01.02.2024", "13.02.2024 14:30:00"],
        ["1 Feb 2024", "13 February 2024 14:30"],
        ["Feb 1, 2024", "Feb 13, 2024 14:30"],
        ["20240201", "20240213143000"],
        ["2024-02-01(목)", "2024년 2월 13일 화요일 오후 2시 30분"],
        ["2024. 2. 1.", "2024. 2. 13. 14:30"],
    ],
)
def test_dates_that_read_one_way(text):
    found = to_datetimes(pl.Series([*text, None]), ParseOptions())
    assert found.to_list() == [datetime(2024, 2, 1), datetime(2024, 2, 13, 14, 30), None]


@pytest.mark.parametrize(("text", "form"), [("01/02/24", "%d/%m/%y"), ("01/02/2024", "%d/%m/%Y")])
def test_dates_that_read_two_ways(text, form):
    with pytest.raises(lk.DataError, match=r"which part is the day.*date_format="):
        to_datetimes(pl.Series([text]), ParseOptions())
    assert to_datetimes(pl.Series([text]), ParseOptions(date_format=form)).item() == datetime(2024, 2, 1)


def test_a_date_that_is_none():
    with pytest.raises(lk.DataError, match="1 row, such as '2024-13-45'"):
        to_datetimes(pl.Series(["2024-01-30", "2024-13-45"]), ParseOptions())


def decoded(labels):
    return [None if code < 0 else labels.values[int(code)] for code in labels.codes]


def test_words_match_in_any_case_and_form():
    labels = encode_labels(pl.Series("item", ["Milk", "milk ", "Milk", "cafe\u0301", "café", "", None, "NA"]))
    assert decoded(labels) == ["Milk", "Milk", "Milk", "café", "café", None, None, "NA"]
    assert labels.notes == ["'item': 1 spelling differing only in case merged: 'milk' as 'Milk'."]


def test_codes_and_ids_keep_their_case():
    assert len(encode_labels(pl.Series(["85123A", "85123a", "00123", "123"])).values) == 4
    assert len(encode_labels(pl.Series(["ab", "AB"]), is_id=True).values) == 2


def test_an_enum_keeps_its_order():
    column = pl.Series(["high", " low"], dtype=pl.Enum(["unused", " low", "high"]))
    assert encode_labels(column).values.to_list() == ["low", "high"]


@given(st.one_of(st.lists(st.none() | st.integers(-(2**62), 2**62)), st.lists(st.none() | st.text("ab1", min_size=1))))
def test_codes_stand_for_their_values(values):
    labels = encode_labels(pl.Series(values))
    assert decoded(labels) == values
    assert labels.values.to_list() == sorted(set(values) - {None})


def test_distinct_values_past_the_first_table_size():
    values = np.random.default_rng(0).integers(0, 50_000, 200_000)
    found = distinct(pl.Series(values))
    assert (found.values.to_numpy()[found.codes] == values).all()
    assert (found.counts == np.bincount(values)[found.values.to_numpy()]).all()
    assert len(found.values) == len(set(values))


def test_a_hash_collision_merges_nothing(monkeypatch):
    honest = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda self, seed: honest(self, seed) * seed)
    assert distinct(pl.Series(["a", "b", "a"])).codes.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "values", [[0, 1], [0.0, 1.0], [False, True], ["No", "YES"], ["n", "y"], [" false", "True"], ["0", "1"]]
)
def test_the_positive_class_is_inferred(values):
    assert binary_outcome(pl.Series(values)).events.tolist() == [False, True]
    assert binary_outcome(pl.Series(values), values[0]).events.tolist() == [True, False]


def test_mixed_spellings_of_yes_and_no():
    assert binary_outcome(pl.Series(["Yes", "y", "TRUE", "1", "no", "0"])).events.tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize(
    ("values", "positive", "message"),
    [
        ([1, 2], None, "either could be the event.*positive=2"),
        ([1, 1], None, "only one class, 1"),
        (["yes", "Y"], None, "only one class"),
        ([0, 1, 2], None, "3 classes"),
        (["yes", "no", "no", "yes", "maybe"], "yes", "3 classes.*'maybe', is in 1 row"),
        ([0, 1, None], None, "null in 1 of 3 rows, first in row 3"),
        ([0.0, 1.0, float("nan")], None, "null in 1 of 3 rows"),
        (["a", "b"], "c", "positive='c' is not a class"),
        ([0, 1], 2, "positive=2 is not a class"),
    ],
)
def test_bad_outcomes(values, positive, message):
    with pytest.raises(lk.DataError, match=message):
        binary_outcome(pl.Series("y", values), positive)


@pytest.mark.parametrize("text", [["1.550", "950"], ["1.200 €", "2.500 €"]])
def test_points_that_may_group_thousands(text):
    with pytest.raises(lk.DataError, match=r"decimal=','\) reads that as (1200|1550)"):
        to_numbers(pl.Series(text), ParseOptions())


def test_a_year_that_could_be_in_either_century():
    with pytest.raises(lk.DataError, match="'25/03/55', which could be in either century"):
        to_datetimes(pl.Series(["25/03/55", "25/03/85"]), ParseOptions())


def test_iso_timestamps_read_alike_with_or_without_odd_company():
    plain = pl.Series("at", [None, "2024-03-01 08:05:09", "2024-12-31 23:59:59.25"])
    mixed = to_datetimes(plain.clone().append(pl.Series(["2024-03-02T01:00:00+01:00"])), ParseOptions())
    assert to_datetimes(plain, ParseOptions()).equals(mixed[:3], check_names=True)
    assert mixed.dt.hour().to_list() == [None, 8, 23, 1]


@pytest.mark.parametrize("fractions", [("", ""), (".000", ".000"), (".000", ".250"), (".000000", ""), (".5", ".000")])
def test_fractions_of_a_second_are_kept(fractions):
    texts = [f"2024-03-01T08:05:10{each}" for each in fractions]
    assert to_datetimes(pl.Series(texts), ParseOptions()).to_list() == list(map(datetime.fromisoformat, texts))


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("2025-03-31 19:00:00-07", None),
        ("2025-03-31T19:00:00.000+09:00", None),
        ("03/31/2025 7:00 PM -0700", None),
        ("31.03.2025 19:00 +0200", "%d.%m.%Y %H:%M %z"),
        ("Mon Mar 31 19:00:00 -0700 2025", "%a %b %d %H:%M:%S %z %Y"),
    ],
)
def test_a_time_with_an_offset_keeps_its_clock(text, form):
    assert to_datetimes(pl.Series([text]), ParseOptions(date_format=form)).item() == datetime(2025, 3, 31, 19)


def test_a_clock_in_a_named_zone_follows_each_times_own_offset():
    times = pl.Series(["2025-03-08 23:00:00 -0800", "2025-03-09 23:00:00 -0700", "2025-03-10 09:00:00"])
    assert to_local_times(times, ParseOptions(), "America/Los_Angeles").dt.hour().to_list() == [23, 23, 9]
    assert to_local_times(times, ParseOptions(), "Asia/Seoul").dt.hour().to_list() == [16, 15, 9]


def test_sql_sees_the_clock_as_written(file):
    table = open_table(file("t\n2025-03-31 16:00:00 -0800\n"))
    assert query_tables("SELECT t FROM data", {"data": table}, {}).item() == datetime(2025, 3, 31, 16)


def test_select_and_exclude_take_501_point_0_for_501(file):
    rows = {"id": ["501.0", "502", "0503"], "score": [3, 2, 1]}
    assert lk.select(rows, "id", salt="a", exclude=file("id\n501\n502.0\n"))["id"].to_list() == ["0503"]
    with pytest.raises(lk.DataError, match="repeats in 2 rows"):
        lk.select({"id": ["501.0", "501"], "score": [2, 1]}, "id", salt="a")
