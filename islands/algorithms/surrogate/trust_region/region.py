"""The state of one trust region, and the rules that move it, resize it and end it."""

from dataclasses import dataclass, field
from math import inf

import numpy as np

from islands.algorithms.record import Record, standing
from islands.algorithms.surrogate.trust_region.geometry import Frame, lengths
from islands.algorithms.surrogate.trust_region.quadratics import Quadratics
from islands.algorithms.surrogate.trust_region.subproblem import Merit, scores
from islands.core.arrays import Floats, Ints
from islands.core.population import Scored, join_scored
from islands.core.serialization import stored
from islands.space import Space

_LARGEST_RADIUS, _SMALLEST_RADIUS = 1.0, 1e-12
# The rest were tuned on generated problems and on BBOB instances above 100.
_POOR, _GOOD = 0.1, 0.6  # shares of the promised gain
_GROW, _SHRINK, _SHRINK_UNPOISED, _MOST_SHRINK = 1.7, 0.6, 0.85, 0.4
_COLLAPSE, _MOST_COLLAPSES = 0.1, 3  # of the radius, and in a row, when a trusted model sees nothing to gain
_NOISE_SHRINK = 20.0  # if the radius falls by this while the model's error stays, the error is noise
_NOISE_SHARE = 0.02  # of the change over a radius, from which noise matters
_MISS_DECAY = 0.3  # for each result
_RESHAPING = 0.4  # of the way to the models' own shape, in as many results as there are axes
_WALL_SHRINK = 0.15  # over the axes, is all that a failure costs the radius while it teaches where a wall lies
_MOST_STRETCH = 1e4
_PATIENCE = 5  # results for each axis, over which progress is judged
_HOPE = 10  # times that progress, which must be enough to reach the best known


@stored("trust-region.step")
@dataclass(slots=True)
class Step:
    """What was expected of a candidate."""

    length: float  # in the units of the region's radius
    reach: float  # the longest that it might have been
    merit: Merit
    before: Floats  # the centre's scores
    after: Floats
    poised: bool  # whether the model's points were
    walled: bool  # whether a failure would teach where a failing region begins


@stored("trust-region.region")
@dataclass(slots=True)
class Region:
    start: Floats
    axes: Ints  # the genes that it moves
    radius: float  # as a share of their ranges
    shape: Floats  # turns a ball into the region's ellipsoid, of the same volume
    centre: Scored | None = None
    follows: bool = False  # whether it goes wherever the best known is
    merit: Merit | None = None  # from the first model on
    pending: dict[int, Step | None] = field(default_factory=dict)  # by id; None for a point that mends the geometry
    misses: Floats = field(default_factory=lambda: np.zeros(1))  # of recent steps' scores from what was expected
    news: int = 0  # results since the last model
    must_mend: bool = False
    collapses: int = 0
    error: float = inf  # of the model when it last changed much, and the radius then
    error_radius: float = 0.0
    trail: list[list[float]] = field(default_factory=list)  # the centre's standing after each of the latest results
    done: bool = False

    def frame(self, space: Space) -> Frame:
        centre = self.start if self.centre is None else self.centre.genes[0]
        return Frame(space, centre, self.axes, self.radius * self.shape)

    def learn(self, steps: list[Step | None], results: Scored) -> None:
        """Moves the centre to the best of the results, and resizes the region by the best of the steps."""
        self.news += len(steps)
        if self.centre is None or self.merit is None:
            known = results if self.centre is None else join_scored([self.centre, results])
            self.centre = known.take(known.ranking()[:1]) if known.violation.min() < inf else None
            self.done = self.centre is None and not self.pending
            return
        changes = self.changes(results)
        if tried := [(min(changes[row], 0), step.length, row, step) for row, step in enumerate(steps) if step]:
            change, _, row, step = min(tried)
            if changes[row] < inf:
                found = scores(results)[row]
                self.misses = np.maximum(np.abs(found - step.after), _MISS_DECAY ** len(steps) * self.misses)
                before, promised, reached = step.merit(np.array([step.before, step.after, found]))
                self._resize(step, float((before - reached) / (before - promised)), change < 0)
            elif not step.walled:
                self._resize(step, -inf, improved=False)
            elif step.reach <= self.radius:
                self.shrink(1 - _WALL_SHRINK / len(self.axes))
        if changes.min() < 0:
            self.centre = results.take([int(changes.argmin())])
        self.trail = (self.trail + [list(standing(self.centre))] * len(steps))[-self._window :]

    def changes(self, results: Scored) -> Floats:
        """Of the merit, from the centre to each result."""
        assert self.merit is not None and self.centre is not None
        changes = self.merit(scores(results)) - self.merit(scores(self.centre))
        return np.where((results.violation < inf) & ~np.isnan(changes), changes, inf)

    def _resize(self, step: Step, share: float, improved: bool) -> None:
        """A step that kept its promise, but has been overtaken, changes nothing. Nor does a long shot that missed."""
        if share >= _POOR:
            if improved:
                earned = step.length * (_GROW if share > _GOOD else 1)
                self.radius = min(max(earned, _SHRINK * self.radius), _LARGEST_RADIUS)
        elif step.reach <= self.radius:
            self.must_mend = not step.poised
            self.shrink(max(_SHRINK * step.length / self.radius, _MOST_SHRINK) if step.poised else _SHRINK_UNPOISED)

    def shrink(self, factor: float = _SHRINK) -> None:
        self.radius *= factor
        self.done |= self.radius < _SMALLEST_RADIUS

    def collapse(self) -> None:
        self.collapses += 1
        self.done |= self.collapses > _MOST_COLLAPSES
        self.shrink(_COLLAPSE)

    def watch_error(self, error: float, slope: float) -> None:
        """A smooth function's falls with the cube of the radius, and a kinked one's with the radius. Noise stays, and
        shorter steps would be lost in it (Moré and Wild, "Estimating Computational Noise", 2011)."""
        if not self.error / 3 <= error <= 10 * self.error or self.radius > self.error_radius:
            self.error, self.error_radius = error, self.radius
        self.done |= self.radius * _NOISE_SHRINK < self.error_radius and error > _NOISE_SHARE * slope

    def watch_progress(self, record: Record) -> None:
        """Gives up when, at its pace, the region would become neither feasible nor the best."""
        if len(self.trail) == self._window:
            violations, values = np.array(self.trail).T
            if violations.min() > _HOPE * np.ptp(violations):
                self.done = True
            elif record.best.violation[0] == 0:
                self.done |= bool(values[-1] - record.best.objectives.item() > _HOPE * np.ptp(values))

    def reshape(self, models: Quadratics) -> None:
        """Stretches the region along the directions in which the outputs bend least, so that narrow valleys look round
        to the next model. Curvature that is slight beside an output's slope or error does not count."""
        width = len(self.axes)
        sizes = lengths(models.hessians.reshape(-1, width**2)) + 1e-3 * lengths(models.gradients) + models.errors
        bends = (models.hessians[sizes > 0] / sizes[sizes > 0, None, None]).reshape(-1, width)
        squares, directions = np.linalg.eigh(bends.T @ bends)
        if squares[-1] > 0.01:
            logs = np.log(np.maximum(squares / squares[-1], 1e-4)) / 4
            rate = min(_RESHAPING * self.news / width, 0.5)
            shape = self.shape @ (directions * np.exp(rate * (logs.mean() - logs))) @ directions.T
            self.shape = shape if np.linalg.cond(shape) < _MOST_STRETCH else self.shape

    @property
    def _window(self) -> int:
        return _PATIENCE * (len(self.axes) + 2)
