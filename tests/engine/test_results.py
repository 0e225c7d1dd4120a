"""Promises 3, 4 and 5, and what results say."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest

import islands
from islands.core.serialization import pack
from islands.engine.results.front import CAPACITY, extend_front
from tests.engine.driving import drive
from tests.jobs import REALS, SMALL_ISLANDS, SPHERE, answer

CALLED = {"variables": REALS, "seed": 2}


def recorded(job, function=lambda x: float((x**2).sum())):
    values = []

    def evaluator(x):
        values.append(function(x))
        return values[-1]

    return islands.run(CALLED | job | {"evaluator": evaluator}), values


def test_the_best_is_the_best_ever_evaluated_even_without_elites():
    algorithm = {
        "name": "ga",
        "survivors": {"name": "generational", "elites": 0},
        "mutation": {"name": "random_reset", "rate": 0.9},
    }
    result, values = recorded(
        {"algorithm": algorithm, "islands": {"count": 3, "size": 10}, "stop": {"evaluations": 307}}
    )
    assert len(values) == result["evaluations"] == result["calls"] == 307
    assert result["best"]["objectives"] == {"fitness": min(values)}
    assert float((np.array(result["best"]["variables"]["x"]) ** 2).sum()) == min(values)
    curve = [row["best"] for row in result["history"]]
    assert curve == sorted(curve, reverse=True) and curve[-1] == min(values)


def test_a_target_counts_up_to_the_candidate_that_met_it():
    job = {"maximize": "-value", "algorithm": "ga", "islands": {"count": 1, "size": 20}, "stop": {"target": -0.5}}
    result, values = recorded(job)
    assert result["stop_reason"] == "target"
    assert result["evaluations"] == 1 + next(index for index, value in enumerate(values) if value <= 0.5)
    assert result["best"]["objectives"]["fitness"] == -values[result["evaluations"] - 1]


def test_stagnation_counts_generations_after_the_last_gain():
    result = islands.run(SPHERE | SMALL_ISLANDS | {"minimize": "0 * x[0]", "stop": {"stagnation": 6}})
    assert (result["stop_reason"], result["generation"], result["evaluations"]) == ("stagnation", 6, 7 * 24)


def test_seconds_stop_a_job_that_has_no_other_end():
    result = islands.run(SPHERE | SMALL_ISLANDS | {"stop": {"seconds": 0.2}})
    assert result["stop_reason"] == "seconds" and result["seconds"] >= 0.2 and result["best"]


@pytest.mark.parametrize("algorithm", ["auto", "ga"])
def test_nothing_feasible_is_said_plainly(algorithm):
    job = {"variables": {"x": {"type": "real", "low": 0, "high": 1}}, "minimize": "x", "constraints": ["x >= 2"]}
    best = islands.run(job | {"algorithm": algorithm, "seed": 1, "stop": {"evaluations": 3000}})["best"]
    assert best["feasible"] is False
    assert best["violation"] == pytest.approx(1, abs=1e-2) == 2 - best["variables"]["x"]


def test_a_job_whose_calls_all_fail_ends_early_with_the_traceback():
    result = islands.run(CALLED | {"evaluator": lambda x: 1 / 0, "stop": {"evaluations": 10**6}})
    assert (result["state"], result["best"], result["failures"]["error"]) == ("failed", None, 100)
    assert "Traceback" in result["error"] and "ZeroDivisionError" in result["error"]


def test_a_formula_that_is_never_finite_fails():
    result = islands.run(SPHERE | {"minimize": "log(-1 - x[0]**2)", "stop": {"evaluations": 50}})
    assert result["state"] == "failed" and "not a finite number" in result["error"]
    json.dumps(result, allow_nan=False)


def test_slow_calls_are_made_once_for_each_candidate():
    def slow(b):
        time.sleep(0.011)
        return int(b.sum())

    job = {"variables": {"b": {"type": "bit", "size": 4}}, "evaluator": slow, "algorithm": "ga", "seed": 1}
    result = islands.run(job | {"islands": {"count": 1, "size": 30}, "stop": {"evaluations": 1000}})
    assert result["evaluations"] == 1000 and result["calls"] <= 16


def test_a_slow_call_among_cheap_ones_is_not_made_again():
    slow_calls = []

    def mostly_quick(b):
        if b.all():
            slow_calls.append(b)
            time.sleep(0.011)
        return -int(b.sum())

    job = {"variables": {"b": {"type": "bit", "size": 30}}, "evaluator": mostly_quick, "algorithm": "ga", "seed": 1}
    result = islands.run(job | {"islands": {"count": 1, "size": 20}, "stop": {"evaluations": 4000}})
    assert result["best"]["objectives"] == {"fitness": -30} and len(slow_calls) == 1


def test_a_noisy_best_is_a_fresh_mean_within_the_budget():
    samples = {}

    def noisy(x, seed):
        value = float((x**2).sum() + np.random.default_rng(seed).normal())
        samples.setdefault(tuple(x), []).append(value)
        return value

    result = islands.run(CALLED | {"evaluator": {"function": noisy, "noisy": True}, "stop": {"evaluations": 2000}})
    best = result["best"]
    assert sum(map(len, samples.values())) == result["evaluations"] == 2000
    assert best["samples"] >= 100
    assert best["objectives"]["fitness"] == pytest.approx(
        np.mean(samples[tuple(best["variables"]["x"])][-best["samples"] :])
    )
    assert sum(value**2 for value in best["variables"]["x"]) < 1


def test_runs_are_independent_and_summed_up():
    result = islands.run(SPHERE | SMALL_ISLANDS | {"runs": 7, "stop": {"target": 0.3, "evaluations": 400}})
    runs = result["runs"]
    assert len(set(runs["values"])) == runs["count"] == 7
    assert runs["hits"] == sum(value <= 0.3 for value in runs["values"])
    assert (runs["mean"], runs["median"]) == pytest.approx((np.mean(runs["values"]), np.median(runs["values"])))
    assert result["evaluations"] == sum(runs["evaluations"])
    assert result["best"]["objectives"]["fitness"] == min(runs["values"])


def test_a_drawn_seed_is_reported_and_the_spec_repeats_the_run():
    first = islands.run({"variables": REALS, "minimize": "sum(abs(x))", "stop": {"evaluations": 300}})
    again = islands.run(first["spec"])
    assert (answer(again), again["spec"]) == (answer(first), first["spec"])


def test_checkpoints_level_off():
    job = SPHERE | {"algorithm": "ga", "islands": {"count": 2, "size": 25, "interval": 1}}
    short, long = (len(pack(drive(job | {"stop": {"generations": last}})[1])) for last in (1000, 8000))
    assert long < 1.1 * short


def test_a_front_is_every_undominated_point_once():
    points = np.random.default_rng(0).integers(0, 12, (400, 3)).astype(float)
    points = points[points.sum(axis=1) > 12]
    rows, _ = extend_front(points[:0], points, np.zeros(len(points)))
    undominated = {tuple(p) for p in points if not ((points <= p).all(axis=1) & (points < p).any(axis=1)).any()}
    assert sorted(map(tuple, points[rows])) == sorted(undominated)


def test_a_full_front_is_thinned_evenly_and_keeps_its_ends():
    shares = np.random.default_rng(0).random(3 * CAPACITY)
    rows, _ = extend_front(np.empty((0, 2)), np.column_stack([shares, 1 - shares]), np.zeros(len(shares)))
    kept = np.sort(shares[rows])
    assert len(kept) < CAPACITY and (kept[0], kept[-1]) == (shares.min(), shares.max())
    assert np.diff(kept).max() < 8 / CAPACITY


def test_the_library_imports_neither_the_service_nor_its_frameworks():
    code = (
        "import importlib, pkgutil, sys, islands\n"
        "for module in pkgutil.walk_packages(islands.__path__, 'islands.'):\n"
        "    module.name.endswith('__main__') or importlib.import_module(module.name)\n"
        "print(sorted({'ray', 'fastapi', 'service', 'workers'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    "evaluator", [{"type": "python", "function": "model:f"}, {"type": "command", "argv": [sys.executable, "model.py"]}]
)
def test_one_fault_is_one_cause_wherever_it_ran(evaluator):
    files = {"model.py": "def f(x): return 1 / 0\nif __name__ == '__main__': f(0)"}
    (cause,) = islands.run(CALLED | {"files": files, "evaluator": evaluator, "stop": {"evaluations": 3}})["causes"]
    assert cause["count"] == 3 and 'File "model.py", line 1' in cause["cause"]


def test_a_noisy_constraint_is_judged_on_the_mean_that_is_reported():
    def noisy(x, seed):
        return {"value": float(((x - 1) ** 2).sum()), "s": x.sum() + np.random.default_rng(seed).normal(0, 0.2)}

    job = CALLED | {"evaluator": {"function": noisy, "noisy": True}, "constraints": ["s <= 1.5"]}
    best = islands.run(job, stop={"evaluations": 1500})["best"]
    assert best["violation"] == pytest.approx(max(best["outputs"]["s"] - 1.5, 0))
    assert best["feasible"] and sum(best["variables"]["x"]) < 1.55


def test_causes_that_differ_only_in_a_measurement_count_as_one():
    def diverging(x):
        raise ValueError(f"diverged at {x}")

    (cause,) = islands.run(CALLED | {"evaluator": diverging}, stop={"evaluations": 30})["causes"]
    assert cause["count"] == 30 and "diverged at [" in cause["cause"]
