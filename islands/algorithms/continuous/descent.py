"""Quasi-Newton descent on finite differences: BFGS within bounds, and SQP when there are constraints."""

from dataclasses import dataclass, field
from math import inf, sqrt

import numpy as np

from islands.algorithms.continuous.line import Line
from islands.algorithms.continuous.searcher import Box, Searcher
from islands.algorithms.continuous.steps import bounded_step, constrained_step
from islands.core.arrays import Floats, Rng
from islands.core.population import Scored
from islands.core.serialization import stored

WIDEST = 1_000  # real genes
WIDEST_CONSTRAINED = 200
_FIRST_STEP = 0.1  # as a share of the ranges


def _nothing() -> Floats:
    return np.empty(0)


@stored("descent")
@dataclass(slots=True)
class Descent(Searcher):
    """Moves the real genes and holds the whole ones. Lengths are shares of each range, and a row of `outputs` is the
    objective followed by each constraint's excess."""

    point: Floats
    grain: int  # trials that a line search makes at once
    rival: float = inf  # a feasible value found elsewhere: the run gives up once it cannot reach it
    outputs: Floats = field(default_factory=_nothing)  # at `point`
    slopes: Floats = field(default_factory=_nothing)  # (outputs, real genes)
    hessian: Floats = field(default_factory=_nothing)
    multipliers: Floats = field(default_factory=_nothing)
    penalties: Floats = field(default_factory=_nothing)
    margins: Floats = field(default_factory=_nothing)  # steps aim this far inside, as `<=` must hold exactly
    step: Floats = field(default_factory=_nothing)  # the direction of the line search; after it, the step taken
    direction: Floats = field(default_factory=_nothing)  # the same direction, over all genes and in their units
    offsets: Floats = field(default_factory=_nothing)  # of the differences in hand
    line: Line | None = None
    found: Floats = field(default_factory=_nothing)  # the outputs at the line's best trial
    gains: list[float] = field(default_factory=list)
    iterations: int = 0
    setbacks: int = 0
    done: bool = False

    def ask(self, box: Box, rng: Rng) -> Floats:
        if self.line is not None:
            return self._along(box, np.array(self.line.trials))
        reals = box.reals
        here, span = self.point[reals], box.span[reals]
        reach = np.maximum(self._difference_lengths() * span, 1e-13 * np.abs(here))
        ahead = np.where(here + reach <= box.high[reals], reach, -reach)
        moved = here + ahead
        if self.setbacks:  # a second difference cancels the curvature: on the other side, or further on by a bound
            behind = here - ahead
            inside = (behind >= box.low[reals]) & (behind <= box.high[reals])
            moved = np.array([moved, np.where(inside, behind, here + 2 * ahead)])
        moved = np.minimum(np.maximum(moved, box.low[reals]), box.high[reals]).reshape(-1, len(reals))
        self.offsets = (moved - here) / span
        rows = self.point[None].repeat(moved.size + (not len(self.outputs)), axis=0)
        rows[np.arange(moved.size).reshape(moved.shape), reals] = moved
        return rows

    def tell(self, box: Box, scored: Scored, rng: Rng) -> None:
        outputs = np.concatenate([scored.objectives, scored.excess], axis=1)
        with np.errstate(all="ignore"):
            if self.line is not None:
                self._search(box, self.line, outputs)
                return
            if not len(self.outputs):
                self.outputs, outputs = outputs[-1].copy(), outputs[:-1]
            slopes = self._differentiate(outputs)
            self.done = not np.abs(slopes).max() < 1e140
            if not self.done:
                self._learn_curvature(slopes)
                self._aim(box)

    def _difference_lengths(self) -> Floats | float:
        """Where the errors of rounding and of curvature balance."""
        if len(self.outputs) != 1:
            return 1e-8
        balance = 2 * np.sqrt(2e-16 * abs(self.outputs[0]) / np.abs(self.hessian.diagonal()))
        return np.minimum(np.maximum(balance, 1e-11), 1e-8)

    def _differentiate(self, outputs: Floats) -> Floats:
        quotients = (outputs - self.outputs).reshape(*self.offsets.shape, -1) / self.offsets[:, :, None]
        if len(quotients) == 2:
            first, second = self.offsets[:, :, None]
            return np.ascontiguousarray(((quotients[0] * second - quotients[1] * first) / (second - first)).T)
        if len(self.outputs) == 1 and self.iterations > 1:
            quotients[0, :, 0] -= 0.5 * self.offsets[0] * self.hessian.diagonal()
        return np.ascontiguousarray(quotients[0].T)

    def _learn_curvature(self, slopes: Floats) -> None:
        """The BFGS update for the Lagrangian, damped as Powell proposed so that it stays positive definite."""
        previous, self.slopes = self.slopes, slopes
        if not len(self.hessian):
            self._forget_curvature()
        elif len(self.step):
            change = slopes - previous
            step, change = self.step, change[0] + self.multipliers @ change[1:]
            observed = step @ change
            if self.iterations == 1 and observed > 0:
                # The first step sees the steepest curvature. BFGS mends a model that is too flat much sooner than one
                # that is too steep, but with constraints the line search cannot stretch or afford to shrink a step.
                flatten = 1.0 if len(self.multipliers) else 1e-4
                self.hessian = np.eye(len(step)) * (flatten * observed / (step @ step))
            pushed = self.hessian @ step
            expected = step @ pushed
            floor = 0.2 * expected
            if observed < floor:
                blend = (expected - floor) / (expected - observed)
                change, observed = blend * change + (1 - blend) * pushed, floor
            self.hessian += change[:, None] * (change / observed) - pushed[:, None] * (pushed / expected)

    def _forget_curvature(self) -> None:
        width = self.slopes.shape[1]
        steepness = float(np.linalg.norm(self.slopes[0])) or 1.0
        self.hessian = np.eye(width) * (steepness / _FIRST_STEP / sqrt(width))
        self.multipliers = np.zeros(len(self.slopes) - 1)
        self.penalties = self.multipliers.copy()

    def _aim(self, box: Box) -> None:
        reals = box.reals
        here, span = self.point[reals], box.span[reals]
        least, most = (box.low[reals] - here) / span, (box.high[reals] - here) / span
        gradient, jacobian = self.slopes[0], self.slopes[1:]
        try:
            if len(jacobian):
                self.margins = 1e-13 * 100.0**self.setbacks * np.abs(jacobian).sum(axis=1)
                self._narrow_margins_of_equalities()
                excess = self.outputs[1:] + self.margins
                self.step, self.multipliers = constrained_step(self.hessian, gradient, least, most, excess, jacobian)
                self.penalties = np.maximum(2 * self.multipliers, (self.penalties + 2 * self.multipliers) / 2)
                mended = np.maximum(excess, 0) - np.maximum(excess + jacobian @ self.step, 0)
                slope = float(gradient @ self.step - self.penalties @ mended)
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
        longest = 1.0 if len(jacobian) else 2 / length
        merit = self._merits(self.outputs[None]).item()
        self.line = Line.begin(merit, slope, min(1.0, longest / 4) if not len(jacobian) else 1.0, longest, self.grain)

    def _narrow_margins_of_equalities(self) -> None:
        """An equality is two opposed constraints, and both margins must fit in the gap between them."""
        opposed = np.abs(self.slopes[1:-1] + self.slopes[2:]).sum(axis=1) < 1e-4 * np.abs(self.slopes[2:]).sum(axis=1)
        for first in np.flatnonzero(opposed):
            gap = -self.outputs[1 + first] - self.outputs[2 + first]
            self.margins[first : first + 2] = min(max(self.margins[first], 1e-3 * gap), gap / 3)

    def _merits(self, outputs: Floats) -> Floats:
        if not len(self.penalties):
            return outputs[:, 0]
        merits = outputs[:, 0] + np.maximum(outputs[:, 1:] + self.margins, 0) @ self.penalties
        return np.where(np.isnan(merits), inf, merits)

    def _along(self, box: Box, distances: Floats) -> Floats:
        return np.minimum(np.maximum(self.point + distances[:, None] * self.direction, box.low), box.high)

    def _search(self, box: Box, line: Line, outputs: Floats) -> None:
        winner = line.take(self._merits(outputs).tolist())
        if winner is not None:
            self.found = outputs[winner].copy()
        if line.trials:
            return
        self.line = None
        if not line.best:
            self._set_back()
            return
        point = self._along(box, np.array([line.best]))[0]
        self.step = (point - self.point)[box.reals] / box.span[box.reals]
        self.point, self.outputs = point, self.found.copy()
        self.iterations += 1
        self.gains = [*self.gains[-3:], line.gain]
        self._judge_progress(len(self.step))

    def _judge_progress(self, width: int) -> None:
        value = self.outputs.item(0)
        feasible = len(self.outputs) == 1 or self.outputs[1:].max() <= 0
        hopeless = len(self.gains) > 3 and feasible and 30 * sum(self.gains[-3:]) < value - self.rival
        self.done = bool(hopeless or self.iterations > 12 * width + 50)
        if sum(self.gains[-2:]) <= 1e-14 * abs(value):
            self._set_back()

    def _set_back(self) -> None:
        """The first failure brings central differences. Later ones, while a constraint is broken, a fresh model."""
        self.setbacks += 1
        self.step = _nothing()
        broken = bool((self.outputs[1:] > 0).any())
        self.done |= self.setbacks > (3 if broken else 1)
        if self.setbacks > 1:
            self._forget_curvature()
