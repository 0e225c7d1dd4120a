"""Drives an evaluator as the engine does."""

import time

import numpy as np

from islands.evaluators.launch import check_evaluator
from islands.space import Space
from islands.spec.base import parse
from islands.spec.job import Job

X = {"x": {"type": "int", "low": 0, "high": 10_000}}


def checked(folder, table, files, variables=None):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    job = parse(Job, {"variables": variables or X, "evaluator": table})
    space = Space(job.variables)
    check_evaluator(job.evaluator, space, {name: folder / name for name in files}, {})
    return job.evaluator, space


def call(evaluator, rows):
    """The outcome of each row, whose seed is 100 more than its place."""
    values = np.array(rows, np.float64).reshape(len(rows), -1)
    seeds, found = 100 + np.arange(len(rows)), []
    while len(found) < len(rows):
        outcomes = evaluator.evaluate(values[len(found) :], seeds[len(found) :])
        found += [outcomes.row(row) for row in range(len(outcomes))]
    return found


def summary(outcomes):
    return [outcome.failure or outcome.outputs["value"] for outcome in outcomes]


def soon(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
