"""The Gaussian process against scikit-learn's, and Bayesian optimisation as the only member of a portfolio."""

import subprocess
import sys
from math import inf

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

import islands
from benchmarks import mixed_problems
from islands.algorithms.auto import Auto
from islands.algorithms.portfolio import Member, Portfolio
from islands.algorithms.surrogate.acquisition import improvement
from islands.algorithms.surrogate.bayesian import BayesianOptimisation
from islands.algorithms.surrogate.gaussian_process import GaussianProcess, Hyperparameters
from tests.algorithms.driving import EVALUATOR, check_contract

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

REALS = {"type": "real", "low": -5, "high": 5, "size": 3}
OPTIONS = {"type": "choice", "options": [0, 3, 1, 2]}
WEIGHTS, NOISE = np.array([3.0, 0.5, 0.8]), 1e-3
UNORDERED = np.array([False, False, True])


class Alone(Portfolio):
    def choose_members(self):
        method = BayesianOptimisation(self.settings, self.context, inf)
        return [Member(method, supplies_population=self.problem.noisy)]


@pytest.fixture
def alone(monkeypatch):
    monkeypatch.setattr(Auto, "choose", classmethod(lambda *arguments: Alone))


def drawn(count, seed):
    random = np.random.default_rng(seed)
    points = np.column_stack([random.random((count, 2)), random.integers(3, size=count)])
    return points, np.sin(4 * points[:, :1]) + points[:, 1:2] * points[:, 2:] + 7


def one_hot(points):
    """Two options are then one unit apart."""
    return np.hstack([points[:, :2], np.eye(3)[points[:, 2].astype(int)] / np.sqrt(2)])


def fitted(points, targets):
    process = GaussianProcess(points, UNORDERED, np.log([*WEIGHTS, NOISE]))
    process.fit(targets)
    return process


def oracle(process, points, targets):
    shape = Matern(WEIGHTS[[0, 1, 2, 2, 2]] ** -0.5, nu=2.5) + WhiteKernel(NOISE)
    kernel = ConstantKernel(process.amplitudes.item() ** 2) * shape
    return GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(one_hot(points), targets - process.means)


def assert_predicts_alike(process, other):
    wanted = drawn(9, 3)[0]
    means, deviations, _ = process.predict(wanted)
    expected, noisy = other.predict(one_hot(wanted), return_std=True)
    assert means[:, 0] == pytest.approx(expected + process.means)
    assert deviations[:, 0] ** 2 == pytest.approx(noisy**2 - NOISE * process.amplitudes**2)


def test_predictions_and_gradient_match_scikit_learn():
    process = fitted(*drawn(25, 1))
    other = oracle(process, *drawn(25, 1))
    assert_predicts_alike(process, other)
    amplitude, *lengths, noise = other.log_marginal_likelihood(other.kernel_.theta, eval_gradient=True)[1]
    assert amplitude == pytest.approx(0, abs=1e-8) and other.alpha_.sum() == pytest.approx(0, abs=1e-8)
    assert process.gradient() == pytest.approx([-lengths[0] / 2, -lengths[1] / 2, -sum(lengths[2:]) / 2, noise])


def test_believing_is_like_observing_the_means():
    (points, targets), pending = drawn(25, 1), drawn(4, 2)[0]
    process = fitted(points, targets)
    other = oracle(process, np.vstack([points, pending]), np.vstack([targets, process.predict(pending)[0]]))
    process.believe(pending)
    assert_predicts_alike(process, other)


def test_climbing_finds_the_gene_that_matters_and_the_noise():
    random = np.random.default_rng(1)
    points, tuned = random.random((120, 3)), Hyperparameters.prior(3)
    for _ in range(40):
        process = GaussianProcess(points, np.zeros(3, np.bool_), tuned.logs)
        process.fit(np.sin(9 * points[:, 1:2]) + np.random.default_rng(2).normal(0, 0.1, (120, 1)))
        tuned.climb(process.gradient())
    assert tuned.logs[1] > max(tuned.logs[[0, 2]]) + 3
    assert process.amplitudes.item() * np.exp(tuned.logs[-1] / 2) == pytest.approx(0.1, rel=0.3)


def test_improvement_is_the_lead_over_the_nearest_rival():
    front = np.array([[0.0, 4.0], [4.0, 0.0]])
    assert improvement(np.array([[1.0, 2.0], [5.0, 2.0], [-1.0, 9.0]]), front).tolist() == [2, -1, 1]
    assert improvement(np.array([[1.0], [5.0]]), np.array([[3.0]])).tolist() == [2, -2]


MIXED = {"x": REALS, "k": {"type": "int", "low": 1, "high": 900, "log": True}, "c": OPTIONS}
FIXED = {"z": {"type": "real", "low": 2, "high": 2}, "c": {"type": "choice", "options": [4]}}
SHAPES = {
    "mixed": {"variables": MIXED, "constraints": ["other <= 0.5"]},
    "never feasible": {"variables": MIXED, "constraints": ["other <= -50"]},
    "fronts": {"variables": MIXED, "minimize": {"u": "value", "v": "log(other)"}},
    "fronts, equality": {"variables": MIXED, "minimize": {"u": "value", "v": "x[0]"}, "constraints": ["other == 0.5"]},
    "noisy fronts": {"variables": MIXED, "minimize": {"u": "value", "v": "other"}, "evaluator": {"noisy": True}},
    "bits": {"variables": {"b": {"type": "bit", "size": 12}} | FIXED, "constraints": ["sum(b) == 3"]},
    "flat": {"variables": {"x": REALS} | FIXED, "minimize": "0 * value"},
    "huge": {"variables": {"x": REALS | {"low": -1e100, "high": 1e100}}, "minimize": "1e300 * value"},
    "noisy and fixed": {"variables": FIXED, "evaluator": {"noisy": True}},
}


@pytest.mark.parametrize("name", SHAPES)
def test_it_keeps_the_contract(alone, name):
    job = {"minimize": "value"} | SHAPES[name]
    check_contract(job | {"evaluator": EVALUATOR | job.get("evaluator", {})}, 50)


def median_best(job, calls, **more):
    results = [islands.run(job | {"seed": seed, "stop": {"evaluations": calls}} | more) for seed in range(5)]
    return np.median([run["best"]["objectives"]["fitness"] if run["best"]["feasible"] else inf for run in results])


@pytest.mark.parametrize(("calls", "parallelism", "factor"), [(8, 1, 2), (20, 1, 100), (24, 8, 10)])
def test_auto_beats_random_search_on_a_bowl(calls, parallelism, factor):
    job = {"variables": {"x": REALS | {"size": 2}}, "evaluator": lambda x: ((x - [3.1, -1.7]) ** 2).sum()}
    assert factor * median_best(job, calls, parallelism=parallelism) < median_best(job, calls, algorithm="random")


def test_formulas_are_applied_to_modelled_outputs(alone):
    def tuning(x):
        return {"f": 1000 * np.exp(x @ [0.3, -0.2, 0.1]), "g": x[0] * x[1], "h": x.sum(), "ok": x[2] < 4}

    def hidden(x):
        outputs = tuning(x)
        return {"value": abs(outputs["f"] / 1500 - 1) + abs(outputs["g"] - 2) + abs(outputs["h"]), "ok": outputs["ok"]}

    job = {"variables": {"x": REALS}, "constraints": ["ok == 1"]}
    stated = median_best(job | {"evaluator": tuning, "minimize": "abs(f / 1500 - 1) + abs(g - 2) + abs(h)"}, 30)
    assert 10 * stated < median_best(job | {"evaluator": hidden, "minimize": "value"}, 30)


def test_a_front_is_found_on_an_equality(alone):
    job = {"variables": {"x": REALS}, "evaluator": lambda x: {"square": x @ x}, "constraints": ["square == 4"]}
    job |= {"minimize": {"u": "x[0]", "v": "x[1]"}, "stop": {"evaluations": 60}}
    fronts = [islands.run(job | {"seed": seed})["front"] for seed in range(3)]
    radii = [[np.hypot(*point["objectives"].values()) for point in front if point["feasible"]] for front in fronts]
    assert np.median([np.count_nonzero(np.greater(front, 1.95)) for front in radii]) >= 5  # the true front is at 2


def test_it_keeps_out_of_a_region_that_fails(alone):
    def function(x):
        if x[0] > 0:
            raise ArithmeticError
        return ((x - 1) ** 2).sum()

    job = {"variables": {"x": REALS}, "evaluator": {"function": function, "retries": 0}}
    assert median_best(job, 60) < 1.3  # the least is 1, on the region's edge


def test_it_saves_calls_amid_constraints_and_crashes(alone):
    job = mixed_problems.build("fenced", 1).job(1, 1)
    assert median_best(job, 50) < median_best(job, 500, algorithm="random")


def test_a_lucky_score_is_not_trusted(alone):
    def function(x, c, seed):
        return ((x - c) ** 2).sum() + abs(c - 2) + np.random.default_rng(seed).normal()

    job = {"variables": {"x": REALS, "c": OPTIONS}, "evaluator": {"function": function, "noisy": True}}
    bests = [islands.run(job | {"seed": seed, "stop": {"evaluations": 150}})["best"]["variables"] for seed in range(3)]
    assert np.median([np.square(np.subtract(best["x"], best["c"])).sum() + abs(best["c"] - 2) for best in bests]) < 0.5


def test_wins_and_losses_are_averaged(alone):
    def lost(x, seed):
        return int(np.random.default_rng(seed).random() > 0.45 * np.exp(-(((x - 2) / 2) ** 2)))

    job = {"variables": {"x": REALS | {"size": None}}, "evaluator": {"function": lost, "noisy": True}, "parallelism": 1}
    bests = [islands.run(job | {"seed": seed, "stop": {"evaluations": 100}})["best"] for seed in range(3)]
    assert np.median([abs(best["variables"]["x"] - 2) for best in bests]) < 1


def test_scipys_slow_parts_are_loaded_only_for_a_model():
    code = "import sys, islands.algorithms.surrogate.members; assert 'scipy.special' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
