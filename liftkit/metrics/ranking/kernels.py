"""Kernels that read a ranking, by binary search or by walking a group's two runs together.

Throughout, `a` is a place in a group's run of non-events and `b` a place in its run of events.
"""

import numpy as np

from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.jit import inner_kernel, kernel, summing_kernel

LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


@inner_kernel
def _weight_before(running: Floats, start: int, place: int) -> float:
    """The weight of a run's rows ahead of `place`."""
    if len(running) == 0 or place == start:
        return float(place - start)
    return float(running[place - 1])


@inner_kernel
def _first_past(keys: Floats, low: int, high: int, key: float, past_equal: bool) -> int:
    while low < high:
        middle = (low + high) // 2
        if keys[middle] < key or (past_equal and keys[middle] == key):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def locate(
    keys: Floats, running: Floats, bounds: Ints, groups: Ints, sought: Floats, past_equal: bool
) -> tuple[Ints, Floats]:
    """For each score sought and each class, return where the higher-scoring rows end, and their total weight."""
    places, weights = np.empty((len(sought), 2), np.int64), np.empty((len(sought), 2))
    for query in range(len(sought)):
        for kind in range(2):
            start, stop = bounds[2 * groups[query] + kind], bounds[2 * groups[query] + kind + 1]
            places[query, kind] = place = _first_past(keys, start, stop, sought[query], past_equal)
            weights[query, kind] = _weight_before(running, start, place)
    return places, weights


@kernel
def keys_at(keys: Floats, running: Floats, bounds: Ints, class_weights: Floats, groups: Ints, depths: Floats) -> Floats:
    """The key of the row at which each group's weight, counted from the top, reaches a depth."""
    found = np.empty(len(depths))
    for query in range(len(depths)):
        group = groups[query]
        start_a, start_b, stop_b = bounds[2 * group], bounds[2 * group + 1], bounds[2 * group + 2]
        low_a, high_a, low_b, high_b = start_a, start_b, start_b, stop_b
        # Each round halves what is left of one run. The rows before `low` do not reach the depth.
        while low_a < high_a or low_b < high_b:
            a, b = (low_a + high_a) // 2, (low_b + high_b) // 2
            a_is_better = low_b == high_b or (low_a < high_a and keys[a] <= keys[b])
            reached = class_weights[0] * _weight_before(running, start_a, a + a_is_better)
            reached += class_weights[1] * _weight_before(running, start_b, b + 1 - a_is_better)
            if reached < depths[query]:
                low_a, low_b = (a + 1, low_b) if a_is_better else (low_a, b + 1)
            elif low_b == high_b or (low_a < high_a and not a_is_better):
                high_a = a
            else:
                high_b = b
        if low_a == start_b and low_b == stop_b:  # rounding put the depth past the group's end
            found[query] = max(keys[max(start_b - 1, start_a)], keys[stop_b - 1])
        else:
            found[query] = min(keys[low_a] if low_a < start_b else np.inf, keys[low_b] if low_b < stop_b else np.inf)
    return found


@summing_kernel
def key_sums(keys: Floats, running: Floats, run_starts: Ints, lows: Ints, highs: Ints) -> Floats:
    """The weighted sum of the keys in each stretch of a run."""
    sums = np.empty(len(lows))
    for stretch in range(len(lows)):
        low, part, total = lows[stretch], keys[lows[stretch] : highs[stretch]], 0.0
        if len(running):
            for row in range(len(part)):
                total += part[row] * (running[low + row] - _weight_before(running, run_starts[stretch], low + row))
        else:
            for row in range(len(part)):
                total += part[row]
        sums[stretch] = total
    return sums


@kernel
def order_sums(
    keys: Floats, running: Floats, bounds: Ints, ahead: Floats, totals: Floats, others_worth: float, groups: Ints,
    lows: Ints, highs: Ints,
) -> Floats:  # fmt: skip
    """The sums behind the AUC, average precision and KS, for pieces that are each a score range within a group.

    Column 0 sums, over events, the non-events that outrank them (ties count half), and column 1 sums its square. Column
    2 sums, over non-events, the square of the events that outrank them. Column 3 sums the precision at each event.
    These add up across pieces. Column 4 is the widest gap between the classes' cumulative shares. `ahead` is the weight
    that outranks all these rows, and `totals` that of all rows, by group and class.
    """
    sums = np.empty((len(groups), 5))
    for piece in range(len(groups)):
        group = groups[piece]
        start_a, start_b = bounds[2 * group], bounds[2 * group + 1]
        base_a, base_b = ahead[group, 0], ahead[group, 1]
        per_other, per_event = 1 / totals[group, 0], 1 / totals[group, 1]
        a, b, end_a, end_b = lows[piece, 0], lows[piece, 1], highs[piece, 0], highs[piece, 1]
        others, events = base_a + _weight_before(running, start_a, a), base_b + _weight_before(running, start_b, b)
        outranked = event_squares = other_squares = precision = gap = 0.0
        while b < end_b:
            key = keys[b]
            while a < end_a and keys[a] < key:
                a += 1
            others_above = base_a + _weight_before(running, start_a, a)
            while a < end_a and keys[a] == key:
                a += 1
            while b < end_b and keys[b] == key:
                b += 1
            others_through = base_a + _weight_before(running, start_a, a)
            events_through = base_b + _weight_before(running, start_b, b)
            tied_events, middle = events_through - events, (others_above + others_through) / 2
            outranked += tied_events * middle
            event_squares += tied_events * middle * middle
            other_squares += (others_above - others) * events * events
            other_squares += (others_through - others_above) * (events + tied_events / 2) ** 2
            precision += tied_events * events_through / (events_through + others_worth * others_through)
            gap = max(gap, abs(events * per_event - others_above * per_other))
            gap = max(gap, abs(events_through * per_event - others_through * per_other))
            others, events = others_through, events_through
        other_squares += (base_a + _weight_before(running, start_a, end_a) - others) * events * events
        sums[piece, 0], sums[piece, 1], sums[piece, 2] = outranked, event_squares, other_squares
        sums[piece, 3], sums[piece, 4] = precision, gap
    return sums


@summing_kernel
def loss_sums(keys: Floats, running: Floats, bounds: Ints, groups: Ints, lows: Ints, highs: Ints) -> Floats:
    """For each piece and class, the sums of squared error and of log loss, taking scores as probabilities."""
    sums = np.empty((len(groups), 2, 2))
    for piece in range(len(groups)):
        for kind in range(2):
            start, low = bounds[2 * groups[piece] + kind], lows[piece, kind]
            part = keys[low : highs[piece, kind]]
            base, sign = (0.0, -1.0) if kind else (1.0, 1.0)  # the probability given to the class seen
            squares = loss = 0.0
            # A product of sixteen probabilities cannot underflow, and saves fifteen logarithms.
            blocked = 0 if len(running) else len(part) // 16 * 16
            for first in range(0, blocked, 16):
                product = 1.0
                for offset in range(16):
                    given = base + sign * part[np.uint64(first + offset)]
                    squares += (1 - given) ** 2
                    product *= given if given > LEAST_PROBABILITY else LEAST_PROBABILITY
                loss -= np.log(product)
            for row in range(blocked, len(part)):
                weight = _weight_before(running, start, low + row + 1) - _weight_before(running, start, low + row)
                given = base + sign * part[row]
                squares += weight * (1 - given) ** 2
                loss -= weight * np.log(max(given, LEAST_PROBABILITY))
            sums[piece, kind, 0], sums[piece, kind, 1] = squares, loss
    return sums


@kernel
def steps(keys: Floats, running: Floats, bounds: Ints) -> tuple[Ints, Floats, Floats, Floats]:
    """Returns each group's number of distinct scores, those scores, and the non-events and events down to each."""
    sizes = np.zeros(len(bounds) // 2, np.int64)
    scores, others, events = np.empty(len(keys)), np.empty(len(keys)), np.empty(len(keys))
    step = 0
    for group in range(len(sizes)):
        start_a, start_b, stop_b = bounds[2 * group], bounds[2 * group + 1], bounds[2 * group + 2]
        a, b, first = start_a, start_b, step
        while a < start_b or b < stop_b:
            key = min(keys[a] if a < start_b else np.inf, keys[b] if b < stop_b else np.inf)
            while a < start_b and keys[a] == key:
                a += 1
            while b < stop_b and keys[b] == key:
                b += 1
            scores[step] = 0.0 - key
            others[step], events[step] = _weight_before(running, start_a, a), _weight_before(running, start_b, b)
            step += 1
        sizes[group] = step - first
    return sizes, scores[:step], others[:step], events[:step]
