"""`liftkit demo`."""

from pathlib import Path
from typing import Annotated

import typer

import liftkit as lk
from liftkit.cli.display import display
from liftkit.cli.evaluation import SPARE_GAINS_COLUMNS
from liftkit.cli.models import SPARE_TERM_COLUMNS
from liftkit.cli.running import supervised


@supervised
def demo(
    customers: Annotated[int, typer.Option(min=1000, help="The size of the retailer.")] = 5000,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Another seed gives another retailer.")] = 0,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Also write its tables here, as CSV.")] = None,
) -> None:
    """Run the main job on a synthetic retailer.

    Fits a model, judges it on customers it has not seen, and finds what sells together.
    """
    import polars as pl

    from liftkit.cli.printing import emit, print_table
    from liftkit.data.writing import new_files

    shop = lk.synthetic_retailer(customers, seed=seed)
    if out is not None:
        files = new_files(out, [f"{name}.csv" for name in shop.tables()])
        for table, file in zip(shop.tables().values(), files, strict=True):
            emit(table, file)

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

    def section(text: str, table: pl.DataFrame, spare: tuple[str, ...]) -> None:
        print(f"\n{text}\n")
        print_table(table.drop(spare))

    display.stop()
    print(f"A synthetic retailer: {customers:,} customers and {shop.order_lines.height:,} order lines.")
    planted = pl.col("term").replace_strict(shop.truth.coefficients).alias("planted")
    section(
        f"Who responds? A model fitted on {train.height:,} customers, beside the planted truth.",
        model.terms.select("term", planted, pl.exclude("term")),
        SPARE_TERM_COLUMNS[:2] + SPARE_TERM_COLUMNS[3:],
    )
    section(
        f"Whom to contact? Of the other {test.height:,}, the top 20% by score hold {captured:.0%} of responders.\n"
        f"AUC {metrics['auc']:.3f} (95% interval {metrics['auc_low']:.3f} to {metrics['auc_high']:.3f}).",
        deciles,
        SPARE_GAINS_COLUMNS,
    )
    section(
        f"What sells together? {pairs.height // 2:,} pairs are significant in {baskets.n_baskets:,} baskets.\n"
        "Adjusted lift allows for large baskets holding everything.",
        pairs.gather_every(2).head(10),
        (),
    )
    print("\nNext: `liftkit demo --out shop` writes these tables, to try `liftkit fit` and\n`liftkit rules` on.")
