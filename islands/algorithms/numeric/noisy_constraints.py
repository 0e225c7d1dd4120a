"""Keeps a noisy run's answer feasible.

Among candidates that look feasible by luck, selection prefers those furthest outside, so the mean drifts past a noisy
boundary. Its excess is well known from the many samples around it, and so is the way back, from a linear fit.
"""

from dataclasses import dataclass

import numpy as np

from islands.algorithms.numeric.box import Box
from islands.core.arrays import Floats
from islands.core.population import Scored
from islands.core.serialization import stored

WIDEST = 200  # genes, as the fit holds their square
_MARGIN = 0.35  # of the noise's deviation: two standard errors of a mean of some thirty samples


@stored("noisy-constraints")
@dataclass(slots=True)
class ExcessModel:
    """Running averages over generations, whose deviations from their own means give the slopes."""

    centre: Floats
    level: Floats  # the excesses there
    noise: Floats  # their variances
    spread: Floats  # (genes, genes)
    pull: Floats  # (genes, constraints)

    @staticmethod
    def empty(width: int, constraints: int) -> "ExcessModel":
        fit = np.zeros((width, width)), np.zeros((width, constraints))
        return ExcessModel(np.zeros(width), np.zeros(constraints), np.zeros(constraints), *fit)

    def learn(self, box: Box, brood: Scored, rate: float) -> None:
        """`rate` is the generation's weight in the level. Slopes fade more slowly, as wide generations show them."""
        usable = np.abs(brood.excess).max(axis=1) < 1e100
        if usable.sum() < 2:
            return
        points, excess = brood.genes[usable], brood.excess[usable]
        self.centre += rate * (points.mean(axis=0) - self.centre)
        self.level += rate * (excess.mean(axis=0) - self.level)
        steps, changes = (points - points.mean(axis=0)) / _units(box), excess - excess.mean(axis=0)
        self.spread += rate / 2 * (steps.T @ steps - self.spread)
        self.pull += rate / 2 * (steps.T @ changes - self.pull)
        self.noise += rate * (np.square(changes - steps @ self._slopes()).mean(axis=0) - self.noise)

    def inside(self, box: Box, point: Floats) -> Floats:
        """The nearest point that the model holds to be safely feasible."""
        slopes = self._slopes()
        excess = self.level + (point - self.centre) / _units(box) @ slopes + _MARGIN * np.sqrt(self.noise)
        if not (excess > 0).any():
            return point
        free = (box.low < point) & (point < box.high) & ~box.integer
        return point - np.linalg.lstsq((slopes.T * free)[excess > 0], excess[excess > 0])[0] * _units(box)

    def _slopes(self) -> Floats:
        return np.asarray(np.linalg.lstsq(self.spread, self.pull)[0], np.float64)


def _units(box: Box) -> Floats:
    return np.where(box.span > 0, box.span, 1.0)
