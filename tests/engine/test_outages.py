"""Outages, bad machines and hung calls, on the fake clock."""

import math

import numpy as np
import pytest

import islands
from tests.jobs import REALS, SMALL_ISLANDS, answer
from tests.simulation import Cluster, lognormal

JOB = {"variables": REALS, "seed": 3, "stop": {"evaluations": 400}}
METHODS = {"serial": {"parallelism": 1}, "fixed lag": {"parallelism": 6}, "islands": SMALL_ISLANDS}


def bowl(x):
    return float((np.abs(x - 1) ** 1.5).sum())


def with_outage(cluster, start, end, function=bowl, reply=None):
    def licensed(x):
        if start <= cluster.now() < end:
            if reply is None:
                raise RuntimeError("no licence")
            return reply
        return function(x)

    return licensed


def undisturbed(job, function=bowl):
    return answer(islands.run(job | {"evaluator": function}))


@pytest.mark.parametrize("reply", [None, math.nan])
@pytest.mark.parametrize("method", METHODS)
def test_a_job_pauses_through_an_outage_and_gives_its_undisturbed_answer(method, reply):
    job = JOB | METHODS[method]
    with Cluster(4, 0.1, machines=2) as cluster:
        id = cluster.submit(job, with_outage(cluster, 3, 18, reply=reply))
        cluster.advance(10)
        paused = cluster.status(id)
        cluster.advance(7)
        assert ("no licence" if reply is None else "finite") in paused["waiting"]
        assert cluster.status(id)["evaluations"] == paused["evaluations"] < 200
        cluster.wait(id)
        assert answer(cluster.result(id)) == undisturbed(job)
        assert cluster.store.calls(id).page(1, 0)[0] == cluster.status(id)["calls"] == len(cluster.calls)
        good = [tuple(call.values) for call in cluster.calls if not 3 <= call.began < 18]
        assert len(good) - len(set(good)) <= 2  # one control for each machine


def test_an_outage_costs_a_job_that_is_not_repeatable_no_budget():
    with Cluster(6, lognormal(0.1), machines=2) as cluster:
        result = cluster.run(JOB | {"seed": None}, with_outage(cluster, 3, 18))
        good = {tuple(call.values): bowl(call.values) for call in cluster.calls if not call.outcome.failure}
    assert (result["evaluations"], sum(result["failures"].values()), len(good)) == (400, 0, 400)
    assert result["best"]["objectives"]["fitness"] == min(good.values())


def test_an_outage_among_cheap_calls_spends_no_budget():
    job = JOB | SMALL_ISLANDS | {"stop": {"evaluations": 3_000}}
    with Cluster(1, 1e-4) as cluster:
        result = cluster.run(job, with_outage(cluster, 0.1, 10))
        assert cluster.now() > 10
    assert answer(result) == undisturbed(job)


def test_an_outage_in_a_later_run_leaves_the_runs_undisturbed():
    job = JOB | {"runs": 5, "parallelism": 1, "stop": {"evaluations": 120}}
    with Cluster(1, 0.1) as cluster:
        assert answer(cluster.run(job, with_outage(cluster, 23.5, 60))) == undisturbed(job)


def test_candidates_that_really_fail_are_counted_and_cost_few_controls():
    def fragile(x):
        return bowl(x) if math.sin(1e6 * x[0]) > 0.4 else 1 / 0

    job = JOB | SMALL_ISLANDS
    with Cluster(3, 0.1) as cluster:
        result = cluster.run(job, fragile)
    assert answer(result) == undisturbed(job, fragile)
    distinct = len({tuple(call.values) for call in cluster.calls})
    assert result["failures"]["error"] > 50 and 1 <= len(cluster.calls) - distinct <= 4


def test_an_outage_without_end_fails_the_job_and_a_resume_goes_on():
    job, down = JOB | {"parallelism": 2}, [True]
    with Cluster(2, 0.1) as cluster:
        id = cluster.submit(job, lambda x: 1 / 0 if down[0] and cluster.now() > 8 else bowl(x))
        cluster.wait(id)
        failed = cluster.result(id)
        assert failed["state"] == "failed" and "ZeroDivisionError" in failed["error"]
        assert failed["best"] and failed["failures"]["error"] == 0
        down[0] = False
        cluster.controller.resume(id, None)
        cluster.wait(id)
        assert answer(cluster.result(id)) == undisturbed(job)


@pytest.mark.parametrize("seed", [3, None])
@pytest.mark.parametrize("fault", ["calls fail", "import fails"])
def test_a_bad_machine_is_set_aside_and_named(fault, seed):
    job = JOB | {"seed": seed, "parallelism": 6}
    with Cluster(6, lambda values: 0.02 if cluster.machine == "machine-1" else 1.0, machines=3) as cluster:
        cluster.broken = {"machine-1"} if fault == "import fails" else set()
        id = cluster.submit(job, lambda x: 1 / 0 if cluster.machine == "machine-1" else bowl(x))
        cluster.advance(20)
        assert any("machine-1" in note and "set aside" in note for note in cluster.status(id)["notes"])
        cluster.wait(id)
        result = cluster.result(id)
    assert (result["state"], result["evaluations"], sum(result["failures"].values())) == ("succeeded", 400, 0)
    assert seed is None or answer(result) == undisturbed(job)


def test_code_that_loads_on_no_machine_fails_its_job_at_once():
    with Cluster(4, machines=2) as cluster:
        cluster.broken = {"machine-0", "machine-1"}
        assert "cannot import" in cluster.run(JOB, bowl)["error"] and cluster.now() < 1


def test_a_job_whose_first_calls_all_failed_goes_on_once_the_cause_is_fixed():
    with Cluster(2, 0.1) as cluster:
        id = cluster.submit(JOB, with_outage(cluster, 0, 100))
        cluster.wait(id)
        assert (cluster.status(id)["state"], cluster.status(id)["evaluations"]) == ("failed", 100)
        cluster.advance(100)
        cluster.controller.resume(id, None)
        cluster.wait(id)
        assert answer(cluster.result(id)) == undisturbed(JOB)


@pytest.mark.parametrize("seed", range(4))
def test_a_function_that_is_seldom_finite_gets_its_whole_budget(seed):
    job = {"variables": {"x": {"type": "real", "low": 0, "high": 1, "size": 6}}, "algorithm": "ga", "seed": seed}
    result = islands.run(
        job, evaluator=lambda x: x.sum() if (np.diff(x) > 0).all() else math.inf, stop={"evaluations": 6_000}
    )
    assert (result["state"], result["evaluations"]) == ("succeeded", 6_000)


def hanging(nth):
    calls = iter(range(10**9))
    return lambda values: math.inf if next(calls) == nth else 0.1


@pytest.mark.parametrize("method", [{}, SMALL_ISLANDS])
@pytest.mark.parametrize("nth", [0, 1])
def test_a_hung_call_is_named_and_hides_no_result_from_the_deadline(nth, method):
    with Cluster(3, hanging(nth)) as cluster:
        id = cluster.submit(JOB | method | {"stop": {"seconds": 5}}, bowl)
        cluster.advance(4)
        assert any("overdue" in note and "'x': [" in note for note in cluster.status(id)["notes"])
        cluster.wait(id)
        result = cluster.result(id)
        assert result["stop_reason"] == "seconds" and cluster.now() < 7
        assert result["best"]["objectives"]["fitness"] == min(bowl(call.values) for call in cluster.calls)
        assert method or len(cluster.calls) > 90


def test_a_cancel_gives_the_best_of_all_stored_calls():
    with Cluster(3, hanging(0)) as cluster:
        id = cluster.submit(JOB | SMALL_ISLANDS, bowl)
        cluster.advance(1)
        cluster.controller.cancel(id)
        best = cluster.result(id)["best"]["objectives"]["fitness"]
    assert best == min(bowl(call.values) for call in cluster.calls)


def test_a_deadline_holds_when_the_only_call_hangs():
    with Cluster(1, math.inf) as cluster:
        assert "no call finished" in cluster.run(JOB | {"stop": {"seconds": 5}}, bowl)["error"]
        assert cluster.now() < 15


def test_no_unchecked_sample_is_the_answer_when_the_reevaluation_fails():
    for budget in (30, 300):  # too few failures for a control, and enough
        calls = iter(range(10**9))

        def noisy(x, seed, calls=calls, budget=budget):
            return 12 + np.random.default_rng(seed).normal(0, 3) if next(calls) < 0.9 * budget else 1 / 0

        with Cluster(1, 0.02) as cluster:
            result = cluster.run(JOB | {"evaluator": {"noisy": True}, "stop": {"evaluations": budget}}, noisy)
        assert (result["state"], result["best"]) == ("failed", None) and "ZeroDivisionError" in result["error"]
