"""The restart strategies of CMA-ES."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from islands.algorithms.base import Demand, record_of
from islands.algorithms.numeric import noisy_constraints
from islands.algorithms.numeric.cma import Cma, usual_size
from islands.algorithms.numeric.cma_es import CmaEs, CmaEsState
from islands.algorithms.numeric.member import CENTRAL, incumbent
from islands.algorithms.numeric.noisy_constraints import ExcessModel
from islands.algorithms.record import leader, standing
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored

# Tuned on BBOB. A sigma is a share of each range.
_GENERATIONS = 36  # for each root of the genes, that a large population needs to converge
_GROWTH = 4  # of the population from run to run; the paper has 2
_FIRST_SIGMA, _RESTART_SIGMA = 0.15, 0.1
_RUGGED_SIZES, _RUGGED_BUDGET = (1.5, 4), 1 / 8  # of the first run there: in usual populations, and of what is left
_LOCAL_SIGMAS, _LOCAL_SIZES = (0.005, 0.1), (2, 8)  # the latter in usual populations
_LOCAL_DEPTH = 1e-3
_NOISY_GENERATIONS, _MOST_NOISY = 40, 1_000  # the first for each root of the genes

_CONSTRAINED_LIFETIME = 20, 10  # generations, and more for each gene; tuned on benchmarks.constrained
_BIPOP_LEAST_SIGMA = 0.01  # of the first; the paper's


@stored("cma-es.sizes")
@dataclass(slots=True)
class Sizes:
    large: float = 0.0  # the last large population
    large_lead: int = 0  # the evaluations of large runs less those of small ones
    is_large: bool = True
    started: int = 0  # the evaluations before the present run


class _Following(CmaEs):
    """Its first run moves towards good migrants, and later ones stay independent of them."""

    def new_restarts(self) -> Sizes:
        return Sizes()

    def accept(self, state: CmaEsState, results: Population, rng: Rng) -> None:
        row, run = leader(results.objectives, results.violation), state.run
        if run and not state.runs and standing(results, row) < (run.progress.violation, run.progress.value):
            run.hint = results.genes[row].copy()


class Bipop(_Following):
    """Doubled populations take turns with small ones, so that each kind gets half of the budget (Hansen, "Benchmarking
    a BI-Population CMA-ES on the BBOB-2009 Function Testbed", 2009)."""

    def next_run(self, state: CmaEsState, demand: Demand, rng: Rng) -> Cma:
        sizes, record, sigma = state.restarts, record_of(demand), self.settings.sigma
        usual = max(self.size, demand.parallelism)
        if not state.runs:
            sizes.large = usual
            return self.new_run(self.origin(record, rng), sigma, usual, demand)
        sizes.large_lead += (state.asked - sizes.started) * (1 if sizes.is_large else -1)
        sizes.started, sizes.is_large = state.asked, sizes.large_lead <= 0 or sizes.large <= usual
        if sizes.is_large:
            size = sizes.large = min(2 * sizes.large, self.batch_limit)
        else:
            reach, growth = generator(rng).random(2).tolist()
            size = usual * (sizes.large / usual) ** (growth**2 / 2)
            sigma *= _BIPOP_LEAST_SIGMA**reach
        run = self.new_run(self.box.sample(1, rng, 0.8)[0], sigma, size, demand)
        run.progress.incumbent = incumbent(record)
        return run


class Ipop(_Following):
    """Starts from the best, and then from random points with growing populations, up to what the budget can converge
    (Auger and Hansen, "A Restart CMA Evolution Strategy With Increasing Population Size", 2005)."""

    def next_run(self, state: CmaEsState, demand: Demand, rng: Rng) -> Cma:
        sizes, record, least = state.restarts, record_of(demand), self.least_size(demand)
        affordable = _affordable(self, demand)
        if not state.runs:
            rugged = min(max(_RUGGED_SIZES[0] * least, _RUGGED_BUDGET * affordable), _RUGGED_SIZES[1] * least)
            sizes.large = rugged if record.rugged else least
            run = self.new_run(self.origin(record, rng), _FIRST_SIGMA, sizes.large, demand)
        else:
            grown = min(_GROWTH * sizes.large, self.batch_limit)
            sizes.large = max(least, affordable if grown > affordable / 2 else grown)
            sigma = _RESTART_SIGMA * 2 ** generator(rng).random() ** 2
            run = self.new_run(self.box.sample(1, rng, CENTRAL)[0], sigma, sizes.large, demand)
            run.progress.incumbent = incumbent(record)
        return _cut_short(self, run, demand)


class LocalCmaEs(CmaEs):
    """Short runs around the best, with a step and a population of random size."""

    def next_run(self, state: CmaEsState, demand: Demand, rng: Rng) -> Cma:
        record, least = record_of(demand), self.least_size(demand)
        sigma, growth = np.exp(generator(rng).uniform(*np.log([_LOCAL_SIGMAS, _LOCAL_SIZES]).T)).tolist()
        size = max(least, min(least * growth, _affordable(self, demand)))
        run = self.new_run(self.origin(record, rng), sigma, size, demand)
        run.progress.incumbent, run.progress.depth = incumbent(record), _LOCAL_DEPTH
        return _cut_short(self, run, demand)


def _affordable(method: CmaEs, demand: Demand) -> float:
    """The population that converges as the budget ends."""
    return method.remaining(record_of(demand)) / (_GENERATIONS * sqrt(method.box.width))


def _cut_short(method: CmaEs, run: Cma, demand: Demand) -> Cma:
    """CMA-ES crawls along a curved boundary that SQP follows at once, so long runs must wait their turn."""
    if method.polished and method.problem.constrained:
        least, more = _CONSTRAINED_LIFETIME
        run.lifetime = max(least + more * method.box.width, record_of(demand).spent // (2 * run.size))
    return run


def noisy_size(width: int, evaluations: int) -> int:
    """The largest population that leaves the generations needed to converge: noise averages out over its members."""
    return max(usual_size(width) + 2, min(int(evaluations / (_NOISY_GENERATIONS * sqrt(width) + width)), _MOST_NOISY))


@stored("cma-es.averages")
@dataclass(slots=True)
class Averages:
    average: Floats  # of the mean, over the later generations
    latest: Population
    finalists: Population
    earlier: Population  # the finalists of the run before, in case this one ends before it has caught up
    ends: int = 0  # in this member's evaluations
    excess: ExcessModel | None = None


class NoisyCmaEs(CmaEs):
    """One run for all of the budget that remains, from where the last one ended. No candidate survives on a lucky
    score: the answer is the mean or its average (Polyak and Juditsky, 1992), and two rows of each generation score
    those."""

    first_sigma = 0.2
    first_size = 0  # by default the largest that can converge

    def new_restarts(self) -> Averages:
        return Averages(self.box.centre, self.nobody, self.nobody, self.nobody)

    def lag(self, state: CmaEsState) -> int:
        return 1

    def next_run(self, state: CmaEsState, demand: Demand, rng: Rng) -> Cma:
        kept, record = state.restarts, record_of(demand)
        budget = self.remaining(record)
        size = (0 if state.runs else self.first_size) or noisy_size(self.box.width, budget)
        mean = self.box.repair(kept.average) if state.runs else self.origin(record, rng)
        kept.average, kept.earlier, kept.ends = mean.copy(), kept.finalists, state.asked + budget
        sigma = self.first_sigma / (2 if state.runs else 1)
        run = self.new_run(mean, sigma, max(size, demand.parallelism, 6), demand)
        run.size -= 2
        return run

    def sample(self, state: CmaEsState, run: Cma, count: int, rng: Rng) -> Floats:
        kept = state.restarts
        answer = kept.excess.inside(self.box, kept.average) if kept.excess else kept.average
        centres = self.box.repair(np.array([answer, run.mean]))
        return np.vstack([centres, run.ask(self.box, rng, count - 2)])

    def learn(self, state: CmaEsState, run: Cma, scored: Scored, rows: Ints | None) -> None:
        kept, centres = state.restarts, 2 if rows is None else int(rows.searchsorted(2))
        brood = scored.part(slice(centres, None))
        run.update(self.box, run.merits(brood), None if rows is None else rows[centres:] - 2)
        rate = 8 / (run.age + 7)  # so that weights grow as the age's seventh power
        kept.average += (run.mean - kept.average) * rate
        if self.problem.constrained and self.box.width <= noisy_constraints.WIDEST:
            if not kept.excess or len(kept.excess.level) != brood.excess.shape[1]:
                kept.excess = ExcessModel.empty(self.box.width, brood.excess.shape[1])
            kept.excess.learn(self.box, brood, rate)
        finalists = np.arange(centres)
        if not centres or scored.violation[:centres].any():  # late or failed, or the mean straddles a boundary
            finalists = np.append(finalists, centres + brood.ranking()[:2])
        kept.latest, kept.finalists = scored, scored.take(finalists)
        run.done |= state.asked >= kept.ends

    def population(self, state: CmaEsState) -> Population:
        return state.restarts.latest

    def emigrants(self, state: CmaEsState, count: int) -> Population:
        finalists = Population.join([state.restarts.finalists, state.restarts.earlier])
        return finalists.take(finalists.ranking()[:count])
