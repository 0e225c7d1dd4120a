"""Rounds of edge assembly crossover (GA-EAX: Nagata and Kobayashi, 2013), which pool their champions.

A round builds fresh tours by local search and breeds them until they stop improving. Its survivors then meet the
champions of earlier rounds and of other islands. Those went wrong in other places, so their children are often
better than any of them. The next round is larger.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.algorithms.base import Demand, IslandLayout
from islands.applications.tsp.search.construction import construct
from islands.applications.tsp.search.crossover import Census, breed, take_census
from islands.applications.tsp.search.local_search import descend, kick
from islands.applications.tsp.search.long_edges import reconnect
from islands.applications.tsp.search.method import TourSearch, fit_layout
from islands.applications.tsp.search.neighbours import Nodes
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.problems.base import Problem

FIRST_ROUND = 50  # tours
LARGEST_ROUND = 300
GROWTH = 1.5
CHAMPIONS = 16
PATIENCE = 3  # passes over the population that improve nothing

# From this size the first round is slow, so every few generations go to kicking the best tour until it is overtaken.
PACED_NODES = 3_000
PACE_INTERVAL = 5
PACE_KICKS = 200

_FIRST_ROUND_NODES, _ROUND_NODES = 500_000, 1_000_000  # in all tours: these bound the state
_BUILT_NODES, _BRED_NODES = 30_000, 600_000  # and these the time of a generation


@stored("tsp.eax")
@dataclass(slots=True)
class EaxState:
    given: Floats  # initial tours that have not been searched from yet
    tours: Nodes
    costs: Floats
    champions: Nodes  # best first
    champion_costs: Floats
    census: Census  # of `tours`; empty until they are all built
    waiting: Ints  # the rows that this pass has yet to breed, each with the next
    asked: Ints  # the rows of `tours` being scored; none when it is a candidate for champion
    size: int  # of this round
    pacing: bool
    generation: int = 0
    idle: int = 0  # pairs bred since the last generation that improved one
    pooled: bool = False  # whether the champions have joined this round


class EdgeAssembly(TourSearch[EaxState]):
    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        cities = problem.space.width
        size = min(max(FIRST_ROUND, cities // 3), LARGEST_ROUND, _ROUND_NODES // cities)
        return fit_layout(cities, parallelism, size, interval=25, migrants=2)

    def begin(self, initial: Floats, rng: Rng) -> EaxState:
        nodes = self.network.nodes
        tours, costs, rows = np.empty((0, nodes), np.int32), np.empty(0), np.empty(0, np.int64)
        size = min(max(min(FIRST_ROUND, _FIRST_ROUND_NODES // nodes), len(initial)), self.size)
        census = np.empty(0, np.int32)
        return EaxState(initial.copy(), tours, costs, tours, costs, census, rows, rows, size, nodes >= PACED_NODES)

    def propose(self, state: EaxState, demand: Demand, rng: Rng) -> Floats:
        if not state.generation and len(state.given):
            return state.given.copy()
        if state.pacing and state.generation % PACE_INTERVAL == 1:
            return self.network.genes(self._pace(state, rng))
        if len(state.census) and state.idle >= PATIENCE * max(len(state.tours), 8):
            self._end_stage(state)
        state.asked = self._breed(state, rng) if len(state.census) else self._build(state, rng)
        return self.network.genes(state.tours[state.asked])

    def update(self, state: EaxState, scored: Scored, rng: Rng) -> None:
        state.generation += 1
        if len(state.asked):
            state.costs[state.asked] = self.network.costs(scored)
        else:
            self.immigrate(state, scored, rng)

    def immigrate(self, state: EaxState, migrants: Population, rng: Rng) -> None:
        self._crown(state, self.network.tours(migrants.genes), self.network.costs(migrants))

    def members(self, state: EaxState) -> Population:
        return self.leaders(state, self.size)

    def leaders(self, state: EaxState, count: int) -> Population:
        tours, costs = np.vstack([state.champions, state.tours]), np.append(state.champion_costs, state.costs)
        return self._as_population(tours[np.argsort(costs, kind="stable")[:count]])

    def _build(self, state: EaxState, rng: Rng) -> Ints:
        graph, built = self.network.graph, len(state.tours)
        count = min(state.size - built, max(1, _BUILT_NODES // self.network.nodes))
        fresh = list(self.network.tours(state.given[:count]))
        state.given = state.given[count:]
        fresh += [construct(graph, rng) for _ in range(count - len(fresh))]
        for tour in fresh:  # single steps: deeper chains give shorter tours, but too much alike
            descend(graph, tour, generator(rng).permutation(tour), depth=1)
        state.tours = np.vstack([state.tours, *fresh])
        state.costs = np.append(state.costs, np.full(count, np.inf))
        if len(state.tours) == state.size:
            self._begin_stage(state)
        return np.arange(built, built + count)

    def _breed(self, state: EaxState, rng: Rng) -> Ints:
        if len(state.waiting) < 2:
            order = generator(rng).permutation(len(state.tours))
            state.waiting = np.append(order, order[0])
        count = min(len(state.waiting) - 1, max(1, _BRED_NODES // self.network.nodes))
        ring, state.waiting = state.waiting[: count + 1], state.waiting[count:]
        replaced = breed(self.network.graph, state.tours, ring, state.census, state.pooled or state.idle > 0, rng)
        state.idle = 0 if replaced else state.idle + count
        return ring[:-1]

    def _pace(self, state: EaxState, rng: Rng) -> Nodes:
        """A candidate for champion: the best one so far, after some kicks."""
        if len(state.champions):
            tour = state.champions[0].copy()
            state.pacing = not len(state.census) or bool(state.champion_costs[0] < state.costs.min())
        else:
            tour = reconnect(self.network.graph, state.tours[state.costs.argmin()].copy(), rng)
        kick(self.network.graph, tour, generator(rng).integers(len(tour), size=PACE_KICKS, dtype=np.int32), rng)
        state.asked = state.asked[:0]
        return tour[None]

    def _begin_stage(self, state: EaxState) -> None:
        state.census = take_census(self.network.graph, state.tours)
        state.waiting, state.idle = state.waiting[:0], 0

    def _end_stage(self, state: EaxState) -> None:
        best = [int(state.costs.argmin())]
        self._crown(state, state.tours[best], state.costs[best])
        state.pacing = False
        state.pooled = not state.pooled and len(state.champions) > 1
        if state.pooled:
            tours, costs = np.vstack([state.champions, state.tours]), np.append(state.champion_costs, state.costs)
            state.tours, state.costs = _distinct(tours, costs, min(self.size, 2 * CHAMPIONS))
            self._begin_stage(state)
        else:
            state.size = min(int(state.size * GROWTH), self.size)
            state.tours, state.costs, state.census = state.tours[:0], state.costs[:0], state.census[:0]

    def _crown(self, state: EaxState, tours: Nodes, costs: Floats) -> None:
        tours, costs = np.vstack([state.champions, tours]), np.append(state.champion_costs, costs)
        state.champions, state.champion_costs = _distinct(tours, costs, 1 if state.pacing else CHAMPIONS)


def _distinct(tours: Nodes, costs: Floats, most: int) -> tuple[Nodes, Floats]:
    """The best tours, one of each cost."""
    rows = np.unique(costs, return_index=True)[1][:most]
    return tours[rows], costs[rows]
