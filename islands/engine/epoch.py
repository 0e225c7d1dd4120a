"""The one loop: ask, score, tell and migrate, for a group of islands."""

import heapq
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from islands.algorithms.base import Algorithm, Demand
from islands.core.arrays import Floats, Ints, Rng
from islands.core.keys import candidate_keys
from islands.core.population import Population, Scored, join_scored
from islands.core.rng import stream
from islands.core.serialization import pack, stored, unpack
from islands.engine.calling import Caller
from islands.engine.finale import FINALISTS, finale_algorithm
from islands.engine.front import extend_front
from islands.engine.plan import Plan
from islands.engine.recorder import Recorder, review
from islands.engine.tasks import Advance, Report, Request, Seat
from islands.evaluators.outcomes import Outcomes

_TURN_SECONDS = 0.002  # long enough to keep an island in the processor's cache, short enough to keep a group abreast
_SHORTEST_STINT_SECONDS = 0.02


@stored("island")
@dataclass(slots=True)
class Island:
    rng: Rng
    state: Any
    best: Floats  # the violation and objective of the best that it has evaluated or been sent
    front: Floats  # objectives only: a filter for what is worth reporting
    generation: int = 0
    evaluations: int = 0
    immigrants: int = 0
    pending: Floats | None = None  # asked for and not yet told
    parts: list[Scored] = field(default_factory=list)  # the scores of its first rows
    scored: int = 0


class Epoch:
    """Carries out one `Advance`."""

    def __init__(self, plan: Plan, task: Advance, caller: Caller | None) -> None:
        self._plan, self._task, self._caller = plan, task, caller
        self._problem = problem = plan.problem
        self._algorithms = [finale_algorithm(plan, task.finale)] if task.finale else plan.algorithms
        self._count = len(self._algorithms)
        self._routes = plan.routes(task.run)
        self._migrates = self._count > 1 and plan.layout.migrants > 0
        self._uncertain = problem.noisy or problem.match
        self._keeps_front = len(problem.objectives) > 1
        self._recorder = Recorder(plan.noted_width(task.finale is not None), len(problem.objectives))
        self._improved = np.empty(max(algorithm.batch_limit for algorithm in self._algorithms), np.int64)
        self._salt = stream(plan.seed)[0]

    def run(self) -> Report:
        islands = {index: self._wake(index, seat) for index, seat in self._task.seats.items()}
        began, budget = perf_counter(), self._task.budget
        deadline, stint_end = began + self._task.seconds, budget.finished + self._task.stint
        ready = sorted((island.generation, index) for index, island in islands.items())
        blocked: list[tuple[int, int]] = []
        moved = False
        while ready:
            index = heapq.heappop(ready)[1]
            island = islands[index]
            before = island.generation, island.scored
            if self._take_turn(index, island, min(perf_counter() + _TURN_SECONDS, deadline)):
                heapq.heappush(ready, (island.generation, index))
            else:
                blocked.append((island.generation, index))
            moved = moved or before != (island.generation, island.scored)
            if budget.finished >= stint_end:
                deadline = min(deadline, began + _SHORTEST_STINT_SECONDS)
            if moved and (
                perf_counter() >= deadline or self._recorder.full or (self._caller and self._caller.tally.paid)
            ):
                break
            if moved and not ready:  # what moved may have sent migrants, or left budget unspent
                ready, blocked, moved = sorted(blocked), [], False
        return self._report(islands)

    def _wake(self, index: int, seat: Seat) -> Island:
        if seat.packed is not None:
            return unpack(seat.packed)
        task = self._task
        rng = stream(self._plan.seed, task.run, index, task.finale is not None)
        initial = task.finale.finalists if task.finale else self._plan.initial[index :: self._count]
        state = self._algorithms[index].start(initial.copy(), rng)
        return Island(rng, state, np.full(2, np.inf), np.empty((0, len(self._problem.objectives))))

    def _take_turn(self, index: int, island: Island, until: float) -> bool:
        """Runs generations until the time given. False if the island has to wait for something."""
        algorithm, budget, problem = self._algorithms[index], self._task.budget, self._problem
        while True:
            position = island.generation * self._count + index
            genes = island.pending
            if genes is None:
                if not (self._task.may_ask and budget.grant(position, 1)):
                    return False
                if self._migrates and not self._take_in(index, island):
                    return False
                genes = island.pending = algorithm.ask(island.state, self._demand(algorithm), island.rng)
                if not 0 < len(genes) <= algorithm.batch_limit:
                    raise RuntimeError(f"{type(algorithm).__name__} asked for {len(genes)} candidates")
            size, start = len(genes), island.scored
            stop = budget.grant(position, size)
            if stop <= start:
                return False
            outcomes = None
            if problem.has_evaluator:
                outcomes = self._outcomes(index, island, genes, stop)
                if outcomes is None:
                    return False
                stop = start + len(outcomes)
            scored = problem.score(genes if stop - start == size else genes[start:stop], outcomes)
            mean = self._record(position, island, scored, outcomes)
            if stop < size:
                island.parts.append(scored)
                island.scored = stop
                return True
            if start:
                scored = join_scored([*island.parts, scored])
                mean = review(scored.objectives, scored.violation, np.zeros(2), self._improved)[2]
                island.parts, island.scored = [], 0
            island.pending = None
            algorithm.tell(island.state, np.arange(size) + island.evaluations, scored, island.rng)
            self._close_generation(index, position, island, algorithm, size, mean)
            if perf_counter() >= until:
                return True

    def _demand(self, algorithm: Algorithm) -> Demand:
        count = algorithm.size if self._plan.layout.fixed_size else self._plan.job.parallelism or 1
        return Demand(min(count, algorithm.batch_limit), algorithm.batch_limit, count)

    def _take_in(self, index: int, island: Island) -> bool:
        wave = self._routes.arriving(island.generation)
        if not wave:
            return True
        if not self._task.post.has_arrived(self._routes, wave, index):
            return False
        letters = [letter for letter in self._task.post.collect(wave, index) if len(letter)]
        if letters:
            migrants = Population.join(letters)
            if len(migrants) > self._plan.layout.size:
                migrants = migrants.take(migrants.ranking()[: self._plan.layout.size])
            review(migrants.objectives, migrants.violation, island.best, np.empty(len(migrants), np.int64))
            island.immigrants += len(migrants)
            self._algorithms[index].accept(island.state, migrants, island.rng)
        return True

    def _outcomes(self, index: int, island: Island, genes: Floats, stop: int) -> Outcomes | None:
        start = island.scored
        if self._caller is None:
            given = self._task.outcomes.pop(index, [])[: stop - start]
            return Outcomes.of(given) if given else None
        if self._caller.tally.paid:  # the controller stores those before anything else is spent
            return None
        values = self._problem.values(genes)
        keys = self._keys(index, island, values)
        place = self._task.run, island.generation, index, start
        return self._caller.call(place, genes[start:stop], values[start:stop], keys[start:stop])

    def _keys(self, index: int, island: Island, values: Floats) -> Ints:
        if not self._problem.noisy:
            return candidate_keys(values, self._salt, False)
        sample = self._task.run, index, self._task.finale is not None, island.generation
        return candidate_keys(values, stream(self._plan.seed, *sample)[0], True)

    def _record(self, position: int, island: Island, scored: Scored, outcomes: Outcomes | None) -> float:
        """Notes failures and the candidates that may belong in the result, and returns the mean objective."""
        improved, failed, mean = review(scored.objectives, scored.violation, island.best, self._improved)
        if failed:
            self._recorder.blame(position, island.scored, scored.violation, outcomes)
        if self._uncertain:
            # One score proves little, so after the first generation the algorithm names its champions instead.
            if island.generation and not self._task.finale:
                return mean
            rows = np.flatnonzero(scored.violation < np.inf)
        elif self._keeps_front:
            kept, entered = extend_front(island.front, scored.objectives, scored.violation)
            island.front = np.concatenate([island.front, scored.objectives])[kept]
            entered[self._improved[:improved]] = True
            rows = np.flatnonzero(entered)
        elif improved:
            rows = self._improved[:improved]
        else:
            return mean
        for row in rows.tolist():
            self._recorder.note(position, island.scored + row, scored, row, outcomes)
        if len(rows):
            self._after_progress(position, island)
        return mean

    def _after_progress(self, position: int, island: Island) -> None:
        """Guesses at the stops that only the controller can judge, to spend little beyond them."""
        task = self._task
        if task.target is not None and island.best[0] == 0 and island.best[1] <= task.target:
            task.budget.end = min(task.budget.end, position + 1)
        if task.stagnation is not None:
            task.budget.stale = max(task.budget.stale, (island.generation + task.stagnation + 1) * self._count)

    def _close_generation(
        self, index: int, position: int, island: Island, algorithm: Algorithm, size: int, mean: float
    ) -> None:
        if self._uncertain and island.generation and not self._task.finale:
            champions = algorithm.emigrants(island.state, algorithm.size if self._keeps_front else FINALISTS)
            island.best[:] = np.inf
            review(champions.objectives, champions.violation, island.best, np.empty(len(champions), np.int64))
            for row in np.flatnonzero(champions.violation < np.inf).tolist():
                self._recorder.note(position, size - 1, champions, row, None)
        self._recorder.rows += (position, size, *island.best.tolist(), mean, island.immigrants)
        if self._plan.job.watch:
            self._recorder.figures[position] = algorithm.figures(island.state)
        if self._migrates and (wave := self._routes.departing(island.generation)):
            migrants = algorithm.emigrants(island.state, self._plan.layout.migrants)
            self._task.post.send(self._routes, wave, index, migrants)
        self._task.budget.finish(index, 1, size)
        island.evaluations += size
        island.generation += 1

    def _report(self, islands: dict[int, Island]) -> Report:
        seats, requests = {}, {}
        for index, island in islands.items():
            asked = 0 if island.pending is None else len(island.pending)
            seats[index] = Seat(pack(island), island.generation, asked, island.scored, island.evaluations)
            if island.pending is not None and not self._task.on_worker:
                keys = self._keys(index, island, self._problem.values(island.pending))
                requests[index] = Request(island.pending.copy(), keys)
        bill = self._caller.tally.bill() if self._caller else None
        trace = self._recorder.trace(leaders_only=not (self._uncertain or self._keeps_front))
        return Report(seats, self._task.post, trace, requests, bill)
