"""Random individuals, uniform over the space."""

from typing import Literal

import numpy as np

from islands.core.arrays import Floats, Rng
from islands.core.rng import generator
from islands.operators.registry import default, register
from islands.operators.roles import Sample, Sampling, Strand
from islands.space import Block, Space


def strand_of(space: Space, block: Block) -> Strand:
    return Strand(block.kind, space.low[block.columns], space.high[block.columns], block.variables)


def sample(space: Space, count: int, rng: Rng) -> Floats:
    """`count` rows of random valid genes."""
    genes = np.empty((count, space.width))
    for block in space.blocks:
        genes[:, block.columns] = default("sampling", block.kind).bind(strand_of(space, block))(count, rng)
    return genes


def first_population(space: Space, initial: Floats, size: int, rng: Rng) -> Floats:
    """The rows of `initial`, unchanged, and then random ones up to `size`."""
    return np.concatenate([initial, sample(space, max(size - len(initial), 0), rng)])


@register("real", default_for=("real",))
class UniformReals(Sampling):
    """Each gene is uniform between its bounds."""

    name: Literal["uniform"] = "uniform"

    def bind(self, strand: Strand) -> Sample:
        low, high = strand.low, strand.high
        return lambda count, rng: np.minimum(low + generator(rng).random((count, len(low))) * (high - low), high)


@register("int", "bit", "choice", default_for=("int", "bit", "choice"))
class UniformWholes(UniformReals):
    """Each of a gene's values is equally likely."""

    def bind(self, strand: Strand) -> Sample:
        low, high = strand.low.astype(np.int64), strand.high.astype(np.int64)
        return lambda count, rng: generator(rng).integers(low, high + 1, (count, len(low))).astype(np.float64)


@register("permutation", default_for=("permutation",))
class UniformOrders(UniformReals):
    """Each order is equally likely."""

    def bind(self, strand: Strand) -> Sample:
        labels = np.arange(len(strand.low), dtype=np.float64)
        return lambda count, rng: generator(rng).permuted(np.tile(labels, (count, 1)), axis=1)
