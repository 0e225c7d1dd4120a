"""Draws rows in proportion to their weights, which are finite, never negative and not all zero."""

import numpy as np

from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import shuffle, uniform
from islands.kernels.decorators import kernel


@kernel
def spin(weights: Floats, count: int, rng: Rng) -> Ints:
    """Independent draws, each in constant time on average: a guide says where each equal arc of the wheel begins."""
    size = len(weights)
    edges, total = np.empty(size), 0.0
    for row in range(size):
        total += weights[row]
        edges[row] = total
    guide, row = np.empty(size, np.int64), 0
    for arc in range(size):
        edges[arc] /= total
    for arc in range(size):
        while edges[row] * size < arc:
            row += 1
        guide[arc] = row
    picks = np.empty(count, np.int64)
    for n in range(count):
        point = uniform(rng)
        row = guide[int(point * size)]
        while edges[row] <= point:
            row += 1
        picks[n] = row
    return picks


@kernel
def spin_arms(weights: Floats, order: Ints, count: int, rng: Rng) -> Ints:
    """One spin of `count` evenly spaced arms, with the rows laid round the wheel in `order`. The picks are shuffled."""
    total = 0.0
    for row in order:
        total += weights[row]
    picks = np.empty(count, np.int64)
    offset, edge, arm = uniform(rng), 0.0, 0
    for row in order:
        edge += weights[row]
        while arm < count and offset < edge / total * count - arm:
            picks[arm] = row
            arm += 1
    shuffle(rng, picks)
    return picks
