"""Scored individuals as parallel arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.serialization import stored


@stored("population")
@dataclass(slots=True)
class Population:
    """One row an individual. Every objective is minimised. A failed evaluation has infinite objectives and violation,
    so it ranks last, and no NaN is ever held."""

    genes: Floats  # (n, space.width)
    objectives: Floats  # (n, number of objectives)
    violation: Floats  # (n,), 0 when feasible

    @staticmethod
    def empty(width: int, objectives: int) -> "Population":
        return Population(np.empty((0, width)), np.empty((0, objectives)), np.empty(0))

    @staticmethod
    def join(parts: Sequence["Population"]) -> "Population":
        return Population(
            np.concatenate([part.genes for part in parts]),
            np.concatenate([part.objectives for part in parts]),
            np.concatenate([part.violation for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.violation)

    def take(self, rows: Ints | Sequence[int]) -> "Population":
        """A copy of these rows."""
        return Population(self.genes[rows], self.objectives[rows], self.violation[rows])

    def put(self, rows: Ints | Sequence[int], others: "Population") -> None:
        self.genes[rows] = others.genes
        self.objectives[rows] = others.objectives
        self.violation[rows] = others.violation

    def ranking(self) -> Ints:
        """Rows from best to worst: least violation, then the first objective, then the earlier row."""
        return np.lexsort((self.objectives[:, 0], self.violation))


@stored("scored")
@dataclass(slots=True)
class Scored(Population):
    """Candidates fresh from evaluation, with every constraint's signed excess for methods that model them.

    A column is met when it is <= 0, and `violation` sums the positive parts. An equality h == 0 is two neighbouring
    columns, h - tolerance and -h - tolerance. Rows that failed hold infinity. When a whole batch fails, the shapes of
    the evaluator's outputs may be unknown, and then there are no columns.
    """

    excess: Floats  # (n, number of scalar constraints)

    def take(self, rows: Ints | Sequence[int]) -> "Scored":
        return Scored(self.genes[rows], self.objectives[rows], self.violation[rows], self.excess[rows])

    def part(self, rows: slice) -> "Scored":
        """A view of these rows."""
        return Scored(self.genes[rows], self.objectives[rows], self.violation[rows], self.excess[rows])


def join_scored(parts: Sequence[Scored], least_columns: int = 0) -> Scored:
    """Parts in which every call failed may lack the constraints' columns."""
    whole = Population.join(parts)
    excess = np.zeros((len(whole), max(least_columns, *(part.excess.shape[1] for part in parts))))
    row = 0
    for part in parts:
        excess[row : row + len(part), : part.excess.shape[1]] = part.excess
        row += len(part)
    excess[whole.violation == np.inf] = np.inf
    return Scored(whole.genes, whole.objectives, whole.violation, excess)
