import warnings
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import liftkit as lk
from liftkit.campaign.panel.panel import PANEL_FEATURE
from liftkit.columns.durations import to_duration
from liftkit.notes import collected_notes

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


def slow_panel(lines, is_event=None, *, by_day=False, lookbacks=(30,), outcome="event", customers="active"):
    def days(cutoff, pick, some):
        return (cutoff - pick(line["time"] for line in some)) / timedelta(1) if some else None

    def within(some, start, end):
        return [line for line in some if start <= line["time"] < end]

    def bought(some):
        return [line for line in some if line["amount"] >= 0]

    def totals(prefix, cutoff, some):
        windows = {
            f"_{each}d" * (len(lookbacks) > 1): within(some, cutoff - timedelta(each), cutoff) for each in lookbacks
        }
        for name, window in windows.items():
            visits = {line["time"].date() if by_day else line["order"] for line in bought(window)}
            yield f"{prefix}frequency{name}", len(visits)
        for name, window in windows.items():
            yield f"{prefix}spend{name}", float(sum(line["amount"] for line in window))

    def row(customer, cutoff, own):
        start, end = cutoff - timedelta(max(lookbacks)), cutoff + timedelta(14)
        events, recent = list(filter(is_event, own)), bought(within(own, start, cutoff))
        found = {"customer": customer, "cutoff": cutoff.date(), "outcome_end": end.date()}
        found["recency"] = days(cutoff, max, bought(within(own, FIRST, cutoff)))
        found |= dict(totals("", cutoff, own), tenure=days(cutoff, min, recent))
        if is_event:
            found["event_recency"] = days(cutoff, max, bought(within(events, start, cutoff)))
            found |= totals("event_", cutoff, events)
        for aisle in ("beer", "fruit", "tea"):
            size = sum(line["amount"] for line in recent if line["aisle"] == aisle)
            found[f"share_{aisle}"] = size / (sum(line["amount"] for line in recent) or 1)
        later = within(events, cutoff, end)
        spent = float(max(sum(line["amount"] for line in later), 0))
        return found | {"outcome": spent if outcome == "amount" else int(bool(bought(later)))}

    ids = sorted(set(lines["customer"].drop_nulls()))
    rows = [row(each, cutoff, lines.filter(customer=each).to_dicts()) for cutoff in CUTOFFS for each in ids]
    return [each for each in rows if each["recency" if customers == "all" else "tenure"] is not None]


def with_notes(*arguments, **options):
    """A panel, and its notes by their codes."""
    with collected_notes() as notes:
        return lk.panel(*arguments, **options), {each.code: each for each in notes}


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


@pytest.mark.parametrize("customers", ["active", "all"])
@pytest.mark.parametrize("outcome", ["event", "amount"])
@pytest.mark.parametrize(("lookbacks", "event"), [((3, 10, 20), "aisle = 'tea'"), ((10,), None)])
def test_the_options_match_a_slow_twin(customers, outcome, lookbacks, event):
    options = {"customers": customers, "outcome": outcome}
    windows = WINDOWS | {"lookback": lookbacks[::-1]}
    found = lk.panel(log(), "customer", "time", **windows, **COLUMNS, **options, event=event)
    is_event = event and (lambda line: line["aisle"] == "tea")
    assert_frame_equal(found, pl.DataFrame(slow_panel(log(), is_event, lookbacks=lookbacks, **options)))
    assert [name for name in found.columns if PANEL_FEATURE.fullmatch(name)] == found.columns[3:-1]


@settings(max_examples=25, deadline=None)
@given(
    seed=st.integers(1, 1000),
    place=st.integers(0, 1),
    share=st.floats(0, 1),
    shift=st.integers(0, 2000),
    aisles=st.sampled_from([3, 150, 2000]),
    options=st.fixed_dictionaries(
        {
            "lookback": st.sampled_from(["40d", ["1w", "40d"]]),
            "customers": st.sampled_from(["active", "all"]),
            "outcome": st.sampled_from(["event", "amount"]),
        }
    ),
)
def test_no_line_at_or_after_a_cutoff_changes_a_feature(seed, place, share, shift, aisles, options):
    """Also with a later cut-off in the panel, whose lookback holds the changed lines."""

    def with_aisles(lines, name):
        return lines.with_columns(aisle=pl.format(name, pl.int_range(pl.len()) % aisles))

    cutoff, lines = CUTOFFS[place], with_aisles(log(800), "{}")
    others = with_aisles(log(seed=seed), "{}0").with_columns(pl.col("time") + timedelta(hours=shift))
    at_the_cutoff = others[:30].with_columns(time=cutoff, amount=pl.col("amount") * 1000)
    later = pl.concat([lines, others]).filter(pl.col("time") >= cutoff).sample(fraction=share, seed=seed)
    changed = pl.concat([lines.filter(pl.col("time") < cutoff), later, at_the_cutoff]).sample(
        fraction=1, shuffle=True, seed=0
    )
    options |= {"event": "amount > 20", "attributes": {"customer": ["01", "02"], "age": [30, 40]}}
    before, after = (
        with_notes(each, "customer", "time", **WINDOWS | options, **COLUMNS, log_end="2025-04-11")[0]
        .filter(pl.col("cutoff") <= cutoff)
        .drop("outcome")
        for each in (lines, changed)
    )
    both = [name for name in before.columns if name in after.columns]
    assert_frame_equal(after[both], before[both])
    assert {"event_recency", "age"} < set(both) and (aisles < 2000 or "other_shares" in both)
    for rows in (before, after):  # a category that first sells for the later cut-off adds an empty column
        assert all(set(each) <= {0, "{}"} and place == 0 for each in rows.drop(both))


def test_the_lapsed_are_counted():
    options = WINDOWS | {"lookback": "10d", "amount": "amount"}
    active, notes = with_notes(log(), "customer", "time", **options)
    everyone, others = with_notes(log(), "customer", "time", **options, customers="all")
    lapsed = everyone.join(active, ["customer", "cutoff"], "anti")
    assert notes["lapsed_customers"] == (
        f"{lapsed.filter(cutoff=date(2025, 3, 10)).height} lapsed customers left out at 2025-03-10 ({lapsed.height} "
        "rows over all cut-offs), who bought before the lookback but not in it. To keep them, pass customers='all'."
    )
    assert "lapsed_customers" not in others and lapsed["recency"].min() > 10 and lapsed["frequency"].max() == 0


def test_an_order_returned_in_full_is_an_outcome_of_exactly_zero():
    lines = {"c": [1] * 4, "t": ["2025-01-01", *["2025-01-02"] * 3], "total": [1.0, 0.1, 0.2, -0.3]}
    found = lk.panel(lines, "c", "t", cutoffs="2025-01-02", lookback=1, horizon=1, amount="total", outcome="amount")
    assert found["outcome"].to_list() == [0] and found["outcome"].dtype == pl.Float64


def test_lookbacks_name_their_columns():
    def names(lookback):
        found = lk.panel(log(), "customer", "time", **WINDOWS | {"lookback": lookback})
        return [name.removeprefix("frequency") for name in found.columns if name.startswith("frequency")]

    assert names(["1 Month", 7, "2 weeks", timedelta(hours=36), "20"]) == ["_36h", "_7d", "_2w", "_20d", "_1mo"]
    assert names(["1mo"]) == [""]
    with pytest.raises(lk.LimitError, match="13 lookbacks, past the limit of 12"):
        names(range(1, 14))


def test_an_event_that_no_line_meets_is_noted():
    found, notes = with_notes(log(), "customer", "time", **WINDOWS, event="aisle = 'tae'")
    assert "No line of the log meets event" in notes["event_never_met"]
    assert found["event_recency"].dtype == pl.Float64 and "event_spend" not in found.columns


def test_attributes_are_joined_by_id_and_typed_as_their_file_writes_them(file):
    lines = {"Customer Id": [7, 8, 9, 7], "t": ["2025-01-01", "2025-01-02", "2025-01-02", "2025-01-03"]}
    rows = [
        "customer_id;income;age;joined;zip;Tenure;attribute_tenure;share_of_wallet;outcome;region",
        "8.0;1.200,5;30;13.02.2020;01234;1;2;3;4;N",
        ";1,0;9;;;;;;;",
        " 7;2,5;;01.03.2021;99999;5;6;7;8;S",
        "10;1,0;9;;;;;;;",
    ]
    options = {"cutoffs": "2025-01-03", "lookback": 2, "horizon": 1, "attributes": file("\n".join(rows))}
    found, notes = with_notes(lines, "Customer Id", "t", **options)
    assert found[:, 6:].to_dict(as_series=False) == {
        "income": [2.5, 1200.5, None],
        "age": [None, 30, None],
        "joined": [date(2021, 3, 1), date(2020, 2, 13), None],
        "zip": ["99999", "01234", None],
        "attribute_Tenure_": [5, 1, None],
        "attribute_tenure": [6, 2, None],
        "attribute_share_of_wallet": [7, 3, None],
        "attribute_outcome": [8, 4, None],
        "region": ["S", "N", None],
        "outcome": [1, 0, 0],
    }
    assert notes["unmatched_customers"] == "attributes lacks 1 customer of 3, such as '9'. Theirs are null."
    assert "'share_of_wallet' is 'attribute_share_of_wallet'" in notes["attributes_renamed"]
    assert notes["null_customers"] == "1 row of attributes left out for having no 'customer_id'."


def test_an_attribute_may_be_a_leak_whatever_its_name():
    lines = lk.synthetic_retailer(800, orders=4000).order_lines
    options = {"cutoffs": "2025-07-01", "lookback": "6mo", "horizon": "2mo"}
    plain = lk.panel(lines, "customer_id", "date", **options)
    leak = plain.select("customer_id", spend_3mo="outcome")
    campaign = lk.target(with_notes(lines, "customer_id", "date", **options, attributes=leak)[0], "outcome")
    assert [each.columns for each in campaign.notes if each.code == "leak_left_out"] == [("attribute_spend_3mo",)]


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
        ({"lookback": []}, "lookback needs at least one"),
        ({"lookback": ["7d", "soon"]}, "lookback must be a length of time"),
        ({"lookback": ["7d", "1w"]}, "same length twice, as '7d' and '1w'"),
        ({"lookback": ["7d", timedelta(minutes=90)]}, "must be whole hours"),
        ({"lookback": ["7d", "46d"]}, "before the log does"),
        ({"outcome": "spend"}, "outcome must be one of 'event', 'amount'"),
        ({"outcome": "amount"}, "needs each line's total"),
        ({"customers": "lapsed"}, "customers must be one of 'active', 'all'"),
        ({"attributes": {"customer": ["01", "01 ", "02"], "a": [1, 2, 3]}}, "for 1 customer, such as 'customer' '01'"),
        ({"attributes": {"who": ["01"], "a": [1]}}, "In attributes: There is no column 'customer'"),
        ({"attributes": {"customer": ["01"]}}, "attributes has no column but 'customer'"),
        ({"attributes": {"customer": [1], "a": [1]}}, "none of the panel's customers. .* '01', .* it has '1'"),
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
    options = COLUMNS | {"event": "aisle = 'tea'", "outcome": "amount"}
    known = lk.panel(log(), "customer", "time", **WINDOWS, **options)
    today = lk.panel(log(), "customer", "time", cutoffs="2025-04-11", lookback="30d", **options)
    assert today.columns == known.columns[:-1] and today["outcome_end"].count() == 0


def test_a_return_is_not_a_purchase():
    lines = {"c": [1, 1, 1], "t": [date(2025, 1, day) for day in (1, 3, 9)], "Qty": [2, -1, -1]}
    row = lk.panel(lines, "c", "t", cutoffs="2025-01-05", lookback=4, horizon=5).row(0, named=True)
    assert (row["recency"], row["frequency"], row["outcome"]) == (4, 1, 0)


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
