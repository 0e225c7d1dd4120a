"""Differential evolution with success-history adaptation."""

from dataclasses import replace
from typing import Any

from islands.algorithms.base import Algorithm, Context, IslandLayout
from islands.algorithms.continuous.relay import Relay, RelayState, island_layout, require_fit
from islands.algorithms.continuous.shade import Shade
from islands.core.arrays import Floats, Rng
from islands.core.population import Population
from islands.problems.base import Problem

_GENERATIONS = 400  # that the budget should give a first population
_GENES = 2**20  # of a default population


class De(Relay):
    """L-SHADE (Tanabe and Fukunaga, 2014): F and CR follow what succeeded, and the population shrinks as the horizon
    nears. A population that converges early, or outlives the horizon, starts afresh."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context, steady=False)
        self.batch_limit = self.size
        if (context.parallelism or 1) > 1:
            self.last_size = self.size  # or workers would fall idle
        else:
            self.last_size = self.size // (2 if context.layout.count > 1 else 8)

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        require_fit("de", problem)
        return cls

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        width, layout = problem.space.width, island_layout(1, parallelism)
        size = min(max(18 * width, 180), 1_000, _GENES // width, horizon // layout.count // _GENERATIONS)
        return replace(layout, size=max(size, 8 if layout.count > 1 else 16))

    def begin(self, initial: Floats, rng: Rng) -> RelayState:
        state = super().begin(initial[:0], rng)
        shade = state.searcher = self.next_searcher(state, rng)
        shade.members.genes[: len(initial)] = initial
        return state

    def new_schedule(self) -> None:
        return None

    def next_searcher(self, state: RelayState, rng: Rng) -> Shade:
        return Shade.begin(self.box, self.size, self.last_size, self.remaining(state), self.problem.noisy, rng)

    def members(self, state: RelayState) -> Population:
        shade = state.searcher
        return shade.members if isinstance(shade, Shade) and shade.rounds else super().members(state)
