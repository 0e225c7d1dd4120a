"""Estimates how imprecise scores are, from differences along a line (after Moré and Wild, "Estimating Computational
Noise", 2011). The steps grow tenfold, so one batch finds noise of any size, and rounded inputs too."""

import numpy as np

from islands.algorithms.numeric.box import Box
from islands.algorithms.record import Noise
from islands.core.arrays import Floats, Rng
from islands.core.rng import generator

STEPS = np.logspace(-8, -2, 7)  # as shares of the ranges
_ALWAYS_NOISE = 3  # steps, too short for any smooth function to depart from a parabola
_CONSISTENT = 0.1  # a change that the next two foretell to within this share stands clear of the noise
_EXACT = 1e-11  # relative


def noise_points(box: Box, point: Floats, rng: Rng) -> Floats:
    """One for each of the steps from the point, towards the middle of the box."""
    direction = np.where(point < box.centre, box.span, -box.span) * generator(rng).uniform(0.3, 1, box.width)
    return box.repair(point + STEPS[:, None] * np.where(box.integer, 0, direction))


def estimate_noise(base: Floats, scores: Floats) -> Noise | None:
    """From the objective and the excesses at a point and at its `noise_points`; None if a call failed."""
    if scores.shape[1] != len(base) or not max(np.abs(base).max(), np.abs(scores).max()) < 1e300:
        return None
    changes = scores - base
    foretold = 0.1 * changes[1:]  # by a straight line, and where there are two longer steps by a parabola
    foretold[:-1] += 0.01 * changes[1:-1] - 0.001 * changes[2:]
    misses = np.abs(changes[:-1] - foretold)
    was_clear = np.zeros(misses.shape, np.bool_)
    was_clear[1:] = np.logical_or.accumulate(misses < _CONSISTENT * np.abs(changes[:-1]))[:-1]
    was_clear[:_ALWAYS_NOISE] = False
    was_clear[-1] = changes[:-2].any(axis=0)  # the last miss holds the curvature too, and is a last resort
    levels = np.where(was_clear, 0, misses).max(axis=0)
    slopes = np.abs(changes).max(axis=0) / STEPS[-1]
    rounding = _EXACT * np.maximum(np.abs(base), slopes)
    levels[(levels <= rounding) | ((misses[0] <= rounding) & (changes[0] != 0))] = 0
    resolution = (levels / np.where(slopes > 0, slopes, 1)).max()
    return Noise(levels, base.item(0), float(resolution), not levels.any())
