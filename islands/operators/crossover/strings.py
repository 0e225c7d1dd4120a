"""Crossovers that exchange genes between two strings of any kind."""

from typing import Literal

import numpy as np
from pydantic import Field

from islands.core import limits
from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below
from islands.kernels.decorators import inlined_no_refcount, kernel
from islands.operators.crossover.pairs import cloned
from islands.operators.draws import nth, reserve
from islands.operators.registry import register
from islands.operators.roles import Cross, Crossover, Strand
from islands.space.layout import STRING_KINDS
from islands.spec.base import Number, Whole


@inlined_no_refcount
def splice(genes: Floats, parents: Ints, children: Floats, row: int, cuts: Ints) -> None:
    """Crosses the pair at `row`. The cuts are in rising order, and end with the length of the string."""
    if len(cuts) <= 3:  # one pass over the whole row is quicker than short loops whose ends cannot be predicted
        mother, father, first, last = parents[row], parents[row + 1], cuts[0], cuts[min(1, len(cuts) - 1)]
        for place in range(genes.shape[1]):
            x, y, exchanged = genes[mother, place], genes[father, place], (first <= place) & (place < last)
            children[row, place] = y if exchanged else x
            children[row + 1, place] = x if exchanged else y
        return
    start = np.uint64(0)
    for piece in range(len(cuts)):
        stop = np.uint64(cuts[piece])
        for side in range(2):
            parent, child = parents[row + (side ^ (piece & 1))], row + side
            for column in range(start, stop):
                children[child, column] = genes[parent, column]
        start = stop


@kernel
def _at_points(genes: Floats, parents: Ints, children: Floats, rng: Rng, rate: float, points: int) -> None:
    length = genes.shape[1]
    cuts = np.empty(points + 1, np.int64)
    cuts[points] = length
    for row in range(0, len(parents), 2):
        if cloned(genes, parents, children, row, rate, rng):
            continue
        if points * points <= length:  # few: draw each among the places left, and insert it in order
            for taken in range(points):
                cut, place = 1 + below(rng, length - 1 - taken), 0
                while place < taken and cuts[place] <= cut:
                    cut += 1
                    place += 1
                for later in range(taken, place, -1):
                    cuts[later] = cuts[later - 1]
                cuts[place] = cut
        else:  # many: one pass along the string
            taken = 0
            for cut in range(1, length):
                if below(rng, length - cut) < points - taken:
                    cuts[taken] = cut
                    taken += 1
        splice(genes, parents, children, row, cuts)


def _cutting(strand: Strand, rate: float, points: int) -> Cross:
    points = min(points, len(strand.low) - 1)
    return lambda genes, parents, children, rng, _: _at_points(genes, parents, children, rng, rate, points)


@register(*STRING_KINDS)
class OnePoint(Crossover):
    """Cuts both parents at one random place and exchanges the tails."""

    name: Literal["one_point"] = "one_point"
    positional = True

    def bind(self, strand: Strand) -> Cross:
        return _cutting(strand, self.rate, 1)


@register(*STRING_KINDS)
class TwoPoint(Crossover):
    """Cuts both parents at two different places and exchanges the middles."""

    name: Literal["two_point"] = "two_point"
    positional = True

    def bind(self, strand: Strand) -> Cross:
        return _cutting(strand, self.rate, 2)


@register(*STRING_KINDS)
class NPoint(Crossover):
    """Cuts both parents at several different places and exchanges every second piece. 00000000 and 11111111, cut at
    1, 3 and 6, give 01100011 and 10011100."""

    name: Literal["n_point"] = "n_point"
    positional = True
    points: Whole = Field(3, ge=1, le=limits.GENES, description="How many cuts; a short string is cut everywhere.")

    def bind(self, strand: Strand) -> Cross:
        return _cutting(strand, self.rate, self.points)


@kernel
def _uniform(genes: Floats, parents: Ints, children: Floats, rng: Rng, rate: float, swap: float) -> None:
    length = genes.shape[1]
    threshold = np.uint64(swap * 2.0**53)
    for row in range(0, len(parents), 2):
        if cloned(genes, parents, children, row, rate, rng):
            continue
        mother, father, first = parents[row], parents[row + 1], reserve(rng, length)
        for column in range(length):
            x, y = genes[mother, column], genes[father, column]
            exchanged = nth(first, column) >> np.uint64(11) < threshold
            children[row, column] = y if exchanged else x
            children[row + 1, column] = x if exchanged else y


@register(*STRING_KINDS, default_for=("int", "bit", "choice"))
class Uniform(Crossover):
    """Decides for each gene alone whether the parents exchange it."""

    name: Literal["uniform"] = "uniform"
    positional = True
    swap: Number = Field(0.5, ge=0, le=1, description="The chance that a gene is exchanged.")

    def bind(self, strand: Strand) -> Cross:
        rate, swap = self.rate, self.swap
        return lambda genes, parents, children, rng, _: _uniform(genes, parents, children, rng, rate, swap)
