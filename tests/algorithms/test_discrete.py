"""`auto` on bits, choices and permutations, alone and mixed with numbers."""

from collections import Counter

import numpy as np
import pytest

import islands
from benchmarks import combinatorial_problems, mixed_problems
from islands.algorithms.base import Demand
from islands.algorithms.local.gomea import linkage_tree
from tests.algorithms.driving import EVALUATOR, Driver

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

REALS = {"type": "real", "low": -5, "high": 5, "size": 3}
OPTIONS = {"type": "choice", "options": [0, 3, 1, 2]}


def solve(job, evaluations, **more):
    return islands.run(job | {"stop": {"evaluations": evaluations}, "seed": 1} | more)


def value(result):
    assert result["best"]["feasible"]
    return result["best"]["objectives"]["fitness"]


@pytest.mark.parametrize(
    ("variable", "candidates"),
    [
        ({"type": "bit", "size": 4}, 16),
        ({"type": "bit", "size": 7}, 128),
        ({"type": "permutation", "size": 5}, 120),
        ({"type": "permutation", "size": 3, "repeat": 2}, 90),
    ],
)
def test_a_small_space_is_searched_whole_once_and_the_job_ends(variable, candidates):
    calls = []

    def function(v):
        calls.append(tuple(v))
        return float(v @ np.sin(np.arange(len(v))))

    result = solve({"variables": {"v": variable}, "evaluator": {"function": function}, "minimize": "value"}, 1000)
    assert result["evaluations"] == len(calls) == len(set(calls)) == candidates
    assert value(result) == min(function(np.array(call)) for call in set(calls))


@pytest.mark.parametrize("more", [{}, {"parallelism": 4}, {"islands": {"count": 2, "size": 5}}])
def test_one_choice_of_three(more):
    calls = []

    def function(metal):
        calls.append(metal)
        return {"steel": 2, "brass": 1, "lead": 3}[metal]

    variables = {"metal": {"type": "choice", "options": ["steel", "brass", "lead"]}}
    result = islands.run({"variables": variables, "evaluator": function, "seed": 1} | more)
    assert (result["state"], result["best"]["variables"]) == ("succeeded", {"metal": "brass"})
    assert result["evaluations"] == 3 * more.get("islands", {}).get("count", 1)


@pytest.mark.parametrize(
    "job",
    [
        {"variables": {"p": {"type": "permutation", "size": 30}}},
        {"variables": {"b": {"type": "bit", "size": 40}}},
        {"variables": {"x": REALS, "c": OPTIONS}},
        {"variables": {"x": REALS}, "minimize": {"u": "value", "v": "other"}},
        {"variables": {"t": {"type": "tree"}}},
    ],
    ids=["order", "bits", "mixed", "front", "tree"],
)
def test_members_and_not_filling_keep_many_workers_busy(job):
    driver = Driver(job | {"evaluator": EVALUATOR, "algorithm": {"horizon": 10_000}}).run(500)
    method, state = driver.method, driver.state
    before = sum(account.asked for account in state.accounts)
    for _ in range(10):
        assert len(method.ask(state, Demand(30, 30, 300), driver.rng)) == 30
    assert sum(account.asked for account in state.accounts) - before >= 300


def test_moves_found_by_overlapping_batches_add_up():
    """Sixteen at a time and one step for each round would gain about 50 bits in these calls."""
    job = {"variables": {"b": {"type": "bit", "size": 300}}, "evaluator": lambda b: b.sum(), "parallelism": 16}
    assert np.median([value(solve(job, 800, seed=seed)) for seed in range(3)]) < 50


def test_initial_solutions_come_first_and_are_built_on():
    job = combinatorial_problems.drawn("onemax-400", 0).job
    start = np.array(job["define"]["goal"])
    start[:3] ^= 1
    assert value(solve(job, 1, initial=[{"x": start.tolist()}])) == 397
    assert value(solve(job, 1500, initial=[{"x": start.tolist()}])) == 400


@pytest.mark.parametrize(("name", "evaluations"), [("onemax-1000", 8_000), ("traps-50", 100_000)])
def test_reaches_a_known_optimum(name, evaluations):
    case = combinatorial_problems.drawn(name, 2)
    assert value(solve(case.job, evaluations)) == case.best


def test_a_knapsack_matches_dynamic_programming():
    rng = np.random.default_rng(3)
    weights = rng.integers(1, 100, 60)
    profits, best = weights + rng.integers(0, 30, 60), np.zeros(501)
    for weight, profit in zip(weights, profits, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + profit)
    assert value(solve(combinatorial_problems.knapsack(profits, weights, 500), 50_000)) >= 0.995 * best[-1]


def test_a_tour_of_a_circle_goes_round_it():
    job = combinatorial_problems.drawn("tour-40", 0).job
    angles = np.random.default_rng(0).permutation(40) * np.pi / 20
    job["define"] = {"X": np.cos(angles).tolist(), "Y": np.sin(angles).tolist()}
    assert value(solve(job, 10_000)) == pytest.approx(80 * np.sin(np.pi / 40))


@pytest.mark.parametrize("name", ["nug12", "knapPI_3_100_1000_1", "ft06"])
def test_small_public_instances(name, shared_data):
    case = combinatorial_problems.public(shared_data)[name]
    assert value(solve(case.job, 60_000)) == pytest.approx(case.best, rel=0.01)


def test_linkage_finds_genes_that_vary_together():
    rng = np.random.default_rng(0)
    owners = rng.permutation(np.arange(12) % 4)
    order, groups = linkage_tree(rng.integers(2, size=(200, 4))[:, owners].astype(float), rng)
    found = [set(order[start:stop]) for start, stop in groups]
    assert all(set(np.flatnonzero(owners == owner)) in found for owner in range(4))


@pytest.mark.parametrize("limit", ["sum(x) >= 3 + c", "sum(x) == 3 + c"])
def test_numbers_converge_on_a_boundary(limit):
    job = {"variables": {"x": REALS, "c": OPTIONS}, "minimize": "sum(x**2) + c", "constraints": [limit]}
    assert value(solve(job, 2_000)) == pytest.approx(3, abs=1e-5)


def test_numbers_converge_beside_a_permutation_and_many_bits():
    variables = {"x": REALS, "p": {"type": "permutation", "size": 8}, "b": {"type": "bit", "size": 20}}
    formula = "sum((x - p[:3] / 3)**2) + sum(abs(p - goal)) + (sum(b) - 4)**2"
    job = {"variables": variables, "define": {"goal": [3, 1, 7, 0, 2, 6, 5, 4]}, "minimize": formula}
    assert value(solve(job, 20_000)) < 1e-10


def test_a_run_improves_past_its_horizon():
    job = combinatorial_problems.drawn("assignment-15", 0).job | {"algorithm": {"horizon": 1000}}
    assert value(solve(job, 20_000)) < value(solve(job, 1000))


def test_the_surrogate_saves_calls_amid_constraints_and_crashes():
    job = mixed_problems.build("fenced", 1).job(200, 1)
    result = islands.run(job)
    assert result["failures"]["error"]
    assert value(result) < value(solve(job, 2_000, algorithm="ga"))


def test_a_lucky_score_is_not_trusted():
    calls = Counter()

    def function(x, c, seed):
        calls[(*x, c)] += 1
        return ((x - c) ** 2).sum() + abs(c - 2) + np.random.default_rng(seed).normal()

    job = {"variables": {"x": REALS, "c": OPTIONS}, "evaluator": {"function": function, "noisy": True}}
    best = solve(job, 300, minimize="value")["best"]["variables"]
    assert best["c"] == 2 and np.square(np.subtract(best["x"], 2)).sum() < 0.5
    assert calls[(*best["x"], 2)] > 1
