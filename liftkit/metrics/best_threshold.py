"""`best_threshold`: the score cut-off that is best by Youden's index, F1, cost, or a minimum recall or precision."""

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats, offsets_of
from liftkit.engine.partitions import only_part
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.messages import Option
from liftkit.metrics.binary_counts import BinaryCounts
from liftkit.metrics.inputs import Column, Roles, read_scored
from liftkit.metrics.ranking import kernels
from liftkit.metrics.ranking.sort import EVENTS, OTHERS, rank
from liftkit.notes import note, warn
from liftkit.phrases import counted
from liftkit.validation import check_amount, check_choice, is_number

_ROUNDING = 1e-12


def best_threshold(
    data: Data = None,
    outcome: Column = None,
    score: Column = None,
    *,
    rule: str = "youden",
    at_least: float | None = None,
    fp_cost: float | None = None,
    fn_cost: float | None = None,
    by: Column = None,
    weight: Column = None,
    positive: object = None,
    base_rate: float | None = None,
) -> pl.DataFrame:
    """Which threshold is best by a rule? Gives one row per group. An event is predicted where `score >= threshold`.

    Rules: "youden" (most recall plus specificity); "f1"; "cost" (least, given `fp_cost` and `fn_cost`); "min_recall"
    (most precision with recall `at_least`); "min_precision" (most recall with precision `at_least`).

    Columns: `rule`, `threshold`, `depth`, `tp`, `fp`, `fn`, `tn`, `accuracy`, `precision`, `recall`, `specificity`,
    `f1`, `mcc`, `youden`, and `cost` for that rule.

        lk.best_threshold(scored, "bought", "score", rule="cost", fp_cost=1, fn_cost=12)
    """
    _check_rule(rule, at_least, fp_cost, fn_cost)
    scored = read_scored(data, Roles(outcome, score, by, weight), positive, base_rate)
    ranking = rank(only_part(scored.parts()))
    sizes, thresholds, others, events = kernels.steps(*ranking.arrays)
    starts = offsets_of(sizes)[:-1]
    if rule == "cost":  # flagging nobody may cost least
        thresholds = np.insert(thresholds, starts, np.inf)
        others, events = np.insert(others, starts, 0), np.insert(events, starts, 0)
        starts, sizes = starts + np.arange(len(starts)), sizes + 1
    weights = ranking.class_weights
    all_others, all_events = (ranking.seen * weights).T

    def each_step(by_group: Floats) -> Floats:
        return np.repeat(by_group, sizes) if len(sizes) > 1 else by_group

    tp, fp = events * weights[EVENTS], others * weights[OTHERS]
    every = BinaryCounts(tp, fp, each_step(all_events), each_step(all_others))
    merit = np.nan_to_num(_merit(every, rule, at_least or 0, fp_cost or 0, fn_cost or 0), nan=-np.inf, neginf=-np.inf)
    best = np.maximum.reduceat(merit, starts)
    near_best = np.flatnonzero(merit >= each_step(best - _ROUNDING * np.abs(best)))
    chosen = near_best[np.searchsorted(near_best, starts)]  # the highest of equally good thresholds

    is_met, notes = np.isfinite(best), list(scored.notes)
    if not scored.groups and not is_met[0]:
        most = every.precision().max()
        text = f"No threshold reaches a precision of {at_least:g}; the most is {most:.4g}. Ask for less."
        raise DataError(text, code="rule_not_met")
    if not is_met.all():
        unmet = counted(np.count_nonzero(~is_met), "group")
        notes.append(note("rule_not_met", f"No threshold meets the rule in {unmet}; those are null."))
    found = BinaryCounts(every.tp[chosen], every.fp[chosen], all_events, all_others)
    columns = {
        "threshold": thresholds[chosen],
        "depth": found.flagged / (all_events + all_others),
        **found.counts(scored.counts_are_whole),
        **found.measures(),
        "youden": found.recall() + found.specificity() - 1,
        **({"cost": found.fp * (fp_cost or 0) + found.fn * (fn_cost or 0)} if rule == "cost" else {}),
    }
    warn(notes)
    table = scored.table({"rule": [rule] * len(chosen), **columns}, np.arange(len(chosen)))
    return table.with_columns(pl.when(pl.Series(is_met)).then(pl.col(name)) for name in columns)


def _check_rule(rule: str, at_least: float | None, fp_cost: float | None, fn_cost: float | None) -> None:
    check_choice("rule", rule, ("youden", "f1", "cost", "min_recall", "min_precision"))
    if rule.startswith("min_"):
        if at_least is None or not is_number(at_least) or not 0 < at_least <= 1:
            meaning = f"the lowest {rule[4:]} to accept, such as 0.8"
            raise DataError("This rule needs ", Option("at_least"), f", {meaning}; got {at_least!r}.")
    elif at_least is not None:
        rules = "'min_recall' and 'min_precision'"
        raise DataError(Option("at_least"), f" is for the rules {rules}, and the rule is {rule!r}.")
    if rule == "cost":
        check_amount("fp_cost", fp_cost, "what flagging a non-event costs")
        check_amount("fn_cost", fn_cost, "what missing an event costs")
    elif (fp_cost, fn_cost) != (None, None):
        costs = Option("fp_cost") + " and " + Option("fn_cost")
        raise DataError(costs, f" are for the rule 'cost', and the rule is {rule!r}.")


def _merit(every: BinaryCounts, rule: str, at_least: float, fp_cost: float, fn_cost: float) -> Floats:
    if rule == "youden":
        return every.recall() + every.specificity()
    if rule == "f1":
        return np.where(every.events > 0, every.f1(), np.nan)
    if rule == "cost":
        return -(every.fp * fp_cost + every.fn * fn_cost)
    held, sought = (every.recall(), every.precision())[:: 1 if rule == "min_recall" else -1]
    return np.where(held >= at_least - _ROUNDING, sought, np.nan)
