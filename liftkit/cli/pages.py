"""What each command shows for `-o page.html`. Only a page imports this, since it loads the charts."""

from liftkit.analyses import baskets, campaigns, scores
from liftkit.analyses.calls import judged, ranked, trial
from liftkit.io.source import open_table

__all__ = ["baskets", "campaigns", "judged", "open_table", "ranked", "scores", "trial"]
