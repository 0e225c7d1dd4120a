"""Random streams: splitmix64 (Steele, Lea and Flood, 2014), whose whole state is one counter in an array."""

import numpy as np

from islands.core.arrays import Rng
from islands.kernels.decorators import inlined, kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def stream(seed: int, *path: int) -> Rng:
    """An independent stream for each path under a seed, such as (run, island)."""
    return np.random.SeedSequence(seed, spawn_key=path).generate_state(1, np.uint64).view(np.uint64)


def generator(rng: Rng) -> np.random.Generator:
    """A NumPy generator for code outside kernels. It advances `rng` once, and is never kept in state."""
    return np.random.Generator(np.random.PCG64(draw(rng)))


@inlined
def mix(counter: np.uint64) -> np.uint64:
    """Scrambles a counter. Draw k from now is `mix(rng[0] + k * GOLDEN)`, so loops over draws can vectorise."""
    z = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def draw(rng: Rng) -> np.uint64:
    """64 random bits."""
    rng[0] += GOLDEN
    return mix(rng[0])


@inlined
def uniform(rng: Rng) -> float:
    """A number in [0, 1)."""
    return np.int64(draw(rng) >> np.uint64(11)) * 2.0**-53


@inlined
def below(rng: Rng, bound: int) -> int:
    """A whole number in [0, bound)."""
    return int(uniform(rng) * bound)


@inlined
def normal(rng: Rng) -> float:
    """A standard normal number, by Marsaglia's polar method."""
    while True:
        x, y = 2.0 * uniform(rng) - 1.0, 2.0 * uniform(rng) - 1.0
        radius = x * x + y * y
        if 0.0 < radius < 1.0:
            return x * np.sqrt(-2.0 * np.log(radius) / radius)


@kernel
def shuffle(rng: Rng, items: np.ndarray) -> None:
    """Shuffles a one-dimensional array in place."""
    for last in range(len(items) - 1, 0, -1):
        other = below(rng, last + 1)
        items[last], items[other] = items[other], items[last]
