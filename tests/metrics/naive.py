"""Slow, obvious twins of the score metrics, in exact fractions or over all pairs."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

# (score, event, weight) rows with many ties and both classes.
rows = st.lists(
    st.tuples(st.integers(-4, 4).map(lambda n: n / 4), st.booleans(), st.integers(1, 4)), min_size=2, max_size=40
).filter(lambda rows: len({event for _, event, _ in rows}) == 2)


def repeated(rows):
    scores, events, weights = zip(*rows, strict=True)
    return np.repeat(scores, weights), np.repeat(events, weights)


def bins(scores, events, depths):
    """For each bin: n, events, lowest, highest and mean score."""
    edges = [Fraction(0), *(Fraction(depth) * len(scores) for depth in depths)]
    table = []
    for top, bottom in pairwise(edges):
        shares = []
        for score in scores:
            first, last = int((scores > score).sum()), int((scores >= score).sum())
            shares.append(Fraction(max(0, min(last, bottom) - max(first, top)), last - first))
        shares = np.array(shares, float)
        inside = scores[shares > 0]
        table.append([shares.sum(), shares @ events, inside.min(), inside.max(), shares @ scores / shares.sum()])
    return np.array(table)


def delong(scores, events):
    """AUC and its variance."""
    right = np.sign(scores[events][:, None] - scores[~events]) / 2 + 0.5
    if min(right.shape) < 2:
        return right.mean(), None
    return right.mean(), sum(right.mean(axis).var(ddof=1) / right.shape[1 - axis] for axis in (0, 1))
