"""Moves infeasible points onto their constraints, by Newton steps on slopes fitted to recent evaluations:
gradient-based repair (Chootinan and Chen, 2006).

Without it an equality leaves a population no room: hardly any child lands within the tolerance.
"""

from dataclasses import dataclass

import numpy as np

from islands.core.arrays import Bools, Floats, Ints
from islands.core.serialization import stored
from islands.kernels.decorators import kernel

_MOST_NUMBERS = 500
_MOST_SLOPES = 20_000
_MOST_VALUES = 4_000_000  # in one array
_LARGEST = 1e100  # so that squares and sums stay finite

# These are tuned, on other instances of benchmarks.fronts.
_SAMPLES, _SAMPLES_PER_NUMBER = 200, 2
_LINEAR = 1e-5  # the misfit, as a share of a constraint's range, below which one slope serves all points
_SWEEPS = 100
_INSIDE = 0.01  # how far past an inequality's boundary to aim, as a share of the excess


def can_repair(numbers: int, constraints: int) -> bool:
    return numbers <= _MOST_NUMBERS and 0 < numbers * constraints <= _MOST_SLOPES


@stored("repair.samples")
@dataclass(slots=True)
class Samples:
    """The latest evaluations."""

    points: Floats
    values: Floats  # the constraints' excesses

    def add(self, points: Floats, excess: Floats) -> None:
        if excess.shape[1] != self.values.shape[1]:  # until one has not failed, their number is not known
            self.points, self.values = points[:0], excess[:0]
        room = _SAMPLES + _SAMPLES_PER_NUMBER * points.shape[1]
        self.points = np.concatenate([self.points, points])[-room:]
        self.values = np.concatenate([self.values, excess.clip(-_LARGEST, _LARGEST)])[-room:]


def repaired(samples: Samples, points: Floats, excess: Floats, equalities: Ints, movable: Bools, work: float) -> Floats:
    """The first few points, moved within the unit box: all under linear constraints, else as many as `work`
    multiplications pay for."""
    excess = excess.clip(-_LARGEST, _LARGEST)
    slopes = _slopes(samples, points[:1], excess[:1])
    misfit = np.abs((samples.points - points[0]) @ slopes[0].T + excess[0] - samples.values).max(axis=0)
    spans = np.ptp(samples.values, axis=0)
    if (misfit > _LINEAR * spans).any():
        each = samples.points.size + samples.values.size
        count = max(min(int(work / (each * points.shape[1])), _MOST_VALUES // each), 1)
        points, excess = points[:count], excess[:count]
        slopes = _slopes(samples, points, excess)

    # The two columns of an equality leave only a thin slab between them: aim at its middle.
    margins = _INSIDE * excess.clip(0) + 1e-14 * spans
    pairs = np.add.outer(equalities, [0, 1])
    margins[:, pairs] = margins[:, pairs].clip(max=np.abs(excess[0, pairs].sum(axis=1, keepdims=True)) / 2)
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
