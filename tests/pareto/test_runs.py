import moocore
import numpy as np
import pytest

import islands
from benchmarks.front_problems import cases

CASES = cases(0)
METHODS = pytest.mark.parametrize("algorithm", ["nsga2", "auto"])
REAL = {"type": "real", "low": 0, "high": 1}


def points_of(result):
    return np.array([list(solution["objectives"].values()) for solution in result["front"]])


def volume(name, evaluations=None, **job):
    case = CASES[name]
    result = islands.run(case.job | {"seed": 1, "stop": {"evaluations": evaluations or case.evaluations}} | job)
    assert all(solution["feasible"] for solution in result["front"])
    return moocore.hypervolume(points_of(result), case.reference)


@METHODS
@pytest.mark.parametrize(
    ("name", "least"), [("zdt1", 0.849), ("zdt2", 0.499), ("zdt3", 1.301), ("dtlz2 shifted, 3", 0.75)]
)
def test_fronts_are_reached(algorithm, name, least):
    assert volume(name, algorithm=algorithm) >= least


def test_auto_follows_a_rotated_valley():
    assert volume("narrow valley") > 0.8


def test_auto_spreads_along_equalities():
    assert volume("on a sphere", 10_000) > 0.95  # of 1.21 - (1 - pi / 4) = 0.995
    assert volume("portfolio", 3_000) > 1.3 * volume("portfolio", 3_000, algorithm="nsga2")


def test_the_model_saves_calls():
    assert volume("zdt1", 150, evaluator=lambda x: 0.0) > volume("zdt1", 600)


@METHODS
def test_the_front_is_that_of_everything_evaluated(algorithm):
    seen = []

    def evaluate(x, n):
        seen.append((x + n, (1 - x) ** 2 + 1 / (1 + n)))
        return {"u": seen[-1][0], "v": seen[-1][1]}

    variables = {"x": REAL, "n": {"type": "int", "low": 0, "high": 3}}
    job = {"variables": variables, "evaluator": evaluate, "minimize": {"u": "u", "v": "v"}, "algorithm": algorithm}
    result = islands.run(job | {"islands": {"count": 1, "size": 7}, "stop": {"evaluations": 300}, "seed": 2})
    assert sorted(points_of(result).tolist()) == sorted(moocore.filter_dominated(np.array(seen)).tolist())


@METHODS
def test_an_exhausted_space_ends_with_each_point_once(algorithm):
    goals = {"minimize": {"u": "b @ [1, 2, 4, 8]"}, "maximize": {"v": "b @ [1, 2, 4, 8]"}, "algorithm": algorithm}
    job = {"variables": {"b": {"type": "bit", "size": 4}}, "islands": {"count": 4, "size": 25}, **goals}
    result = islands.run(job | {"stop": {"evaluations": 1_000}, "seed": 1})
    assert sorted(points_of(result)[:, 0]) == list(range(16))


@METHODS
def test_nothing_feasible_gives_the_least_violation(algorithm):
    job = {"variables": {"x": REAL}, "minimize": {"u": "x", "v": "x**2"}, "constraints": ["x >= 2"]}
    best = islands.run(job | {"algorithm": algorithm, "stop": {"evaluations": 500}, "seed": 1})["best"]
    assert not best["feasible"]
    assert best["violation"] == pytest.approx(1)


@METHODS
def test_noisy_survivors_are_scored_afresh(algorithm):
    calls = []

    def evaluate(x, seed):
        calls.append(tuple(x))
        noise = np.random.default_rng(seed).normal(0, 0.02, 2)
        return {"u": x[0] + noise[0], "v": 1 - x[0] + 4 * (x[1] - 0.3) ** 2 + noise[1]}

    evaluator = {"type": "python", "function": evaluate, "noisy": True}
    job = {"variables": {"x": REAL | {"size": 2}}, "evaluator": evaluator, "minimize": {"u": "u", "v": "v"}}
    too_long_for_models = {"name": algorithm, "horizon": 6_000}
    result = islands.run(job | {"algorithm": too_long_for_models, "stop": {"evaluations": 1_500}, "seed": 1})
    assert len(set(calls)) < 0.6 * len(calls)
    assert all(solution["samples"] > 1 for solution in result["front"])
    assert np.median([abs(solution["variables"]["x"][1] - 0.3) for solution in result["front"]]) < 0.1


def test_nsga2_takes_one_objective_and_named_operators():
    algorithm = {"name": "nsga2", "crossover": "uniform", "mutation": {"name": "gaussian", "sigma": 0.02}}
    job = {"variables": {"x": REAL | {"size": 3}}, "minimize": "sum((x - 0.3)**2)", "algorithm": algorithm}
    result = islands.run(job | {"stop": {"evaluations": 3_000}, "seed": 1})
    assert result["best"]["objectives"]["fitness"] < 1e-5
    assert result["spec"]["algorithm"]["crossover"]["name"] == "uniform"
