"""Random draws in bulk."""

import numpy as np

from islands.core.arrays import Ints, Rng
from islands.core.rng import GOLDEN, below, mix
from islands.kernels.approximate import log_uniform
from islands.kernels.decorators import inlined, inlined_no_refcount, kernel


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


@inlined_no_refcount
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
