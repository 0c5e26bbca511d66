import warnings
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import liftkit as lk
from liftkit.columns.durations import to_duration

pytestmark = pytest.mark.filterwarnings("ignore:Returns", "ignore:.*left out for having no")

FIRST = datetime(2025, 1, 1)
CUTOFFS = [datetime(2025, 2, 15), datetime(2025, 3, 10)]
WINDOWS = {"cutoffs": CUTOFFS, "lookback": "30d", "horizon": "2w"}
COLUMNS = {"amount": "amount", "basket": "order", "category": "aisle"}


def log(lines=600, seed=0):
    random = np.random.default_rng(seed)
    hours = np.append(random.integers(0, 100 * 4, lines - 2), [0, 399]) * 6
    return pl.DataFrame(
        {
            "customer": [None if each == 0 else f"0{each}" for each in random.integers(0, 60, lines)],
            "time": [FIRST + timedelta(hours=int(each)) for each in hours],
            "order": hours // 12,
            "amount": random.integers(-5, 40, lines).astype(float),
            "aisle": random.choice(["beer", "fruit", "tea"], lines),
        }
    )


def slow_panel(lines, is_event=lambda line: True, by_day=False):
    for cutoff in CUTOFFS:
        for customer in sorted(set(lines["customer"].drop_nulls())):
            own = lines.filter(customer=customer).to_dicts()
            window = [line for line in own if cutoff - timedelta(30) <= line["time"] < cutoff]
            bought, recent = ([line for line in each if line["amount"] >= 0] for each in (own, window))
            if recent:
                total = sum(line["amount"] for line in recent) or 1
                later = [line for line in bought if cutoff <= line["time"] < cutoff + timedelta(14)]
                yield {
                    "customer": customer,
                    "cutoff": cutoff.date(),
                    "outcome_end": (cutoff + timedelta(14)).date(),
                    "recency": (cutoff - max(line["time"] for line in recent)) / timedelta(1),
                    "frequency": len({line["time"].date() if by_day else line["order"] for line in recent}),
                    "spend": sum(line["amount"] for line in window),
                    "tenure": (cutoff - min(line["time"] for line in recent)) / timedelta(1),
                    **{
                        f"share_{aisle}": sum(line["amount"] for line in recent if line["aisle"] == aisle) / total
                        for aisle in ("beer", "fruit", "tea")
                    },
                    "outcome": int(any(map(is_event, later))),
                }


def test_every_column_matches_a_slow_twin():
    with pytest.warns(lk.LiftkitWarning) as caught:
        found = lk.panel(log(), "customer", "time", **WINDOWS, **COLUMNS)
    assert_frame_equal(found, pl.DataFrame(slow_panel(log())))
    assert f"{log()['customer'].null_count()} lines of 600 left out for having no 'customer'" in str(caught[0].message)


@pytest.mark.parametrize(
    "event", ["aisle = 'tea' AND amount > 20", (pl.col("aisle") == "tea") & (pl.col("amount") > 20), "flag"]
)
def test_an_event_and_an_amount_from_a_european_file(tmp_path, event):
    lines = log().with_columns(flag=(pl.col("aisle") == "tea") & (pl.col("amount") > 20), half=pl.col("amount") / 2)
    lines.write_csv(tmp_path / "t.csv", separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M")
    found = lk.panel(
        tmp_path / "t.csv", "customer", "time", **WINDOWS, event=event, amount="2 * half", category="aisle"
    )
    assert_frame_equal(found, pl.DataFrame(slow_panel(lines, lambda line: line["flag"], by_day=True)))


@settings(max_examples=25)
@given(seed=st.integers(1, 1000), place=st.integers(0, 1), share=st.floats(0, 1), shift=st.integers(0, 2000))
def test_no_line_at_or_after_a_cutoff_changes_a_feature(seed, place, share, shift):
    cutoff, lines = CUTOFFS[place], log()
    others = log(seed=seed).with_columns(
        pl.col("aisle").replace("tea", "wine"), pl.col("time") + timedelta(hours=shift)
    )
    at_the_cutoff = others[:30].with_columns(time=cutoff)
    later = pl.concat([lines, others]).filter(pl.col("time") >= cutoff).sample(fraction=share, seed=seed)
    changed = pl.concat([lines.filter(pl.col("time") < cutoff), later, at_the_cutoff]).sample(
        fraction=1, shuffle=True, seed=0
    )
    before, after = (
        lk.panel(
            each, "customer", "time", **WINDOWS | {"cutoffs": CUTOFFS[: place + 1]}, **COLUMNS, log_end="2025-04-11"
        )
        for each in (lines, changed)
    )
    assert_frame_equal(after.drop("outcome"), before.drop("outcome"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"horizon": "33d"}, "runs to 2025-04-12, past the end of the log .its last line is on 2025-04-10"),
        ({"lookback": "46d"}, "starts on 2024-12-31, before the log does"),
        ({"cutoffs": "2025-04-12", "horizon": None}, "cut-off 2025-04-12 lies past the end"),
        ({"cutoffs": []}, "at least one date"),
        ({"cutoffs": "01/03/2025"}, "written like 2025-03-01"),
        ({"lookback": "3m"}, "lookback must be a length of time"),
        ({"horizon": 0}, "horizon must be a length of time"),
        ({"lookback": "9999y"}, "off the calendar"),
        ({"event": "aisle"}, "needs yes or no"),
        ({"event": "aisle ="}, "Could not read the query"),
        ({"amount": "amont"}, "Did you mean 'amount'"),
    ],
)
def test_what_is_refused(change, message):
    with pytest.raises(lk.DataError, match=message):
        lk.panel(log(), "customer", "time", **WINDOWS | change)


def test_windows_may_reach_both_ends_of_the_log():
    assert lk.panel(log(), "customer", "time", cutoffs=CUTOFFS, lookback="45d", horizon="32d")[
        "outcome_end"
    ].max() == date(2025, 4, 11)


def test_a_stray_late_line_does_not_extend_the_log():
    lines = pl.concat([log(), log()[:1].with_columns(time=datetime(2031, 1, 1))])
    with pytest.raises(lk.DataError, match=r"no line from 2025-04-11 to .* It seems to end there"):
        lk.panel(lines, "customer", "time", **WINDOWS | {"horizon": "3mo"})


def test_a_gap_in_the_log_is_named():
    lines = log(3000).filter(~pl.col("time").is_between(datetime(2025, 1, 20), datetime(2025, 2, 10), "left"))
    with pytest.warns(lk.LiftkitWarning, match="no line from 2025-01-20 to 2025-02-09"):
        lk.panel(lines, "customer", "time", **WINDOWS)


def test_a_period_ending_on_30_november_holds_that_whole_day():
    times = [datetime(2025, 10, 1), datetime(2025, 11, 30, 23, 59, 59), datetime(2025, 10, 1), datetime(2025, 12, 1)]
    lines = pl.DataFrame({"c": [1, 1, 2, 2], "t": times})
    for zoned in (lines, lines.with_columns(pl.col("t").dt.replace_time_zone("Asia/Seoul"))):
        assert lk.panel(zoned, "c", "t", cutoffs=date(2025, 11, 1), lookback="1mo", horizon="1mo")[
            "outcome"
        ].to_list() == [1, 0]
    cutoff = datetime(2025, 10, 31, 15, tzinfo=UTC)
    assert lk.panel(zoned, "c", "t", cutoffs=cutoff, lookback="1mo")["cutoff"][0] == date(2025, 11, 1)


def test_a_panel_for_scoring_has_the_features_and_no_outcome():
    known = lk.panel(log(), "customer", "time", **WINDOWS, **COLUMNS)
    today = lk.panel(log(), "customer", "time", cutoffs="2025-04-11", lookback="30d", **COLUMNS)
    assert today.columns == known.columns[:-1] and today["outcome_end"].count() == 0


def test_a_return_is_not_a_purchase():
    lines = {"c": [1, 1, 1], "t": [date(2025, 1, day) for day in (1, 3, 9)], "Qty": [2, -1, -1]}
    row = lk.panel(lines, "c", "t", cutoffs="2025-01-05", lookback=4, horizon=5).row(0, named=True)
    assert (row["recency"], row["frequency"], row["outcome"]) == (4, 1, 0)


def test_too_many_categories():
    with pytest.raises(lk.LimitError, match="past the limit of 200"):
        lk.panel(log(3000), "customer", "time", **WINDOWS, category="time")


@given(st.text() | st.from_regex(r"\d{1,7} ?(d|w|mo|y|m|days)", fullmatch=True))
def test_any_text_is_a_duration_or_our_error(text):
    try:
        assert to_duration("lookback", text).after(FIRST) > FIRST
    except lk.DataError as error:
        assert "length of time" in str(error) or "off the calendar" in str(error)


def test_a_return_lowers_spend_whatever_its_sign():
    lines = {"c": [1, 1], "t": [date(2025, 1, 1), date(2025, 1, 2)], "qty": [1, -1], "total": [100, 30]}
    assert lk.panel(lines, "c", "t", cutoffs="2025-01-03", lookback=2, amount="total")["spend"].item() == 70
    with pytest.raises(lk.DataError, match="met only by returns"):
        lk.panel(lines, "c", "t", cutoffs="2025-01-02", lookback=1, horizon=1, event="qty < 0")


LOCAL = [
    ("A", "03-10 10:00:00"),
    ("A", "03-10 18:00:00"),
    ("B", "03-01 10:00:00"),
    ("B", "03-31 19:00:00"),
]
MONTH = {"cutoffs": "2025-04-01", "lookback": "1mo", "horizon": "1mo", "log_end": "2025-05-01"}


@pytest.mark.parametrize("offsets", [[" -0800"] * 4, ["-07:00", "-07:00", "-08:00", "-07:00"], ["Z", "+09", "", "-08"]])
def test_times_with_an_offset_are_cut_by_the_clock_as_written(file, offsets):
    lines = "".join(f"{who},2025-{time}{offset}\n" for (who, time), offset in zip(LOCAL, offsets, strict=True))
    found = lk.panel(file("customer,time\n" + lines), "customer", "time", **MONTH)
    assert found.select("frequency", "outcome").rows() == [(1, 0), (2, 0)]
    assert found["recency"].to_list() == [21.25, 5 / 24]


def test_a_cutoff_with_an_offset_is_an_instant(file):
    path = file("customer,time\n" + "".join(f"{who},2025-{time} -0800\n" for who, time in LOCAL))
    found = lk.panel(path, "customer", "time", **MONTH | {"cutoffs": "2025-03-31T18:00-08:00", "horizon": "1d"})
    assert found["outcome"].to_list() == [0, 1]


@pytest.mark.parametrize("limit", ["1GB", "1MB"])
def test_an_id_written_as_a_float_is_the_same_customer_and_basket(file, tmp_path, limit):
    ids = range(500, 8500)
    file("customer,order,date\n007,1,2025-03-01\n" + "".join(f"{n}.0,{n}.0,2025-03-10\n" for n in ids), "1.csv")
    lines = "".join(f"{n},{n},2025-03-11\n{n},1,2025-04-30\n" for n in ids)
    file("customer,order,date\n7,1,2025-03-11\n" + lines, "2.csv")
    with lk.configure(memory_limit=limit), warnings.catch_warnings(action="ignore"):
        found = lk.panel(tmp_path / "?.csv", "customer", "date", basket="order", **MONTH)
    assert set(found["customer"]) == {"007", "7", *map(str, ids)} and found.height == 8002
    assert found["outcome"].sum() == 8000 and found["frequency"].max() == 1


def test_tenure_means_the_same_at_every_cutoff():
    """Of a customer who buys every day from the log's first, whichever the length of the months."""
    days = pl.date_range(date(2025, 1, 1), date(2025, 12, 31), eager=True)
    lines = pl.DataFrame({"c": 1, "t": days}).vstack(pl.DataFrame({"c": 2, "t": days[-10:]}))
    cutoffs = [date(2025, month, 1) for month in range(4, 13)]
    assert lk.panel(lines, "c", "t", cutoffs=cutoffs, lookback="3mo")["tenure"].to_list() == [89] * 9
    for known in (lines, lines.filter(pl.col("t") >= date(2025, 10, 1))):
        assert lk.panel(known, "c", "t", cutoffs="2026-01-01", lookback="3mo")["tenure"].to_list() == [89, 10]
    twice = {"c": [1, 1], "t": ["2025-03-01", "2025-03-31"]}
    assert lk.panel(twice, "c", "t", cutoffs="2025-04-01", lookback="1mo")["tenure"].item() == 28


@pytest.mark.parametrize("ids", [pl.Series([[1], [2]]), pl.Series([object(), object()], dtype=pl.Object)])
@pytest.mark.parametrize("role", ["c", "order"])
def test_lists_and_objects_are_no_ids(ids, role):
    lines = pl.DataFrame({"c": [1, 2], "order": [1, 2], "t": date(2025, 1, 1)}).with_columns(ids.alias(role))
    with pytest.raises(lk.DataError, match=f"'{role}' holds .* cannot be labels"):
        lk.panel(lines, "c", "t", cutoffs="2025-01-02", lookback=1, basket="order")


@pytest.mark.parametrize("ids", [[1, -1, -1], ["a", "Guest", "guest"]])
def test_unknown_shoppers_are_not_one_customer(ids):
    lines = {"who": ids, "day": ["2025-03-01", "2025-03-15", "2025-03-31"]}
    with pytest.warns(lk.LiftkitWarning, match="2 lines of 3 left out"):
        assert lk.panel(lines, "who", "day", cutoffs="2025-04-01", lookback="1mo")["who"].to_list() == ids[:1]
