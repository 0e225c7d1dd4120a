"""What islands and calls report."""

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
class Contenders:
    """Candidates that may belong in the result, each with its place in the order of counting."""

    places: Ints  # (n, 2): the position, and the index in that generation
    members: Population
    outputs: list[dict[str, Any]]

    @staticmethod
    def empty(width: int, objectives: int) -> "Contenders":
        return Contenders(np.empty((0, 2), np.int64), Population.empty(width, objectives), [])

    @staticmethod
    def join(parts: Sequence["Contenders"]) -> "Contenders":
        return Contenders(
            np.concatenate([part.places for part in parts]),
            Population.join([part.members for part in parts]),
            [outputs for part in parts for outputs in part.outputs],
        )

    def __len__(self) -> int:
        return len(self.outputs)

    def take(self, rows: Ints) -> "Contenders":
        return Contenders(self.places[rows], self.members.take(rows), [self.outputs[row] for row in rows.tolist()])


@stored("fault")
@dataclass(slots=True)
class Failures:
    """Candidates of one generation that failed in the same way."""

    position: int
    indices: Ints
    failure: str
    cause: str


@stored("trace")
@dataclass(slots=True)
class Trace:
    rows: Floats  # (finished generations, COLUMNS)
    contenders: Contenders
    failures: list[Failures]
    figures: dict[int, dict[str, Any]]  # by position


@stored("calls")
@dataclass(slots=True)
class Calls:
    """Trials for which the evaluator was really called."""

    places: Ints  # (n, 4): run, generation, island, index
    genes: Floats
    outcomes: Outcomes

    @staticmethod
    def join(parts: Sequence["Calls"]) -> "Calls":
        outcomes = Outcomes.of([part.outcomes.row(row) for part in parts for row in range(len(part))])
        return Calls(np.concatenate([p.places for p in parts]), np.concatenate([p.genes for p in parts]), outcomes)

    def __len__(self) -> int:
        return len(self.genes)

    def part(self, rows: list[int]) -> "Calls":
        if len(rows) == len(self):
            return self
        return Calls(self.places[rows], self.genes[rows], Outcomes.of([self.outcomes.row(row) for row in rows]))


@stored("call-block")
@dataclass(slots=True)
class CallBlock:
    """Cheap calls. The controller only stores them, so they come as packed lists of Calls."""

    count: int
    calls: bytes
    failed_count: int
    failed: bytes  # those that failed, again: they outlast the rest


@stored("control")
@dataclass(slots=True)
class Control:
    """A call that worked, and so can show whether the evaluator still does."""

    places: Ints  # one row
    genes: Floats
    key: int
    seconds: float


@stored("call-report")
@dataclass(slots=True)
class CallReport:
    """The calls that one task made."""

    paid: dict[int, Calls]  # by key, one call each
    cheap: CallBlock  # the latest, if there were more than are ever kept
    cheap_count: int
    seconds: float  # of all the calls
    longest: float
    control: Control | None  # one that worked, if any did
    streak: int  # the calls after the last that worked
    streak_keys: list[int]  # of those that are paid
    cause: str  # of the last failure
