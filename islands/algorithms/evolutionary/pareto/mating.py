"""Who mates with whom, in a population that is sorted best first, and which children are worth scoring."""

import numpy as np

from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below, mix
from islands.kernels.decorators import kernel


@kernel
def near(objectives: Floats, rows: Ints, tries: int, rng: Rng) -> Ints:
    """For each of `rows`, the nearest in objectives of a few others.

    Far ends of a front have little in common, and their children are seldom good at anything.
    """
    pool, width = objectives.shape
    scale, mates = np.empty(width), np.empty(len(rows), np.int64)
    for axis in range(width):
        low, high = np.inf, -np.inf
        for row in range(pool):
            if objectives[row, axis] < np.inf:
                low, high = min(low, objectives[row, axis]), max(high, objectives[row, axis])
        scale[axis] = 1.0 / (high - low) if high > low else 0.0
    for n, row in enumerate(rows):
        least = np.inf
        for attempt in range(tries):
            other = (row + 1 + below(rng, pool - 1)) % pool
            distance = 0.0
            for axis in range(width):
                distance += ((objectives[other, axis] - objectives[row, axis]) * scale[axis]) ** 2
            if attempt == 0 or distance < least:
                mates[n], least = other, distance
    return mates


def couples(objectives: Floats, parents: Ints, rng: Rng) -> Ints:
    """The same number of rows, with every second one replaced by a mate for the one before."""
    mated = parents.copy()
    mated[1::2] = near(objectives, parents[:-1:2].copy(), 2, rng)
    return mated


@kernel
def tournament(count: int, pool: int, rng: Rng) -> Ints:
    """The better of two of the first `pool` rows, `count` times."""
    rows = np.empty(count, np.int64)
    for n in range(count):
        rows[n] = min(below(rng, pool), below(rng, pool))
    return rows


@kernel
def repeats(known: Floats, children: Floats) -> Ints:
    """The children whose genes are those of a known row or of an earlier child, judged by 64-bit hashes."""
    slots = 4 * (len(known) + len(children))
    table, found, count = np.zeros(slots, np.uint64), np.empty(len(children), np.int64), 0
    for row in range(-len(known), len(children)):
        genes = (known[row] if row < 0 else children[row]).view(np.uint64)
        key = np.uint64(0)
        for column in range(len(genes)):
            key += mix(genes[column] + np.uint64(column))
        key |= np.uint64(1)
        slot = np.int64(key >> np.uint64(1)) % slots
        while table[slot] != 0 and table[slot] != key:
            slot = (slot + 1) % slots
        if table[slot] == key and row >= 0:
            found[count] = row
            count += 1
        table[slot] = key
    return found[:count]
