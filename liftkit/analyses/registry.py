"""Every analysis. An entry here gives `lk.<function>`, a command, a kind of report section and a page."""

from dataclasses import replace
from operator import attrgetter

from liftkit.analyses import parameters as shared
from liftkit.analyses.base import Analysis
from liftkit.display import layouts
from liftkit.display.layouts import Layout
from liftkit.lazy import resolve
from liftkit.models.registry import FEATURE_OPTIONS, MODEL_KINDS, SOLVER_OPTIONS
from liftkit.parameters import BASE_RATE, BY, CATEGORICAL, LEVEL, OUTCOME, POSITIVE, WEIGHT, Parameter, Takes, choice

_SCORED = OUTCOME, shared.SCORE, shared.SCORING_MODEL, WEIGHT, POSITIVE
_ECONOMICS = shared.COST, shared.VALUE, shared.BUDGET, shared.POPULATION
_CAMPAIGN_TABLES = {"profit": layouts.PROFIT, "scores": layouts.PLAIN, "model.terms": layouts.TERMS}
_RANKING_ALERTS = "calibration", "lift_decay"

_CAMPAIGNS = (
    Analysis(
        "panel",
        "campaign.panel.panel:panel",
        "Turn a transaction log into a row for each customer and cut-off.",
        "lines.csv --customer customer_id --time date --cutoffs 2025-07-01 --lookback 6mo --horizon 3mo",
        (
            Parameter("customer", Takes.COLUMN, "The customer's id.", required=True),
            Parameter("time", Takes.COLUMN, "Each line's date or time.", required=True),
            Parameter("cutoffs", Takes.DATES, "The days on which to look, such as 2025-07-01.", required=True),
            Parameter("lookback", Takes.DURATIONS, "How far back features reach, such as 180d or 6mo.", required=True),
            Parameter("horizon", Takes.DURATION, "How far ahead the outcome reaches. Leave out for scoring."),
            Parameter("event", Takes.SQL, "Which lines count as the outcome, and get a history. Default: all."),
            Parameter("amount", Takes.SQL, "Each line's total: a column, or 'quantity * price'."),
            Parameter("basket", Takes.COLUMN, "The order's id. Without it, frequency counts days."),
            Parameter("category", Takes.COLUMN, "Adds each category's share of a customer's purchases."),
            shared.QUANTITY,
            choice("outcome", "Whether they bought in the horizon (the default), or what they spent.", "event amount"),
            choice("customers", "Those who bought in the lookback (the default), or the lapsed too.", "active all"),
            Parameter("attributes", Takes.TABLE, "A table with a row for each customer, whose columns are joined."),
            Parameter("log_start", Takes.DATE, "The log is complete from this day."),
            Parameter("log_end", Takes.DATE, "The log is complete up to this day's start."),
        ),
        Layout(key_columns=("cutoff", "outcome")),
        title="Customers at each cut-off",
        describe="analyses.describe.campaigns:describe_panel",
        rows="history",
    ),
    Analysis(
        "target",
        "campaign.targeting.target:target",
        "Fit a model, and show how well it picks customers that it has not seen.",
        "customers.csv --outcome responded --save-model model.json",
        (
            OUTCOME,
            choice("model", "The kind of model. Default: gam, or two_part for money.", " ".join(MODEL_KINDS)),
            *shared.EVERY_MODEL_OPTION,
            *shared.CROSS_VALIDATION,
            *_ECONOMICS,
            shared.INCREMENTALITY,
            shared.BINS,
        ),
        tables={"gains": layouts.GAINS, "metrics": layouts.METRICS, **_CAMPAIGN_TABLES},
        headline=attrgetter("headline"),
        title="Whom to contact",
        describe="analyses.describe.campaigns:describe_target",
        rows="outcome known",
        alerts=_RANKING_ALERTS,
    ),
    Analysis(
        "uplift_model",
        "campaign.targeting.uplift_model:uplift_model",
        "Fit a model of whom contact moves, from a randomised trial.",
        "campaign.csv --outcome bought --arm arm --control holdout --save-model model.json",
        (
            OUTCOME,
            *shared.TRIAL,
            shared.TREATMENT,
            choice("form", "One model with interactions (the default), or one for each arm.", "interaction two-model"),
            *FEATURE_OPTIONS,
            POSITIVE,
            *SOLVER_OPTIONS,
            *shared.CROSS_VALIDATION,
            *_ECONOMICS,
            shared.BINS,
        ),
        tables={"gains": layouts.QINI, "metrics": Layout(first_column="n", transpose=True), **_CAMPAIGN_TABLES},
        headline=attrgetter("headline"),
        title="Whom to contact",
        describe="analyses.describe.campaigns:describe_uplift_model",
        rows="outcome known",
    ),
    Analysis(
        "profit",
        "campaign.policy.profit:profit",
        "Show what contacting down to each depth would earn.",
        "scored.parquet --outcome responded --cost 0.6 --value 12 --incrementality 0.5",
        (
            *_SCORED,
            *(shared.COST.as_required, shared.VALUE.as_required, shared.INCREMENTALITY),
            *(shared.ARM, shared.CONTROL, shared.TREATMENT, shared.STRATA, shared.BUDGET, shared.POPULATION),
            replace(shared.BINS, help="A count, or depths such as 0.01,0.05,0.2. Default: 100."),
            *(shared.CUSTOMER, BASE_RATE, LEVEL),
        ),
        layouts.PROFIT,
        headline=lambda table: resolve("campaign.targeting.results:profit_sentence")(table),
        title="Profit by depth",
        describe="analyses.describe.campaigns:describe_profit",
        rows="outcome known",
    ),
    Analysis(
        "select",
        "campaign.policy.select:select",
        "Make a contact list, with its control group in a file of its own.",
        "prospects.csv --model model.json --id customer_id --fraction 0.2 --salt spring -o mail.csv",
        (
            Parameter("id", Takes.COLUMN, "The customer's id. Default: a column named like one, or else row numbers."),
            Parameter(
                "salt", Takes.TEXT, "This campaign's name. With the id, it decides who is held out.", required=True
            ),
            shared.SCORE,
            Parameter(
                "model", Takes.MODEL, "Score with this saved model. With its cost and value, list those who pay."
            ),
            Parameter("n", Takes.WHOLE_NUMBER, "How many to list, both arms together."),
            Parameter("fraction", Takes.NUMBER, "The share to list, such as 0.2."),
            Parameter("min_score", Takes.NUMBER, "The lowest score to list."),
            shared.BUDGET,
            shared.COST,
            Parameter("holdout", Takes.NUMBER, "The share kept as a control group. Default: 0.1."),
            Parameter("exclude", Takes.TABLES_OR_COLUMNS, "A file of ids not to contact, or a yes/no column."),
            Parameter("keep", Takes.COLUMNS, "What to copy into the list, such as an address. With no id: everything."),
        ),
        title="The contact list",
        describe="analyses.describe.campaigns:describe_selection",
    ),
    Analysis(
        "uplift",
        "campaign.experiment.uplift:uplift",
        "Show what a campaign changed, against its control group.",
        "campaign.csv --outcome spend --arm arm --control holdout --by channel",
        (
            *(shared.TRIAL_OUTCOME, *shared.TRIAL, BY, shared.STRATA),
            Parameter("pre", Takes.COLUMNS, "What was known before: checks balance and narrows intervals."),
            Parameter("cost", Takes.COST_BY_ARM, "What one contact costs, or for each arm: mail=0.6,email=0.01."),
            Parameter("value", Takes.NUMBER, "What one event is worth, or the margin on money."),
            Parameter("score", Takes.COLUMN, "Show uplift by depth of this score: the Qini table."),
            *(shared.SCORING_MODEL, shared.BINS, shared.CUSTOMER, WEIGHT, POSITIVE, LEVEL),
            choice("missing", "A blank outcome is nothing spent (the default), or not recorded.", "zero drop"),
        ),
        layouts.UPLIFT,
        title="What the campaign did",
        describe="analyses.describe.trials:describe_uplift",
        rows="outcome known",
    ),
    Analysis(
        "uplift_gains",
        "campaign.experiment.qini:uplift_gains",
        "Show what contact added by depth of file: the Qini table.",
        "scored.parquet --outcome bought --arm arm --control holdout --score score",
        (
            *(shared.TRIAL_OUTCOME, *shared.TRIAL, shared.TREATMENT, shared.SCORE, shared.SCORING_MODEL),
            *(shared.STRATA, shared.BINS, shared.CUSTOMER, WEIGHT, POSITIVE, LEVEL),
        ),
        layouts.QINI,
        title="What the campaign did",
        describe="analyses.describe.trials:describe_uplift_gains",
        rows="outcome known",
    ),
    Analysis(
        "sample_size",
        "campaign.experiment.sample_size:sample_size",
        "Find the customers needed to see an effect, or the effect that they can show.",
        "--base-rate 0.05 --uplift 0.01",
        (
            Parameter("base_rate", Takes.NUMBER, "The share who respond without contact.", required=True),
            Parameter("uplift", Takes.NUMBER, "What contact adds: 0.01 takes 5% to 6%."),
            Parameter("n", Takes.WHOLE_NUMBER, "Customers in both arms together."),
            Parameter(
                "holdout", Takes.NUMBER, "The control's share. Default: 0.1, or the least for this n and uplift."
            ),
            Parameter("power", Takes.NUMBER, "The chance of seeing a real effect. Default: 0.8."),
            LEVEL,
        ),
        layouts.SAMPLE_SIZE,
        title="How large a trial must be",
        describe="analyses.describe.trials:describe_sample_size",
        rows=None,
        run="analyses.run:call_sample_size",
    ),
)

_MODELS = (
    *(
        Analysis(
            kind.name,
            kind.fit,
            "Fit a model and show its terms.",
            "customers.csv --outcome responded -o model.json",
            (replace(OUTCOME, help="What to predict."), *kind.options),
            tables={"terms": layouts.TERMS},
            headline=lambda model: f"{model.title}: {model.summary}",
            title="The model",
            describe="analyses.describe.models:describe_model",
            rows="outcome known",
            command="fit",
        )
        for kind in MODEL_KINDS.values()
    ),
    Analysis(
        "score",
        "models.base:Model.predict_to",
        "Add each row's probability to a file's columns.\n\n"
        "A model of several classes adds a column for each, and the likeliest as score_class.",
        "prospects.csv --model model.json -o scored.parquet",
        (
            Parameter("model", Takes.MODEL, "A saved model.", required=True),
            Parameter("name", Takes.TEXT, "The new column, or a prefix for classes.", default="score", key="column"),
            Parameter("explain", Takes.WHOLE_NUMBER, "Also add this many of each row's top reasons.", default=0),
        ),
        alerts=("drift",),
        run="",
    ),
)

_METRICS = (
    Analysis(
        "gains",
        "metrics.gains:gains",
        "Show response rate and lift by depth of file.",
        "scored.parquet --outcome responded --score score",
        (
            *(*_SCORED, shared.BINS, BY, shared.CUSTOMER, BASE_RATE, LEVEL),
            replace(shared.VALUE, help="Spend, or what one event is worth."),
        ),
        layouts.GAINS,
        title="Gains and lift",
        describe="analyses.describe.scores:describe_gains",
        rows="outcome known",
        alerts=_RANKING_ALERTS,
    ),
    Analysis(
        "evaluate",
        "metrics.evaluate:evaluate",
        "Show a score's AUC, precision, recall and more.",
        "scored.parquet --outcome responded --threshold 0.2",
        (
            OUTCOME,
            Parameter("score", Takes.COLUMNS, "The scores to judge.", default="score"),
            Parameter("threshold", Takes.NUMBER, "Rows that score at least this are predicted events. Default: 0.5."),
            *(shared.SCORING_MODEL, WEIGHT, POSITIVE, BY, shared.CUSTOMER, BASE_RATE, LEVEL),
        ),
        layouts.METRICS,
        title="How good is the score?",
        describe="analyses.describe.scores:describe_metrics",
        rows="outcome known",
        alerts=_RANKING_ALERTS,
    ),
    Analysis(
        "compare",
        "metrics.compare:compare",
        "Test whether one score's AUC is above another's.",
        "scored.parquet --outcome responded --score score,old_score",
        (
            OUTCOME,
            Parameter("scores", Takes.COLUMNS, "Two or more scores.", required=True, flag="--score --scores"),
            *(WEIGHT, POSITIVE, BY, shared.CUSTOMER, LEVEL),
        ),
        layouts.COMPARISON,
        title="Which score ranks better?",
        describe="analyses.describe.scores:describe_comparison",
        rows="outcome known",
    ),
    Analysis(
        "curve",
        "metrics.curve:curve",
        "Give the ROC, precision-recall, gain and lift curves: a row a threshold.",
        "scored.parquet --outcome responded -o curve.csv",
        (*_SCORED, BY, BASE_RATE),
        layouts.CURVE,
        title="Curves",
        describe="analyses.describe.scores:describe_curve",
        rows="outcome known",
    ),
    Analysis(
        "best_threshold",
        "metrics.best_threshold:best_threshold",
        "Find the best threshold for a score.",
        "scored.parquet --outcome responded --rule cost --fp-cost 1 --fn-cost 12",
        (
            *(*_SCORED, BY, BASE_RATE),
            choice("rule", "What makes one best. Default: youden.", "youden f1 cost min_recall min_precision"),
            Parameter("at_least", Takes.NUMBER, "The recall or precision that a min_ rule must reach."),
            Parameter("fp_cost", Takes.NUMBER, "What flagging a non-event costs."),
            Parameter("fn_cost", Takes.NUMBER, "What missing an event costs."),
        ),
        layouts.THRESHOLD,
        title="Where to draw the line",
        describe="analyses.describe.scores:describe_threshold",
        rows="outcome known",
        command="threshold",
    ),
    Analysis(
        "confusion",
        "metrics.confusion:confusion",
        "Show which classes are mistaken for which.",
        "scored.parquet --actual tier --predicted score_class --show classes",
        (
            Parameter("actual", Takes.COLUMN, "The true class.", required=True),
            Parameter("predicted", Takes.COLUMN, "The predicted class.", default="score_class"),
            WEIGHT,
        ),
        tables={"matrix": layouts.PLAIN, "classes": layouts.CLASSES, "averages": layouts.AVERAGES},
        headline=lambda found: f"Accuracy {found.accuracy:.4f}",
        title="Which classes are mistaken for which",
        describe="analyses.describe.scores:describe_confusion",
        rows="outcome known",
    ),
    Analysis(
        "drift",
        "metrics.drift:drift",
        "Show how far each column of newer rows has moved from FILE.",
        "training.csv --current prospects.csv",
        (
            Parameter("current", Takes.MORE_ROWS, "The newer rows, read with the same options.", required=True),
            Parameter("columns", Takes.COLUMNS, "What to compare. Default: all but identifiers."),
            Parameter("bins", Takes.WHOLE_NUMBER, "For numbers: how many quantiles of the older rows. Default: 10."),
            CATEGORICAL,
            shared.CUSTOMER,
        ),
        layouts.DRIFT,
        title="Drift",
        describe="analyses.describe.scores:describe_drift",
        alerts=("drift",),
    ),
)


def _basket_query(name: str, help: str, example: str, layout: Layout, *own: Parameter, method: str = "") -> Analysis:
    """A method of `Baskets`, called on the baskets that the loading parameters describe."""
    return Analysis(
        name,
        f"association.baskets:Baskets.{method or name}",
        help,
        f"lines.csv {example} --basket order_id --item product",
        (*shared.BASKET_LOADING, *own),
        tables={"table": layout},
        headline=attrgetter("headline"),
        title="What sells together",
        describe=f"analyses.describe.baskets:describe_{name}",
        command="with" if name == "bought_with" else "",
        run="analyses.basket_queries:run_query",
    )


_BASKETS = (
    _basket_query(
        "rules",
        "Find association rules: baskets with these hold that.\n\n"
        "With no threshold, shows the best 100 rules that are significant and that no shorter rule explains.",
        "--min-support 0.01",
        layouts.RULES,
        *(*shared.RULE_SEARCH, shared.MAX_LEN, LEVEL),
        Parameter("redundant", Takes.FLAG, "Keep rules that a shorter rule already explains."),
        Parameter("max_consequent", Takes.WHOLE_NUMBER, "The most items in a consequent. Default: 1."),
    ),
    _basket_query(
        "pairs",
        "Show the lift of every two items bought together.\n\nWith no threshold and no --top, a pair needs 5 baskets.",
        "--min-count 20",
        layouts.RULES,
        *(*shared.RULE_SEARCH, LEVEL),
    ),
    _basket_query(
        "bought_with",
        "Show what sells with one product: its 20 best companions.\n\n"
        "The best have the largest excess: baskets beyond those expected by chance.",
        '"whole milk"',
        layouts.RULES,
        *(replace(shared.PRODUCT, required=True, flag="ITEM"), shared.TOP, shared.MIN_COUNT, shared.MEASURES, LEVEL),
        Parameter("sort", Takes.TEXT, "The measure to sort by. Default: excess."),
    ),
    _basket_query(
        "substitutes",
        "Show the 20 pairs that most surely sell together less than by chance.",
        "--product Cola",
        layouts.SUBSTITUTES,
        *(shared.PRODUCT, shared.TOP, shared.MAX_Q, shared.MEASURES, LEVEL),
    ),
    _basket_query(
        "lift",
        "Measure one rule, however rare it is.",
        "--antecedent Gin --consequent Lime",
        layouts.RULES,
        *(shared.ANTECEDENT.as_required, shared.CONSEQUENT.as_required, shared.MEASURES, LEVEL),
    ),
    _basket_query(
        "itemsets",
        "Find the sets of items that are often bought together.",
        "--min-support 0.01",
        layouts.ITEMSETS,
        *(shared.MIN_SUPPORT, shared.MIN_COUNT, shared.MAX_LEN, shared.RESULT_LIMIT),
        replace(choice("kind", "Which sets to give. Default: frequent.", "frequent closed maximal"), key="itemsets"),
    ),
    _basket_query(
        "recommend",
        "Choose five offers for each cart, from what sells together in FILE.",
        "--carts carts.csv --cart-basket cart --cart-item product",
        layouts.OFFERS,
        Parameter("carts", Takes.TABLE, "The carts to make offers for.", required=True),
        Parameter("cart_basket", Takes.TEXT, "The column that identifies a cart.", argument="basket"),
        Parameter("cart_item", Takes.TEXT, "The column of the carts' products.", argument="item"),
        *(shared.TOP, shared.MIN_COUNT, shared.MAX_Q, LEVEL),
    ),
    _basket_query(
        "recount",
        "Count rules that were found elsewhere on these baskets, to see whether they hold.",
        "--rules november.parquet",
        layouts.RULES,
        Parameter("rules", Takes.TABLE, "A table with the columns antecedent and consequent.", required=True),
        *(shared.MEASURES, LEVEL),
        method="score",
    ),
    _basket_query(
        "changes",
        "Show which rules grew stronger or weaker since an earlier period.",
        "--earlier november.csv",
        layouts.CHANGES,
        Parameter("earlier", Takes.MORE_ROWS, "The earlier period's lines, read with the same options.", required=True),
        *(shared.MIN_SUPPORT, shared.MIN_COUNT, shared.MAX_LEN, shared.MAX_Q),
    ),
)

ANALYSES = {analysis.name: analysis for analysis in (*_CAMPAIGNS, *_MODELS, *_METRICS, *_BASKETS)}
