"""Loops over rows, and small least-squares systems."""

import numpy as np

from islands.core.arrays import Floats
from islands.kernels.decorators import kernel, reassociated

_RIDGE = 1e-13  # of the diagonal: keeps columns that repeat each other harmless


@reassociated
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for n in range(len(left)):
        total += left[n] * right[n]
    return total


@kernel
def fill(out: Floats, value: float) -> None:
    for n in range(len(out)):
        out[n] = value


@kernel
def set_scaled(out: Floats, scale: float, values: Floats) -> None:
    for n in range(len(out)):
        out[n] = scale * values[n]


@kernel
def add_scaled(out: Floats, scale: float, values: Floats) -> None:
    for n in range(len(out)):
        out[n] += scale * values[n]


@kernel
def set_product(out: Floats, left: Floats, right: Floats) -> None:
    for n in range(len(out)):
        out[n] = left[n] * right[n]


@kernel
def multiply(out: Floats, values: Floats) -> None:
    for n in range(len(out)):
        out[n] *= values[n]


@kernel
def cholesky(gram: Floats, damping: Floats, lower: Floats) -> None:
    """Factors the lower triangle of `gram`, with each diagonal entry raised by its share in `damping`.

    A column of zeros gets a pivot of 1, so that its unknown stays where it is.
    """
    for i in range(len(damping)):
        for j in range(i + 1):
            rest = gram[i, j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = rest / lower[j, j]
            elif gram[i, i] > 0.0:
                lower[i, i] = np.sqrt(max(rest, 0.0) + (_RIDGE + damping[i]) * gram[i, i])
            else:
                lower[i, i] = 1.0


@kernel
def solve(lower: Floats, values: Floats) -> None:
    """Overwrites the right-hand side with the solution."""
    for i in range(len(values)):
        for k in range(i):
            values[i] -= lower[i, k] * values[k]
        values[i] /= lower[i, i]
    for i in range(len(values) - 1, -1, -1):
        values[i] /= lower[i, i]
        for k in range(i):
            values[k] -= lower[i, k] * values[i]
