"""Chained Lin-Kernighan search (Martin, Otto and Felten, 1991), for instances too large for a population.

Every island starts from the same tour and sweeps over its nodes, kicking and mending. The sweeps start far apart, and
an island grafts its migrants' changes elsewhere onto its own tour, so the islands' gains add up.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from islands.algorithms.base import Algorithm, Layout
from islands.arrays import Floats, Rng
from islands.plain import stored
from islands.population import Population, Scored
from islands.problems.base import Problem
from islands.problems.tsp.problem import Tsp
from islands.problems.tsp.search.construction import construct
from islands.problems.tsp.search.crossover import graft
from islands.problems.tsp.search.local_search import improve
from islands.problems.tsp.search.neighbours import Nodes
from islands.problems.tsp.search.network import Network
from islands.rng import stream

CHAIN_DEPTH = 5
SETTLED_NODES = 4_000  # searched from in a generation of the first sweep, which has no kicks
KICKS = 400  # in each later generation
KICK_SPACING = 7


@stored("tsp.chained")
@dataclass(slots=True)
class State:
    given: Floats  # initial tours, until they are scored
    tour: Nodes  # empty until the first is scored
    cost: float = np.inf
    settled: int = 0
    cursor: int = 0


class ChainedSearch(Algorithm[State]):
    @cached_property
    def network(self) -> Network:
        return cast(Tsp, self.problem).network

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> Layout:
        return Layout(count=parallelism or 2, size=1, interval=2, migrants=1)

    def start(self, initial: Floats, rng: Rng) -> State:
        cursor = self.context.island * self.space.width // self.context.layout.count
        return State(initial.copy(), np.empty(0, np.int32), cursor=cursor)

    def ask(self, state: State, rng: Rng) -> Floats:
        if len(state.given):
            return state.given.copy()
        graph, nodes = self.network.graph, self.network.nodes
        if not len(state.tour):
            state.tour = construct(graph, stream(0))
        elif state.settled < nodes:
            starts = np.arange(state.settled, min(state.settled + SETTLED_NODES, nodes), dtype=np.int32)
            improve(graph, state.tour, starts, CHAIN_DEPTH, rng)
            state.settled += len(starts)
        else:
            starts = (state.cursor + KICK_SPACING * np.arange(KICKS, dtype=np.int32)) % nodes
            improve(graph, state.tour, starts, CHAIN_DEPTH, rng, kick=True)
            state.cursor = (state.cursor + KICK_SPACING * KICKS) % nodes
        return self.network.genes(state.tour[None])

    def tell(self, state: State, scored: Scored, rng: Rng) -> None:
        costs = self.network.costs(scored)
        state.cost = float(costs.min())
        if len(state.given):
            state.tour, state.given = self.network.tours(scored.genes[[costs.argmin()]])[0], state.given[:0]

    def accept(self, state: State, migrants: Population, rng: Rng) -> None:
        own = self.network.nodes // self.context.layout.count
        start = state.cursor - own * 3 // 4  # here this island's tour is newer than any migrant's
        for tour, cost in zip(self.network.tours(migrants.genes), self.network.costs(migrants), strict=True):
            state.cost -= graft(self.network.graph, state.tour, tour, start, own, rng)
            if cost < state.cost - self.network.graph.tolerance:
                state.tour, state.cost = tour.copy(), float(cost)

    def population(self, state: State) -> Population:
        return self.problem.score(self.network.genes(state.tour[None]), None).take([0])
