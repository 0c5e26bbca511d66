"""How numbers are written: on a page, in a workbook, in a sentence, in a terminal and in a `repr`."""

import math
import re
from enum import Enum

import polars as pl

from liftkit.display.layouts import Layout
from liftkit.phrases import printable


class Style(Enum):
    """Each value is the style's number format in Excel."""

    SHARE = "0.0%"
    SMALL_SHARE = "0.00%"
    RATIO = "0.00"
    SCORE = "0.000"
    ESTIMATE = "0.0000"
    COUNT = "#,##0"
    P_VALUE = "[<0.001]0.0E+00;0.000"
    PLAIN = "General"


_BY_NAME = (
    (r".*p_value|q_value|p_adjusted", Style.P_VALUE),
    (r"support", Style.SMALL_SHARE),
    (r"importance", Style.SHARE),
    (
        r".*rate|null_rate_.*|.*capture|depth|confidence.*|precision|recall|specificity|accuracy|relative_uplift|roi|variance_reduction|fpr|holdout|power",
        Style.SHARE,
    ),
    (r"(.*_)?lift(_earlier)?|change|calibration_.*|imbalance|z", Style.RATIO),
    (r"estimate|std_error|odds_ratio", Style.ESTIMATE),
    (
        r"auc(_.*)?|gini|ks|brier|log_loss|f1|mcc|average_precision|psi|score_m..|mean_score|score|threshold",
        Style.SCORE,
    ),
    (
        r"(cum_)?(n|n_.*|events|incremental|random|value)|.*count(_earlier)?|[tf][pn]|cost|revenue|.*profit|excess|customers",
        Style.COUNT,
    ),
)


def styles_of(table: pl.DataFrame, layout: Layout, *, shares: bool = False) -> dict[str, Style]:
    """The style of each numeric column that liftkit made. Pass `shares` if a trial's means are rates."""
    styles, user_columns = {}, layout.user_columns(table.columns)
    for name in (name for name, kind in table.schema.items() if kind.is_numeric() and name not in user_columns):
        stem = re.sub(r"_(low|high)$", "", name)
        by_name = next((style for pattern, style in _BY_NAME if re.fullmatch(pattern, stem)), Style.PLAIN)
        is_rate = shares and re.fullmatch(r"mean(_control)?|(cum_)?uplift", stem)
        styles[name] = Style.SMALL_SHARE if is_rate else by_name
    return styles


def format_number(value: float | None, style: Style = Style.PLAIN) -> str:
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    if style is Style.P_VALUE:
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    plain = ",.0f" if value == round(value) or abs(value) >= 1000 else ".2f" if abs(value) >= 0.1 else ".2g"
    form = {
        Style.SHARE: ".1%",
        Style.SMALL_SHARE: ".2%",
        Style.RATIO: ",.2f",
        Style.SCORE: ",.3f",
        Style.COUNT: ",.0f",
        Style.ESTIMATE: ",.0f" if 1000 <= abs(value) < 1e12 else ".4g",
    }.get(style, plain)
    text = re.sub(r"^-(?=[0.%]*$)", "", format(float(value), form))  # what rounds to zero has no sign
    return text.replace("-", "\N{MINUS SIGN}", value < 0)


def text_columns(table: pl.DataFrame, layout: Layout) -> list[tuple[list[str], bool]]:
    """For a terminal or a `repr`: each column's cells from its name down, and whether they are numbers."""
    styles = styles_of(table, layout)

    def cell(value: object, style: Style) -> str:
        is_styled = isinstance(value, float) or (isinstance(value, int) and style is Style.COUNT)
        if not (isinstance(value, float | int) and is_styled and math.isfinite(value)):
            return "" if value is None else printable(str(value))
        return format_number(value, Style.ESTIMATE if style is Style.PLAIN else style).replace("\N{MINUS SIGN}", "-")

    return [
        (
            [printable(column.name), *(cell(value, styles.get(column.name, Style.PLAIN)) for value in column)],
            column.dtype.is_numeric(),
        )
        for column in table
    ]


def percent(share: float) -> str:
    """A share for a sentence: whole percents, except near 0% and 100%."""
    return f"{share:.0%}" if 0.095 <= abs(share) < 0.995 or share in (0, 1) else f"{share:.1%}"
