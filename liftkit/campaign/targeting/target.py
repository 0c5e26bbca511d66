"""`target`: fit a model of response or of money, and report its gains, metrics and profit on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from liftkit.campaign.targeting.amounts import earned_amounts, is_amount, is_known_for_everyone
from liftkit.campaign.targeting.assess_response import assess_response
from liftkit.campaign.targeting.assess_value import assess_value
from liftkit.campaign.targeting.campaign_data import (
    CampaignOptions,
    CampaignTable,
    economics_of,
    load_campaign_table,
    read_campaign_data,
    two_parts,
)
from liftkit.campaign.targeting.cross_validation import Task, cross_validate
from liftkit.campaign.targeting.model_choice import ModelChoice, choose_model
from liftkit.campaign.targeting.results import Campaign
from liftkit.columns.names import Names, as_names
from liftkit.columns.outcomes import binary_outcome, find_classes
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.messages import Option
from liftkit.models.features.formula import parse, plain
from liftkit.models.learner import BinaryLearner
from liftkit.models.read_training import FeatureOptions, feature_columns
from liftkit.models.registry import DEFAULT_KIND
from liftkit.models.training_data import TrainingData
from liftkit.notes import note
from liftkit.phrases import listed


def target(
    data: Data,
    outcome: str,
    features: Names | None = None,
    *,
    id: str | None = None,
    folds: int = 5,
    time: str | None = None,
    model: Any = None,
    cost: float | None = None,
    value: float | str | None = None,
    incrementality: float | None = None,
    budget: float | None = None,
    population: float | None = None,
    exclude: Names = (),
    categorical: Names = (),
    positive: object = None,
    weight: str | None = None,
    missing: str = "keep",
    base_rate: float | None = None,
    bins: int | Sequence[float] = 10,
    level: float = 0.95,
    seed: int = 0,
    **options: Any,
) -> Campaign:
    """Who should be contacted, and how well will that work? Fits a model and judges it on rows it did not see.

    A yes/no outcome is ranked by its probability, from `gam`. An amount such as spend is ranked by its expected value,
    from `two_part`, and `value` is then the margin. A yes/no outcome with a `value` column is ranked by its probability
    times that value. `model` names another kind, such as "logistic", or is a scikit-learn classifier. `options` go to
    that kind, and with no `model` they choose it: `l2` means "logistic", and `kernel` means "svm".

    Folds keep the rows of one `id` together. With `time`, or on a panel, later rows are judged by models of earlier
    ones. `cost`, `value` and `incrementality` add `profit`, for a campaign that ranks `population` customers. A column
    that looks like a leak is left out, unless `features` names it. The `notes` say which.

        campaign = lk.target(customers, "responded", id="customer_id", cost=0.6, value=12, incrementality=0.5)
        campaign.gains
        campaign.select(prospects, salt="2025-spring")
    """
    economics = economics_of(cost, value, incrementality, budget, population, has_control=False)
    chosen = FeatureOptions(features, exclude, categorical, weight, missing)
    shared = CampaignOptions(chosen, economics, id, time, folds, bins, level, seed, base_rate, value)
    choice = choose_model(model, options, positive, shared)
    source = load_campaign_table(data, outcome, shared, value_may_be_feature=True)
    if economics is None and value is not None and not isinstance(value, str):
        text = "A number as " + Option("value") + " changes no ranking. For a profit, add " + Option("cost", ...)
        source.notes.append(note("value_without_cost", text, " and ", Option("incrementality", ...), "."))
    if _has_amount_outcome(source, choice):
        return _target_amount(source, choice.of_kind("two_part"), shared)
    formulas = [parse(text, source.table) for text in as_names(features)]
    if not (choice.is_named or choice.options) and any(each != plain(each.columns[0]) for each in formulas):
        choice = choice.of_kind(DEFAULT_KIND)
    if isinstance(value, str) and choice.name in ("gam", "two_part"):
        return _target_value(source, source.table.resolve(value), choice.of_kind("two_part"), shared)
    return _target_response(source, choice, shared)


def _has_amount_outcome(source: CampaignTable, choice: ModelChoice) -> bool:
    if choice.name == "two_part":
        return choice.shared.value_column is None or is_amount(source.column(source.outcome), source.table.parsing)
    may_be_amount = choice.positive is None and (choice.name == "gam" or not choice.is_named)
    may_be_amount &= choice.kind is not None and choice.kind.is_binary
    return may_be_amount and is_amount(source.column(source.outcome), source.table.parsing)


def _target_response(source: CampaignTable, choice: ModelChoice, options: CampaignOptions) -> Campaign:
    if (value := options.value_column) is not None:
        _refuse_as_feature(source, source.table.resolve(value), options.features)
        text = f"This model ranks by probability alone. To rank by {value!r} too, use " + Option("model", "gam") + "."
        source.notes.append(note("value_not_ranked", text, columns=[value]))
    learner, is_binary = choice.learner(), choice.kind is None or choice.kind.is_binary
    data = read_campaign_data(source, learner.read_classes, options.features)
    data = data.allowing_for_repeats() if choice.name == "gam" else data
    classes, event = data.training.classes, 1 if is_binary else _event_class(data.training, choice.positive)
    assess = partial(assess_response, classes.names[event], options)
    task = Task(classes.codes == event, classes, learner.fit, assess, {}, None if is_binary else event)
    return cross_validate(data, task, options)


def _target_amount(source: CampaignTable, choice: ModelChoice, options: CampaignOptions) -> Campaign:
    """The outcome is money."""
    if options.value_column is not None:
        fault = f"The outcome {source.outcome!r} is already an amount, so " + Option("value") + " is its margin, as in "
        raise DataError(fault, Option("value", 0.3), ". For a margin that varies, multiply it into the outcome.")
    if choice.positive is not None:
        raise DataError("An amount has no classes. Leave out ", Option("positive"), ".")
    learner, data = choice.learner(), read_campaign_data(source, None, options.features).allowing_for_repeats()
    training = data.training
    assess = partial(assess_value, training.outcome, options)
    task = Task(training.classes.codes == 1, training.classes, learner.fit, assess, {}, shown_outcome=training.amounts)
    return cross_validate(data, task, options)


def _target_value(source: CampaignTable, value: str, choice: ModelChoice, options: CampaignOptions) -> Campaign:
    """The outcome is yes or no, and the column `value` says what a yes is worth."""
    chosen, parsing, column = options.features, source.table.parsing, source.column(value)
    events = binary_outcome(source.column(source.outcome), choice.positive).events
    amounts = earned_amounts(column, parsing, events, source.notes)
    is_excluded = value in map(source.table.resolve, as_names(chosen.exclude))
    if not is_excluded and is_known_for_everyone(column, parsing, events):
        # As a feature, it is checked for a leak, and the chance can depend on it. The learner then multiplies by it.
        source = replace(source, left_out=[name for name in source.left_out if name != value])
        chosen = chosen if chosen.features is None else replace(chosen, features=[*as_names(chosen.features), value])
    else:
        _refuse_as_feature(source, value, chosen)
    data = read_campaign_data(
        source, BinaryLearner(positive=choice.positive).read_classes, chosen
    ).allowing_for_repeats()
    data, learner = replace(data, training=replace(data.training, amounts=amounts)), choice.learner()
    task = Task(
        events, data.training.classes, replace(learner, value=value).fit, partial(assess_value, value, options), {}
    )
    return cross_validate(data, task, options)


def _refuse_as_feature(source: CampaignTable, value: str, chosen: FeatureOptions) -> None:
    if chosen.features is not None and value in feature_columns(source.table, chosen.features):
        raise two_parts(value)


def _event_class(training: TrainingData, positive: object) -> int:
    """The class to target, for a model of several classes. As everywhere, `positive` defaults to true."""
    names = training.classes.names
    place = find_classes([True if positive is None else positive], names)[0]
    if place is None:
        fault = f"{training.outcome!r} holds {listed(names)}. Name the class to target, as in "
        raise DataError(fault, Option("positive", names[-1]), ".", columns=[training.outcome])
    return place
