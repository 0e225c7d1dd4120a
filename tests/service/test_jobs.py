"""The life of a job over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import islands
from islands.core import limits
from tests.jobs import SMALL_ISLANDS, SPHERE, answer, python_job
from tests.servers import eventually

QUICK = SPHERE | SMALL_ISLANDS | {"stop": {"evaluations": 301}}
ENDLESS = QUICK | {"stop": {"seconds": 600}}
UNSERVABLE = python_job("", resources={"gpus": 64})


def test_every_route_but_the_public_ones_needs_the_token(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    routes = [(method, path.replace("{id}", "0")) for path in paths.keys() - {"/healthz"} for method in paths[path]]
    assert len(routes) >= 16
    with httpx.Client(base_url=service.url, trust_env=False) as stranger:
        assert stranger.get("/healthz").status_code == 200
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}):
            assert {stranger.request(*route, headers=headers).status_code for route in routes} == {401}


def test_a_sign_in_code_works_once(service):
    code = service.http.post("/v1/sign-in").json()
    assert service.http.post("/sign-in", json=code).json() == {"token": service.token}
    assert service.http.post("/sign-in", json=code).status_code == 401


def test_a_job_is_submitted_listed_finished_and_deleted(service):
    reply = service.http.post("/v1/jobs", json=QUICK | {"name": "first"})
    id = reply.json()["id"]
    assert (reply.status_code, reply.headers["location"]) == (201, f"/v1/jobs/{id}")
    result = service.result(id)
    assert (result["state"], result["stop_reason"], result["progress"]) == ("succeeded", "evaluations", 1)
    assert answer(result) == answer(islands.run(QUICK))
    assert service.get(f"jobs/{id}")["best"] == result["best"]
    assert service.get("jobs", state="succeeded", limit=1)["jobs"][0]["id"] == id
    assert service.http.delete(f"/v1/jobs/{id}").status_code == 204
    for path in ("", "/result", "/history", "/population", "/evaluations", "/events"):
        assert service.http.get(f"/v1/jobs/{id}{path}").status_code == 404


@pytest.mark.parametrize(
    ("body", "field", "words"),
    [
        (json.dumps(QUICK | {"minimize": "sum(y)"}), "minimize", "'y'"),
        (json.dumps(QUICK | {"files": {"a": {"upload": "../lock"}}}), "files.a", "no upload"),
        (json.dumps(QUICK | {"files": {"../../a": ""}}), "files", "relative name"),
        ('{"variables": {"x": {"type": "real", "low": NaN, "high": 1}}}', "variables.x.low", "finite"),
        ("{", None, "line 1"),
        ("[]", None, "one table"),
        ("[" * 100_000, None, "nested too deeply"),
        (b"\xff\xfe", None, "UTF-8"),
    ],
    ids=range(8),
)
def test_a_bad_job_gets_422_and_leaves_nothing(service, body, field, words):
    before = service.get("jobs")["total"], sorted((service.data / "jobs").iterdir())
    reply = service.http.post("/v1/jobs", content=body)
    assert (reply.status_code, reply.json()["error"]["field"]) == (422, field)
    assert words in reply.json()["error"]["message"]
    assert (service.get("jobs")["total"], sorted((service.data / "jobs").iterdir())) == before


def test_a_request_over_the_limit_is_refused_with_or_without_a_length(service):
    chunks = [b" " * 2**20] * (limits.REQUEST_BYTES // 2**20 + 1)
    assert service.http.post("/v1/jobs", content=b"".join(chunks)).status_code == 413
    assert service.http.post("/v1/jobs", content=iter(chunks)).status_code == 413


def test_one_idempotency_key_makes_one_job(service):
    def submit(job):
        return service.http.post("/v1/jobs", json=job, headers={"Idempotency-Key": "once"})

    with ThreadPoolExecutor(4) as threads:
        assert len({reply.json()["id"] for reply in threads.map(submit, [QUICK] * 4)}) == 1
    assert submit(QUICK | {"seed": 6}).status_code == 422


def test_cancel_keeps_the_best_and_resume_goes_on_as_a_straight_run(service):
    id = service.submit(ENDLESS)
    eventually(lambda: service.get(f"jobs/{id}/result")["best"])
    assert service.http.delete(f"/v1/jobs/{id}").status_code == 409
    assert service.http.post(f"/v1/jobs/{id}/resume").status_code == 409
    status = service.http.post(f"/v1/jobs/{id}/cancel").json()
    assert status["state"] == "cancelled" and status["best"]
    assert service.http.post(f"/v1/jobs/{id}/resume", json={"stop": {}}).status_code == 422
    for more in (77, 1001):
        stop = {"evaluations": status["evaluations"] + more}
        assert service.http.post(f"/v1/jobs/{id}/resume", json={"stop": stop}).status_code == 200
        result = service.result(id)
    assert result["spec"]["stop"] == stop
    assert answer(result) == answer(islands.run(result["spec"]))


def test_a_job_that_no_node_can_serve_says_so_and_holds_up_no_other(service):
    misspelt = service.submit(python_job("", resources={"solvr": 1}))
    too_big = service.submit(UNSERVABLE)
    assert service.run(QUICK)["state"] == "succeeded"
    assert "gpus = 64" in eventually(lambda: service.get(f"jobs/{too_big}")["waiting"])
    assert "did you mean 'solver'" in service.get(f"jobs/{misspelt}")["waiting"]
    assert service.get(f"jobs/{too_big}", wait=0.2)["state"] == "queued"
    assert service.get(f"jobs/{too_big}/result")["best"] is None
    for id in (misspelt, too_big):
        assert service.http.post(f"/v1/jobs/{id}/cancel").json()["state"] == "cancelled"


def test_polling_disturbs_no_job(service):
    job = QUICK | {"islands": {"count": 4, "size": 50}, "stop": {"generations": 4000}}
    ids = [service.submit(job), service.submit(job)]

    def poll(client):
        paths = [f"/v1/jobs/{ids[client % 2]}{path}" for path in ("", "/result", "/population?limit=1", "/history")]
        return {service.http.get(path).status_code for path in paths * 2}

    with ThreadPoolExecutor(10) as clients:
        assert set.union(*clients.map(poll, range(10))) == {200}
    assert answer(service.result(ids[0])) == answer(service.result(ids[1])) == answer(islands.run(job))


def test_the_schema_follows_the_registrations_and_metrics_count(service):
    schema = service.http.get("/openapi.json").text
    assert all(f'"{name}"' in schema for name in ("pmx", "roulette", "cmaes", "tsp"))
    service.run(QUICK)
    figures = dict(line.rsplit(" ", 1) for line in service.http.get("/metrics").text.splitlines())
    assert float(figures["islands_workers"]) == 3 and float(figures["islands_evaluations_total"]) >= 301
