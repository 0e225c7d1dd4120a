"""`auto` on simulators that print few digits, fail, and are paid for by the call. Each is judged over several seeds."""

from pathlib import Path

import numpy as np
import pytest

from islands.algorithms.base import Demand
from islands.algorithms.surrogate.trust_region import TrustRegion, quadratics
from islands.core.rng import stream
from islands.engine.plan import Plan
from islands.evaluators.outcomes import Outcome, Outcomes
from tests.algorithms.driving import EVALUATOR, check_contract

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SEEDS = range(1, 4)
TIMES = np.geomspace(0.01, 50, 25)


def printed(numbers, digits=6):
    return np.char.mod(f"%.{digits}g", numbers).astype(float)


def reals(size, low=-2, high=2, **more):
    return {"x": {"type": "real", "low": low, "high": high, "size": size} | more}


def run(job, simulate, seed, rounds, workers=1, target=-np.inf, digits=6, overlap=False):
    """The portfolio's state after the target is met or the rounds are over. A simulator fails by returning None. With
    `overlap`, results come back one at a time and in any order."""
    plan = Plan(job | {"evaluator": EVALUATOR, "stop": {"evaluations": rounds * workers}}, Path())
    method, problem, rng, chance = plan.algorithms[0], plan.problem, stream(seed), np.random.default_rng(seed)
    state, pending, asked = method.start(plan.initial, rng), {}, 0
    while state.record.spent < rounds * workers and not best(state) <= target:
        free = workers - len(pending)
        for genes in method.ask(state, Demand(free, free, workers), rng).copy():
            pending[asked], asked = genes, asked + 1
        ids = chance.choice(list(pending), 1) if overlap else np.array(list(pending))
        genes = np.array([pending.pop(number) for number in ids])
        replies = [simulate(**{k: np.array(v) for k, v in problem.variables(row).items()}) for row in genes]
        outcomes = [
            Outcome({name: printed(output, digits) for name, output in reply.items()})
            if reply
            else Outcome({}, 0.0, "error", "diverged")
            for reply in replies
        ]
        method.tell(state, ids, problem.score(genes, Outcomes.of(outcomes)), rng)
    return state


def best(state):
    found = state.record.best
    return found.objectives.item() if len(found) and found.violation[0] == 0 else np.inf


def solves(job, simulate, target, rounds, **how):
    """Whether most seeds do."""
    return np.median([best(run(job, simulate, seed, rounds, target=target, **how)) for seed in SEEDS]) <= target


def tank(x):
    """A box. With a volume of 1000 and a ratio of 1, the least has a square base and is half as high as wide."""
    return {
        "area": 2 * (x[0] * x[1] + x[1] * x[2] + x[0] * x[2]),
        "volume": x.prod(),
        "ratio": x[2] / x[0] + x[2] / x[1],
    }


TANK = {"variables": reals(3, 1, 40), "minimize": "area", "constraints": ["volume == 1000", "ratio <= 1"]}
LEAST_AREA = 4 * 2000 ** (2 / 3)


def decays(x):
    return {"signal": np.exp(-np.outer(TIMES, x[3:])) @ x[:3]}


@pytest.mark.parametrize(
    "how",
    [{"rounds": 60}, {"rounds": 18, "workers": 8}, {"rounds": 22, "workers": 8, "overlap": True}],
    ids=["serial", "in rounds", "as they come"],
)
def test_an_equality_and_a_limit_hold_on_six_digits(how):
    assert solves(TANK, tank, 1.0001 * LEAST_AREA, **how)


def test_a_sum_of_squares_needs_a_few_calls_for_each_parameter():
    job = {
        "variables": reals(6, 1e-5, 1e4, log=True),
        "define": {"measured": decays(np.array([1, 2, 0.5, 0.1, 1, 10]))["signal"].tolist()},
        "minimize": "sum((signal - measured)**2)",
        "initial": [{"x": [2, 1, 1, 0.3, 2, 4]}],
    }
    assert solves(job, decays, 1e-8, 50)


def test_the_kinks_of_a_formula_are_not_in_the_model():
    job = {"variables": reals(4), "minimize": "max(abs(y - 3)) + abs(x[3] - 0.25)"}
    assert solves(job, lambda x: {"y": 3 + np.sinh(np.cumsum(x[:3] - [0.5, -1, 0.7]) + x[3] - 0.25)}, 1e-4, 40)


def test_inputs_and_outputs_may_be_coarse():
    job = TANK | {"constraints": ["volume >= 1000", "ratio <= 1"]}
    assert solves(job, lambda x: tank(printed(x, 3)), 1.01 * LEAST_AREA, 60, digits=4)


def test_random_failures_cost_little_more_than_themselves():
    chance = np.random.default_rng(1)
    assert solves(TANK, lambda x: tank(x) if chance.random() > 0.2 else None, 1.0001 * LEAST_AREA, 90)


@pytest.mark.parametrize("failure", [None, {"value": 1e10}], ids=["error", "huge value"])
def test_it_slides_along_the_edge_of_a_failing_region(failure):
    def simulate(x):
        return {"value": (x[0] - 2) ** 2 + 3 * (x[1] - 2) ** 2 + x[2] ** 2} if x[0] + x[1] < 2 else failure

    assert solves({"variables": reals(3)}, simulate, 3.03, 100)


def test_it_starts_again_once_it_has_converged():
    def simulate(x):
        return {"value": min(1 + x @ x, 0.3 * (x - 1.7) @ (x - 1.7)), "reach": x.sum()}

    assert solves({"variables": reals(2), "constraints": ["reach <= 9"]}, simulate, 1e-6, 150)


def test_few_calls_are_near_repeats():
    genes = run(TANK, tank, 1, 120).record.results.genes / 39
    gaps = [np.abs(genes[:row] - genes[row]).max(axis=1).min() for row in range(1, len(genes))]
    assert np.mean(np.array(gaps) < 1e-6) < 0.1


def test_it_moves_the_reals_of_a_mixed_job():
    def simulate(x, walls):
        return tank(x) | {"area": tank(x)["area"] + 50 * abs(walls - 2)}

    job = TANK | {"variables": TANK["variables"] | {"walls": {"type": "int", "low": 1, "high": 3}}}
    assert solves(job, simulate, 1.0001 * LEAST_AREA, 200)


def test_a_long_job_with_exact_outputs_goes_to_quicker_methods():
    plan = Plan({"variables": reals(2), "evaluator": EVALUATOR, "stop": {"evaluations": 10_000}}, Path())
    method, rng, asked = plan.algorithms[0], stream(1), 0
    state = method.start(plan.initial, rng)
    while asked < 1_000:
        genes = method.ask(state, Demand(1, method.batch_limit, 1), rng).copy()
        outcomes = Outcomes({"value": np.abs(np.sin(3 * genes + 1)).sum(axis=1)}, np.zeros(len(genes)), {})
        method.tell(state, asked + np.arange(len(genes)), plan.problem.score(genes, outcomes), rng)
        asked += len(genes)
    assert isinstance(method.members[0].method, TrustRegion) and 0 < state.accounts[0].asked < 10


@pytest.mark.parametrize("limit", [None, "<= 0.5", "== 0.5"])
def test_it_keeps_the_protocol(limit):
    job = {"variables": reals(2), "evaluator": EVALUATOR, "constraints": [f"other {limit}"] if limit else []}
    assert not check_contract(job | {"stop": {"evaluations": 1_000}}, 80).ended


def test_a_model_follows_an_exact_quadratic_and_smooths_a_noisy_one():
    chance = np.random.default_rng(1)
    points, hessian, gradient = chance.uniform(-1, 1, (40, 3)), np.diag([1.0, 1e3, -5]) + 2, np.array([3.0, 0, -1])
    exact = points @ gradient + np.einsum("ij,jk,ik->i", points, hessian, points) / 2
    models = quadratics.fit(points, np.column_stack([exact, exact + chance.normal(0, 0.01, 40)]), *np.zeros((2, 2)))
    np.testing.assert_allclose(models.hessians[0], hessian, atol=1e-6)
    np.testing.assert_allclose(models.gradients, [gradient, gradient], atol=0.05)
    assert models.errors[0] < 1e-3 < models.errors[1] < 0.1


def test_rounding_is_read_from_the_digits():
    numbers = np.random.default_rng(1).uniform(100, 999, 12)
    columns = [printed(numbers), numbers.round(1), printed(numbers * 1e-9, 3), numbers, np.ones(12)]
    assert quadratics.rounding(np.column_stack(columns)) == pytest.approx([1e-3, 0.1, 1e-9, 0, 0], rel=1e-9, abs=0)
