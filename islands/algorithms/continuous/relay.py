"""Runs one searcher after another on an island, and cuts or fills their batches to suit its layout."""

from abc import abstractmethod
from dataclasses import dataclass, field
from math import ceil, inf
from typing import Any

import numpy as np

from islands.algorithms.base import Context, Demand, IslandLayout
from islands.algorithms.continuous.cma import Cma
from islands.algorithms.continuous.noise import NoisyCma, noisy_size
from islands.algorithms.continuous.searcher import Box, Searcher, leader, standing
from islands.algorithms.continuous.shade import Shade
from islands.algorithms.generational import Generational
from islands.core.arrays import Floats, Rng
from islands.core.population import Population, Scored, join_scored
from islands.core.serialization import stored
from islands.errors import JobError
from islands.problems.base import Problem

_LARGEST_BATCH = 4_096
_BATCH_GENES = 2**20  # bounds the memory of one batch
_PARALLEL_SIZE = 8
_CENTRAL_ISLANDS = 4


def require_fit(name: str, problem: Problem) -> None:
    if problem.match:
        raise JobError("algorithm.name", f"{name} needs a fitness, and matches give none; use auto or ga")
    if len(problem.objectives) > 1:
        raise JobError("algorithm.name", f"{name} takes one objective; for several use auto or nsga2")
    if others := ", ".join(sorted(problem.space.kinds - {"real", "int"})):
        raise JobError("algorithm.name", f"{name} takes real and int variables, not {others} genes; use auto or ga")


def island_layout(size: int, parallelism: int | None) -> IslandLayout:
    """One island of this size; or, for workers whose calls take uneven times, small islands that keep over four
    candidates out for each worker. An island waits for its slowest call, while the others keep the workers busy."""
    if parallelism is None or parallelism == 1:
        return IslandLayout(count=1, size=size, interval=10, migrants=1)
    return IslandLayout(
        count=max(2, ceil(4.5 * parallelism / _PARALLEL_SIZE)), size=_PARALLEL_SIZE, interval=5, migrants=1
    )


@stored("given")
@dataclass(slots=True)
class Given(Searcher):
    """Scores the job's `initial` solutions."""

    rows: Floats
    done: bool = False

    def ask(self, box: Box, rng: Rng) -> Floats:
        return self.rows.copy()

    def tell(self, box: Box, scored: Scored, rng: Rng) -> None:
        self.done = True


@stored("relay")
@dataclass(slots=True)
class RelayState:
    schedule: Any  # the method's own record, from which it chooses the next searcher
    searcher: Searcher | None
    best: Population  # the best known, migrants included; empty at first
    latest: Population  # the last generation
    waiting: Floats  # rows that the searcher has asked for and that no batch has held yet
    replies: list[Scored] = field(default_factory=list)
    own_rows: int = 0  # of the batch in hand; the rest are the filler's
    filler: Shade | None = None
    run_best: Population | None = None  # the best that the present searcher has found
    constraints: int = 0
    used: int = 0
    generations: int = 0


class Relay(Generational[RelayState]):
    """In a `steady` layout every generation holds exactly `size` rows: a searcher's request is cut into pieces, and
    differential evolution fills any room that is left. Otherwise a generation is whatever the searcher asks for."""

    def __init__(self, settings: Any, context: Context, steady: bool) -> None:
        super().__init__(settings, context)
        self.box = Box.of(self.space)
        self.steady = steady
        self.share = max(1, context.horizon // context.layout.count)
        self.largest = max(self.size, min(_LARGEST_BATCH, _BATCH_GENES // self.box.width))
        self.batch_limit = self.size if steady else self.largest

    @abstractmethod
    def new_schedule(self) -> Any: ...

    @abstractmethod
    def next_searcher(self, state: RelayState, rng: Rng) -> Searcher:
        """Follows `state.searcher`, which is done, or None at the start."""

    def remaining(self, state: RelayState) -> int:
        """The evaluations left to plan for. A run that outlives its horizon plans for twice as many, and so on."""
        return (self.share << (state.used // self.share).bit_length()) - state.used

    def fitted(self, size: float) -> int:
        """A population near this size that memory allows and that fills whole generations."""
        rows = max(1, min(round(size), self.largest))
        return max(1, ceil(rows / self.size - 0.25)) * self.size if self.steady else rows

    def origin(self, state: RelayState, rng: Rng) -> Floats:
        """Where to search from: the best known, or else the centre, which later islands leave to the first ones."""
        if len(state.best) and state.best.violation[0] < inf:
            return state.best.genes[0].copy()
        if self.context.island >= _CENTRAL_ISLANDS or state.used:
            return self.box.sample(1, rng, 0.6)[0]
        return self.box.repair(self.box.centre)

    def rival(self, state: RelayState) -> float:
        """The value that a run has to beat."""
        return state.best.objectives.item() if len(state.best) and state.best.violation[0] == 0 else inf

    def next_under_noise(
        self, state: RelayState, sigma: float, diagonal: bool | None, rng: Rng, size: int = 0
    ) -> NoisyCma:
        """One run for all of the budget that remains, from where the last one ended."""
        last, budget = state.searcher, self.remaining(state)
        mean, earlier = self.origin(state, rng), Population.empty(self.box.width, 1)
        if isinstance(last, NoisyCma):
            mean, earlier, sigma = self.box.repair(last.average), last.finalists, sigma / 2
        size = self.fitted(max(size or noisy_size(self.box.width, budget), 6))
        return NoisyCma.begin(Cma.begin(self.box, mean, sigma, size - 2, diagonal), budget, earlier)

    def begin(self, initial: Floats, rng: Rng) -> RelayState:
        nobody = Population.empty(self.box.width, 1)
        given = Given(initial.copy()) if len(initial) else None
        return RelayState(self.new_schedule(), given, nobody, nobody, nobody.genes)

    def propose(self, state: RelayState, demand: Demand, rng: Rng) -> Floats:
        rows = state.waiting
        if not len(rows):
            if state.searcher is None or state.searcher.done:
                state.searcher = self.next_searcher(state, rng)
                state.run_best = None
            rows = state.searcher.ask(self.box, rng)
        state.own_rows = min(len(rows), self.batch_limit)
        if len(rows) > self.batch_limit or len(state.waiting):
            rows, state.waiting = rows[: self.batch_limit].copy(), rows[self.batch_limit :]
        if self.steady and len(rows) < self.size:
            return np.concatenate([rows, self._filler(state, rng).ask_for(self.size - len(rows), self.box, rng)])
        return rows

    def update(self, state: RelayState, scored: Scored, rng: Rng) -> None:
        assert state.searcher is not None
        state.used += len(scored.violation)
        state.generations += 1
        state.latest = scored
        state.constraints = max(state.constraints, scored.excess.shape[1])
        if state.filler is not None and len(scored.violation) > state.own_rows:
            filling = scored.part(slice(state.own_rows, None))
            state.filler.tell(self.box, filling, rng)
            self._note(state, _best_of(filling))
            scored = scored.part(slice(state.own_rows))
        row = leader(scored.objectives, scored.violation)
        if state.run_best is None or standing(scored, row) < standing(state.run_best):
            state.run_best = _copy_row(scored, row)
            self._note(state, state.run_best)
        if len(state.waiting):
            state.replies.append(scored)
            return
        if state.replies or scored.excess.shape[1] < state.constraints:
            scored, state.replies = join_scored([*state.replies, scored], state.constraints), []
        state.searcher.tell(self.box, scored, rng)

    def immigrate(self, state: RelayState, migrants: Population, rng: Rng) -> None:
        best = _best_of(migrants)
        self._note(state, best)
        if state.filler is not None:
            state.filler.adopt(self.box, state.best)
        if state.searcher is not None:
            state.searcher.adopt(self.box, best)

    def members(self, state: RelayState) -> Population:
        """The last generation, with the best known in place of its worst."""
        population = state.latest.take(state.latest.ranking())
        if standing(state.best) < standing(population) and not self.problem.noisy:
            return Population.join([state.best, population.take(np.arange(len(population) - 1))])
        return population

    def leaders(self, state: RelayState, count: int) -> Population:
        if isinstance(state.searcher, NoisyCma) and len(state.searcher.finalists):
            finalists = Population.join([state.searcher.finalists, state.searcher.earlier])
            return finalists.take(finalists.ranking()[:count])
        if count == 1 and not self.problem.noisy:
            return _copy_row(state.best, 0)
        return super().leaders(state, count)

    def _note(self, state: RelayState, individual: Population) -> None:
        if not len(state.best.violation) or standing(individual) < standing(state.best):
            state.best = individual

    def _filler(self, state: RelayState, rng: Rng) -> Shade:
        if state.filler is None or state.filler.done:
            size = min(self.largest, max(self.size, 20))
            state.filler = Shade.begin(self.box, size, size, self.remaining(state), self.problem.noisy, rng)
        return state.filler


def _copy_row(population: Population, row: int) -> Population:
    rows = slice(row, row + 1)
    return Population(
        population.genes[rows].copy(), population.objectives[rows].copy(), population.violation[rows].copy()
    )


def _best_of(population: Population) -> Population:
    return _copy_row(population, leader(population.objectives, population.violation))
