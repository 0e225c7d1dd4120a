"""The non-dominated points among all that are offered, in bounded memory."""

import numpy as np

from islands.core.arrays import Bools, Floats, Ints
from islands.kernels.decorators import kernel

CAPACITY = 2_000  # on reaching it, a front is thinned to half


@kernel
def extend_front(front: Floats, objectives: Floats, violation: Floats) -> tuple[Ints, Bools]:
    """Offers points one at a time, so the outcome does not depend on how they are cut into calls.

    Returns the new front, as rows of `front` followed by `objectives`, and which of the points entered it.
    Infeasible points and repeats never enter.
    """
    width = objectives.shape[1]
    room = min(len(front) + len(objectives), CAPACITY)
    points, rows = np.empty((width, room)), np.arange(room)
    size = len(front)
    for member in range(size):
        for axis in range(width):
            points[axis, member] = front[member, axis]
    entered = np.zeros(len(objectives), np.bool_)
    covers, covered = np.empty(room, np.bool_), np.empty(room, np.bool_)
    for row in range(len(objectives)):
        if violation[row] > 0:
            continue
        for member in range(size):
            covers[member] = covered[member] = True
        for axis in range(width):
            value, line = objectives[row, axis], points[axis]
            for member in range(size):
                covers[member] &= line[member] <= value
                covered[member] &= line[member] >= value
        better = worse = 0
        for member in range(size):
            better += covers[member]
            worse += covered[member]
        if better:
            continue
        if worse:
            size = _remove(points, rows, covered, size)
        for axis in range(width):
            points[axis, size] = objectives[row, axis]
        rows[size] = len(front) + row
        size += 1
        entered[row] = True
        if size == CAPACITY:
            size = _remove(points, rows, _crowded(points), size)
    return rows[:size], entered


@kernel
def _remove(points: Floats, rows: Ints, unwanted: Bools, size: int) -> int:
    kept = 0
    for member in range(size):
        if not unwanted[member]:
            for axis in range(len(points)):
                points[axis, kept] = points[axis, member]
            rows[kept] = rows[member]
            kept += 1
    return kept


@kernel
def _crowded(points: Floats) -> Bools:
    """Marks half of the points. Kept are the best on each axis, and then always the farthest from those kept."""
    width, size = points.shape
    scale, extremes = np.empty(width), np.zeros(width, np.int64)
    for axis in range(width):
        highest = -np.inf
        for member in range(size):
            highest = max(highest, points[axis, member])
            if points[axis, member] < points[axis, extremes[axis]]:
                extremes[axis] = member
        scale[axis] = 1.0 / max(highest - points[axis, extremes[axis]], 1e-300)
    unwanted, gap, distance = np.ones(size, np.bool_), np.full(size, np.inf), np.zeros(size)
    farthest = 0
    for pick in range(size // 2):
        chosen = extremes[pick] if pick < width else farthest
        unwanted[chosen] = False
        for axis in range(width):
            line, centre = points[axis], points[axis, chosen]
            for member in range(size):
                distance[member] += ((line[member] - centre) * scale[axis]) ** 2
        widest = -1.0
        for member in range(size):
            gap[member], distance[member] = min(gap[member], distance[member]), 0.0
            if gap[member] > widest:
                widest, farthest = gap[member], member
    return unwanted
