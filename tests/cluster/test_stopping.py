"""Signals and cancels, neither of which may cost a call that could have been kept."""

import signal
import time

from tests.jobs import REALS, SPHERE, gated_job, started
from tests.servers import Server, Worker, eventually, is_running


def test_a_signal_lets_running_calls_finish_and_a_second_stops_at_once(tmp_path):
    log, gate = tmp_path / "log", tmp_path / "open"
    with log.open("w") as errors, Server(tmp_path, 0, "--grace", 200, stderr=errors) as server:
        with Worker(server.url, 1, "--grace", 200, stderr=errors) as worker:
            id = server.submit(gated_job(tmp_path))
            eventually(lambda: started(tmp_path) == 1 and server.get("workers")["busy"])
            worker.popen.send_signal(signal.SIGTERM)
            server.wait_for_workers(0)
            gate.touch()
            assert worker.popen.wait(60) == 0
        assert started(tmp_path) == server.get(f"jobs/{id}/evaluations")["total"] == 1
        assert "have 200 s to finish" in log.read_text() and "lost" not in log.read_text()

        gate.unlink()
        with Worker(server.url, 1, "--grace", 200, stderr=errors) as worker:
            eventually(lambda: started(tmp_path) == 2 and server.get("workers")["busy"])
            family = worker.family()
            worker.popen.send_signal(signal.SIGINT)
            server.wait_for_workers(0)
            assert worker.stop() == 0 and not any(map(is_running, family))
        eventually(lambda: "stopped before its call had ended" in log.read_text())

        with Worker(server.url, 1, stderr=errors):
            eventually(lambda: started(tmp_path) == 3 and server.get("workers")["busy"])
            server.popen.send_signal(signal.SIGTERM)
            server.wait_for_workers(0)
            gate.touch()
            assert server.popen.wait(60) == 0
    assert started(tmp_path) == 3
    with Server(tmp_path, 0) as server:
        assert server.get(f"jobs/{id}/evaluations")["total"] == 2
    assert not any(word in log.read_text().lower() for word in ("crash", "dead", "died", "unexpected", "traceback"))


def test_a_cancelled_heavy_formula_gives_its_worker_back(service):
    heavy = {
        "variables": {"x": REALS["x"] | {"size": 2000}},
        "minimize": "sum(tan(sin(x[:, None] * x)))",
        "algorithm": "ga",
        "islands": {"count": 1, "size": 5000},
    }
    service.run(SPHERE | {"algorithm": "ga", "stop": {"evaluations": 100}})
    id = service.submit(heavy)
    eventually(lambda: service.get("workers")["busy"])
    time.sleep(1)
    service.http.post(f"/v1/jobs/{id}/cancel").raise_for_status()
    eventually(lambda: not service.get("workers")["busy"], seconds=15)  # the task would take many minutes
    service.wait_for_workers(3)
