"""`liftkit demo`."""

import tempfile
from importlib.resources import files
from pathlib import Path

import click

import liftkit as lk
from liftkit.cli.build import command
from liftkit.cli.options import PATH, option
from liftkit.cli.stderr import stderr
from liftkit.display.layouts import GAINS, RULES, Layout


@command(
    "demo",
    option("--customers", "The size of the retailer.", click.IntRange(1000), default=5000),
    option("--seed", "Another seed gives another retailer.", click.IntRange(0, 2**32 - 1), default=0),
    option("--out", "Where its tables and report go. Default: a temporary folder.", PATH, metavar="FOLDER"),
    runs_bare=True,
)
def demo(customers: int, seed: int, out: Path | None = None) -> None:
    """Run the main job on a synthetic retailer.

    Fits a model, judges it on customers it has not seen, finds what sells together, and writes a report.
    """
    import polars as pl

    from liftkit.cli.output import print_table
    from liftkit.io.write import new_files, write_tables

    shop = lk.synthetic_retailer(customers, seed=seed)
    folder = out or Path(tempfile.mkdtemp(prefix="liftkit-demo-"))
    spec, *tables = new_files(folder, ["monthly.toml", *(f"{name}.csv" for name in shop.tables())])
    write_tables(dict(zip(tables, shop.tables().values(), strict=True)))
    spec.write_bytes(files("liftkit.demo").joinpath("monthly.toml").read_bytes())
    report = lk.report(spec, as_of=("2025-11-01", "2026-01-01"), out=folder / "reports")

    train, test = shop.customers[: customers // 2], shop.customers[customers // 2 :]
    model = lk.logistic(train, "responded")
    scored = test.with_columns(model.predict(test))
    deciles, metrics = (
        lk.gains(scored, "responded", "score"),
        lk.evaluate(scored, "responded", "score").row(0, named=True),
    )
    captured = deciles["capture"][1]
    baskets = lk.baskets(shop.order_lines, "order_id", "product")
    pairs = baskets.pairs(max_q=0.05, sort="adjusted_lift", measures=["count", "confidence", "lift", "adjusted_lift"])

    def section(text: str, table: pl.DataFrame, layout: Layout) -> None:
        print(f"\n{text}\n")
        print_table(table.select(layout.shown(table.columns)), layout)

    stderr.stop()
    print(f"A synthetic retailer: {customers:,} customers and {shop.order_lines.height:,} order lines.")
    planted = pl.col("term").replace_strict(shop.truth.coefficients).alias("planted")
    section(
        f"Who responds? A model fitted on {train.height:,} customers, beside the planted truth.",
        model.terms.select("term", planted, "estimate", "odds_ratio", "p_value"),
        Layout("", "term", ("term", "planted", "estimate", "odds_ratio", "p_value")),
    )
    section(
        f"Whom to contact? Of the other {test.height:,}, the top 20% by score hold {captured:.0%} of responders.\n"
        f"AUC {metrics['auc']:.3f} (95% interval {metrics['auc_low']:.3f} to {metrics['auc_high']:.3f}).",
        deciles,
        GAINS,
    )
    section(
        f"What sells together? {pairs.height // 2:,} pairs are significant in {baskets.n_baskets:,} baskets.\n"
        "Adjusted lift allows for large baskets holding everything.",
        pairs.gather_every(2).head(10),
        RULES,
    )
    print(f"\nThe same as a monthly report, with charts. Open it in a browser:\n\n  {report.path / 'report.html'}")
    print(f"\nIts spec and tables are in {folder}.")
