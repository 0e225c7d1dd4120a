"""One run of active CMA-ES on a box (Hansen, "The CMA Evolution Strategy: A Tutorial", 2016)."""

from dataclasses import dataclass, field
from math import exp, inf, log, sqrt
from statistics import NormalDist

import numpy as np

from islands.algorithms.numeric import gaussian
from islands.algorithms.numeric.box import Box
from islands.algorithms.record import leader, standing
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Scored
from islands.core.serialization import stored

FULL_WIDTH = 100  # with more genes than this, the covariance is diagonal by default
SMALLEST = 4  # population

# When a run ends; tuned on BBOB. A patience is generations, and generations for each gene over the population.
_PATIENCE, _FLAT_PATIENCE, _FLAT_INTEGER_PATIENCE = (30, 40), (3, 0), (5, 20)
_TIE = 1e-13  # relative
_LEVEL_RATE, _SPREAD_DECAY = 0.2, 0.7
_LOWER_LEVEL, _LOWER_SPREAD = 0.1, 0.5  # the falls, in spreads, that count as progress
_REACH = 10  # spreads that a run may still gain

# Bounds and constraints; tuned on benchmarks.constrained and on optima that lie on bounds.
_STRANDED_AFTER, _STRANDED_COST = 10, 0.1  # generations for each root of the genes; and the cost of straying then
_BREAKING_SHARE, _PENALTY_RATE, _PENALTY_RANGE = 0.45, 0.5, (0.3, 1e3)

_TREND_RATE, _TREND_DAMPING = 0.3, 0.7  # two-point adaptation (Hansen, 2008), with pycma's numbers


def usual_size(width: int) -> int:
    return 4 + int(3 * log(width))


@stored("cma-progress")
@dataclass(slots=True)
class Progress:
    """Judges from each generation's scores whether a run is worth going on with."""

    patience: int  # generations without any sign of progress
    flat_patience: int  # generations in which the better half ties
    incumbent: float = inf  # a feasible value found elsewhere: the run gives up once it cannot reach it
    depth: float = 0.0  # it also gives up on shrinking to this share of its widest spread without beating the incumbent
    violation: float = inf
    value: float = inf
    level: float = inf  # the median value, smoothed
    lowest_level: float = inf
    spread: float = 0.0  # from the best to the median, as a slowly fading maximum
    least_spread: float = inf
    widest_spread: float = 0.0
    stale: int = 0
    flat: int = 0

    def is_over(self, violation: float, value: float, median_violation: float, median: float) -> bool:
        self.stale += 1
        if (violation, value) < (self.violation, self.value):
            self.violation, self.value, self.stale = violation, value, 0
        spread = abs(median - value)
        tied = spread <= _TIE * abs(value) and median_violation - violation <= _TIE * violation
        self.flat = self.flat + 1 if tied or value == inf else 0
        if spread < inf:
            self.level = median if self.level == inf else self.level + _LEVEL_RATE * (median - self.level)
            self.spread = max(spread, _SPREAD_DECAY * self.spread)
            self.widest_spread = max(self.widest_spread, spread)
            if self.level < self.lowest_level - _LOWER_LEVEL * self.spread:
                self.lowest_level, self.stale = self.level, 0
            if self.spread < _LOWER_SPREAD * self.least_spread:
                self.least_spread, self.stale = self.spread, 0
        behind = self.value - self.incumbent if self.violation == 0 else -inf
        hopeless = 0 < _REACH * self.spread < behind or (behind >= 0 and self.spread < self.depth * self.widest_spread)
        return hopeless or self.stale > self.patience or self.flat > self.flat_patience


@stored("cma")
@dataclass(slots=True)
class Cma:
    """Candidates outside the box are scored at the nearest point inside, and lose rank by their distance from it."""

    size: int  # the usual population
    vectors: Floats  # whose rows `gaussian` names
    sigma: float  # as a share of each range
    margin: float  # the least deviation of an integer
    covariance: Floats
    root: Floats
    z: Floats
    y: Floats
    outside: Floats
    progress: Progress
    strayed: bool = False
    stranded: int = 0  # generations on end with the mean outside the box
    hint: Floats | None = None  # a point to try in the next generation
    penalties: Floats = field(default_factory=lambda: np.empty(0))  # one for each constraint
    trend: float = 0.0  # how much better a longer last step would have been than a shorter one, smoothed
    age: int = 0
    lifetime: int = 2**62  # generations
    done: bool = False

    @staticmethod
    def begin(box: Box, mean: Floats, sigma: float, size: int, diagonal: bool | None = None) -> "Cma":
        width, size = box.width, max(size, SMALLEST)
        diagonal = width > FULL_WIDTH if diagonal is None else diagonal
        identity = np.ones((1, width)) if diagonal else np.eye(width)
        # At the margin, fewer than half of the candidates differ from the mean in any integer.
        margin = 0.5 / NormalDist().inv_cdf(1 - 0.25 / (int(box.integer.sum()) + 2))
        flat = _FLAT_INTEGER_PATIENCE if box.has_integers else _FLAT_PATIENCE
        patience, flat_patience = (least + more * width // size for least, more in (_PATIENCE, flat))
        cma = Cma(
            size=size,
            vectors=np.vstack([mean, np.zeros((gaussian.LAST_STEP, width))]),
            sigma=float(sigma),
            margin=margin,
            covariance=identity,
            root=identity.copy(),
            z=np.zeros((size, width)),
            y=np.zeros((size, width)),
            outside=np.zeros(size),
            progress=Progress(patience, flat_patience),
        )
        gaussian.rescale(cma.vectors, cma.covariance, cma.sigma, box.table, margin)
        return cma

    @property
    def mean(self) -> Floats:
        return self.vectors[gaussian.MEAN]

    @property
    def scale(self) -> Floats:
        return self.vectors[gaussian.SCALE]

    def ask(self, box: Box, rng: Rng, count: int = 0) -> Floats:
        """A generation of valid genes: `count` of them, if that is more than usual."""
        if (count := max(count, self.size)) != len(self.z):
            self.z, self.outside = np.empty((count, box.width)), np.empty(count)
        gaussian.fill_normal(self.z.reshape(-1), gaussian.QUANTILES, rng)
        if self.hint is not None:
            self._inject(self.hint)
            self.hint = None
        if self._probes_last_step():
            direction = self.whiten(self.mean + self.scale * self.vectors[gaussian.LAST_STEP])
            self.z[-1] = direction * (sqrt(box.width) / (np.linalg.norm(direction) or 1.0))
            self.z[-2] = -self.z[-1]
        self.y = self.colour(self.z)
        genes = np.empty(self.y.shape)
        self.strayed = gaussian.place(self.vectors, self.y, box.table, genes, self.outside)
        return genes

    def tell(self, box: Box, scored: Scored, rows: Ints | None = None) -> None:
        """Takes the scores of the generation, or of these rows of it."""
        middle = self.update(box, self.merits(scored), rows)
        best = leader(scored.objectives, scored.violation)
        self.done |= self.progress.is_over(*standing(scored, best), *standing(scored, middle))

    def merits(self, scored: Scored) -> Floats:
        return self._penalised(scored) if scored.excess.shape[1] else scored.objectives[:, 0]

    def update(self, box: Box, merits: Floats, rows: Ints | None = None) -> int:
        """Learns from any figures that order the generation or these rows, the least first. Returns the median's."""
        probed = self._probes_last_step()
        if rows is not None:
            probed = probed and rows[-2:].tolist() == [len(self.z) - 2, len(self.z) - 1]
            self.z, self.y, self.outside = self.z[rows], self.y[rows], self.outside[rows]
        order = merits.argsort(kind="stable")
        middle = order.item(len(order) // 2)
        if self.strayed:
            ranks = merits[order].searchsorted(merits)
            order = (ranks + self.outside * (self._cost_of_straying(box) * len(order))).argsort(kind="stable")
        self.age += 1
        constants = gaussian.constants(box.width, len(order), len(self.root) < box.width)
        factor = gaussian.adapt(self.vectors, self.covariance, order, self.z, self.y, constants, self.age)
        if probed:
            shorter, longer = order.argsort()[-2:].tolist()
            self.trend += _TREND_RATE * ((shorter - longer) / (len(order) - 1) - self.trend)
            factor = exp(self.trend / (_TREND_DAMPING + 2 * log(box.width)))
        self.sigma *= factor
        self.covariance += np.einsum("ij,ij->j", self.z, self.y) if len(self.root) == 1 else self.z.T @ self.y
        if not gaussian.factorise(self.covariance, self.root):
            self.done = True
            return middle
        widest = gaussian.rescale(self.vectors, self.covariance, self.sigma, box.table, self.margin)
        if widest > 2 * gaussian.WIDEST:
            self.sigma *= 2 * gaussian.WIDEST / widest
        self.done |= widest < 1e-16 or self.age >= self.lifetime
        return middle

    def whiten(self, points: Floats) -> Floats:
        """Points in the coordinates in which the distribution is standard normal."""
        steps = (points - self.mean) / np.where(self.scale > 0, self.scale, 1)
        return steps / self.root[0] if len(self.root) == 1 else steps @ np.linalg.inv(self.root)

    def colour(self, z: Floats) -> Floats:
        """The step `y` that belongs to a standard normal `z`."""
        return z * self.root[0] if len(self.root) == 1 else z @ self.root

    def _cost_of_straying(self, box: Box) -> float:
        """High, so as not to stick to a bound on the way; low once the mean insists that the optimum lies on one."""
        self.stranded = self.stranded + 1 if ((self.mean < box.low) | (self.mean > box.high)).any() else 0
        return (1.0 if self.stranded < _STRANDED_AFTER * sqrt(box.width) else _STRANDED_COST) / box.width

    def _probes_last_step(self) -> bool:
        """With many genes the path of sigma adapts too slowly, so two rows test the last step's length instead."""
        return self.vectors.shape[1] > FULL_WIDTH and self.age > 0

    def _inject(self, point: Floats) -> None:
        """Replaces the first sample with a step towards the point, no longer than chance might have made it
        (Hansen, "Injecting External Solutions Into CMA-ES", 2011)."""
        with np.errstate(all="ignore"):
            z = self.whiten(point)
            length, width = np.sqrt(z @ z), len(z)
        if 0 < length < inf:
            self.z[0] = z * min(1, (np.sqrt(width) + 2 * width / (width + 2)) / length)

    def _penalised(self, scored: Scored) -> Floats:
        """The objective plus each excess, all in units of their spread in this generation.

        A constraint's penalty grows while most candidates break it and fades while most meet it. The distribution
        so straddles the boundary as it shrinks, which ranking the feasible first would not let it do.
        """
        merits = np.full(len(scored), inf)
        valid = scored.violation < inf
        if len(self.penalties) != scored.excess.shape[1]:
            self.penalties = np.ones(scored.excess.shape[1])
        if valid.any():
            table = np.hstack([scored.objectives, scored.excess])[valid].clip(-1e100, 1e100)
            centred = table - table.sum(axis=0) / len(table)
            spreads = np.abs(centred).sum(axis=0) / len(table) + 1e-100
            excess = np.maximum(table[:, 1:], 0) / spreads[1:]
            merits[valid] = centred[:, 0] / spreads[0] + excess @ self.penalties
            broken = (excess > 0).sum(axis=0) / len(table)
            self.penalties = (self.penalties * np.exp(_PENALTY_RATE * (broken - _BREAKING_SHARE))).clip(*_PENALTY_RANGE)
        return merits
