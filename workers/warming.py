"""Compiles the usual kernels into Numba's disk cache, at the lowest priority, so that a first job need not wait."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import islands
from islands.processes.owner import OwnedProcess, when_owner_ends
from islands.processes.tree import exit_with_descendants

_REAL = {"type": "real", "low": -1, "high": 1, "size": 4}
_TABLE = {"a": "x,y\n" + "".join(f"{n * n % 97},{n}\n" for n in range(60))}
_USUAL_JOBS: list[dict[str, Any]] = [
    {"variables": {"x": _REAL}, "minimize": "sum(x**2 - cos(9 * x))"},
    {"variables": {"x": _REAL}, "minimize": "sum(x**2)", "algorithm": "ga"},
    {"variables": {"x": _REAL}, "minimize": "sum(x**2)", "constraints": ["sum(x) >= 1"]},
    {"variables": {"x": _REAL}, "evaluator": lambda x: sum(abs(x)), "stop": {"evaluations": 200}},
    {"variables": {"x": _REAL, "b": {"type": "bit"}}, "evaluator": lambda x, b: x[b], "stop": {"evaluations": 100}},
    {"variables": {"x": _REAL}, "minimize": {"a": "sum(x**2)", "b": "x[0]"}},
    {"variables": {"p": {"type": "permutation", "size": 9}}, "minimize": "sum(abs(p - roll(p, 1)))"},
    {"variables": {"b": {"type": "bit", "size": 20}}, "maximize": "sum(cumsum(b))", "constraints": ["sum(b) <= 9"]},
    {"problem": {"type": "tsp", "file": "a"}, "files": _TABLE},
    {"problem": {"type": "regression", "file": "a", "target": "y"}, "files": _TABLE, "stop": {"generations": 2}},
]


@contextmanager
def warming_kernels() -> Iterator[None]:
    process = OwnedProcess("workers.warming", process_group=0)  # Linux weighs niceness only within a session
    try:
        yield
    finally:
        process.close(seconds=1)


if __name__ == "__main__":
    os.nice(19)
    scratch = tempfile.tempdir = tempfile.mkdtemp(prefix="islands-")
    when_owner_ends(lambda: exit_with_descendants(scratch))
    for job in _USUAL_JOBS:
        islands.run({"stop": {"evaluations": 3_000}} | job)
    exit_with_descendants(scratch)
