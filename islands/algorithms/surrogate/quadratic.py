"""The model of lq-CMA-ES (Hansen, "A Global Surrogate Assisted CMA-ES", 2019): linear, separable or fully quadratic."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import isqrt

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.population import Population
from islands.core.serialization import stored
from islands.kernels.decorators import kernel

# The paper's.
_POINTS_A_TERM = 1.1
_KEPT_SHARE = 0.75  # the best of the points, to which the model is fitted
_BEST_WEIGHT = 20  # the worst point's is 1

# Chosen so that a whole run's fits take seconds.
_MOST_TERMS, _WORK = 350, 500_000_000
_CHEAP_FROM = 100_000  # nobody gives a costly evaluator so many evaluations
_LONGEST_STEP = 100  # deviations for each gene, along a direction without curvature


def affordable_terms(width: int, horizon: int) -> int:
    """The most terms for a model; 0 if no useful model is cheap enough."""
    terms = min(_MOST_TERMS, isqrt(_WORK // horizon))
    return terms if horizon < _CHEAP_FROM and terms > 2 * width else 0


@stored("quadratic")
@dataclass(slots=True)
class QuadraticModel:
    most_terms: int
    points: Floats  # the latest that were scored, oldest first
    values: Floats
    coefficients: Floats | None = None  # of the last fit, in its coordinates

    def remember(self, scored: Population, least_room: int) -> None:
        values = scored.objectives[:, 0]
        rows = (-values).argsort(kind="stable")  # so that the worst are forgotten first
        rows = rows[np.abs(values[rows]) < 1e100]
        room = max(least_room, 2 * _terms(self.points.shape[1], self.most_terms))
        self.points = np.concatenate([self.points, scored.genes[rows]])[-room:]
        self.values = np.concatenate([self.values, values[rows]])[-room:]

    def fit(self, whiten: Callable[[Floats], Floats], candidates: Floats, latest: int) -> tuple[Floats | None, float]:
        """Fits the richest model that the data allow. Returns its forecast for the candidates, up to a constant, and
        its rank correlation with so many of the latest values."""
        count, width = self.points.shape
        self.coefficients = None
        if count < width + 2:
            return None, 0.0
        terms = _terms(width, min(count / _POINTS_A_TERM, self.most_terms))
        rows = self.values.argsort(kind="stable")[: max(int(_POINTS_A_TERM * terms) + 1, int(_KEPT_SHARE * count))]
        weights = _BEST_WEIGHT - (_BEST_WEIGHT - 1) / len(rows) * np.arange(len(rows))
        features = np.empty((count + len(candidates), terms))
        with np.errstate(all="ignore"):
            _expand(whiten(np.concatenate([self.points, candidates])), features)
            design = features[rows] * weights[:, None]
            gram = design.T @ design
            gram.flat[:: terms + 1] = gram.diagonal() * (1 + 1e-12) + 1e-30  # fixed genes leave columns empty
            try:
                coefficients = np.linalg.solve(gram, (self.values[rows] - self.values[rows[0]]) * weights @ design)
            except np.linalg.LinAlgError:
                return None, 0.0
            fitted = features @ coefficients
        if not np.isfinite(fitted).all():
            return None, 0.0
        self.coefficients, first = coefficients, max(0, count - latest)
        return fitted[count:], _rank_correlation(fitted[first:count], self.values[first:]) if latest > 1 else 0.0

    def minimum(self) -> Floats:
        """In the last fit's coordinates; far downhill along directions in which the model has none."""
        assert self.coefficients is not None
        width = self.points.shape[1]
        slope, squares, products = np.split(self.coefficients[1:], [width, 2 * width])
        hessian = np.diag(squares) if len(squares) else np.zeros((width, width))
        if len(products):
            hessian[_pairs(width)] = products
        curvatures, axes = np.linalg.eigh(hessian + hessian.T)
        least = float(np.abs(slope).max()) / (_LONGEST_STEP * width) + 1e-300
        return axes @ (-(slope @ axes) / np.maximum(np.abs(curvatures), least))


def _terms(width: int, most: float) -> int:
    """Of the linear, the separable and the full quadratic model, the size of the largest that is allowed."""
    sizes = [width + 1, 2 * width + 1, (width + 1) * (width + 2) // 2]
    return max([size for size in sizes if size <= most], default=width + 1)


@lru_cache(maxsize=4)
def _pairs(width: int) -> tuple[Ints, ...]:
    return np.tril_indices(width, -1)


@kernel
def _expand(z: Floats, features: Floats) -> None:
    width, terms = z.shape[1], features.shape[1]
    for row in range(len(z)):
        features[row, 0] = 1.0
        column = 2 * width + 1
        for gene in range(width):
            features[row, 1 + gene] = z[row, gene]
            if terms > width + 1:
                features[row, 1 + width + gene] = z[row, gene] ** 2
            if terms > 2 * width + 1:
                for other in range(gene):
                    features[row, column] = z[row, gene] * z[row, other]
                    column += 1


@kernel
def _rank_correlation(first: Floats, second: Floats) -> float:
    """Kendall's tau, with ties counting for nothing."""
    total = 0.0
    for one in range(len(first)):
        for other in range(one):
            total += np.sign(first[one] - first[other]) * np.sign(second[one] - second[other])
    return total / (len(first) * (len(first) - 1) / 2)
