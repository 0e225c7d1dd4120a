"""What the numeric members of a portfolio share. Each reads `demand.record`, and starts with no initial rows."""

from math import inf
from typing import Any

from islands.algorithms.base import Algorithm, Context, State
from islands.algorithms.generational import Generation, Generational
from islands.algorithms.numeric.box import Box
from islands.algorithms.record import Record
from islands.core.arrays import Floats, Rng
from islands.core.population import Population
from islands.errors import JobError
from islands.problems.base import Problem

CENTRAL = 0.6  # the middle share of each range, in which global runs start; tuned on BBOB


def require_numeric(name: str, problem: Problem) -> None:
    if problem.match:
        raise JobError("algorithm.name", f"{name} needs a fitness, and matches give none; use auto or ga")
    if len(problem.objectives) > 1:
        raise JobError("algorithm.name", f"{name} takes one objective; for several use auto or nsga2")
    if others := ", ".join(sorted(problem.space.kinds - {"real", "int"})):
        raise JobError("algorithm.name", f"{name} takes real and int variables, not {others} genes; use auto or ga")


def incumbent(record: Record) -> float:
    """The feasible value that a run has to beat."""
    return record.best.objectives.item() if len(record.best) and record.best.violation[0] == 0 else inf


class NumericMember(Algorithm[State]):
    """Unless it says otherwise, it leaves migrants and the population to the portfolio."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self.box = Box.of(self.space)
        self.nobody = Population.empty(self.box.width, 1)

    def remaining(self, record: Record) -> int:
        """The island's evaluations left to plan for. A run that outlives its horizon plans for as much again."""
        budget = max(1, self.context.horizon // self.context.layout.count)
        return (budget << (record.spent // budget).bit_length()) - record.spent

    def origin(self, record: Record, rng: Rng) -> Floats:
        """Where to search from: the best known, an initial row, or else the centre, which one island tries once."""
        if len(record.best):
            return record.best.genes[0].copy()
        if self.context.island or record.spent:
            return self.box.sample(1, rng, CENTRAL)[0]
        return record.pending[0].copy() if len(record.pending) else self.box.repair(self.box.centre)

    def accept(self, state: State, results: Population, rng: Rng) -> None:
        return

    def population(self, state: State) -> Population:
        return self.nobody


class NumericGenerational(Generational[State], NumericMember[Generation[State]]):
    def immigrate(self, state: State, migrants: Population, rng: Rng) -> None:
        return

    def members(self, state: State) -> Population:
        return self.nobody
