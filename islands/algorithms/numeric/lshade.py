"""L-SHADE: differential evolution with success-history adaptation and a shrinking population (Tanabe and Fukunaga,
"Improving the Search Performance of SHADE Using Linear Population Size Reduction", 2014)."""

from dataclasses import dataclass
from math import inf

import numpy as np

from islands.algorithms.base import Demand, record_of
from islands.algorithms.numeric.box import Box
from islands.algorithms.numeric.member import NumericMember
from islands.algorithms.portfolio.portfolio import largest_batch
from islands.algorithms.record import leader, standing
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import below, draw, uniform
from islands.core.serialization import stored
from islands.kernels.decorators import inlined_no_refcount, kernel

# The paper's.
SMALLEST = 4  # population
_MEMORIES = 6
_GREED = 0.11  # the share of the population that trials are drawn towards

# The epsilon method for equalities (Takahama and Sakai, 2006); tuned on benchmarks.constrained.
_SLACK_RANK = 0.2  # the first population's quantile of violation that is overlooked at the start
_STRICT_FROM, _FADING = 0.5, 6  # the share of the budget after which none is, and the power by which it fades

# Tuned on BBOB.
_RESCORE_EVERY = 4  # rounds, when scores are noisy
_RUNS_IN_THE_REST, _SHORTEST_RUN = 3, 100  # the latter in evaluations for each gene
_FEWEST_MEMBERS, _EVALUATIONS_A_MEMBER = 20, 250

# A pending trial's note. F is 0 for a member's first score, and -1 for a fresh score that replaces a noisy one.
_ID, _TARGET, _F, _CR = range(4)
_Pool = tuple[Floats, Floats, Floats, Floats, int]  # the members' three arrays, the archive, and its rows in use


@stored("shade")
@dataclass(slots=True)
class Shade:
    """One run. Members take turns to be challenged by a trial, and none waits for another's result. After each round
    of results the memories of F and CR move towards the values that succeeded, and the worst members leave."""

    members: Population
    first_size: int
    last_size: int
    budget: int
    noisy: bool
    archive: Floats  # beaten members, as ends of difference vectors
    memory: Floats  # (_MEMORIES, 2): F and CR
    successes: Floats  # sums over this round, weighted by gain: F, F squared, CR, CR squared
    notes: Floats
    order: Ints
    slack: float = 0.0  # the violation overlooked at the start, so that members can move along an equality
    archived: int = 0
    asked: int = 0
    turn: int = 0
    rounds_asked: int = 0
    rounds: int = 0
    round_ends: int = 0  # in results
    used: int = 0
    done: bool = False

    @staticmethod
    def begin(box: Box, size: int, last_size: int, budget: int, noisy: bool, rng: Rng) -> "Shade":
        size = max(size, SMALLEST)
        return Shade(
            members=Population(box.sample(size, rng), np.full((size, 1), inf), np.full(size, inf)),
            first_size=size,
            last_size=min(max(last_size, SMALLEST), size),
            budget=max(budget, 1),
            noisy=noisy,
            archive=np.zeros((size, box.width)),
            memory=np.full((_MEMORIES, 2), 0.5),
            successes=np.zeros(4),
            notes=np.zeros((0, 4)),
            order=np.arange(size),
            round_ends=size,
        )

    def ask(self, box: Box, rng: Rng, most: int) -> Floats:
        """The rest of a round, or as much of it as is allowed. Its trials are numbered from 0 over the run."""
        count = min(most, len(self.order) - self.turn)
        notes = _new_notes(self.asked, self.turn, count)
        if self.rounds_asked == 0 or (self.noisy and self.rounds_asked % _RESCORE_EVERY == 0):
            trials = self.members.genes[self.turn : self.turn + count].copy()
            notes[:, _F] = -1 if self.rounds_asked else 0
        else:
            trials = np.empty((count, box.width))
            _breed(self._pool(), self.order, self.memory, box.table, notes, trials, rng)
        self.notes = np.concatenate([self.notes, notes]) if len(self.notes) else notes
        self.asked += count
        self.turn = (self.turn + count) % len(self.order)
        self.rounds_asked += not self.turn
        return trials

    def tell(self, scored: Scored, rng: Rng, ids: Ints | None = None) -> None:
        """Takes the scores of the trials with these numbers, or of all that are pending."""
        if ids is None:
            notes, self.notes = self.notes, self.notes[:0]
        else:
            rows = self.notes[:, _ID].searchsorted(ids)
            notes, self.notes = self.notes[rows], np.delete(self.notes, rows, axis=0)
        scores = scored.genes, scored.objectives, scored.violation
        self.archived = _select(self._pool(), scores, notes, self._overlooked(), self.successes, rng)
        self.used += len(notes)
        if self.used >= self.round_ends:
            if self.rounds == 0 and len(scored.equalities):
                violation = np.sort(self.members.violation).item(int(_SLACK_RANK * len(self.members)))
                self.slack = violation if violation < inf else 0.0
            self._end_round(bool(scored.excess.shape[1]))

    def adopt(self, best: Population) -> None:
        """It takes the place of the worst member; before the first round, that of one not yet asked for."""
        place = self.order.item(-1) if self.rounds_asked else self.turn
        if standing(best) < standing(self.members, place) and not (self.members.genes == best.genes).all(axis=1).any():
            self.members.put([place], best)
            self._rank(True)

    def _pool(self) -> _Pool:
        members = self.members
        return members.genes, members.objectives, members.violation, self.archive, self.archived

    def _overlooked(self) -> float:
        return self.slack and self.slack * max(0.0, 1 - self.used / self.budget / _STRICT_FROM) ** _FADING

    def _rank(self, constrained: bool) -> None:
        values = self.members.objectives[:, 0]
        if constrained:
            self.order = np.lexsort((values, np.maximum(self.members.violation, self._overlooked())))
        else:
            self.order = values.argsort()

    def _end_round(self, constrained: bool) -> None:
        _memorise(self.successes, self.memory, self.rounds % _MEMORIES)
        self.rounds += 1
        self._rank(constrained)
        size = round(self.first_size + (self.last_size - self.first_size) * min(1, self.used / self.budget))
        if size < 0.95 * len(self.order):  # in steps, as moving the members takes as long as a round
            ranks = self.order.argsort()[self.notes[:, _TARGET].astype(np.int64)]
            self.notes[:, _TARGET] = np.minimum(ranks, size - 1)
            self.members, self.order = self.members.take(self.order[:size]), np.arange(size)
            self.archived, self.turn = min(self.archived, size), self.turn % size
        self.round_ends = self.used + len(self.order)
        if self.rounds % 8 == 0:
            best, worst = standing(self.members, self.order.item(0)), standing(self.members, self.order.item(-1))
            self.done |= best[0] == worst[0] and worst[1] - best[1] <= 1e-14 * abs(best[1])
        self.done |= self.used >= self.budget


@stored("lshade")
@dataclass(slots=True)
class LShadeState:
    run: Shade | None = None
    first_id: int = 0  # of that run


class LShade(NumericMember[LShadeState]):
    """Independent runs, each on a part of the budget that is left. It never waits, so it can use any spare worker."""

    def next_run(self, demand: Demand, rng: Rng) -> Shade:
        record = record_of(demand)
        budget = max(self.remaining(record) // _RUNS_IN_THE_REST, _SHORTEST_RUN * self.box.width)
        size = max(_FEWEST_MEMBERS, 2 * record.least_batch, budget // _EVALUATIONS_A_MEMBER, demand.parallelism // 2)
        last_size = max(record.least_batch, demand.parallelism // 2)
        return Shade.begin(self.box, min(size, largest_batch(self.context)), last_size, budget, self.problem.noisy, rng)

    def state_bytes(self) -> int:
        return 2 * 8 * largest_batch(self.context) * (self.box.width + 4)

    def start(self, initial: Floats, rng: Rng) -> LShadeState:
        return LShadeState()

    def ask(self, state: LShadeState, demand: Demand, rng: Rng) -> Floats:
        run = state.run = state.run or self.next_run(demand, rng)
        if not run.done:
            return run.ask(self.box, rng, demand.most)
        if not len(run.notes):
            state.run, state.first_id = None, state.first_id + run.asked
        return self.nobody.genes

    def tell(self, state: LShadeState, ids: Ints, scored: Scored, rng: Rng) -> None:
        assert state.run is not None
        state.run.tell(scored, rng, ids - state.first_id if len(ids) < len(state.run.notes) else None)

    def accept(self, state: LShadeState, results: Population, rng: Rng) -> None:
        if state.run:
            state.run.adopt(results.take([leader(results.objectives, results.violation)]))

    def population(self, state: LShadeState) -> Population:
        return state.run.members if state.run and state.run.rounds else self.nobody


@kernel
def _new_notes(first_id: int, first_target: int, count: int) -> Floats:
    notes = np.zeros((count, 4))
    for row in range(count):
        notes[row, _ID], notes[row, _TARGET] = first_id + row, first_target + row
    return notes


@inlined_no_refcount
def _draw_controls(memory: Floats, rng: Rng) -> tuple[float, float]:
    """F from a Cauchy and CR from a nearly normal distribution, around one of the memories, without libm calls."""
    bits = draw(rng)
    slot = (np.int64(bits & np.uint64(0xFFFF)) * _MEMORIES) >> 16
    bell = np.int64(0)
    for shift in (16, 32, 48):
        bell += np.int64((bits >> np.uint64(shift)) & np.uint64(0xFFFF))
    rate = min(max(memory[slot, 1] + 0.2 * (bell / 65536 - 1.5), 0.0), 1.0)
    while True:
        x = 2 * uniform(rng) - 1
        factor = memory[slot, 0] + 0.1 * x * (np.pi / 2 - 0.2976 * x * x) / (1 - x * x)  # close to tan(pi x / 2)
        if factor > 0:
            return min(factor, 1.0), rate


@inlined_no_refcount
def _chance(salt: np.uint32, gene: int) -> np.uint32:
    """24 random bits for each gene of a trial, by 32-bit arithmetic, which vectorises on every processor."""
    bits = np.uint32(salt + np.uint32(gene) * np.uint32(0x9E3779B9))
    bits = np.uint32((bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(bits >> np.uint32(8))


@inlined_no_refcount
def _breed(pool: _Pool, order: Ints, memory: Floats, box: Floats, notes: Floats, trials: Floats, rng: Rng) -> None:
    """current-to-pbest/1 with binomial crossover. A gene that leaves its range goes halfway to the bound."""
    genes, _, _, archive, archived = pool
    low, high, integer = box[0], box[1], box[3]
    has_integers = integer.any()
    size, width = genes.shape
    elite = max(2, int(_GREED * size + 0.5))
    for row in range(len(trials)):
        own = int(notes[row, _TARGET])
        factor, rate = _draw_controls(memory, rng)
        notes[row, _F], notes[row, _CR] = factor, rate
        guide = order[below(rng, elite)]
        plus = below(rng, size - 1)
        plus += plus >= own
        minus = own
        while minus in (own, plus):
            minus = below(rng, size + archived)
        parent, ahead, added, trial = genes[own], genes[guide], genes[plus], trials[row]
        taken = genes[minus] if minus < size else archive[minus - size]
        bits, threshold = draw(rng), np.uint32(rate * 2.0**24)
        forced, salt = (np.int64(bits >> np.uint64(32)) * width) >> 32, np.uint32(bits)
        for gene in range(width):
            old = parent[gene]
            value = old + factor * (ahead[gene] - old + added[gene] - taken[gene])
            value = 0.5 * old + 0.5 * low[gene] if value < low[gene] else value
            value = 0.5 * old + 0.5 * high[gene] if value > high[gene] else value
            trial[gene] = value if (_chance(salt, gene) < threshold) | (gene == forced) else old
        if has_integers:
            changed = False
            for gene in range(width):
                if integer[gene]:  # rounding at random lets differences below one half still act
                    below_it = np.floor(trials[row, gene])
                    trials[row, gene] = below_it + (uniform(rng) < trials[row, gene] - below_it)
                changed |= trials[row, gene] != genes[own, gene]
            if integer[forced] and not changed:
                trials[row, forced] = min(max(genes[own, forced] + 2 * below(rng, 2) - 1, low[forced]), high[forced])


@inlined_no_refcount
def _select(
    pool: _Pool, scored: tuple[Floats, Floats, Floats], notes: Floats, overlooked: float, successes: Floats, rng: Rng
) -> int:
    """Each trial that is no worse replaces its member. Returns how many rows the archive then holds."""
    genes, objectives, violation, archive, archived = pool
    trials, trial_objectives, trial_violation = scored
    size = len(genes)
    for row in range(len(trials)):
        own = int(notes[row, _TARGET])
        old, new = max(violation[own], overlooked), max(trial_violation[row], overlooked)
        gain = objectives[own, 0] - trial_objectives[row, 0] if old == new else old - new
        is_rescored = notes[row, _F] < 0
        if gain < 0 and not is_rescored:
            continue
        if 0 < gain < 1e300 and notes[row, _F] > 0:
            for control in range(2):
                successes[2 * control] += gain * notes[row, _F + control]
                successes[2 * control + 1] += gain * notes[row, _F + control] ** 2
            slot = archived if archived < size else below(rng, size)
            archived = min(archived + 1, size)
            _copy(genes[own], archive[slot])
        _copy(trials[row], genes[own])
        objectives[own, 0], violation[own] = trial_objectives[row, 0], trial_violation[row]
    return archived


@inlined_no_refcount
def _copy(source: Floats, target: Floats) -> None:
    for gene in range(len(source)):
        target[gene] = source[gene]


@inlined_no_refcount
def _memorise(successes: Floats, memory: Floats, slot: int) -> None:
    for control in range(2):
        if 0 < successes[2 * control] < np.inf:
            memory[slot, control] = successes[2 * control + 1] / successes[2 * control]
        successes[2 * control] = successes[2 * control + 1] = 0.0
