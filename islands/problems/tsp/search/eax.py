"""Rounds of edge assembly crossover, which pool their champions.

A round builds fresh tours by local search and breeds them until they stop improving. Its survivors then meet the
champions of earlier rounds and of other islands. Those went wrong in other places, so their children are often
better than any of them. The next round is larger.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from islands.algorithms.base import Algorithm, Context, Layout
from islands.arrays import Floats, Ints, Rng
from islands.plain import stored
from islands.population import Population, Scored
from islands.problems.base import Problem
from islands.problems.tsp.problem import Tsp
from islands.problems.tsp.search.construction import construct
from islands.problems.tsp.search.crossover import Census, breed, take_census
from islands.problems.tsp.search.local_search import improve
from islands.problems.tsp.search.neighbours import Nodes
from islands.problems.tsp.search.network import Network
from islands.rng import generator

FIRST_ROUND = 24  # tours
GROWTH = 1.5
LARGEST_ROUND = 300
CHAMPIONS = 16
CHAIN_DEPTH = 2
PATIENCE = 3  # passes over the population in which nearly nothing improves

_POPULATION_NODES = 1_000_000  # bounds the state
_BUILT_NODES = 16_000  # these two bound the time of a generation
_BRED_NODES = 400_000


@stored("tsp.eax")
@dataclass(slots=True)
class State:
    given: Floats  # initial tours that have not been searched from yet
    tours: Nodes
    costs: Floats
    champions: Nodes  # best first
    champion_costs: Floats
    census: Census  # of `tours`; empty until the round's tours are built
    waiting: Ints  # the ring of rows that this pass has yet to breed, each with the next
    asked: Ints
    size: int  # of this round
    idle: int = 0  # pairs bred since the last that improved
    pooled: bool = False  # whether the champions have joined this round
    started: bool = False


class EdgeAssembly(Algorithm[State]):
    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self._champions = max(CHAMPIONS, context.layout.migrants)

    @cached_property
    def network(self) -> Network:
        return cast(Tsp, self.problem).network

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> Layout:
        size = min(LARGEST_ROUND, _POPULATION_NODES // problem.space.width)
        return Layout(count=parallelism or 2, size=size, interval=25, migrants=2)

    def start(self, initial: Floats, rng: Rng) -> State:
        none, rows = np.empty((0, self.network.nodes), np.int32), np.empty(0, np.int64)
        size = min(max(FIRST_ROUND, len(initial)), self.size)
        return State(initial.copy(), none, np.empty(0), none, np.empty(0), np.empty(0, np.int32), rows, rows, size)

    def ask(self, state: State, rng: Rng) -> Floats:
        if not state.started and len(state.given):
            return state.given.copy()
        if len(state.census) and state.idle >= PATIENCE * max(len(state.tours), 8):
            self._end_stage(state)
        if len(state.census):
            self._breed(state, rng)
        else:
            self._build(state, rng)
        return self.network.genes(state.tours[state.asked])

    def tell(self, state: State, scored: Scored, rng: Rng) -> None:
        state.started = True
        if len(state.asked):
            state.costs[state.asked] = self.network.costs(scored)
        else:
            self.accept(state, scored, rng)

    def accept(self, state: State, migrants: Population, rng: Rng) -> None:
        self._crown(state, self.network.tours(migrants.genes), self.network.costs(migrants))

    def population(self, state: State) -> Population:
        return self._best(state, self.size)

    def emigrants(self, state: State, count: int) -> Population:
        return self._best(state, count)

    def _best(self, state: State, count: int) -> Population:
        costs = np.concatenate([state.champion_costs, state.costs])
        tours = [*state.champions, *state.tours]
        rows = np.argsort(costs, kind="stable")[:count]
        chosen = np.array([tours[row] for row in rows], np.int32).reshape(len(rows), self.network.nodes)
        scored = self.problem.score(self.network.genes(chosen), None)
        return scored.take(scored.ranking())

    def _build(self, state: State, rng: Rng) -> None:
        graph, built = self.network.graph, len(state.tours)
        count = min(state.size - built, max(1, _BUILT_NODES // self.network.nodes))
        fresh = list(self.network.tours(state.given[:count]))
        state.given = state.given[count:]
        fresh += [construct(graph, rng) for _ in range(count - len(fresh))]
        for tour in fresh:
            improve(graph, tour, generator(rng).permutation(tour), CHAIN_DEPTH, rng)
        state.tours = np.vstack([state.tours, *fresh])
        state.costs = np.concatenate([state.costs, np.full(count, np.inf)])
        state.asked = np.arange(built, built + count)
        if len(state.tours) == state.size:
            self._begin_stage(state)

    def _breed(self, state: State, rng: Rng) -> None:
        if len(state.waiting) < 2:
            order = generator(rng).permutation(len(state.tours))
            state.waiting = np.append(order, order[0])
        count = min(len(state.waiting) - 1, max(1, _BRED_NODES // self.network.nodes))
        state.asked, state.waiting, donors = state.waiting[:count], state.waiting[count:], state.waiting[1 : count + 1]
        replaced = breed(self.network.graph, state.tours, state.asked, donors, state.census, rng)
        state.idle = 0 if replaced else state.idle + count

    def _begin_stage(self, state: State) -> None:
        state.census = take_census(self.network.graph, state.tours)
        state.waiting, state.idle = state.waiting[:0], 0

    def _end_stage(self, state: State) -> None:
        best = [int(state.costs.argmin())]
        self._crown(state, state.tours[best], state.costs[best])
        state.pooled = not state.pooled and len(state.champions) > 1
        if state.pooled:
            tours, costs = np.vstack([state.champions, state.tours]), np.append(state.champion_costs, state.costs)
            state.tours, state.costs = _distinct(tours, costs, min(self.size, 2 * CHAMPIONS))
            self._begin_stage(state)
        else:
            state.size = min(int(state.size * GROWTH), self.size)
            state.tours, state.costs, state.census = state.tours[:0], state.costs[:0], state.census[:0]

    def _crown(self, state: State, tours: Nodes, costs: Floats) -> None:
        tours, costs = np.vstack([state.champions, tours]), np.append(state.champion_costs, costs)
        state.champions, state.champion_costs = _distinct(tours, costs, self._champions)


def _distinct(tours: Nodes, costs: Floats, most: int) -> tuple[Nodes, Floats]:
    """The best tours, one of each cost."""
    rows = np.unique(costs, return_index=True)[1][:most]
    return tours[rows], costs[rows]
