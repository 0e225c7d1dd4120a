"""Jobs with several objectives, each with the reference point of its hypervolume.

`instance` draws the shifts, rotations and tables, so that a method can be tuned on some and reported on others.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Case:
    job: dict[str, Any]
    reference: list[float]
    evaluations: int


def _reals(size: int, low: Any = 0, high: Any = 1) -> dict[str, Any]:
    return {"x": {"type": "real", "low": low, "high": high, "size": size}}


def _job(variables: dict[str, Any], goals: list[str], *constraints: str, **define: Any) -> dict[str, Any]:
    return {
        "variables": variables,
        "minimize": {f"f{n + 1}": goal for n, goal in enumerate(goals)},
        "constraints": list(constraints),
        "define": {name: np.asarray(entry).tolist() for name, entry in define.items()},
    }


def _rotation(rng: np.random.Generator, size: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(size, size)))[0]


def _zdt(number: int, size: int, distance: str, **define: Any) -> dict[str, Any]:
    shapes = {1: "sqrt(x[0] / g)", 2: "(x[0] / g)**2", 3: "sqrt(x[0] / g) - x[0] / g * sin(10 * pi * x[0])"}
    return _job(_reals(size), ["x[0]", f"g * (1 - {shapes[number]})"], g=f"1 + {distance}", **define)


def _dtlz(count: int, distance: str, near: str, far: str, shift: Any) -> dict[str, Any]:
    """Objective n multiplies `near` of the first angles by `far` of the next."""
    goals = [
        f"(1 + g) * prod(near[:{count - 1 - n}])" + (f" * far[{count - 1 - n}]" if n else "") for n in range(count)
    ]
    angles = {"t": f"x[:{count - 1}]", "near": near, "far": far}
    return _job(_reals(count - 1 + len(shift)), goals, z=f"x[{count - 1}:] - s", s=shift, g=distance, **angles)


def cases(instance: int) -> dict[str, Case]:
    rng, found = np.random.default_rng(instance), {}
    unit = [1.1, 1.1]
    for n in (1, 2, 3):
        found[f"zdt{n}"] = Case(_zdt(n, 30, "9 * mean(x[1:])"), unit, 5_000)
    for n in (1, 2, 3):
        shifted = _zdt(n, 30, "9 * mean(abs(x[1:] - s))", s=rng.uniform(0.2, 0.8, 29))
        found[f"zdt{n} shifted"] = Case(shifted, unit, 5_000)
    turned = _zdt(1, 30, "9 * mean(abs(R @ (x[1:] - s)))", s=rng.uniform(0.2, 0.8, 29), R=_rotation(rng, 29))
    found["zdt1 rotated"] = Case(turned, unit, 5_000)
    R = np.geomspace(1, 300, 9)[:, None] * _rotation(rng, 9)
    found["narrow valley"] = Case(_zdt(1, 10, "norm(R @ (x[1:] - s))", s=rng.uniform(0.2, 0.8, 9), R=R), unit, 20_000)
    rugged = _zdt(1, 10, "sum(z**2 - 10 * cos(4 * pi * z) + 10)", z="10 * (x[1:] - s)", s=rng.uniform(0.3, 0.7, 9))
    found["zdt4 shifted"] = Case(rugged, unit, 20_000)
    curve = "x[1:] - 0.5 - 0.4 * sin(2 * pi * x[0] + s)"
    found["curved set"] = Case(_zdt(1, 10, f"4 * sum(({curve})**2)", s=rng.uniform(0, 6, 9)), unit, 10_000)

    sphere = "sum(z**2)", "cos(t * pi / 2)", "sin(t * pi / 2)"
    for count in (3, 5):
        found[f"dtlz2, {count}"] = Case(_dtlz(count, *sphere, [0.5] * 10), [1.1] * count, 10_000)
        shifted = _dtlz(count, *sphere, rng.uniform(0.2, 0.8, 10))
        found[f"dtlz2 shifted, {count}"] = Case(shifted, [1.1] * count, 10_000)
    plane = _dtlz(3, "100 * sum(z**2 - cos(20 * pi * z) + 1)", "t", "1 - t", rng.uniform(0.3, 0.7, 5))
    found["dtlz1 shifted, 3"] = Case(plane, [1.1] * 3, 30_000)

    for size, condition, budget in ((5, 10, 500), (10, 1e4, 20_000)):
        a, b = rng.uniform(-4, 4, (2, size))
        A, B = (np.geomspace(1, condition**0.5, size)[:, None] * _rotation(rng, size) for _ in range(2))
        A, B = A / np.linalg.norm(A @ (a - b)), B / np.linalg.norm(B @ (a - b))
        job = _job(_reals(size, -5, 5), ["norm(A @ (x - a))", "norm(B @ (x - b))"], A=A, B=B, a=a, b=b)
        found[f"ellipsoids, {size}"] = Case(job, unit, budget)

    osy = _job(
        _reals(6, [0, 0, 1, 0, 1, 0], [10, 10, 5, 6, 5, 10]),
        ["1 - sum([25, 1, 1, 1, 1] * (x[:5] - [2, 2, 1, 4, 1])**2) / 274", "sum(x**2) / 76"],
        *("2 <= x[0] + x[1] <= 6", "x[1] - x[0] <= 2", "x[0] - 3 * x[1] <= 2"),
        *("(x[2] - 3)**2 + x[3] <= 4", "(x[4] - 3)**2 + x[5] >= 4"),
    )
    found["osy"] = Case(osy, unit, 10_000)
    risks, gains = rng.normal(size=(20, 20)) / 4, rng.random(20)
    shares = _job(_reals(20), ["norm(L @ x)", "1 - r @ x"], "sum(x) == 1", L=risks, r=gains)
    found["portfolio"] = Case(shares, unit, 10_000)
    a, b = _rotation(rng, 5)[:2]
    shell = _job(_reals(5, -2, 2), ["1 - a @ x", "1 - b @ x"], "sum(x**2) == 1", a=a, b=b)
    found["on a sphere"] = Case(shell, unit, 20_000)

    u, v, w = rng.integers(10, 100, (3, 100))
    goals = ["1 - u @ x / sum(u)", "1 - v @ x / sum(v)"]
    knapsack = _job({"x": {"type": "bit", "size": 100}}, goals, "w @ x <= sum(w) / 2", u=u, v=v, w=w)
    found["knapsack"] = Case(knapsack, [0.5, 0.5], 20_000)
    A, B = (np.linalg.norm(points[:, None] - points, axis=2) for points in rng.random((2, 30, 2)))
    goals = [f"mean({table}[p, roll(p, 1)])" for table in "AB"]
    found["two tours"] = Case(_job({"p": {"type": "permutation", "size": 30}}, goals, A=A, B=B), [0.6, 0.6], 20_000)
    mixed = _reals(4) | {
        "n": {"type": "int", "low": 0, "high": 20, "size": 4},
        "c": {"type": "choice", "options": ["a", "b", "c", "d"], "size": 4},
    }
    distance = "1 + sum((x - S[c])[1:]**2) + sum((n / 20 - S[c])**2) + sum(K[arange(4), c])"
    job = _job(mixed, ["x[0]", "g * (1 - sqrt(x[0] / g))"], g=distance, S=rng.random(4), K=rng.random((4, 4)) / 4)
    found["mixed"] = Case(job, [1.1, 1.6], 2_000)
    return found
