"""Result tables as Altair charts, in one theme. They show in a notebook, and `save` writes SVG, PNG or HTML."""

from liftkit.plot.base import save
from liftkit.plot.baskets import bought_with, changes, network, pairs, rules
from liftkit.plot.campaigns import profit, qini, uplift
from liftkit.plot.models import confusion, drift, odds_ratios
from liftkit.plot.scores import calibration, gains, lift, precision_recall, roc, scores

__all__ = [
    "bought_with",
    "calibration",
    "changes",
    "confusion",
    "drift",
    "gains",
    "lift",
    "network",
    "odds_ratios",
    "pairs",
    "precision_recall",
    "profit",
    "qini",
    "roc",
    "rules",
    "save",
    "scores",
    "uplift",
]
