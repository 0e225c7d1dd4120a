"""The coordinates of a trust region, and the points that a model needs in order to be trusted there."""

from typing import NamedTuple

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.space import Space

# Tuned on generated problems and on BBOB instances above 100.
_POISED_VARIANCE = 300.0  # the most that a trusted model's error may be, squared, in units of its curvature
_RANDOM_DIRECTIONS = 16
_WALL_PLACE = 0.1  # of the way from the good points to the failed ones


class Walls(NamedTuple):
    """Planes that a step may not cross."""

    rooms: Floats  # their distances from the centre
    normals: Floats  # outward, of length 1


class Frame:
    """Offsets from a centre along some of the genes, in which the trust region is the unit ball."""

    def __init__(self, space: Space, centre: Floats, axes: Ints, ellipsoid: Floats) -> None:
        """The columns of `ellipsoid` are the region's half axes, in shares of each gene's range."""
        self.centre, self.axes = centre, axes
        self.low, self.high = space.low[axes], space.high[axes]
        self.basis = (self.high - self.low)[:, None] * ellipsoid
        self._inverse = np.linalg.inv(ellipsoid) / (self.high - self.low)
        self._held = np.delete(np.arange(space.width), axes)
        # A shorter move would be lost in the rounding of the genes.
        self.least_nudge = min(1e-12 * float((np.abs(self._inverse) @ np.abs(centre[axes])).max()), 0.1)

    def genes(self, offsets: Floats) -> Floats:
        """The nearest that the bounds allow."""
        genes = self.centre[None].repeat(len(offsets), axis=0)
        moved = self.centre[self.axes] + offsets @ self.basis.T
        genes[:, self.axes] = np.minimum(np.maximum(moved, self.low), self.high)
        return genes

    def offsets(self, genes: Floats) -> Floats:
        return (genes[:, self.axes] - self.centre[self.axes]) @ self._inverse.T

    def walls(self) -> Walls:
        """The bounds."""
        here, sizes = self.centre[self.axes], np.tile(lengths(self.basis), 2)
        rooms = np.concatenate([self.high - here, here - self.low]) / sizes
        return Walls(rooms, np.concatenate([self.basis, -self.basis]) / sizes[:, None])

    def reaches(self, genes: Floats) -> Ints:
        """The rows that differ from the centre only along the axes."""
        return np.flatnonzero((genes[:, self._held] == self.centre[self._held]).all(axis=1))


def lengths(offsets: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


def distances(offsets: Floats, others: Floats) -> Floats:
    """From each row to the nearest of the others."""
    squares = lengths(offsets)[:, None] ** 2 - 2 * offsets @ others.T + lengths(others) ** 2
    return np.sqrt(np.maximum(squares.min(axis=1, initial=np.inf), 0))


def parting_wall(good: Floats, failed: Floats) -> Walls:
    """A plane between the convex hulls of two sets of points, or none if they overlap."""
    from scipy.optimize import nnls  # slow to import, and formula jobs never need it

    points, is_failed = np.vstack([-good, failed]), np.arange(len(good) + len(failed)) >= len(good)
    heavy = 100 * lengths(points).max()  # makes each set's weights sum to 1
    system, target = np.vstack([points.T, heavy * is_failed, heavy * ~is_failed]), np.zeros(points.shape[1] + 2)
    target[-2:] = heavy
    normal = nnls(system, target, maxiter=100 * len(points))[0] @ points
    normal /= np.linalg.norm(normal)
    inside, outside = (good @ normal).max(), (failed @ normal).min()
    if inside < outside:
        return Walls(np.array([inside + _WALL_PLACE * (outside - inside)]), normal[None])
    return Walls(np.empty(0), good[:0])


class Design:
    """How well some points fix a linear model in a ball, when each errs by the square of its distance. The model's
    variance stands in for the Lagrange polynomials of Conn, Scheinberg and Vicente (2009, chapters 4 and 6)."""

    def __init__(self, frame: Frame, points: Floats, middle: Floats, reach: float, chance: np.random.Generator) -> None:
        """The ball lies about the offset `middle`, and has the radius `reach`."""
        self._frame, self._middle, self._reach, self._chance = frame, middle, reach, chance
        self._points = (points - middle) / reach
        terms = _linear_terms(self._points) / (0.1 + lengths(self._points)[:, None] ** 2)
        self._information = terms.T @ terms + 1e-8 * np.eye(terms.shape[1])

    def is_poised(self) -> bool:
        return bool(self._candidates()[1].max() < _POISED_VARIANCE)

    def extend(self, failed: Floats) -> Floats | None:
        """Adds the offset that tells the model most, and is not much like one that is known or one that failed."""
        candidates, variances = self._candidates()
        clearance = distances(candidates, self._points)
        danger = distances(candidates, (failed - self._middle) / self._reach)
        worth = variances * np.minimum(clearance, 1) * np.minimum(danger, 1) ** 4
        worth[np.minimum(clearance, danger) < 0.05] = 0
        if not worth.any():
            return None
        chosen = candidates[[worth.argmax()]]
        terms = _linear_terms(chosen) / (0.1 + lengths(chosen) ** 2)
        self._information += terms.T @ terms
        self._points = np.concatenate([self._points, chosen])
        return self._middle + self._reach * chosen[0]

    def _candidates(self) -> tuple[Floats, Floats]:
        """Points within the ball and the bounds, and the model's variance at each."""
        width = len(self._middle)
        precisions, directions = np.linalg.eigh(self._information)
        drawn = self._chance.standard_normal((_RANDOM_DIRECTIONS, width))
        moves = np.concatenate([np.eye(width), directions[1:, :2].T, drawn])
        moves /= np.maximum(lengths(moves), 1e-9)[:, None]
        moves = np.concatenate([moves, -moves])
        inside = self._frame.offsets(self._frame.genes(self._middle + self._reach * moves))
        moves = (inside - self._middle) / self._reach
        moves /= np.maximum(lengths(moves), 1)[:, None]
        return moves, (_linear_terms(moves) @ directions) ** 2 @ (1 / np.maximum(precisions, 1e-8))


def _linear_terms(offsets: Floats) -> Floats:
    return np.concatenate([np.ones((len(offsets), 1)), offsets], axis=1)
