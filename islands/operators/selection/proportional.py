"""Selections in proportion to scaled fitness."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population
from islands.core.rng import shuffle
from islands.kernels.decorators import kernel
from islands.operators.registry import Named, register
from islands.operators.roles import Select, Selection
from islands.operators.selection.ranked import LARGEST_TOURNAMENT, beats
from islands.operators.selection.scaling import weights_of
from islands.operators.selection.wheel import spin, spin_arms
from islands.spec.base import Whole


class Proportional(Selection):
    scaling: Annotated[Any, Named("scaling")] = Field(
        "none", validate_default=True, description="The name of a scaling, or a table of `name` and parameters."
    )

    @abstractmethod
    def pick(self, among: Population, weights: Floats, count: int, rng: Rng) -> Ints: ...

    def bind(self) -> Select:
        return lambda among, count, memory, rng: self.pick(among, weights_of(among, self.scaling, memory), count, rng)


@register()
class Roulette(Proportional):
    """Each pick's chance is proportional to fitness. For 169, 576, 64 and 361 the chances are 0.144, 0.492, 0.055 and
    0.309."""

    name: Literal["roulette"] = "roulette"

    def pick(self, among: Population, weights: Floats, count: int, rng: Rng) -> Ints:
        return spin(weights, count, rng)


@register()
class Sus(Proportional):
    """Stochastic universal sampling: one spin of a wheel with evenly spaced arms, so that each individual's count is
    the floor or the ceiling of its expectation."""

    name: Literal["sus"] = "sus"

    def pick(self, among: Population, weights: Floats, count: int, rng: Rng) -> Ints:
        return spin_arms(weights, np.arange(len(weights)), count, rng)


@register()
class Remainder(Proportional):
    """The whole part of fitness / mean for sure, and one more copy with the chance of the fraction: 25 against a mean
    of 17 gets one copy, and a second with chance 0.47."""

    name: Literal["remainder"] = "remainder"

    def pick(self, among: Population, weights: Floats, count: int, rng: Rng) -> Ints:
        # Tossing a coin for each fraction until the pool is full would bias the chances. Even arms over a shuffled
        # wheel give exactly these chances and exactly `count` picks.
        order = np.arange(len(weights))
        shuffle(rng, order)
        return spin_arms(weights, order, count, rng)


@kernel
def _challenge(objectives: Floats, violation: Floats, holders: Ints, rivals: Ints) -> None:
    for n in range(len(holders)):
        if beats(objectives, violation, rivals[n], holders[n]):
            holders[n] = rivals[n]


@register()
class StochasticTournament(Proportional):
    """The contestants are drawn by roulette, and the best of them wins."""

    name: Literal["stochastic_tournament"] = "stochastic_tournament"
    size: Whole = Field(2, ge=1, le=LARGEST_TOURNAMENT, description="The contestants in each tournament.")

    def pick(self, among: Population, weights: Floats, count: int, rng: Rng) -> Ints:
        winners = spin(weights, count, rng)
        for _ in range(self.size - 1):
            _challenge(among.objectives, among.violation, winners, spin(weights, count, rng))
        return winners
