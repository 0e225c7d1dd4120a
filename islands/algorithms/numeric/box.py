"""The bounds of a space's reals and integers."""

from typing import NamedTuple

import numpy as np

from islands.core.arrays import Bools, Floats, Ints, Rng
from islands.core.rng import generator
from islands.space import Space

# The chances that a nudge moves no further integer, and an integer no further step; tuned on benchmarks.constrained.
_LAST_INTEGER, _LAST_STEP = 0.7, 0.6


class Box(NamedTuple):
    """Both bounds are included. It is a constant, passed to each call and never stored."""

    low: Floats
    high: Floats
    integer: Bools
    span: Floats  # each integer owns an interval of length one
    reals: Ints  # the genes that are real and not fixed
    has_integers: bool
    table: Floats  # low, high, span and integer as rows, since one array reaches a kernel much sooner than a tuple

    @staticmethod
    def between(low: Floats, high: Floats, integer: Bools) -> "Box":
        reals, table = np.flatnonzero(~integer & (low < high)), np.array([low, high, high - low + integer, integer])
        return Box(table[0], table[1], integer.copy(), table[2], reals, bool(integer.any()), table)

    @staticmethod
    def of(space: Space) -> "Box":
        """The box of a space's real and int genes, which are its first columns."""
        blocks = [block for block in space.blocks if block.kind in ("real", "int")]
        integer = np.zeros(blocks[-1].columns.stop, np.bool_)
        for block in blocks:
            integer[block.columns] = block.kind == "int"
        return Box.between(space.low[: len(integer)], space.high[: len(integer)], integer)

    @property
    def width(self) -> int:
        return len(self.low)

    @property
    def centre(self) -> Floats:
        return self.low / 2 + self.high / 2

    def repair(self, points: Floats) -> Floats:
        """The nearest valid genes."""
        inside = np.minimum(np.maximum(points, self.low), self.high)
        return np.where(self.integer, inside.round(), inside) if self.has_integers else inside

    def sample(self, count: int, rng: Rng, share: float = 1.0) -> Floats:
        """Valid genes, uniform over the middle `share` of each range."""
        return self.repair(self.centre + share * self.span * (generator(rng).random((count, self.width)) - 0.5))

    def nudge(self, genes: Floats, rng: Rng) -> Floats:
        """A copy in which an integer or two have taken a few steps, most often one."""
        chance, moved = generator(rng), genes.copy()
        for gene in chance.choice(np.flatnonzero(self.integer), chance.geometric(_LAST_INTEGER)):
            step = chance.geometric(_LAST_STEP) * chance.choice([-1, 1])
            moved[gene] += step if self.low[gene] <= moved[gene] + step <= self.high[gene] else -step
        return self.repair(moved)
