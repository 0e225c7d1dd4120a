"""One run of BFGS within bounds, or of SQP under constraints, on finite differences (Nocedal and Wright, "Numerical
Optimization", chapters 6 and 18).

With workers to spare, gradients are taken at trial steps before those are known to be good, so that an iteration takes
one round (Byrd, Schnabel and Shultz, "Parallel Quasi-Newton Methods for Unconstrained Optimization", 1988). With
imprecise scores, differences are sized to the noise, which is measured again when a run stalls (Berahas, Byrd and
Nocedal, "Derivative-Free Optimization of Noisy Functions via Quasi-Newton Methods", 2019).
"""

from dataclasses import dataclass, field
from math import inf, sqrt

import numpy as np

from islands.algorithms.numeric.box import Box
from islands.algorithms.numeric.line_search import LineSearch
from islands.algorithms.numeric.noise import estimate_noise, noise_points
from islands.algorithms.numeric.quadratic_step import bounded_step, constrained_step
from islands.algorithms.record import Noise
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Scored
from islands.core.serialization import stored

WIDEST = 1_000  # real genes
WIDEST_CONSTRAINED = 200
_DAMPING = 0.2  # Powell's

# Tuned on BBOB and benchmarks.constrained. Lengths are shares of the ranges.
_FIRST_STEP = 0.1
_SHORTEST_DIFFERENCE, _EXACT_DIFFERENCE = 1e-11, 1e-8
_REMEMBERED_STEPS = 60
_FLATTER = 1.5  # the fall in curvature that has the model built again
_MARGIN, _MARGIN_GROWTH = 1e-13, 100.0  # the latter at each setback
_REACH = 30  # times the last three gains, that a run may still gain
_ITERATIONS = 50, 12  # at most; and more for each gene

# Tuned on benchmarks.rounds.
_FEWEST_TRIALS, _MOST_TRIALS = 3, 12  # beside a gradient
_GOOD_ENOUGH = 0.1  # of the best trial's gain, for a trial whose gradient is known
_WIDENING, _CENTRAL_WIDENING, _LONGEST_DIFFERENCE = 2, 10, 0.03  # under noise
_LEAST_GAINS = 30, 1  # times the noise, in two iterations: with forward differences, and with central ones
_CHECKED_AFTER = 100  # the assumed fall in the noise after which it is measured again
_MISJUDGED = 5  # the ratio between two estimates of noise from which a run goes on with the new one


def _nothing() -> Floats:
    return np.empty(0)


@stored("quasi-newton")
@dataclass(slots=True)
class QuasiNewton:
    """Moves the real genes and holds the integers. Lengths are shares of each range, and a row of `scores` is the
    objective followed by each constraint's excess."""

    point: Floats
    least_trials: int = 1  # that a line search makes at once
    incumbent: float = inf  # a feasible value found elsewhere: the run gives up once it cannot reach it
    noise: Noise | None = None  # None for exact scores
    measuring: bool = False  # whether the next batch measures the noise
    noise_shrinks: bool | None = None  # with the objective, as rounding to so many digits does; assumed until checked
    workers: int = 1
    scores: Floats = field(default_factory=_nothing)  # at `point`
    slopes: Floats = field(default_factory=_nothing)  # (scores, real genes)
    hessian: Floats = field(default_factory=_nothing)
    pairs: list[list[Floats]] = field(default_factory=list)  # the first steps, each with its change in gradient
    least_curvature: float = inf
    multipliers: Floats = field(default_factory=_nothing)
    penalties: Floats = field(default_factory=_nothing)
    margins: Floats = field(default_factory=_nothing)  # steps aim this far inside, as `<=` must hold exactly
    equalities: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    step: Floats = field(default_factory=_nothing)  # the direction of the line search; after it, the step taken
    direction: Floats = field(default_factory=_nothing)  # the same direction, over all genes and in their units
    offsets: list[Floats] = field(default_factory=list)  # of the differences in hand, for each gradient
    line: LineSearch | None = None
    found: Floats = field(default_factory=_nothing)  # the scores at the line's best trial
    gains: list[float] = field(default_factory=list)
    iterations: int = 0
    setbacks: int = 0
    done: bool = False

    def ask(self, box: Box, rng: Rng, workers: int = 1) -> Floats:
        """The rows whose scores `tell` needs, all together."""
        self.workers, self.offsets = workers, []
        if self.line is not None and not self.measuring:
            trials = self._along(box, np.array(self.line.trials))
            gradients = [self._differences(box, trial) for trial in trials[: self._share_workers(box)[1]]]
            return np.concatenate([trials, *gradients]) if gradients else trials
        rows = noise_points(box, self.point, rng) if self.measuring else self._differences(box, self.point)
        return rows if len(self.scores) else np.concatenate([self.point[None], rows])

    def tell(self, box: Box, scored: Scored) -> None:
        scores = np.concatenate([scored.objectives, scored.excess], axis=1)
        if not len(self.scores):
            self.scores, scores, self.equalities = scores[0].copy(), scores[1:], scored.equalities
        with np.errstate(all="ignore"):
            if self.scores[0] == inf:
                self.done = True
            elif self.measuring:
                self._take_noise(estimate_noise(self.scores, scores))
            elif self.line is not None:
                self._search(box, self.line, scores)
            else:
                self._iterate(box, self._differentiate(self.offsets[0], self.scores, scores))

    def _share_workers(self, box: Box) -> tuple[int, int]:
        """How many step lengths to try at once, and at how many of them to take the gradient."""
        cost, workers = len(box.reals) * (2 if self.setbacks else 1), self.workers
        if 2 * workers < cost or workers <= _FEWEST_TRIALS:
            return max(self.least_trials, min(workers, _MOST_TRIALS)), 0
        trials = min(_FEWEST_TRIALS + -(cost + _FEWEST_TRIALS) % workers, _MOST_TRIALS)
        return trials, min(max((workers // 2 - trials) // cost, 1), trials)

    def _objective_noise(self) -> float:
        if self.noise is None:
            return 0.0
        return self.noise.at(inf if self.noise_shrinks is False else self.scores.item(0))

    def _take_noise(self, noise: Noise | None) -> None:
        """A run that has stalled goes on if it had misjudged the noise, and if not turns to central differences."""
        assumed, self.measuring = self._objective_noise(), False
        if noise is None:
            self.noise_shrinks = bool(self.noise_shrinks)
            return
        self.noise, level = None if noise.is_exact else noise, noise.levels[0]
        if self.iterations:
            self.noise_shrinks = self.noise_shrinks is not False and bool(level <= _MISJUDGED * assumed)
        if self.setbacks and len(self.hessian) and level > _MISJUDGED * assumed:
            self._forget_curvature()
        if self.setbacks and self.iterations and not assumed / _MISJUDGED <= level <= assumed * _MISJUDGED:
            self.setbacks, self.iterations = 0, self.iterations + 1

    def _differences(self, box: Box, point: Floats) -> Floats:
        reals = box.reals
        here, span = point[reals], box.span[reals]
        reach = np.maximum(self._difference_lengths() * span, 1e-13 * np.abs(here))
        ahead = np.where(here + reach <= box.high[reals], reach, -reach)
        moved = here + ahead
        if self.setbacks:  # a second difference cancels the curvature: on the other side, or further on by a bound
            behind = here - ahead
            inside = (behind >= box.low[reals]) & (behind <= box.high[reals])
            moved = np.array([moved, np.where(inside, behind, here + 2 * ahead)])
        moved = np.minimum(np.maximum(moved, box.low[reals]), box.high[reals]).reshape(-1, len(reals))
        self.offsets.append((moved - here) / span)
        rows = point[None].repeat(moved.size, axis=0)
        rows[np.arange(moved.size).reshape(moved.shape), reals] = moved
        return rows

    def _difference_lengths(self) -> Floats | float:
        """Where the errors of noise and of curvature balance."""
        lengths: Floats | float = max(_EXACT_DIFFERENCE, sqrt(self.noise.resolution) if self.noise else 0.0)
        if len(self.scores) == 1 and len(self.hessian):
            noise = max(2e-16 * abs(self.scores[0]), self._objective_noise())
            balance = 2 * np.sqrt(noise / np.abs(self.hessian.diagonal()))
            lengths = np.fmin(np.maximum(balance, _SHORTEST_DIFFERENCE), lengths)
        if self.noise:
            return np.minimum(lengths * (_CENTRAL_WIDENING if self.setbacks else _WIDENING), _LONGEST_DIFFERENCE)
        return lengths

    def _differentiate(self, offsets: Floats, base: Floats, scores: Floats) -> Floats:
        quotients = (scores - base).reshape(*offsets.shape, -1) / offsets[:, :, None]
        if len(quotients) == 2:
            first, second = offsets[:, :, None]
            return np.ascontiguousarray(((quotients[0] * second - quotients[1] * first) / (second - first)).T)
        if len(base) == 1 and self.iterations > 1:
            quotients[0, :, 0] -= 0.5 * offsets[0] * self.hessian.diagonal()
        return np.ascontiguousarray(quotients[0].T)

    def _iterate(self, box: Box, slopes: Floats) -> None:
        self.done = not np.abs(slopes).max() < 1e140
        if not self.done:
            self._learn_curvature(slopes)
            self._aim(box)

    def _learn_curvature(self, slopes: Floats) -> None:
        """Directions that no step has tried are given the least curvature that any has shown, since BFGS corrects a
        model that is too flat much sooner than one that is too steep (Gill and Leonard, "Reduced-Hessian Quasi-Newton
        Methods", 2001). Under constraints the line search cannot afford a flat model, and the first step decides."""
        previous, self.slopes = self.slopes, slopes
        if not len(self.hessian):
            self._forget_curvature()
        elif len(self.step):
            change = slopes - previous
            pairs = [[self.step, change[0] + self.multipliers @ change[1:]]]
            if len(self.pairs) < (1 if len(self.multipliers) else _REMEMBERED_STEPS):
                self.pairs += pairs
                curvature = float(self.step @ pairs[0][1] / (self.step @ self.step))
                if 0 < curvature < self.least_curvature / _FLATTER:
                    self.least_curvature, pairs = curvature, self.pairs
                    self.hessian = np.eye(len(self.step)) * curvature
            for step, change in pairs:
                _update(self.hessian, step, change)

    def _forget_curvature(self) -> None:
        width = self.slopes.shape[1]
        steepness = float(np.linalg.norm(self.slopes[0])) or 1.0
        self.hessian = np.eye(width) * (steepness / _FIRST_STEP / sqrt(width))
        self.multipliers = np.zeros(len(self.slopes) - 1)
        self.penalties, self.pairs, self.least_curvature = self.multipliers.copy(), [], inf

    def _aim(self, box: Box) -> None:
        reals = box.reals
        here, span = self.point[reals], box.span[reals]
        least, most = (box.low[reals] - here) / span, (box.high[reals] - here) / span
        gradient, jacobian = self.slopes[0], self.slopes[1:]
        try:
            if len(jacobian):
                self._set_margins(jacobian)
                excess = self.scores[1:] + self.margins
                self.step, self.multipliers = constrained_step(self.hessian, gradient, least, most, excess, jacobian)
                self.penalties = np.maximum(2 * self.multipliers, (self.penalties + 2 * self.multipliers) / 2)
                fixed = np.maximum(excess, 0) - np.maximum(excess + jacobian @ self.step, 0)
                slope = float(gradient @ self.step - self.penalties @ fixed)
            else:
                self.step = bounded_step(self.hessian, gradient, least, most)
                slope = float(gradient @ self.step)
        except np.linalg.LinAlgError:
            slope = inf
        length = float(np.abs(self.step).max(initial=0))
        if not (-inf < slope < 0 and 1e-17 < length < inf):
            self._set_back()
            return
        self.direction = np.zeros(box.width)
        self.direction[reals] = self.step * span
        first, longest = (1.0, 1.0) if len(jacobian) else (min(1.0, 0.5 / length), 2 / length)
        merit, trials = self._merits(self.scores[None]).item(), self._share_workers(box)[0]
        self.line = LineSearch.begin(merit, slope, first, longest, self._objective_noise(), trials)

    def _set_margins(self, jacobian: Floats) -> None:
        self.margins = _MARGIN * _MARGIN_GROWTH**self.setbacks * np.abs(jacobian).sum(axis=1)
        if self.noise:
            self.margins = np.maximum(self.margins, self.noise.levels[1:] * self.setbacks)
        for first in self.equalities[self.equalities < len(jacobian) - 1]:  # both margins must fit in its tolerance
            gap = -self.scores[1 + first] - self.scores[2 + first]
            self.margins[first : first + 2] = min(max(self.margins[first], 1e-3 * gap), gap / 3)

    def _merits(self, scores: Floats) -> Floats:
        if not len(self.penalties):
            return scores[:, 0]
        merits = scores[:, 0] + np.maximum(scores[:, 1:] + self.margins, 0) @ self.penalties
        return np.where(np.isnan(merits), inf, merits)

    def _along(self, box: Box, distances: Floats) -> Floats:
        return np.minimum(np.maximum(self.point + distances[:, None] * self.direction, box.low), box.high)

    def _search(self, box: Box, line: LineSearch, scores: Floats) -> None:
        trials = line.trials
        merits = self._merits(scores[: len(trials)]).tolist()
        winner = line.take(merits)
        if winner is not None:
            self.found = scores[winner].copy()
        if self.offsets and line.best:
            row = min(range(len(self.offsets)), key=merits.__getitem__)
            if (gain := line.merits[0] - merits[row]) >= _GOOD_ENOUGH * line.gain:
                differences = np.split(scores[len(trials) :], len(self.offsets))[row]
                if self._move(box, trials[row], scores[row], gain):
                    self._iterate(box, self._differentiate(self.offsets[row], self.scores, differences))
                return
        if line.trials:
            return
        if line.best:
            self._move(box, line.best, self.found, line.gain)
        else:
            self._set_back()

    def _move(self, box: Box, distance: float, scores: Floats, gain: float) -> bool:
        """Ends the line search there, and says whether the run goes on as it was."""
        point = self._along(box, np.array([distance]))[0]
        self.step = (point - self.point)[box.reals] / box.span[box.reals]
        self.point, self.scores, self.line = point, scores.copy(), None
        self.iterations += 1
        if self.noise and self.noise_shrinks is None:
            self.measuring = self._objective_noise() < self.noise.levels.item(0) / _CHECKED_AFTER
        self.gains = [*self.gains[-3:], gain]
        value, feasible = scores.item(0), len(scores) == 1 or scores[1:].max() <= 0
        hopeless = len(self.gains) > 3 and feasible and _REACH * sum(self.gains[-3:]) < value - self.incumbent
        self.done = bool(hopeless or self.iterations > _ITERATIONS[0] + _ITERATIONS[1] * len(self.step))
        if sum(self.gains[-2:]) <= max(1e-14 * abs(value), _LEAST_GAINS[self.setbacks > 0] * self._objective_noise()):
            self._set_back()
        return bool(len(self.step)) and not self.done

    def _set_back(self) -> None:
        """The first failure brings central differences. Later ones, while a constraint is broken, a fresh model."""
        self.setbacks += 1
        self.step, self.line = _nothing(), None
        self.measuring = self.noise is not None and self.setbacks == 1
        broken = bool((self.scores[1:] > 0).any())
        self.done |= self.setbacks > (3 if broken else 1)
        if self.setbacks > 1:
            self._forget_curvature()


def _update(hessian: Floats, step: Floats, change: Floats) -> None:
    """BFGS, for a change in the Lagrangian's gradient. Powell's damping keeps the model positive definite."""
    pushed = hessian @ step
    expected, observed = step @ pushed, step @ change
    if observed < (floor := _DAMPING * expected):
        blend = (expected - floor) / (expected - observed)
        change, observed = blend * change + (1 - blend) * pushed, floor
    hessian += change[:, None] * (change / observed) - pushed[:, None] * (pushed / expected)
