"""A window on the latest evaluations, for fitting models."""

from dataclasses import dataclass

import numpy as np

from islands.core.arrays import Floats
from islands.core.serialization import stored

LARGEST = 1e100  # so that squares and sums stay finite


@stored("pareto.samples")
@dataclass(slots=True)
class Samples:
    points: Floats
    values: Floats

    @staticmethod
    def none() -> "Samples":
        return Samples(np.empty((0, 0)), np.empty((0, 0)))

    def __len__(self) -> int:
        return len(self.points)

    def add(self, points: Floats, values: Floats, room: int) -> None:
        if values.shape[1] != self.values.shape[1]:  # at first, and when an evaluator's arrays change in length
            self.points, self.values = points[:0], values[:0]
        self.points = np.concatenate([self.points, points])[-room:]
        self.values = np.concatenate([self.values, values.clip(-LARGEST, LARGEST)])[-room:]
