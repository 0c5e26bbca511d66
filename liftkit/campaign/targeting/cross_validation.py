"""The cross-validation under `target` and `uplift_model`: drop leaks, fit, score held-out rows, and find the profit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.panel.panel import OUTCOME_END
from liftkit.campaign.policy.profit import Economics, Revenue, profit_table
from liftkit.campaign.targeting.campaign_data import CampaignData, CampaignOptions, is_panel
from liftkit.campaign.targeting.leakage import drop_leaks
from liftkit.campaign.targeting.results import Campaign
from liftkit.campaign.targeting.splits import Split, random_folds, time_splits
from liftkit.columns.outcomes import Classes
from liftkit.engine import progress
from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.io.table import Table, frame_table
from liftkit.messages import Option
from liftkit.metrics.ranking.cuts import cut, group_sizes
from liftkit.metrics.ranking.sort import ScoreRows, rank
from liftkit.models.advice import Advice, Cutoff
from liftkit.models.base import Model
from liftkit.models.training_data import TrainingParts
from liftkit.models.two_part.results import TwoPartModel
from liftkit.notes import collected_notes, note
from liftkit.phrases import counted
from liftkit.stats.cv_intervals import noise_share

DEPTHS = np.arange(101.0)  # the rows of a campaign's profit table, in per cent
_COMPARED_ROWS = 2000  # every fold's model scores this many rows, to show how much the models disagree


@dataclass(frozen=True)
class HeldOut:
    """Scores from models that never saw the rows that they score."""

    scores: pl.DataFrame
    table: Table  # the scores with the events as outcome, and a column "customer" if any customer has several rows
    rows: Ints  # each score's row in the campaign's data
    noise_share: float
    note: str  # says how the rows were held out

    @property
    def roles(self) -> dict[str, Any]:
        return {name: name if name in self.table.columns else None for name in ("weight", "customer")}


@dataclass(frozen=True)
class Assessment:
    """What held-out scores show. `revenue` is called only if there is a cost and a value."""

    gains: pl.DataFrame
    metrics: pl.DataFrame
    finding: str
    revenue: Callable[[Economics], Revenue]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    """What differs between `target` and `uplift_model`."""

    events: Flags  # the rows that have the outcome wanted
    classes: Classes  # what the model is fitted to
    fit: Callable[[TrainingParts], Model]
    assess: Callable[[CampaignData, HeldOut], Assessment]
    columns: dict[str, pl.Series]  # more columns to put beside the scores
    event_class: int | None = None  # the class whose probability is the score, if the model gives several
    shown_outcome: Floats | None = None  # what `scores` gives as the outcome, if not the events


def cross_validate(data: CampaignData, task: Task, options: CampaignOptions) -> Campaign:
    """Fit a model to every row, and assess it by the scores that other models give to held-out rows."""
    are_named = options.features.features is not None
    training, found = drop_leaks(data.training, task.events, data.panel_features(), options.seed, keep=are_named)
    data, leaks = replace(data, training=replace(training, classes=task.classes)), found if are_named else []
    model, held = task.fit(TrainingParts.of(data.training)), _score_held_out(data, task, options)
    with collected_notes() as table_notes:
        assessment = task.assess(data, held)
    notes = [*found, *data.notes, *assessment.notes, held.note, *model.notes]
    profit, cutoff = None, None
    if economics := options.economics:
        size = economics.population or data.population()
        if economics.budget is not None and economics.population is None:
            text = f"The budget is spent on these {counted(size, 'customer')}. If they are a sample, pass "
            notes.append(note("budget_population", text, Option("population", ...), "."))
        economics = replace(economics, value="value" if options.value_column else economics.value, population=size)
        with collected_notes() as profit_notes:
            profit, best = profit_table(assessment.revenue(economics), economics, options.level, held.noise_share)
        notes += profit_notes
        if not model.may_memorise:
            profit = _with_final_scores(profit, model, data, task, options.base_rate)
        budget = None if economics.budget is None else float(economics.budget)
        cutoff = Cutoff(profit["depth"][best], profit["score_min"][max(best, 1)], float(economics.cost), budget)
    advice = Advice(None if task.event_class is None else task.classes.names[task.event_class], leaks, cutoff)
    model, notes = replace(model, advice=advice, notes=model.notes + leaks), list(dict.fromkeys(notes + table_notes))
    gains, metrics = assessment.gains, assessment.metrics
    return Campaign(model, held.scores, gains, metrics, profit, notes, assessment.finding, data.list_id)


def _score_held_out(data: CampaignData, task: Task, options: CampaignOptions) -> HeldOut:
    """Score each row that can be held out, in the table's order: by random folds, or by time if there is a time."""
    training, folds, place = data.training, options.folds, -1 if task.event_class is None else task.event_class
    rows: Ints = np.arange(training.size)
    times = None if data.time is None else data.times(data.time)
    customers = None if data.customer is None else data.column(data.customer)
    repeats, compared = customers is not None and customers.n_unique() < len(customers), None
    if times is None or (is_panel(data.table) and times.min() == times.max()):
        hashes, last = training.hashes(options.seed), min(_COMPARED_ROWS, training.size) - 1
        compared = training.take(np.argpartition(hashes, last)[: last + 1])
        drawn = random_folds(training, customers, folds, options.seed)
        training, rows = training.split_rows(drawn), drawn.rows
        splits = [Split(np.flatnonzero(drawn.folds != k), np.flatnonzero(drawn.folds == k)) for k in range(folds)]
        together = f", each {data.customer!r} in one" if repeats else ""
        how = note("out_of_sample", f"Results are out of sample: {folds} folds{together}.")
    else:
        ends = data.times(OUTCOME_END) if data.table.matches(OUTCOME_END) else None
        splits = time_splits(training, times, ends, folds)
        tested = f"the last {counted(sum(len(each.test) for each in splits), 'row')} by {data.time!r}"
        periods = f"in {counted(len(splits), 'period')}, each scored by a model of outcomes known before it"
        how = note("out_of_time", f"Results are out of time: {tested}, {periods}.", columns=[str(data.time)])

    scores, fold_of_row, by_model = np.full(training.size, np.nan), np.zeros(training.size, np.int64), []
    chances = {} if training.amounts is None else {"probability": scores.copy()}
    for fold, split in enumerate(splits, 1):
        model, test = task.fit(TrainingParts.of(training.take(split.train))), training.take(split.test)
        progress.begin(f"Scoring fold {fold} of {len(splits)}")
        fold_of_row[split.test] = fold
        if isinstance(model, TwoPartModel):
            chance, size = model.parts_typed(test.columns, test.size)
            scores[split.test], chances["probability"][split.test] = chance * size, chance
        else:
            scores[split.test] = model.score_typed(test.columns, test.size)[place]
        if compared is not None:
            by_model.append(model.score_typed(compared.columns, compared.size)[place])
    before = {"id": pl.Series(data.row_numbers) if data.id is None else data.column(data.id)}
    before |= {} if data.time is None else {"time": data.column(data.time)}
    after = task.columns | {"outcome": pl.Series(task.events.astype(np.int64))}
    after |= {} if options.value_column is None else {"value": data.column(options.value_column)}
    before, after = ({name: each[rows] for name, each in group.items()} for group in (before, after))
    weights = {} if training.weights is None else {"weight": training.weights}
    frame = pl.DataFrame({**before, "fold": fold_of_row, "score": scores, **chances, **after, **weights})
    frame = frame.with_columns(customer=customers[rows]) if repeats and customers is not None else frame
    frame = frame if fold_of_row.all() else frame.filter(pl.col("fold") > 0)
    table = frame_table(frame, "the held-out scores", data.table.parsing)
    share = noise_share(np.array(by_model)) if by_model else 0.0
    shown, rows = frame.drop("customer", strict=False), rows[fold_of_row > 0]
    shown = shown if task.shown_outcome is None else shown.with_columns(outcome=task.shown_outcome[rows])
    return HeldOut(shown, table, rows, share, how)


def _with_final_scores(
    profit: pl.DataFrame, model: Model, data: CampaignData, task: Task, base_rate: float | None
) -> pl.DataFrame:
    """Put `score_min` on the final model's scale, which a list is cut on. Each fold's model has a scale of its own."""
    latest, place = data.latest(), -1 if task.event_class is None else task.event_class
    scores, events = model.score_typed(latest.columns, latest.size)[place], latest.classes.codes == abs(place)
    ranking = rank(ScoreRows(scores, events, latest.weights, None, 1, base_rate if 0 < events.mean() < 1 else None))
    lowest = cut(ranking, group_sizes(ranking) * profit["depth"].to_numpy()).scores[0, 1:]
    return profit.with_columns(score_min=pl.Series([None, *lowest], dtype=pl.Float64))
