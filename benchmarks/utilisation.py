"""How busy workers stay when calls take uneven times, beside pymoo and Optuna; and one island on more workers."""

import argparse
import inspect
import tempfile
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, serve

WORKERS, VARIABLES, EVALUATIONS = 16, 10, 8 * 8 * 71


def simulate(x, log, median=0.06, sigma=1.0):
    import math
    import random
    import time

    began = time.time()
    time.sleep(median * random.SystemRandom().lognormvariate(0, sigma))
    with open(log, "a") as file:
        file.write(f"{began} {time.time()}\n")
    return sum((value - math.sin(place + 1)) ** 2 for place, value in enumerate(x))


def job(log: Path, arguments: str = "", **settings):
    source = inspect.getsource(simulate) + f"def f(x): return simulate(x, {str(log)!r}, {arguments})"
    return {
        "variables": {"x": {"type": "real", "low": -5, "high": 5, "size": VARIABLES}},
        "files": {"model.py": source},
        "evaluator": {"type": "python", "function": "model:f"},
        "seed": 1,
    } | settings


def with_pymoo(log: Path) -> float:
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    class Simulation(Problem):
        def _evaluate(self, candidates, out, *args, **kwargs):
            out["F"] = np.array(threads.map(lambda x: simulate(x, log), candidates, chunksize=1))

    with ThreadPool(WORKERS) as threads:
        return minimize(Simulation(n_var=VARIABLES, xl=-5, xu=5), GA(pop_size=64), ("n_eval", EVALUATIONS), seed=1).F[0]


def with_optuna(log: Path) -> float:
    """With its genetic sampler: the default one spends longer choosing a trial than these calls take."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.NSGAIISampler(population_size=64, seed=1))
    study.optimize(
        lambda trial: simulate([trial.suggest_float(f"x{n}", -5, 5) for n in range(VARIABLES)], log),
        n_trials=EVALUATIONS,
        n_jobs=WORKERS,
    )
    return study.best_value


def row(name: str, log: Path, best: float):
    calls = np.loadtxt(log)
    log.unlink()
    seconds = np.ptp(calls)
    return {
        "": name,
        "Share of time in calls": np.diff(calls).sum() / seconds / WORKERS,
        "Seconds": seconds,
        "Best": best,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log, rows = Path(folder, "log"), []
        by_budget = {"parallelism": WORKERS, "stop": {"evaluations": EVALUATIONS}}
        cases = {
            "`ga`, 8 islands of 8": {
                "algorithm": "ga",
                "islands": {"count": 8, "size": 8, "interval": 5},
                "stop": {"generations": 70},
            },
            "`ga`, `parallelism = 16`": by_budget | {"algorithm": "ga"},
            "`auto`, `parallelism = 16`": by_budget,
        }
        with serve(WORKERS) as service:
            for name, settings in cases.items():
                service.run(job(Path("/dev/null"), **settings | {"stop": {"evaluations": 300}}))
                result, _ = service.run(job(log, **settings))
                rows.append(row(name, log, result["best"]["objectives"]["fitness"]))
        if not options.no_peers:
            rows += [row("pymoo GA of 64", log, with_pymoo(log)), row("Optuna NSGA-II", log, with_optuna(log))]
        print_table(rows)

    rows = []
    for workers in (1, 4):
        one_island = job(Path("/dev/null"), "0.1, 0", algorithm="ga", islands={"count": 1, "size": 40})
        with serve(workers) as service:
            service.run(one_island | {"stop": {"evaluations": 41}})
            result, seconds = service.run(one_island | {"stop": {"generations": 4}})
        speed_up = rows[0]["Seconds"] / seconds if rows else 1.0
        rows.append(
            {
                "Workers": workers,
                "Seconds": seconds,
                "Speed-up": speed_up,
                "Best": result["best"]["objectives"]["fitness"],
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
