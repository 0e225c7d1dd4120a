"""A Gaussian process over numbers and choices, with one Matérn 5/2 kernel for the objective and all constraints."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from islands.core.arrays import Bools, Floats
from islands.core.serialization import stored
from islands.kernels.decorators import kernel

_KNEES = np.array([30.0, 1.0, 0.1])  # where an output's scale may turn logarithmic, in medians
# What each knee must gain in log likelihood a point. A needless one makes a spike of the best, and steps shrink.
_KNEE_TOLLS = np.array([0.0, 0.2, 0.4])
_LEAST_LOG = -23.0


@stored("discrete.scales")
@dataclass(slots=True)
class Scales:
    """The log of each gene's weight in distances, and last of the noise. Rprop tunes them a little at each fit."""

    logs: Floats
    strides: Floats
    slopes: Floats

    @staticmethod
    def usual(width: int) -> "Scales":
        return Scales(np.append(np.full(width, -np.log(width)), -5), np.full(width + 1, 0.4), np.zeros(width + 1))

    def climb(self, slopes: Floats) -> None:
        """Takes the slopes of the log likelihood. The prior draws the weights together, and weakly to 1 / genes."""
        weights = self.logs[:-1]
        slopes[:-1] -= (weights - weights.mean()) / 1.5 + (weights.mean() + np.log(len(weights))) / 4 / len(weights)
        slopes[-1] -= 0.03 * (self.logs[-1] + 9)
        self.strides = (self.strides * np.where(slopes * self.slopes < 0, 0.5, 1.3)).clip(0.03, 0.7)
        self.slopes, steps = slopes, self.strides * np.sign(slopes)
        steps[-1] *= 3
        self.logs = (self.logs + steps).clip(_LEAST_LOG, 6)


class Process:
    """Fitted to `outputs`, the objective and then excesses, where NaN stands for an excess that is not known.

    Each output is warped by the asinh that makes it likeliest, so that a few huge values cannot hide the rest.
    The warp keeps an excess's sign, and predictions stay on its scale.
    """

    def __init__(self, points: Floats, outputs: Floats, unordered: Bools, scales: Scales, steps: int) -> None:
        self._columns, self._unordered, self._scales = np.ascontiguousarray(points.T), unordered, scales
        self._anchors = np.append(outputs[:, 0].min(), np.zeros(outputs.shape[1] - 1))
        for step in range(steps + 1):
            reach = self.distances(points, self._columns)
            covariance = _matern(reach)
            self._factorise(covariance)
            if step == 0:
                self._warp(self._complete(outputs, covariance) - self._anchors)
            self._solve()
            if step < steps:
                scales.climb(self._slopes(reach))

    def distances(self, points: Floats, columns: Floats) -> Floats:
        """From each point to each column, scaled as the kernel wants them."""
        return np.sqrt(_squared_distances(points, columns, 5 * np.exp(self._scales.logs[:-1]), self._unordered))

    def smoothed(self) -> Floats:
        """The outputs of the fitted points without their noise, on their own scale."""
        return np.sinh(self._targets - self._noise * self._pulls) * self._knees + self._anchors

    def predict(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Means, deviations, and the distances to the fitted points."""
        reach = self.distances(points, self._columns)
        covariance = _matern(reach)
        explained = covariance @ self._unroot.T
        unexplained = np.maximum(1 - np.einsum("ij,ij->i", explained, explained), 1e-15)
        return self._means + covariance @ self._pulls, np.sqrt(unexplained)[:, None] * self._deviations, reach

    @property
    def _noise(self) -> float:
        return np.exp(self._scales.logs[-1])

    def _factorise(self, covariance: Floats) -> None:
        while True:
            root, fault = lapack.dpotrf(covariance + self._noise * np.eye(len(covariance)), lower=1)
            if not fault:
                self._unroot = lapack.dtrtri(root, lower=1)[0]
                return
            self._scales.logs[-1] += 2

    def _complete(self, outputs: Floats, covariance: Floats) -> Floats:
        """Migrants are feasible but come without excesses, and take those that the other points predict."""
        lacking = np.isnan(outputs[:, -1])
        if not lacking.any():
            return outputs
        known, outputs = outputs[~lacking, 1:], outputs.copy()
        level = np.median(known, axis=0) if len(known) else 0.0
        among = covariance[~lacking][:, ~lacking] + (self._noise + 1e-9) * np.eye(len(known))
        guesses = level + covariance[lacking][:, ~lacking] @ np.linalg.solve(among, known - level)
        outputs[lacking, 1:] = np.minimum(guesses, 0)
        return outputs

    def _warp(self, gaps: Floats) -> None:
        sizes = np.abs(gaps)
        typical = np.maximum(np.median(sizes, axis=0), 1e-6 * sizes.max(axis=0) + 1e-100)
        costs = []
        for knee, toll in zip(_KNEES, _KNEE_TOLLS, strict=True):
            self._targets = np.arcsinh(gaps / (knee * typical))
            self._solve()
            costs.append(toll + np.log(self._deviations) + np.log(np.hypot(gaps, knee * typical)).mean(axis=0))
        self._knees = _KNEES[np.argmin(costs, axis=0)] * typical
        self._targets = np.arcsinh(gaps / self._knees)

    def _solve(self) -> None:
        """The likeliest mean and deviation of each output, and each point's pull on predictions."""
        ones, white = self._unroot.sum(axis=1), self._unroot @ self._targets
        self._means = ones @ white / (ones @ ones)
        white -= np.outer(ones, self._means)
        self._deviations = np.sqrt(np.square(white).mean(axis=0)) + 1e-12
        self._pulls = self._unroot.T @ white

    def _slopes(self, reach: Floats) -> Floats:
        """Of the log likelihood, in which the objective counts as much as all constraints together."""
        constraints = len(self._means) - 1
        shares = np.append(0.5, np.full(constraints, 0.5 / constraints)) if constraints else np.ones(1)
        pulls = self._pulls * (np.sqrt(shares) / self._deviations)
        misfit = (pulls @ pulls.T - self._unroot.T @ self._unroot) / 2
        by_gene = _weighted_gaps(self._columns, misfit * (1 + reach) * np.exp(-reach), self._unordered) * (-5 / 6)
        return np.append(by_gene, misfit.trace()) * np.exp(self._scales.logs)


def _matern(reach: Floats) -> Floats:
    return (1 + reach * (1 + reach / 3)) * np.exp(-reach)


@kernel
def _squared_distances(points: Floats, columns: Floats, weights: Floats, unordered: Bools) -> Floats:
    result = np.zeros((len(points), columns.shape[1]))
    for row in range(len(points)):
        line = result[row]
        for gene in range(len(columns)):
            value, others, weight = points[row, gene], columns[gene], weights[gene]
            most = 1.0 if unordered[gene] else 1e12
            for other in range(len(line)):
                line[other] += weight * min((others[other] - value) ** 2, most)
    return result


@kernel
def _weighted_gaps(columns: Floats, weights: Floats, unordered: Bools) -> Floats:
    """For each gene, the sum over pairs of their weight times their squared gap."""
    totals = np.zeros(len(unordered))
    for gene in range(len(unordered)):
        values, sums, most = columns[gene], np.zeros(len(weights)), 1.0 if unordered[gene] else 1e12
        for row in range(len(values)):
            value, line = values[row], weights[row]
            for other in range(row):
                sums[other] += line[other] * min((values[other] - value) ** 2, most)
        for other in range(len(sums)):
            totals[gene] += 2 * sums[other]
    return totals
