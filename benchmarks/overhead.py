"""CPU time for an evaluation of Rosenbrock's function, and the answer reached, for `cmaes`, `de` and `auto`.

pycma gets the function in NumPy over a whole generation, pygmo both its own C++ one and a Python one, and Islands a
formula. The last table gives `auto` a `batch` evaluator, which turns its surrogate on, and a rugged function.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import islands
from benchmarks.harness import print_table

LOW, HIGH = -5, 10
FORMULA = "sum(100 * (x[1:] - x[:-1]**2)**2 + (1 - x[:-1])**2)"


def rosenbrock(x: np.ndarray) -> np.ndarray:
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(axis=-1)


def rugged(x: np.ndarray) -> np.ndarray:
    z = x.cumsum(axis=1) - 1.2345
    return (z**2 + 10 - 10 * np.cos(2 * np.pi * z)).sum(axis=1)


def run_islands(width: int, evaluations: int, **settings: object) -> float:
    variables = {"x": {"type": "real", "low": LOW, "high": HIGH, "size": width}}
    job = {"variables": variables, "minimize": FORMULA, "stop": {"evaluations": evaluations}, "seed": 1}
    return islands.run(job | settings)["best"]["objectives"]["fitness"]


def run_pycma(width: int, evaluations: int) -> float:
    import cma

    options = {"bounds": [LOW, HIGH], "seed": 1, "verbose": -9, "CMA_diagonal": width > 100}
    search = cma.CMAEvolutionStrategy([(LOW + HIGH) / 2] * width, 0.2 * (HIGH - LOW), options)
    while search.countevals < evaluations:
        points = search.ask()
        search.tell(points, rosenbrock(np.array(points)).tolist())
    return search.best.f


def run_pygmo(width: int, evaluations: int, in_python: bool = False) -> float:
    import pygmo

    class Problem:
        def fitness(self, x: np.ndarray) -> list[float]:
            return [rosenbrock(x)]

        def get_bounds(self) -> tuple[list[int], list[int]]:
            return [LOW] * width, [HIGH] * width

    population = pygmo.population(Problem() if in_python else pygmo.rosenbrock(width), 50, seed=1)
    method = pygmo.sade(evaluations // 50 - 1, ftol=0, xtol=0, seed=1)
    return pygmo.algorithm(method).evolve(population).champion_f[0]


def timed(run: Callable[..., float], width: int, evaluations: int, **settings: object) -> tuple[float, float]:
    """Microseconds for an evaluation, after a short run that loads and compiles, and the best value."""
    run(width, 2_000, **settings)
    start = time.process_time()
    best = run(width, evaluations, **settings)
    return (time.process_time() - start) / evaluations * 1e6, best


def peak_megabytes(algorithm: str) -> float:
    run_islands(1_000, 50_000, algorithm=algorithm)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def compare(width: int) -> list[dict[str, object]]:
    many = 20_000_000 // max(width, 40)
    contests = [
        ("cmaes", "pycma", 6_000 if width <= 10 else 20_000, run_pycma, {}),
        ("de", "pygmo sade, C++ function", many, run_pygmo, {}),
        ("de", "pygmo sade, Python function", many // 2, run_pygmo, {"in_python": True}),
    ]
    rows: list[dict[str, object]] = []
    for algorithm, peer, evaluations, run_peer, settings in contests:
        ours, our_best = timed(run_islands, width, evaluations, algorithm=algorithm)
        theirs, their_best = timed(run_peer, width, evaluations, **settings)
        rows.append(
            {"Variables": width, "Evaluations": f"{evaluations:,}", "Method": algorithm, "Peer": peer}
            | {"Our us": f"{ours:.2f}", "Peer's us": f"{theirs:.2f}", "Ratio": f"{ours / theirs:.2f}"}
            | {"Our best": f"{our_best:.2g}", "Peer's best": f"{their_best:.2g}"}
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, nargs="+", default=[10, 100, 1_000])
    options = parser.parse_args()
    # First, because a child's peak starts from its parent's.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        names = ["auto", "cmaes", "de"]
        peaks = zip(names, pool.map(peak_megabytes, names), strict=True)
        print_table([{"1,000 variables": name, "Peak MB": f"{peak:.0f}"} for name, peak in peaks])
    print_table([row for width in options.variables for row in compare(width)])
    costly = {"evaluator": {"function": rugged, "batch": True}, "minimize": "value"}
    print_table(
        [
            {
                "auto, 10 variables": name,
                "Evaluations": f"{count:,}",
                "us": f"{timed(run_islands, 10, count, **job)[0]:.1f}",
            }
            for name, job in (("formula", {}), ("evaluator", costly))
            for count in (2_000, 50_000, 500_000)
        ]
    )


if __name__ == "__main__":
    main()
