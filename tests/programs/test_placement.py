"""Trees, machines and matches give one answer in this process, on workers, and across a resume."""

from pathlib import Path

import pytest

import islands
from islands.io.jobfile import load_job

MODEL = """
import numpy as np
X = np.linspace(-1, 1, 9)
def fit(f): return np.abs(f(X) - 0.3 * X**2 - X).mean()
def predict(m): return sum(m(bit) != (n % 3 == 0) for n, bit in enumerate([0, 1, 1, 0, 1, 0, 0, 0, 1, 1] * 3))
def play(a, b, seed): return abs(b["f"](b["k"]) - 2) - abs(a["f"](a["k"]) - 2) + seed % 3 - 1
"""
JOBS = {
    "tree": ({"f": {"type": "tree"}}, {"type": "python", "function": "model:fit"}),
    "machine": ({"m": {"type": "machine"}}, {"type": "python", "function": "model:predict"}),
    "match": (
        {"f": {"type": "tree", "max_depth": 3}, "k": {"type": "real", "low": 0, "high": 1}},
        {"type": "match", "function": "model:play", "noisy": True},
    ),
}


@pytest.mark.parametrize("kind", JOBS)
def test_placement_and_resuming_do_not_change_the_answer(service, kind):
    variables, evaluator = JOBS[kind]
    job = {"variables": variables, "evaluator": evaluator, "files": {"model.py": MODEL}, "seed": 5}
    job |= {"islands": {"count": 3, "size": 7, "interval": 2}, "stop": {"evaluations": 701}}
    here = islands.run(job)
    assert here["state"] == "succeeded" and here["evaluations"] == 701
    with islands.Client(service.url, service.token) as client:
        assert client.submit(job).wait()["best"] == here["best"]
        paused = client.submit(here["spec"] | {"files": job["files"], "stop": {"evaluations": 333}})
        paused.wait()
        assert paused.resume(job["stop"]).wait()["best"] == here["best"]


def test_a_best_tree_given_as_initial_scores_the_same():
    job, files = load_job(Path(__file__).parents[2] / "examples/ant/tree.toml")
    job["files"] = {name: path.read_text() for name, path in files.items()}
    best = islands.run(job | {"stop": {"evaluations": 100}})["best"]
    assert islands.run(job | {"initial": [best["variables"]], "stop": {"evaluations": 1}})["best"] == best
