"""Odd jobs are refused with a JobError, or else run and keep the five promises."""

import json
from collections import Counter
from itertools import product

import pytest

import islands
from tests.engine.drawn_jobs import check
from tests.jobs import SPHERE

ODD = [None, True, 0, 1, 2, -1, 0.5, 1e-300, 1e300, 10**30, "", "x", "\ud800", "\0", [], [[]], [1], ["x"], {}, {"a": 1}]
MIXED = {
    "x": {"type": "real", "low": 0.1, "high": 2, "size": 2, "log": True},
    "n": {"type": "int", "low": 0, "high": 8, "step": 2},
    "g": {"type": "real", "low": 0, "high": 1, "encoding": "gray", "bits": 3},
    "c": {"type": "choice", "options": ["a", "b"]},
    "p": {"type": "permutation", "size": 2, "repeat": 2},
}
LAYOUT = {"count": 2, "size": 4, "topology": "torus", "interval": 1, "migrants": 1, "delay": 0}
JOBS = {
    "mixed": {
        "name": "odd",
        "variables": MIXED,
        "define": {"w": [1, 2], "total": "w @ x"},
        "maximize": {"gain": "total + n + g + p[0] + (c == 'a')"},
        "constraints": ["total == 3"],
        "tolerance": 0.1,
        "initial": [{"x": [1, 1], "n": 2, "g": 1, "c": "a", "p": [0, 1, 1, 0]}],
        "islands": LAYOUT,
        "parallelism": 2,
        "seed": 1,
    },
    "methods": SPHERE
    | {
        "algorithm": [
            {
                "name": "ga",
                "horizon": 50,
                "selection": {"name": "tournament", "size": 2},
                "mutation": {"name": "gaussian", "rate": 0.5},
            },
            {"name": "cmaes"},
        ],
        "islands": LAYOUT,
    },
    "numbers": SPHERE | {"islands": LAYOUT, "parallelism": 2, "algorithm": {"horizon": 50}},
    "tour": {"problem": {"type": "tsp", "file": "a"}, "files": {"a": "0,0\n1,5\n4,4\n5,0\n2,2"}, "islands": LAYOUT},
}


def places(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(item, (*path, key))


@pytest.mark.parametrize("name", JOBS)
def test_an_odd_value_is_refused_or_harmless(name):
    assert islands.run(JOBS[name], stop={"evaluations": 24})["state"] == "succeeded"
    accepted = set()
    for path, odd in product(places(JOBS[name]), ODD):
        job = part = json.loads(json.dumps(JOBS[name]))
        for key in path[:-1]:
            part = part[key]
        part[path[-1]] = odd
        try:
            result = islands.run(job | {"stop": {"evaluations": 24}})
        except islands.JobError as refusal:
            assert refusal.message, (path, odd)
            continue
        assert result["evaluations"] == 24 or result["stop_reason"] == "exhausted", (path, odd)
        json.dumps(result, allow_nan=False)
        accepted.add(path)
    assert len(accepted) > len(list(places(JOBS[name]))) / 3


def test_drawn_jobs_keep_the_five_promises():
    endings = Counter(map(check, [*range(100), 5560]))
    assert endings["succeeded"] >= 70 and endings["refused"]
