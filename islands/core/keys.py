"""Tells candidates apart by a hash of their values."""

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.rng import GOLDEN, mix
from islands.kernels.decorators import kernel


@kernel
def candidate_keys(values: Floats, salt: np.uint64, numbered: bool) -> Ints:
    """A 63-bit hash of each row, and of its index too when `numbered`."""
    keys = np.empty(len(values), np.int64)
    for row in range(len(values)):
        key = mix(salt + np.uint64(row * numbered))
        for column in range(values.shape[1]):
            key = mix((key + GOLDEN) ^ np.float64(values[row, column] + 0.0).view(np.uint64))  # + 0.0 makes -0 into 0
        keys[row] = key >> np.uint64(1)
    return keys
