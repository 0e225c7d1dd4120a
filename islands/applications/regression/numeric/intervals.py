"""Interval arithmetic, which proves that a formula has no pole and no gap in a box of inputs (Keijzer, 2003)."""

import numpy as np

from islands.applications.regression.formula.tree import ABS, COS, EXP, KIND, LOG, NUMBER, SIN, TANH, TERM, after
from islands.core.arrays import Floats
from islands.kernels.decorators import kernel


@kernel
def _magnitudes(low: float, high: float) -> tuple[float, float]:
    return max(low, -high, 0.0), max(-low, high)


@kernel
def _function(kind: int, low: float, high: float) -> tuple[float, float]:
    if kind in (SIN, COS):
        if kind == COS:
            low, high = low + np.pi / 2, high + np.pi / 2
        first, last = low / (2 * np.pi), high / (2 * np.pi)
        least = -1.0 if np.floor(last - 0.75) >= first - 0.75 else min(np.sin(low), np.sin(high))
        return least, 1.0 if np.floor(last - 0.25) >= first - 0.25 else max(np.sin(low), np.sin(high))
    if kind == EXP:
        return np.exp(low), np.exp(high)
    if kind == LOG:
        return np.log(low), np.log(high)
    if kind == TANH:
        return np.tanh(low), np.tanh(high)
    return _magnitudes(low, high) if kind == ABS else (low, high)


@kernel
def bounds(nodes: Floats, box: Floats) -> tuple[float, float]:
    """Limits on the values over `box`, which has a row (low, high) for each input; infinite when none can be proved."""
    lows, highs = np.empty(len(nodes)), np.empty(len(nodes))
    for row in range(len(nodes) - 1, -1, -1):
        kind, number, child = int(nodes[row, KIND]), nodes[row, NUMBER], row + 1
        if kind == TERM:
            low = high = number
            while child < after(nodes, row):
                a, b, c, d = low * lows[child], low * highs[child], high * lows[child], high * highs[child]
                low, high, child = min(a, b, c, d), max(a, b, c, d), after(nodes, child)
        else:
            low, high = (box[kind, 0], box[kind, 1]) if kind >= 0 else (0.0, 0.0)
            while child < after(nodes, row):
                low, high, child = low + lows[child], high + highs[child], after(nodes, child)
            low, high = _function(kind, low, high)
            if number < 0.0 and low <= 0.0 <= high:
                return -np.inf, np.inf
            if number % 2.0 == 0.0:
                low, high = _magnitudes(low, high)
            low, high = (high**number, low**number) if number < 0.0 else (low**number, high**number)
            if low > high:  # a negative base turns the order round
                low, high = high, low
        if not (abs(low) < np.inf and abs(high) < np.inf):
            return -np.inf, np.inf
        lows[row], highs[row] = low, high
    return lows[0], highs[0]
