"""Random draws in bulk.

A call of the C library's `log` or `pow` for each gene would cost more than all the rest of a generation. These
polynomials vectorise instead. They are good to about 1e-7, which is ample for shaping a distribution.
"""

import numpy as np

from islands.core.arrays import Ints, Rng
from islands.core.rng import GOLDEN, below, mix
from islands.kernels.decorators import inlined, kernel, lean

_LN2 = 0.6931471805599453
_ONE = np.uint64(0x3FF0000000000000)
_ROOT_HALF = np.int64(0x3FE6A09E667F3BCD)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in a float's low bits
_ROUNDER_BITS = np.int64(0x4338000000000000)


@inlined
def reserve(rng: Rng, count: int) -> np.uint64:
    """Sets `count` draws aside for `nth`."""
    first = rng[0] + GOLDEN
    rng[0] += np.uint64(count) * GOLDEN
    return first


@inlined
def nth(first: np.uint64, place: int) -> np.uint64:
    """64 random bits that do not wait for the draw before."""
    return mix(first + np.uint64(place) * GOLDEN)


@inlined
def log_uniform(bits: np.uint64) -> float:
    """The logarithm of a uniform number in (0, 1], made from the upper 52 bits. The lower 12 are left to the caller."""
    pattern = np.float64(2.0 - np.uint64((bits >> np.uint64(12)) | _ONE).view(np.float64)).view(np.int64)
    exponent = (pattern - _ROOT_HALF) >> 52
    mantissa = np.int64(pattern - (exponent << 52)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    whole = np.int64(exponent + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    return whole * _LN2 + s * (2.0 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7))))


@inlined
def quick_exp(x: float) -> float:
    """For x within +-700."""
    shifted = np.float64(x * (1 / _LN2) + _ROUNDER)
    r = x - (shifted - _ROUNDER) * _LN2
    z = r * r
    near = (1.0 + r) + z * ((1 / 2 + r * (1 / 6)) + z * ((1 / 24 + r * (1 / 120)) + z * (1 / 720)))
    return np.int64(np.float64(near).view(np.int64) + (shifted.view(np.int64) << 52)).view(np.float64)


@lean
def two_places(rng: Rng, count: int) -> tuple[int, int]:
    """Two different numbers below `count`, which is at least 2, the lesser first."""
    one, other = below(rng, count), below(rng, count - 1)
    other += other >= one
    return min(one, other), max(one, other)


@kernel
def sites(rng: Rng, total: int, rate: float) -> Ints:
    """Each number below `total` with chance `rate`, in order. It skips ahead by geometric gaps."""
    batch = int(total * rate) // 8 * 8 + 32
    found = np.empty(total + batch, np.int64)
    if rate <= 0.0:
        return found[:0]
    scale = max(1.0 / np.log1p(-rate), -1e300)
    count, place = 0, -1
    while place < total:
        gaps = found[count : count + batch]
        first = reserve(rng, batch)
        for n in range(batch):
            gaps[n] = int(min(log_uniform(nth(first, n)) * scale, total)) + 1
        for n in range(batch):
            place += gaps[n]
            gaps[n] = place
            count += place < total
    return found[:count]
