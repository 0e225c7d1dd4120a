"""Orders individuals for survival: feasibility, then Pareto rank, then how much each adds to its front.

The last is the shifted distance of Li, Yang and Liu (2014): how far a point is from being dominated by any other.
Unlike crowding distance it counts against points that lag behind the front, which keeps the search converging when,
with many objectives, hardly any point dominates another.
"""

import moocore
import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.population import Population
from islands.kernels.decorators import inlined_no_refcount, kernel

_LARGEST_FRONT = 2_048  # ordering takes quadratic time, so a larger front is ordered in parts
_TRADE = 1e-4  # the least gain in one objective that is worth the whole range of another, at a front's ends


def best_first(members: Population, count: int) -> Ints:
    """The best `count` rows, in order. Every prefix is spread over the front, and ties go to the earlier row."""
    objectives, violation = members.objectives, members.violation
    order = np.lexsort((*objectives.T, violation))
    ordered = objectives[order]
    # A repeated score adds nothing, and would soon fill the island.
    wanted = violation[order] == 0
    wanted[1:] &= (ordered[1:] != ordered[:-1]).any(axis=1)
    rows, points = order[wanted], ordered[wanted]
    if len(rows) > 1:
        ranks = moocore.pareto_rank(points) if points.shape[1] > 1 else np.arange(len(rows))
        by_rank = ranks.argsort(kind="stable")
        rows, ends = rows[by_rank], np.bincount(ranks).cumsum().tolist()
        last = np.searchsorted(ends, min(count, len(rows)))
        for rank in {0, int(last)}:  # the fronts between are neither cut nor often chosen from
            front = rows[ends[rank - 1] if rank else 0 : ends[rank]]
            front[:] = front[spread(objectives[front])]
    return rows[:count] if len(rows) >= count else np.concatenate([rows, order[~wanted][: count - len(rows)]])


def spread(points: Floats) -> Ints:
    """The rows of a front, from the last that thinning would remove to the first."""
    if len(points) <= _LARGEST_FRONT:
        return _thinning_order(points)
    halves = np.array_split(points[:, len(points).bit_length() % points.shape[1]].argsort(kind="stable"), 2)
    order = np.empty(len(points), np.int64)
    order[0::2], order[1::2] = (half[spread(points[half])] for half in halves)
    return order


@kernel
def _thinning_order(points: Floats) -> Ints:
    count, width = points.shape
    columns, totals = np.empty((width, count)), np.zeros(count)
    for axis in range(width):
        low, high = np.inf, -np.inf
        for row in range(count):
            low, high = min(low, points[row, axis] / 2), max(high, points[row, axis] / 2)  # halves cannot overflow
        for row in range(count):
            columns[axis, row] = (points[row, axis] / 2 - low) / (high - low) if high > low else 0.0
            totals[row] += columns[axis, row]

    bonus = np.zeros(count)  # the best in each objective, and in all but each, go last
    for end in range(2 * width):
        best, least = 0, np.inf
        for row in range(count):
            own = columns[end // 2, row]
            value = (totals[row] - own if end % 2 else own) + _TRADE * totals[row]
            if value < least:
                best, least = row, value
        bonus[best] = width

    # Those still in are the first `size` places of every array here, and the removed pile up behind them.
    order, nearest, gap, work = np.arange(count), np.empty(count, np.int64), np.empty(count), np.empty(count)
    for place in range(count):
        gap[place], other = _nearest(columns, place, count, work)
        nearest[place] = other
    removed = np.zeros(count, np.bool_)
    size = count
    while size > 1:
        place, least = 0, np.inf
        for other in range(size):
            if gap[other] + bonus[other] < least:
                place, least = other, gap[other] + bonus[other]
        if removed[nearest[place]]:  # gaps only grow, so a stale one matters only once it is the least
            gap[place], other = _nearest(columns, place, size, work)
            nearest[place] = order[other]
            continue
        size -= 1
        removed[order[place]] = True
        order[place], order[size] = order[size], order[place]
        gap[place], bonus[place], nearest[place] = gap[size], bonus[size], nearest[size]
        for axis in range(width):
            columns[axis, place] = columns[axis, size]
    return order


@inlined_no_refcount
def _nearest(columns: Floats, place: int, size: int, work: Floats) -> tuple[float, int]:
    """The least squared shifted distance from one point to the others, and the place of that other."""
    for other in range(size):
        work[other] = 0.0
    for axis in range(len(columns)):
        line, own = columns[axis], columns[axis, place]
        for other in range(size):
            behind = max(line[other] - own, 0.0)
            work[other] += behind * behind
    work[place] = np.inf
    nearest, least = place, np.inf
    for other in range(size):
        if work[other] < least:
            nearest, least = other, work[other]
    return least, nearest


@kernel
def advances(objectives: Floats, front: Floats) -> Floats:
    """How far each point lies beyond some others (the additive epsilon indicator), negative where one dominates it.

    Each objective counts in shares of its range among those others.
    """
    count, width = front.shape
    columns, scale, ahead = np.empty((width, count)), np.empty(width), np.empty(count)
    for axis in range(width):
        low, high = np.inf, -np.inf
        for other in range(count):
            value = columns[axis, other] = front[other, axis]
            low, high = min(low, value), max(high, value)
        scale[axis] = 1.0 / (high - low) if 1e-300 < high - low < np.inf else 1.0
    gains = np.empty(len(objectives))
    for row in range(len(objectives)):
        for other in range(count):
            ahead[other] = -np.inf
        for axis in range(width):
            line, own, factor = columns[axis], objectives[row, axis], scale[axis]
            for other in range(count):
                ahead[other] = max(ahead[other], (line[other] - own) * factor)
        least = np.inf
        for other in range(count):
            least = min(least, ahead[other])
        gains[row] = least
    return gains
