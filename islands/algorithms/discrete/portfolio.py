"""Shares an island's budget among stages, and turns what they ask for into generations."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf, isqrt
from typing import Any

import numpy as np

from islands.algorithms.base import Algorithm, Context, Demand, IslandLayout
from islands.algorithms.discrete import choice
from islands.algorithms.discrete.recall import Recall
from islands.algorithms.discrete.stage import News
from islands.algorithms.evolutionary.ga import Ga
from islands.algorithms.generational import Generational
from islands.algorithms.record import leader, standing
from islands.core.arrays import Floats, Ints, Rng
from islands.core.keys import candidate_keys
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.operators.sampling import first_population, sample
from islands.operators.survivors import keep_best
from islands.operators.variation import Variation
from islands.problems.base import Problem

_COSTLY_HORIZON = 50_000  # longer jobs have cheap calls, and the engine itself never repeats a slow one
_FREE_ASKS = 12  # that a stage may have answered from memory before other candidates are found for the generation
_MOST_SAMPLED_GENES = 2**20  # in one search for a candidate that is new


@stored("discrete.request")
@dataclass(slots=True)
class Request:
    """Rows that a stage asked for, when they cannot simply be one generation."""

    rows: Floats
    keys: list[int]
    waiting: Ints  # the rows that still need a score
    sent: int = 0  # how many of those lead the generation in hand


@stored("discrete")
@dataclass(slots=True)
class State:
    elite: Population  # the best seen; before the first tell, the first generation without scores
    news: News
    recall: Recall = field(default_factory=Recall)
    request: Request | None = None
    memories: list[Any] = field(default_factory=list)  # one for each stage, once something has not failed
    charges: list[float] = field(default_factory=list)  # evaluations that each has had, divided by its share
    turn: int = 0  # the stage at work
    turn_ends: int = 0
    winner: int = -1  # the stage that last improved the best
    exhausted: bool = False  # whether the last search for a new candidate failed


class Discrete(Generational[State]):
    """`auto` for one objective over bits, choices or permutations, with or without numbers."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        problem, layout = self.problem, context.layout
        self.stages = choice.stages(problem, layout.size, max(context.horizon // layout.count, 1), context.horizon)
        self.remembers = problem.has_evaluator and not problem.noisy and context.horizon <= _COSTLY_HORIZON
        # Workers, and users who chose a size, count on full generations.
        usual = choice.layout(problem, context.horizon, None)
        self.steady = (layout.count, layout.size) != (usual.count, usual.size)

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        return cls if choice.suits(problem, horizon) else Ga

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        return choice.layout(problem, horizon, parallelism)

    def begin(self, initial: Floats, rng: Rng) -> State:
        genes = first_population(self.space, initial, self.size, rng)
        elite = Population(genes, np.full((self.size, 1), inf), np.full(self.size, inf))
        state = State(elite, News(elite.take([0])))
        if self.remembers:
            rows = np.union1d(np.arange(len(initial)), state.recall.unknown(self._keys(genes)))
            elite.genes = self._fill(state, genes[rows], rng)
        return state

    def propose(self, state: State, demand: Demand, rng: Rng) -> Floats:
        if not state.news.spent:
            return state.elite.genes.copy()
        if not state.memories or state.exhausted:
            return self._fill(state, state.elite.genes[:0], rng)
        for _ in range(_FREE_ASKS):
            if state.request is None:
                rows = self._ask_stage(state, rng)
                if not self.remembers and (len(rows) == self.size or (len(rows) < self.size and not self.steady)):
                    return rows
                keys = self._keys(rows) if self.remembers else list(range(len(rows)))
                state.request = Request(rows, keys, state.recall.unknown(keys))
            request = state.request
            if len(request.waiting):
                rows = request.rows[request.waiting[: self.size]]
                request.sent = len(rows)
                return self._fill(state, rows, rng) if self.steady else rows
            self._answer(state, request, rng)
        state.request = Request(request.rows[:0], [], request.waiting)
        return self._fill(state, request.rows[:0], rng)

    def update(self, state: State, scored: Scored, rng: Rng) -> None:
        news, request = state.news, state.request
        row = leader(scored.objectives, scored.violation)
        first_success = not state.memories and scored.violation[row] < inf
        if first_success:
            news.constraints = scored.excess.shape[1]
            state.recall.widen(news.constraints)
        elif scored.excess.shape[1] != news.constraints:
            scored = _with_columns(scored, news.constraints)
        if standing(scored, row) < standing(news.best):
            news.best, state.winner = scored.take([row]), state.turn
        keep_best(state.elite, scored)
        news.spent += len(scored.violation)
        if self.remembers:
            state.recall.note(self._keys(scored.genes), scored)
        elif request is not None:
            own = slice(request.sent)
            state.recall.note(request.waiting[own].tolist(), _rows(scored, own))

        if first_success:
            state.memories = [stage.start(news, scored, rng) for stage in self.stages]
            state.charges = [0.0] * len(self.stages)
        elif request is not None:
            request.waiting = request.waiting[request.sent :]
            if not len(request.waiting):
                self._answer(state, request, rng)
        elif state.memories and not state.exhausted:
            self.stages[state.turn].tell(state.memories[state.turn], news, scored, rng)

    def immigrate(self, state: State, migrants: Population, rng: Rng) -> None:
        known = {row.tobytes() for row in state.elite.genes}
        rows = [n for n, row in enumerate(migrants.genes) if migrants.violation[n] < inf and row.tobytes() not in known]
        if not rows:
            return
        migrants = migrants.take(rows)
        keep_best(state.elite, migrants)
        if not state.memories:
            return
        row = leader(migrants.objectives, migrants.violation)
        if standing(migrants, row) < standing(state.news.best):
            state.news.best = migrants.take([row])
        if self.remembers and not state.news.constraints:
            state.recall.note(self._keys(migrants.genes), _with_columns(migrants, 0))
        for stage, memory in zip(self.stages, state.memories, strict=True):
            stage.accept(memory, state.news, migrants)

    def members(self, state: State) -> Population:
        if self.problem.noisy and state.memories:
            return state.memories[0].archive.leaders(self.size)
        return state.elite

    def _ask_stage(self, state: State, rng: Rng) -> Floats:
        news = state.news
        if news.spent >= state.turn_ends:
            for number, stage in enumerate(self.stages):
                if stage.is_over(state.memories[number], news):
                    state.charges[number] = inf
            # A stage of infinite share is never charged, and so works until it is over.
            state.turn = state.charges.index(min(state.charges))
            stage = self.stages[state.turn]
            length = 1 if stage.share == inf else max(8 * self.size, isqrt(stage.horizon))
            state.charges[state.turn] += length / (stage.winning_share if state.winner == state.turn else stage.share)
            state.turn_ends = news.spent + length
        return self.stages[state.turn].ask(state.memories[state.turn], news, rng)

    def _answer(self, state: State, request: Request, rng: Rng) -> None:
        if request.keys:
            scored = state.recall.look_up(request.keys, request.rows)
            self.stages[state.turn].tell(state.memories[state.turn], state.news, scored, rng)
        state.request = None
        if self.remembers:
            state.recall.trim(state.news.constraints)
        else:
            state.recall.scores.clear()

    def _fill(self, state: State, rows: Floats, rng: Rng) -> Floats:
        """Makes a full generation, with mutants of the elite and then with random rows: new ones, if any are left."""
        count = 2 * self.size
        most = count if state.exhausted else min(10 * len(state.recall.scores), _MOST_SAMPLED_GENES // self.space.width)
        near = bool(state.memories)
        while len(rows) < self.size:
            if near:
                others = state.elite.genes[np.arange(count) % self.size]
                self._variation.mutate(others, rng)
            else:
                others = sample(self.space, count, rng)
            pool = np.concatenate([rows, others])
            new = state.recall.unknown(self._keys(pool)) if self.remembers else np.arange(len(pool))
            rows = np.concatenate([rows, pool[new[new >= len(rows)][: self.size - len(rows)]]])
            if not near and count > max(most, 16 * self.size):
                state.exhausted |= not len(rows)
                return np.concatenate([rows, others])[: self.size] if self.steady or not len(rows) else rows
            near, count = near and count < 8 * self.size, count * 4
        return rows

    def _keys(self, genes: Floats) -> list[int]:
        return candidate_keys(self.problem.values(genes), np.uint64(0), False).tolist()

    @cached_property
    def _variation(self) -> Variation:
        return Variation(self.space)


def _rows(scored: Scored, rows: slice) -> Scored:
    return Scored(scored.genes[rows], scored.objectives[rows], scored.violation[rows], scored.excess[rows])


def _with_columns(population: Population, constraints: int) -> Scored:
    """For a batch that failed whole, or whose outputs changed in length: the violation stands for every excess."""
    excess = np.outer(population.violation / max(constraints, 1), np.ones(constraints))
    return Scored(population.genes, population.objectives, population.violation, excess)
