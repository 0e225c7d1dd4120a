"""The models of a region at one moment, and the candidates that follow from them."""

from dataclasses import replace
from math import inf

import numpy as np

from islands.algorithms.record import Record
from islands.algorithms.surrogate.trust_region import quadratics
from islands.algorithms.surrogate.trust_region.geometry import Design, Walls, lengths, parting_wall
from islands.algorithms.surrogate.trust_region.region import Region, Step
from islands.algorithms.surrogate.trust_region.subproblem import Composite, Merit, best_step, scores
from islands.core.arrays import Bools, Floats
from islands.problems.base import Problem

Candidate = tuple[Floats, Step | None]  # genes, and None if they only mend the geometry

_MOST_POINTS = 120  # in a model, unless it has many axes
_HUGE = 1e100
# Tuned on generated problems and on BBOB instances above 100.
_POINTS_PER_TERM = 2.0
_REACHES = (1.0, 2.5, 0.4, 6.0, 0.15)  # of the steps that go out together, in radii
_WORKERS_PER_STEP = 3  # the others mend the geometry about the first step's end, for the next model
_AHEAD = 0.3  # of that step's length, is how far from its end they look
_NEAR_REPEAT = 0.02  # of a step's length
_MARGIN, _MOST_MARGIN = 1.0, 0.03  # in a constraint's errors, and in radii
_SUPPLE = 1.2  # with fewer points for each term, a model cannot see its own error
_MISS_SHARE = 0.3  # of the misses of recent steps, that then count as its error
_ROUNDING_ERROR = 0.3  # of the last digit
_PENALTY_DECAY = 0.8
_CLIFF = 1e4  # times any other change in the objective: such a value stands for a failure
_WALL_FAILURES, _WALL_POINTS = 2, 3  # a wall needs this many failures among this many nearest points for each axis
_WALL_TRUST = 0.9  # the share of steps that heed it


class Iteration:
    def __init__(self, problem: Problem, region: Region, record: Record, chance: np.random.Generator) -> None:
        self._problem, self._region, self._chance = problem, region, chance
        frame = self._frame = region.frame(problem.space)
        results, width = record.results, len(region.axes)
        count = int(min(_POINTS_PER_TERM * _terms(width), max(_MOST_POINTS, 2 * width + 10)))
        rows = frame.reaches(results.genes)
        offsets = frame.offsets(results.genes[rows])
        order = lengths(offsets).argsort(kind="stable")[: 2 * count]
        rows, offsets = rows[order], offsets[order]
        failed = _failures(results.objectives[rows, 0], count)
        self._near, self._points = results.take(rows[~failed][:count]), offsets[~failed][:count]
        self._failed = offsets[failed]
        self._nearby_failures = int(failed[: _WALL_POINTS * (width + 2)].sum())
        self._pending = frame.offsets(record.pending[frame.reaches(record.pending)])
        self._origin = np.zeros(width)

    def propose(self, count: int, workers: int) -> list[Candidate]:
        """Up to `count`, for a region with this many workers. With none, it waits, has shrunk or is done."""
        region, origin = self._region, self._origin
        if region.centre is None:
            first: list[Candidate] = [] if region.pending else [(region.start, None)]
            return first + self._mend(count - len(first), origin, 1.0, [origin])
        poised = Design(self._frame, self._points, origin, 1.0, self._chance).is_poised()
        must_mend, region.must_mend = region.must_mend and workers == 1, False
        if not poised and (must_mend or region.merit is None or len(self._points) <= len(origin)):
            return self._mend_or_shrink(count)
        composite, precision = self._model()
        if region.done:
            return []
        out = sum(step is not None for step in region.pending.values())
        wanted = min(count, -(-workers // _WORKERS_PER_STEP) - out)
        steps = self._steps(composite, precision, wanted, poised)
        if not steps and not out:
            if poised:
                region.collapse()
            return [] if poised else self._mend_or_shrink(count)
        region.collapses = 0
        ends = [offset for offset, _ in steps]
        ahead = ends[0] if ends else origin
        reach = _AHEAD * max(float(np.linalg.norm(ahead)), 0.1) if ends else 1.0
        found: list[Candidate] = [(self._frame.genes(offset[None])[0], step) for offset, step in steps]
        return found + self._mend(count - len(steps), ahead, reach, ends)

    def _mend_or_shrink(self, count: int) -> list[Candidate]:
        candidates = self._mend(count, self._origin, 1.0, [])
        if not candidates and not self._region.pending:
            self._region.shrink()
        return candidates

    def _mend(self, count: int, middle: Floats, reach: float, planned: list[Floats]) -> list[Candidate]:
        candidates: list[Candidate] = []
        if count:
            points = np.vstack([self._points, self._pending, *planned])
            design = Design(self._frame, points, middle, reach, self._chance)
            while len(candidates) < count and (offset := design.extend(self._failed)) is not None:
                candidates.append((self._frame.genes(offset[None])[0], None))
        return candidates

    def _model(self) -> tuple[Composite, float]:
        """Also renews the region's merit and shape, and gives the least gain that the objective's digits could show."""
        region, near, centre = self._region, self._near, self._region.centre
        assert centre is not None
        has_outputs = bool(near.shapes) and near.shapes == centre.shapes
        data = np.vstack([centre.outputs, near.outputs]) if has_outputs else np.empty((0, 0))
        is_composed = has_outputs and np.abs(data).max() < _HUGE
        data = data if is_composed else np.vstack([scores(centre), scores(near)]).clip(-_HUGE, _HUGE)
        last_digits = quadratics.rounding(data) + 1e-15 * np.abs(data[0])
        models = quadratics.fit(self._points, data[1:], data[0], _ROUNDING_ERROR * last_digits)
        composite = Composite(self._frame, models, self._formulas if is_composed else lambda _, same: same)
        here = scores(centre)[0]
        precision = composite.spread(last_digits, self._chance) + 1e-15 * np.abs(here)
        errors = composite.spread(models.errors, self._chance)
        if len(self._points) < _SUPPLE * _terms(len(region.axes)):
            errors = np.maximum(errors, _MISS_SHARE * region.misses)
        slopes = self._slopes(composite, here)

        margins = (np.minimum(_MARGIN * errors, _MOST_MARGIN * slopes) + precision + 1e-7 * slopes)[1:]
        for first in centre.equalities:  # both margins must fit between the sides
            gap = -centre.excess[0, first : first + 2].sum()
            margins[first : first + 2] = min(margins[first] + 0.1 * gap, 0.49 * gap)
        penalty = region.merit.penalty if region.merit else 0.0
        if region.news:
            penalty *= _PENALTY_DECAY
            binding = (errors / slopes)[1:][here[1:] > -slopes[1:]]
            region.watch_error(float(errors[0] + slopes[0] * binding.max(initial=0)), float(slopes[0]))
            if len(composite.models.hessians):
                region.reshape(composite.models)
            region.news = 0
        region.merit = Merit(slopes, margins, max(penalty, 1.0))
        return composite, float(precision[0] / 2)

    def _formulas(self, genes: Floats, outputs: Floats) -> Floats:
        return scores(self._problem.predict(genes, outputs, self._near.shapes))

    def _slopes(self, composite: Composite, here: Floats) -> Floats:
        """How much each score changes over a radius, by the model or by the nearest points, and never 0."""
        closest = slice(2 * len(self._origin) + 1)
        secants = np.abs(scores(self._near)[closest] - here) / np.maximum(lengths(self._points[closest]), 1)[:, None]
        slopes = np.fmax(lengths(composite.slopes(self._origin)), secants.mean(axis=0))
        return np.where(slopes > 0, slopes, np.maximum(np.abs(here), 1e-9) * self._region.radius).clip(max=_HUGE)

    def _walls(self) -> Walls:
        """The bounds, and perhaps the edge of a failing region. Since failures may be chance, some steps ignore it."""
        walls = self._frame.walls()
        if self._nearby_failures >= _WALL_FAILURES and self._chance.random() < _WALL_TRUST:
            good = self._points[: _WALL_POINTS * (len(self._origin) + 2)]
            edge = parting_wall(good, self._failed[: self._nearby_failures])
            walls = Walls(np.append(walls.rooms, edge.rooms), np.vstack([walls.normals, edge.normals]))
        return walls

    def _steps(self, composite: Composite, precision: float, count: int, poised: bool) -> list[tuple[Floats, Step]]:
        region, merit = self._region, self._region.merit
        assert merit is not None and region.centre is not None
        here, walls = scores(region.centre), self._walls()
        walled = len(walls.rooms) > 2 * len(region.axes)
        least_gain = precision if region.centre.violation[0] == 0 else 0.0
        known = np.vstack([self._points, self._pending, self._failed])
        steps: list[tuple[Floats, Step]] = []
        enough = inf  # a reach that holds the model's own optimum
        for reach in _REACHES:
            if len(steps) >= count or reach > enough:
                continue
            offset = best_step(composite, merit, walls, reach)
            length, there = float(np.linalg.norm(offset)), composite.at(offset)[None]
            enough = length if length < 0.99 * reach else enough
            merit.pay_for(here, there)
            gain = float((merit(here) - merit(there))[0])
            if least_gain < gain < inf and lengths(known - offset).min() > _NEAR_REPEAT * length > 0:
                sizes = length * region.radius, reach * region.radius
                steps.append((offset, Step(*sizes, replace(merit), here[0], there[0], poised, walled)))
                known = np.vstack([known, offset])
            elif not any(region.pending.values()) and not steps:
                break
        return steps


def _terms(width: int) -> int:
    """Of a quadratic."""
    return (width + 1) * (width + 2) // 2


def _failures(values: Floats, count: int) -> Bools:
    """Of objectives from the centre outwards, those of calls that failed, or that gave a huge number to say so."""
    failed = values == inf
    levels = np.unique(np.abs(values[~failed][:count] - values[:1]))
    if len(levels) > 2 and levels[-1] > _CLIFF * levels[-2]:
        failed |= values - values[0] >= levels[-1]
    return failed
