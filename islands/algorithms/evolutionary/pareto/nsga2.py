"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002), with a survivor rule that also works for many objectives."""

from dataclasses import dataclass
from math import isqrt
from typing import Any, ClassVar

import numpy as np

from islands.algorithms.base import Context, Demand, IslandLayout, Settings
from islands.algorithms.evolutionary.pareto.mating import couples, repeats, tournament
from islands.algorithms.evolutionary.pareto.survival import best_first
from islands.algorithms.overlapping import Batches, Overlapping
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.errors import JobError
from islands.operators.sampling import sample
from islands.operators.variation import Crossovers, Mutations, Variation
from islands.problems.base import Problem

# All of these are tuned, on other instances of benchmarks.fronts.
_RETRIES = 3  # mutations given to a repeated child; a small space may hold nothing new
_GENERATIONS = 2_000  # that an island should get before the budget is shared with another
_SIZE, _MOST_ISLANDS, _FEWEST_PARENTS = (12, 200), 8, 4
_PARALLEL_SIZE, _CALLS_IN_HAND = 24, 3  # for each worker
# Wider than the paper's 20: a small population otherwise creeps, and cannot win back a lost part of the front.
_OPERATORS = {"crossover": {"name": "sbx", "eta": 2}, "mutation": {"name": "polynomial", "eta": 8}}


class Nsga2Settings(Settings):
    """A genetic algorithm for several objectives and any mix of variables."""

    crossover: Crossovers = None
    mutation: Mutations = None


@stored("nsga2")
@dataclass(slots=True)
class Nsga2State:
    population: Population  # best first
    sampled: int = 0  # random rows asked for
    evaluations: int = 0


class Nsga2(Overlapping[Nsga2State]):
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
        size = min(_affordable(problem, horizon), _SIZE[1])
        count = min(max(horizon // (size * _GENERATIONS), 1), _MOST_ISLANDS)
        if problem.has_evaluator and (parallelism or 1) > 1:
            # Islands wait only for their own slowest call, so several keep the workers busier than one.
            size = min(size, _PARALLEL_SIZE)
            count = -(-_CALLS_IN_HAND * (parallelism or 1) // size)
            return IslandLayout(count, size, interval=2, migrants=size // 3)
        return IslandLayout(count, size, interval=20, migrants=size // 8)

    def begin(self, rng: Rng) -> Nsga2State:
        return Nsga2State(Population.empty(self.space.width, len(self.problem.objectives)))

    def propose(self, state: Nsga2State, count: int, demand: Demand, rng: Rng) -> tuple[Floats, Any]:
        """The notes say whether the batch scores the population afresh."""
        if self.is_sampling(state):
            return self.sample(state, count, rng), False
        population, breeding = state.population, self.breeding(state, 1.0)
        parents = couples(population.objectives[:breeding], tournament(count, breeding, rng), rng)
        children = self.variation.breed(population.genes, parents, rng, self.progress(state))
        self.renew(population, children, rng)
        if self.problem.noisy:  # a lucky score must not keep its owner alive
            return np.concatenate([children, population.genes]), True
        return children, False

    def update(self, state: Nsga2State, notes: Any, scored: Scored, rng: Rng) -> None:
        self.survive(state, scored if notes else Population.join([scored, state.population]))
        state.evaluations += len(scored)

    def immigrate(self, state: Nsga2State, results: Population, rng: Rng) -> None:
        self.survive(state, Population.join([state.population, results]))

    def members(self, state: Nsga2State) -> Population:
        return state.population

    def emigrants(self, state: Batches[Nsga2State], count: int) -> Population:
        """The better half takes turns, since the very first rows are always the front's ends."""
        population = self.population(state)
        if len(self.problem.objectives) == 1 or count >= len(population):
            return super().emigrants(state, count)
        turn = state.method.evaluations // self.size % max(len(population) // 2 - count + 1, 1)
        return population.take(turn + np.arange(count))

    def is_sampling(self, state: Nsga2State) -> bool:
        return not len(state.population) or (state.sampled < self.size and len(state.population) < self.size)

    def sample(self, state: Nsga2State, count: int, rng: Rng) -> Floats:
        state.sampled += count
        return sample(self.space, count, rng)

    def progress(self, state: Nsga2State) -> float:
        return min(state.evaluations / self.horizon, 1.0)

    def breeding(self, state: Nsga2State, at_first: float) -> int:
        """How many of the best are parents: a share of what the budget affords, which grows as it is spent.

        A few parents converge faster than many, and every prefix of the population is spread over the front.
        """
        share = min(self._affordable, self.size) * (at_first + self.progress(state))
        return min(max(round(share), _FEWEST_PARENTS), len(state.population))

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
    return max(isqrt(horizon * len(problem.objectives)) // 4, _SIZE[0])


def _variation(settings: Any, problem: Problem) -> Variation:
    named = settings if isinstance(settings, Nsga2Settings) else Nsga2Settings.model_validate({})
    return Variation(problem.space, named.crossover, named.mutation, _OPERATORS)
