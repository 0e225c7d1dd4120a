"""Users' code on workers: sharing them, and surviving it."""

import json

import psutil
import pytest

import islands
from tests.jobs import SMALL_ISLANDS, SPHERE, answer, logged, logging_job, most_at_once, python_job
from tests.servers import eventually, is_running

ONE_ISLAND = {"algorithm": "ga", "islands": {"count": 1, "size": 12}}


def test_one_island_uses_every_worker(service, tmp_path):
    service.run(logging_job(tmp_path / "log", 0.1) | ONE_ISLAND | {"stop": {"evaluations": 96}})
    assert most_at_once(logged(tmp_path / "log")) == 3


@pytest.mark.parametrize(("resources", "most"), [({"solver": 1}, 2), ({"cpus": 2}, 1)])
def test_jobs_share_a_limit(service, tmp_path, resources, most):
    job = logging_job(tmp_path / "log", 0.05, resources=resources) | ONE_ISLAND | {"stop": {"evaluations": 24}}
    ids = [service.submit(job), service.submit(job | {"seed": 6})]
    assert [service.result(id)["state"] for id in ids] == ["succeeded"] * 2
    assert most_at_once(logged(tmp_path / "log")) == most


def test_calls_that_raise_give_nan_hang_and_crash_each_cost_one_candidate(service, tmp_path):
    source = f"""
import ctypes, subprocess, time
def f(x):
    if x[0] < -4: raise RuntimeError("no mesh")
    if x[1] < -4: return float("nan")
    if x[2] < -4.3:
        with open({str(tmp_path / "pids")!r}, "a") as pids:
            print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, file=pids)
        time.sleep(600)
    if x[3] < -4: ctypes.string_at(0)
    return float(((x - 1) ** 2).sum())
"""
    job = python_job(source, timeout=1, retries=0) | {"algorithm": "ga", "islands": {"count": 1, "size": 60}}
    result = service.run(job | {"stop": {"evaluations": 3000}})
    assert result["best"]["objectives"]["fitness"] < 0.01
    assert all(result["failures"].values())
    causes = json.dumps(result["causes"])
    assert "no mesh" in causes and "SIGSEGV" in causes
    assert not any(
        psutil.pid_exists(pid) and is_running(psutil.Process(pid))
        for pid in map(int, (tmp_path / "pids").read_text().split())
    )


@pytest.mark.parametrize(
    ("source", "words"),
    [("def f(x): return {}['lift']", "KeyError: 'lift'"), ("import uploads", "`files`")],  # it lies where `serve` began
)
def test_code_that_never_works_fails_the_job_with_its_cause(service, source, words):
    result = service.run(python_job(source) | {"stop": {"evaluations": 10**6}})
    assert result["state"] == "failed" and words in result["error"] and result["evaluations"] <= 100


def test_cancel_ends_the_running_calls(service, tmp_path):
    source = f"""
import os, time
def f(x):
    open(os.path.join({str(tmp_path)!r}, str(os.getpid())), "w").close()
    time.sleep(600)
"""
    id = service.submit(python_job(source) | ONE_ISLAND)
    eventually(lambda: len(list(tmp_path.iterdir())) == service.get("workers")["busy"] == 3)
    calls = [psutil.Process(int(path.name)) for path in tmp_path.iterdir()]
    assert service.http.post(f"/v1/jobs/{id}/cancel").json()["state"] == "cancelled"
    eventually(lambda: not any(map(is_running, calls)) and service.get("workers")["busy"] == 0)


def test_no_token_reaches_users_code(service):
    source = "import os\ndef f(x): return {'value': 0, 'environment': repr(dict(os.environ))}"
    environment = service.run(python_job(source) | {"stop": {"evaluations": 1}})["best"]["outputs"]["environment"]
    assert "PATH" in environment
    assert service.token not in environment and service.get("cluster")["token"] not in environment


@pytest.mark.parametrize("stop", [{"evaluations": 173}, {"target": 1.0}], ids=str)
@pytest.mark.parametrize("kind", ["formula", "delays", "noisy"])
def test_three_workers_give_the_answer_of_this_process(service, tmp_path, kind, stop):
    job = (
        {
            "formula": SPHERE,
            "delays": logging_job(tmp_path / "log", "random.random() ** 4 * 0.03"),
            "noisy": python_job("def f(x, seed): return float((x**2).sum()) + seed % 100 / 100", noisy=True),
        }[kind]
        | SMALL_ISLANDS
        | {"stop": stop}
    )
    remote, local = service.run(job), islands.run(job)
    assert answer(remote) == answer(local)
    assert service.get(f"jobs/{remote['id']}/history")["history"] == local["history"]


def test_jobs_that_take_turns_import_their_code_once_on_each_worker(service, tmp_path):
    job = logging_job(tmp_path / "log", 0.02) | ONE_ISLAND | {"stop": {"evaluations": 36}}
    job["files"]["model.py"] += f"open({str(tmp_path / 'imports')!r}, 'a').write('.')\n"
    for id in [service.submit(job | {"seed": seed}) for seed in range(6)]:
        assert service.result(id)["state"] == "succeeded"
    assert len((tmp_path / "imports").read_text()) <= 6 * 3


def test_early_failures_outlast_the_cheap_calls_around_them(service):
    source = "def f(x): return 1 / 0 if x[0] < -4 else float(x @ x)"
    job = python_job(source) | {"algorithm": "ga", "islands": {"count": 1, "size": 400}}
    result = service.run(job | {"stop": {"evaluations": 150_000}})
    table = service.get(f"jobs/{result['id']}/evaluations", limit=500)
    failed = [call for call in table["evaluations"] if call["failure"]]
    assert table["total"] < 150_000 and len(failed) == result["failures"]["error"] > 20
    assert all(call["variables"]["x"][0] < -4 and "ZeroDivisionError" in call["cause"] for call in failed)


@pytest.mark.parametrize("stop", [{"evaluations": 50}, {"generations": 2}], ids=str)
def test_a_resume_below_what_is_spent_is_refused(service, stop):
    result = service.run(SPHERE | SMALL_ISLANDS | {"stop": {"evaluations": 200}})
    refusal = service.http.post(f"/v1/jobs/{result['id']}/resume", json={"stop": stop})
    assert refusal.status_code == 422 and "already" in refusal.json()["detail"]
    assert service.get(f"jobs/{result['id']}/result") == result


def test_replies_that_the_formulas_cannot_use_are_still_on_record(service):
    result = service.run(python_job("def f(x): return {'mass': 3}") | {"minimize": "mas", "stop": {"evaluations": 60}})
    calls = service.get(f"jobs/{result['id']}/evaluations")["evaluations"]
    assert len(calls) == 60 and all(call["outputs"] == {"mass": 3} and "'mass'" in call["cause"] for call in calls)
