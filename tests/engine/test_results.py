"""Promises 3, 4 and 5, and what results say."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest

import islands
from islands.core.serialization import pack
from islands.engine.front import CAPACITY, extend_front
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
    bests = [islands.run(job, seed=seed, stop={"evaluations": 1500})["best"] for seed in range(8)]
    assert all(best["violation"] == pytest.approx(max(best["outputs"]["s"] - 1.5, 0)) for best in bests)
    assert sum(best["feasible"] and 1.2 < sum(best["variables"]["x"]) < 1.55 for best in bests) >= 6


def test_causes_that_differ_only_in_a_measurement_count_as_one():
    def diverging(x):
        raise ValueError(f"diverged at {x}")

    (cause,) = islands.run(CALLED | {"evaluator": diverging}, stop={"evaluations": 30})["causes"]
    assert cause["count"] == 30 and "diverged at [" in cause["cause"]


def sampled(seed, spread=3):
    return np.random.default_rng(seed).normal(0, spread)


@pytest.mark.parametrize("stop", [{"target": 9.0, "evaluations": 60}, {"seconds": 0.1}], ids=str)
@pytest.mark.parametrize("change", [{"runs": 3}, {"noisy": True}], ids=str)
def test_runs_and_noise_end_cleanly_with_paid_calls_still_queued(change, stop):
    def slow(x):
        time.sleep(0.011)
        return float((x**2).sum())

    evaluator = {"function": slow, "noisy": "noisy" in change}
    result = islands.run(CALLED | SMALL_ISLANDS | {"evaluator": evaluator, "runs": change.get("runs", 1), "stop": stop})
    assert result["state"] == "succeeded" and result["best"]


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_target_is_met_only_by_a_fresh_mean(seed):
    job = {"variables": REALS, "seed": seed, "stop": {"target": 5, "evaluations": 1_500}}
    flat = islands.run(job, evaluator={"function": lambda x, seed: 10 + sampled(seed), "noisy": True})
    assert (flat["stop_reason"], flat["evaluations"], flat["calls"]) == ("evaluations", 1_500, 1_500)
    bowl = islands.run(job, evaluator={"function": lambda x, seed: x @ x + 3 + sampled(seed), "noisy": True})
    assert bowl["stop_reason"] == "target" and bowl["best"]["objectives"]["fitness"] <= 5 <= bowl["best"]["samples"]


def test_ctrl_c_shows_the_best_so_far_and_carries_the_result():
    values = []

    def interrupted(x):
        if len(values) == 150:
            raise KeyboardInterrupt
        values.append(float((x**2).sum()))
        return values[-1]

    with pytest.raises(KeyboardInterrupt) as caught:
        islands.run(CALLED | {"evaluator": interrupted, "algorithm": "ga", "islands": {"count": 1, "size": 10}})
    result = caught.value.result
    assert (result["state"], result["calls"], result["best"]["objectives"]) == (
        "cancelled",
        150,
        {"fitness": min(values)},
    )
    assert str(min(values)) in caught.value.__notes__[0]


@pytest.mark.parametrize("named", [True, False])
def test_a_hung_call_does_not_outlast_the_deadline_in_this_process(named):
    source = "import time\nwaits = [600] + [0.02] * 4\ndef f(x):\n    time.sleep(waits.pop())\n    return x @ x"
    exec(source, module := {})
    evaluator = {"type": "python", "function": "model:f"} if named else module["f"]
    result = islands.run(CALLED | {"files": {"model.py": source}, "evaluator": evaluator, "stop": {"seconds": 1.5}})
    assert (result["stop_reason"], result["calls"]) == ("seconds", 4)


def test_a_common_cause_is_not_crowded_out_by_variants_of_another():
    calls = iter(range(10**9))

    def failing(x):
        if (call := next(calls)) == 0 or call % 4 == 0:
            return 1.0
        if call < 38:
            raise MemoryError(f"mesh of {1000 + 7 * call} cells")
        raise ValueError("no convergence")

    job = CALLED | {"evaluator": {"function": failing, "retries": 0}, "algorithm": "random"}
    causes = islands.run(job, stop={"evaluations": 280})["causes"]
    assert [(cause["cause"].splitlines()[-1][:10], cause["count"]) for cause in causes] == [
        ("ValueError", 182),
        ("MemoryErro", 28),
    ]


def test_the_default_budget_doubles_while_the_search_is_still_improving():
    job = CALLED | {"algorithm": "ga", "variables": {"x": REALS["x"] | {"size": 5}}}
    level, gaining = (islands.run(job, evaluator=lambda x, floor=floor: floor + abs(x - 1).sum()) for floor in (1e6, 0))
    assert (level["stop_reason"], level["evaluations"], level["notes"]) == ("convergence", 1_000, [])
    assert gaining["evaluations"] in (2_000, 4_000, 8_000, 16_000)
    assert answer(islands.run(gaining["spec"], evaluator=lambda x: abs(x - 1).sum())) == answer(gaining)
    short = islands.run(job, evaluator=lambda x: abs(x - 1).sum(), stop={"evaluations": 200})
    assert "still improving" in short["notes"][0]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"algorithm": {"name": "cmaes", "diagonal": False}, "islands": {"count": 64}}, "algorithm"),
        ({"algorithm": "ga", "islands": {"count": 2_048, "size": 4, "topology": "full"}}, "islands.topology"),
    ],
)
def test_the_limit_on_memory_counts_methods_and_migrants(change, field):
    with pytest.raises(islands.JobError, match="GiB") as refusal:
        islands.run(SPHERE | {"variables": {"x": REALS["x"] | {"size": 2_000 if field == "algorithm" else 4}}} | change)
    assert refusal.value.field == field
