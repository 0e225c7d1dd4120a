"""NSGA-II's survival with adaptive operator selection (Fialho and others, 2010), for `auto` with several objectives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.algorithms.base import Context, Demand, record_of
from islands.algorithms.evolutionary.pareto import repair
from islands.algorithms.evolutionary.pareto.mating import tournament
from islands.algorithms.evolutionary.pareto.nes import Nes
from islands.algorithms.evolutionary.pareto.nsga2 import Nsga2, Nsga2State
from islands.algorithms.evolutionary.pareto.operators import GAUSSIAN, Breeding, Numbers, operators_for
from islands.algorithms.evolutionary.pareto.survival import advances, best_first
from islands.algorithms.portfolio.members import Account, Member, queue
from islands.algorithms.surrogate.prescreening import Prescreening
from islands.core.arrays import Bools, Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored

_INFEASIBLE = -1e9  # a gain below that of any feasible child

# These are tuned, on other instances of benchmarks.fronts.
_RIVALS = 3  # operators that share a batch; fewer did worse on rugged problems
_FIRST_PARENTS = 0.5  # of those that the budget affords
_AT_ENDS = 0.15  # of the parents are the front's ends, which alone can widen it
_SCREENED = 16  # children made for each one that is scored
_BY_LOT = 4  # one in so many of those is drawn by lot, in case the model misleads
_RARELY_FEASIBLE = 0.02
_REPAIRS = 6  # steps for one child
_MOST_REPAIRED = 0.75  # of a batch
_REPAIR_WORK = {False: 1e5, True: 1e7}  # multiplications for each evaluation, without and with an evaluator


@stored("adaptive.children")
@dataclass(slots=True)
class Children:
    genes: Floats
    operators: Ints  # behind each
    repairs: Ints  # steps so far

    def take(self, rows: Ints | slice) -> "Children":
        return Children(self.genes[rows], self.operators[rows], self.repairs[rows])

    def join(self, others: "Children") -> "Children":
        if not len(self.genes):
            return others
        return Children(
            np.concatenate([self.genes, others.genes]),
            np.concatenate([self.operators, others.operators]),
            np.concatenate([self.repairs, others.repairs]),
        )


@stored("adaptive")
@dataclass(slots=True, kw_only=True)
class AdaptiveState(Nsga2State):
    accounts: list[Account]  # one for each operator
    nes: Nes
    samples: repair.Samples
    repaired: Children  # which open the next batch


class AdaptiveNsga2(Nsga2):
    """Operators queue by the portfolio's rule. The first few share a batch, and the one whose children advance the
    front most has a gain. Under noise that would mostly measure luck."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self._numbers = Numbers(self.space)
        self._operators = operators_for(self.variation, self._numbers)
        self._screen = Prescreening(context) if Prescreening.suits(context) else None
        self._claims = [Member(self)] * len(self._operators)

    def begin(self, rng: Rng) -> AdaptiveState:
        population = super().begin(rng).population
        return AdaptiveState(
            population,
            accounts=[Account(None, 0.0) for _ in self._operators],
            nes=Nes.first(len(self._numbers)),
            samples=repair.Samples(np.empty((0, 0)), np.empty((0, 0))),
            repaired=Children(population.genes, np.arange(0), np.arange(0)),
        )

    def propose(self, state: Any, count: int, demand: Demand, rng: Rng) -> tuple[Floats, Any]:
        """The notes are each child's operator and steps of repair, and the draws behind the Gaussian steps."""
        if self.is_sampling(state):
            return self.sample(state, count, rng), None
        most = int(_MOST_REPAIRED * count)
        repaired, state.repaired = state.repaired.take(slice(most)), state.repaired.take(slice(most, None))
        record = record_of(demand)
        state.evaluations = record.spent  # other members' too
        rivals = queue(self._claims, state.accounts, record)[:_RIVALS]
        wanted = count - len(repaired.genes)
        bred, draws = self._breed(state, np.sort(np.resize(rivals, wanted * (_SCREENED if self._screen else 1))), rng)
        if self._screen:
            rows = np.sort(self._most_promising(state, self._screen, record.results, bred.genes, wanted, rng))
            draws = (
                draws[rows[bred.operators[rows] == GAUSSIAN] - bred.operators.searchsorted(GAUSSIAN)]
                if len(draws)
                else draws
            )
            bred = bred.take(rows)
        for operator in rivals:
            state.accounts[operator].spent += count / len(rivals)
        children = repaired.join(bred)
        self.renew(state.population, children.genes, rng)
        return children.genes, (children.operators, children.repairs, draws)

    def update(self, state: Any, notes: Any, scored: Scored, rng: Rng) -> None:
        before, count = state.population, len(scored)
        feasible = before.objectives[before.violation == 0]
        ahead = advances(scored.objectives, feasible)
        rows = self.survive(state, Population.join([scored, before]))
        operators, repairs, draws = notes or (np.zeros(count, np.int64), np.zeros(count, np.int64), ())
        if notes:
            # Until something is feasible, all that can be earned is a place in the population.
            gains = np.where(scored.violation == 0, ahead.clip(_INFEASIBLE, 1), _INFEASIBLE - scored.violation)
            rewards = (np.bincount(rows, minlength=count)[:count] > 0) * (gains.clip(0) if len(feasible) else 1.0)
            self._credit(state, operators, rewards)
            if len(draws):
                gaussian = (operators == GAUSSIAN) & (repairs == 0)
                state.nes.learn(draws, gains[gaussian], rewards[gaussian] > 0)
        self._repair(state, Children(scored.genes, operators, repairs), scored, ahead > 0)

    def _breed(self, state: AdaptiveState, operators: Ints, rng: Rng) -> tuple[Children, Floats]:
        random, population, count = generator(rng), state.population, len(operators)
        best = self.breeding(state, _FIRST_PARENTS)
        members = Population(population.genes[:best], population.objectives[:best], population.violation[:best])
        parents = tournament(count, best, rng)
        parents[random.random(count) < _AT_ENDS] %= len(self.problem.objectives)
        breeding, children, start = Breeding(members, state.nes, rng, random, np.empty((0, 0))), [], 0
        for operator, share in zip(self._operators, np.bincount(operators).tolist(), strict=False):
            if share:
                children.append(operator(breeding, parents[start : start + share]))
                start += share
        return Children(np.concatenate(children), operators, np.zeros(count, np.int64)), breeding.draws

    def _most_promising(
        self, state: AdaptiveState, screen: Prescreening, results: Scored, genes: Floats, count: int, rng: Rng
    ) -> Ints:
        population, order = state.population, np.arange(len(genes))
        self.renew(population, genes, rng)
        if guessed := screen.predict(results, genes):
            if population.violation[0] == 0 and (guessed.violation == 0).mean() < _RARELY_FEASIBLE:
                guessed.violation[:] = 0  # as under an equality, which is left to repair
            order = best_first(Population.join([guessed, population]), len(genes) + len(population))
            order = order[order < len(genes)]
        generator(rng).shuffle(order[count - count // _BY_LOT if guessed else 0 :])
        return order[:count]

    def _credit(self, state: AdaptiveState, operators: Ints, rewards: Floats) -> None:
        yields = np.bincount(operators, rewards) / np.bincount(operators).clip(1)
        if yields.max() > 0:
            winner = state.accounts[yields.argmax()]
            winner.gained = True
            winner.end_turn(self._claims[0])

    def _repair(self, state: AdaptiveState, children: Children, scored: Scored, promising: Bools) -> None:
        """Prepares another try for infeasible children that would otherwise enter the front."""
        numbers, usable = self._numbers, scored.violation < np.inf
        if not repair.can_repair(len(numbers), scored.excess.shape[1]) or numbers.integer.all() or not usable.any():
            return
        points = numbers.points(scored.genes)
        state.samples.add(points[usable], scored.excess[usable])
        rows = np.flatnonzero(usable & promising & (scored.violation > 0) & (children.repairs < _REPAIRS))
        room = max(int(_MOST_REPAIRED * self.size) - len(state.repaired.genes), 0)
        rows = rows[scored.violation[rows].argsort(kind="stable")][:room]
        if len(rows):
            work = len(scored) * _REPAIR_WORK[self.problem.has_evaluator]
            excess, movable = scored.excess[rows], ~numbers.integer
            targets = repair.repaired(state.samples, points[rows], excess, scored.equalities, movable, work)
            children = children.take(rows[: len(targets)])
            numbers.moved(children.genes, targets - points[rows[: len(targets)]])
            children.repairs += 1
            state.repaired = state.repaired.join(children)
