"""Mutations that move genes about."""

from typing import Literal

import numpy as np

from islands.core.arrays import Floats, Rng
from islands.core.rng import below
from islands.kernels.decorators import kernel
from islands.operators.draws import sites, two_places
from islands.operators.registry import register
from islands.operators.roles import Mutate, Mutation, Strand


class _Reordering(Mutation):
    usual = 0.5

    def _chance_for(self, strand: Strand) -> float:
        return self.chance if len(strand.low) > 1 else 0.0


@kernel
def _swap(children: Floats, rng: Rng, rate: float) -> None:
    for row in sites(rng, len(children), rate):
        one, other = two_places(rng, children.shape[1])
        children[row, one], children[row, other] = children[row, other], children[row, one]


@register("permutation")
class Swap(_Reordering):
    """Exchanges two items."""

    name: Literal["swap"] = "swap"

    def bind(self, strand: Strand) -> Mutate:
        rate = self._chance_for(strand)
        return lambda children, rng: _swap(children, rng, rate)


@kernel
def _insert(children: Floats, rng: Rng, rate: float) -> None:
    for row in sites(rng, len(children), rate):
        source, target = two_places(rng, children.shape[1])
        direction = 1
        if below(rng, 2):
            source, target, direction = target, source, -1
        item = children[row, source]
        for place in range(source, target, direction):
            children[row, np.uint64(place)] = children[row, np.uint64(place + direction)]
        children[row, target] = item


@register("permutation")
class Insert(_Reordering):
    """Moves one item to another place; those between shift to make room."""

    name: Literal["insert"] = "insert"

    def bind(self, strand: Strand) -> Mutate:
        rate = self._chance_for(strand)
        return lambda children, rng: _insert(children, rng, rate)


@kernel
def invert(children: Floats, rng: Rng, rate: float, tries: int) -> None:
    """Gives each row `tries` chances to have a random segment, of two genes or more, reversed."""
    for site in sites(rng, len(children) * tries, rate):
        first, last = two_places(rng, children.shape[1])
        row = site // tries
        for step in range((last - first + 1) // 2):
            left, right = np.uint64(first + step), np.uint64(last - step)
            children[row, left], children[row, right] = children[row, right], children[row, left]


@register("permutation", default_for=("permutation",))
class Inversion(_Reordering):
    """Reverses a random segment."""

    name: Literal["inversion"] = "inversion"

    def bind(self, strand: Strand) -> Mutate:
        rate, tries = self._chance_for(strand), len(strand.low) if strand.kind == "bit" else 1
        return lambda children, rng: invert(children, rng, rate, tries)


@register("bit")
class BitInversion(Inversion):
    """On a bit string `rate` is per gene, so a child has rate x length reversals on average."""
