"""Basin hopping (Wales and Doye, 1997) over options and integers: change one, and refit the other numbers to it."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from islands.algorithms.base import Context, Demand, record_of
from islands.algorithms.numeric import quasi_newton
from islands.algorithms.numeric.box import Box
from islands.algorithms.numeric.cma import Cma, usual_size
from islands.algorithms.numeric.member import incumbent
from islands.algorithms.numeric.quasi_newton import QuasiNewton
from islands.algorithms.overlapping import Batches, Overlapping
from islands.algorithms.portfolio.portfolio import is_costly
from islands.algorithms.record import Noise, Record, leader, standing
from islands.core.arrays import Floats, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.operators.sampling import sample
from islands.space import Space
from islands.space.layout import STRING_KINDS

_NO_CHANGE = [-1, 0]
_ROUNDING = 1e-9  # a smaller relative gain is none

# These are tuned, on the TUNING problems of benchmarks.mixed_problems.
_MOST_CHANGES = 100  # in one round of hops
_MOST_OPTIONS = 16  # of one gene, in that round
_NEW_BASIN = 1e-4  # the relative gain after which every change is worth trying again
_SINGLE_ROUNDS = 2  # after these, hops redraw other genes as well
_SIGMA, _NARROWING, _NARROWING_IN_PLACE = 0.2, 0.25, 0.01  # of CMA-ES, and the most that it may be narrowed by


def string_box(space: Space) -> Box:
    """All genes but permutations, with options as integers."""
    numbers = Box.of(space)
    width = max(block.columns.stop for block in space.blocks if block.kind in STRING_KINDS)
    integer = np.append(numbers.integer, np.ones(width - numbers.width, np.bool_))
    return Box.between(space.low[:width], space.high[:width], integer)


def completed(first_genes: Floats, row: Floats) -> Floats:
    """Rows of these first genes, and of the rest from `row`."""
    if first_genes.shape[1] == len(row):
        return first_genes
    rows = row[None].repeat(len(first_genes), axis=0)
    rows[:, : first_genes.shape[1]] = first_genes
    return rows


def narrowed(scored: Scored, width: int) -> Scored:
    """With only the first genes."""
    if scored.genes.shape[1] == width:
        return scored
    return Scored(scored.genes[:, :width].copy(), scored.objectives, scored.violation, scored.excess, scored.equalities)


@stored("basin-hopping.hop")
@dataclass(slots=True)
class Hop:
    genes: Floats  # of which the run varies the numbers
    run: Cma | QuasiNewton
    columns: int  # of constraints, when it began
    is_waiting: bool = False


@stored("basin-hopping")
@dataclass(slots=True)
class HoppingState:
    hops: dict[int, Hop] = field(default_factory=dict)  # under way, by number
    begun: int = 0
    refined: list[float] = field(default_factory=lambda: [inf, inf])  # the best standing that a descent has had
    basin: list[float] = field(default_factory=lambda: [inf, inf])  # that of the best when `changes` were last reset
    changes: list[list[int]] = field(default_factory=list)  # still to be tried: a gene and its new value
    rounds: int = 0  # through the changes, since the best last moved
    noise: Noise | None = None
    knows_noise: bool = False


class BasinHopping(Overlapping[HoppingState]):
    """Each hop starts from the best, and gives up once it cannot win. Every new best is refined to the last digits.
    Spare workers get further hops."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self._numbers, self._strings = Box.of(self.space), string_box(self.space)
        widest = quasi_newton.WIDEST_CONSTRAINED if self.problem.constrained else quasi_newton.WIDEST
        self._descends = 0 < len(self._numbers.reals) <= widest
        self._least_rows = 1 if is_costly(self.problem, context.horizon) else self.size
        changeable = np.flatnonzero(self._strings.integer & (self._strings.low < self._strings.high))
        self._changeable = changeable if self._descends else changeable[changeable >= self._numbers.width]

    def state_bytes(self) -> int:
        return 3 * 8 * self._numbers.width * min(self._numbers.width, quasi_newton.WIDEST)

    def begin(self, rng: Rng) -> HoppingState:
        return HoppingState(knows_noise=not self.problem.has_evaluator)

    def ask(self, state: Batches[HoppingState], demand: Demand, rng: Rng) -> Floats:
        """A hop's batches are short, so cheap evaluations take several hops' at once."""
        wanted = max(demand.wanted, min(self._least_rows, demand.most))
        return super().ask(state, Demand(wanted, demand.most, demand.parallelism, demand.record), rng)

    def propose(self, state: HoppingState, count: int, demand: Demand, rng: Rng) -> tuple[Floats, Any]:
        """The notes are the hop's number."""
        record = record_of(demand)
        number = next((number for number, hop in state.hops.items() if not hop.is_waiting), state.begun)
        if number == state.begun:
            if not len(record.best):
                return record.pending[:0], None
            state.hops[number] = Hop(*self._next_hop(state, record, rng), record.best.excess.shape[1])
            state.begun += 1
        hop = state.hops[number]
        hop.is_waiting = True
        return completed(hop.run.ask(self._numbers, rng), hop.genes), number

    def update(self, state: HoppingState, notes: Any, scored: Scored, rng: Rng) -> None:
        hop = state.hops[notes]
        run, hop.is_waiting = hop.run, False
        if scored.excess.shape[1] == hop.columns:
            run.tell(self._numbers, narrowed(scored, self._numbers.width))
        if isinstance(run, QuasiNewton):
            state.refined = min(state.refined, list(standing(scored, leader(scored.objectives, scored.violation))))
            if not (state.knows_noise or run.measuring):
                state.noise, state.knows_noise = run.noise, True
        if run.done or scored.excess.shape[1] != hop.columns:
            del state.hops[notes]

    def immigrate(self, state: HoppingState, results: Population, rng: Rng) -> None:
        """It takes the best from the record."""

    def members(self, state: HoppingState) -> Population:
        return Population.empty(self.space.width, 1)

    def _next_hop(self, state: HoppingState, record: Record, rng: Rng) -> tuple[Floats, Cma | QuasiNewton]:
        (violation, value), genes = standing(record.best), record.best.genes[0].copy()
        if [violation, value + _NEW_BASIN * abs(value)] < state.basin:
            state.basin, state.changes, state.rounds = [violation, value], [], 0
        if self._descends and [violation, value + _ROUNDING * abs(value)] < state.refined:
            state.refined = [violation, value]
            return genes, self._descent(state, genes, inf)
        found, record.unpolished = record.unpolished, None
        if self._descends and found and standing(found) > (violation, value):
            return found.genes[0].copy(), self._descent(state, found.genes[0], incumbent(record))

        chance, box = generator(rng), self._numbers
        if not state.changes:
            state.changes, state.rounds = self._changes(genes, chance), state.rounds + 1
        column, option = state.changes.pop()
        if column >= 0:
            genes[column] = option
        if state.rounds > _SINGLE_ROUNDS:
            redrawn = np.flatnonzero(chance.random(self._strings.width) < chance.random() ** 2)
            genes[redrawn] = sample(self.space, 1, rng)[0, redrawn]
        # Descent is much the cheaper, but it holds integers and stops at the nearest dip.
        if self._descends and column >= 0 and (column < box.width or state.rounds % 2):
            return genes, self._descent(state, genes, incumbent(record))
        sigma = _SIGMA * (_NARROWING if column >= 0 else _NARROWING_IN_PLACE) ** chance.random()
        run = Cma.begin(box, genes[: box.width], sigma, usual_size(box.width))
        run.progress.incumbent = incumbent(record)
        return genes, run

    def _changes(self, genes: Floats, chance: np.random.Generator) -> list[list[int]]:
        changes = []
        for column in chance.permutation(self._changeable)[:_MOST_CHANGES].tolist():
            value, low, high = int(genes[column]), int(self.space.low[column]), int(self.space.high[column])
            if column < self._numbers.width:
                options = [value - 1, value + 1]
            else:
                options = chance.choice(high + 1, min(high + 1, _MOST_OPTIONS), replace=False).tolist()
            changes += [[column, option] for option in options if option != value and low <= option <= high]
        changes = [changes[n] for n in chance.permutation(len(changes))[:_MOST_CHANGES]]
        changes.insert(chance.integers(len(changes) + 1), list(_NO_CHANGE))
        return changes

    def _descent(self, state: HoppingState, genes: Floats, to_beat: float) -> QuasiNewton:
        point = genes[: self._numbers.width].copy()
        return QuasiNewton(point, incumbent=to_beat, noise=state.noise, measuring=not state.knows_noise)
