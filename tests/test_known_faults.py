"""Faults that users of other optimisers have met, as far as the tests of each part do not cover them."""

import time

import numpy as np
import pytest

import islands
from tests.jobs import REALS, answer, python_job


def sphere(x):
    return float((x**2).sum())


def test_an_evaluator_that_overwrites_its_argument_harms_no_candidate():
    def vandal(x):
        value = sphere(x)
        x[:] = 99
        return value

    job = {"variables": REALS, "algorithm": "ga", "seed": 1, "stop": {"evaluations": 500}}
    assert answer(islands.run(job | {"evaluator": vandal})) == answer(islands.run(job | {"evaluator": sphere}))


@pytest.mark.parametrize("algorithm", ["auto", "ga", "sga", "es", "cmaes", "de", "nsga2", "random"])
def test_an_optimum_on_a_bound_is_approached_and_no_call_passes_it(algorithm):
    calls = []

    def second(x):
        calls.append(x.copy())
        return x[1]

    job = {"variables": {"x": {"type": "real", "low": -1.5, "high": 1.5, "size": 2}}, "evaluator": second}
    best = islands.run(job | {"algorithm": algorithm, "seed": 1, "stop": {"evaluations": 1000}})["best"]
    assert np.abs(calls).max() <= 1.5
    assert -1.5 <= best["objectives"]["fitness"] < -1.47


@pytest.mark.parametrize(("text", "values"), [("x / (x - x)", [1, 1, 1]), ("log(x)", [0, 0, 0]), ("1 / x", [-1, 1, 1])])
def test_a_reported_tree_gives_the_values_that_were_scored(text, values):
    job = {
        "variables": {"f": {"type": "tree", "functions": ["-", "/", "log"]}},
        "evaluator": lambda f: {"value": 0, "at": f(np.array([-1.0, 0.0, 1.0]))},
        "stop": {"evaluations": 1},
    }
    best = islands.run(job | {"initial": [{"f": text}]})["best"]
    as_documented = {"div": lambda a, b: a / b if b else 1, "log": lambda a: np.log(abs(a)) if a else 0}
    exported = [eval(best["variables"]["f"], as_documented, {"x": x}) for x in (-1, 0, 1)]
    assert list(best["outputs"]["at"]) == exported == values


def test_islands_start_apart_under_one_seed():
    calls = []
    job = {"variables": REALS, "algorithm": "ga", "islands": {"count": 4, "size": 10}, "seed": 42}
    islands.run(job | {"evaluator": lambda x: calls.append(tuple(x)) or sphere(x), "stop": {"generations": 0}})
    assert len(set(calls)) == len(calls) == 40


def test_a_noisy_evaluator_gets_the_same_seeds_here_and_on_three_workers(service):
    source = "import numpy\ndef f(x, seed): return float((x**2).sum() + numpy.random.default_rng(seed).normal())"
    job = python_job(source, noisy=True) | {"algorithm": "ga", "islands": {"count": 4, "size": 6}}
    job["stop"] = {"evaluations": 300}
    assert answer(service.run(job)) == answer(islands.run(job))


def test_a_call_that_fails_once_is_tried_again_and_leaves_no_trace():
    seen = set()

    def flaky(x):
        if (key := x.tobytes()) not in seen:
            seen.add(key)
            raise ConnectionError("the licence server is busy")
        return sphere(x)

    job = {"variables": REALS, "algorithm": "ga", "seed": 1, "stop": {"evaluations": 300}}
    assert answer(islands.run(job | {"evaluator": flaky})) == answer(islands.run(job | {"evaluator": sphere}))


@pytest.mark.parametrize(("count", "size"), [(1, 5), (1, 7), (1, 25), (4, 25)])
def test_nsga2_keeps_a_population_of_odd_size(count, size):
    job = {"variables": REALS, "minimize": {"a": "sum(x**2)", "b": "sum((x - 1)**2)"}, "algorithm": "nsga2", "seed": 1}
    result = islands.run(job | {"islands": {"count": count, "size": size}, "stop": {"generations": 10}})
    assert [row["evaluations"] for row in result["history"]] == [count * size * n for n in range(1, 12)]


def test_nsga2_pays_once_for_each_point_and_ends():
    calls = []

    def slow(b):
        calls.append(b)
        time.sleep(0.02)
        return {"ones": b.sum(), "number": b @ [8, 4, 2, 1]}

    job = {"variables": {"b": {"type": "bit", "size": 4}}, "minimize": "ones", "maximize": "number", "evaluator": slow}
    job |= {"algorithm": "nsga2", "islands": {"count": 1, "size": 30}, "seed": 1, "stop": {"evaluations": 1000}}
    result = islands.run(job)
    assert result["calls"] == len(calls) <= 16
    assert sorted(entry["outputs"]["number"] for entry in result["front"]) == [0, 8, 12, 14, 15]
