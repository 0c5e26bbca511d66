"""Cuts a ranking at given depths. Rows tied across a cut are shared in proportion, so row order cannot matter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from liftkit.engine.arrays import Flags, Floats, Ints, read_only
from liftkit.engine.config import thread_count
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import SCAN_ROWS, chunk_slices, in_parallel
from liftkit.engine.partitions import Partitioned
from liftkit.errors import DataError, LimitError
from liftkit.limits import MAX_BINS
from liftkit.messages import Option
from liftkit.metrics.ranking import kernels
from liftkit.metrics.ranking.sort import Ranking, ScoreRows
from liftkit.validation import check_count, is_number

ROUNDING = 1e-12  # a cut this near the end of a tie, as a share of the group, is moved to that end


@dataclass(frozen=True)
class Cuts:
    """Arrays are indexed by group and cut. `places`, `better` and `tied` are also indexed by class."""

    depths: Floats  # the weight above the cut
    scores: Floats  # the score of the last row above the cut
    places: Ints  # where the rows with that score start
    better: Floats  # the weight of the rows with a better score
    tied: Floats  # the weight of the rows with that score
    share: Floats  # the share of the tied weight that lies above the cut

    @property
    def above(self) -> Floats:
        return self.better + self.share[..., None] * self.tied

    def shares_above(self, cut: int, scores: Floats, groups: Ints) -> Floats:
        """How much of each row lies above one cut."""
        edges = self.scores[:, cut].take(groups)
        return np.where(scores == edges, self.share[:, cut].take(groups), scores > edges)


def group_sizes(ranking: Ranking) -> Floats:
    """Each group's total weight, as a column that broadcasts against cuts."""
    return np.asarray((ranking.seen * ranking.class_weights).sum(axis=1, keepdims=True))


def _groups_of(depths: Floats) -> Ints:
    return np.repeat(np.arange(len(depths)), depths.shape[1])


def scores_at(ranking: Ranking, depths: Floats) -> Floats:
    """The score of the row that each depth falls in."""
    keys = kernels.keys_at(*ranking.arrays, ranking.class_weights, _groups_of(depths), depths.ravel())
    return 0.0 - keys.reshape(depths.shape)


def scores_after(ranking: Ranking, depths: Floats) -> Floats:
    """The score of the first row below each cut."""
    return scores_at(ranking, depths + ROUNDING * group_sizes(ranking))


def cut(ranking: Ranking, depths: Floats) -> Cuts:
    slack = ROUNDING * group_sizes(ranking)
    scores, by_class = scores_at(ranking, depths - slack), (*depths.shape, 2)
    sought = _groups_of(depths), scores.ravel()
    places, better = ranking.locate(*sought, inclusive=False)
    places, better = places.reshape(by_class), better.reshape(by_class)
    tied = ranking.locate(*sought, inclusive=True)[1].reshape(by_class) - better
    wanted, room = depths - (better * ranking.class_weights).sum(-1), (tied * ranking.class_weights).sum(-1)
    share = np.divide(wanted, room, out=np.ones(depths.shape), where=room - wanted > slack)
    return Cuts(depths, scores, places, better, tied, share)


def score_sums(ranking: Ranking, cuts: Cuts) -> Floats:
    """The weighted sum of the scores between each cut and the next."""
    lows, highs = cuts.places[:, :-1], cuts.places[:, 1:]
    run_starts = np.broadcast_to(ranking.bounds[:-1].reshape(-1, 1, 2), lows.shape)
    whole = -kernels.key_sums(ranking.keys, ranking.running, run_starts.flatten(), lows.flatten(), highs.flatten())
    in_tie = cuts.scores * cuts.share * (cuts.tied * ranking.class_weights).sum(-1)
    return np.asarray((whole.reshape(lows.shape) * ranking.class_weights).sum(-1) + np.diff(in_tie))


def check_size(bins: int) -> None:
    if bins > MAX_BINS:
        raise LimitError(f"That is {bins:,} bins in all, past the limit of {MAX_BINS:,}. Ask for fewer bins or groups.")


def bin_edges(bins: int | Sequence[float]) -> Floats:
    """The bins' edges, from zero to a last edge that stands for all rows. Equal bins get exact whole numbers."""
    if isinstance(bins, str) or not isinstance(bins, Iterable):
        check_count("bins", bins, optional=False)
        check_size(int(bins))
        return np.arange(int(bins) + 1.0)
    depths = list(bins)
    if not (depths and all(is_number(depth) and 0 < depth <= 1 for depth in depths) and depths == sorted(set(depths))):
        rule = "must be a count, or rising depths above 0 and up to 1, such as [0.05, 0.2]"
        raise DataError(Option("bins"), f" {rule}; got {depths}.")
    return np.unique([0.0, *depths, 1.0])


def depths_at(sizes: Floats, edges: Floats) -> Floats:
    """The weight above each edge, by group. `sizes` are the groups' weights, as a column."""
    depths: Floats = sizes * edges / edges[-1]
    depths[:, -1:] = sizes
    return depths


def amounts_above(parts: Partitioned[tuple[ScoreRows, Floats]], cuts: Cuts) -> Floats:
    """Sum amounts and their squares above each cut. The axes are group, cut, power (1 or 2) and class."""
    keys = np.ascontiguousarray(-cuts.scores)

    def band_totals(part: tuple[ScoreRows, Floats]) -> Floats:
        rows, amounts = part

        def total(chunk: slice) -> Floats:
            return _band_sums(*rows.columns(chunk), read_only(amounts[chunk]), keys)

        chunks = chunk_slices(len(amounts), max(SCAN_ROWS, 32 * keys.size)) or [slice(0)]
        return reduce(np.add, in_parallel(total, chunks, ahead=2 * thread_count()))

    return totals_above(parts.reduce(band_totals), cuts)


def totals_above(by_band: Floats, cuts: Cuts) -> Floats:
    """Accumulate totals down the cuts. `by_band` is indexed by group, cut, and then as `_band_sums` describes."""
    ahead, at = np.moveaxis(by_band, 2, 0)
    keys, spread = -cuts.scores, (..., *[None] * (ahead.ndim - 2))
    # Several cuts may fall in one tie. The tied rows are all counted at the first of those cuts.
    is_first = np.diff(keys, axis=1, prepend=-np.inf) > 0
    first = np.maximum.accumulate(is_first * np.arange(keys.shape[1]), axis=1)
    tied = np.take_along_axis(at, first[spread], axis=1)
    return np.asarray(np.cumsum(ahead + at, axis=1) - (1 - cuts.share[spread]) * tied)


@kernel
def _band_sums(scores: Floats, events: Flags, groups: Ints, weights: Floats, amounts: Floats, keys: Floats) -> Floats:
    """For each cut, total the rows since the previous cut (index 0) and the rows tied at its score (index 1)."""
    totals = np.zeros((*keys.shape, 2, 2, 2))
    for row in range(len(scores)):
        if amounts[row]:
            group, key, low, size = groups[row] if len(groups) else 0, -scores[row], 0, keys.shape[1]
            while size > 1:
                low += size // 2 * (keys[group, low + size // 2 - 1] < key)
                size -= size // 2
            is_at, kind = np.int64(keys[group, low] == key), np.int64(events[row])
            weighted = amounts[row] * (weights[row] if len(weights) else 1.0)
            totals[group, low, is_at, 0, kind] += weighted
            totals[group, low, is_at, 1, kind] += weighted * amounts[row]
    return totals
