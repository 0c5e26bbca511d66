import polars as pl
import pytest

import liftkit as lk
from tests.association import naive
from tests.association.naive import counts_of

BASKETS = [["a", "b", "c"], ["a", "b"], ["c"]]
LONG = pl.DataFrame({"id": [1, 2, 3], "item": BASKETS}).explode("item")


def assert_holds_the_baskets(loaded):
    assert loaded.n_baskets == 3
    assert counts_of(loaded.itemsets(min_count=1)) == naive.itemsets(BASKETS)


def test_layouts_from_frames():
    assert_holds_the_baskets(lk.baskets(LONG.sort("item"), "id", "item"))
    assert_holds_the_baskets(lk.baskets({"items": [*BASKETS, [], None]}, layout="lists"))
    assert_holds_the_baskets(
        lk.baskets({"id": [1, 2, 1, 3], "items": [["a"], ["a", "b"], ["b", "c"], ["c"]]}, "id", layout="lists")
    )
    assert_holds_the_baskets(
        lk.baskets({"items": ["a;b;c", "a; b", "c"], "n": [3, 2, 1]}, item="items", layout="lines")
    )
    assert_holds_the_baskets(
        lk.baskets(
            {"id": [7, 8, 9], "a": [1, 1, 0], "b": [True, True, None], "c": ["Y", "n", "y"]}, "id", layout="onehot"
        )
    )


@pytest.mark.parametrize(
    "content",
    [
        "a,b,c\na,b\nc\n",
        "\ufeffa; b ;c\r\na;b;\r\n\r\nc;;",
        '"a","b",c\na,"b"\nc',
        "a\tb\tc\na\tb\nc",
        "sep=/\na/b/c\na/b\nc",
    ],
)
def test_a_basket_a_line(file, content):
    assert_holds_the_baskets(lk.baskets(file(content), layout="lines"))


def test_lines_with_spaces_quotes_and_a_late_wide_row(file):
    assert lk.baskets(file("1 2 3 \n1 2\n"), layout="lines").items.height == 3
    assert lk.baskets(file("whole milk\nrye bread\n"), layout="lines").items.height == 2
    assert lk.baskets(file("x y\nx\n"), layout="lines", separator=" ").items.height == 2
    late = lk.baskets(file("x\n" * 30_000 + 'x,12" pizza,"a, ""b"""\n'), layout="lines")
    assert late.items["item"].to_list() == ["x", '12" pizza', 'a, "b"']
    with pytest.raises(lk.DataError, match="Line 2 has a quote"):
        lk.baskets(file('a\n"b\nc"\n'), layout="lines")


def test_onehot_file_with_an_index(file):
    assert_holds_the_baskets(
        lk.baskets(file(",a,b,c\n0,TRUE,TRUE,TRUE\n1,TRUE,TRUE,FALSE\n2,FALSE,FALSE,TRUE\n"), layout="onehot")
    )


def test_a_key_of_several_columns():
    lines = LONG.with_columns(member=pl.col("id") // 3, day=pl.col("id") % 2)
    assert_holds_the_baskets(lk.baskets(lines, ["member", "day"], "item"))


def test_nulls_are_left_out_and_counted():
    loaded = lk.baskets([["a", "b"], ["a", None]], layout="lists")
    assert loaded.items["item", "count"].rows() == [("a", 2), ("b", 1)]
    assert loaded.notes == ["1 null item left out."]
    loaded = lk.baskets({"id": [1, None, None, 2, 3], "item": ["a", "b", "c", "a", " "]}, "id", "item")
    assert (loaded.n_baskets, loaded.items["item"].to_list()) == (2, ["a"])
    assert loaded.notes == [
        "2 rows left out for a null in 'id'.",
        "1 line left out for a null in 'item'.",
        "1 basket with no item left not counted.",
        "Every basket has one line only, so nothing sells together. Check basket= or separator=.",
    ]


def test_returns_are_left_out():
    lines = {"id": [1, 1, 2, 3], "item": list("abab"), "QTY": [2, 0, -1, 1], "units": [1, 1, 1, -1]}
    loaded = lk.baskets(lines, "id", "item")
    assert loaded.n_baskets == 2 and "2 lines left out as returns" in repr(loaded)
    assert lk.baskets(lines, "id", "item", quantity=None).n_baskets == 3
    assert lk.baskets(lines, "id", "item", quantity="units").items["count"].to_list() == [2, 1]


def test_exclude_hides_items_but_keeps_their_baskets():
    loaded = lk.baskets(LONG, "id", "item", exclude=["c", "typo"])
    assert loaded.items.rows() == [("a", 2, 2 / 3), ("b", 2, 2 / 3)]
    assert loaded.lift("a", "b")["lift"].item() == 1.5
    assert loaded.notes == ["exclude= names 'typo', which no basket holds."]


def test_codes_in_a_file_are_never_retyped(file):
    skus = ["00123", "100000", "123", "1E5"]
    lines = "".join(f"{basket},{skus[basket % 4]}\n" for basket in range(30_000))
    loaded = lk.baskets(file(f"invoice,sku\n{lines}C5363,123\n007,123\n"), "invoice", "sku")
    assert (loaded.n_baskets, sorted(loaded.items["item"])) == (30_002, skus)


@pytest.mark.parametrize("dtype", [pl.Int16, pl.UInt64, pl.Float64, pl.String, pl.Categorical, pl.Enum(["2", "1"])])
def test_items_keep_their_type(dtype):
    loaded = lk.baskets({"id": [1, 1], "item": pl.Series(["1", "2"]).cast(dtype)}, "id", "item")
    assert loaded.items["item"].dtype == loaded.pairs(min_count=1)["consequent"].dtype == dtype
    assert loaded.rules(min_count=1)["antecedent"].dtype == loaded.lift(1, "2")["consequent"].dtype == pl.List(dtype)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (LONG, {}, "Name the basket and item columns"),
        (LONG, {"basket": "id", "item": "product"}, "no column 'product'"),
        (LONG, {"basket": "id", "item": "id"}, "both the basket and the item"),
        (LONG.clear(), {"basket": "id", "item": "item"}, "no rows"),
        (LONG.with_columns(qty=-1), {"basket": "id", "item": "item"}, "No basket has an item.*returns"),
        (LONG, {"layout": "wide"}, "layout must be one of"),
        (LONG, {"layout": "lists", "item": "item"}, "takes a list column"),
        (LONG, {"layout": "onehot"}, "pass basket='id'"),
        ({"id": [1], "item": [["a"]]}, {"basket": "id", "item": "item"}, "layout='lists'"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(lk.DataError, match=message):
        lk.baskets(data, **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("milk 1,5%;bread\nmilk 1,5%;eggs\n", "Any of ',', ';'.*separator="),
        ("['a', 'b']\n", "printed lists"),
        ("8.80123E+12,8.80123E+12\n", "a spreadsheet has rounded"),
    ],
)
def test_lines_that_would_give_junk_items(file, content, message):
    with pytest.raises(lk.DataError, match=message):
        lk.baskets(file(content), layout="lines")


def test_a_pandas_series_of_lists():
    assert_holds_the_baskets(lk.baskets(LONG.to_pandas().groupby("id")["item"].apply(list), layout="lists"))


@pytest.mark.parametrize(
    "text",
    [
        "Transaction,Item 1,Item 2,Item 3\n2,tea,jam,\n2,tea,jam,\n3,tea,jam,oats\n1,milk,,\n",
        "item_1;item_2;item_3;total\ntea;jam;;5\ntea;jam;;5\ntea;jam;oats;7\nmilk;;;1\n",
        ",0,1,2\n0,tea,jam,\n1,tea,jam,\n2,tea,jam,oats\n3,milk,,\n",
        "Items\ntea,jam\ntea,jam\ntea,jam,oats\nmilk\n",
        "order,products\nA1,tea,jam\nA2,tea,jam\nA3,tea,jam,oats\nA4,milk\n",
        "1,tea,jam\n2,tea,jam\n3,tea,jam,oats\n4,milk\n",
    ],
)
def test_a_header_and_a_column_of_counts_are_no_items(file, text):
    loaded = lk.baskets(file(text), layout="lines")
    assert dict(loaded.items.select("item", "count").rows()) == {"tea": 3, "jam": 3, "oats": 1, "milk": 1}
    assert loaded.n_baskets == 4 and "drop_first=0" in loaded.notes[0]
    assert lk.baskets(lk.source(file(text), drop_first=0), layout="lines").items.height > 4


@pytest.mark.parametrize("text", ["p1,p2\np3,p4\np5\n", "1 2 3\n4 5\n6\n", "item 1,item 2\nitem 1\ntea\n"])
def test_a_first_basket_of_numbered_items_is_no_header(file, text):
    assert lk.baskets(file(text), layout="lines").n_baskets == 3


@pytest.mark.parametrize("limit", ["1GB", "1MB"])
def test_a_basket_id_written_as_a_float_is_one_basket_while_items_stay_as_written(file, limit):
    path = file("order,item\n07,1\n" + "".join(f"{n}.0,1.10\n{n},1.1\n{n}.00,1.0\n" for n in range(9000)))
    with lk.configure(memory_limit=limit):
        loaded = lk.baskets(path, "order", "item")
    assert loaded.n_baskets == 9001 and set(loaded.items["item"]) == {"1", "1.0", "1.1", "1.10"}
