"""A Gaussian process over numbers and choices (Rasmussen and Williams, 2006), with a Matérn 5/2 kernel."""

from dataclasses import dataclass

import numpy as np
import scipy  # loads scipy.linalg, which is slow, only on its first use

from islands.core.arrays import Bools, Floats
from islands.core.serialization import stored
from islands.kernels.decorators import kernel

# Normal priors on the logs, tuned on the TUNING problems of benchmarks/mixed_problems.py.
_WEIGHT_VARIANCE = 1.5  # of each weight about the mean of them all
_LEVEL_VARIANCE = 4.0  # of that mean about 1 / genes
_NOISE_MEAN, _NOISE_VARIANCE = -9.0, 33.0
_LOG_BOUNDS = -23.0, 6.0
# Rprop (Riedmiller and Braun, 1993). Strides stay long enough to follow data that keep changing.
_SHRINK, _GROW, _FIRST_STRIDE, _STRIDE_BOUNDS = 0.5, 1.3, 0.4, (0.03, 0.7)
_NOISE_STRIDES = 3  # the noise has further to go than a weight
_FARTHEST = 1e12  # squared gap, so that nothing overflows


@stored("surrogate.hyperparameters")
@dataclass(slots=True)
class Hyperparameters:
    """The logs of each gene's weight (its inverse squared length scale), and last of the noise's share of variance."""

    logs: Floats
    strides: Floats
    gradient: Floats

    @staticmethod
    def prior(width: int) -> "Hyperparameters":
        logs = np.append(np.full(width, -np.log(width)), _NOISE_MEAN)
        return Hyperparameters(logs, np.full(width + 1, _FIRST_STRIDE), np.zeros(width + 1))

    def climb(self, gradient: Floats) -> None:
        """One step towards the most probable values, given the gradient of the log likelihood."""
        weights = self.logs[:-1]
        level, width = weights.mean(), len(weights)
        gradient[:-1] -= (weights - level) / _WEIGHT_VARIANCE + (level + np.log(width)) / _LEVEL_VARIANCE / width
        gradient[-1] -= (self.logs[-1] - _NOISE_MEAN) / _NOISE_VARIANCE
        self.strides = (self.strides * np.where(gradient * self.gradient < 0, _SHRINK, _GROW)).clip(*_STRIDE_BOUNDS)
        self.gradient, steps = gradient, self.strides * np.sign(gradient)
        steps[-1] *= _NOISE_STRIDES
        self.logs = (self.logs + steps).clip(*_LOG_BOUNDS)


class GaussianProcess:
    """Columns of targets share the kernel, and each has its own likeliest mean and amplitude.

    Two different values of an `unordered` gene are one unit apart.
    """

    def __init__(self, points: Floats, unordered: Bools, logs: Floats) -> None:
        self._columns, self._caps = np.ascontiguousarray(points.T), np.where(unordered, 1.0, _FARTHEST)
        self._weights, self._noise = np.exp(logs[:-1]), np.exp(logs[-1])
        self._among = self.distances(points, self._columns)
        self._whitener = self._inverse_root(_matern(self._among))

    def distances(self, points: Floats, columns: Floats) -> Floats:
        """From each point to each column, in length scales times the root of 5."""
        return np.sqrt(_squared_distances(points, columns, 5 * self._weights, self._caps))

    def fit(self, targets: Floats) -> None:
        ones, white = self._whitener.sum(axis=1), self._whitener @ targets
        self.means = ones @ white / (ones @ ones)
        white -= np.outer(ones, self.means)
        self.amplitudes = np.sqrt(np.square(white).mean(axis=0)) + 1e-100
        self._coefficients = self._whitener.T @ white

    def gradient(self) -> Floats:
        """Of the mean log likelihood of the columns that vary, by the hyperparameters' logs (equation 5.9)."""
        scaled = (self._coefficients / self.amplitudes)[:, self.amplitudes > 1e-50]
        misfit = (scaled @ scaled.T / max(scaled.shape[1], 1) - self._whitener.T @ self._whitener) / 2
        by_gene = _weighted_gaps(self._columns, misfit * (1 + self._among) * np.exp(-self._among), self._caps)
        return np.append(-5 / 6 * by_gene * self._weights, misfit.trace() * self._noise)

    def believe(self, points: Floats) -> None:
        """Takes these points to have their predicted values, which leaves all means as they are and narrows the
        deviations near them: the kriging believer of Ginsbourger, Le Riche and Carraro (2010)."""
        self._columns = np.hstack([self._columns, points.T])
        self._whitener = self._inverse_root(_matern(self.distances(self._columns.T.copy(), self._columns)))
        self._coefficients = np.vstack([self._coefficients, np.zeros((len(points), len(self.means)))])

    def predict(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The means and deviations without noise, and each point's distance to the nearest known one."""
        distances = self.distances(points, self._columns)
        covariance = _matern(distances)
        explained = covariance @ self._whitener.T
        unexplained = np.maximum(1 - np.einsum("ij,ij->i", explained, explained), 1e-15)
        deviations = np.sqrt(unexplained)[:, None] * self.amplitudes
        return self.means + covariance @ self._coefficients, deviations, distances.min(axis=1)

    def _inverse_root(self, covariance: Floats) -> Floats:
        while True:
            root, fault = scipy.linalg.lapack.dpotrf(covariance + self._noise * np.eye(len(covariance)), lower=1)
            if not fault:
                return scipy.linalg.lapack.dtrtri(root, lower=1)[0]
            self._noise *= 10


def _matern(distances: Floats) -> Floats:
    return (1 + distances * (1 + distances / 3)) * np.exp(-distances)


@kernel
def _squared_distances(points: Floats, columns: Floats, weights: Floats, caps: Floats) -> Floats:
    result = np.zeros((len(points), columns.shape[1]))
    for row in range(len(points)):
        line = result[row]
        for gene in range(len(columns)):
            value, others, weight, cap = points[row, gene], columns[gene], weights[gene], caps[gene]
            for other in range(len(line)):
                line[other] += weight * min((others[other] - value) ** 2, cap)
    return result


@kernel
def _weighted_gaps(columns: Floats, weights: Floats, caps: Floats) -> Floats:
    """For each gene, the sum over pairs of their weight times their squared gap."""
    totals = np.zeros(len(caps))
    for gene in range(len(caps)):
        values, sums, cap = columns[gene], np.zeros(len(weights)), caps[gene]
        for row in range(len(values)):
            value, line = values[row], weights[row]
            for other in range(row):
                sums[other] += line[other] * min((values[other] - value) ** 2, cap)
        totals[gene] = 2 * sums.sum()
    return totals
