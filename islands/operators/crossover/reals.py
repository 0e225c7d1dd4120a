"""Crossovers that blend real numbers. A child's gene that would leave its bounds is put on the bound."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, model_validator

from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below, draw, uniform
from islands.errors import JobError
from islands.kernels.approximate import log_uniform
from islands.kernels.decorators import kernel
from islands.operators.crossover.pairs import cloned, copy_row
from islands.operators.registry import register
from islands.operators.roles import Cross, Crossover, Strand
from islands.spec.base import Number, Whole

_ONE_GENE, _TAIL, _ALL = range(3)


@kernel
def _arithmetic(
    genes: Floats, parents: Ints, children: Floats, rng: Rng, rate: float, extent: int, alpha: float
) -> None:
    """A negative `alpha` is drawn afresh for each pair."""
    length = genes.shape[1]
    for row in range(0, len(parents), 2):
        if cloned(genes, parents, children, row, rate, rng):
            continue
        start = 0 if extent == _ALL else below(rng, length)
        stop = start + 1 if extent == _ONE_GENE else length
        weight = 1.0 - (uniform(rng) if alpha < 0 else alpha)
        mother, father = parents[row], parents[row + 1]
        for column in range(length):
            x, y = genes[mother, column], genes[father, column]
            move = weight * (y - x) if start <= column < stop else 0.0
            low, high = min(x, y), max(x, y)  # rounding must not carry a child past its parents
            children[row, column] = min(max(x + move, low), high)
            children[row + 1, column] = min(max(y - move, low), high)


class _Arithmetic(Crossover):
    extent: ClassVar[int]

    alpha: Number | None = Field(None, ge=0, le=1, description="The weight a; drawn for each pair when absent.")
    final_alpha: Number | None = Field(
        None, ge=0, le=1, description="Makes a move from `alpha` to this value, evenly over the horizon."
    )

    @model_validator(mode="after")
    def _check_schedule(self) -> "_Arithmetic":
        if self.final_alpha is not None and self.alpha is None:
            raise JobError("final_alpha", "needs `alpha`, the value to start from")
        return self

    def bind(self, strand: Strand) -> Cross:
        rate, extent, alpha = self.rate, self.extent, -1.0 if self.alpha is None else self.alpha
        change = 0.0 if self.final_alpha is None else self.final_alpha - alpha
        return lambda genes, parents, children, rng, progress: _arithmetic(
            genes, parents, children, rng, rate, extent, alpha + change * progress
        )


@register("real")
class SingleArithmetic(_Arithmetic):
    """One random gene becomes a x + (1 - a) y, where x is the child's own parent's and y the other's."""

    name: Literal["single_arithmetic"] = "single_arithmetic"
    extent = _ONE_GENE


@register("real")
class SimpleArithmetic(_Arithmetic):
    """The genes from a random one to the last become a x + (1 - a) y."""

    name: Literal["simple_arithmetic"] = "simple_arithmetic"
    extent = _TAIL


@register("real")
class WholeArithmetic(_Arithmetic):
    """Every gene becomes a x + (1 - a) y."""

    name: Literal["whole_arithmetic"] = "whole_arithmetic"
    extent = _ALL


@kernel
def _simplex(
    genes: Floats, parents: Ints, children: Floats, rng: Rng, bounds: Floats, rate: float, shape: tuple[int, float]
) -> None:
    corners, growth = shape
    length = genes.shape[1]
    weights = np.empty(corners)
    for pair in range(0, len(parents), 2):
        if cloned(genes, parents, children, pair, rate, rng):
            continue
        for row in range(pair, pair + 2):
            total = 0.0
            for corner in range(corners):  # normalised exponential weights are uniform over a simplex
                weights[corner] = 1e-300 - log_uniform(draw(rng))
                total += weights[corner]
            origin = parents[pair]
            copy_row(genes, origin, children, row)
            for corner in range(1, corners):
                parent = parents[(pair + corner) % len(parents)]
                weight = growth * weights[corner] / total + (1.0 - growth) / corners
                for column in range(length):
                    children[row, column] += weight * (genes[parent, column] - genes[origin, column])
            for column in range(length):
                children[row, column] = min(max(children[row, column], bounds[0, column]), bounds[1, column])


@register("real")
class Simplex(Crossover):
    """Each child is uniform over the simplex of several parents, grown about its centre. The parents are the pair and
    those that follow it in the mating pool."""

    name: Literal["simplex"] = "simplex"
    parents: Whole = Field(3, ge=2, le=1000, description="The corners of the simplex.")
    expansion: Number | None = Field(
        None, gt=0, le=1000, description="How much it grows; by default sqrt(parents + 1), which keeps the variance."
    )

    def settle(self, kind: str, share: float) -> None:
        self.expansion = self.expansion or (self.parents + 1) ** 0.5

    def bind(self, strand: Strand) -> Cross:
        bounds, rate, corners, growth = strand.bounds, self.rate, self.parents, self.expansion
        assert growth is not None
        return lambda genes, parents, children, rng, _: _simplex(
            genes, parents, children, rng, bounds, rate, (corners, growth)
        )
