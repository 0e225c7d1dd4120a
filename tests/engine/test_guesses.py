"""Numbers whose bounds are absent or vast take their scale from `initial`."""

import json
from pathlib import Path

import numpy as np
import pytest

import islands
from islands.algorithms import ALGORITHMS
from islands.engine.plan import Plan

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROSENBROCK = "sum(100 * (x[1:] - x[:-1]**2)**2 + (1 - x[:-1])**2)"
OPEN = {
    "a": ({"type": "real"}, 0.1),
    "b": ({"type": "real", "low": 0, "size": 3}, [3e-9, 0.0, 7.3e11]),
    "c": ({"type": "real", "log": True}, 3.3e-7),
    "d": ({"type": "real", "step": 0.1, "high": 9}, 0.35),
    "e1": ({"type": "real", "low": [-1e20, 0], "high": [1e20, 1]}, [-1.7, 0.3]),
    "k": ({"type": "int"}, -12),
    "m": ({"type": "int", "log": True}, 640),
    "n": ({"type": "int", "low": 1, "step": 2}, 7),
}
VARIABLES, GUESS = ({name: entry[part] for name, entry in OPEN.items()} for part in (0, 1))


def best(job, **more):
    return islands.run(job | more)["best"]


@pytest.mark.parametrize("bounds", [{}, {"low": -1e20, "high": 1e20}, {"low": 0}], ids=str)
def test_rosenbrock_from_a_near_guess(bounds):
    job = {"variables": {"x": {"type": "real", "size": 4} | bounds}, "minimize": ROSENBROCK}
    job |= {"initial": [{"x": [1.3, 0.7, 0.8, 1.9]}], "stop": {"evaluations": 5_000, "target": 1e-6}}
    assert all(best(job, seed=seed)["objectives"]["fitness"] <= 1e-6 for seed in range(3))


@pytest.mark.parametrize("bounds", [{}, {"low": -1e20, "high": 1e20}], ids=str)
def test_an_evaluator_needs_few_calls_from_a_near_guess(bounds):
    def rosenbrock(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    job = {"variables": {"x": {"type": "real", "size": 4} | bounds}, "evaluator": rosenbrock, "parallelism": 1}
    job |= {"initial": [{"x": [1.1, 0.9, 1.05, 0.95]}], "stop": {"target": 1e-6}}
    assert np.median([islands.run(job | {"seed": seed})["evaluations"] for seed in range(3)]) < 200


def test_the_search_can_travel_far_from_the_guess():
    job = {"variables": {"x": {"type": "real"}, "k": {"type": "int"}}, "initial": [{"x": 1, "k": 0}], "seed": 1}
    found = best(job, minimize="(x / 3e7 + 1)**2 + abs(k - 4321) / 1e3", stop={"evaluations": 20_000})["variables"]
    assert found == {"x": pytest.approx(-3e7, rel=1e-4), "k": 4321}


@pytest.mark.parametrize("algorithm", list(ALGORITHMS))
def test_every_algorithm_starts_at_the_guess_and_its_spec_repeats_the_run(algorithm):
    job = {"variables": VARIABLES, "minimize": "abs(a) + abs(k) + n", "initial": [GUESS], "algorithm": algorithm}
    assert best(job, stop={"evaluations": 1})["variables"] == GUESS
    result = islands.run(job | {"stop": {"evaluations": 300}, "seed": 1})
    assert islands.run(json.loads(json.dumps(result["spec"], allow_nan=False)))["best"] == result["best"]


def test_every_initial_solution_is_exact_and_every_gene_is_valid():
    chance = np.random.default_rng(1)
    others = [GUESS | {"a": a, "b": [abs(a), 1.0, 0.0], "c": abs(a), "k": int(a)} for a in chance.normal(0, 1e3, 50)]
    plan = Plan({"variables": VARIABLES, "minimize": "a", "initial": [GUESS, *others]}, Path())
    assert [plan.problem.variables(genes) for genes in plan.initial] == [GUESS, *others]
    space = plan.problem.space
    rows = [plan.problem.variables(genes) for genes in chance.uniform(space.low, space.high, (400, space.width))]
    for row in [*rows, plan.problem.variables(space.low), plan.problem.variables(space.high)]:
        space.encode(row, "")  # which refuses what is out of bounds or between steps
    assert 0.25 < np.mean([abs(row["a"] - 0.1) < 0.2 for row in rows]) < 0.45


@pytest.mark.parametrize("variable", [{"low": -5, "high": 5}, {"low": -1e20, "high": 1e20, "scale": 0}], ids=str)
def test_plausible_bounds_or_a_scale_of_zero_leave_the_genes_alone(variable):
    plan = Plan({"variables": {"x": {"type": "real"} | variable}, "minimize": "x", "initial": [{"x": 1e-9}]}, Path())
    assert plan.initial.tolist() == [[1e-9]] and "around" not in plan.spec["variables"]["x"]


@pytest.mark.parametrize(
    ("variable", "initial", "field", "words"),
    [
        ({}, [], "variables.x.low", "a start in `initial`"),
        ({"low": 0}, [], "variables.x.high", "a start in `initial`"),
        ({"low": 0, "high": 1, "scale": 1}, [], "variables.x.around", "a start in `initial`"),
        ({}, [{}], "initial.0.x", "is missing"),
        ({}, [{"x": "3"}], "initial.0.x", "should be a number"),
        ({}, [{"x": 1e200}], "initial.0.x", "should be a number"),
        ({"log": True}, [{"x": 0}], "initial.0.x", "above 0"),
        ({"size": 2}, [{"x": 1}], "initial.0.x", "a list of 2"),
        ({"low": 2}, [{"x": 1}], "initial.0.x", "from 2"),
        ({"scale": -1}, [{"x": 1}], "variables.x.scale", "0 or more"),
    ],
)
def test_a_missing_or_bad_start_is_named(variable, initial, field, words):
    with pytest.raises(islands.JobError) as caught:
        Plan({"variables": {"x": {"type": "real"} | variable}, "minimize": "sum(x)", "initial": initial}, Path())
    assert caught.value.field == field and words in caught.value.message
