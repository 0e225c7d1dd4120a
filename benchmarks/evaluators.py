"""Calls a second of trivial evaluators, from POST to result on one warm worker.

The peer is pygmo's `sga`, calling the same Python function in its own process, with no timeout or isolation.
"""

import argparse
import time
from statistics import median
from typing import Any

from benchmarks.harness import Service, print_table, serve

SIZE, VARIABLES = 256, 10
MODEL = """
def plain(x): return float(x @ x)
def table(x): return {"value": float(x @ x), "first": x[0], "label": "text"}
def batch(x): return (x * x).sum(axis=1)
"""
GA = {"algorithm": "ga", "islands": {"count": 1, "size": SIZE}}
# The evaluator, other keys of the job, and the evaluations.
CASES: dict[str, tuple[dict[str, Any], dict[str, Any], int]] = {
    "python, a number": ({"type": "python", "function": "model:plain"}, GA, 300_000),
    "python, a number, auto": ({"type": "python", "function": "model:plain"}, {}, 300_000),
    "python, three outputs": ({"type": "python", "function": "model:table", "timeout": 10}, GA, 300_000),
    "python, batch": ({"type": "python", "function": "model:batch", "batch": True}, GA, 3_000_000),
    "python, batch, auto": ({"type": "python", "function": "model:batch", "batch": True}, {}, 3_000_000),
    "command": ({"type": "command", "argv": ["echo", "{x[0]}"]}, GA, 1_000),
}


class Sphere:
    def fitness(self, x: Any) -> list[float]:
        return [float(x @ x)]

    def get_bounds(self) -> tuple[list[int], list[int]]:
        return [-5] * VARIABLES, [5] * VARIABLES


def run_pygmo(evaluations: int, seed: int) -> tuple[float, float]:
    import pygmo

    began = time.perf_counter()
    method = pygmo.sga(gen=evaluations // SIZE - 1, crossover="sbx", mutation="polynomial", seed=seed)
    population = pygmo.algorithm(method).evolve(pygmo.population(Sphere(), SIZE, seed=seed))
    return population.problem.get_fevals() / (time.perf_counter() - began), float(population.champion_f[0])


def run_case(service: Service, case: str, share: float, seed: int) -> tuple[float, float]:
    evaluator, keys, evaluations = CASES[case]
    job = keys | {
        "variables": {"x": {"type": "real", "low": -5, "high": 5, "size": VARIABLES}},
        "evaluator": evaluator,
        "files": {"model.py": MODEL},
        "stop": {"evaluations": max(round(evaluations * share), 1)},
        "seed": seed,
    }
    result, seconds = service.run(job)
    return result["evaluations"] / seconds, result["best"]["objectives"]["fitness"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--share", type=float, default=1.0, help="of the usual evaluations")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    seeds = range(options.seeds)
    runs = {"pygmo sga": [run_pygmo(round(300_000 * options.share), seed) for seed in seeds]}
    with serve(workers=1) as service:
        for case in options.cases:
            run_case(service, case, 0.01, 0)
            runs[case] = [run_case(service, case, options.share, seed) for seed in seeds]
    medians = {case: [median(figures) for figures in zip(*results, strict=True)] for case, results in runs.items()}
    peer = medians["pygmo sga"][0]
    print_table(
        [
            {"Evaluator": case, "Evaluations a second": rate, "Times pygmo": rate / peer, "Best": best}
            for case, (rate, best) in medians.items()
        ]
    )


if __name__ == "__main__":
    main()
