"""Scored individuals as parallel arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.serialization import stored

_NO_COLUMNS: Ints = np.empty(0, np.int64)
_NO_OUTPUTS: Floats = np.empty((0, 0))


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
    equalities: Ints = field(default_factory=lambda: _NO_COLUMNS)  # the first column of each equality's pair
    # The evaluator's outputs that the formulas read, flat and side by side, for `Problem.predict`. They are as it gave
    # them, so they may not be finite, and mean nothing in a row that failed. There are no columns without an
    # evaluator, or when the outputs hold text, are very many, or differ in shape between rows that did not fail.
    outputs: Floats = field(default_factory=lambda: _NO_OUTPUTS)
    shapes: dict[str, list[int]] = field(default_factory=dict)  # of those outputs, in order

    def __post_init__(self) -> None:
        if self.outputs is _NO_OUTPUTS:
            self.outputs = self.excess[:, :0]

    def take(self, rows: Ints | Sequence[int]) -> "Scored":
        return self._rows(rows)

    def part(self, rows: slice) -> "Scored":
        """A view of these rows."""
        return self._rows(rows)

    def _rows(self, rows: Ints | Sequence[int] | slice) -> "Scored":
        scores = self.objectives[rows], self.violation[rows], self.excess[rows]
        outputs = self.outputs[rows] if self.shapes else _NO_OUTPUTS
        return Scored(self.genes[rows], *scores, self.equalities, outputs, self.shapes)


def join_scored(parts: Sequence[Scored], least_columns: int = 0) -> Scored:
    """Parts in which every call failed may lack the columns of the constraints and of the outputs."""
    whole = Population.join(parts)
    widest = max(parts, key=lambda part: (part.excess.shape[1], len(part.equalities)))
    excess = _stack([part.excess for part in parts], max(least_columns, widest.excess.shape[1]))
    excess[whole.violation == np.inf] = np.inf
    joined = Scored(whole.genes, whole.objectives, whole.violation, excess, widest.equalities)
    if any(part.shapes for part in parts):
        scoring = [part for part in parts if part.violation.min(initial=np.inf) < np.inf]
        if scoring and all(part.shapes == scoring[0].shapes for part in scoring):
            width = scoring[0].outputs.shape[1]
            joined.outputs = _stack([part.outputs[:, :width] for part in parts], width)
            joined.shapes = scoring[0].shapes
    return joined


def _stack(matrices: Sequence[Floats], width: int) -> Floats:
    """One below another, with zeros to the right of the narrow ones."""
    stacked, row = np.zeros((sum(map(len, matrices)), width)), 0
    for matrix in matrices:
        stacked[row : row + len(matrix), : matrix.shape[1]] = matrix
        row += len(matrix)
    return stacked
