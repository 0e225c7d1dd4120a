"""What goes wrong in one job's search, or in its stored calls, stays in that job."""

import sqlite3
from contextlib import closing

from tests.jobs import SPHERE, logged, logging_job
from tests.servers import Server, eventually

# In the processes that ask and tell, `random` segfaults with one horizon, and with another waits for a file.
TROUBLE = """
import ctypes, os, sys, time
if "service.scheduler.step_processes" in sys.orig_argv:
    from islands.algorithms import ALGORITHMS
    method = ALGORITHMS.find("random")
    def ask(self, *arguments, ask=method.ask):
        if self.context.horizon == 666:
            ctypes.string_at(0)
        while self.context.horizon == 777 and not os.path.exists({go!r}):
            open({fitting!r}, "w").close()
            time.sleep(0.05)
        return ask(self, *arguments)
    method.ask = ask
"""


def test_a_crash_or_a_slow_fit_in_one_search_touches_no_other_job(tmp_path, monkeypatch):
    go, fitting = tmp_path / "go", tmp_path / "fitting"
    (tmp_path / "sitecustomize.py").write_text(TROUBLE.format(go=str(go), fitting=str(fitting)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")

    def job(horizon):
        algorithm = {"name": "random", "horizon": horizon}
        return logging_job(tmp_path / "log", 0.011) | {"algorithm": algorithm, "stop": {"evaluations": 20}}

    with Server(tmp_path / "data") as server:
        slow = server.submit(job(777))
        eventually(fitting.exists)
        eventually(lambda: "compiling" in (server.get(f"jobs/{slow}")["waiting"] or ""))
        assert server.get(f"jobs/{slow}")["seconds_left"] is None
        crashed = server.run(job(666))
        assert crashed["state"] == "failed" and "SIGSEGV" in crashed["error"]
        assert server.run(job(20))["state"] == "succeeded"
        assert server.get(f"jobs/{slow}")["calls"] == 0
        go.touch()
        assert server.result(slow)["state"] == "succeeded"


def test_a_damaged_page_of_calls_fails_that_job_alone(tmp_path):
    source = "import time\ndef f(x):\n    time.sleep(0.011)\n    return {'value': x @ x, 'padding': 'z' * 300}\n"
    job = logging_job(tmp_path / "log", 0.011) | {"algorithm": "ga", "islands": {"count": 1, "size": 200}}
    with Server(tmp_path) as server:
        marked = {"files": {"model.py": source}, "stop": {"evaluations": 10**6}}
        damaged = server.submit(job | marked)
        eventually(lambda: server.get(f"jobs/{damaged}")["calls"] > 40)
        other = server.submit(job | {"stop": {"evaluations": 150}})
        eventually(lambda: len(logged(tmp_path / "log")) > 40)
    with closing(sqlite3.connect(tmp_path / "islands.sqlite")) as database:
        database.execute("DELETE FROM checkpoints")  # so that each job has to read its calls
        database.commit()
        database.execute("VACUUM")
        (size,) = database.execute("PRAGMA page_size").fetchone()
    data = bytearray((tmp_path / "islands.sqlite").read_bytes())
    page = data.index(b"\xa7padding") // size * size
    data[page : page + size] = b"\xff" * size
    (tmp_path / "islands.sqlite").write_bytes(data)
    with Server(tmp_path) as server:
        assert "damaged" in server.result(damaged)["error"]
        assert server.result(other)["state"] == server.run(SPHERE)["state"] == "succeeded"
