"""An asynchronous genetic algorithm (Zeigler and Kim, 1993): it breeds whenever a worker is free."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.algorithms.base import Context, Demand
from islands.algorithms.evolutionary.breeding import ga_variation, with_operators
from islands.algorithms.overlapping import Overlapping
from islands.core.arrays import Floats, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.operators.sampling import sample
from islands.operators.survivors import keep_best


@stored("asynchronous-ga")
@dataclass(slots=True)
class AsynchronousState:
    population: Population
    memory: list[float]  # the selection's


class AsynchronousGa(Overlapping[AsynchronousState]):
    """`ga` with its default operators, whose generations may overlap."""

    def __init__(self, settings: Any, context: Context) -> None:
        settings = with_operators(settings)
        super().__init__(settings, context)
        self._variation, self._select = ga_variation(settings, self.problem), settings.selection.bind()

    def usual_parallelism(self) -> int:
        return self.size

    def begin(self, rng: Rng) -> AsynchronousState:
        return AsynchronousState(Population.empty(self.space.width, 1), [])

    def propose(self, state: AsynchronousState, count: int, demand: Demand, rng: Rng) -> tuple[Floats, Any]:
        """The notes say whether the batch scores the population afresh."""
        population = state.population
        if len(population) < self.size:
            return sample(self.space, count, rng), False
        if self.problem.noisy:  # the last batch back replaces the population, so more workers must mean larger ones
            count = max(count, demand.parallelism - self.size)
        children = self._variation.breed(population.genes, self._select(population, count, state.memory, rng), rng)
        if self.problem.noisy:  # a lucky score must not keep its owner alive
            return np.concatenate([population.genes, children]), True
        return children, False

    def update(self, state: AsynchronousState, notes: Any, scored: Scored, rng: Rng) -> None:
        if notes:
            state.population = Population.empty(self.space.width, 1)
        self.immigrate(state, scored, rng)

    def immigrate(self, state: AsynchronousState, results: Population, rng: Rng) -> None:
        if room := min(self.size - len(state.population), len(results)):
            state.population = Population.join([state.population, results.take(np.arange(room))])
            results = results.take(np.arange(room, len(results)))
        if len(results):
            keep_best(state.population, results)

    def members(self, state: AsynchronousState) -> Population:
        return state.population
