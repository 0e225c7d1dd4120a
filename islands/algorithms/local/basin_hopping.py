"""The stage for jobs with numbers, built on the runs of islands.algorithms.numeric."""

from dataclasses import dataclass, field
from math import inf, isqrt

import numpy as np

from islands.algorithms.discrete.stage import News, Stage
from islands.algorithms.numeric import quasi_newton
from islands.algorithms.numeric.box import Box
from islands.algorithms.numeric.cma import Cma, usual_size
from islands.algorithms.numeric.lshade import Shade
from islands.algorithms.numeric.quasi_newton import QuasiNewton
from islands.algorithms.record import leader, standing
from islands.core.arrays import Floats, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.operators.sampling import sample
from islands.space import Space
from islands.space.layout import STRING_KINDS

Run = Cma | QuasiNewton | Shade

_MOST_CHANGES = 100  # in one round of hops
_MOST_OPTIONS = 16  # of one gene, in that round
_NO_CHANGE = [-1, 0]
_FIRST_EVOLUTION = 200  # evaluations for each gene
_SHORTEST_EVOLUTION = 100  # the same, for one that follows hops


@stored("discrete.numbers")
@dataclass(slots=True)
class Cycle:
    held: Floats  # a row that supplies the genes which the searcher does not vary
    searcher: Run | None = None
    found: Population | None = None  # the searcher's best
    evolutions: int = 0
    hops_end: int = 0  # in the island's evaluations
    refined: list[float] = field(default_factory=lambda: [inf, inf])  # the standing of the best when last refined
    changes: list[list[int]] = field(default_factory=list)  # still to be tried: a gene and its new value
    rounds: int = 0  # through the changes, since the best last moved


class Numbers(Stage[Cycle]):
    """Alternates two searches. Differential evolution starts afresh over all genes but permutations, with options as
    whole numbers. Then each hop changes one option or whole number of the best, fits the other numbers to it, and
    gives up once that cannot win. Every new best is refined to the last digits."""

    def __init__(self, space: Space, size: int, horizon: int, constrained: bool, portion: float) -> None:
        """`portion` is the part of the island's evaluations that it can count on."""
        super().__init__(space, size, horizon)
        self.portion = portion
        self.numbers = Box.of(space)
        width = max(block.columns.stop for block in space.blocks if block.kind in STRING_KINDS)
        whole = np.append(self.numbers.integer, np.ones(width - self.numbers.width, np.bool_))
        self.strings = Box.between(space.low[:width], space.high[:width], whole)
        self.can_descend = (
            0 < len(self.numbers.reals) <= (quasi_newton.WIDEST_CONSTRAINED if constrained else quasi_newton.WIDEST)
        )
        self.changeable = np.flatnonzero(whole & (self.strings.low < self.strings.high))
        if not self.can_descend:
            self.changeable = self.changeable[self.changeable >= self.numbers.width]

    def start(self, news: News, first: Scored, rng: Rng) -> Cycle:
        return Cycle(news.best.genes[0].copy())

    def ask(self, memory: Cycle, news: News, rng: Rng) -> Floats:
        if memory.searcher is None or memory.searcher.done:
            memory.searcher, memory.found = self._next_searcher(memory, news, rng), None
        if isinstance(memory.searcher, Shade):
            varied = memory.searcher.ask(self.strings, rng, self.size)
        else:
            varied = memory.searcher.ask(self.numbers, rng)
        if varied.shape[1] == self.space.width:
            return varied
        rows = memory.held[None].repeat(len(varied), axis=0)
        rows[:, : varied.shape[1]] = varied
        return rows

    def tell(self, memory: Cycle, news: News, scored: Scored, rng: Rng) -> None:
        assert memory.searcher is not None
        box = self.strings if isinstance(memory.searcher, Shade) else self.numbers
        varied = np.ascontiguousarray(scored.genes[:, : box.width])
        own = Scored(varied, scored.objectives, scored.violation, scored.excess, scored.equalities)
        if isinstance(memory.searcher, Shade):
            memory.searcher.tell(own, rng)
        else:
            memory.searcher.tell(box, own)
        row = leader(scored.objectives, scored.violation)
        if memory.found is None or standing(scored, row) < standing(memory.found):
            memory.found = scored.take([row])

    def accept(self, memory: Cycle, news: News, migrants: Population) -> None:
        if isinstance(memory.searcher, Shade) and self.strings.width == self.space.width:
            memory.searcher.adopt(migrants.take(migrants.ranking()[:1]))

    def _next_searcher(self, cycle: Cycle, news: News, rng: Rng) -> Run:
        violation, value = standing(news.best)
        rival = value if violation == 0 else inf
        cycle.held = news.best.genes[0].copy()
        left = self.horizon - news.spent if news.spent < self.horizon else news.spent
        if cycle.searcher is None and left > news.spent:
            return self._evolution(cycle, news, left, rng)

        if self.can_descend and isinstance(cycle.searcher, Shade) and cycle.found is not None:
            cycle.held = cycle.found.genes[0].copy()
            return self._descent(cycle.held, inf if standing(cycle.found) == (violation, value) else rival)
        if [violation, value + 1e-9 * abs(value)] < cycle.refined:
            found = standing(cycle.found) if cycle.found and isinstance(cycle.searcher, QuasiNewton) else (inf, inf)
            if self.can_descend and found > (violation, value + 1e-9 * abs(value)):
                cycle.refined = [violation, value]
                cycle.changes, cycle.rounds = [], 0
                return self._descent(cycle.held, inf)
            if [violation, value + 1e-4 * abs(value)] < cycle.refined:
                cycle.changes, cycle.rounds = [], 0
            cycle.refined = [violation, value]
        ended = news.spent >= cycle.hops_end or cycle.rounds > 3
        if ended and left * self.portion > _SHORTEST_EVOLUTION * self.strings.width:
            return self._evolution(cycle, news, left, rng)
        return self._hop(cycle, rival, rng)

    def _evolution(self, cycle: Cycle, news: News, left: int, rng: Rng) -> Run:
        """Each run is twice as long as the last, and one ends shortly before the horizon."""
        left = round(left * self.portion)
        budget = _FIRST_EVOLUTION * self.strings.width << min(cycle.evolutions, 40)
        if left < 2.5 * budget:
            budget = round(0.75 * left)
        members = min(max(round(0.8 * isqrt(budget)), 8), 500, 2**20 // self.strings.width + 4)
        shade = Shade.begin(self.strings, members, self.size, budget, False, rng)
        if not cycle.evolutions:
            shade.members.genes[0] = cycle.held[: self.strings.width]
        cycle.evolutions += 1
        cycle.hops_end = news.spent + round(1.5 * budget / self.portion)
        return shade

    def _hop(self, cycle: Cycle, rival: float, rng: Rng) -> Run:
        chance, genes, box = generator(rng), cycle.held, self.numbers
        if not cycle.changes:
            cycle.changes = self._changes(genes, chance)
            cycle.rounds += 1
        column, option = cycle.changes.pop()
        if column >= 0:
            genes[column] = option
        if cycle.rounds > 2:  # single changes have failed twice over
            redrawn = np.flatnonzero(chance.random(self.strings.width) < chance.random() ** 2)
            genes[redrawn] = sample(self.space, 1, rng)[0, redrawn]
        # Descent is much the cheaper, but it holds whole numbers and stops at the nearest dip.
        if self.can_descend and column >= 0 and (column < box.width or cycle.rounds % 2):
            return self._descent(genes, rival)
        sigma = 0.2 * (0.25 if column >= 0 else 0.01) ** chance.random()
        cma = Cma.begin(box, genes[: box.width], sigma, usual_size(box.width))
        cma.progress.incumbent = rival
        return cma

    def _changes(self, genes: Floats, chance: np.random.Generator) -> list[list[int]]:
        changes = []
        for column in chance.permutation(self.changeable)[:_MOST_CHANGES].tolist():
            value, low, high = int(genes[column]), int(self.space.low[column]), int(self.space.high[column])
            if column < self.numbers.width:
                options = [value - 1, value + 1]
            else:
                options = chance.choice(high + 1, min(high + 1, _MOST_OPTIONS), replace=False).tolist()
            changes += [[column, option] for option in options if option != value and low <= option <= high]
        changes = [changes[n] for n in chance.permutation(len(changes))[:_MOST_CHANGES]]
        changes.insert(chance.integers(len(changes) + 1), list(_NO_CHANGE))
        return changes

    def _descent(self, genes: Floats, rival: float) -> Run:
        return QuasiNewton(genes[: self.numbers.width].copy(), 1, rival)
