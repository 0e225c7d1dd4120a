"""The share of the 51 targets from 1e2 to 1e-8 that `auto` and its peers reach on BBOB or on CEC 2014.

The function is a `batch` Python evaluator. Each seed is a new BBOB instance; those above 100 were used for tuning.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import cma
import ioh
import numpy as np
import optuna
import pygmo

import islands
from benchmarks.harness import print_table

TARGETS = np.logspace(2, -8, 51)


class Finished(Exception):
    """The budget is spent, or the last target is reached."""


@dataclass
class Case:
    """A function whose minimum is hidden from the optimiser, and the least error among its counted evaluations."""

    function: Callable[[np.ndarray], list[float]]
    minimum: float
    bound: float
    width: int
    budget: int
    used: int = 0
    error: float = np.inf

    def batch(self, x: np.ndarray) -> np.ndarray:
        values = np.array(self.function(x))
        self.error = min(self.error, values[: self.budget - self.used].min(initial=np.inf) - self.minimum)
        self.used = min(self.used + len(x), self.budget)
        return values

    def one(self, x: np.ndarray) -> float:
        if self.used >= self.budget or self.error <= TARGETS[-1]:
            raise Finished
        return float(self.batch(np.array([x]))[0])


def bbob(number: int, width: int, budget: int, seed: int) -> Case:
    problem = ioh.get_problem(number, seed, width)
    return Case(lambda x: problem(x.tolist()), problem.optimum.y, 5, width, budget)


def cec2014(number: int, width: int, budget: int, seed: int) -> Case:
    problem = pygmo.problem(pygmo.cec2014(number, width))
    return Case(lambda x: [problem.fitness(row)[0] for row in x], 100 * number, 100, width, budget)


def run_islands(case: Case, seed: int, **settings: object) -> None:
    result = islands.run(
        {
            "variables": {"x": {"type": "real", "low": -case.bound, "high": case.bound, "size": case.width}},
            "evaluator": {"function": case.batch, "batch": True},
            "minimize": "value",
            "stop": {"evaluations": case.budget, "target": case.minimum + 0.99 * TARGETS[-1]},
            "seed": seed,
        }
        | settings
    )
    case.error = result["best"]["objectives"]["fitness"] - case.minimum


def _pycma_arguments(case: Case, seed: int) -> tuple:
    rng = np.random.default_rng(seed)
    options = {"bounds": [-case.bound, case.bound], "seed": seed, "verbose": -9, "verb_log": 0}
    return case.one, lambda: rng.uniform(-0.8, 0.8, case.width) * case.bound, 0.4 * case.bound, options


def run_pycma(case: Case, seed: int) -> None:
    cma.fmin2(*_pycma_arguments(case, seed), restarts=20, bipop=True)


def run_lq_cma(case: Case, seed: int) -> None:
    cma.fmin_lq_surr2(*_pycma_arguments(case, seed), restarts=20)


def run_sade(case: Case, seed: int) -> None:
    class Problem:
        def fitness(self, x: np.ndarray) -> list[float]:
            return [case.batch(x[None])[0]]

        def get_bounds(self) -> tuple[list[float], list[float]]:
            return [-case.bound] * case.width, [case.bound] * case.width

    size = 50 if case.budget >= 10_000 else 20
    method = pygmo.sade(case.budget // size, ftol=0, xtol=0, seed=seed)
    pygmo.algorithm(method).evolve(pygmo.population(Problem(), size, seed=seed))


def run_optuna(case: Case, seed: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    names = [f"x{index}" for index in range(case.width)]
    study.optimize(lambda trial: case.one([trial.suggest_float(name, -case.bound, case.bound) for name in names]))


SUITES = {"bbob": (bbob, 24), "cec2014": (cec2014, 30)}
METHODS: dict[str, Callable[[Case, int], None]] = {
    "auto": run_islands,
    "auto-16": lambda case, seed: run_islands(case, seed, parallelism=16),
    "cmaes": lambda case, seed: run_islands(case, seed, algorithm="cmaes"),
    "de": lambda case, seed: run_islands(case, seed, algorithm="de"),
    "pycma": run_pycma,
    "lq-cma": run_lq_cma,
    "sade": run_sade,
    "optuna": run_optuna,
}


def measure(suite: str, method: str, width: int, budget: int, seeds: int) -> tuple[np.ndarray, float]:
    """The shares by seed and function, and the CPU microseconds for an evaluation, the function's own included."""
    build, count = SUITES[suite]
    shares, used, start = np.empty((seeds, count)), 0, time.process_time()
    for seed, number in np.ndindex(shares.shape):
        case = build(number + 1, width, budget, seed + 1)
        with suppress(Finished):
            METHODS[method](case, 100 * seed + number + 1)
        shares[seed, number] = np.mean(case.error <= TARGETS)
        used += case.used
    return shares, (time.process_time() - start) / used * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, default="bbob")
    parser.add_argument("--variables", type=int, nargs="+", default=[10])
    parser.add_argument("--evaluations", type=int, nargs="+", default=[1_000, 50_000])
    parser.add_argument("--methods", choices=METHODS, nargs="+", default=["auto", "pycma", "sade"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--by-function", action="store_true", help="adds each function's mean share, in per cent")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="cma")
    rows = []
    for width in options.variables:
        for budget in options.evaluations:
            for method in options.methods:
                shares, microseconds = measure(options.suite, method, width, budget, options.seeds)
                by_seed = shares.mean(axis=1)
                row = {"Variables": width, "Evaluations": f"{budget:,}", "Method": method}
                row["Median share"] = f"{median(by_seed):.3f}"
                row["Range"] = f"{by_seed.min():.3f} to {by_seed.max():.3f}"
                row["CPU us an evaluation"] = f"{microseconds:,.1f}"
                if options.by_function:
                    row["By function"] = " ".join(f"{share:.0f}" for share in 100 * shares.mean(axis=0))
                rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    main()
