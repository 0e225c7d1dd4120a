"""How jobs use the workers, on the fake clock."""

import numpy as np
import pytest

import islands
from islands.errors import JobError
from tests.jobs import REALS, SMALL_ISLANDS, SPHERE, answer, most_at_once
from tests.simulation import Cluster, lognormal

JOB = {"variables": REALS, "stop": {"evaluations": 500}}


def rugged(x):
    return float((x**2 - 3 * np.cos(5 * x + 1)).sum())


def width(calls):
    return most_at_once([(call.began, call.ended) for call in calls])


def test_a_default_job_follows_the_workers_as_they_join_and_leave():
    with Cluster(4, lognormal(60)) as cluster:
        id = cluster.submit(JOB, rugged)
        cluster.advance(1_500)
        status = cluster.status(id)
        assert (status["busy"], status["repeatable"], status["notes"]) == (4, False, [])
        cluster.join(12, "late")
        cluster.advance(1_000)
        assert cluster.status(id)["busy"] == 16
        cluster.leave("late")
        cluster.advance(100)
        assert cluster.status(id)["busy"] == 4
        cluster.wait(id)
        result = cluster.result(id)
    assert (result["evaluations"], len(cluster.calls), result["spec"]["parallelism"]) == (500, 500, "auto")
    assert result["best"]["objectives"]["fitness"] == min(rugged(call.values) for call in cluster.calls)


def test_auto_leaves_twenty_rounds_and_says_why_workers_idle():
    with Cluster(64) as cluster:
        id = cluster.submit(JOB | {"stop": {"evaluations": 100}}, rugged)
        cluster.advance(5)
        assert "stop.evaluations" in cluster.status(id)["notes"][0]
        cluster.wait(id)
    assert width(cluster.calls) == 5 and max(call.round for call in cluster.calls) == 20


@pytest.mark.parametrize("parallelism", [None, 1, 8])
def test_a_seed_gives_one_answer_on_any_cluster(parallelism):
    job = JOB | {"seed": 1, "parallelism": parallelism, "stop": {"evaluations": 150}}
    expected = islands.run(job | {"evaluator": rugged})
    assert expected["repeatable"]
    for workers in (3, 16):
        with Cluster(workers, lognormal(10, seed=workers), step_seconds=0.1) as cluster:
            id = cluster.submit(job, rugged)
            cluster.advance(100)
            cluster.restart()
            cluster.wait(id)
            result = cluster.result(id)
        assert (answer(result), result["history"]) == (answer(expected), expected["history"])
        assert not parallelism or width(cluster.calls) == min(parallelism, workers)


def test_a_restart_counts_the_calls_stored_since_the_checkpoint():
    with Cluster(4, lognormal(0.05)) as cluster:
        id = cluster.submit(JOB, rugged)
        for _ in range(4):
            cluster.advance(1.7)
            cluster.restart()
        cluster.wait(id)
        result = cluster.result(id)
    paid = [call for call in cluster.calls if call.outcome.seconds >= 0.01]
    assert result["evaluations"] == 500 and 500 <= len(cluster.calls) <= 500 + len(cluster.calls) - len(paid)
    assert result["best"]["objectives"]["fitness"] <= min(rugged(call.values) for call in paid)


def test_parallelism_priority_and_name_change_while_a_job_runs():
    with Cluster(8) as cluster:
        id = cluster.submit(JOB | {"seed": 1, "parallelism": 2, "name": "old"}, rugged)
        cluster.advance(10.5)
        assert cluster.status(id)["busy"] == 2 and "parallelism" in cluster.status(id)["notes"][0]
        cluster.controller.change(id, priority=3, parallelism="auto")
        cluster.advance(10)
        assert (cluster.status(id)["busy"], cluster.status(id)["repeatable"]) == (8, False)
        cluster.restart()
        cluster.advance(3.5)
        assert cluster.status(id)["busy"] == 8
        with pytest.raises(JobError, match="parallelism"):
            cluster.controller.change(id, parallelism=0)
        cluster.controller.change(id, name="new")
        cluster.wait(id)
        result = cluster.result(id)
    assert (result["name"], result["evaluations"], result["spec"]["priority"]) == ("new", 500, 3)


def test_formulas_settle_on_the_workers_that_there_are_at_submission():
    with Cluster(3) as cluster:
        given = [{"parallelism": "auto"}, {"stop": {"seconds": 1}}, {}]
        specs = [cluster.result(cluster.submit(SPHERE | change))["spec"] for change in given]
    assert [spec.get("parallelism") for spec in specs] == [3, 3, None]


def test_equal_jobs_share_evenly_however_many_there_are():
    job = JOB | SMALL_ISLANDS | {"stop": {"evaluations": 10**6}}
    with Cluster(2, 10) as cluster:
        ids = [cluster.submit(job, rugged) for _ in range(12)]
        cluster.advance(1_800)
        calls = [cluster.status(id)["calls"] for id in ids]
    assert min(calls) >= max(calls) - 3 and sum(calls) > 350


def test_a_batch_evaluator_reads_each_stored_call_a_bounded_number_of_times(monkeypatch):
    from service.store import calls

    read, unpack = [], calls.unpack
    monkeypatch.setattr(calls, "unpack", lambda data: read.append(1) or unpack(data))
    job = JOB | {"algorithm": "ga", "islands": {"count": 1, "size": 50}, "evaluator": {"batch": True}, "seed": 1}
    with Cluster(1, 0.025) as cluster:
        result = cluster.run(job | {"stop": {"evaluations": 2_500}}, lambda x: (x**2).sum(axis=1))
    assert result["state"] == "succeeded" and len(read) <= 2 * 2_500
