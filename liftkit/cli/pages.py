"""What each command shows for `-o page.html`. Only a page imports this, since it loads the charts."""

from liftkit.data.sources.opening import open_table
from liftkit.report.describing import baskets, campaigns, scores
from liftkit.report.describing.calls import judged, ranked, trial

__all__ = ["baskets", "campaigns", "judged", "open_table", "ranked", "scores", "trial"]
