"""Trust regions as a member of a portfolio: where they start, how they share workers, and when they give way."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from islands.algorithms.base import Algorithm, Context, Demand
from islands.algorithms.record import Record, standing
from islands.algorithms.surrogate.trust_region.geometry import lengths
from islands.algorithms.surrogate.trust_region.iteration import Iteration
from islands.algorithms.surrogate.trust_region.quadratics import rounding
from islands.algorithms.surrogate.trust_region.region import Region
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.operators.sampling import sample
from islands.problems.base import Problem
from islands.space import Space

_WIDEST = 100  # reals
SHORT_BUDGET = 500  # calls; up to this, its allowance lasts for the whole run
_LONG_RUN = 2_000  # rounds; a job that plans for more probably has cheap calls
_MOST_STEPS, _STEPS_OF_LONG_RUN = 1_000, 400
_EXACT_STEPS, _FEWEST_EXACT_STEPS = 15, 150  # the first for each real, and for two more
_FEWEST_RESULTS, _LATEST = 3, 12  # that show whether outputs are rounded
_MOST_REGIONS = 16
_MOST_ATTEMPTS = 60  # iterations for one demand
# Tuned on generated problems and on BBOB instances above 100.
_WIDE_RADIUS, _GUESS_RADIUS, _LEAST_FIRST_RADIUS = 0.25, 0.04, 1e-5
_CENTRAL = 0.2  # the middle share of each range, in which the first region starts if there is no guess
_ESCAPES, _GUESS_ESCAPES = (0.1, 0.5), (0.04, 0.3)  # ranges of a restart's distance from the best
_NEARBY = 4.0  # radii, within which a region takes another's result as its centre
_KNOWN_BASIN = 0.02  # a region this small that holds the end of an earlier one has nothing new to find
_MANY_WORKERS = 4
_SPARE_WORKERS = 6  # that a region can use, beside two for each axis
_OPENING, _POLISH, _AMPLE = 4, 10, 60  # calls for each real, and for two more


@stored("trust-region")
@dataclass(slots=True)
class TrustRegionState:
    regions: list[Region] = field(default_factory=list)
    best: list[float] = field(default_factory=lambda: [inf, inf])  # the standing of the best that it knows of
    settings_tried: list[bytes] = field(default_factory=list)  # of the genes that it holds
    ends: list[Floats] = field(default_factory=list)  # the last centres of regions that are done
    asked: int = 0
    asked_before_run: int = 0  # a run ends with its last region, unless that asked for nothing
    steps: int = 0
    opened: int = 0
    pausing: bool = False  # it ends its turn once nothing is pending


class TrustRegion(Algorithm[TrustRegionState]):
    """Moves the reals and holds the other genes. One region follows the best known. When it has converged, or when
    there are workers to spare, others start elsewhere."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self.axes = _reals(self.space)
        self.held = np.setdiff1d(np.flatnonzero(self.space.low < self.space.high), self.axes)
        self.span = (self.space.high - self.space.low)[self.axes]
        self._opening = _OPENING * (len(self.axes) + 2)
        self._budget = context.horizon // context.layout.count
        self._is_ample = self._budget >= max(_AMPLE * (len(self.axes) + 2), SHORT_BUDGET + 1)

    @staticmethod
    def suits(problem: Problem, budget: int) -> bool:
        """It also needs a record that keeps its results."""
        is_single = problem.has_evaluator and len(problem.objectives) == 1 and not (problem.noisy or problem.match)
        return is_single and 0 < len(_reals(problem.space)) <= min(_WIDEST, budget // 2)

    def reserve(self) -> int:
        """The calls to keep from a search of the other genes, for polishing the reals of its best."""
        calls = _POLISH * (len(self.axes) + 2)
        return calls if len(self.held) and self._budget >= 3 * calls else 0

    def state_bytes(self) -> int:
        return 8 * _MOST_REGIONS * (len(self.axes) ** 2 + 3 * self.space.width)

    def lag(self, state: TrustRegionState) -> int:
        """Each model needs the last one's results, which is worth the wait only while it may improve the best."""
        leading = state.opened == 1 or any(region.follows or self._leads(state, region) for region in state.regions)
        return 1 if leading else 2

    def start(self, initial: Floats, rng: Rng) -> TrustRegionState:
        return TrustRegionState()

    def ask(self, state: TrustRegionState, demand: Demand, rng: Rng) -> Floats:
        record = demand.record
        assert record is not None
        record.modelled = state.steps < self._allowance(state, demand, record)
        if state.pausing or not record.modelled:
            state.pausing &= any(region.pending for region in state.regions)
            return record.pending[:0]
        was_opening = state.asked < self._opening
        with np.errstate(all="ignore"):
            self._follow(state, record)
            rows = self._propose(state, demand, record, rng)
        # The landscape probe may find a method that suits better, which is worth its calls if there are many.
        if was_opening and state.asked >= self._opening and self._is_ample and not record.guessed:
            state.pausing = _is_plain(record)
        return np.array(rows).reshape(len(rows), self.space.width)

    def tell(self, state: TrustRegionState, ids: Ints, scored: Scored, rng: Rng) -> None:
        numbers = ids.tolist()
        state.best = min(state.best, list(standing(scored, scored.ranking().item(0))))
        for region in state.regions:
            if rows := [row for row, number in enumerate(numbers) if number in region.pending]:
                with np.errstate(all="ignore"):
                    region.learn([region.pending.pop(numbers[row]) for row in rows], scored.take(rows))

    def accept(self, state: TrustRegionState, results: Population, rng: Rng) -> None:
        """They reach it through the record."""

    def population(self, state: TrustRegionState) -> Population:
        return Population.empty(self.space.width, 1)

    def _allowance(self, state: TrustRegionState, demand: Demand, record: Record) -> int:
        """The steps that are worth their milliseconds. Exact outputs suit finite differences too, which take more calls
        but far less time, so there the models give way unless the calls are few or come many at once."""
        is_long = self.context.horizon > _LONG_RUN * demand.parallelism
        if not (is_long or self._is_ample) or len(record.results) < _FEWEST_RESULTS or not len(record.best):
            return _MOST_STEPS
        if _is_imprecise(record):
            return _STEPS_OF_LONG_RUN if is_long else _MOST_STEPS
        if is_long:
            return 0
        if demand.parallelism >= _MANY_WORKERS or state.asked < self._opening:
            return _MOST_STEPS
        if _is_plain(record) and not record.guessed:
            return 0
        return max(_EXACT_STEPS * (len(self.axes) + 2), _FEWEST_EXACT_STEPS)

    def _leads(self, state: TrustRegionState, region: Region) -> bool:
        return region.centre is not None and standing(region.centre)[1] <= state.best[1]

    def _follow(self, state: TrustRegionState, record: Record) -> None:
        """Takes up a best that another member has found: in a region that is near, or else in a new one."""
        best = record.best
        if not len(best) or list(standing(best)) >= state.best:
            return
        leader = next((region for region in state.regions if region.follows), None)
        if leader is not None and leader.merit is None:
            return
        state.best = list(standing(best))
        for region in state.regions:
            frame = region.frame(self.space)
            if region.merit and len(frame.reaches(best.genes)) and lengths(frame.offsets(best.genes))[0] < _NEARBY:
                region.centre = best.take([0]) if region.changes(best)[0] < 0 else region.centre
                return
        if leader is None or leader.changes(best)[0] < 0:
            state.regions = [self._open_at(state, best.take([0]), record), *(r for r in state.regions if not r.follows)]
            state.regions[0].follows = True

    def _propose(self, state: TrustRegionState, demand: Demand, record: Record, rng: Rng) -> list[Floats]:
        """Asks the regions in turn, and opens another when all have what they can use."""
        workers, chance = min(demand.parallelism, 2 * len(self.axes) + _SPARE_WORKERS), generator(rng)
        rows: list[Floats] = []
        place = 0
        for _ in range(_MOST_ATTEMPTS):
            if len(rows) == demand.wanted:
                break
            if place == len(state.regions):
                opened = self._open(state, record, rng) if place < self._most_regions(demand, workers) else None
                if opened is None:
                    break
                state.regions.append(opened)
            region = state.regions[place]
            region.watch_progress(record)
            region.done |= self._is_in_known_basin(state, region)
            room, radius = min(workers - len(region.pending), demand.wanted - len(rows)), region.radius
            is_ready = room > 0 and not region.done
            candidates = Iteration(self.problem, region, record, chance).propose(room, workers) if is_ready else []
            for genes, step in candidates:
                region.pending[state.asked] = step
                state.asked += 1
                rows.append(genes)
            if any(step for _, step in candidates):
                state.steps += 1
            if region.done:
                del state.regions[place]
                state.ends = [*state.ends[-_MOST_REGIONS:], region.frame(self.space).centre.copy()]
                if not state.regions and state.asked > state.asked_before_run:
                    state.asked_before_run = state.asked
                    break
            elif candidates or region.radius == radius:
                place += 1
        return rows

    def _is_in_known_basin(self, state: TrustRegionState, region: Region) -> bool:
        if region.follows or not state.ends or region.radius > _KNOWN_BASIN:
            return False
        frame, ends = region.frame(self.space), np.array(state.ends)
        return bool((lengths(frame.offsets(ends[frame.reaches(ends)])) < 1).any())

    def _most_regions(self, demand: Demand, workers: int) -> int:
        """Other members get about half of the workers that the first region leaves."""
        return min(1 + demand.parallelism // (2 * workers), _MOST_REGIONS)

    def _open(self, state: TrustRegionState, record: Record, rng: Rng) -> Region | None:
        if len(self.held) and not len(record.best):
            return None
        if len(self.held) and (region := self._open_at_other_setting(state, record)):
            return region
        if record.unpolished is not None and self.problem.constrained:  # behind the best, but perhaps in a better basin
            found, record.unpolished = record.unpolished, None
            return self._open_at(state, found.take([0]), record)
        start, chance = sample(self.space, 1, rng)[0], generator(rng)
        low, high, radius = self.space.low[self.axes], self.space.high[self.axes], _WIDE_RADIUS
        is_first = not state.opened and not record.spent
        if is_first and record.guessed and len(record.pending):
            start, radius = record.pending[0].copy(), _GUESS_RADIUS
        elif is_first:
            start[self.axes] = ((1 - _CENTRAL) * (low + high) / 2 + _CENTRAL * start[self.axes]).clip(low, high)
        elif len(record.best) and state.opened % 2 == record.guessed:  # a guess makes its neighbourhood the likelier
            distance = np.exp(chance.uniform(*np.log(_GUESS_ESCAPES if record.guessed else _ESCAPES)))
            start = record.best.genes[0].copy()
            moved = start[self.axes] + distance * self.span * chance.uniform(-1, 1, len(self.axes))
            start[self.axes], radius = moved.clip(low, high), float(distance / 2)
        state.opened += 1
        return Region(start, self.axes.copy(), radius, np.eye(len(self.axes)), follows=state.opened == 1)

    def _open_at_other_setting(self, state: TrustRegionState, record: Record) -> Region | None:
        """At the best result whose held genes have not had a region."""
        results, tried = record.results, set(state.settings_tried)
        for row in results.ranking().tolist():
            if results.violation[row] < inf and results.genes[row, self.held].tobytes() not in tried:
                return self._open_at(state, results.take([row]), record)
        return None

    def _open_at(self, state: TrustRegionState, centre: Scored, record: Record) -> Region:
        """As wide as the results around the centre, which tell how far others have refined it."""
        genes, width = centre.genes[0].copy(), len(self.axes)
        gaps = np.sort(lengths((record.results.genes - genes)[:, self.axes] / self.span))
        radius = np.clip(gaps[2 * width], _LEAST_FIRST_RADIUS, _WIDE_RADIUS) if len(gaps) > 2 * width else _GUESS_RADIUS
        state.opened += 1
        state.settings_tried.append(genes[self.held].tobytes())
        return Region(genes, self.axes.copy(), float(radius), np.eye(width), centre)


def _reals(space: Space) -> Ints:
    """The real genes that can move. They are a space's first columns."""
    count = space.blocks[0].columns.stop if space.blocks[0].kind == "real" else 0
    return np.flatnonzero(space.low[:count] < space.high[:count])


def _is_imprecise(record: Record) -> bool:
    latest = record.results.part(slice(-_LATEST, None))
    numbers = (latest.outputs if latest.shapes else latest.objectives)[latest.violation < inf]
    is_rounded = len(numbers) and np.isfinite(numbers).all() and rounding(numbers).any()
    return bool(is_rounded or (record.noise and not record.noise.is_exact))


def _is_plain(record: Record) -> bool:
    """Whether the objective is all that there is to model."""
    best = record.best
    is_composed = best.shapes and not np.array_equal(np.abs(best.objectives), np.abs(best.outputs))
    return not (is_composed or best.excess.shape[1])
