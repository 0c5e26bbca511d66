"""Who buys a category next quarter? The top-decile lift on Complete Journey, from `panel` and `target` alone."""

from collections.abc import Iterator

import polars as pl

import liftkit as lk
from benchmarks.coverage.logs import complete_journey
from liftkit.notes import collected_notes

TARGETS = {"BABY FOODS": 5.76, "CAT FOOD": 4.93, "DOMESTIC WINE": 4.37, "COFFEE": 2.79}
CUTOFFS = ["2017-04-01", "2017-07-01", "2017-10-01"]


def panel_for(category: str) -> pl.DataFrame:
    """The category's own history, and the shares of the 200 largest categories."""
    with collected_notes():
        return lk.panel(
            complete_journey(),
            "customer_id",
            "time",
            cutoffs=CUTOFFS,
            lookback="3mo",
            horizon="3mo",
            event=pl.col("category").eq_missing(category),
            amount="amount",
            basket="basket",
            category="category",
        )


def rows() -> Iterator[tuple[str, float, float]]:
    """Each category, its lift and the lift to reach. The later two cut-offs are scored by models of earlier ones."""
    for category, target in TARGETS.items():
        campaign = lk.target(panel_for(category), "outcome")
        yield category, campaign.gains["lift"][0], target
