"""Totals, footers and repeated headers, and workbooks whose columns mix numbers with text."""

import pytest
import xlsxwriter

import liftkit as lk
from liftkit.io.source import open_table

BODY = "".join(f"c{each},{each},{each * 100}\n" for each in range(1, 9))


def read(source):
    table = open_table(source)
    return table.read(table.columns)


def workbook(folder, rows):
    with xlsxwriter.Workbook(folder / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate(rows):
            sheet.write_row(place, 0, row)
    return folder / "t.xlsx"


@pytest.mark.parametrize(
    "last",
    [
        '합계,36,"3,600원"',
        "Total,36,-",
        "Total,36,EUR 5",
        "Total,36,-$ 5.00",
        "Total,36,#DIV/0!",
        "8,Total,3600",
        "Total,36",
        *(f"{word},36,3600" for word in ("계", "전체 합계", "[합계]", "** Total **", "Total 2025", "Eindtotaal")),
    ],
)
def test_a_totals_row_is_named_and_can_be_dropped(file, last):
    path = file(f"id,score,z\n{BODY}{last}\n")
    with pytest.raises(lk.DataError, match="drop_last=1"):
        read(path)
    assert read(lk.source(path, drop_last=1)).height == 8


def test_totals_at_the_top_or_in_two_rows(file):
    with pytest.raises(lk.DataError, match="drop_first=1"):
        read(file(f"id,score,z\n합계,36,3600\n{BODY}"))
    path = file(f"id,score,z\n{BODY}Total,36,3600\nAverage,4.5,450\n")
    with pytest.raises(lk.DataError, match="drop_last=2"):
        read(lk.source(path, drop_last=1))
    assert read(lk.source(path, drop_last=2)).height == 8


def test_a_first_row_of_dashes_is_units(file):
    with pytest.raises(lk.DataError, match="looks like units"):
        read(file(f"id,score,z\n,-,-\n{BODY}"))


def test_a_last_sale_to_a_guest_is_no_total(file):
    lines = "".join(f"c{each},{1000 + each}\n" for each in range(50))
    assert read(file(f"customer,order\n{lines},1050\n")).height == 51


def test_dropping_more_rows_than_were_sampled_or_exist(tmp_path):
    path = workbook(tmp_path, [["id", "n"], *([f"c{each}", each] for each in range(400))])
    assert read(lk.source(path, drop_first=300))["n"].to_list() == list(range(300, 400))
    with pytest.raises(lk.DataError):
        lk.gains(lk.source(path, drop_first=10**20), "id", "n")


def test_a_workbooks_repeated_header_is_no_basket(tmp_path):
    path = workbook(tmp_path, [["o", "item"], [1, "a"], [1, "b"], ["o", "item"], [2, "a"], [2, "b"]])
    assert read(path)["item"].to_list() == ["a", "b", "a", "b"]


@pytest.mark.parametrize(
    ("text", "decimal", "expected"), [("2,5", None, 2.5), ("2.500", ",", 2500), ("2.5", None, 2.5)]
)
def test_text_beside_number_cells_leaves_them_their_values(tmp_path, text, decimal, expected):
    path = workbook(tmp_path, [["id", "score"], ["a", 1.125], ["b", 2.375], ["c", text]])
    listed = lk.select(lk.source(path, decimal=decimal), "id", "score", n=3, holdout=0, salt="a")
    assert listed["score"].to_list() == [expected, 2.375, 1.125]


def test_points_beside_another_columns_decimal_commas_are_questioned(file):
    with pytest.raises(lk.DataError, match="two ways"):
        lk.gains(file("y\tx\tz\n1\t1.500\t1,5\n0\t2.000\t2,25\n"), "y", "x")


def test_features_with_a_unit_or_as_compact_dates(file):
    lines = "".join(f"{each % 2},{each % 7}세,2025010{each % 9 + 1}\n" for each in range(200))
    model = lk.logistic(lk.source(file(f"y,age,day\n{lines}"), date_format="%Y%m%d"), "y")
    assert any("'age' is used as a category" in note for note in model.notes)
    new = {"age": ["1세"], "day": ["2025-01-05"]}
    assert model.predict(new).equals(
        model.predict(lk.source(file("age,day\n1세,20250105\n", "n.csv"), date_format="%Y%m%d"))
    )


def report(subtotal, end="", groups=3):
    """Orders of three lines, each followed by its subtotal."""
    rows = [["order", "item", "qty", "amount"]]
    for order in range(101, 101 + groups):
        rows += [[order, item, 1, amount] for item, amount in (("tea", 2.5), ("jam", order), ("oats", 4))]
        rows.append(subtotal.format(order=order, sum=order + 6.5).split(","))
    return rows + ([end.split(",")] if end else [])


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "subtotal",
    [
        "Subtotal,,3,{sum}",
        "{order},Total,3,{sum}",
        "{order},Subtotal,,{sum}",
        "{order} Total,,3,{sum}",
        "Total for {order},,,${sum}",
        ",소계,3,{sum}",
        "Average,,1,36",
        ",,3,{sum}",
    ],
)
@pytest.mark.parametrize("end", ["", "Grand Total,,9,325.5"])
def test_subtotals_are_left_out_and_counted(file, tmp_path, subtotal, end):
    rows = report(subtotal, end)
    for path in (file(as_csv(rows)), workbook(tmp_path, rows)):
        with pytest.warns(lk.LiftkitWarning, match=f"{3 + bool(end)} rows of .* left out as subtotals"):
            assert read(path)["item"].to_list() == ["tea", "jam", "oats"] * 3
        assert read(lk.source(path, drop_last=0)).height == len(rows) - 1


def test_one_subtotal_in_the_middle(file):
    with pytest.warns(lk.LiftkitWarning, match="1 row of .* such as 'Total, 36, 3600'"):
        assert read(file(f"id,score,z\n{BODY}Total,36,3600\n{BODY}")).height == 16


def test_subtotals_of_a_streamed_file_are_left_out_whichever_columns_are_read(file):
    path = file(as_csv(report("{order},Total,3,{sum}", groups=60_000)))
    with lk.configure(memory_limit="4MB"):
        loaded = lk.baskets(path, "order", "item")
    assert loaded.items["count"].to_list() == [60_000] * 3 and loaded.notes[0].startswith("60,000 rows")


@pytest.mark.parametrize("name", ["Total", "Colgate Total", "Sum"])
@pytest.mark.parametrize(
    "text",
    [
        "order,item\n1,tea\n1,jam\n2,{0}\n2,tea\n3,{0}\n3,jam\n",
        "item,order,qty\ntea,1,1\njam,1,1\n{0},1,2\ntea,2,1\n{0},2,1\njam,2,1\n",
        "order,customer,item,amount\n1,a,tea,3\n1,a,{0},3\n2,,{0},4.5\n3,b,tea,3\n3,b,jam,2\n4,c,jam,2\n",
    ],
)
def test_a_product_called_total_is_data(file, name, text):
    loaded = lk.baskets(file(text.format(name)), "order", "item")
    assert loaded.items.filter(item=name)["count"].item() == 2 and "subtotal" not in " ".join(loaded.notes)
