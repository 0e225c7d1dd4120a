"""The kernels of CMA-ES. Names follow Hansen's tutorial, "The CMA Evolution Strategy" (2016).

A candidate is `mean + scale * y`, where `y = z @ root` and `root` is the upper Cholesky factor of the covariance.
In the diagonal form the covariance and its root have one row. A `box` is a `Box.table`.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import GOLDEN, mix
from islands.kernels.decorators import inlined_no_refcount

# Tuned on BBOB and on optima that lie on bounds.
WIDEST = 0.5  # deviation of a gene, as a share of its range
OVERHANG = 3  # deviations that the mean may lie beyond a bound, which pins a gene there while the others converge
_CENTRING = 0.1  # how far a generation draws a settled integer's mean to the middle of its interval

# The rows of a distribution's `vectors`.
MEAN, SCALE, DEVIATION, SIGMA_PATH, COVARIANCE_PATH, LAST_STEP = range(6)


@lru_cache(maxsize=32)
def constants(width: int, size: int, diagonal: bool) -> Floats:
    """The weights by rank, negative for the worse half, and then mu_eff, c_1, c_mu, c_c, c_sigma, d_sigma."""
    weights = np.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    good, bad = weights[: size // 2], weights[size // 2 :]
    mu_eff, mu_eff_bad = good.sum() ** 2 / (good @ good), bad.sum() ** 2 / (bad @ bad)
    haste = (width + 2) / 3 if diagonal else 1  # fewer parameters are learnt sooner
    c_1 = haste * 2 / ((width + 1.3) ** 2 + mu_eff)
    c_mu = min(0.95 - c_1, haste * 2 * (0.25 + mu_eff - 2 + 1 / mu_eff) / ((width + 2) ** 2 + mu_eff))
    c_c = (4 + mu_eff / width) / (width + 4 + 2 * mu_eff / width)
    c_sigma = (mu_eff + 2) / (width + mu_eff + 3)
    d_sigma = 1 + 2 * max(0, np.sqrt((mu_eff - 1) / (width + 1)) - 1) + c_sigma
    good /= good.sum()
    bad *= min(1 + c_1 / c_mu, 1 + 2 * mu_eff_bad / (mu_eff + 2), (1 - c_1 - c_mu) / (width * c_mu)) / -bad.sum()
    return np.append(weights, [mu_eff, c_1, c_mu, c_c, c_sigma, d_sigma])


def _normal_quantiles(cells: int) -> Floats:
    quantiles = np.array([NormalDist().inv_cdf((edge + 0.25) / (cells + 0.5)) for edge in range(cells + 1)])
    left, right = quantiles[:-1], quantiles[1:]
    return quantiles / np.sqrt(np.mean(left**2 + left * right + right**2) / 3)


QUANTILES = _normal_quantiles(2**10)


@inlined_no_refcount
def fill_normal(numbers: Floats, quantiles: Floats, rng: Rng) -> None:
    """Interpolates in a table, several times as fast as exact methods. The variance is 1; the tails end at 3.5."""
    counter = rng[0]
    for index in range(len(numbers)):
        bits = mix(counter + np.uint64(index + 1) * GOLDEN)
        cell, within = bits >> np.uint64(54), np.int64(bits & np.uint64(2**32 - 1)) * 2.0**-32
        numbers[index] = quantiles[cell] + within * (quantiles[cell + np.uint64(1)] - quantiles[cell])
    rng[0] = counter + np.uint64(len(numbers)) * GOLDEN


@inlined_no_refcount
def place(vectors: Floats, y: Floats, box: Floats, genes: Floats, outside: Floats) -> bool:
    """Fills in valid genes and each row's squared distance from the box, in deviations. Says if any was outside."""
    mean, scale, deviation = vectors[MEAN], vectors[SCALE], vectors[DEVIATION]
    low, high, integer = box[0], box[1], box[3]
    total = 0.0
    for row in range(len(y)):
        step, line, strays = y[row], genes[row], 0
        for gene in range(len(mean)):
            point = mean[gene] + scale[gene] * step[gene]
            inside = min(max(point, low[gene]), high[gene])
            strays += inside != point
            line[gene] = np.rint(inside) if integer[gene] else inside
        distance = 0.0
        for gene in range(len(mean) if strays else 0):
            beyond = abs(mean[gene] + scale[gene] * step[gene] - line[gene]) - (0.5 if integer[gene] else 0.0)
            if beyond > 0 and deviation[gene] > 0:
                distance += (beyond / deviation[gene]) ** 2
        outside[row] = distance
        total += distance
    return total > 0


@inlined_no_refcount
def adapt(vectors: Floats, covariance: Floats, order: Ints, z: Floats, y: Floats, constants: Floats, age: int) -> float:
    """Moves the mean and both paths towards the better rows, and returns the factor for sigma.

    The covariance gets its rank-one update. For the rank-mu update, a matrix product that the caller adds, each row of
    `z` is overwritten by its row of `y` times its weight.
    """
    weights, rates = constants[: len(z)], constants[len(z) :]
    mu_eff, c_1, c_mu, c_c, c_sigma, d_sigma = rates[0], rates[1], rates[2], rates[3], rates[4], rates[5]
    mean, scale = vectors[MEAN], vectors[SCALE]
    size, width = z.shape
    path_sigma, path_c, shift = vectors[SIGMA_PATH], vectors[COVARIANCE_PATH], vectors[LAST_STEP]
    for gene in range(width):
        path_sigma[gene] *= 1 - c_sigma
        shift[gene] = 0.0
    keep = 1 - c_1
    for rank in range(size):
        normal, step, weight = z[order[rank]], y[order[rank]], weights[rank]
        keep -= c_mu * weight
        if weight > 0:
            pull = weight * np.sqrt(c_sigma * (2 - c_sigma) * mu_eff)
            for gene in range(width):
                path_sigma[gene] += pull * normal[gene]
                shift[gene] += weight * step[gene]
        else:  # bad steps count at one length, which keeps the covariance positive definite
            weight *= width / max(_squared_length(normal), 1e-9)
        for gene in range(width):
            normal[gene] = c_mu * weight * step[gene]
    length = _squared_length(path_sigma)
    steady = length / (1 - (1 - c_sigma) ** (2.0 * age)) / width < 2 + 4 / (width + 1)
    gain = np.sqrt(c_c * (2 - c_c) * mu_eff) if steady else 0.0
    keep += 0.0 if steady else c_1 * c_c * (2 - c_c)
    for gene in range(width):
        mean[gene] += scale[gene] * shift[gene]
        path_c[gene] = (1 - c_c) * path_c[gene] + gain * shift[gene]
    for k in range(len(covariance)):
        line, along = covariance[k], path_c[k]
        for gene in range(width):
            line[gene] = keep * line[gene] + c_1 * path_c[gene] * (along if len(covariance) > 1 else path_c[gene])
    expected = np.sqrt(width) * (1 - 1 / (4 * width) + 1 / (21 * width**2))
    return np.exp(min(1.0, c_sigma / d_sigma * (np.sqrt(length) / expected - 1)))


@inlined_no_refcount
def _squared_length(vector: Floats) -> float:
    total = 0.0
    for index in range(len(vector)):
        total += vector[index] ** 2
    return total


@inlined_no_refcount
def factorise(covariance: Floats, root: Floats) -> bool:
    """Fills in the root, and says whether the covariance is still positive definite within rounding."""
    width = covariance.shape[1]
    if len(covariance) == 1:
        for gene in range(width):
            if not covariance[0, gene] > 1e-200:
                return False
            root[0, gene] = np.sqrt(covariance[0, gene])
        return True
    for k in range(width):
        line = root[k, k:]
        for gene in range(len(line)):
            line[gene] = covariance[k, k + gene]
        for earlier in range(k):
            above = root[earlier, k:]
            factor = above[0]
            for gene in range(len(line)):
                line[gene] -= factor * above[gene]
        if not line[0] > 1e-15 * covariance[k, k] + 1e-200:
            return False
        inverse = 1 / np.sqrt(line[0])
        for gene in range(len(line)):
            line[gene] *= inverse
    return True


@inlined_no_refcount
def rescale(vectors: Floats, covariance: Floats, sigma: float, box: Floats, margin: float) -> float:
    """Fills in each gene's scale and deviation, and returns the widest deviation as a share of its range.

    An integer's deviation is held at `margin` or more, and its mean is then drawn to the middle of its interval,
    so that it keeps trying both neighbours at a known rate (after Hamano and others, "CMA-ES with Margin", 2022).
    """
    mean, scale, deviation = vectors[MEAN], vectors[SCALE], vectors[DEVIATION]
    low, high, span, integer = box[0], box[1], box[2], box[3]
    widest = 0.0
    for gene in range(len(span)):
        spread = np.sqrt(covariance[gene if len(covariance) > 1 else 0, gene])
        deviation[gene] = min(sigma * spread, WIDEST) * span[gene]
        if span[gene] > 0:
            widest = max(widest, sigma * spread)
        overhang = OVERHANG * deviation[gene]
        if integer[gene] and deviation[gene] < margin:
            deviation[gene], overhang = margin, 0.0
            mean[gene] += _CENTRING * (np.rint(mean[gene]) - mean[gene])
        mean[gene] = min(max(mean[gene], low[gene] - overhang), high[gene] + overhang)
        scale[gene] = deviation[gene] / spread
    return widest
