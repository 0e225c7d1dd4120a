"""Selections that need only the order of the individuals."""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field

from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population
from islands.kernels.decorators import inlined_no_refcount, kernel
from islands.operators.draws import nth, reserve
from islands.operators.registry import register
from islands.operators.roles import Select, Selection
from islands.operators.selection.wheel import spin
from islands.spec.base import Number, Whole

LARGEST_TOURNAMENT = 1_000


@inlined_no_refcount
def beats(objectives: Floats, violation: Floats, one: int, other: int) -> bool:
    level = violation[one] == violation[other]
    return (violation[one] < violation[other]) | (level & (objectives[one, 0] < objectives[other, 0]))


@kernel
def _tournament(objectives: Floats, violation: Floats, count: int, rng: Rng, size: int) -> Ints:
    rows, half = np.uint64(len(violation)), np.uint64(32)
    entrants = np.empty((2, count), np.int64)  # the winners so far, above their rivals
    for entry in range(size):
        first, side = reserve(rng, count), min(entry, 1)
        for n in range(count):
            entrants[side, n] = (nth(first, n) >> half) * rows >> half
        for n in range(count if entry else 0):
            holder, rival = np.uint64(entrants[0, n]), np.uint64(entrants[1, n])
            lead = violation[rival] - violation[holder]
            if lead == 0.0:
                lead = objectives[rival, 0] - objectives[holder, 0]
            # The sign bit picks the winner: a comparison would be compiled to a branch that is wrong half the time.
            entrants[0, n] = entrants[np.float64(lead).view(np.uint64) >> np.uint64(63), n]
    return entrants[0]


@register()
class Tournament(Selection):
    """The best of `size` drawn at random, with replacement. Rank r of n, where 1 is the worst, is picked with chance
    (r^size - (r - 1)^size) / n^size."""

    name: Literal["tournament"] = "tournament"
    size: Whole = Field(2, ge=1, le=LARGEST_TOURNAMENT, description="The contestants in each tournament.")

    def bind(self) -> Select:
        size = self.size
        return lambda among, count, _, rng: _tournament(among.objectives, among.violation, count, rng, size)


@kernel
def _deal(objectives: Floats, violation: Floats, ranking: Ints, by_rank: Floats) -> Floats:
    """Each row's weight. Equals share the weights of their ranks evenly."""
    weights = np.empty(len(ranking))
    start, total = 0, 0.0
    for rank in range(len(ranking)):
        total += by_rank[rank]
        if rank + 1 == len(ranking) or beats(objectives, violation, ranking[rank], ranking[rank + 1]):
            for equal in range(start, rank + 1):
                weights[ranking[equal]] = total / (rank + 1 - start)
            start, total = rank + 1, 0.0
    return weights


class _Ranked(Selection):
    @abstractmethod
    def weigh(self, standing: Floats) -> Floats:
        """The weight of each standing, from 1 for the best to 0 for the worst."""

    def bind(self) -> Select:
        def select(among: Population, count: int, memory: list[float], rng: Rng) -> Ints:
            by_rank = self.weigh(1.0 - np.arange(len(among)) / max(len(among) - 1, 1))
            return spin(_deal(among.objectives, among.violation, among.ranking(), by_rank), count, rng)

        return select


@register()
class LinearRank(_Ranked):
    """The chance falls in a straight line with rank: the best expects `pressure` copies, and the worst 2 - `pressure`.
    Equals have equal chances."""

    name: Literal["linear_rank"] = "linear_rank"
    pressure: Number = Field(1.8, ge=1, le=2, description="The copies that the best expects.")

    def weigh(self, standing: Floats) -> Floats:
        return 2.0 - self.pressure + 2.0 * (self.pressure - 1.0) * standing


@register()
class ExponentialRank(_Ranked):
    """The chance falls by the same factor from each rank to the next. Equals have equal chances."""

    name: Literal["exponential_rank"] = "exponential_rank"
    pressure: Number = Field(20.0, ge=1, le=1e100, description="How many times likelier the best is than the worst.")

    def weigh(self, standing: Floats) -> Floats:
        return self.pressure**standing
