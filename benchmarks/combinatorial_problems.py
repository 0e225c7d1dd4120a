"""Combinatorial problems written as ordinary jobs: public instances, and instances drawn from a seed."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit


@dataclass
class Case:
    job: dict[str, Any]
    best: float | None = None  # the optimum, where it is known


def _order(size: int, repeat: int = 1) -> dict[str, Any]:
    return {"p": {"type": "permutation", "size": size, "repeat": repeat}}


def _bits(size: int) -> dict[str, Any]:
    return {"x": {"type": "bit", "size": size}}


def _called(variables: dict[str, Any], function: Callable[..., np.ndarray]) -> dict[str, Any]:
    evaluator = {"type": "python", "function": function, "batch": True}
    return {"variables": variables, "evaluator": evaluator, "minimize": "value"}


def assignment(flows: np.ndarray, distances: np.ndarray) -> dict[str, Any]:
    define = {"A": flows.tolist(), "B": distances.tolist()}
    return {"variables": _order(len(flows)), "define": define, "minimize": "sum(A * B[p][:, p])"}


def knapsack(profits: np.ndarray, weights: np.ndarray, capacity: Any) -> dict[str, Any]:
    define = {"profit": profits.tolist(), "weight": weights.tolist(), "capacity": np.asarray(capacity).tolist()}
    limits = ["weight @ x <= capacity"]
    return {"variables": _bits(len(profits)), "define": define, "maximize": "profit @ x", "constraints": limits}


@njit(cache=True)
def _makespans(orders: np.ndarray, machines: np.ndarray, durations: np.ndarray) -> np.ndarray:
    spans = np.empty(len(orders))
    for row, order in enumerate(orders):
        steps, jobs, free = np.zeros(len(machines), np.int64), np.zeros(len(machines)), np.zeros(machines.shape[1])
        for job in order:
            machine = machines[job, steps[job]]
            jobs[job] = free[machine] = max(jobs[job], free[machine]) + durations[job, steps[job]]
            steps[job] += 1
        spans[row] = jobs.max()
    return spans


def job_shop(machines: np.ndarray, durations: np.ndarray) -> dict[str, Any]:
    machines, durations = machines.copy(), durations.copy()
    return _called(_order(*machines.shape), lambda p: _makespans(p, machines, durations))


def public(data: Path) -> dict[str, Case]:
    """The QAPLIB, Pisinger and JSPLIB files under `data`, each folder with its optima.csv."""
    cases = {}
    for folder in ("qaplib", "knapsack", "jobshop"):
        for row in csv.DictReader((data / folder / "optima.csv").read_text().splitlines()):
            lines = (data / folder / (row["name"] + ".dat" * (folder == "qaplib"))).read_text().splitlines()
            size, *numbers = map(int, " ".join(line for line in lines if not line.startswith("#")).split())
            if folder == "qaplib":
                job = assignment(*np.reshape(numbers, (2, size, size)))
            elif folder == "knapsack":
                job = knapsack(*np.reshape(numbers[1 : 1 + 2 * size], (size, 2)).T, numbers[0])
            else:
                job = job_shop(*np.reshape(numbers[1:], (size, -1, 2)).transpose(2, 0, 1))
            cases[row["name"]] = Case(job, float(row.get("best") or row["optimum"]))
    return cases


def _tour(rng: np.random.Generator, size: int) -> Case:
    define = dict(zip("XY", rng.uniform(0, 1000, (2, size)).tolist(), strict=True))
    length = "sum(sqrt((X[p] - X[roll(p, 1)])**2 + (Y[p] - Y[roll(p, 1)])**2))"
    return Case({"variables": _order(size), "define": define, "minimize": length})


def _flow_shop(rng: np.random.Generator, size: int) -> Case:
    durations, machines = rng.integers(1, 100, (size, 10)), np.tile(np.arange(10), (size, 1))
    return Case(_called(_order(size), lambda p: _makespans(p.repeat(10, axis=1), machines, durations)))


def _job_shop(rng: np.random.Generator, size: int) -> Case:
    machines = rng.permuted(np.tile(np.arange(size), (size, 1)), axis=1)
    return Case(job_shop(machines, rng.integers(1, 100, (size, size))))


def _assignment(rng: np.random.Generator, size: int) -> Case:
    upper = np.triu(rng.integers(0, 100, (2, size, size)), 1)
    return Case(assignment(*(upper + upper.transpose(0, 2, 1))))


def _knapsacks(rng: np.random.Generator, size: int) -> Case:
    weights = rng.integers(1, 1000, (5, size))
    return Case(knapsack(weights.mean(axis=0).round() + rng.integers(0, 500, size), weights, weights.sum(axis=1) // 4))


def _onemax(rng: np.random.Generator, size: int) -> Case:
    define = {"goal": rng.integers(2, size=size).tolist()}
    return Case({"variables": _bits(size), "define": define, "maximize": "sum(x == goal)"}, size)


def _traps(rng: np.random.Generator, size: int) -> Case:
    """Deceptive traps of five bits, scattered along the string."""
    define = {name: row.tolist() for name, row in zip("abcdf", rng.permutation(size).reshape(5, -1), strict=True)}
    define["ones"] = "x[a] + x[b] + x[c] + x[d] + x[f]"
    return Case({"variables": _bits(size), "define": define, "maximize": "sum(where(ones == 5, 5, 4 - ones))"}, size)


def _cut(rng: np.random.Generator, size: int) -> Case:
    define = dict(zip("uv", rng.integers(size, size=(2, 4 * size)).tolist(), strict=True))
    return Case({"variables": _bits(size), "define": define, "maximize": "sum(x[u] != x[v])"})


def _colouring(rng: np.random.Generator, size: int) -> Case:
    """A graph that four colours are known to suffice for. The objective is the edges whose ends differ."""
    ends = rng.integers(size, size=(2, 5 * size))
    ends = ends[:, ends[0] % 4 != ends[1] % 4]
    variables = {"c": {"type": "choice", "options": [0, 1, 2, 3], "size": size}}
    define = dict(zip("uv", ends.tolist(), strict=True))
    return Case({"variables": variables, "define": define, "maximize": "sum(c[u] != c[v])"}, ends.shape[1])


def _allocation(rng: np.random.Generator, size: int) -> Case:
    """Generalised assignment: each task goes to one of five agents, within their capacities."""
    loads, tasks = rng.integers(5, 26, (5, size)), np.arange(size)
    define = {"cost": rng.integers(10, 51, (5, size)).tolist(), "task": tasks.tolist(), "load": loads.tolist()}
    variables = {"c": {"type": "choice", "options": list(range(5)), "size": size}}
    limits = [f"load[{agent}] @ (c == {agent}) <= {int(0.16 * loads[agent].sum())}" for agent in range(5)]
    return Case({"variables": variables, "define": define, "minimize": "sum(cost[c, task])", "constraints": limits})


FAMILIES = {
    "tour": _tour,
    "flowshop": _flow_shop,
    "jobshop": _job_shop,
    "assignment": _assignment,
    "knapsacks": _knapsacks,
    "onemax": _onemax,
    "traps": _traps,
    "cut": _cut,
    "colouring": _colouring,
    "allocation": _allocation,
}


def drawn(name: str, instance: int) -> Case:
    """A name is a family and a size, such as tour-100."""
    family, size = name.split("-")
    return FAMILIES[family](np.random.default_rng(instance), int(size))
