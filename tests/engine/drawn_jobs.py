"""Draws odd jobs, runs them on a troubled fake cluster, and checks the five promises.

Run it at length, with bounds checks, by `NUMBA_BOUNDSCHECK=1 python -m tests.engine.drawn_jobs --jobs 5000`.
"""

import argparse
import json
import math
import random
import traceback
import zlib
from collections import Counter

import numpy as np

import islands
from islands.algorithms import ALGORITHMS
from tests.jobs import answer
from tests.simulation import Cluster, lognormal

VARIABLES = [
    {"type": "real", "low": -2, "high": 3},
    {"type": "real", "low": -2, "high": 3, "size": 3},
    {"type": "real", "low": 1, "high": 1},
    {"type": "real", "low": 1e-3, "high": 10, "log": True},
    {"type": "real", "low": 0, "high": 0.3, "step": 0.1},
    {"type": "real", "low": 0, "high": 1, "encoding": "gray", "bits": 2},
    {"type": "int", "low": 0, "high": 1},
    {"type": "int", "low": -3, "high": 40, "size": 2},
    {"type": "int", "low": 1, "high": 9, "log": True},
    {"type": "bit"},
    {"type": "bit", "size": 14},
    {"type": "choice", "options": [7]},
    {"type": "choice", "options": [1, 5, 2]},
    {"type": "permutation", "size": 1},
    {"type": "permutation", "size": 3, "repeat": 2},
    {"type": "permutation", "size": 6},
]
PROGRAMS = [{"type": "tree", "max_size": 7}, {"type": "machine", "states": 2}]
TABLE = "x,y\n" + "".join(f"{n},{n * n % 11}\n" for n in range(8))
KINDS = {"formula": 8, "python": 16, "batch": 4, "noisy": 5, "match": 2, "command": 0.3, "tsp": 0.7, "regression": 0.2}


def draw(chance):
    """A job, and the kind of thing that scores it."""
    kind = chance.choices(list(KINDS), list(KINDS.values()))[0]
    often = lambda share: chance.random() < share  # noqa: E731
    budget = chance.choice([1, 2, 3, 7] if kind in ("command", "regression") else [1, 2, 3, 5, 9, 17, 33, 33, 60, 130])
    job = {"stop": {"evaluations": budget}, "name": "drawn"}
    if often(0.4):
        job["stop"] |= chance.choice([{"target": 2.5}, {"generations": 2}, {"stagnation": 2}, {"seconds": 20}])
    elif often(0.05):
        job["stop"] = {"evaluations": 4 * budget, "convergence": budget}
    optional = {
        "seed": (0.7, [0, 1, 2**63]),
        "runs": (0.15, [2, 3]),
        "parallelism": (0.5, [1, 2, 5, 16, "auto"]),
        "algorithm": (0.35 * (kind != "regression"), [*ALGORITHMS, ["ga", "auto"]]),
    }
    job |= {key: chance.choice(options) for key, (share, options) in optional.items() if often(share)}
    if often(0.3):
        layout = {
            "count": [1, 2, 3],
            "size": [1, 2, 5],
            "interval": [1, 2],
            "delay": [0, 1],
            "topology": ["full", "star"],
        }
        job["islands"] = {key: chance.choice(options) for key, options in layout.items() if often(0.6)}
    if kind in ("tsp", "regression"):
        problem = {"type": kind, "file": "a", **({"target": "y"} if kind == "regression" else {})}
        return job | {"problem": problem, "files": {"a": TABLE}}, kind

    pool = VARIABLES[:4] if often(0.3) else VARIABLES + PROGRAMS * (kind in ("python", "noisy", "match"))
    job["variables"] = {f"v{n}": chance.choice(pool) for n in range(chance.choice([1, 1, 2, 3]))}
    job["evaluator"] = {"batch": {"batch": True}, "noisy": {"noisy": True}, "match": {"type": "match"}}.get(kind, {})
    if kind == "match":
        return job, kind
    if kind == "command":
        job["evaluator"] = {"type": "command", "argv": ["echo", '{"total": 2, "cost": 3}']}
    if kind == "formula":
        del job["evaluator"]
        total = " + ".join(f"sum({name})" for name in job["variables"])
        job["define"] = {"total": total, "cost": "abs(total - 2)" + " + 0 * sqrt(sin(9 * total))" * often(0.2)}
    job["minimize"] = {"cost": "cost", "total": "total"} if often(0.2) else "cost"
    if often(0.4):
        job["constraints"] = [chance.choice(["total >= 3", "total == 2.5", "total < -1000", "cost <= 1"])]
    return job, kind


def total_of(variables):
    return sum(
        float(np.sum(value)) if not callable(value) else zlib.crc32(str(value).encode()) % 7 for value in variables
    )


def assert_allowed(spec, value):
    values = np.atleast_1d(value)
    if spec["type"] in ("real", "int"):
        assert spec["low"] <= values.min() and values.max() <= spec["high"]
        assert spec["type"] == "real" or values.dtype.kind == "i"
    elif spec["type"] == "permutation":
        assert sorted(values) == sorted([*range(spec["size"])] * spec.get("repeat", 1))
    elif spec["type"] in ("bit", "choice"):
        assert set(values.tolist()) <= set(spec.get("options", [0, 1]))


class Model:
    """An evaluator of the drawn kind, which fails in some places, and notes candidates that break their variables."""

    def __init__(self, job, kind, failing):
        self.variables, self.kind, self.failing, self.faults = job["variables"], kind, failing, []

    def function(self):
        if self.kind == "match":
            return lambda a, b: self.reply(a)["cost"] - self.reply(b)["cost"]
        if self.kind == "batch":
            return lambda **columns: self.batch(columns)
        if self.kind == "noisy":
            return lambda seed, **variables: self.reply(variables, seed % 100 / 100)
        return lambda **variables: self.reply(variables)

    def batch(self, columns):
        replies = [self.reply(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
        return {name: np.array([reply[name] for reply in replies]) for name in ("total", "cost")}

    def reply(self, variables, noise=0.0):
        try:
            for name, value in variables.items():
                callable(value) or assert_allowed(self.variables[name], value)
        except AssertionError:
            self.faults.append(variables)
        total = total_of(variables.values())
        if math.sin(9 * total) < {"never": -2, "nan": -0.3, "error": -0.3, "always": 2}[self.failing]:
            return {"total": math.nan, "cost": math.nan} if self.failing == "nan" else 1 / 0
        return {"total": total, "cost": abs(total - 2) + noise}


def run_troubled(job, function, chance):
    seconds = chance.choice([1e-5, 1.0, lognormal(1.0), lognormal(0.005, 2)])
    with Cluster(chance.choice([1, 2, 7]), seconds, chance.choice([1, 2]), chance.choice([0, 0.1]), 0.01) as cluster:
        id = cluster.submit(job, function)
        for event in chance.choices(["restart", "leave", "cancel"], k=chance.choice([0, 0, 1, 2])):
            cluster.advance(chance.choice([0.02, 1.5, 6]))
            if event == "restart":
                cluster.restart()
            elif event == "leave":
                cluster.leave("machine-0")
                cluster.join(2, "machine-0")
            elif cluster.status(id)["state"] == "running" and cluster.status(id)["best"]:
                cluster.controller.cancel(id)
                cluster.controller.resume(id, None)
        cluster.wait(id, 1e5)
        return cluster.result(id), cluster.calls


def check(seed):
    """Returns how the job with this seed ended: "refused", or its state."""
    chance = random.Random(seed)
    job, kind = draw(chance)
    failing = chance.choices(["never", "nan", "error", "always"], [6, 2, 2, 0.3])[0]
    model = Model(job, kind, failing) if kind in ("python", "batch", "noisy", "match") else None
    function = model and model.function()
    try:
        result, calls = run_troubled(job, function, chance)
    except islands.JobError as refusal:
        assert refusal.field and refusal.message
        return "refused"
    json.dumps(result, allow_nan=False)
    best, spec, trusted = result["best"], result["spec"], kind not in ("noisy", "match")
    assert result["evaluations"] <= job["stop"]["evaluations"] * spec["runs"]
    assert not (model and model.faults)
    if result["state"] != "succeeded":
        assert result["state"] == "failed" and result["error"].startswith(("every evaluation", "no call finished"))
        assert sum(result["failures"].values()) == result["evaluations"] or not trusted
        return "failed"

    if result["stop_reason"] == "evaluations":
        assert result["evaluations"] == job["stop"]["evaluations"] * spec["runs"] or spec["runs"] > 1
    assert best["feasible"] == (best["violation"] == 0)
    assert not (best["feasible"] and "total < -1000" in job.get("constraints", ()))
    if model and trusted:
        paid = Counter(call.values.tobytes() for call in calls if call.outcome.seconds >= 0.01)
        assert kind == "batch" or failing != "never" or max(paid.values(), default=1) == 1
        if job["minimize"] == "cost" and "constraints" not in job:
            least = min(call.outcome.outputs["cost"] for call in calls if call.outcome.outputs.get("cost", -1) >= 0)
            uncounted = len(job["stop"]) > 1 or not spec["repeatable"]
            assert best["objectives"]["fitness"] == least or (uncounted and best["objectives"]["fitness"] > least)
    if result["repeatable"] and "seconds" not in job["stop"]:
        evaluator = {"evaluator": spec["evaluator"] | {"function": function}} if function else {}
        assert answer(islands.run(spec | evaluator)) == answer(result)
    return "succeeded"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=5_000)
    parser.add_argument("--first", type=int, default=1_000)
    options, endings = parser.parse_args(), Counter()
    for seed in range(options.first, options.first + options.jobs):
        try:
            endings[check(seed)] += 1
        except Exception:
            endings["broken"] += 1
            print(seed, draw(random.Random(seed)), traceback.format_exc(limit=-2), flush=True)
        if endings.total() % 250 == 0:
            print(dict(endings), flush=True)
    print(dict(endings))


if __name__ == "__main__":
    main()
