"""A quadratic model of each output about a centre, from points at any distance and of unknown precision."""

from typing import NamedTuple

import numpy as np

from islands.algorithms.surrogate.trust_region.geometry import lengths
from islands.core.arrays import Floats

# Prior variances of a Hessian's multiple of the identity and of its diagonal, against 1 for any entry. Tuned.
_ROUND_PRIOR = 0.4
_SEPARABLE_PRIOR = 1.0
_REMAINDERS = 10.0 ** np.arange(-13.0, 3.0)  # variances of what no quadratic explains, on the same scale
_RIDGE_COST = 0.3  # in deviance, for each power of ten: where the data cannot tell, the model interpolates
_NOISE_FLOOR = 1.0  # a point within this many radii errs about as much as any other there
_INDEPENDENT = 0.03  # the share of the points' errors that no cubic would explain
_MOST_CURVATURES = 500_000  # numbers in all the Hessians, beyond which only the gradients are kept
_ROUNDING_ROWS = 13


class Quadratics(NamedTuple):
    values: Floats  # (outputs,), at the centre
    gradients: Floats  # (outputs, width)
    hessians: Floats  # (outputs, width, width); none if the models are linear
    errors: Floats  # (outputs,): the deviation of what the model leaves out near the centre, be it noise or shape

    def at(self, offset: Floats) -> tuple[Floats, Floats]:
        """The outputs and their gradients."""
        bend = self.hessians @ offset if len(self.hessians) else 0.0
        return self.values + (self.gradients + bend / 2) @ offset, self.gradients + bend


def fit(offsets: Floats, outputs: Floats, centre: Floats, least_errors: Floats) -> Quadratics:
    """Ridge regression on the Hessian alone, in which a point errs by noise plus the cube of its distance.

    With few points this is the interpolation of least Frobenius norm (Powell, 2004; Wild, 2008), and with many a
    weighted regression (Billups, Larson and Graf, 2013). Each output gets the ridge that makes its data likeliest, so
    an exact quadratic is followed to the last digit, and a noisy output is smoothed. `least_errors` is what is known of
    the noise beforehand.
    """
    width = offsets.shape[1]
    weights = 1 / (_NOISE_FLOOR + lengths(offsets) ** 3)
    changes = weights[:, None] * (outputs - centre)
    linear = weights[:, None] * np.concatenate([np.ones((len(offsets), 1)), offsets], axis=1)
    cubes = np.cbrt(weights)[:, None] * offsets
    likeness = cubes @ cubes.T
    covariance = _INDEPENDENT * np.eye(len(offsets)) + (1 - _INDEPENDENT) * likeness * likeness * likeness
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    changes, linear = whiten @ changes, whiten @ linear
    bases, strengths, directions = np.linalg.svd(linear)
    rank = int((strengths > 1e-10 * strengths[0]).sum())
    contrasts = whiten.T @ bases[:, rank:]  # combinations of the points that no linear function shows in

    roots = np.sqrt(weights)[:, None] * offsets
    squares = roots**2
    sums = squares.sum(axis=1)
    kernel = (roots @ roots.T) ** 2 + _SEPARABLE_PRIOR * squares @ squares.T + _ROUND_PRIOR * np.outer(sums, sums)
    shares, errors = _solve_ridge(contrasts.T @ kernel @ contrasts, bases[:, rank:].T @ changes, least_errors)
    shares = contrasts @ shares
    bends = shares.T if outputs.shape[1] * width**2 <= _MOST_CURVATURES else shares.T[:0]
    hessians = 2 * (bends[:, None, :] * roots.T) @ roots
    diagonal = np.arange(width)
    hessians[:, diagonal, diagonal] += 2 * bends @ (_SEPARABLE_PRIOR * squares + _ROUND_PRIOR * sums[:, None])
    slopes = (directions[:rank].T / strengths[:rank]) @ (bases[:, :rank].T @ (changes - whiten @ (kernel @ shares)))
    return Quadratics(centre, slopes[1:].T, hessians, errors)


def _solve_ridge(kernel: Floats, data: Floats, least_errors: Floats) -> tuple[Floats, Floats]:
    """The dual coefficients for each column of data, and the deviation of its remainder."""
    if not len(data):
        return data, np.zeros(data.shape[1])
    spectrum, modes = np.linalg.eigh(kernel)
    data = modes.T @ data
    ridges = _REMAINDERS * max(spectrum[-1], 1e-6)
    variances = np.maximum(spectrum, 0) + ridges[:, None]
    amplitudes = (1 / variances) @ data**2 / len(data) + 1e-300
    deviance = len(data) * np.log(amplitudes) + np.log(variances).sum(axis=1)[:, None]
    deviance[:-1][(amplitudes * ridges[:, None])[:-1] < least_errors**2] = np.inf
    best = (deviance + _RIDGE_COST * np.arange(len(ridges))[:, None]).argmin(axis=0)
    errors = np.sqrt(amplitudes[best, np.arange(len(best))] * ridges[best])
    return modes @ (data / variances[best].T), errors


def rounding(outputs: Floats) -> Floats:
    """For each column, the last digit's worth at its first row, where the numbers were printed with few digits."""
    outputs = outputs[:_ROUNDING_ROWS]
    sizes = np.abs(outputs)
    leading = 10.0 ** np.floor(np.log10(np.where(sizes > 1e-200, sizes, 1)))
    last = np.zeros_like(sizes)
    for digits in range(10, -1, -1):
        scaled = sizes / leading * 10.0**digits
        last[np.abs(scaled - scaled.round()) <= 1e-15 * scaled] = 10.0**-digits
    last[sizes <= 1e-200] = np.inf
    # Either the count of digits is fixed, or the count of decimals.
    worth = np.maximum(last.min(axis=0) * leading[0] * (sizes[0] > 0), (last * leading).min(axis=0))
    return np.where(np.ptp(outputs, axis=0) > 0, worth, 0.0)
