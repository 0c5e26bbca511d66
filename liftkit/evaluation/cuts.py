"""A ranking cut at given depths. Rows tied across a cut are shared in proportion, so row order cannot matter."""

from dataclasses import dataclass

import numpy as np

from liftkit.evaluation import walks
from liftkit.evaluation.ranking import Ranking
from liftkit.runtime.arrays import Floats, Ints

ROUNDING = 1e-12  # a cut this near the end of a tie, as a share of the group, is at the end


@dataclass(frozen=True)
class Cuts:
    """Arrays have a row a group and a column a cut, and then, where classes differ, a layer a class."""

    depths: Floats  # in weight
    scores: Floats  # of the last row above the cut
    places: Ints  # where the rows with that score start
    better: Floats  # the weight of the rows with a better score
    tied: Floats  # the weight of the rows with that score
    share: Floats  # how much of those lies above the cut

    @property
    def above(self) -> Floats:
        return self.better + self.share[..., None] * self.tied

    def shares_above(self, cut: int, scores: Floats, groups: Ints) -> Floats:
        """How much of each row lies above one cut."""
        edges = self.scores[:, cut].take(groups)
        return np.where(scores == edges, self.share[:, cut].take(groups), scores > edges)


def group_sizes(ranking: Ranking) -> Floats:
    """As a column, to broadcast against cuts."""
    return np.asarray((ranking.seen * ranking.class_weights).sum(axis=1, keepdims=True))


def _groups_of(depths: Floats) -> Ints:
    return np.repeat(np.arange(len(depths)), depths.shape[1])


def scores_at(ranking: Ranking, depths: Floats) -> Floats:
    """The score of the row that each depth falls in."""
    arrays = ranking.keys, ranking.running, ranking.bounds, ranking.class_weights
    return 0.0 - walks.keys_at(*arrays, _groups_of(depths), depths.ravel()).reshape(depths.shape)


def scores_after(ranking: Ranking, depths: Floats) -> Floats:
    """The score of the first row below each cut."""
    return scores_at(ranking, depths + ROUNDING * group_sizes(ranking))


def cut(ranking: Ranking, depths: Floats) -> Cuts:
    slack = ROUNDING * group_sizes(ranking)
    scores, by_class = scores_at(ranking, depths - slack), (*depths.shape, 2)
    arrays = ranking.keys, ranking.running, ranking.bounds, _groups_of(depths), -scores.ravel()
    places, better = walks.locate(*arrays, False)
    places, better = places.reshape(by_class), better.reshape(by_class)
    tied = walks.locate(*arrays, True)[1].reshape(by_class) - better
    wanted, room = depths - (better * ranking.class_weights).sum(-1), (tied * ranking.class_weights).sum(-1)
    share = np.divide(wanted, room, out=np.ones(depths.shape), where=room - wanted > slack)
    return Cuts(depths, scores, places, better, tied, share)


def score_sums(ranking: Ranking, cuts: Cuts) -> Floats:
    """The weighted sum of the scores between each cut and the next."""
    lows, highs = cuts.places[:, :-1], cuts.places[:, 1:]
    run_starts = np.broadcast_to(ranking.bounds[:-1].reshape(-1, 1, 2), lows.shape)
    whole = -walks.key_sums(ranking.keys, ranking.running, run_starts.flatten(), lows.flatten(), highs.flatten())
    in_tie = cuts.scores * cuts.share * (cuts.tied * ranking.class_weights).sum(-1)
    return np.asarray((whole.reshape(lows.shape) * ranking.class_weights).sum(-1) + np.diff(in_tie))
