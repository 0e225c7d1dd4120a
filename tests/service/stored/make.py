"""Writes a data folder in the current format: `python -m tests.service.stored.make`. Run it once for each version."""

import json
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from service.store.migrations import MIGRATIONS
from tests.jobs import PLAIN_CALLS, REALS, SPHERE, logging_job, python_job
from tests.servers import Server

ORDER = {"p": {"type": "permutation", "size": 6}}
MIXED = REALS | {"c": {"type": "choice", "options": [1, 2, 3]}}
TABLE = "x,y\n" + "".join(f"{n},{n * n % 17}\n" for n in range(12))
TWO = {"minimize": {"a": "sum(x**2)", "b": "x[0]"}}
JOBS = {
    **{name: SPHERE | {"algorithm": name} for name in ("auto", "ga", "sga", "es", "cmaes", "de")},
    "constrained runs": SPHERE | {"constraints": ["sum(sqrt(x)) <= 2"], "runs": 2},
    "front": SPHERE | TWO,
    "nsga2": SPHERE | TWO | {"algorithm": "nsga2"},
    "order": SPHERE | {"variables": ORDER, "minimize": "p @ roll(p, 1)"},
    "mixed": python_job("def f(x, c): return float(x @ x) + c") | {"variables": MIXED},
    "paid calls": logging_job("/dev/null", 0.011),
    "noisy": python_job(PLAIN_CALLS, noisy=True),
    "match": python_job("def f(a, b): return a['x'][0] - b['x'][0]", type="match") | {"minimize": None},
    "tree": python_job("def f(t): return abs(t(2.0) - 7)") | {"variables": {"t": {"type": "tree", "max_size": 15}}},
    "tour": {"problem": {"type": "tsp", "file": "a"}, "files": {"a": TABLE}, "seed": 1},
    "formula": {"problem": {"type": "regression", "file": "a", "target": "y"}, "files": {"a": TABLE}, "seed": 1},
}
VIEWS = ("result", "history", "population", "evaluations")

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        data = Path(temporary)
        with Server(data) as server:
            shared = {"islands": {"count": 2, "size": 4, "interval": 2}, "stop": {"evaluations": 45}}
            ids = [server.run(job | shared | {"name": name})["id"] for name, job in JOBS.items()]
            replies = {id: {view: server.get(f"jobs/{id}/{view}") for view in VIEWS} for id in ids}
        (data / "replies.json").write_text(json.dumps(replies))
        with closing(sqlite3.connect(data / "islands.sqlite")) as database:
            database.execute("VACUUM")
        with tarfile.open(Path(__file__).with_name(f"version-{len(MIGRATIONS)}.tar.xz"), "w:xz") as archive:
            for name in ("islands.sqlite", "jobs", "replies.json"):
                archive.add(data / name, name)
