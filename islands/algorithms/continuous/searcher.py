"""What every searcher shares: the box that it searches, and the way that it is driven."""

from abc import ABC, abstractmethod

import numpy as np

from islands.core.arrays import Bools, Floats, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.kernels.decorators import kernel
from islands.space import Space


class Box:
    """Bounds, both included, and which genes are whole numbers. It is a constant, passed to each call, never stored."""

    def __init__(self, low: Floats, high: Floats, whole: Bools) -> None:
        self.low, self.high, self.whole = low.copy(), high.copy(), whole.copy()
        self.width = len(low)
        self.span = high - low + whole  # each whole number owns an interval of length one
        self.centre = low / 2 + high / 2
        self.reals = np.flatnonzero(~whole & (low < high))
        self.has_whole = bool(whole.any())

    @staticmethod
    def of(space: Space) -> "Box":
        """The box of a space's real and int genes, which are its first columns."""
        blocks = [block for block in space.blocks if block.kind in ("real", "int")]
        whole = np.zeros(blocks[-1].columns.stop, np.bool_)
        for block in blocks:
            whole[block.columns] = block.kind == "int"
        return Box(space.low[: len(whole)], space.high[: len(whole)], whole)

    def repair(self, points: Floats) -> Floats:
        """The nearest valid genes."""
        inside = np.minimum(np.maximum(points, self.low), self.high)
        return np.where(self.whole, inside.round(), inside) if self.has_whole else inside

    def sample(self, count: int, rng: Rng, share: float = 1.0) -> Floats:
        """Valid genes, uniform over the middle `share` of each range."""
        return self.repair(self.centre + share * self.span * (generator(rng).random((count, self.width)) - 0.5))

    def nudge(self, genes: Floats, rng: Rng) -> Floats:
        """A copy in which a whole number or two have taken a few steps, most often one."""
        chance, moved = generator(rng), genes.copy()
        for gene in chance.choice(np.flatnonzero(self.whole), chance.geometric(0.7)):
            step = chance.geometric(0.6) * chance.choice([-1, 1])
            moved[gene] += step if self.low[gene] <= moved[gene] + step <= self.high[gene] else -step
        return self.repair(moved)


class Searcher(ABC):
    """One run of one method, as a `@stored` dataclass: `ask` and `tell` alternate until it is `done`.

    Scalars in state are Python's own, and arrays are C-ordered and not shared, so that packing changes nothing.
    """

    done: bool

    @abstractmethod
    def ask(self, box: Box, rng: Rng) -> Floats:
        """One or more rows of valid genes, in a new array."""

    @abstractmethod
    def tell(self, box: Box, scored: Scored, rng: Rng) -> None:
        """Takes the scores of all the rows last asked for."""

    def adopt(self, box: Box, best: Population) -> None:
        """Hears of one good individual that was found elsewhere."""
        return


def standing(population: Population, row: int = 0) -> tuple[float, float]:
    """Orders individuals: the lower is the better."""
    return population.violation.item(row), population.objectives.item(row, 0)


@kernel
def leader(objectives: Floats, violation: Floats) -> int:
    """The first of the best rows."""
    best = 0
    for row in range(1, len(violation)):
        if violation[row] < violation[best] or (
            violation[row] == violation[best] and objectives[row, 0] < objectives[best, 0]
        ):
            best = row
    return best
