"""Baskets with known associations, or none."""

import numba
import numpy as np

import liftkit as lk


def noise(baskets, items, seed, *, size=5.0, spread=0.8):
    """A true/false matrix whose items are linked by basket size alone, and not quite as liftkit's model has it."""
    random = np.random.default_rng(seed)
    popularity = 1 / np.arange(3, items + 3) ** 0.7
    rates = size * random.lognormal(0, spread, (baskets, 1)) * popularity / popularity.sum()
    return random.random((baskets, items)) < rates / (1 + rates / 1.2)


def planted(matrix, leader, follower, chance, seed=0):
    matrix[:, follower] |= matrix[:, leader] & (np.random.default_rng([seed, leader]).random(len(matrix)) < chance)
    return matrix


def load(matrix):
    basket, item = np.nonzero(matrix)
    return lk.baskets({"basket": basket, "item": item}, "basket", "item")


def curveball(lines, basket, item, rounds):
    """The lines shuffled so that every basket keeps its size and every item its total."""
    lines = (
        lines.select(basket=lines[basket].rank("dense"), item=lines[item].rank("dense")).unique().sort("basket", "item")
    )
    baskets, items = lines["basket"].to_numpy(), lines["item"].to_numpy().copy()
    _trade(np.append(np.unique(baskets, return_index=True)[1], len(items)), items, rounds)
    return lk.baskets({"basket": baskets, "item": items}, "basket", "item")


@numba.njit
def _trade(starts, items, rounds):
    np.random.seed(0)
    seen, places = np.zeros(items.max() + 1, np.int8), np.empty(len(items), np.int64)
    for _ in range(rounds):
        order = np.random.permutation(len(starts) - 1)
        for pair in range(len(order) // 2):
            both, free = order[2 * pair : 2 * pair + 2], 0
            for basket in both:
                for place in range(starts[basket], starts[basket + 1]):
                    seen[items[place]] += 1
            for basket in both:
                for place in range(starts[basket], starts[basket + 1]):
                    places[free] = place
                    free += seen[items[place]] == 1
                    seen[items[place]] = 0
            for last in range(free - 1, 0, -1):
                first, second = places[last], places[np.random.randint(last + 1)]
                items[first], items[second] = items[second], items[first]
