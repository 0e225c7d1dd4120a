"""Moves infeasible points onto their constraints, by Newton steps on slopes fitted to recent evaluations.

Without it an equality leaves a population no room: hardly any child lands within the tolerance.
"""

import numpy as np

from islands.algorithms.evolutionary.pareto.samples import LARGEST, Samples
from islands.core.arrays import Bools, Floats
from islands.kernels.decorators import kernel

_MOST_NUMBERS = 500
_MOST_SLOPES = 20_000
_MOST_VALUES = 4_000_000  # in one array
_SWEEPS = 100
_INSIDE = 0.01  # how far past an inequality's boundary to aim, as a share of the excess


def can_repair(numbers: int, constraints: int) -> bool:
    return numbers <= _MOST_NUMBERS and 0 < numbers * constraints <= _MOST_SLOPES


def remember(samples: Samples, points: Floats, excess: Floats) -> None:
    samples.add(points, excess, 200 + 2 * points.shape[1])


def repaired(samples: Samples, points: Floats, excess: Floats, movable: Bools, work: float) -> Floats:
    """The first few points, moved within the unit box: all under linear constraints, else as many as `work`
    multiplications pay for."""
    excess = excess.clip(-LARGEST, LARGEST)
    slopes = _slopes(samples, points[:1], excess[:1])
    misfit = np.abs((samples.points - points[0]) @ slopes[0].T + excess[0] - samples.values).max(axis=0)
    spans = np.ptp(samples.values, axis=0)
    if (misfit > 1e-5 * spans).any():
        each = samples.points.size + samples.values.size
        count = max(min(int(work / (each * points.shape[1])), _MOST_VALUES // each), 1)
        points, excess = points[:count], excess[:count]
        slopes = _slopes(samples, points, excess)

    # The two columns of an equality leave only a thin slab between them: aim at its middle.
    margins = _INSIDE * excess.clip(0) + 1e-14 * spans
    sums = samples.values[:, 1:] + samples.values[:, :-1]
    for column in np.flatnonzero(np.ptp(sums, axis=0) <= 1e-9 * spans[1:]):
        margins[:, column : column + 2] = margins[:, column : column + 2].clip(max=abs(sums[0, column]) / 2)
    return _project(points, np.ascontiguousarray(slopes * movable), excess, margins)


def _slopes(samples: Samples, points: Floats, excess: Floats) -> Floats:
    """Weighted least squares about each point. Its own earlier steps weigh most, so this acts as a secant method."""
    offsets = samples.points - points[:, None]
    squares = np.einsum("pkn,pkn->pk", offsets, offsets) + 1e-20
    weighted = (offsets / (squares * np.sqrt(squares))[:, :, None]).transpose(0, 2, 1)
    normal = weighted @ offsets
    ridge = (1e-13 * np.einsum("pnn->p", normal)[:, None, None] + 1e-30) * np.eye(points.shape[1])
    return np.linalg.solve(normal + ridge, weighted @ (samples.values - excess[:, None])).transpose(0, 2, 1)


@kernel
def _project(points: Floats, slopes: Floats, excess: Floats, margins: Floats) -> Floats:
    """Projects onto each violated half-space in turn, moving only numbers that no bound holds.

    `slopes` has a matrix for each point, or one for all.
    """
    moved = points.copy()
    for row in range(len(points)):
        point = moved[row]
        for _ in range(_SWEEPS):
            changed = False
            for limit in range(excess.shape[1]):
                slope, over, free = slopes[row % len(slopes), limit], excess[row, limit], 0.0
                for n in range(len(point)):
                    over += slope[n] * (point[n] - points[row, n])
                    if point[n] > 0.0 if slope[n] > 0.0 else point[n] < 1.0:
                        free += slope[n] * slope[n]
                length = (over + margins[row, limit]) / free
                if over > 0.0 and length < np.inf:
                    changed = True
                    for n in range(len(point)):
                        point[n] = min(max(point[n] - length * slope[n], 0.0), 1.0)
            if not changed:
                break
    return moved
