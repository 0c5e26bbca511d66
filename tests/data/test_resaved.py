"""One customer file and one order-line file, saved in many ways, through each command."""

import gzip
import shlex
import unicodedata
from datetime import date

import polars as pl
import pytest
import xlsxwriter
from click.testing import CliRunner

import liftkit as lk
from liftkit.cli.main import app
from liftkit.io.source import open_table
from liftkit.notes import collected_notes

SHOP = lk.synthetic_retailer(300, orders=900)
CLEAN = {
    "customers": SHOP.customers.select(
        "customer_id",
        pl.col("region").replace({"East": "Zürich", "West": "서울", "North": "NA"}),
        "responded",
        day=date(2025, 3, 1) + pl.duration(days=pl.int_range(300) % 40),
        spend=(pl.col("average_spend") * 77.7).round(2),
        score=(pl.col("age") / 100).round(2),
    ),
    "lines": SHOP.order_lines.select(
        "order_id",
        region=pl.col("product").replace("Gin", "Génépi"),
        day="date",
        quantity="quantity",
        spend=(pl.col("unit_price") * 1000 + 0.5).round(1),
    ),
}
COMMANDS = {
    "customers": [
        "fit {} --outcome responded",
        "score {} --model model.json --name p",
        "gains {} --outcome responded --by region",
    ],
    "lines": ["rules {} --basket order_id --item region --amount spend --min-count 8"],
}
SECTIONS = {
    "customers": 'kind = "gains"\noutcome = "responded"',
    "lines": 'kind = "pairs"\nbasket = "order_id"\nitem = "region"\nmin_count = 2',
}


def spelled(name, spell):
    return lambda rows: (
        rows.with_columns(pl.Series(name, [spell(value, row) for row, value in enumerate(rows[name])]))
        if name in rows
        else rows
    )


def european(value, _):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


CELLS = {
    "names in capitals and spaces": lambda rows: rows.rename(lambda name: f" {name.upper()} "),
    "names as words": lambda rows: rows.rename(lambda name: name.replace("_", " ").title()),
    "an index column": lambda rows: rows.with_row_index(" "),
    "outcomes in many spellings": spelled(
        "responded", lambda value, row: [["No", "n", "FALSE", "0"], ["YES", "y", "TRUE", "1"]][value == "yes"][row % 4]
    ),
    "labels with spaces and capitals": spelled(
        "region", lambda value, row: f" {value.upper()} " if row % 50 == 49 else value
    ),
    "decomposed labels": spelled(
        "region", lambda value, row: unicodedata.normalize("NFD", value) if row % 2 else value
    ),
    "full-width labels": spelled(
        "region", lambda value, row: value.replace("S", "\uff33") if row % 50 == 49 else value
    ),
    "decimal commas": spelled("spend", european),
    "currency": spelled("spend", lambda value, _: f"${value:,.2f}"),
    "full-width digits": spelled("spend", lambda value, _: str(value).replace("1", "\uff11")),
    "per cent": spelled("score", lambda value, _: f"{value:.0%}"),
    "trailing minus": spelled("quantity", lambda value, _: f"{-value}-" if value < 0 else str(value)),
    **{
        f"dates as {form}": spelled("day", lambda value, _, form=form: value.strftime(form))
        for form in ("%d/%m/%Y", "%m/%d/%Y 0:00", "%d %b %Y", "%B %d, %Y", "%Y년 %m월 %d일", "%Y-%m-%d 오전 12:00:00")
    },
}
TEXTS = {
    "semicolons and a mark": lambda text: "\ufeff" + text.replace(",", ";"),
    "bars after a sep line": lambda text: "sep=|\r\n" + text.replace(",", "|").replace("\n", "\r\n"),
    "tabs and old line ends": lambda text: text.replace(",", "\t").replace("\n", "\r"),
    "a padded title and empty rows": lambda text: (
        "Export,,,,\n,,,,\n" + text.replace("\n", "\n\n", 9) + "," * text.split()[0].count(",") + "\n"
    ),
    "groups above the header": lambda text: "Who,,When,,What\n" + text,
}


def write_sheet(path, rows, above=(), below=()):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        for place, row in enumerate([["Export"], [], rows.columns, *above, *rows.rows(), [], *below]):
            sheet.write_row(place, 1, row)
    return path


def run(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


def answers(kind, path, *options):
    """The numbers of each command, and the report's sentences."""
    found = []
    for line in COMMANDS[kind]:
        result = run(" ".join([line.format(shlex.quote(str(path))), *options]))
        assert result.exit_code == 0, result.stderr
        table = pl.read_csv(result.stdout.encode(), infer_schema=False).cast(pl.Float64, strict=False)
        found.append((table["p"] if "--model" in line else table).to_numpy().round(6).tolist())
    if not options:
        spec = f'title = "t"\nperiod = "month"\n[sources.s]\npath = "{path}"\ntime = "day"\n[[sections]]\nname = "a"\n'
        path.with_name("spec.toml").write_text(spec + SECTIONS[kind], encoding="utf-8")
        found.append(lk.report(path.with_name("spec.toml"), as_of="2025-04-02").findings)
    return list(map(repr, found))


@pytest.fixture(scope="module", params=CLEAN)
def clean(request, tmp_path_factory):
    """The kind of file, a folder, and the clean file's answers."""
    kind, folder = request.param, tmp_path_factory.mktemp("saved")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        lk.logistic(CLEAN["customers"], "responded").save("model.json")
        CLEAN[kind].write_csv(folder / "clean.csv")
        yield kind, folder, answers(kind, folder / "clean.csv")


@pytest.mark.parametrize("change", CELLS)
def test_cells_spelled_another_way(clean, change):
    kind, folder, expected = clean
    CELLS[change](CLEAN[kind]).write_csv(folder / "t.csv")
    assert answers(kind, folder / "t.csv") == expected


@pytest.mark.parametrize("change", ["names as words", "decimal commas", "dates as %d/%m/%Y", "an index column"])
def test_a_workbook_with_notes_first_and_a_title(clean, change):
    kind, folder, expected = clean
    assert answers(kind, write_sheet(folder / "t.xlsx", CELLS[change](CLEAN[kind]))) == expected


@pytest.mark.parametrize("change", TEXTS)
def test_text_saved_another_way_and_gzipped(clean, change):
    kind, folder, expected = clean
    path = folder / "it's [1] t.csv.gz"
    path.write_bytes(gzip.compress(TEXTS[change](CLEAN[kind].write_csv()).encode()))
    assert answers(kind, path) == expected


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("fault", ["Total", "합계", "unlabelled", "units"])
def test_totals_and_units_are_named_and_can_be_left_out(clean, fault, suffix):
    kind, folder, expected = clean
    rows = CLEAN[kind]
    extra = [
        ("EUR" if fault == "units" else round(each.sum(), 2)) if each.dtype.is_numeric() else None for each in rows
    ]
    extra[0] = fault if fault in ("Total", "합계") else None
    above, below = ([extra], []) if fault == "units" else ([], [extra])
    if suffix == "xlsx":
        path = write_sheet(folder / "t.xlsx", rows, above, below)
    else:
        lines = [rows.columns, *above, *rows.rows(), *below]
        (path := folder / "t.csv").write_text(
            "".join(",".join(str(each or "") for each in line) + "\n" for line in lines), encoding="utf-8"
        )
    option, cause = (
        ("--drop-first 1", "looks like units") if fault == "units" else ("--drop-last 1", "looks like a totals row")
    )
    for line in COMMANDS[kind]:
        result = run(line.format(path))
        assert result.exit_code == 4 and cause in result.stderr and option in result.stderr
    assert answers(kind, path, option) == expected[:-1]


@pytest.mark.parametrize(
    "content",
    [
        "item,order\nTotal,1\nMilk,2\nTea,3\nTotal,4\n",
        "order,item\n1,Milk\n2,Tea\n3,Jam\n4,Total\n",
        "order,item\nabc,Milk\n2,Tea\n3,Jam\n4,Tea\n",
        "order,n\nC536,n/a\n2,1\n3,1\n4,1\n",
        "name,n\nAnn,5\nBo,9\nCy,2\n,3\n",
    ],
)
def test_rows_that_only_resemble_totals_or_units_are_data(file, content):
    table = open_table(file(content))
    assert table.read(table.columns).height == 4


def test_a_spreadsheets_day_numbers_need_naming(file):
    path = file("c,day\n1,45717\n1,45719.5\n")
    with pytest.raises(lk.DataError, match="date_format='excel'"):
        lk.panel(path, "c", "day", cutoffs="2025-03-04", lookback=3)
    assert lk.panel(lk.source(path, date_format="excel"), "c", "day", cutoffs="2025-03-04", lookback=3)[
        "recency", "tenure"
    ].row(0) == (0.5, 3)


BASKET_FILES = {
    "baskets/BreadBasket_DMS.csv": ({"basket": "Transaction", "item": "Item"}, 9531),
    "baskets/Groceries_dataset.csv": ({"basket": ["Member_number", "Date"], "item": "itemDescription"}, 14_963),
    "baskets/Market_Basket_Optimisation.csv": ({"layout": "lines"}, 7501),
    "baskets/basket_analysis.csv": ({"layout": "onehot"}, 999),
    "baskets/online_retail.parquet": ({"basket": "InvoiceNo", "item": "StockCode"}, 20_728),
    **{
        f"fimi/{name}.dat": ({"layout": "lines"}, size)
        for name, size in (("T10I4D100K", 100_000), ("chess", 3196), ("mushroom", 8124), ("retail", 88_162))
    },
}


def test_every_public_file_loads_with_at_most_its_layout(public):
    for path in sorted(public.glob("*/*")):
        if (name := path.relative_to(public).as_posix()) in BASKET_FILES:
            assert lk.baskets(path, **BASKET_FILES[name][0]).n_baskets == BASKET_FILES[name][1]
        else:
            with collected_notes():  # drift reads each column as a model would
                assert lk.drift(path, path)["psi"].max() == 0
