"""The variation operators among which `auto` selects for several objectives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from islands.algorithms.evolutionary.pareto.mating import couples, near
from islands.algorithms.evolutionary.pareto.nes import Nes
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population
from islands.operators.variation import Variation
from islands.space import Space

GAUSSIAN = 1  # its place among the operators, in a space with numbers

# These are tuned, on other instances of benchmarks.fronts.
_FINEST_STEP = 0.01  # of a real's range, for the operator that changes one number
_BORROWED = 0.2  # of the numbers
_FACTORS = 0.2, 1.0  # the range of differential evolution's F
_NEIGHBOUR_TRIES = 3


@dataclass(slots=True)
class Breeding:
    """One batch's parents, and its sources of chance."""

    members: Population
    nes: Nes
    rng: Rng
    random: np.random.Generator
    draws: Floats  # behind the Gaussian steps

    def near(self, parents: Ints, tries: int) -> Ints:
        return near(self.members.objectives, parents, tries, self.rng)


class Numbers:
    """The real and integer genes that have room to move, scaled to the unit box."""

    def __init__(self, space: Space) -> None:
        kinds = np.concatenate([[block.kind] * len(space.low[block.columns]) for block in space.blocks])
        self.columns = np.flatnonzero(np.isin(kinds, ("real", "int")) & (space.high > space.low))
        self.integer = kinds[self.columns] == "int"
        self._low, self._high = space.low[self.columns], space.high[self.columns]
        self.span = self._high - self._low

    def __len__(self) -> int:
        return len(self.columns)

    def points(self, genes: Floats) -> Floats:
        return (genes.take(self.columns, axis=1) - self._low) / self.span

    def moved(self, genes: Floats, steps: Floats) -> Floats:
        """Overwrites and returns `genes`."""
        numbers = genes.take(self.columns, axis=1) + steps * self.span
        np.rint(numbers, out=numbers, where=self.integer)
        genes[:, self.columns] = np.minimum(np.maximum(numbers, self._low), self._high)
        return genes


Operator = Callable[[Breeding, Ints], Floats]  # one child for each parent


def operators_for(variation: Variation, numbers: Numbers) -> list[Operator]:
    space = variation.space
    operators: list[Operator] = [partial(_cross, variation)]
    if len(numbers):
        operators += [partial(_step, numbers, steps) for steps in (_gaussian, _differential, _coordinate, _borrow)]
    if space.kinds != {"real"}:
        operators.append(partial(_mutate, variation))
    if "permutation" in space.kinds:
        operators += [partial(_mutate, Variation(space, mutation=name)) for name in ("swap", "insert")]
    return operators


def _cross(variation: Variation, breeding: Breeding, parents: Ints) -> Floats:
    mated = couples(breeding.members.objectives, parents, breeding.rng)
    return variation.breed(breeding.members.genes, mated, breeding.rng)


def _mutate(variation: Variation, breeding: Breeding, parents: Ints) -> Floats:
    children = breeding.members.genes[parents]
    variation.mutate(children, breeding.rng)
    return children


def _step(
    numbers: Numbers, steps: Callable[[Numbers, Breeding, Ints], Floats], breeding: Breeding, parents: Ints
) -> Floats:
    return numbers.moved(breeding.members.genes[parents], steps(numbers, breeding, parents))


def _gaussian(numbers: Numbers, breeding: Breeding, parents: Ints) -> Floats:
    breeding.draws = breeding.random.standard_normal((len(parents), len(numbers)))
    return breeding.nes.steps(breeding.draws)


def _differential(numbers: Numbers, breeding: Breeding, parents: Ints, tries: int = _NEIGHBOUR_TRIES) -> Floats:
    """Along the difference of two neighbours, which follows the front however the variables are rotated."""
    ends = numbers.points(breeding.members.genes[breeding.near(np.concatenate([parents, parents]), tries)])
    return breeding.random.uniform(*_FACTORS, (len(parents), 1)) * (ends[: len(parents)] - ends[len(parents) :])


def _coordinate(numbers: Numbers, breeding: Breeding, parents: Ints) -> Floats:
    """Changes one number, on a scale drawn from its whole range down."""
    steps, draws = np.zeros((len(parents), len(numbers))), breeding.random.random((2, len(parents)))
    columns, sizes = (draws[0] * len(numbers)).astype(np.int64), 2 * draws[1] - 1
    finest = np.where(numbers.integer[columns], 0.5 / numbers.span[columns], _FINEST_STEP)
    steps[np.arange(len(parents)), columns] = np.copysign(finest ** np.abs(sizes), sizes)
    return steps


def _borrow(numbers: Numbers, breeding: Breeding, parents: Ints) -> Floats:
    """Takes a few numbers from about another member, so that what one part of the front learns reaches the rest."""
    genes = breeding.members.genes
    gaps = numbers.points(genes[breeding.near(parents, 1)]) - numbers.points(genes[parents])
    return (gaps + _differential(numbers, breeding, parents, 1)) * (breeding.random.random(gaps.shape) < _BORROWED)
