"""The genetic algorithm: select parents, cross and mutate them, and choose the survivors."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, isqrt
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from islands.algorithms.base import Algorithm, Context, Demand, IslandLayout, Settings
from islands.algorithms.generational import Generation, Generational
from islands.core import limits
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.errors import JobError
from islands.operators.registry import Named
from islands.operators.sampling import first_population
from islands.operators.schemata import Schemata
from islands.operators.survivors import keep_best
from islands.operators.variation import Crossovers, Mutations, Variation
from islands.problems.base import Problem

_ONE = "A name, or a table of `name` and parameters."
SelectionField = Annotated[Any, Named("selection"), Field(validate_default=True, description=_ONE)]
SurvivorsField = Annotated[Any, Named("survivors"), Field(validate_default=True, description=_ONE)]


class GaSettings(Settings):
    """A genetic algorithm for any mix of variables, made of the operators that the job names."""

    selection: SelectionField = "tournament"
    crossover: Crossovers = None
    mutation: Mutations = None
    survivors: SurvivorsField = "plus"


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
        if not isinstance(settings, GaSettings):  # `auto` has no operators to name
            settings = self.Settings(name=settings.name, horizon=settings.horizon)
        super().__init__(settings, context)
        require_one_objective(self.problem)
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
        return resolve_name("islands.algorithms.match:MatchGa") if problem.match and cls is Ga else cls

    @classmethod
    def settle(cls, settings: Any, problem: Problem) -> None:
        if isinstance(settings, GaSettings):
            cls.vary(settings, problem).settle(settings)

    @classmethod
    def vary(cls, settings: Any, problem: Problem) -> Variation:
        space = problem.space
        # Children must spread widely in few dimensions, or the population collapses before it reaches the optimum.
        # In many, wide moves in hundreds of genes at once are nearly all worse than their parents.
        reals = sum(len(variable.low) for variable in space.variables.values() if variable.kind == "real")
        preferred = {"crossover": {"name": "sbx", "rate": 1.0, "eta": min(max(reals / 25, 0.5), 20.0)}}
        if space.kinds == {"real"} and not problem.has_evaluator:
            # Over thousands of generations the fine work is crossover's, and a mutation spoils the child that it hits.
            preferred["mutation"] = {"name": "polynomial", "rate": 0.3 / reals}
        return Variation(space, settings.crossover, settings.mutation, preferred)

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        workers = parallelism or 1
        if problem.has_evaluator and workers > 1:
            # Each small island waits only for its own slowest call, and there are four calls in hand for each worker.
            count = min(max(ceil(workers / 2), 2), limits.ISLANDS)
            return IslandLayout(count, size=max(ceil(4 * workers / count), 8), interval=5, migrants=1)
        size = min(max(isqrt(horizon) // 4 * 2, 16), 256)
        if problem.space.kinds & {"tree", "machine"}:  # programs are found by breadth more than by polishing
            size = min(max(horizon // 50, size), 1_000)
        generations = horizon // size
        # A second island is worth its share of the budget only once the first has had time to converge.
        count = max(min(generations // max(2_000, 20 * problem.space.width), 8), min(generations // 100, workers), 1)
        # Cheap generations take microseconds, and workers that swap migrants often spend their time waiting.
        interval = 5 if problem.has_evaluator else min(max(generations // 10, 5), 200)
        return IslandLayout(count, size, interval, migrants=max(size // 64, 1))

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


def require_one_objective(problem: Problem) -> None:
    if len(problem.objectives) > 1:
        raise JobError("algorithm.name", 'this method handles one objective; for several, use "nsga2" or "auto"')


def unscored(genes: Floats) -> Population:
    return Population(genes, np.full((len(genes), 1), np.inf), np.full(len(genes), np.inf))
