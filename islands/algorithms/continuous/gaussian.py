"""The kernels of CMA-ES. Names follow Hansen's tutorial, "The CMA Evolution Strategy" (2016).

A candidate is `mean + scale * y`, where `y = z @ root` and `root` is the upper Cholesky factor of the covariance.
In the diagonal form the covariance and its root have one row.
"""

from functools import lru_cache

import numpy as np

from islands.arrays import Bools, Floats, Ints, Rng
from islands.kernel import kernel
from islands.rng import normal

WIDEST = 0.5  # deviation of a gene, as a share of its range


@lru_cache(maxsize=32)
def constants(width: int, size: int, diagonal: bool) -> tuple[Floats, Floats]:
    """The weights by rank, negative for the worse half, and the rates mu_eff, c_1, c_mu, c_c, c_sigma, d_sigma."""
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
    return weights, np.array([mu_eff, c_1, c_mu, c_c, c_sigma, d_sigma])


@kernel
def draw_steps(root: Floats, z: Floats, y: Floats, rng: Rng) -> None:
    size, width = z.shape
    for row in range(size):
        step = y[row]
        for gene in range(width):
            z[row, gene] = normal(rng)
            step[gene] = z[row, gene] * root[0, gene] if len(root) == 1 else 0.0
        if len(root) > 1:
            for k in range(width):
                factor, line = z[row, k], root[k]
                for gene in range(width):
                    step[gene] += factor * line[gene]


@kernel
def place(
    mean: Floats, scale: Floats, deviation: Floats, y: Floats, low: Floats, high: Floats, whole: Bools, genes: Floats,
    outside: Floats,
) -> bool:  # fmt: skip
    """Fills in valid genes and each row's squared distance from the box, in deviations. Says if any was outside."""
    total = 0.0
    for row in range(len(y)):
        distance = 0.0
        for gene in range(len(mean)):
            point = mean[gene] + scale[gene] * y[row, gene]
            inside = min(max(point, low[gene]), high[gene])
            beyond = abs(point - inside) - (0.5 if whole[gene] else 0.0)
            if beyond > 0 and deviation[gene] > 0:
                distance += (beyond / deviation[gene]) ** 2
            genes[row, gene] = np.rint(inside) if whole[gene] else inside
        outside[row] = distance
        total += distance
    return total > 0


@kernel
def adapt(
    order: Ints, z: Floats, y: Floats, weights: Floats, rates: Floats, age: int, mean: Floats, scale: Floats,
    paths: Floats, covariance: Floats,
) -> float:  # fmt: skip
    """Moves the mean, both paths and the covariance towards the better rows. Returns the factor for sigma."""
    mu_eff, c_1, c_mu, c_c, c_sigma, d_sigma = rates[0], rates[1], rates[2], rates[3], rates[4], rates[5]
    size, width = z.shape
    path_sigma, path_c = paths[0], paths[1]
    length = 0.0
    shift = np.empty(width)
    for gene in range(width):
        mean_z = mean_y = 0.0
        for rank in range(size // 2):
            mean_z += weights[rank] * z[order[rank], gene]
            mean_y += weights[rank] * y[order[rank], gene]
        shift[gene] = mean_y
        mean[gene] += scale[gene] * mean_y
        path_sigma[gene] = (1 - c_sigma) * path_sigma[gene] + np.sqrt(c_sigma * (2 - c_sigma) * mu_eff) * mean_z
        length += path_sigma[gene] ** 2
    steady = length / (1 - (1 - c_sigma) ** (2.0 * age)) / width < 2 + 4 / (width + 1)
    gain = np.sqrt(c_c * (2 - c_c) * mu_eff) if steady else 0.0
    keep = 1 - c_1 + (0.0 if steady else c_1 * c_c * (2 - c_c))
    for rank in range(size):
        keep -= c_mu * weights[rank]
    for gene in range(width):
        path_c[gene] = (1 - c_c) * path_c[gene] + gain * shift[gene]
    _blend(covariance, keep, c_1, path_c)
    for rank in range(size):
        weight = c_mu * weights[rank]
        if weight < 0:  # bad steps count at one length, which keeps the covariance positive definite
            norm = 1e-300
            for gene in range(width):
                norm += z[order[rank], gene] ** 2
            weight *= width / max(norm, 1e-9)
        _blend(covariance, 1.0, weight, y[order[rank]])
    expected = np.sqrt(width) * (1 - 1 / (4 * width) + 1 / (21 * width**2))
    return np.exp(min(1.0, c_sigma / d_sigma * (np.sqrt(length) / expected - 1)))


@kernel
def _blend(covariance: Floats, keep: float, weight: float, step: Floats) -> None:
    if len(covariance) == 1:
        for gene in range(len(step)):
            covariance[0, gene] = keep * covariance[0, gene] + weight * step[gene] * step[gene]
        return
    for k in range(len(step)):
        factor, line = weight * step[k], covariance[k]
        for gene in range(len(step)):
            line[gene] = keep * line[gene] + factor * step[gene]


@kernel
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
        line = root[k]
        for gene in range(width):
            line[gene] = covariance[k, gene]
        for earlier in range(k):
            factor, above = root[earlier, k], root[earlier]
            for gene in range(width):
                line[gene] -= factor * above[gene]
        if not line[k] > 1e-15 * covariance[k, k] + 1e-200:
            return False
        inverse = 1 / np.sqrt(line[k])
        for gene in range(width):
            line[gene] = line[gene] * inverse if gene >= k else 0.0
    return True


@kernel
def rescale(
    sigma: float, covariance: Floats, span: Floats, whole: Bools, margin: float, mean: Floats, scale: Floats,
    deviation: Floats,
) -> float:  # fmt: skip
    """Fills in each gene's scale and deviation, and returns the widest deviation as a share of its range.

    A whole number's deviation is held at `margin` or more, and its mean is then drawn to the middle of its interval,
    so that it keeps trying both neighbours at a known rate.
    """
    widest = 0.0
    for gene in range(len(span)):
        spread = np.sqrt(covariance[gene if len(covariance) > 1 else 0, gene])
        deviation[gene] = min(sigma * spread, WIDEST) * span[gene]
        if span[gene] > 0:
            widest = max(widest, sigma * spread)
        if whole[gene] and deviation[gene] < margin:
            deviation[gene] = margin
            mean[gene] += 0.1 * (np.rint(mean[gene]) - mean[gene])
        scale[gene] = deviation[gene] / spread
    return widest
