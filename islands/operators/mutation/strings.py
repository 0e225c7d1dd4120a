"""Mutations of single genes. A gene that would leave its bounds is put on the bound."""

from typing import Literal

import numpy as np
from pydantic import Field

from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below, normal, uniform
from islands.kernels.approximate import log_uniform, quick_exp
from islands.kernels.decorators import kernel
from islands.operators.draws import nth, reserve, sites
from islands.operators.registry import register
from islands.operators.roles import Mutate, Mutation, Strand
from islands.spec.base import Number


@kernel
def _bit_flip(children: Floats, rng: Rng, rate: float) -> None:
    genes = children.reshape(-1)
    for site in sites(rng, len(genes), rate):
        genes[site] = 1.0 - genes[site]


@register("bit", default_for=("bit",))
class BitFlip(Mutation):
    """Turns 0 into 1 and 1 into 0."""

    name: Literal["bit_flip"] = "bit_flip"

    def bind(self, strand: Strand) -> Mutate:
        rate = self.chance
        return lambda children, rng: _bit_flip(children, rng, rate)


@kernel
def _random_reset(children: Floats, rng: Rng, bounds: Floats, rate: float, whole: bool) -> None:
    genes = children.reshape(-1)
    for site in sites(rng, len(genes), rate):
        column = site % children.shape[1]
        low, high = bounds[0, column], bounds[1, column]
        offset = np.floor(uniform(rng) * (high - low + 1.0)) if whole else uniform(rng) * (high - low)
        genes[site] = min(low + offset, high)


@register("real", "int", "choice", default_for=("choice",))
class RandomReset(Mutation):
    """Draws the gene afresh, uniformly over all its values."""

    name: Literal["random_reset"] = "random_reset"

    def bind(self, strand: Strand) -> Mutate:
        bounds, rate, whole = strand.bounds, self.chance, strand.kind != "real"
        return lambda children, rng: _random_reset(children, rng, bounds, rate, whole)


@kernel
def _creep(children: Floats, rng: Rng, bounds: Floats, rate: float, reach: float, whole: bool) -> None:
    genes = children.reshape(-1)
    for site in sites(rng, len(genes), rate):
        column = site % children.shape[1]
        low, high = bounds[0, column], bounds[1, column]
        longest = reach * (high - low)
        step = np.floor((max(np.floor(longest), 1.0) + 1.0) ** uniform(rng)) if whole else longest * uniform(rng)
        genes[site] = min(max(genes[site] + step * (2 * below(rng, 2) - 1), low), high)


@register("real", "int", default_for=("int",))
class Creep(Mutation):
    """Takes a small step up or down. A real's step is uniform. An integer's is at least 1 and log-uniform, so that
    short steps are the likeliest however wide the range."""

    name: Literal["creep"] = "creep"
    reach: Number = Field(0.2, gt=0, le=1, description="The longest step, as a share of the gene's range.")

    def bind(self, strand: Strand) -> Mutate:
        bounds, rate, reach, whole = strand.bounds, self.chance, self.reach, strand.kind != "real"
        return lambda children, rng: _creep(children, rng, bounds, rate, reach, whole)


@kernel
def _move(children: Floats, bounds: Floats, chosen: Ints, steps: Floats) -> None:
    """Moves the genes at the chosen sites by shares of their ranges."""
    length = np.uint64(children.shape[1])
    for n in range(len(chosen)):
        row, column = np.uint64(chosen[n]) // length, np.uint64(chosen[n]) % length
        low, high = bounds[0, column], bounds[1, column]
        children[row, column] = min(max(children[row, column] + steps[n] * (high - low), low), high)


@kernel
def _gaussian(children: Floats, rng: Rng, bounds: Floats, rate: float, sigma: float) -> None:
    chosen = sites(rng, children.size, rate)
    steps = np.empty(len(chosen))
    for n in range(len(steps)):
        steps[n] = sigma * normal(rng)
    _move(children, bounds, chosen, steps)


@register("real")
class Gaussian(Mutation):
    """Adds normal noise."""

    name: Literal["gaussian"] = "gaussian"
    sigma: Number = Field(0.05, gt=0, le=100, description="The deviation, as a share of the gene's range.")

    def bind(self, strand: Strand) -> Mutate:
        bounds, rate, sigma = strand.bounds, self.chance, self.sigma
        return lambda children, rng: _gaussian(children, rng, bounds, rate, sigma)


@kernel
def _polynomial(children: Floats, rng: Rng, bounds: Floats, rate: float, eta: float) -> None:
    chosen = sites(rng, children.size, rate)
    steps = np.empty(len(chosen))
    first, power = reserve(rng, len(steps)), 1.0 / (eta + 1.0)
    for n in range(len(steps)):
        bits = nth(first, n)
        step = 1.0 - quick_exp(log_uniform(bits) * power)
        steps[n] = step if bits & np.uint64(1) else -step
    _move(children, bounds, chosen, steps)


@register("real", default_for=("real",))
class Polynomial(Mutation):
    """Adds d times the gene's range, where d has the density (eta + 1) (1 - |d|)^eta / 2 on [-1, 1]."""

    name: Literal["polynomial"] = "polynomial"
    eta: Number = Field(20.0, ge=0, le=1e6, description="The greater, the shorter the steps.")

    def bind(self, strand: Strand) -> Mutate:
        bounds, rate, eta = strand.bounds, self.chance, self.eta
        return lambda children, rng: _polynomial(children, rng, bounds, rate, eta)
