"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002), with a survivor rule that also works for many objectives."""

from dataclasses import dataclass
from math import isqrt
from typing import Any, ClassVar

import numpy as np

from islands.algorithms.base import Context, Demand, IslandLayout, Settings
from islands.algorithms.evolutionary.pareto.mating import couples, repeats, tournament
from islands.algorithms.evolutionary.pareto.survival import best_first
from islands.algorithms.generational import Generational
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.errors import JobError
from islands.operators.sampling import first_population
from islands.operators.variation import Crossovers, Mutations, Variation
from islands.problems.base import Problem

_RETRIES = 3  # mutations given to a repeated child; a small space may hold nothing new
_GENERATIONS = 2_000  # that an island should get before the budget is shared with another
# Wider than the usual 15 and 20: a small population otherwise creeps, and cannot win back a lost part of the front.
_OPERATORS = {"crossover": {"name": "sbx", "eta": 2}, "mutation": {"name": "polynomial", "eta": 8}}


class Nsga2Settings(Settings):
    """A genetic algorithm for several objectives and any mix of variables."""

    crossover: Crossovers = None
    mutation: Mutations = None


@stored("nsga2")
@dataclass(slots=True)
class Nsga2State:
    population: Population  # best first; until the first tell, its scores mean nothing
    evaluations: int


class Nsga2(Generational[Nsga2State]):
    """A genetic algorithm for several objectives and any mix of variables."""

    Settings: ClassVar[type[Settings]] = Nsga2Settings

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        if self.problem.match:
            raise JobError("algorithm.name", 'matches give no objectives to trade; use "ga" or "auto"')
        self.variation = _variation(settings, self.problem)
        self.horizon = context.horizon / context.layout.count
        self._affordable = _affordable(self.problem, int(self.horizon))
        if self.problem.noisy:
            self.batch_limit = 2 * self.size

    @classmethod
    def settle(cls, settings: Any, problem: Problem) -> None:
        if isinstance(settings, Nsga2Settings):
            _variation(settings, problem).settle(settings)

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        size = min(_affordable(problem, horizon), 200)
        count = min(max(horizon // (size * _GENERATIONS), 1), 8)
        if problem.has_evaluator and (parallelism or 1) > 1:
            # Islands wait only for their own slowest call, so several keep the workers busier than one.
            size = min(size, 24)
            count = -(-3 * (parallelism or 1) // size)
            return IslandLayout(count, size, interval=2, migrants=size // 3)
        return IslandLayout(count, size, interval=20, migrants=size // 8)

    def begin(self, initial: Floats, rng: Rng) -> Nsga2State:
        genes = first_population(self.space, initial, self.size, rng)
        objectives = np.full((self.size, len(self.problem.objectives)), np.inf)
        return Nsga2State(Population(genes, objectives, np.full(self.size, np.inf)), 0)

    def propose(self, state: Nsga2State, demand: Demand, rng: Rng) -> Floats:
        population = state.population
        if not state.evaluations:
            return population.genes
        breeding = self.breeding(state, 1.0)
        parents = couples(population.objectives[:breeding], tournament(self.size, breeding, rng), rng)
        children = self.variation.breed(population.genes, parents, rng, self.progress(state))
        self.renew(population, children, rng)
        if self.problem.noisy:  # a lucky score must not keep its owner alive
            return np.concatenate([children, population.genes])
        return children

    def update(self, state: Nsga2State, scored: Scored, rng: Rng) -> None:
        afresh = self.problem.noisy or not state.evaluations
        self.survive(state, scored if afresh else Population.join([scored, state.population]))
        state.evaluations += len(scored)

    def immigrate(self, state: Nsga2State, migrants: Population, rng: Rng) -> None:
        self.survive(state, Population.join([state.population, migrants]))

    def members(self, state: Nsga2State) -> Population:
        return state.population

    def leaders(self, state: Nsga2State, count: int) -> Population:
        """The better half takes turns, since the very first rows are always the front's ends."""
        if len(self.problem.objectives) == 1:
            return super().leaders(state, count)
        count = min(count, self.size)
        turn = state.evaluations // self.size % max(self.size // 2 - count + 1, 1)
        return state.population.take(turn + np.arange(count))

    def progress(self, state: Nsga2State) -> float:
        return min(state.evaluations / self.horizon, 1.0)

    def breeding(self, state: Nsga2State, at_first: float) -> int:
        """How many of the best are parents: a share of what the budget affords, which grows as it is spent.

        A few parents converge faster than many, and every prefix of the population is spread over the front.
        """
        return min(max(round(min(self._affordable, self.size) * (at_first + self.progress(state))), 4), self.size)

    def survive(self, state: Nsga2State, members: Population) -> Ints:
        rows = best_first(members, self.size)
        state.population = members.take(rows)
        return rows

    def renew(self, population: Population, children: Floats, rng: Rng) -> None:
        """Mutates the children that would teach nothing."""
        for _ in range(_RETRIES):
            rows = repeats(population.genes, children)
            if not len(rows):
                break
            changed = children[rows]
            self.variation.mutate(changed, rng)
            children[rows] = changed


def _affordable(problem: Problem, horizon: int) -> int:
    """The population that a budget can bring to the front."""
    return max(isqrt(horizon * len(problem.objectives)) // 4, 12)


def _variation(settings: Any, problem: Problem) -> Variation:
    named = settings if isinstance(settings, Nsga2Settings) else Nsga2Settings.model_validate({})
    return Variation(problem.space, named.crossover, named.mutation, _OPERATORS)
