"""Drives one island's method by hand, as awkwardly as the protocol allows, and checks each of its answers."""

from pathlib import Path

import numpy as np

from islands.algorithms.base import USUAL_LAG, Demand
from islands.core.population import Population, Scored
from islands.core.rng import stream
from islands.core.serialization import pack, unpack
from islands.engine.plan import Plan
from islands.evaluators.outcomes import Outcomes
from islands.operators.sampling import sample

EVALUATOR = {"type": "python", "function": "never:called"}
_MOST_PENDING = 24
_OUTAGES = (range(3), range(40, 46))  # tells in which every call fails


def score(problem, genes):
    """An evaluator's outputs are rough functions of the values, and it fails on about a tenth of them."""
    if not problem.has_evaluator:
        return problem.score(genes, None)
    values = problem.values(genes)
    weights = np.cos(np.arange(values.shape[1]) + 1)
    outputs = {"value": (np.sin(values) * weights).sum(axis=1), "other": (np.cos(values) * weights).sum(axis=1)}
    failed = {row: ["error", "no"] for row in np.flatnonzero(np.sin(7 * outputs["value"]) > 0.95).tolist()}
    return problem.score(genes, Outcomes(outputs, np.zeros(len(genes)), failed))


def all_failed(problem, genes):
    count = len(genes)
    return Scored(genes, np.full((count, len(problem.objectives)), np.inf), np.full(count, np.inf), genes[:, :0])


def assert_valid(space, genes):
    assert genes.dtype == np.float64 and genes.flags.c_contiguous
    genes = genes.reshape(-1, space.width)
    for block in space.blocks:
        part, low, high = genes[:, block.columns], space.low[block.columns], space.high[block.columns]
        assert block.kind == "tree" or ((low <= part) & (part <= high)).all()
        assert block.kind in ("real", "tree") or (part % 1 == 0).all()
        assert block.kind != "permutation" or (np.sort(part) == np.arange(part.shape[1])).all()


class Driver:
    """What it does next depends on `seed` and on the number of rows asked for. If `moving`, the state is packed between
    any two calls, and the method is often built anew."""

    def __init__(self, job, seed=1, moving=False):
        plan = Plan(job, Path())
        self.method, self.problem, self.initial = plan.algorithms[0], plan.problem, plan.initial
        self.moving, self.chance, self.rng = moving, np.random.default_rng(seed), stream(seed)
        self.state = self.method.start(self.initial.copy(), self.rng)
        self.rows, self.pending, self.accepted = [], [], []
        self.first_ask = self.tells = self.most_pending = 0
        self.ended = False

    def run(self, evaluations):
        while len(self.rows) < evaluations and not self.ended:
            action = self.chance.random()
            if action < 0.05:
                self.accept()
            elif not self.pending or (action < 0.5 and len(self.pending) < _MOST_PENDING):
                self.ask()
            else:
                self.tell()
            if self.moving:
                self.state = unpack(pack(self.state))
                if action > 0.9:
                    self.method = type(self.method)(self.method.settings, self.method.context)
        return self

    def ask(self):
        limit = self.method.batch_limit
        wanted = min(int(self.chance.choice([1, 1, 2, 5, 16])), limit)
        most = wanted if self.chance.random() < 0.3 else limit
        genes = self.method.ask(self.state, Demand(wanted, most, max(wanted, len(self.pending))), self.rng)
        assert len(genes) <= most and genes.size == len(genes) * self.problem.space.width * (1 + self.problem.match)
        assert_valid(self.problem.space, genes)
        assert 1 <= self.method.lag(self.state) <= USUAL_LAG
        self.ended = not len(genes) and not self.pending
        self.first_ask = self.first_ask or len(genes)
        self.pending += range(len(self.rows), len(self.rows) + len(genes))
        self.most_pending = max(self.most_pending, len(self.pending))
        self.rows += list(genes.copy())

    def tell(self):
        share = self.chance.choice([0, 0.5, 1])
        ids = np.union1d(
            np.array(self.pending)[self.chance.random(len(self.pending)) < share], self.chance.choice(self.pending, 1)
        )
        self.pending = sorted(set(self.pending).difference(ids.tolist()))
        genes = np.array([self.rows[id] for id in ids])
        is_down = any(self.tells in outage for outage in _OUTAGES)
        self.method.tell(self.state, ids, (all_failed if is_down else score)(self.problem, genes), self.rng)
        self.tells += 1
        if min(self.pending, default=self.first_ask) >= self.first_ask and self.chance.random() < 0.2:
            self.check_population()

    def accept(self):
        genes = sample(self.problem.space, int(self.chance.choice([1, 3])), stream(len(self.rows)))
        self.accepted += list(genes.copy())
        if self.problem.match:
            results = Population(genes, np.zeros((len(genes), 1)), np.zeros(len(genes)))
        else:
            results = score(self.problem, genes)
            if self.chance.random() < 0.5:  # as when the constraints' values are not known
                results = Population(results.genes, results.objectives, results.violation)
        self.method.accept(self.state, results, self.rng)

    def check_population(self):
        emigrants = self.method.emigrants(self.state, 2)
        assert 1 <= len(emigrants) <= 2
        for population in (self.method.population(self.state), emigrants):
            assert len(population) and not np.isnan(population.objectives).any()
            if not (self.problem.noisy or self.problem.match):  # whose scores are the method's estimates
                scored = population.take(np.flatnonzero(population.violation < np.inf))
                if len(scored):
                    fresh = score(self.problem, scored.genes)
                    assert (fresh.objectives == scored.objectives).all() and (fresh.violation == scored.violation).all()


def check_contract(job, evaluations):
    """Returns the driver, for what else a test may want to see."""
    straight, moved = (Driver(job, moving=moving).run(evaluations) for moving in (False, True))
    assert np.array_equal(straight.rows, moved.rows)
    if not straight.problem.match:  # whose rows are pairs of players
        assert np.array_equal(np.array(straight.rows)[: len(straight.initial)], straight.initial)
    return straight
