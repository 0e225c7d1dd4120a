"""How busy workers stay when calls take uneven times, beside pymoo and Optuna; and one island on more workers."""

import argparse
import inspect
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, serve
from tests.servers import Worker, eventually

WORKERS, VARIABLES, EVALUATIONS = 16, 10, 2_000


def simulate(x, log, median=0.3, sigma=1.0):
    import math
    import random
    import time

    began = time.time()
    time.sleep(median * random.SystemRandom().lognormvariate(0, sigma))
    with open(log, "a") as file:
        file.write(f"{began} {time.time()}\n")
    return sum((value - math.sin(place + 1)) ** 2 - math.cos(5 * value) for place, value in enumerate(x))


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


def row(name: str, log: Path, best: float, workers: int = WORKERS, start: float = 0.0, end: float = np.inf):
    """From the first call or `start`, to the last call or `end`."""
    calls = np.loadtxt(log)
    calls = calls.clip(max(start, calls.min()), end)
    seconds = np.ptp(calls)
    return {
        "": name,
        "Share of time in calls": np.diff(calls).sum() / seconds / workers,
        "Seconds": seconds,
        "Best": best,
    }


def follow_workers(log: Path):
    """A default job on 4 workers, which 12 more join. Each figure is for half a minute, once the workers are there."""
    with serve(4) as service:
        running, spans = service.client.submit(job(log, seed=None, stop={"evaluations": 20_000})), []
        with ExitStack() as stack:
            for workers in (4, WORKERS):
                if workers > 4:
                    stack.enter_context(Worker(service.url, workers - 4, environment={"ISLANDS_TOKEN": service.token}))
                eventually(lambda workers=workers: running.status()["busy"] == workers)
                time.sleep(5)
                spans.append((workers, time.time(), time.time() + 30))
                time.sleep(40)  # so that calls which began in the span are logged
            running.cancel()
        best = running.result()["best"]["objectives"]["fitness"]
    return [row(f"`auto`, no settings, on {span[0]} workers", log, best, *span) for span in spans]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        logs = (Path(folder, str(number)) for number in count())
        rows = follow_workers(next(logs))
        repeatable = {"parallelism": WORKERS, "stop": {"evaluations": EVALUATIONS}}
        cases = {
            "`auto`, `seed` and `parallelism = 16`": repeatable,
            "`ga`, `seed` and `parallelism = 16`": repeatable | {"algorithm": "ga"},
            "`auto`, `seed` alone, 1,000 calls": {"stop": {"evaluations": 1_000}},
        }
        with serve(WORKERS) as service:
            service.run(job(Path("/dev/null"), "0.02", **repeatable | {"stop": {"evaluations": 300}}))
            for name, settings in cases.items():
                result, _ = service.run(job(log := next(logs), **settings))
                rows.append(row(name, log, result["best"]["objectives"]["fitness"]))
        for name, peer in (
            {} if options.no_peers else {"pymoo GA of 64": with_pymoo, "Optuna NSGA-II": with_optuna}.items()
        ):
            rows.append(row(name, log := next(logs), peer(log)))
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
