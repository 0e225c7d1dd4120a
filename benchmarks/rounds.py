"""The share of BBOB's 51 targets that is reached by a deadline, on simulated clusters of any size.

With equal call times the deadline is a number of rounds: a call's round is one more than the latest that had ended when
it began. With log-normal times (sigma 1) it is as many mean call times. The budget is what the workers can do by then,
and a method is judged on the true value of its best call, whatever imprecise output it was given.
"""

import argparse
import heapq
import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from statistics import median

import cma
import ioh
import numpy as np

from benchmarks.bbob import TARGETS, Finished
from benchmarks.harness import print_table
from tests.simulation import Cluster, lognormal

CALL_SECONDS = 60  # on average
TIMES = {
    "equal": lambda seed: lambda values: CALL_SECONDS,
    "log-normal": lambda seed: lognormal(CALL_SECONDS / math.exp(0.5), seed=seed),
}
OUTPUTS = {
    "exact": lambda value, chance: value,
    "six digits": lambda value, chance: float(f"{value:.6g}"),
    "noisy": lambda value, chance: value * (1 + 1e-4 * chance.normal()),
}


class Case:
    """A function whose minimum is 1, so that six digits resolve about 5e-6."""

    def __init__(self, number: int, seed: int, width: int, rounds: int, workers: int, times: str, outputs: str) -> None:
        self.problem, self.width, self.workers = ioh.get_problem(number, seed, width), width, workers
        self.seed = 100 * seed + number
        self.seconds, self.budget, self.deadline = (
            TIMES[times](self.seed),
            rounds * workers,
            (rounds + 0.5) * CALL_SECONDS,
        )
        self._blur, self._chance = OUTPUTS[outputs], np.random.default_rng(self.seed)
        self.least_error, self.clock, self.busy = np.inf, 0.0, 0.0

    def error(self, x: np.ndarray) -> float:
        return self.problem(x.tolist()) - self.problem.optimum.y

    def output(self, x: np.ndarray) -> float:
        return self._blur(1 + self.error(x), self._chance)

    def generation(self, points: list[np.ndarray]) -> list[float]:
        """For a peer, which waits for all of its calls."""
        free = [self.clock] * self.workers
        for x in points:
            began = heapq.heappop(free)
            heapq.heappush(free, ended := began + self.seconds(x))
            self.busy += max(min(ended, self.deadline) - began, 0) / self.deadline / self.workers
            if ended <= self.deadline:
                self.least_error = min(self.least_error, self.error(x))
        self.clock = max(free)
        if self.clock >= self.deadline:
            raise Finished
        return [self.output(x) for x in points]


def run_islands(case: Case, **settings: object) -> None:
    job = {
        "variables": {"x": {"type": "real", "low": -5, "high": 5, "size": case.width}},
        "minimize": "value",
        "stop": {"evaluations": case.budget},
        "seed": case.seed,
    }
    with Cluster(case.workers, case.seconds) as cluster:
        cluster.wait(cluster.submit(job | settings, case.output), case.deadline)
        in_time = [call for call in cluster.calls if call.ended <= case.deadline]
        case.least_error = min((case.error(call.values) for call in in_time), default=np.inf)
        case.busy = cluster.busy_share(end=max(call.began for call in cluster.calls))


def run_pycma(case: Case, modelled: bool = False) -> None:
    """Restarts with a generation that fills the workers. With lq-CMA-ES's model, one worker skips the calls that the
    model can rank, and more score the whole generation; the model's optimum joins the next."""
    chance = np.random.default_rng(case.seed)
    while True:
        size = max(case.workers, 4 + int(3 * math.log(case.width)))
        options = {"bounds": [-5, 5], "seed": case.seed, "verbose": -9, "popsize": size}
        strategy = cma.CMAEvolutionStrategy(chance.uniform(-4, 4, case.width), 2, options)
        surrogate = cma.fitness_models.SurrogatePopulation(lambda x: case.generation([x])[0])
        while not strategy.stop():
            points = strategy.ask()
            if modelled and case.workers == 1:
                values = surrogate(points)
            else:
                values = case.generation(points)
                if modelled:
                    surrogate.model.add_data(points, values)
            strategy.tell(points, values)
            if modelled:
                strategy.inject([surrogate.model.xopt])


METHODS: dict[str, Callable[[Case], None]] = {
    "auto": lambda case: run_islands(case, parallelism="auto"),
    "repeatable": lambda case: run_islands(case, parallelism=case.workers),
    "seed-only": run_islands,
    "pycma": run_pycma,
    "lq-cma": lambda case: run_pycma(case, modelled=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", choices=METHODS, nargs="+", default=["auto", "repeatable", "pycma", "lq-cma"])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 4, 16, 64, 256])
    parser.add_argument("--times", choices=TIMES, nargs="+", default=["equal"])
    parser.add_argument("--outputs", choices=OUTPUTS, nargs="+", default=["exact"])
    parser.add_argument("--variables", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=64)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for times, outputs, workers, method in product(options.times, options.outputs, options.workers, options.methods):
        shares, busy = np.empty((2, options.seeds, 24))
        for seed, number in np.ndindex(shares.shape):
            case = Case(number + 1, seed + 1, options.variables, options.rounds, workers, times, outputs)
            with suppress(Finished):
                METHODS[method](case)
            shares[seed, number], busy[seed, number] = np.mean(case.least_error <= TARGETS), case.busy
        by_seed = shares.mean(axis=1)
        row = {"Times": times, "Outputs": outputs, "Workers": workers, "Method": method}
        row |= {"Median share": f"{median(by_seed):.3f}", "Range": f"{by_seed.min():.3f} to {by_seed.max():.3f}"}
        rows.append(row | {"Busy": f"{busy.mean():.2f}"})
    print_table(rows)


if __name__ == "__main__":
    main()
