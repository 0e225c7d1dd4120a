"""The real scheduler, store and algorithms on a fake clock, with more workers than this machine has."""

import argparse
import heapq
import math
import random
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from islands.engine.tasks import Evaluate
from islands.evaluators.outcomes import Outcomes
from service.controller import Controller
from service.scheduler.scheduler import Scheduler
from service.store.store import Store
from workers.contract import Machine


class Simulation:
    """Stands in for both the scheduler's loop and its pool. Only calls of the evaluator take time."""

    def __init__(self, median: float) -> None:
        self.clock = self.busy = 0.0
        self.events = []
        self._order, self._chance, self._median = count(), random.Random(1), median

    def now(self):
        return self.clock

    def post(self, event, delay=0.0):
        heapq.heappush(self.events, (self.clock + delay, next(self._order), event))

    def background(self, work, done):
        self.post(lambda: done(work()))

    def share(self, spec, folder, executables):
        return None

    def send(self, worker, shared, task, cpus, gpus, done):
        assert isinstance(task, Evaluate)
        seconds = self._chance.lognormvariate(math.log(self._median), 1)
        self.busy += seconds
        outcomes = Outcomes({"value": np.square(task.genes[:1] - 1).sum(axis=1)}, np.array([seconds]), {})
        self.post(lambda: done(outcomes), seconds)

    def drop(self, shared):
        pass


def simulate(workers: int, algorithm: str, calls_each: int):
    job = {
        "variables": {"x": {"type": "real", "low": -5, "high": 5, "size": 10}},
        "evaluator": {"type": "python", "function": "model:f"},
        "algorithm": algorithm,
        "parallelism": workers,
        "stop": {"evaluations": calls_each * workers},
        "seed": 1,
    }
    with tempfile.TemporaryDirectory() as folder:
        # Calls are short so that checkpoints, which follow the fake clock, come about as often as in earnest.
        store, simulation = Store(Path(folder)), Simulation(median=0.2)
        scheduler = Scheduler(store, simulation, simulation, {})
        for worker in range(workers):
            scheduler.worker_joined(worker, Machine(str(worker // 16), "simulated", {}))
        controller = Controller(store, scheduler, simulation)
        id = controller.submit(job, None)
        began = time.process_time()
        while simulation.events:
            simulation.clock, _, event = heapq.heappop(simulation.events)
            event()
            if not simulation.events or simulation.events[0][0] > simulation.clock + 0.001:
                scheduler.step()
        seconds = time.process_time() - began
        status, _ = controller.status(id)
    assert status["state"] == "succeeded", status["error"]
    return {
        "Workers": workers,
        "Algorithm": f"`{algorithm}`",
        "Share of time in calls": simulation.busy / simulation.clock / workers,
        "Calls for each second of the controller's CPU": status["calls"] / seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[64, 1024])
    parser.add_argument("--calls-each", type=int, default=160)
    options = parser.parse_args()
    print_table([simulate(workers, name, options.calls_each) for workers in options.workers for name in ("ga", "auto")])


if __name__ == "__main__":
    main()
