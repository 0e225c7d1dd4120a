"""What islands report about their generations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.population import Population
from islands.core.serialization import stored
from islands.evaluators.outcomes import Outcomes

# The columns of a finished generation's row.
POSITION, SIZE, BEST_VIOLATION, BEST, MEAN, IMMIGRANTS = range(6)
COLUMNS = 6


@stored("notes")
@dataclass(slots=True)
class Notes:
    """Candidates that may belong in the result, each with its place in the order of counting."""

    places: Ints  # (n, 2): the position, and the index in that generation
    members: Population
    outputs: list[dict[str, Any]]

    @staticmethod
    def empty(width: int, objectives: int) -> "Notes":
        return Notes(np.empty((0, 2), np.int64), Population.empty(width, objectives), [])

    @staticmethod
    def join(parts: Sequence["Notes"]) -> "Notes":
        return Notes(
            np.concatenate([part.places for part in parts]),
            Population.join([part.members for part in parts]),
            [outputs for part in parts for outputs in part.outputs],
        )

    def __len__(self) -> int:
        return len(self.outputs)

    def take(self, rows: Ints) -> "Notes":
        return Notes(self.places[rows], self.members.take(rows), [self.outputs[row] for row in rows.tolist()])


@stored("fault")
@dataclass(slots=True)
class Fault:
    """Candidates of one generation that failed in the same way."""

    position: int
    indices: Ints
    failure: str
    cause: str


@stored("trace")
@dataclass(slots=True)
class Trace:
    rows: Floats  # (finished generations, COLUMNS)
    notes: Notes
    faults: list[Fault]
    figures: dict[int, dict[str, Any]]  # by position


@stored("calls")
@dataclass(slots=True)
class Calls:
    """Calls of the evaluator that were really made, for neighbouring or scattered candidates."""

    places: Ints  # (n, 4): run, generation, island, index
    genes: Floats
    outcomes: Outcomes

    def __len__(self) -> int:
        return len(self.genes)

    def part(self, rows: list[int]) -> "Calls":
        if len(rows) == len(self):
            return self
        return Calls(self.places[rows], self.genes[rows], Outcomes.of([self.outcomes.row(row) for row in rows]))


@stored("bill")
@dataclass(slots=True)
class Bill:
    """The calls that one task made. The controller only stores the cheap ones, so they come packed."""

    paid: dict[int, Calls]  # by key
    cheap: bytes  # a list of Calls: the latest, if there were more than are ever kept
    kept: int  # calls in that list
    cheap_count: int
    seconds: float  # of all the calls
    longest: float
