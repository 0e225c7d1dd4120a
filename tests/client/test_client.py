import http.server
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pandas
import pytest

import islands
from islands.client.discovery import token_for
from islands.errors import ServiceError, Unreachable
from tests.servers import Server, free_port

SPHERE = {
    "variables": {"x": {"type": "real", "low": -5, "high": 5, "size": 2}},
    "minimize": "sum(x^2)",
    "algorithm": "ga",
    "islands": {"count": 3, "size": 8},
    "stop": {"generations": 10},
    "seed": 1,
}
SLOW = SPHERE | {
    "files": {"slow.py": "import time\ndef f(x):\n    time.sleep(0.02)\n    return float(x @ x)\n"},
    "evaluator": {"type": "python", "function": "slow:f"},
    "minimize": "value",
}


@pytest.fixture
def client(service):
    with islands.Client(service.url, service.token) as client:
        yield client


def test_a_job_gives_what_it_gives_in_this_process(client):
    job = client.submit(SPHERE)
    seen = []
    result, local = job.wait(progress=seen.append), islands.run(SPHERE)
    assert result["best"] == local["best"]
    assert seen[-1]["state"] == "succeeded"
    assert list(job.stream()) == local["history"]
    assert job.resume({"generations": 20}).wait()["generation"] == 20
    job.delete()
    with pytest.raises(ServiceError, match="no job"):
        job.status()


def test_files_travel_whole_with_their_run_bit_and_tables_suit_pandas(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/blob").write_bytes(bytes(range(256)))
    (tmp_path / "solve").write_text("#!/bin/sh\nwc -c < data/blob\n")
    (tmp_path / "solve").chmod(0o755)
    changes = {"evaluator": {"type": "command", "argv": ["./solve"]}, "stop": {"generations": 1}}
    job = client.submit(SPHERE | {"files": ["solve", "data"], "minimize": "value + x[0]"}, **changes)
    best = job.wait()["best"]
    assert best["outputs"]["value"] == 256
    calls = pandas.DataFrame(job.evaluations())
    assert calls["objectives.fitness"].min() == best["objectives"]["fitness"]
    assert list(calls.columns) == job.csv("evaluations").splitlines()[0].split(",")
    assert pandas.DataFrame(job.population())["variables.x[1]"].between(-5, 5).sum() == 24
    assert list(pandas.DataFrame(job.history())["island"]) == [0, 1, 2, 0, 1, 2]


def test_waiting_can_time_out_and_cancelling_keeps_the_job(client):
    job = client.submit(SLOW, stop={"generations": 10**6})
    with pytest.raises(TimeoutError):
        job.wait(timeout=0.1)
    assert job.cancel()["state"] == job.wait()["state"] == "cancelled"


def test_refusals_name_their_cause(client, service):
    with pytest.raises(islands.JobError) as refusal:
        client.submit(SPHERE | {"stop": {"generatoins": 3}})
    assert refusal.value.field == "stop.generatoins"
    for evaluator in (abs, {"type": "python", "function": abs}):
        with pytest.raises(islands.JobError, match=r"islands\.run"):
            client.submit(SPHERE | {"evaluator": evaluator})
    for token in ("wrong", "two\nlines"):
        with pytest.raises(ServiceError, match="ISLANDS_TOKEN"):
            islands.Client(service.url, token).jobs()
    with pytest.raises(Unreachable, match="islands serve"):
        islands.Client(f"127.0.0.1:{free_port()}", "any", first_patience=0).jobs()
    with pytest.raises(Unreachable, match="not an address"):
        islands.Client("ftp://")


def test_files_may_be_listed_by_keyword(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs").mkdir()
    job = SPHERE | {"evaluator": {"type": "python", "function": "a:f"}, "minimize": "value", "stop": {"evaluations": 3}}
    (tmp_path / "jobs/job.json").write_text(json.dumps(job | {"files": ["absent.py"]}))
    (tmp_path / "a.py").write_text("def f(x): return 7")
    for source in (job, "jobs/job.json"):
        for result in (islands.run(source, files=["a.py"]), client.submit(source, files=["a.py"]).wait()):
            assert result["best"]["objectives"] == {"fitness": 7}
    (tmp_path / "jobs/a.py").write_text("def f(x): return 8")
    assert islands.run("jobs/job.json", files=["a.py"])["best"]["objectives"] == {"fitness": 8}


def test_a_token_on_disk_is_only_for_this_machine(tmp_path, monkeypatch):
    monkeypatch.delenv("ISLANDS_TOKEN", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (tmp_path / "islands").mkdir()
    (tmp_path / "islands/token").write_text("secret\n")
    assert token_for("127.0.0.1") == "secret"
    assert token_for("192.0.2.1") is None  # an address kept for examples; nothing is sent to it


@contextmanager
def losing_first_replies(service):
    """The address of a relay that passes each request on, and drops the reply to the first try of each."""
    seen = set()

    class Relay(http.server.BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = service.http.request(self.command, self.path, content=body, headers=dict(self.headers))
            if (self.command, self.path) in seen:
                self.send_response_only(reply.status_code)
                self.end_headers()
                self.wfile.write(reply.content)
            seen.add((self.command, self.path))

        do_GET = do_POST = do_DELETE = relay

    with http.server.HTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{relay.server_port}"
        finally:
            relay.shutdown()


def test_a_lost_reply_repeats_nothing(service, client):
    with losing_first_replies(service) as url:
        job = islands.Client(url, service.token).submit(SLOW, name="sent twice")
        assert [status["name"] for status in client.jobs()].count("sent twice") == 1
        job.cancel()
        job.resume({"generations": 10**6})
        assert job.cancel()["spec"]["stop"] == {"generations": 10**6}
        job.delete()
    assert job.id not in [status["id"] for status in client.jobs()]


def test_streaming_waiting_and_submitting_ride_out_a_restart(tmp_path):
    port = free_port()
    with ThreadPoolExecutor() as pool:
        with Server(tmp_path, 1, port=port) as server:
            client = islands.Client(server.url, server.token, patience=120)
            job = client.submit(SLOW)
            rows = job.stream()
            generations = [next(rows)["generation"]]
            waiting = pool.submit(job.wait)
        submitting = pool.submit(client.submit, SPHERE)
        with Server(tmp_path, 1, port=port):
            generations += [row["generation"] for row in rows]
            assert generations == list(range(11))
            assert waiting.result()["state"] == submitting.result().wait()["state"] == "succeeded"
            assert len(client.jobs()) == 2
