"""`rank_and_cut`: ranks scores and cuts them into bins, after condensing them to fewer rows with the same cuts.

A cut needs exact order only near it. In memory, one pass totals each class in a histogram of narrow score bands. A
second keeps the rows of the bands that hold a cut, and every other band becomes one weighted row per class. Partitioned
rows are ranked range by range, and each range keeps only the scores at its cuts.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from liftkit.engine.arrays import Flags, Floats, Ints, ratio
from liftkit.engine.config import thread_count
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, in_parallel, run_all
from liftkit.engine.partitions import InMemory, Partitioned, only_part
from liftkit.metrics.ranking import kernels
from liftkit.metrics.ranking.cuts import ROUNDING, Cuts, cut, depths_at, group_sizes, scores_at
from liftkit.metrics.ranking.partitioned import Range, rank_in_ranges
from liftkit.metrics.ranking.sort import Ranking, ScoreRows, rank

_BANDS = 2**12
_ROWS_A_BAND = 32  # with fewer rows per band, sorting everything is as quick
_CHUNK_ROWS = 2**19
_SAMPLE = 2000
_TILE = 1024
_SLACK = 1e-9  # the weight of a band and that of its rows may round differently


def rank_and_cut(
    parts: Partitioned[ScoreRows], edges: Floats, more_depths: Callable[[Floats], Floats] = lambda sizes: sizes[:, :0]
) -> tuple[Ranking, Cuts]:
    """Condense the rows, rank them, and cut the ranking at the bins' edges.

    The ranking is exact only at those edges, and at the depths that `more_depths` gives from the groups' sizes.
    """

    def depths_of(sizes: Floats) -> Floats:
        return np.hstack([depths_at(sizes, edges), more_depths(sizes)])

    condense = _condense_in_memory if isinstance(parts, InMemory) else _condense_ranges
    ranking = rank(condense(parts, depths_of))
    return ranking, cut(ranking, depths_at(group_sizes(ranking), edges))


def _condense_ranges(parts: Partitioned[ScoreRows], depths_of: Callable[[Floats], Floats]) -> ScoreRows:
    ranges = rank_in_ranges(parts)
    count = len(ranges.totals)
    return ScoreRows.concat(list(ranges.parts.collect(lambda part: _around_cuts(part, depths_of, count))))


def _around_cuts(part: Range, depths_of: Callable[[Floats], Floats], group_count: int) -> ScoreRows:
    """Keep the range's first and last scores and those at cuts. The rows between two become one row per class."""
    ranking = part.ranking
    sizes, ahead = ((each @ ranking.class_weights)[:, None] for each in (part.totals, part.ahead))
    depths = np.hstack([depths_of(sizes) + sizes * shift for shift in (-_SLACK, -ROUNDING, ROUNDING, _SLACK)]) - ahead
    depths = np.hstack([np.zeros_like(sizes), depths, 2 * sizes]).clip(0, group_sizes(ranking))
    scores = -np.sort(-scores_at(ranking, depths), axis=1)
    groups, columns = np.nonzero(np.diff(scores, axis=1, prepend=np.inf))
    scores = scores[groups, columns]
    (starts, before), (ends, through) = (ranking.locate(groups, scores, inclusive=each) for each in (False, True))
    upper = np.flatnonzero(np.diff(groups) == 0)
    between = before[upper + 1] - through[upper]
    run_starts = ranking.bounds[:-1].reshape(-1, 2)[groups[upper]]
    sums = kernels.key_sums(*ranking.arrays[:2], run_starts.ravel(), ends[upper].ravel(), starts[upper + 1].ravel())
    inside = np.nextafter(scores[upper + 1], np.inf)[:, None], np.nextafter(scores[upper], -np.inf)[:, None]
    means = np.clip(ratio(-sums.reshape(-1, 2), between), *inside)
    weights = np.vstack([through - before, between])
    rows, kinds = np.nonzero(weights > 0)
    return ScoreRows(
        np.vstack([np.column_stack([scores, scores]), means])[rows, kinds],
        kinds == 1,
        weights[rows, kinds],
        (np.append(groups, groups[upper])[rows] + part.first_group).astype(np.int32),
        group_count,
        ranking.base_rate,
    )


def _condense_in_memory(parts: Partitioned[ScoreRows], depths_of: Callable[[Floats], Floats]) -> ScoreRows:
    """`depths_of` takes the groups' sizes, and returns every depth at which these rows will be cut."""
    rows = only_part(parts)
    cell_count = rows.group_count * _BANDS * 2
    if len(rows.scores) < _ROWS_A_BAND * cell_count // 2:
        return rows
    scale = _scale(rows.scores)
    chunks = chunk_slices(len(rows.scores), max(_CHUNK_ROWS, 8 * cell_count))
    cells = np.empty(len(rows.scores), np.min_scalar_type(max(cell_count - 1, 2**15)))

    def totals(chunk: slice) -> Floats:
        return _cell_totals(*rows.columns(chunk), *scale, cells[chunk], cell_count)

    weights, score_sums = reduce(np.add, in_parallel(totals, chunks, ahead=4 * thread_count())).T
    filled = np.flatnonzero(weights)
    coarse = rank(_as_rows(rows, filled, (filled // 2 % _BANDS).astype(np.float64), weights[filled]))
    depths, slack = depths_of(group_sizes(coarse)), _SLACK * group_sizes(coarse)
    upper, lower = (scores_at(coarse, depths + shift).astype(np.int64) for shift in (-slack, slack))
    first_band = np.arange(rows.group_count)[:, None] * _BANDS
    edges = np.bincount((first_band + lower).ravel(), minlength=cell_count // 2 + 1)
    edges -= np.bincount((first_band + upper).ravel() + 1, minlength=len(edges))
    is_cut = np.repeat(np.cumsum(edges[:-1]) > 0, 2)

    def keep(chunk: slice) -> tuple[Ints, Floats, Floats]:
        scores, _, _, row_weights = rows.columns(chunk)
        return _keep(scores, row_weights, cells[chunk], is_cut)

    kept = run_all(keep, chunks)
    if sum(len(each[0]) for each in kept) > len(cells) // 4:
        return rows
    kept_cells, kept_scores, kept_weights = (np.concatenate(each) for each in zip(*kept, strict=True))
    whole = filled[~is_cut[filled]]
    means = _between_cut_bands(score_sums[whole] / weights[whole], whole, kept_scores, kept_cells, rows.group_count)
    weights = np.append(kept_weights, weights[whole])
    return _as_rows(rows, np.append(kept_cells, whole), np.append(kept_scores, means), weights)


def _as_rows(rows: ScoreRows, cells: Ints, scores: Floats, weights: Floats) -> ScoreRows:
    groups = (cells // (2 * _BANDS)).astype(np.int32)
    return replace(rows, scores=scores, events=cells % 2 == 1, weights=weights, groups=groups)


def _between_cut_bands(means: Floats, cells: Ints, kept_scores: Floats, kept_cells: Ints, groups: int) -> Floats:
    """Rounding must not move a band's mean past a row that was kept."""
    highest, lowest = np.full(groups * _BANDS, -np.inf), np.full(groups * _BANDS, np.inf)
    np.maximum.at(highest, kept_cells // 2, kept_scores)
    np.minimum.at(lowest, kept_cells // 2, kept_scores)
    floors = np.maximum.accumulate(highest.reshape(groups, -1), axis=1).ravel()[cells // 2]
    ceilings = np.minimum.accumulate(lowest.reshape(groups, -1)[:, ::-1], axis=1)[:, ::-1].ravel()[cells // 2]
    return np.asarray(np.clip(means, np.nextafter(floors, np.inf), np.nextafter(ceilings, -np.inf)))


def _scale(scores: Floats) -> tuple[float, float, int]:
    """Bands are even in the logarithm of `score - origin`, which suits skewed scores and symmetric ones alike."""
    sample = np.unique(scores[:: len(scores) // _SAMPLE + 1])
    floor = float(sample[min(len(sample) // 50 + 1, len(sample) - 1)] - sample[0]) or 1.0
    bits = np.array([floor, sample[-1] - sample[0] + floor]).view(np.int64)
    return float(sample[0]) - floor, floor, (int(bits[1] - bits[0]) // _BANDS).bit_length()


@kernel
def _cell_totals(
    scores: Floats, events: Flags, groups: Ints, weights: Floats, origin: float, floor: float, shift: int,
    cells: Ints, cell_count: int,
) -> Floats:  # fmt: skip
    """Record each row's cell (its group, band and class) in `cells`, and total each cell's weight and score."""
    totals, raised = np.zeros((cell_count, 2)), np.empty(_TILE)
    bits = raised.view(np.int64)  # a positive float's bits rise with its logarithm
    raised[0] = floor
    floor_bits = bits[0]
    for first in range(0, len(scores), _TILE):
        tile = slice(first, first + _TILE)
        tile_scores, tile_events, tile_cells = scores[tile], events[tile], cells[tile]
        for row in range(len(tile_scores)):
            raised[row] = tile_scores[row] - origin
        for row in range(len(tile_scores)):
            band = min((max(bits[row], floor_bits) - floor_bits) >> shift, _BANDS - 1)
            tile_cells[row] = 2 * band + tile_events[row]
        for row, group in enumerate(groups[tile]):
            tile_cells[row] += 2 * _BANDS * group
        for row in range(len(tile_scores)):
            cell, weight = tile_cells[row], weights[first + row] if len(weights) else 1.0
            totals[cell, 0], totals[cell, 1] = totals[cell, 0] + weight, totals[cell, 1] + weight * tile_scores[row]
    return totals


@kernel
def _keep(scores: Floats, weights: Floats, cells: Ints, is_cut: Flags) -> tuple[Ints, Floats, Floats]:
    """The cell, score and weight of the rows in cut bands. Consecutive tied rows of a cell are merged."""
    rows, count = np.empty(len(cells) + 1, np.uint32), np.uint64(0)
    for row in range(len(cells)):
        rows[count] = row
        count += np.uint64(is_cut[cells[row]])
    kept_cells, kept_scores, kept_weights = np.empty(count, np.int64), np.empty(count), np.empty(count)
    latest, used = np.zeros(len(is_cut), np.int64), 0
    for row in rows[:count]:
        cell, weight = cells[row], weights[row] if len(weights) else 1.0
        if latest[cell] and kept_scores[latest[cell] - 1] == scores[row]:
            kept_weights[latest[cell] - 1] += weight
        else:
            kept_cells[used], kept_scores[used], kept_weights[used] = cell, scores[row], weight
            used += 1
            latest[cell] = used
    return kept_cells[:used], kept_scores[:used], kept_weights[:used]
