"""Altair charts of result tables, and `save`, which writes one to a file.

The imports below are the export list. Charts share one theme, and show themselves in a notebook.
"""

from typing import TYPE_CHECKING

from liftkit.plot.baskets import bought_with as bought_with
from liftkit.plot.baskets import changes as changes
from liftkit.plot.baskets import network as network
from liftkit.plot.baskets import pairs as pairs
from liftkit.plot.baskets import rules as rules
from liftkit.plot.campaigns import profit as profit
from liftkit.plot.campaigns import qini as qini
from liftkit.plot.campaigns import uplift as uplift
from liftkit.plot.export import save as save
from liftkit.plot.metrics import calibration as calibration
from liftkit.plot.metrics import confusion as confusion
from liftkit.plot.metrics import drift as drift
from liftkit.plot.metrics import gains as gains
from liftkit.plot.metrics import lift as lift
from liftkit.plot.metrics import precision_recall as precision_recall
from liftkit.plot.metrics import roc as roc
from liftkit.plot.metrics import scores as scores
from liftkit.plot.models import importance as importance
from liftkit.plot.models import odds_ratios as odds_ratios
from liftkit.plot.shape_panels import shapes as shapes
from liftkit.plot.value import value_calibration as value_calibration
from liftkit.plot.value import value_gains as value_gains

if not TYPE_CHECKING:  # type checkers cannot read a computed `__all__`
    __all__ = sorted(name for name, value in globals().items() if callable(value))
