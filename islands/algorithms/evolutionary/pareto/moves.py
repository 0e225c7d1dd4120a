"""The ways in which `auto` makes children for several objectives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from islands.algorithms.evolutionary.pareto.cloud import Cloud
from islands.algorithms.evolutionary.pareto.mating import couples, near
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population
from islands.operators.variation import Variation
from islands.space import Space

GAUSSIAN = 1  # its place among the moves, in a space with numbers
_FINEST_STEP = 0.01  # of a real's range, for the move that changes one number
_BORROWED = 0.2


@dataclass(slots=True)
class Pool:
    """One generation's parents, and its sources of chance."""

    members: Population
    cloud: Cloud
    rng: Rng
    random: np.random.Generator

    def near(self, parents: Ints, tries: int) -> Ints:
        return near(self.members.objectives, parents, tries, self.rng)


class Numbers:
    """The real and whole genes that have room to move, scaled to the unit box."""

    def __init__(self, space: Space) -> None:
        kinds = np.concatenate([[block.kind] * len(space.low[block.columns]) for block in space.blocks])
        self.columns = np.flatnonzero(np.isin(kinds, ("real", "int")) & (space.high > space.low))
        self.whole = kinds[self.columns] == "int"
        self._low, self._high = space.low[self.columns], space.high[self.columns]
        self.span = self._high - self._low

    def __len__(self) -> int:
        return len(self.columns)

    def points(self, genes: Floats) -> Floats:
        return (genes.take(self.columns, axis=1) - self._low) / self.span

    def moved(self, genes: Floats, steps: Floats) -> Floats:
        """Overwrites and returns `genes`."""
        numbers = genes.take(self.columns, axis=1) + steps * self.span
        np.rint(numbers, out=numbers, where=self.whole)
        genes[:, self.columns] = np.minimum(np.maximum(numbers, self._low), self._high)
        return genes


Move = Callable[[Pool, Ints], Floats]  # one child for each parent


def moves_for(variation: Variation, numbers: Numbers) -> list[Move]:
    space = variation.space
    moves: list[Move] = [partial(_cross, variation)]
    if len(numbers):
        moves += [partial(_step, numbers, steps) for steps in (_gaussian, _differential, _coordinate, _borrow)]
    if space.kinds != {"real"}:
        moves.append(partial(_mutate, variation))
    if "permutation" in space.kinds:
        moves += [partial(_mutate, Variation(space, mutation=name)) for name in ("swap", "insert")]
    return moves


def _cross(variation: Variation, pool: Pool, parents: Ints) -> Floats:
    mated = couples(pool.members.objectives, parents, pool.rng)
    return variation.breed(pool.members.genes, mated, pool.rng)


def _mutate(variation: Variation, pool: Pool, parents: Ints) -> Floats:
    children = pool.members.genes[parents]
    variation.mutate(children, pool.rng)
    return children


def _step(numbers: Numbers, steps: Callable[[Numbers, Pool, Ints], Floats], pool: Pool, parents: Ints) -> Floats:
    return numbers.moved(pool.members.genes[parents], steps(numbers, pool, parents))


def _gaussian(numbers: Numbers, pool: Pool, parents: Ints) -> Floats:
    return pool.cloud.steps(len(parents), pool.random)


def _differential(numbers: Numbers, pool: Pool, parents: Ints, tries: int = 3) -> Floats:
    """Along the difference of two neighbours, which follows the front however the variables are rotated."""
    ends = numbers.points(pool.members.genes[pool.near(np.concatenate([parents, parents]), tries)])
    return pool.random.uniform(0.2, 1.0, (len(parents), 1)) * (ends[: len(parents)] - ends[len(parents) :])


def _coordinate(numbers: Numbers, pool: Pool, parents: Ints) -> Floats:
    """Changes one number, on a scale drawn from its whole range down."""
    steps, draws = np.zeros((len(parents), len(numbers))), pool.random.random((2, len(parents)))
    columns, sizes = (draws[0] * len(numbers)).astype(np.int64), 2 * draws[1] - 1
    finest = np.where(numbers.whole[columns], 0.5 / numbers.span[columns], _FINEST_STEP)
    steps[np.arange(len(parents)), columns] = np.copysign(finest ** np.abs(sizes), sizes)
    return steps


def _borrow(numbers: Numbers, pool: Pool, parents: Ints) -> Floats:
    """Takes a few numbers from about another member, so that what one part of the front learns reaches the rest."""
    genes = pool.members.genes
    gaps = numbers.points(genes[pool.near(parents, 1)]) - numbers.points(genes[parents])
    return (gaps + _differential(numbers, pool, parents, 1)) * (pool.random.random(gaps.shape) < _BORROWED)
