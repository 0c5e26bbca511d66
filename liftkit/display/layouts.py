"""Which columns of each result table to show, on a page, in a narrow terminal and in a `repr`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    title: str = ""
    first_column: str | None = None  # the user's `by` columns stand before it. With None, every column is the user's
    key_columns: tuple[str, ...] = ()  # a page shows these, and a narrow terminal gives them up last
    transpose: bool = False  # whether a terminal shows each column as a row, which suits a few wide rows

    def user_columns(self, columns: list[str]) -> list[str]:
        """The columns that came from the user's table, whose names and values we show as they are."""
        return columns[: columns.index(self.first_column)] if self.first_column in columns else columns

    def shown(self, columns: list[str]) -> list[str]:
        """Of a table's columns, the user's own and then the key ones."""
        return list(dict.fromkeys([*self.user_columns(columns), *filter(columns.__contains__, self.key_columns)]))


def _layout(title: str, first_column: str, key_columns: str, *, transpose: bool = False) -> Layout:
    return Layout(title, first_column, tuple(key_columns.split()), transpose)


PLAIN = Layout()
GAINS = _layout("Response by depth", "bin", "depth n events rate lift cum_lift capture value value_capture")
VALUE_GAINS = _layout("Value by depth", "bin", "depth n rate mean_score mean_value value_lift value value_capture")
VALUE_METRICS = _layout("Metrics", "score", "score n events auc value expected_value top_value_capture", transpose=True)
METRICS = _layout(
    "Metrics", "score", "score n events auc brier calibration_slope threshold precision recall", transpose=True
)
COMPARISON = _layout(
    "Each pair of scores", "first", "first second auc_first auc_second auc_difference p_adjusted", transpose=True
)
CURVE = _layout("Every threshold", "threshold", "threshold depth precision recall fpr cum_lift")
THRESHOLD = _layout("The best threshold", "rule", "threshold depth precision recall specificity f1", transpose=True)
CLASSES = _layout("Each class against the rest", "class", "class n predicted precision recall specificity f1")
AVERAGES = _layout("Averages over the classes", "average", "average precision recall specificity f1")
DRIFT = _layout("Drift", "column", "column psi p_value null_rate_reference null_rate_current unseen_rate")
TERMS = _layout("Terms", "term", "term estimate odds_ratio against p_value")
IMPORTANCE = _layout("What drives the score", "feature", "feature importance")
SHAPES = _layout("Each feature's effect", "feature", "feature value effect n")
MODEL_TERMS = _layout(
    "Terms", "term", "term estimate std_error odds_ratio odds_ratio_low odds_ratio_high p_value"
)  # in a repr
PROFIT = _layout("Profit by depth", "depth", "depth score_min n cost revenue profit roi")
QINI = _layout("Uplift by depth", "bin", "depth n mean mean_control uplift cum_incremental")
UPLIFT = _layout(
    "Each arm against the control",
    "arm",
    "arm n mean mean_control uplift incremental p_adjusted profit",
    transpose=True,
)
SAMPLE_SIZE = _layout("The trial", "base_rate", "base_rate uplift n n_contact n_holdout power", transpose=True)
RULES = _layout("Rules", "antecedent", "antecedent consequent count confidence adjusted_lift q_value lift customers")
SUBSTITUTES = _layout(
    "Bought together less than by chance",
    "antecedent",
    "antecedent consequent count expected_count adjusted_lift q_value",
)
CHANGES = _layout(
    "Changes, surest first",
    "antecedent",
    "antecedent consequent count count_earlier adjusted_lift adjusted_lift_earlier q_value",
)
ITEMSETS = _layout("Sets of items", "items", "items count support")
OFFERS = _layout("Offers", "cart", "cart rank item because confidence adjusted_lift")

_HEADINGS = {
    "n": "Customers",
    "n_contact": "Contacted",
    "n_holdout": "Held out",
    "n_control": "Control",
    "events": "Responders",
    "rate": "Response",
    "cum_lift": "Cumulative lift",
    "capture": "Responders so far",
    "value_capture": "Value so far",
    "top_value_capture": "Value in the top 20%",
    "score_min": "Lowest score",
    "antecedent": "Baskets with",
    "consequent": "Also hold",
    "count": "Baskets",
    "count_earlier": "Baskets before",
    "adjusted_lift_earlier": "Before",
    "mean": "Treated",
    "mean_control": "Control",
    "cum_incremental": "Added so far",
    "incremental": "Added",
    "p_value": "p",
    "p_adjusted": "p, corrected",
    "q_value": "q",
    "auc": "AUC",
    "auc_first": "AUC of the first",
    "auc_second": "AUC of the second",
    "auc_difference": "Difference",
    "psi": "PSI",
    "roi": "Return",
    "null_rate_reference": "Null before",
    "null_rate_current": "Null now",
    "unseen_rate": "Unseen levels",
}


def heading(name: str) -> str:
    return _HEADINGS.get(name) or capitalised(name)


def capitalised(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")
