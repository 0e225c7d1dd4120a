"""What `auto` runs for several objectives: nsga2's survival, with moves that share the children by what they earn."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from islands.algorithms.base import Algorithm, Context, Demand, Settings
from islands.algorithms.evolutionary.nsga2 import Nsga2, Nsga2State
from islands.algorithms.evolutionary.pareto import repair
from islands.algorithms.evolutionary.pareto.cloud import Cloud
from islands.algorithms.evolutionary.pareto.mating import tournament
from islands.algorithms.evolutionary.pareto.moves import GAUSSIAN, Numbers, Pool, moves_for
from islands.algorithms.evolutionary.pareto.samples import Samples
from islands.algorithms.evolutionary.pareto.screen import Screen
from islands.algorithms.evolutionary.pareto.survival import advances
from islands.core.arrays import Bools, Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.problems.base import Problem

_EVEN_SHARE = 0.4  # of the children, dealt equally so that no move is forgotten
_MEMORY = 1_500  # evaluations over which earnings fade
_AT_ENDS = 0.15  # of the parents are the front's ends, which alone can widen it
_REPAIRS = 6  # steps for one child
_REPAIR_WORK = {False: 1e5, True: 1e7}  # multiplications for each evaluation, without and with an evaluator
_SCREENED_EVALUATIONS = 5_000  # a job that plans for more has cheap calls, for which a model costs more than it saves
_SCREENED_CHILDREN = 16  # made for each one that is scored
_MOST_SCREENED = 256  # island size


@stored("pareto")
@dataclass(slots=True)
class ParetoState(Nsga2State):
    earned: Floats  # by each move
    spent: Floats
    cloud: Cloud
    limits: Samples  # for repairs
    scores: Samples  # for the screen
    mending: Floats  # children under repair, which open the next generation
    origins: Ints  # the move behind each child; after a tell, behind each of `mending`
    repairs: Ints  # likewise, the steps of repair so far


class ParetoPortfolio(Nsga2):
    Settings: ClassVar[type[Settings]] = Settings

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self._numbers = Numbers(self.space)
        self._moves = moves_for(self.variation, self._numbers)
        costly = self.problem.has_evaluator and context.horizon <= _SCREENED_EVALUATIONS
        screens = costly and self.size <= _MOST_SCREENED and Screen.suits(self.space)
        self._screen = Screen(self.space, self._numbers) if screens else None

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        return Nsga2 if problem.noisy else cls  # under noise, earnings would mostly measure luck

    def begin(self, initial: Floats, rng: Rng) -> ParetoState:
        population, moves = super().begin(initial, rng).population, len(self._moves)
        models = Cloud.first(len(self._numbers)), Samples.none(), Samples.none()
        origins, repairs = np.zeros((2, self.size), np.int64)
        return ParetoState(
            population, 0, np.ones(moves), np.ones(moves), *models, population.genes[:0], origins, repairs
        )

    def propose(self, state: Any, demand: Demand, rng: Rng) -> Floats:
        if not state.evaluations:
            return state.population.genes
        count = self.size - len(state.mending)
        if self._screen and len(state.scores):
            children, origins = self._screened(self._screen, state, count, rng)
        else:
            children, origins = self._breed(state, count, rng)
        state.origins = np.concatenate([state.origins, origins])
        state.repairs = np.concatenate([state.repairs, np.zeros(count, np.int64)])
        children = np.concatenate([state.mending, children])
        self.renew(state.population, children, rng)
        return children

    def update(self, state: Any, scored: Scored, rng: Rng) -> None:
        before = state.population
        feasible = before.objectives[before.violation == 0]
        ahead = advances(scored.objectives, feasible)
        rows = self.survive(state, Population.join([scored, before]) if state.evaluations else scored)
        if state.evaluations:
            # Until something is feasible, all that can be earned is a place in the population.
            gains = np.where(scored.violation == 0, ahead.clip(-1e9, 1), -1e9 - scored.violation)
            survived = np.bincount(rows, minlength=self.size)[: self.size] > 0
            self._credit(state, gains, survived * (gains.clip(0) if len(feasible) else 1.0))
        state.evaluations += len(scored)
        if self._screen:
            self._screen.remember(state.scores, scored)
        rows = self._mend(state, scored, ahead > 0)
        state.origins, state.repairs = state.origins[rows], state.repairs[rows] + 1

    def _breed(self, state: ParetoState, count: int, rng: Rng) -> tuple[Floats, Ints]:
        """Children, and the move behind each."""
        random, population = generator(rng), state.population
        yields = state.earned / state.spent + 1e-30
        shares = _EVEN_SHARE / len(yields) + (1 - _EVEN_SHARE) * yields / yields.sum()
        origins = shares.cumsum()[:-1].searchsorted((np.arange(count) + random.random()) / count)
        breeding = self.breeding(state, 0.5)
        members = Population(
            population.genes[:breeding], population.objectives[:breeding], population.violation[:breeding]
        )
        parents = tournament(count, breeding, rng)
        parents[random.random(count) < _AT_ENDS] %= len(self.problem.objectives)
        pool, children, start = Pool(members, state.cloud, rng, random), [], 0
        for move, share in zip(self._moves, np.bincount(origins).tolist(), strict=False):
            if share:
                children.append(move(pool, parents[start : start + share]))
                start += share
        return np.concatenate(children), origins

    def _screened(self, screen: Screen, state: ParetoState, count: int, rng: Rng) -> tuple[Floats, Ints]:
        """A quarter of the children are drawn by lot, in case the model misleads."""
        children, origins = self._breed(state, count * _SCREENED_CHILDREN, rng)
        self.renew(state.population, children, rng)
        order = screen.order(state.scores, children, state.population)
        generator(rng).shuffle(order[count - count // 4 :])
        rows = np.sort(order[:count])
        if len(self._numbers):
            state.cloud.draws = state.cloud.draws[rows[origins[rows] == GAUSSIAN] - origins.searchsorted(GAUSSIAN)]
        return children[rows], origins[rows]

    def _credit(self, state: ParetoState, gains: Floats, rewards: Floats) -> None:
        fade, moves = 1 - min(self.size / _MEMORY, 0.5), len(self._moves)
        state.earned = fade * state.earned + np.bincount(state.origins, rewards / (rewards.sum() + 1e-300), moves)
        state.spent = fade * state.spent + np.bincount(state.origins, minlength=moves) + 1e-3
        rows = (state.origins == GAUSSIAN) & (state.repairs == 0)
        if len(self._numbers) and rows.any():
            state.cloud.learn(gains[rows], rewards[rows] > 0)

    def _mend(self, state: ParetoState, scored: Scored, promising: Bools) -> Ints:
        """Prepares another try for infeasible children that would otherwise enter the front, and gives their rows."""
        numbers, usable, rows = self._numbers, scored.violation < np.inf, np.empty(0, np.int64)
        state.mending = scored.genes[rows]
        if not repair.can_repair(len(numbers), scored.excess.shape[1]) or numbers.whole.all() or not usable.any():
            return rows
        points = numbers.points(scored.genes)
        repair.remember(state.limits, points[usable], scored.excess[usable])
        rows = np.flatnonzero(usable & promising & (scored.violation > 0) & (state.repairs < _REPAIRS))
        rows = rows[scored.violation[rows].argsort(kind="stable")][: self.size * 3 // 4]
        if len(rows):
            work = self.size * _REPAIR_WORK[self.problem.has_evaluator]
            targets = repair.repaired(state.limits, points[rows], scored.excess[rows], ~numbers.whole, work)
            rows = rows[: len(targets)]
            state.mending = numbers.moved(scored.genes[rows], targets - points[rows])
        return rows
