"""One run of differential evolution with success-history adaptation and a shrinking population (L-SHADE)."""

from dataclasses import dataclass
from math import inf

import numpy as np

from islands.algorithms.continuous.searcher import Box, Searcher, standing
from islands.core.arrays import Bools, Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import below, draw, uniform
from islands.core.serialization import stored
from islands.kernels.decorators import inlined_no_refcount

SMALLEST = 4  # population
_MEMORIES = 6
_GREED = 0.11  # the share of the population that trials are drawn towards
_STRICT_FROM = 0.5  # the share of the budget after which no violation is overlooked
_RESCORE_EVERY = 4  # rounds, when scores are noisy


@stored("shade")
@dataclass(slots=True)
class Shade(Searcher):
    """Members take turns to be challenged by a trial, so that a batch may have any size. After each round of turns
    the memories of F and CR move towards the values that succeeded, and the worst members leave."""

    members: Population
    first_size: int
    last_size: int
    budget: int
    noisy: bool
    archive: Floats  # beaten members, as ends of difference vectors
    memory: Floats  # (_MEMORIES, 2): F and CR
    successes: Floats  # sums over this round, weighted by gain: F, F squared, CR, CR squared
    controls: Floats  # the F and CR of each trial in hand
    order: Ints
    slack: float = 0.0  # the violation overlooked at the start, so that members can move along an equality
    archived: int = 0
    turn: int = 0
    rounds: int = 0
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
            controls=np.zeros((0, 2)),
            order=np.arange(size),
        )

    def ask(self, box: Box, rng: Rng) -> Floats:
        return self.ask_for(len(self.order) - self.turn, box, rng)

    def ask_for(self, count: int, box: Box, rng: Rng) -> Floats:
        if self._is_scoring():
            rows = np.arange(self.turn, self.turn + count)
            again = rows >= len(self.order)  # rows past the end of the round only fill the batch
            genes = self.members.genes[rows % len(self.order)]
            genes[again] = box.sample(int(again.sum()), rng)
            return genes
        trials, self.controls = np.empty((count, box.width)), np.empty((count, 2))
        _breed(
            self.members.genes, self.order, self.archive, self.archived, self.memory, self.turn, box.low, box.high,
            box.whole, box.has_whole, trials, self.controls, rng,
        )  # fmt: skip
        return trials

    def tell(self, box: Box, scored: Scored, rng: Rng) -> None:
        members, count = self.members, len(scored.violation)
        if self._is_scoring():
            rows = np.arange(self.turn, min(self.turn + count, len(members)))
            members.put(rows, scored.take(rows - self.turn))
        else:
            self.archived = _select(
                members.genes, members.objectives, members.violation, scored.genes, scored.objectives,
                scored.violation, self.turn, self._overlooked(), self.controls, self.successes, self.archive,
                self.archived, rng,
            )  # fmt: skip
        self.used += count
        self.turn += count
        if self.turn >= len(self.order):
            if self.rounds == 0 and _has_equality(scored.excess):
                self.slack = float(np.nan_to_num(np.sort(members.violation)[len(members) // 5], posinf=0))
            self._end_round(bool(scored.excess.shape[1]))

    def adopt(self, box: Box, best: Population) -> None:
        """Takes the place of the worst member."""
        worst = self.order.item(-1)
        known = (self.members.genes == best.genes).all(axis=1).any()
        if self.rounds and not known and standing(best) < standing(self.members, worst):
            self.members.put([worst], best)
            self._rank(True)

    def _is_scoring(self) -> bool:
        return self.rounds == 0 or (self.noisy and self.rounds % _RESCORE_EVERY == 0)

    def _overlooked(self) -> float:
        return self.slack and self.slack * max(0.0, 1 - self.used / self.budget / _STRICT_FROM) ** 6

    def _rank(self, constrained: bool) -> None:
        values = self.members.objectives[:, 0]
        if constrained:
            self.order = np.lexsort((values, np.maximum(self.members.violation, self._overlooked())))
        else:
            self.order = values.argsort()

    def _end_round(self, constrained: bool) -> None:
        _memorise(self.successes, self.memory, self.rounds % _MEMORIES)
        self.rounds += 1
        self.turn = 0
        self._rank(constrained)
        size = round(self.first_size + (self.last_size - self.first_size) * min(1, self.used / self.budget))
        if size < 0.95 * len(self.order):  # in steps, as moving the members takes as long as a round
            self.members, self.order = self.members.take(self.order[:size]), np.arange(size)
            self.archived = min(self.archived, size)
        if self.rounds % 8 == 0:
            best, worst = standing(self.members, self.order.item(0)), standing(self.members, self.order.item(-1))
            self.done = best[0] == worst[0] and worst[1] - best[1] <= 1e-14 * abs(best[1])
        self.done |= self.used >= self.budget


def _has_equality(excess: Floats) -> bool:
    """An equality is two neighbouring columns that nearly cancel."""
    excess = excess[np.isfinite(excess).all(axis=1)]
    return bool((np.abs(excess[:, 1:] + excess[:, :-1]).sum(axis=0) < 0.01 * np.abs(excess[:, 1:]).sum(axis=0)).any())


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
def _breed(
    genes: Floats, order: Ints, archive: Floats, archived: int, memory: Floats, turn: int, low: Floats, high: Floats,
    whole: Bools, has_whole: bool, trials: Floats, controls: Floats, rng: Rng,
) -> None:  # fmt: skip
    """current-to-pbest/1 with binomial crossover. A gene that leaves its range goes halfway to the bound."""
    size, width = genes.shape
    elite = max(2, int(_GREED * size + 0.5))
    own = turn - 1
    for row in range(len(trials)):
        own = own + 1 if own + 1 < size else 0
        factor, rate = _draw_controls(memory, rng)
        controls[row, 0], controls[row, 1] = factor, rate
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
        if has_whole:
            changed = False
            for gene in range(width):
                if whole[gene]:  # rounding at random lets differences below one half still act
                    below_it = np.floor(trials[row, gene])
                    trials[row, gene] = below_it + (uniform(rng) < trials[row, gene] - below_it)
                changed |= trials[row, gene] != genes[own, gene]
            if whole[forced] and not changed:
                trials[row, forced] = min(max(genes[own, forced] + 2 * below(rng, 2) - 1, low[forced]), high[forced])


@inlined_no_refcount
def _select(
    genes: Floats, objectives: Floats, violation: Floats, trials: Floats, trial_objectives: Floats,
    trial_violation: Floats, turn: int, overlooked: float, controls: Floats, successes: Floats, archive: Floats,
    archived: int, rng: Rng,
) -> int:  # fmt: skip
    """Each trial that is no worse replaces its member. Returns how many rows the archive then holds."""
    size = len(genes)
    own = turn - 1
    for row in range(len(trials)):
        own = own + 1 if own + 1 < size else 0
        old, new = max(violation[own], overlooked), max(trial_violation[row], overlooked)
        gain = objectives[own, 0] - trial_objectives[row, 0] if old == new else old - new
        if gain < 0:
            continue
        if 0 < gain < 1e300:
            for control in range(2):
                successes[2 * control] += gain * controls[row, control]
                successes[2 * control + 1] += gain * controls[row, control] ** 2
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
