"""Judging held-out scores of a yes/no outcome: their gains, their AUC and the headline's first sentence."""

from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.policy.profit import assumed_revenue
from liftkit.campaign.targeting.campaign_data import CampaignData, CampaignOptions
from liftkit.campaign.targeting.cross_validation import DEPTHS, Assessment, HeldOut
from liftkit.metrics.evaluate import evaluate
from liftkit.metrics.gains import gains
from liftkit.stats.cv_intervals import auc_widening, widen_intervals

NO_BETTER_THAN_CHANCE = " That is not clearly better than chance."


def assess_response(event: str, options: CampaignOptions, data: CampaignData, held: HeldOut) -> Assessment:
    scored = held.table, "outcome", "score"
    roles: dict[str, Any] = held.roles | {"base_rate": options.base_rate}
    table = widen_intervals(gains(*scored, bins=options.bins, level=options.level, **roles), held.noise_share)
    metrics = response_metrics(held, "score", options)
    top = gains(*scored, bins=[0.2], weight=roles["weight"], base_rate=options.base_rate, customer=None)["capture"][0]
    auc, low = metrics.select("auc", "auc_low").row(0)
    finding = (
        f"The top 20% by score hold {top:.0%} of the rows where {data.training.outcome!r} is {event!r} "
        f"(AUC {auc:.3f}).{NO_BETTER_THAN_CHANCE if low is None or low <= 0.5 else ''}"
    )
    return Assessment(table, metrics, finding, lambda economics: assumed_revenue(*scored, economics, DEPTHS, **roles))


def response_metrics(held: HeldOut, score: str, options: CampaignOptions) -> pl.DataFrame:
    """The AUC is the mean over the folds. Each fold's model has its own level, so rows compare only within a fold."""
    metrics = evaluate(held.table, "outcome", score, level=options.level, base_rate=options.base_rate, **held.roles)
    folds = evaluate(held.table, "outcome", score, by="fold", weight=held.roles["weight"], customer=None)
    pooled, folds = metrics["auc"][0], folds.drop_nulls("auc")
    auc = float(np.average(folds["auc"], weights=folds["events"])) if folds.height else pooled
    reach = pl.max_horizontal(pooled - pl.col("auc_low"), pl.col("auc_high") - pooled) * auc_widening(held.noise_share)
    return metrics.with_columns(
        auc=auc, auc_low=(auc - reach).clip(0), auc_high=(auc + reach).clip(0, 1), gini=2 * auc - 1
    )
