"""What a portfolio does for its members, whatever order their results come in."""

from itertools import permutations, product
from math import inf

import numpy as np
import pytest

from islands.algorithms.base import Algorithm, Demand
from islands.algorithms.portfolio import Member, Portfolio, results
from islands.algorithms.portfolio.enumeration import numbered_candidates, space_size
from islands.core.population import Scored
from islands.core.rng import generator, stream
from islands.core.serialization import pack, unpack
from islands.engine.plan import Plan

METHODS = ["auto", "cmaes", "de"]
REALS = {"x": {"type": "real", "low": -5, "high": 5, "size": 3}}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def build(folder, variables=REALS, minimize="sum(x**2)", evaluations=1_000, costly=True, members=None, **job):
    """The job's method, which takes a formula for a costly evaluator if told to."""
    plan = Plan({"variables": variables, "minimize": minimize, "stop": {"evaluations": evaluations}} | job, folder)
    usual = plan.algorithms[0]
    kind = type("Chosen", (Portfolio,), {"choose_members": members}) if members else type(usual)
    plan.problem.has_evaluator = costly
    return kind(usual.settings, usual.context), plan.initial


def by_formula(problem, genes):
    costly, problem.has_evaluator = problem.has_evaluator, False
    scored, problem.has_evaluator = problem.score(genes, None), costly
    return scored


def drive(method, initial, evaluations, workers=1, move=lambda state: state, score=None):
    """Keeps the workers busy and takes their results in random order. Returns the state and all that was asked for."""
    rng, chance, asked, out = stream(3), np.random.default_rng(1), [], []
    state, score = method.start(initial, rng), score or (lambda genes: by_formula(method.problem, genes))
    while len(asked) < evaluations:
        free = workers - len(out)
        rows = method.ask(state, Demand(free, method.batch_limit if workers == 1 else free, workers), rng)
        assert len(rows) >= free or method.space_size < inf
        out += range(len(asked), len(asked) + len(rows))
        asked += rows.tolist()
        if not out:
            break
        ids = np.array(out) if workers == 1 else np.sort(chance.choice(out, min(len(out), 2), replace=False))
        out, state = sorted(set(out).difference(ids)), move(state)
        method.tell(state, ids, score(np.array([asked[id] for id in ids])), rng)
    return state, np.array(asked)


class Sampler(Algorithm):
    """Runs of so many random rows, whose first gene is its mark. It keeps all that it is told."""

    def __init__(self, portfolio, mark, length=10, values=None):
        super().__init__(portfolio.settings, portfolio.context)
        self.mark, self.length, self.values, self.asked, self.told = mark, length, values, [], {}

    def start(self, initial, rng):
        return [0]

    def ask(self, state, demand, rng):
        count = min(demand.most, self.length - state[0])
        state[0] = 0 if not count and len(self.told) == len(self.asked) else state[0] + count
        rows = generator(rng).choice(self.values, (count, 3)) if self.values else generator(rng).random((count, 3))
        rows[:, 0] = self.mark
        self.asked += rows.tolist()
        return rows

    def tell(self, state, ids, scored, rng):
        assert (np.diff(ids) > 0).all()
        assert self.told.keys().isdisjoint(ids.tolist())
        self.told |= {id: scored.take([row]) for row, id in enumerate(ids.tolist())}

    def accept(self, state, results, rng):
        self.heard = results

    def population(self, state):
        raise NotImplementedError


def test_members_get_their_shares_in_whole_runs(tmp_path):
    def members(self):
        return [Member(Sampler(self, 1), 3, rebate=0), Member(Sampler(self, 2), rebate=0), Member(Sampler(self, 3), 0)]

    marks = drive(*build(tmp_path, members=members), 400)[1][:, 0]
    assert [(marks == mark).sum() for mark in (1, 2, 3)] == [300, 100, 0]
    assert (np.ptp(marks.reshape(-1, 10), axis=1) == 0).all()


def test_later_members_and_then_the_portfolio_take_the_workers_that_are_left(tmp_path):
    method, initial = build(tmp_path, members=lambda self: [Member(Sampler(self, 1)), Member(Sampler(self, 2), 0)])
    marks = drive(method, initial, 25, workers=25)[1][:, 0]
    assert marks[:20].tolist() == [1] * 10 + [2] * 10
    assert len(set(marks[20:])) == 5


@pytest.mark.parametrize("workers", [1, 7])
@pytest.mark.parametrize("room", [results.MOST_NUMBERS, 100])
def test_repeats_are_answered_from_the_record(tmp_path, monkeypatch, workers, room):
    monkeypatch.setattr(results, "MOST_NUMBERS", room)
    method, initial = build(
        tmp_path, members=lambda self: [Member(Sampler(self, 1, values=[0.0, 1, 2, 3, 4])) for _ in range(2)]
    )
    state, asked = drive(method, initial, 100, workers)
    assert len(state.record.results) <= room // 5
    assert len(np.unique(asked, axis=0)) == len(asked) or room == 100
    for member in method.members:
        assert len(member.method.told) > 25
        for id, scored in member.method.told.items():
            assert scored.genes.tolist() == [member.method.asked[id]]
            assert scored.objectives.item() == (scored.genes**2).sum()


def test_members_see_one_number_of_constraints(tmp_path):
    def score(genes):
        excess = np.tile(genes[:, 1:] - 0.5, 3)[:, : 1 + int(5 * genes[0, 1])]
        return Scored(genes, genes[:, 2:].copy(), np.maximum(excess, 0).sum(axis=1), excess)

    method, initial = build(tmp_path, members=lambda self: [Member(Sampler(self, 1))], constraints=["x[0] <= 0"])
    drive(method, initial, 200, score=score)
    told = method.members[0].method.told.values()
    assert len({scored.excess.shape for scored in told}) == 1
    assert [np.maximum(scored.excess, 0).sum() for scored in told] == pytest.approx([s.violation[0] for s in told])


def test_migrants_keep_their_constraint_values(tmp_path):
    method, initial = build(tmp_path, constraints=["x[0] >= 1", "x[1] <= 2"])
    migrants = method.emigrants(drive(method, initial, 100)[0], 3)
    assert migrants.excess == pytest.approx(np.array([1 - migrants.genes[:, 0], migrants.genes[:, 1] - 2]).T)
    state = method.start(initial, stream(1))
    method.accept(state, migrants, stream(1))
    assert state.record.best.excess.tolist() == migrants.excess[:1].tolist()


@pytest.mark.parametrize("algorithm", METHODS)
@pytest.mark.parametrize(("costly", "workers"), [(True, 1), (True, 8), (False, 1)])
@pytest.mark.parametrize(
    ("variable", "count"),
    [
        ({"type": "int", "low": -1, "high": 1, "size": 3}, 27),
        ({"type": "real", "low": 1, "high": 1, "size": 2}, 1),
        ({"type": "int", "low": 1, "high": 30, "log": True, "size": 1}, 30),
    ],
)
def test_a_small_space_is_searched_whole(tmp_path, algorithm, costly, workers, variable, count):
    method, initial = build(tmp_path, {"x": variable}, evaluations=35, costly=costly, algorithm=algorithm)
    asked = method.problem.values(drive(method, initial, 1_000, workers)[1])
    assert len(np.unique(asked, axis=0)) == count
    assert len(asked) <= (count if costly else 35)


@pytest.mark.parametrize("algorithm", ["auto", "de", {"name": "cmaes", "diagonal": False}])
def test_the_state_is_within_what_the_method_declares(tmp_path, algorithm):
    variables = {"x": REALS["x"] | {"size": 300}}
    method, initial = build(tmp_path, variables, "sum(cumsum(x)**2)", 2_500, costly=False, algorithm=algorithm)
    sizes = []
    drive(method, initial, 1_000, move=lambda state: sizes.append(len(pack(state))) or state)
    assert max(sizes) <= method.state_bytes()


def test_every_kind_of_variable_is_enumerated(tmp_path):
    variables = {
        "x": {"type": "real", "low": 0, "high": 1, "step": 0.5},
        "b": {"type": "bit"},
        "order": {"type": "permutation", "size": 3, "repeat": 2},
        "tour": {"type": "permutation", "size": 2},
    }
    space = build(tmp_path, variables, "x", costly=False)[0].space
    values = space.decode(numbered_candidates(space, np.arange(int(space_size(space)))))
    everything = product([0, 0.5, 1], [0, 1], set(permutations([0, 0, 1, 1, 2, 2])), permutations([0, 1]))
    assert sorted(values.tolist()) == sorted([x, b, *order, *tour] for x, b, order, tour in everything)


@pytest.mark.parametrize("algorithm", METHODS)
@pytest.mark.parametrize(("costly", "workers"), [(False, 1), (True, 1), (True, 12)])
@pytest.mark.parametrize(
    "job",
    [
        {"minimize": "sum(cumsum(x - 1)**4 - x)", "constraints": ["x[0] * x[1] == 1"]},
        {"minimize": "sum(cumsum(x)**2 - 9 * cos(9 * x))", "initial": [{"x": [1, 2, 3]}]},
    ],
)
def test_packing_the_state_changes_nothing(tmp_path, algorithm, costly, workers, job):
    method, initial = build(tmp_path, evaluations=10_000, costly=costly, algorithm=algorithm, **job)
    evaluations = 150 if costly else 2_000
    kept = drive(method, initial, evaluations, workers)[1]
    assert (kept == drive(method, initial, evaluations, workers, lambda state: unpack(pack(state)))[1]).all()
