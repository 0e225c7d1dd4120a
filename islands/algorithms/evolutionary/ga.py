"""The genetic algorithm (Goldberg, 1989): select parents, cross and mutate them, and choose the survivors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from islands.algorithms.base import Algorithm, Context, Demand, IslandLayout, Settings
from islands.algorithms.evolutionary.breeding import GaSettings, ga_layout, ga_variation, with_operators
from islands.algorithms.evolutionary.coevolution import Coevolution
from islands.algorithms.generational import Generation, Generational
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.errors import JobError
from islands.operators.sampling import first_population
from islands.operators.schemata import Schemata
from islands.operators.survivors import keep_best
from islands.operators.variation import Variation
from islands.problems.base import Problem


@stored("ga")
@dataclass(slots=True)
class GaState:
    population: Population  # until the first tell, its scores mean nothing
    evaluations: int
    memory: list[float]  # the selection's


class Ga(Generational[GaState]):
    """A genetic algorithm for any mix of variables, made of the operators that the job names."""

    Settings: ClassVar[type[Settings]] = GaSettings

    def __init__(self, settings: Any, context: Context) -> None:
        settings = with_operators(settings)
        super().__init__(settings, context)
        if len(self.problem.objectives) > 1:
            raise JobError("algorithm.name", 'this method handles one objective; for several, use "nsga2" or "auto"')
        self.variation = self.vary(settings, self.problem)
        self._schemata = Schemata(context.watch, self.problem, settings.selection, self.variation)
        self._select, self._survive = settings.selection.bind(), settings.survivors.bind()
        self._children, self._staying = settings.survivors.counts(self.size)
        self._parents = self._children + self._children % 2
        self._horizon = context.horizon / context.layout.count
        self._noisy = self.problem.noisy
        if self._noisy:
            self.batch_limit = self._children + self._staying

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        return Coevolution if problem.match and cls is Ga else cls

    @classmethod
    def settle(cls, settings: Any, problem: Problem) -> None:
        if isinstance(settings, GaSettings):
            cls.vary(settings, problem).settle(settings)

    @classmethod
    def vary(cls, settings: Any, problem: Problem) -> Variation:
        return ga_variation(settings, problem)

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        return ga_layout(problem, horizon, parallelism)

    def begin(self, initial: Floats, rng: Rng) -> GaState:
        return GaState(unscored(first_population(self.space, initial, self.size, rng)), 0, [])

    def propose(self, state: GaState, demand: Demand, rng: Rng) -> Floats:
        population = state.population
        if not state.evaluations:
            return population.genes
        parents = self._select(population, self._parents, state.memory, rng)
        children = self._breed(population, parents, rng, min(state.evaluations / self._horizon, 1.0))
        if self._parents != self._children:
            children = children[:-1]
        if self._noisy:  # a lucky score must not keep its owner alive
            return np.concatenate([population.genes[population.ranking()[: self._staying]], children])
        return children

    def update(self, state: GaState, scored: Scored, rng: Rng) -> None:
        if state.evaluations and not self._noisy:
            self._survive(state.population, scored)
        else:
            state.population = scored.take(np.arange(self.size))
            if len(scored) > self.size:
                self._survive(state.population, scored.take(np.arange(self.size, len(scored))))
        state.evaluations += len(scored.violation)

    def immigrate(self, state: GaState, migrants: Population, rng: Rng) -> None:
        keep_best(state.population, migrants)

    def members(self, state: GaState) -> Population:
        return state.population

    def figures(self, state: Generation[GaState]) -> dict[str, Any]:
        return {"schemata": self._schemata.measure(self.members(state.method), state.method.memory)}

    def _breed(self, population: Population, parents: Ints, rng: Rng, progress: float) -> Floats:
        return self.variation.breed(population.genes, parents, rng, progress, self._nursery)

    @cached_property
    def _nursery(self) -> Floats:
        return np.empty((self._parents, self.space.width))


def unscored(genes: Floats) -> Population:
    return Population(genes, np.full((len(genes), 1), np.inf), np.full(len(genes), np.inf))
