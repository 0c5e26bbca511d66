"""Parameters that several analyses share."""

from dataclasses import replace

from liftkit.limits import MAX_RESULTS
from liftkit.models.registry import MODEL_KINDS
from liftkit.parameters import BY, Parameter, Takes, choice

SCORE = Parameter("score", Takes.COLUMN, "The score; higher means likelier.", default="score")
SCORING_MODEL = Parameter("model", Takes.MODEL, "Score the rows with this saved model, in place of a score column.")
CUSTOMER = Parameter(
    "customer", Takes.OPTIONAL_COLUMN, "The customer's id, to allow for repeats. Default: found by name. none: ignore."
)
QUANTITY = Parameter(
    "quantity", Takes.OPTIONAL_COLUMN, "Zero or less marks a return. Default: quantity or qty. none: keep all lines."
)
BINS = Parameter("bins", Takes.BINS, "A count (100 for percentiles), or depths such as 0.01,0.05,0.2. Default: 10.")

ARM = Parameter("arm", Takes.COLUMN, "The arm of a randomised trial that each customer was in.")
CONTROL = Parameter("control", Takes.LABEL, "The arm that was not contacted.")
TREATMENT = Parameter("treatment", Takes.LABEL, "The one treated arm to use, if there are several.")
STRATA = Parameter("strata", Takes.COLUMNS, "The groups within which the arms were drawn, such as tiers.")
TRIAL = ARM.as_required, CONTROL.as_required
TRIAL_OUTCOME = Parameter("outcome", Takes.COLUMN, "Yes or no, or an amount such as spend.", required=True)

COST = Parameter("cost", Takes.NUMBER, "What one contact costs.")
VALUE = Parameter("value", Takes.NUMBER_OR_COLUMN, "What one event is worth, or the margin on an amount.")
BUDGET = Parameter("budget", Takes.NUMBER, "The most to spend on contacts.")
POPULATION = Parameter("population", Takes.NUMBER, "Customers in the campaign. Default: these rows.")
INCREMENTALITY = Parameter(
    "incrementality", Takes.NUMBER, "The share of responses that contact causes; 1 if nobody buys uncontacted."
)

CROSS_VALIDATION = (
    Parameter("id", Takes.COLUMN, "The customer's id. One customer's rows stay in one fold."),
    Parameter("folds", Takes.WHOLE_NUMBER, "How many folds, or later periods, to judge on. Default: 5."),
    Parameter("time", Takes.COLUMN, "Judge on later rows, not on random folds."),
)
EVERY_MODEL_OPTION = tuple(
    {each.name: replace(each, required=False) for kind in MODEL_KINDS.values() for each in kind.options}.values()
)

# The arguments of `lk.baskets`, and of `roll_up`. Every basket query starts with them.
BASKET_LOADING = (
    Parameter("basket", Takes.COLUMNS, "What identifies a basket."),
    Parameter("item", Takes.COLUMN, "The product."),
    BY,
    choice(
        "layout",
        "A row for each item bought (the default); a list column; a basket a line; or a true/false column an item.",
        "long lists lines onehot",
    ),
    Parameter("separator", Takes.TEXT, "What separates the items of a line, if not , ; | or a tab."),
    CUSTOMER,
    Parameter("time", Takes.COLUMN, "Each line's date or time, to tell apart orders that share a number."),
    QUANTITY,
    Parameter("amount", Takes.COLUMN, "Each line's total, for the revenue behind a rule."),
    Parameter("exclude", Takes.ITEMS, "An item to hide, such as postage."),
    Parameter("hierarchy", Takes.TABLE, "A table with the item column and each item's parents."),
    Parameter("to", Takes.TEXT, "The column of the hierarchy to roll items up to."),
)
PRODUCT = Parameter("product", Takes.LABEL, "The product to ask about.", argument="item")
MIN_SUPPORT = Parameter("min_support", Takes.NUMBER, "The least share of baskets; 0.01 is 1%.")
MIN_COUNT = Parameter("min_count", Takes.WHOLE_NUMBER, "The least number of baskets.")
TOP = Parameter("top", Takes.WHOLE_NUMBER, "Keep only this many, the best.")
MAX_Q = Parameter("max_q", Takes.NUMBER, "The share of false discoveries to allow, such as 0.05.")
MAX_LEN = Parameter("max_len", Takes.WHOLE_NUMBER, "The most items in a set, or on both sides of a rule.")
MEASURES = Parameter("measures", Takes.NAMES, "The measures to show, or plain, default or all.")
RESULT_LIMIT = Parameter(
    "max_results", Takes.WHOLE_NUMBER, f"Refuse a search with more results. Default: {MAX_RESULTS}."
)
ANTECEDENT = Parameter("antecedent", Takes.ITEMS, "An item on the left side.")
CONSEQUENT = Parameter("consequent", Takes.ITEMS, "An item on the right side.")
RULE_SEARCH = (
    MIN_SUPPORT,
    MIN_COUNT,
    TOP,
    Parameter("min_confidence", Takes.NUMBER, "The least share of the antecedent's baskets with the consequent."),
    Parameter("min_lift", Takes.NUMBER, "The least lift; 1 is independence."),
    MAX_Q,
    ANTECEDENT,
    CONSEQUENT,
    Parameter("sort", Takes.TEXT, "The measure to sort by. Default: lift; with no threshold, excess."),
    MEASURES,
    Parameter("sql", Takes.SQL, "Instead, run this duckdb query on the tables items and pairs."),
    RESULT_LIMIT,
)
