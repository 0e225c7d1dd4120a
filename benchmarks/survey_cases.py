"""One case for each kind of variable, algorithm, evaluator and ready-made problem. Lower answers are better."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import moocore
import numpy as np

from benchmarks import few_calls, overhead, peers, regression_cases, survey_models, tours
from benchmarks.mixed_problems import Case as MixedCase
from benchmarks.regression_operon import run_operon


def first_objective(result: dict[str, Any]) -> float:
    return next(iter(result["best"]["objectives"].values()))


@dataclass
class Case:
    job: dict[str, Any]
    peer: str = ""
    run_peer: Callable[[], float] | None = None
    answer: Callable[[dict[str, Any]], float] = first_objective


def _job(spec: dict[str, Any], evaluations: int, name: str = "x", **keys: Any) -> dict[str, Any]:
    return {"variables": {name: spec}, "stop": {"evaluations": evaluations}, "seed": 1} | keys


def _reals(size: int) -> dict[str, Any]:
    return {"type": "real", "low": -5, "high": 10, "size": size}


def _calling(function: str, kind: str = "python", **settings: Any) -> dict[str, Any]:
    files = {"models.py": Path(survey_models.__file__).read_text()}
    return {"files": files, "evaluator": {"type": kind, "function": f"models:{function}", **settings}}


def reals(algorithm: str, size: int) -> Case:
    evaluations = 10_000 if algorithm == "cmaes" else 100_000
    job = _job(_reals(size), evaluations, minimize=overhead.FORMULA, algorithm=algorithm)
    if algorithm == "cmaes":
        return Case(job, "pycma", partial(overhead.run_pycma, size, evaluations))
    method = "sade" if algorithm in ("auto", "de") else "sga"
    return Case(job, f"pygmo {method}", partial(peers.pygmo_search, "rosenbrock", size, evaluations, method))


def strings(kind: str, algorithm: str, size: int) -> Case:
    """Each gene should match a hidden value, and neighbours' misses cost more together."""
    top = {"bit": 1, "choice": 5, "int": 50}[kind]
    hidden = np.random.default_rng(size).integers(0, top + 1, size)
    spec = {"bit": {}, "choice": {"options": list(range(top + 1))}, "int": {"low": 0, "high": top}}[kind]
    define = {"hidden": hidden.tolist(), "miss": "abs(x - hidden)"}
    keys = {"define": define, "minimize": "sum(miss) + miss[1:] @ miss[:-1]", "algorithm": algorithm}

    def function(x: np.ndarray) -> float:
        miss = np.abs(x - hidden)
        return miss.sum() + miss[1:] @ miss[:-1]

    peer = partial(peers.pygmo_search, function, size, 50_000, whole=True, bounds=(0, top))
    return Case(_job({"type": kind, "size": size} | spec, 50_000, **keys), "pygmo sga", peer)


def permutation(algorithm: str, size: int) -> Case:
    across, up = np.random.default_rng(size).random((2, size))
    formula = "sum(sqrt((a[x] - a[roll(x, 1)])**2 + (b[x] - b[roll(x, 1)])**2))"
    keys = {"define": {"a": across.tolist(), "b": up.tolist()}, "minimize": formula, "algorithm": algorithm}

    def length(x: np.ndarray) -> float:
        return np.hypot(across[x] - across[np.roll(x, 1)], up[x] - up[np.roll(x, 1)]).sum()

    job = _job({"type": "permutation", "size": size}, 20_000, **keys)
    return Case(job, "DEAP", partial(peers.deap_permutation, length, size, 20_000))


def tree(size: int) -> Case:
    spec = {"type": "tree", "functions": ["+", "-", "*", "sin"], "constants": False, "max_size": size}
    job = _job(spec, 10_000, "f", **_calling("curve_error"))
    return Case(job, "DEAP", partial(peers.deap_tree, survey_models.curve_error, size, 10_000))


def machine(size: int) -> Case:
    return Case(_job({"type": "machine", "states": size}, 20_000, "m", **_calling("prediction_errors")))


def front(algorithm: str, size: int) -> Case:
    """ZDT1. The answer is minus the hypervolume."""

    def volume(points: Any) -> float:
        return -moocore.hypervolume(points, ref=[1.1, 6])

    objectives = {"a": "x[0]", "b": "g * (1 - sqrt(x[0] / g))"}
    keys = {"define": {"g": "1 + 9 * mean(x[1:])"}, "minimize": objectives, "algorithm": algorithm}
    return Case(
        _job({"type": "real", "low": 0, "high": 1, "size": size}, 50_000, **keys),
        "pygmo nsga2",
        lambda: volume(peers.pygmo_front(size, 50_000)),
        lambda result: volume([list(point["objectives"].values()) for point in result["front"]]),
    )


def python(batch: bool, size: int) -> Case:
    job = _job(_reals(size), 50_000, algorithm="ga", **_calling("sphere", batch=batch))
    return Case(job, "pygmo sga", partial(peers.pygmo_search, survey_models.sphere, size, 50_000))


def command(size: int) -> Case:
    def call(x: np.ndarray) -> float:
        return float(subprocess.run(["echo", str(x[0])], input=str(x.tolist()), text=True, capture_output=True).stdout)

    job = _job(_reals(size), 500, algorithm="ga", evaluator={"type": "command", "argv": ["echo", "{x[0]}"]})
    return Case(job, "pygmo sga", partial(peers.pygmo_search, call, size, 500))


def match(size: int) -> Case:
    job = _job(_reals(size), 20_000, **_calling("nearer_wins", "match"))
    return Case(job, answer=lambda result: survey_models.sphere(np.array(result["best"]["variables"]["x"])))


def mixed_calls(size: int) -> Case:
    """As many reals as choices, whose best values depend on each other."""
    variables = {f"x{n}": {"type": "real", "low": -5, "high": 5} for n in range(size // 2)}
    variables |= {f"c{n}": {"type": "choice", "options": [-2, 1, 3]} for n in range(size // 2)}
    body = " + ".join(f"(v['x{n}'] - v['c{n}'])**2 + abs(v['c{n}'] - 1)" for n in range(size // 2))
    evaluator = {"type": "python", "function": "model:f"}
    job = {"variables": variables, "files": {"model.py": f"f = lambda **v: {body}"}, "evaluator": evaluator}
    case = MixedCase(variables, eval(f"lambda **v: {body}"))

    def peer() -> float:
        return few_calls.figure(case, few_calls.run_optuna(case, 100, 1, 1, "tpe"))

    return Case(job | {"stop": {"evaluations": 100}, "seed": 1}, "Optuna", peer)


def tsp(size: int) -> Case:
    """The time to match the length of one LKH run."""
    points = np.random.default_rng(size).integers(0, 100_000, (size, 2))
    text = f"DIMENSION: {size}\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
    text += "".join(f"{n} {x} {y}\n" for n, (x, y) in enumerate(points, 1))
    job = tours.job(text, 1, seconds=30)

    def run_peer() -> float:
        job["stop"]["target"] = float(tours.run_lkh(text)["length"])
        return job["stop"]["target"]

    return Case(job, "LKH", run_peer)


def regression(size: int) -> Case:
    """Two seconds each. The answer is 1 - R2 on new rows."""
    case = regression_cases.planted(size)
    return Case(
        case.job(1, {"seconds": 2}),
        "Operon",
        lambda: 1 - max(answer.r2 for answer in run_operon(case, 1, 2, threads=1)),
        lambda result: 1 - case.r2_of(result["best"]["variables"]["formula"]),
    )


USUAL = 10, 100, 1_000
CASES: dict[str, tuple[Callable[[int], Case], tuple[int, int, int]]] = {
    **{f"real, {name}": (partial(reals, name), USUAL) for name in ("auto", "ga", "es", "cmaes", "de")},
    **{
        f"{kind}, {name}": (partial(strings, kind, name), USUAL)
        for kind in ("int", "bit", "choice")
        for name in ("auto", "ga")
    },
    "bit, sga": (partial(strings, "bit", "sga"), USUAL),
    **{f"permutation, {name}": (partial(permutation, name), USUAL) for name in ("auto", "ga")},
    "tree": (tree, (25, 100, 1_000)),
    "machine": (machine, (4, 16, 160)),
    **{f"two objectives, {name}": (partial(front, name), USUAL) for name in ("auto", "nsga2")},
    "python": (partial(python, False), USUAL),
    "python, batch": (partial(python, True), USUAL),
    "python, mixed, auto": (mixed_calls, (4, 10, 100)),
    "command": (command, USUAL),
    "match": (match, USUAL),
    "tsp": (tsp, (50, 200, 2_000)),
    "regression": (regression, (1_000, 10_000, 100_000)),
}
