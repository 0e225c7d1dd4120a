"""Simulated binary crossover, where a GA on reals spends most of its time."""

from typing import Literal

import numpy as np
from numpy import float32, int32, uint32
from pydantic import Field

from islands.core.arrays import Floats, Ints, Rng
from islands.kernels.decorators import inlined, inlined_no_refcount, kernel
from islands.operators.crossover.pairs import cloned
from islands.operators.draws import nth, reserve
from islands.operators.registry import register
from islands.operators.roles import Cross, Crossover, Strand
from islands.spec.base import Number

_BATCH = 1024  # weights drawn at a time: enough to vectorise over short rows, few enough to stay in the cache
_ROUNDER = float32(1.5 * 2**23)


@inlined
def _uniform_power(bits: uint32, power: float32) -> float32:
    """u ** power, to about 1e-5, for a uniform u in (0, 1] made from the upper 23 bits. It is 2 ** (power * log2(u))
    as in islands.operators.draws, but in single precision, which is three times as fast."""
    pattern = float32(float32(2) - uint32(bits >> uint32(9) | uint32(0x3F800000)).view(float32)).view(int32)
    exponent = int32(int32(pattern - int32(0x3F3504F3)) >> 23)
    mantissa = int32(pattern - (exponent << 23)).view(float32)
    s = (mantissa - float32(1)) / (mantissa + float32(1))
    z = s * s
    x = power * (float32(exponent) + s * (float32(2.8853901) + z * (float32(0.9617967) + z * float32(0.577078))))
    shifted = float32(x + _ROUNDER)
    r = x - (shifted - _ROUNDER)
    tail = (float32(0.2402265) + r * float32(0.0555041)) + r * r * (float32(0.0096181) + r * float32(0.0013334))
    near = float32((float32(1) + r * float32(0.6931472)) + r * r * tail)
    return int32(near.view(int32) + (shifted.view(int32) << 23)).view(float32)


@inlined_no_refcount
def _draw_weights(rng: Rng, power: float32, draws: np.ndarray, halves: np.ndarray, weights: np.ndarray) -> None:
    """How far each child's gene lies from its own parent's towards the other's. Three bits choose whether the gene is
    crossed, whether the children lie inside or outside their parents, and which child takes which side."""
    first = reserve(rng, len(draws))
    for n in range(len(draws)):
        draws[n] = nth(first, n)
    for n in range(len(weights)):
        bits = halves[n]
        spread = _uniform_power(bits, power if bits & uint32(1) else -power)
        weight = float32(0.5) + spread * (float32(0.5) if bits & uint32(2) else float32(-0.5))
        weights[n] = weight if bits & uint32(4) else float32(0)


@inlined_no_refcount
def _blend(
    genes: Floats, parents: Ints, children: Floats, bounds: Floats, start: int, stop: int, weights: np.ndarray
) -> None:
    """Crosses the pairs from `start` up to `stop`."""
    for row in range(2 * start, 2 * stop, 2):
        mother, father, used = parents[row], parents[row + 1], (row // 2 - start) * genes.shape[1]
        for column in range(genes.shape[1]):
            x, y = genes[mother, column], genes[father, column]
            low, high = bounds[0, column], bounds[1, column]
            move = weights[np.uint64(used + column)] * (y - x)
            children[row, column] = min(max(x + move, low), high)
            children[row + 1, column] = min(max(y - move, low), high)


@kernel
def _sbx(genes: Floats, parents: Ints, children: Floats, rng: Rng, bounds: Floats, rate: float, eta: float) -> None:
    length, pairs = genes.shape[1], len(parents) // 2
    step = max(_BATCH // length, 1)
    for start in range(0, pairs, step):
        count = min(step, pairs - start)
        padded = (count * length + 63) // 64 * 64  # whole vectors leave no slow remainder
        draws, weights = np.empty(padded // 2, np.uint64), np.empty(padded, float32)
        _draw_weights(rng, float32(1.0 / (eta + 1.0)), draws, draws.view(uint32), weights)
        _blend(genes, parents, children, bounds, start, start + count, weights)
    for row in range(0, len(parents), 2):
        cloned(genes, parents, children, row, rate, rng)


@register("real", default_for=("real",))
class Sbx(Crossover):
    """Simulated binary crossover. Each gene is crossed with chance 1/2: the children then lie evenly about their
    parents' mean, b times as far apart as the parents, where b has the density (eta + 1) b^eta / 2 below 1 and
    (eta + 1) / b^(eta + 2) / 2 above. Either child may take either side. A gene past a bound is put on it."""

    name: Literal["sbx"] = "sbx"
    eta: Number = Field(15.0, ge=0, le=1e4, description="The greater, the closer children stay to their parents.")

    def bind(self, strand: Strand) -> Cross:
        bounds, rate, eta = strand.bounds, self.rate, self.eta
        return lambda genes, parents, children, rng, _: _sbx(genes, parents, children, rng, bounds, rate, eta)
