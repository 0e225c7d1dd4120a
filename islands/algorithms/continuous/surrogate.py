"""CMA-ES that ranks by a quadratic model whenever the model proves right, after Hansen's lq-CMA-ES (2019)."""

from dataclasses import dataclass, field
from functools import lru_cache
from math import inf, isqrt

import numpy as np

from islands.algorithms.continuous.cma import Cma
from islands.algorithms.continuous.searcher import Box, Searcher
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.kernels.decorators import kernel

TRUSTED = 0.85  # rank correlation between the model and the latest values
_CHEAP_FROM = 100_000  # nobody gives a costly evaluator so many evaluations


def affordable_terms(width: int, horizon: int) -> int:
    """The most terms for a model, such that a whole run's fits take seconds; 0 if no useful model is that cheap."""
    terms = min(350, isqrt(500_000_000 // horizon))
    return terms if horizon < _CHEAP_FROM and terms > 2 * width else 0


@stored("modelled-cma")
@dataclass(slots=True)
class ModelledCma(Searcher):
    """Scores a generation in growing instalments, the most promising first, and stops once the model is trusted."""

    cma: Cma
    most_terms: int
    grain: int  # instalments are multiples of this
    points: Floats  # the latest that were scored, oldest first
    values: Floats
    brood: Floats  # the generation in hand
    truth: Floats  # its values; NaN where not yet scored
    asked: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    forecast: Floats | None = None
    coefficients: Floats | None = None
    done: bool = False

    @staticmethod
    def begin(cma: Cma, most_terms: int, grain: int) -> "ModelledCma":
        nothing = np.empty((0, len(cma.mean)))
        return ModelledCma(cma, most_terms, grain, nothing, np.empty(0), nothing.copy(), np.empty(0))

    def ask(self, box: Box, rng: Rng) -> Floats:
        if not len(self.brood):
            self.brood = self.cma.ask(box, rng)
            self.truth = np.full(len(self.brood), np.nan)
            self._fit()
        waiting = np.flatnonzero(np.isnan(self.truth))
        if self.forecast is not None:
            count = max(1 + len(self.brood) // 16, (len(self.brood) - len(waiting) + 1) // 2)
            waiting = waiting[self.forecast[waiting].argsort(kind="stable")][: -(-count // self.grain) * self.grain]
        self.asked = waiting
        return self.brood[waiting]

    def tell(self, box: Box, scored: Scored, rng: Rng) -> None:
        self.truth[self.asked] = scored.objectives[:, 0]
        self._remember(scored)
        agreement = self._fit()
        known = ~np.isnan(self.truth)
        if known.all():
            merits = self.truth
        elif self.forecast is not None and agreement >= TRUSTED and self.truth[known].max() < inf:
            merits = self.forecast - self.forecast[known].min() + self.truth[known].min()
        else:
            return
        self.cma.hint = self._lowest_point(box)
        middle = self.cma.update(box, merits)
        over = self.cma.progress.is_over(0.0, float(self.truth[known].min()), 0.0, merits.item(middle))
        self.done = self.cma.done or over
        self.brood = self.brood[:0]

    def adopt(self, box: Box, best: Population) -> None:
        self.cma.adopt(box, best)

    def _remember(self, scored: Population) -> None:
        values = scored.objectives[:, 0]
        rows = (-values).argsort(kind="stable")  # so that the worst are forgotten first
        rows = rows[np.abs(values[rows]) < 1e100]
        room = max(self.cma.size, 2 * _terms(self.points.shape[1], self.most_terms))
        self.points = np.concatenate([self.points, scored.genes[rows]])[-room:]
        self.values = np.concatenate([self.values, values[rows]])[-room:]

    def _fit(self) -> float:
        """Fits the richest model that the data allow, forecasts the brood, and says how well it ranks new data."""
        count, width = self.points.shape
        self.forecast = self.coefficients = None
        if count < width + 2:
            return 0.0
        terms = _terms(width, min(count / 1.1, self.most_terms))
        rows = self.values.argsort(kind="stable")[: max(int(1.1 * terms) + 1, 3 * count // 4)]
        weights = 20 - 19 / len(rows) * np.arange(len(rows))
        features = np.empty((count + len(self.brood), terms))
        with np.errstate(all="ignore"):
            _expand(self.cma.whiten(np.concatenate([self.points, self.brood])), features)
            design = features[rows] * weights[:, None]
            gram = design.T @ design
            gram.flat[:: terms + 1] = gram.diagonal() * (1 + 1e-12) + 1e-30  # fixed genes leave columns empty
            try:
                coefficients = np.linalg.solve(gram, (self.values[rows] - self.values[rows[0]]) * weights @ design)
            except np.linalg.LinAlgError:
                return 0.0
            fitted = features @ coefficients
        if not np.isfinite(fitted).all():
            return 0.0
        self.forecast, self.coefficients = fitted[count:], coefficients
        scored = int((~np.isnan(self.truth)).sum())
        recent = min(count, max(15, min(int(1.2 * scored), 3 * len(self.brood) // 4, 200)))
        return _rank_correlation(fitted[count - recent : count], self.values[count - recent :])

    def _lowest_point(self, box: Box) -> Floats | None:
        """The model's minimum, or a point far downhill along directions in which it has none."""
        width = box.width
        if self.coefficients is None or self.cma.hint is not None:
            return self.cma.hint
        slope, squares, products = np.split(self.coefficients[1:], [width, 2 * width])
        hessian = np.diag(squares) if len(squares) else np.zeros((width, width))
        if len(products):
            hessian[_pairs(width)] = products
        curvatures, axes = np.linalg.eigh(hessian + hessian.T)
        least = 1e-2 * float(np.abs(slope).max()) / width + 1e-300
        z = axes @ (-(slope @ axes) / np.maximum(np.abs(curvatures), least))
        return (self.cma.mean + self.cma.scale * self.cma.colour(z)).clip(box.low, box.high)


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
