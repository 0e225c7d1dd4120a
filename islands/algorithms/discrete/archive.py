"""Everything that the surrogate has seen."""

from dataclasses import dataclass

import numpy as np

from islands.core.arrays import Bools, Floats, Ints
from islands.core.population import Population
from islands.core.serialization import stored

_MOST_ROWS = 2_000


@stored("discrete.archive")
@dataclass(slots=True)
class Archive:
    genes: Floats
    outputs: Floats  # the objective and the excesses, as scored
    standings: Floats  # violation and objective; the model's estimates, when scores are noisy
    landmarks: Bools  # rows with no better one close by

    @staticmethod
    def empty(width: int, outputs: int) -> "Archive":
        return Archive(np.empty((0, width)), np.empty((0, outputs)), np.empty((0, 2)), np.empty(0, np.bool_))

    def __len__(self) -> int:
        return len(self.genes)

    def ranking(self) -> Ints:
        return np.lexsort(self.standings.T[::-1])

    def leaders(self, count: int) -> Population:
        """The best distinct rows, with their standings for scores."""
        rows = self.ranking()[: 8 * count]
        rows = rows[np.sort(np.unique(self.genes[rows], axis=0, return_index=True)[1])[:count]]
        return Population(self.genes[rows], self.standings[rows, 1:], self.standings[rows, 0])

    def shows_equality(self) -> bool:
        """Whether two neighbouring excesses are opposites, with next to no room between them."""
        excess = self.outputs[:32, 1:]
        excess = excess[(np.abs(excess) < 1e100).all(axis=1)]
        room = np.abs(excess[:, 1:] + excess[:, :-1]).sum(axis=0)
        return bool((room < 1e-4 * np.abs(excess[:, 1:]).sum(axis=0)).any())

    def add(self, genes: Floats, outputs: Floats, standing: list[float], closeness: Floats) -> None:
        """Rows are close when no gene differs by as much as its `closeness`."""
        rivals = np.flatnonzero(self.landmarks)
        rivals = rivals[(np.abs(self.genes[rivals] - genes) < closeness).all(axis=1)]
        rivals = rivals[(self.standings[rivals, 0] == np.inf) == (standing[0] == np.inf)]
        landmark = all(standing < rival for rival in self.standings[rivals].tolist())
        self.landmarks[rivals] &= not landmark
        self.genes, self.outputs = np.vstack([self.genes, genes]), np.vstack([self.outputs, outputs])
        self.standings, self.landmarks = np.vstack([self.standings, standing]), np.append(self.landmarks, landmark)

    def trim(self) -> None:
        """Keeps the best and the latest."""
        if len(self) > _MOST_ROWS:
            rows = np.union1d(self.ranking()[: _MOST_ROWS // 8], np.arange(len(self) - _MOST_ROWS * 3 // 4, len(self)))
            self.genes, self.outputs = self.genes[rows], self.outputs[rows]
            self.standings, self.landmarks = self.standings[rows], self.landmarks[rows]
