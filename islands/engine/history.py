"""One run's progress by generation and island, thinned so that it stays bounded."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.serialization import stored

_MOST_ROWS = 1_024
_FEWEST_ROWS = 16
_MOST_ISLAND_ROWS = 65_536  # in a job
_MOST_GENES = 262_144  # in a job


@stored("history")
@dataclass(slots=True)
class History:
    """Keeps every `stride`th generation and the latest, and doubles the stride whenever it is full."""

    capacity: int
    stride: int
    generations: Ints
    evaluations: Ints
    best: Floats  # (rows, 2): violation and objective
    genes: Floats  # of the best; no columns when they would take too much room
    islands: Floats  # (rows, islands, records.COLUMNS)
    figures: dict[int, list[dict[str, Any]]]  # by generation, then island

    @staticmethod
    def empty(runs: int, islands: int, width: int, columns: int) -> "History":
        capacity = min(max(_MOST_ISLAND_ROWS // (runs * islands), _FEWEST_ROWS), _MOST_ROWS)
        width = width if runs * capacity * width <= _MOST_GENES else 0
        none = np.empty(0, np.int64)
        return History(
            capacity, 1, none, none, np.empty((0, 2)), np.empty((0, width)), np.empty((0, islands, columns)), {}
        )

    def wanted(self, first: int, last: int) -> Ints:
        """Which of these new generations to `extend` with."""
        while last // self.stride >= self.capacity:
            self.stride *= 2
        return np.append(np.arange(-(-first // self.stride) * self.stride, last, self.stride), last)

    def extend(
        self,
        generations: Ints,
        evaluations: Ints,
        best: Floats,
        genes: Floats,
        islands: Floats,
        figures: dict[int, list[dict[str, Any]]],
    ) -> None:
        """Replaces its arrays and never writes into them, so a shallow copy can be read from another thread."""
        kept = self.generations % self.stride == 0
        self.generations = np.concatenate([self.generations[kept], generations])
        self.evaluations = np.concatenate([self.evaluations[kept], evaluations])
        self.best = np.concatenate([self.best[kept], best])
        self.genes = np.concatenate([self.genes[kept], genes[:, : self.genes.shape[1]]])
        self.islands = np.concatenate([self.islands[kept], islands])
        self.figures = {key: value for key, value in self.figures.items() if key % self.stride == 0} | figures
