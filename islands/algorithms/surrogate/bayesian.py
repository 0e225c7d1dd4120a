"""Bayesian optimisation, as a member of a portfolio. docs/surrogates.md describes the method."""

from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import moocore
import numpy as np

from islands.algorithms.base import USUAL_LAG, Algorithm, Context, Demand, record_of
from islands.algorithms.record import Record, standing
from islands.algorithms.surrogate.acquisition import Acquisition, improvement, stratified_normals
from islands.algorithms.surrogate.equalities import projected, slack
from islands.algorithms.surrogate.gaussian_process import Hyperparameters
from islands.algorithms.surrogate.inner_search import maximise
from islands.algorithms.surrogate.posterior import HUGE, MOST_COLUMNS, Posterior
from islands.algorithms.surrogate.regions import BEST, LOCAL, PROJECTION, Region, Regions, log_uniform
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.operators.sampling import sample

_MOST_PENDING, _MOST_FAILED = 64, 100  # the nearest, that are looked at
_LEADERS = 16
_PROJECTION_ROWS = 120
_FEWEST_ROUNDS = 15  # of learning from results, that a repeatable run keeps
_USUAL_WORKERS = 16

# Tuned on the TUNING problems of benchmarks/mixed_problems.py.
_FEWEST_RESULTS = 3
_DESIGN_SHARE = 0.2  # of the horizon, at most, is drawn at random
_NICHE_SHARE = 0.5
_MANY_OPTIONS = 20  # beyond these no niche could get enough calls, and niches get less
_LATE = 0.85  # of the allowance, after which niches get no more
_LOCAL_SHARE = 0.5  # of what niches leave
_PATIENCE = 4  # failures, beside one for each number, after which local models get less and less
_EXPLORATION = 0.3, 1.2  # the range of the weight that multiplies the posterior's deviations
_MOST_WIDENING = 4  # of that weight, as failures to beat the best mount
_PROGRESS = 1e-3  # of its lead over the median, that the best must gain to count a success
_NICHE_PROGRESS = 0.05  # likewise, of a niche's gap to the best
_REPEAT_EVERY = 8  # calls of a noisy job, one measures the leader again


@stored("surrogate.bayesian")
@dataclass(slots=True)
class BayesianState:
    leaders: Population  # of a noisy job, with the model's estimates for scores
    broad: list[Hyperparameters] = field(default_factory=list)
    local: list[Hyperparameters] = field(default_factory=list)
    aims: dict[int, list[Any]] = field(default_factory=dict)  # by id: purpose, and violation and value to beat
    failures: dict[int, float] = field(default_factory=dict)  # by purpose; a success halves them
    near_misses: list[Scored] = field(default_factory=list)  # of an equality, to be projected again
    asked: int = 0


class Standings(NamedTuple):
    """Results that did not fail, from the best."""

    rows: Ints  # of the record
    scores: Population
    front: int  # how many lead: one, but for feasible results with several objectives
    scales: Floats  # of the objectives


class BayesianOptimisation(Algorithm[BayesianState]):
    """Each candidate has one of three purposes: to beat the best, or the front, by any change; to refine the best's
    numbers, on a model of its neighbours alone; or to improve a niche. All that it knows of the run is the record."""

    def __init__(self, settings: Any, context: Context, allowance: float) -> None:
        """It ends when it has asked for `allowance` candidates."""
        super().__init__(settings, context)
        self.allowance, self.regions = allowance, Regions(self.space)
        self.horizon = context.horizon // context.layout.count
        self.design = max(_FEWEST_RESULTS, min(self.space.width + 1, _DESIGN_SHARE * self.horizon))

    def start(self, initial: Floats, rng: Rng) -> BayesianState:
        return BayesianState(Population.empty(self.space.width, len(self.problem.objectives)))

    def ask(self, state: BayesianState, demand: Demand, rng: Rng) -> Floats:
        record = record_of(demand)
        count = int(min(demand.wanted, self.allowance - state.asked))
        if count <= 0 or self._leaves_equalities(record.results):
            return record.pending[:0]
        if np.count_nonzero(record.results.violation < inf) < self.design:
            state.asked += count
            return self._scatter(record, count, rng)
        rows = record.pending
        for _ in range(count):
            rows = np.vstack([rows, self._propose(state, record, rows, rng)])
            state.asked += 1
        return rows[-count:]

    def tell(self, state: BayesianState, ids: Ints, scored: Scored, rng: Rng) -> None:
        for row, number in enumerate(ids.tolist()):
            if number in state.aims:
                purpose, *aim = state.aims.pop(number)
                succeeded = list(standing(scored, row)) < aim
                limit = aim[0] / 2 if purpose == PROJECTION else inf  # a projection must gain to be repeated
                if len(scored.equalities) and 0 < scored.violation[row] < limit:
                    state.near_misses.append(scored.take([row]))
                failures = state.failures.get(purpose, 0.0)
                state.failures[purpose] = failures / 2 if succeeded else failures + 1
                if succeeded and purpose == BEST:
                    state.failures[LOCAL] = state.failures.get(LOCAL, 0.0) / 2

    def accept(self, state: BayesianState, results: Population, rng: Rng) -> None:
        """They are on the record."""

    def population(self, state: BayesianState) -> Population:
        return state.leaders

    def usual_parallelism(self) -> int:
        return min(max(self.horizon // (USUAL_LAG * _FEWEST_ROUNDS), 1), _USUAL_WORKERS)

    def lag(self, state: BayesianState) -> int:
        """Pending candidates cost it little, as long as enough rounds remain in which to learn."""
        workers = self.context.parallelism or self.usual_parallelism()
        return min(max(self.horizon // (workers * _FEWEST_ROUNDS), 1), USUAL_LAG) if workers > 1 else 1

    def _leaves_equalities(self, results: Scored) -> bool:
        """With one objective, trust regions and SQP meet an equality on reals in far fewer calls."""
        able = len(self.problem.objectives) > 1 and results.excess.shape[1] <= MOST_COLUMNS
        return self.regions.has_reals and not able and bool(slack(results).any())

    def _scatter(self, record: Record, count: int, rng: Rng) -> Floats:
        """The first design lies around the best so far, such as the user's guess, or else starts at the centre."""
        rows, regions = sample(self.space, count, rng), self.regions
        centre = record.best.genes[0] if len(record.best) else self.space.low / 2 + self.space.high / 2
        if not record.spent and not len(record.pending) and not self.context.island:
            rows[0, regions.numbers] = centre[regions.numbers]
        return regions.scattered(rows, centre, generator(rng)) if len(record.best) or not record.spent else rows

    def _propose(self, state: BayesianState, record: Record, pending: Floats, rng: Rng) -> Floats:
        random, regions, results = generator(rng), self.regions, record.results
        rows = np.flatnonzero(results.violation < inf)
        widths = slack(results) * regions.has_reals
        while state.near_misses:
            miss = state.near_misses.pop()
            if (miss.excess <= widths).all():
                return self._project_again(state, results.take(rows), miss)
        if self.problem.noisy:
            standings, posterior = self._estimate(state, record, rows)
            if state.asked % _REPEAT_EVERY == 0:
                return standings.scores.genes[random.integers(standings.front)]
            region = self._region(state, record, standings, random)
        else:
            standings = _rank(rows, Population.take(results, rows))
            region = self._region(state, record, standings, random)
            posterior = self._model(state, results, standings, region)

        state.aims[state.asked] = [region.purpose, *_aim(standings, region)]
        pending = pending[regions.nearest(pending, region.box.centre, _MOST_PENDING)]
        failed = results.genes[results.violation == inf]
        failed = failed[regions.nearest(failed, region.box.centre, _MOST_FAILED)]
        rivals = _rivals(posterior, standings, region, pending)
        exploration = log_uniform(_EXPLORATION, random)
        if region.purpose == BEST and len(self.problem.objectives) == 1:
            exploration *= min(1 + state.failures.get(BEST, 0.0) / self.space.width, _MOST_WIDENING)
        normals = stratified_normals(posterior.width, random) * exploration
        acquisition = Acquisition(posterior, rivals, standings.scales, failed, normals)
        if not widths.any():
            return maximise(acquisition, region.box, regions.types, rng)
        acquisition.slack = widths
        return projected(posterior, regions, maximise(acquisition, region.box, regions.types, rng))

    def _project_again(self, state: BayesianState, results: Scored, miss: Scored) -> Floats:
        regions, genes = self.regions, miss.genes[0]
        near = results.take(regions.nearest(results.genes, genes, _PROJECTION_ROWS))
        posterior = Posterior(self.problem, near, regions.ranges, regions.unordered, state.broad)
        state.aims[state.asked] = [PROJECTION, *standing(miss)]
        return projected(posterior, regions, genes, miss)

    def _estimate(self, state: BayesianState, record: Record, rows: Ints) -> tuple[Standings, Posterior]:
        """Ranks the results around the leader by a model's means, since a noisy score may be luck."""
        genes, regions = record.results.genes[rows], self.regions
        leader = regions.nearest(genes, (state.leaders if len(state.leaders) else record.best).genes[0], 1).item()
        rows = rows[regions.landmarks(genes, leader, -rows, thin=False)]
        results = record.results.take(rows)
        posterior = Posterior(self.problem, results, regions.ranges, regions.unordered, state.broad)
        standings = _rank(rows, posterior.expect(results.genes))
        distinct = np.sort(np.unique(standings.scores.genes, axis=0, return_index=True)[1])
        state.leaders = standings.scores.take(distinct[: max(_LEADERS, standings.front)])
        return standings, posterior

    def _region(
        self, state: BayesianState, record: Record, standings: Standings, random: np.random.Generator
    ) -> Region:
        regions, genes = self.regions, standings.scores.genes
        if len(self.problem.objectives) > 1:
            return regions.broad(genes, int(random.integers(standings.front)), random)
        staleness = state.failures.get(LOCAL, 0.0) / (len(regions.numbers) + _PATIENCE)
        refined = random.random() * staleness**2 > 1
        if state.asked < _LATE * self.allowance and record.spent < _LATE * self.horizon:
            options = self.space.high[regions.choices].sum()
            if options and len(regions.numbers) and random.random() * max(options / _MANY_OPTIONS, 1) < _NICHE_SHARE:
                return regions.niche(genes, state.failures, random)
        if regions.has_reals and not refined and not self.problem.noisy and random.random() < _LOCAL_SHARE:
            neighbours = regions.neighbours(genes)
            if len(neighbours):
                return regions.local(genes, neighbours, random)
        return regions.broad(genes, 0, random)

    def _model(self, state: BayesianState, results: Scored, standings: Standings, region: Region) -> Posterior:
        regions, genes = self.regions, standings.scores.genes
        if region.purpose == LOCAL:
            rows = regions.neighbours(genes)
            units, tuned = regions.local_units(genes[rows]), state.local
        else:
            rows = regions.landmarks(genes, region.row, -standings.rows, thin=True)
            units, tuned = regions.ranges, state.broad
        return Posterior(self.problem, results.take(standings.rows[rows]), units, regions.unordered, tuned)


def _rank(rows: Ints, scores: Population) -> Standings:
    order, objectives, front = scores.ranking(), scores.objectives.clip(-HUGE, HUGE), 1
    scales = objectives.std(axis=0) + 1 / HUGE
    if objectives.shape[1] > 1 and scores.violation[order[0]] == 0:
        leading = scores.violation == 0
        leading[leading] = moocore.is_nondominated(objectives[leading])
        front = int(leading.sum())
        scales = np.ptp(objectives[leading], axis=0) + scales / front**2
        gaps = -improvement(objectives / scales, objectives[leading] / scales)
        order = np.lexsort((gaps, ~leading, scores.violation))
    return Standings(rows[order], scores.take(order), front, scales)


def _aim(standings: Standings, region: Region) -> tuple[float, float]:
    """The violation and value below which a candidate counts as a success."""
    (violation, value), values = standing(standings.scores, region.row), standings.scores.objectives[:, 0]
    if region.purpose == BEST:
        return violation, value - _PROGRESS * abs(values.item(len(values) // 2) - value)
    return violation, value - _NICHE_PROGRESS * abs(value - values.item(0))


def _rivals(posterior: Posterior, standings: Standings, region: Region, pending: Floats) -> Population:
    """What a candidate must beat, which includes what the pending ones are believed to score."""
    several = standings.front > 1
    rivals = standings.scores.take(np.arange(standings.front) if several else [region.row])
    if not several:  # on rough ground the score was lucky, and to aim at it would drive the search away
        rivals.objectives = posterior.expect(rivals.genes).objectives
    if not len(pending):
        return rivals
    posterior.believe(pending)
    believed = posterior.expect(pending)
    inside = several | ((region.box.low <= pending) & (pending <= region.box.high)).all(axis=1)
    return Population.join([rivals, believed.take(np.flatnonzero(inside & (believed.violation == 0)))])
