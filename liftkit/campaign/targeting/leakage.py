"""Leak detection: finding features that predict the outcome too well to have been known before the campaign."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from liftkit.columns.infer import NumberColumn, TypedColumn
from liftkit.columns.names import words_of
from liftkit.columns.outcomes import Classes
from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.engine.parallel import run_all
from liftkit.errors import DataError, LiftkitError
from liftkit.messages import Option
from liftkit.models.features.formula import plain
from liftkit.models.glm.fit import LogisticLearner
from liftkit.models.training_data import TrainingData, TrainingParts
from liftkit.notes import note
from liftkit.phrases import counted
from liftkit.stats.bin_edges import quantile_edges

_ROWS_A_CLASS = 20_000
_FEWEST_ROWS = 20
_NEARLY_ALL = 0.95
_BINS = 50
_SUSPECT_ALONE = 0.95  # AUC
_SUSPECT_BESIDE_OTHERS, _MARGIN, _ENOUGH_OTHERS, _ANY_SIGNAL = 0.75, 0.02, 4, 0.55
_BY_CHANCE = 1e-12
_ENOUGH_EVENTS = 0.04  # values that occur only with the event are a mere segment below this share of all events
_HISTORY = re.compile(
    r"\b(past|prev|previous|prior|earlier|before|pre|hist|history|historical?|lag|lifetime|since|recency|frequency"
    r"|tenure|rfm|ytd|ltm|last (\d+ ?[a-z]+|day|week|month|quarter|year))\d*\b"
)
_GRADUAL = 0.75  # bins above this event rate lead gradually up to the bins that hold only events


def drop_leaks(
    training: TrainingData, events: Flags, trusted: Collection[str], seed: int, *, keep: bool
) -> tuple[TrainingData, list[str]]:
    """Leave out the features that look like leaks, with a note for each. With `keep`, they stay and the notes warn."""
    notes: list[str] = []
    if training.amounts is not None and events.mean() > _NEARLY_ALL:  # too few rows are 0 to show a leak
        events = training.amounts > np.median(training.amounts)
    way_out = " If it is known before the campaign, name it in " + Option("features", ...) + "."
    while found := _find_leaks(training, events, training.hashes(seed), trusted):  # one leak may hide another
        reasons = {name: f"{name!r} looks like a leak: {reason}." for name, reason in found.items()}
        if keep:
            doubt = " If it is recorded during or after the campaign, the model will do worse than it shows."
            return training, [note("leak", text, doubt, columns=[name]) for name, text in reasons.items()]
        training = training.without(found)
        if not training.columns:
            fault = " ".join(reasons.values()) + " No other feature is left."
            raise DataError(fault, way_out, code="only_leaks", columns=found)
        for name, text in reasons.items():
            notes.append(note("leak_left_out", text, " It is left out.", way_out, columns=[name]))
    return training, notes


def _find_leaks(training: TrainingData, events: Flags, hashes: Ints, trusted: Collection[str]) -> dict[str, str]:
    """The name of each suspect feature, with the reason for suspecting it."""
    counts = np.bincount(events, minlength=2)
    if all(column.name in trusted for column in training.columns) or counts.min() < _FEWEST_ROWS:
        return {}
    rows = np.flatnonzero(hashes >> np.uint64(11) < np.minimum(_ROWS_A_CLASS / counts, 1).take(events) * 2.0**53)
    classes = Classes(events[rows].view(np.uint8), ["no", "yes"], [])
    sample = replace(training.take(rows), classes=classes, missing="keep", amounts=None)
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights
    cells = sample.classes.codes + 2 * (hashes[rows] & np.uint64(1)).astype(np.intp)
    bins = run_all(_bins, sample.columns)
    aucs, reasons = [_held_out_auc(_tables(codes, cells, weights)) for codes in bins], {}
    for column, codes, auc in zip(sample.columns, bins, aucs, strict=True):
        if column.name in trusted:
            continue
        sure = _rows_sure_of_the_event(column, _tables(codes, cells, None).sum(axis=1))
        if auc >= _SUSPECT_ALONE:
            reasons[column.name] = f"alone it has an AUC of {auc:.2f}"
        elif sure > _ENOUGH_EVENTS * sample.classes.codes.sum() and counts[1] < counts[0]:
            reasons[column.name] = f"some of its values occur only with the event (in at least {counted(sure, 'row')})"
        elif auc == max(aucs) >= _SUSPECT_BESIDE_OTHERS and len(aucs) > _ENOUGH_OTHERS and not _is_history(column.name):
            others = _auc_without(sample, column, cells, weights)
            if _ANY_SIGNAL < others < auc - _MARGIN:  # if the others are noise, any real feature beats them
                better = f"alone it predicts better (AUC {auc:.2f})"
                reasons[column.name] = f"{better} than all other features together ({others:.2f})"
    return reasons


def _is_history(name: str) -> bool:
    """A customer's past behaviour is often the best predictor by far. Only its name tells it from a leak."""
    return bool(_HISTORY.search(" ".join(words_of(name))))


def _rows_sure_of_the_event(column: TypedColumn, by_bin: Floats) -> float:
    others, events = by_bin.T
    is_sure = (others == 0) & (events * np.log(events.sum() / by_bin.sum()) < np.log(_BY_CHANCE))
    # One bin may straddle a sudden step. Two or more bins that are nearly all events show a gradual rise.
    is_slope = np.count_nonzero((others > 0) & (events > _GRADUAL * (events + others))) > 1
    return 0 if is_slope and isinstance(column, NumberColumn) else float(events[is_sure].sum())


def _bins(column: TypedColumn) -> Ints:
    if not isinstance(column, NumberColumn):
        return column.labels.codes.astype(np.intp) + 1
    values = column.values.astype(np.float64, copy=False)
    return np.searchsorted(quantile_edges(np.sort(values), _BINS), values, "right")


def _tables(codes: Ints, cells: Ints, weights: Floats | None) -> Floats:
    """The weight of the rows, by bin, half of the sample, and class."""
    return np.bincount(4 * codes + cells, weights, 4 * codes.max() + 4).reshape(-1, 2, 2).astype(np.float64)


def _held_out_auc(tables: Floats) -> float:
    """The mean AUC of the two halves, each ranked by the event rates that its bins have in the other half."""
    found = []
    for train, test in ((tables[:, 0], tables[:, 1]), (tables[:, 1], tables[:, 0])):
        if not (train.any() and test.sum(axis=0).all()):
            return 0.5
        rates = (train[:, 1] + train[:, 1].sum() / train.sum()) / (train.sum(axis=1) + 1)
        ranks = np.unique(rates, return_inverse=True)[1]
        others, events = (np.bincount(ranks, each) for each in test.T)
        found.append(events @ (np.cumsum(others) - others / 2) / events.sum() / others.sum())
    return float(np.mean(found))


def _auc_without(sample: TrainingData, suspect: TypedColumn, cells: Ints, weights: Floats) -> float:
    rest = sample.without([suspect.name])
    rest = replace(rest, formulas=[plain(each.name) for each in rest.columns])
    try:
        model = LogisticLearner(l2=1e-3).fit(TrainingParts.of(rest))
    except LiftkitError:  # the campaign's own fit will report the fault
        return 1.0
    codes = _bins(NumberColumn("", model.score_typed(rest.columns, sample.size)[0]))
    return _held_out_auc(_tables(codes, cells, weights))
