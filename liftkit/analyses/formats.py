"""How numbers and column names read, alike on the page, in the workbook and in sentences."""

import math
import re
from enum import Enum

import polars as pl


class Style(Enum):
    """The value is Excel's number format."""

    SHARE = "0.0%"
    SMALL_SHARE = "0.00%"
    RATIO = "0.00"
    SCORE = "0.000"
    COUNT = "#,##0"
    P_VALUE = "[<0.001]0.0E+00;0.000"
    PLAIN = "General"


_BY_NAME = (
    (r".*p_value|q_value|p_adjusted", Style.P_VALUE),
    (r"support", Style.SMALL_SHARE),
    (
        r".*rate|null_rate_.*|.*capture|depth|confidence.*|precision|recall|specificity|accuracy|relative_uplift|roi|variance_reduction",
        Style.SHARE,
    ),
    (r"(.*_)?lift(_earlier)?|odds_ratio|change|calibration_.*|imbalance|z", Style.RATIO),
    (r"auc|gini|ks|brier|log_loss|f1|mcc|average_precision|psi|score_m..|mean_score|score|threshold", Style.SCORE),
    (
        r"(cum_)?(n|n_control|events|incremental|random|value)|.*count(_earlier)?|[tf][pn]|cost|revenue|.*profit|excess|customers",
        Style.COUNT,
    ),
)
_HEADINGS = {
    "n": "Customers",
    "n_control": "Control",
    "events": "Responders",
    "rate": "Response",
    "cum_lift": "Cumulative lift",
    "capture": "Responders so far",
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
    "psi": "PSI",
    "roi": "Return",
    "null_rate_reference": "Null before",
    "null_rate_current": "Null now",
    "unseen_rate": "Unseen levels",
}


def styles_of(table: pl.DataFrame, *, shares: bool = False) -> dict[str, Style]:
    """For the numbers of one of liftkit's own tables. With `shares`, a trial's means are rates."""
    styles = {}
    for name in (name for name, kind in table.schema.items() if kind.is_numeric()):
        stem = re.sub(r"_(low|high)$", "", name)
        is_rate = shares and re.fullmatch(r"mean(_control)?|(cum_)?uplift", stem)
        styles[name] = (
            Style.SMALL_SHARE
            if is_rate
            else next((style for pattern, style in _BY_NAME if re.fullmatch(pattern, stem)), Style.PLAIN)
        )
    return styles


def heading(name: str) -> str:
    return _HEADINGS.get(name) or capitalised(name)


def capitalised(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def format_number(value: float | None, style: Style = Style.PLAIN) -> str:
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    if style is Style.P_VALUE:
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    forms = {
        Style.SHARE: ".1%",
        Style.SMALL_SHARE: ".2%",
        Style.RATIO: ",.2f",
        Style.SCORE: ",.3f",
        Style.COUNT: ",.0f",
    }
    plain = ",.0f" if value == round(value) or abs(value) >= 1000 else ".2f" if abs(value) >= 0.1 else ".2g"
    return re.sub(r"^-(?=[0.%]*$)", "", format(float(value), forms.get(style, plain))).replace(
        "-", "\N{MINUS SIGN}", value < 0
    )


def percent(share: float) -> str:
    """For sentences."""
    return f"{share:.0%}" if 0.095 <= abs(share) < 0.995 or share in (0, 1) else f"{share:.1%}"
