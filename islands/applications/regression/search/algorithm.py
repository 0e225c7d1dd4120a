"""Symbolic regression (Koza, 1992) on a Pareto front of error and size (Smits and Kotanchek, 2005), with constants
fitted by least squares (Kommenda, Burlacu, Kronberger and Affenzeller, 2020).

An island holds the best formula at each size, and hill climbers that each start afresh when they stall.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from islands.algorithms.base import Context, Demand, IslandLayout
from islands.algorithms.generational import Generational
from islands.applications.regression.formula.tree import constant, flatten
from islands.applications.regression.numeric.fitter import Fitted
from islands.applications.regression.problem import FINAL_ROWS, SEARCH_ROWS, Regression
from islands.applications.regression.search.breeder import Breeder
from islands.applications.regression.search.links import Link, links
from islands.core.arrays import Floats, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.problems.base import Problem

_PRICE = 2.0  # a unit of size must lower rows * log(loss) by this much: picking among many parts gains less by chance
_HIGHEST_PRICE = 0.15  # of a climber, in log(loss)
_CHILDREN = 32  # a generation, at most
_BRED_ROWS = 40_000  # children times rows in a generation, at most
_PATIENCE = 40  # children without a clear gain
_FRONT_SHARE = 0.6  # of the children; the climbers make the rest
_LINK_SHARE = 0.6  # of the climbers, which draw a view of the target to fit
_SCORED_ROWS = 200_000  # a generation, unless one formula needs more


@stored("regression-climber")
@dataclass(slots=True)
class Climber:
    formula: Fitted
    price: float
    link: int  # the view of the target that it fits
    patience: int  # children left before it starts afresh


@stored("regression-island")
@dataclass(slots=True)
class Island:
    initial: Floats
    front: list[Fitted]  # sizes rise and costs fall, so the last is the champion
    climbers: list[Climber]
    scored: Population  # the front by error on all rows


class FormulaSearch(Generational[Island]):
    """Finds formulas for the regression problem."""

    problem: Regression

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        rows = min(self.problem.rows, SEARCH_ROWS)
        self._price = min(_PRICE / rows, _HIGHEST_PRICE)
        self._children = min(_CHILDREN, _BRED_ROWS // rows)
        self._batch = min(self.size, _CHILDREN, max(1, _SCORED_ROWS // self.problem.rows))

    @cached_property
    def _links(self) -> list[Link]:
        return links(self.problem.search_sample, self.problem.vocabulary)

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        return IslandLayout(count=max(2, parallelism or 0), size=4, interval=4, migrants=2)

    def begin(self, initial: Floats, rng: Rng) -> Island:
        return Island(initial, [], [], Population.empty(self.space.width, 2))

    def propose(self, state: Island, demand: Demand, rng: Rng) -> Floats:
        breeder = Breeder(self.problem, self._links, rng)
        with np.errstate(all="ignore"):
            if not state.front:
                mean = breeder.fitter.fit(flatten([constant(0.0)]), None, 0)
                assert mean is not None  # the table's values are finite, and far from overflow
                state.front.append(mean)
            if len(state.initial):
                genes, state.initial = state.initial, state.initial[:0]
                self._adopt(state, genes[:_CHILDREN], breeder)
                return genes
            breeder.stock([formula.nodes for formula in [*state.front, *(c.formula for c in state.climbers)]])
            for _ in range(self._children):
                if state.climbers and breeder.random.random() < _FRONT_SHARE:
                    self._vary_front(state, breeder)
                else:
                    self._climb(state, breeder)
            chosen = self._worth_scoring(state, breeder)
            return np.array([self.problem.genes_of(breeder.finish(formula)) for formula in chosen])

    def update(self, state: Island, scored: Scored, rng: Rng) -> None:
        self._keep_scored(state, scored)

    def immigrate(self, state: Island, migrants: Population, rng: Rng) -> None:
        known = {genes.tobytes() for genes in state.scored.genes}
        self._keep_scored(state, migrants)
        with np.errstate(all="ignore"):
            new = [genes for genes in migrants.genes if genes.tobytes() not in known]
            self._adopt(state, np.array(new[:_CHILDREN]), Breeder(self.problem, self._links, rng))

    def members(self, state: Island) -> Population:
        return state.scored

    def leaders(self, state: Island, count: int) -> Population:
        """The most accurate, and others spread along the front."""
        ranking = state.scored.ranking()
        return state.scored.take(ranking[:: max(1, len(ranking) // max(1, count))][:count])

    def _adopt(self, state: Island, genes: Floats, breeder: Breeder) -> None:
        for row in genes:
            self._offer(state, breeder.adopt(self.problem.nodes_of(row), self._price))

    def _vary_front(self, state: Island, breeder: Breeder) -> None:
        random, front = breeder.random, state.front
        place = len(front) - 1 - int(len(front) * random.random() ** 2)
        # The price at which this formula is about the best of the front keeps its children near its size.
        larger = front[min(place + 3, len(front) - 1)]
        slope = math.log(front[place].loss / larger.loss) / max(1, larger.size - front[place].size)
        price = min(max(self._price, slope * random.random()), _HIGHEST_PRICE)
        self._offer(state, breeder.children(front[place], price))

    def _climb(self, state: Island, breeder: Breeder) -> None:
        random = breeder.random
        place = random.randrange(self.size)
        if place >= len(state.climbers) or state.climbers[place].patience <= 0:
            price = self._price * (_HIGHEST_PRICE / self._price) ** random.random()
            link = random.randrange(len(self._links)) if random.random() < _LINK_SHARE else 0
            found = breeder.starts(price, link)
            if not found:
                return
            climber = Climber(min(found, key=lambda formula: formula.cost(price)), price, link, _PATIENCE)
            state.climbers[place : place + 1] = [climber]
            gain = math.inf
        else:
            climber = state.climbers[place]
            found = breeder.children(climber.formula, climber.price, climber.link)
            best = min([climber.formula, *found], key=lambda formula: formula.cost(climber.price))
            gain = climber.formula.cost(climber.price) - best.cost(climber.price)
            climber.formula, climber.patience = best, _PATIENCE if gain > 2 * climber.price else climber.patience - 1
        if climber.link:
            found = breeder.adopt(climber.formula.nodes, climber.price, climber.link) if gain > climber.price else []
        self._offer(state, found)

    def _offer(self, state: Island, formulas: list[Fitted]) -> None:
        margin = 0.1 * self._price  # a refit of the same formula is no news
        for formula in formulas:
            cost = formula.cost(self._price)
            smaller = [other for other in state.front if other.size <= formula.size]
            if not smaller or cost < smaller[-1].cost(self._price) - margin:
                larger = [other for other in state.front[len(smaller) :] if other.cost(self._price) < cost]
                state.front = [*(other for other in smaller if other.size < formula.size), formula, *larger]

    def _worth_scoring(self, state: Island, breeder: Breeder) -> list[Fitted]:
        """News of the front, the champion first. A formula that fits the rows better than the champion, yet is not on
        the front, has overfitted, and is never scored: it might be reported as the best."""
        champion = state.front[-1]
        waiting = [champion, *breeder.random.sample(state.front[:-1], len(state.front) - 1)]
        if self.problem.rows <= FINAL_ROWS:
            direct = [climber.formula for climber in state.climbers if not climber.link]
            waiting += [formula for formula in direct if formula.error > 1.01 * champion.error]
        chosen: list[Fitted] = []
        for formula in waiting:
            if not formula.scored and len(chosen) < self._batch:
                formula.scored = True
                chosen.append(formula)
        return chosen or state.front[:1]

    def _keep_scored(self, state: Island, others: Population) -> None:
        both = Population.join([state.scored, others])
        order = np.lexsort((both.objectives[:, 0], both.objectives[:, 1]))
        errors = both.objectives[order, 0]
        state.scored = both.take(order[np.r_[True, errors[1:] < np.minimum.accumulate(errors)[:-1]]])
