"""Chained Lin-Kernighan search (Martin, Otto and Felten, 1991), for instances too large for a population.

Every island starts from the same tour and sweeps over its nodes, kicking and repairing. The sweeps start far apart, and
an island grafts its migrants' changes elsewhere onto its own tour, so the islands' gains add up.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.algorithms.base import Demand, IslandLayout
from islands.applications.tsp.search.construction import construct
from islands.applications.tsp.search.crossover import graft
from islands.applications.tsp.search.local_search import descend, kick
from islands.applications.tsp.search.long_edges import reconnect
from islands.applications.tsp.search.method import TourSearch, fit_layout
from islands.applications.tsp.search.neighbours import Nodes
from islands.core.arrays import Floats, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator, stream
from islands.core.serialization import stored
from islands.problems.base import Problem

SETTLED_NODES = 2_500  # searched from in a generation of the first sweep, which has no kicks
RECONNECTIONS = 3  # generations that follow it, and are also the same on every island
KICKS = 600  # in each later generation
STRETCH_GENERATIONS = 20  # to sweep up to where the next island began: far more than migrants spend in transit


@stored("tsp.chained")
@dataclass(slots=True)
class ChainedState:
    given: Floats  # initial tours, until they are scored
    tour: Nodes  # empty until the first is scored
    cost: float = np.inf
    settled: int = 0
    reconnections: int = 0
    cursor: int = 0


class ChainedSearch(TourSearch[ChainedState]):
    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        return fit_layout(problem.space.width, parallelism, size=1, interval=2, migrants=1)

    @property
    def _stretch(self) -> int:
        """How many nodes lie between one island's place in the sweep and the next's."""
        return self.network.nodes // self.context.layout.count

    def begin(self, initial: Floats, rng: Rng) -> ChainedState:
        cursor = self.context.island * self._stretch
        return ChainedState(initial.copy(), np.empty(0, np.int32), cursor=cursor)

    def propose(self, state: ChainedState, demand: Demand, rng: Rng) -> Floats:
        if len(state.given):
            return state.given.copy()
        graph, nodes = self.network.graph, self.network.nodes
        if not len(state.tour):
            state.tour = construct(graph, stream(0))
        elif state.settled < nodes:
            starts = np.arange(state.settled, min(state.settled + SETTLED_NODES, nodes), dtype=np.int32)
            descend(graph, state.tour, starts)
            state.settled += len(starts)
        elif state.reconnections < RECONNECTIONS:
            state.tour = reconnect(graph, state.tour, stream(0, state.reconnections))
            state.reconnections += 1
        else:
            stride = max(1, self._stretch // STRETCH_GENERATIONS)
            offsets = np.sort(generator(rng).integers(stride, size=KICKS, dtype=np.int32))
            kick(graph, state.tour, (state.cursor + offsets) % nodes, rng)
            state.cursor = (state.cursor + stride) % nodes
        return self.network.genes(state.tour[None])

    def update(self, state: ChainedState, scored: Scored, rng: Rng) -> None:
        costs = self.network.costs(scored)
        state.cost = float(costs.min())
        if len(state.given):
            state.tour, state.given = self.network.tours(scored.genes[[costs.argmin()]])[0], state.given[:0]

    def immigrate(self, state: ChainedState, migrants: Population, rng: Rng) -> None:
        start = state.cursor - self._stretch * 3 // 4  # here this island's tour is newer than any migrant's
        for tour, cost in zip(self.network.tours(migrants.genes), self.network.costs(migrants), strict=True):
            state.cost -= graft(self.network.graph, state.tour, tour, start, self._stretch, rng)
            if cost < state.cost - self.network.graph.tolerance:
                state.tour, state.cost = tour.copy(), float(cost)

    def members(self, state: ChainedState) -> Population:
        return self._as_population(state.tour[None])
