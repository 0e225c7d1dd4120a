"""Promise 1: how work is cut, ordered, lost and resumed never changes the answer."""

import numpy as np
import pytest

from tests.engine.driving import drive
from tests.jobs import REALS, SMALL_ISLANDS, SPHERE, answer

MIXED = {
    "x": {"type": "real", "low": -2, "high": 2, "size": 2},
    "n": {"type": "int", "low": 0, "high": 9},
    "c": {"type": "choice", "options": [1, 5, 9]},
}
CALLED = {"variables": REALS, "seed": 5, "evaluator": {"type": "python", "function": "m:f"}}
THREE = {"islands": {"count": 3, "interval": 3}}


def bumpy(x):
    if x[0] > 4:
        raise ValueError("too far right")
    return float(((x - 1) ** 2).sum()) if x[1] > -4 else float("nan")


def noisy(x, seed):
    return float((x**2).sum() + np.random.default_rng(seed).normal())


def with_evaluator(**settings):
    return CALLED | {"evaluator": CALLED["evaluator"] | settings}


JOBS = {
    "ga": (SPHERE | SMALL_ISLANDS, None),
    "auto": (SPHERE | THREE, None),
    "several methods": (SPHERE | {"algorithm": ["cmaes", "de", "es"], "islands": {"interval": 2, "delay": 0}}, None),
    "mixed": (SPHERE | THREE | {"variables": MIXED, "minimize": "sum(x**2) + abs(n - c)"}, None),
    "order": (
        SPHERE | THREE | {"variables": {"x": {"type": "permutation", "size": 9}}, "minimize": "x @ roll(x, 1)"},
        None,
    ),
    "constrained": (SPHERE | THREE | {"constraints": ["sum(x) <= 2"], "minimize": "sum(sqrt(x + 4))"}, None),
    "front": (SPHERE | THREE | {"minimize": {"a": "sum(x**2)", "b": "sum((x - 1)**2)"}}, None),
    "runs": (SPHERE | SMALL_ISLANDS | {"runs": 3}, None),
    "failing calls": (CALLED | SMALL_ISLANDS, bumpy),
    "auto with calls": (CALLED | {"parallelism": 8}, bumpy),
    "batch": (with_evaluator(batch=True) | THREE, lambda x: ((x - 1) ** 2).sum(axis=1)),
    "noisy": (with_evaluator(noisy=True) | SMALL_ISLANDS, noisy),
}


def everything(result):
    return answer(result), result["history"]


@pytest.mark.parametrize("name", JOBS)
def test_any_order_of_work_gives_one_answer(name):
    job, function = JOBS[name]
    job = job | {"stop": {"evaluations": 503}}
    expected, _ = drive(job, function)
    assert expected["evaluations"] == 503 * job.get("runs", 1)
    assert everything(drive(job, function, workers=5, order=1, trouble=0.02)[0]) == everything(expected)


@pytest.mark.parametrize("name", JOBS)
def test_a_job_resumed_twice_equals_a_straight_run(name):
    job, function = JOBS[name]
    result, checkpoint = drive(job | {"stop": {"evaluations": 101}}, function, workers=3, order=2)
    for budget in (202, 377):
        spec = result["spec"] | {"stop": {"evaluations": budget}}
        result, checkpoint = drive(spec, function, workers=2, order=budget, checkpoint=checkpoint)
    assert everything(result) == everything(drive(spec, function)[0])


@pytest.mark.parametrize("name", ["ga", "auto", "failing calls", "runs"])
@pytest.mark.parametrize("stop", [{"target": 0.5}, {"stagnation": 2}, {"generations": 7}], ids=str)
def test_every_stop_is_judged_in_one_order_and_can_be_resumed_from(name, stop):
    job, function = JOBS[name]
    expected, _ = drive(job | {"stop": stop}, function)
    assert expected["stop_reason"] in stop
    result, checkpoint = drive(job | {"stop": stop}, function, workers=4, order=3, trouble=0.01)
    assert everything(result) == everything(expected)

    spec = result["spec"] | {"stop": {"evaluations": result["evaluations"] + 45}}
    assert everything(drive(spec, function, checkpoint=checkpoint)[0]) == everything(drive(spec, function)[0])
