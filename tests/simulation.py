"""The real scheduler, store and methods on a fake clock, with any number of machines. Only calls take time.

with Cluster(workers=16, seconds=lognormal(60)) as cluster:
    result = cluster.run(job, function)
    cluster.calls  # each with its start, end, round and machine
"""

import heapq
import json
import math
import random
import tempfile
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from islands.core.serialization import pack, unpack
from islands.engine.executor import Executor, one_thread
from islands.engine.plan import Plan
from islands.errors import JobFailed
from islands.evaluators.base import SLOW_SECONDS, Interrupted
from islands.evaluators.outcomes import Outcomes
from islands.results import tables
from islands.results.status import beyond_status
from service.controller import Controller
from service.scheduler.scheduler import Scheduler
from service.store.jobs import ENDED
from service.store.store import Store
from workers.contract import Machine, WorkerLost

TRIP_SECONDS = 1e-6  # of a task, so that one which takes no time still lets the clock move


def lognormal(median, sigma=1.0, seed=1):
    chance = random.Random(seed)
    return lambda values: chance.lognormvariate(math.log(median), sigma)


@dataclass
class Call:
    job: str  # its name
    values: np.ndarray
    outcome: object
    machine: str
    began: float
    ended: float
    round: int  # one more than the latest round that had ended when it began


class Cluster:
    """Stands in for the scheduler's loop, its pool and its step processes.

    `seconds` is a call's time, or a function from a candidate's values to that; infinity hangs. While a job's function
    runs it can read `now()` and `machine`, and `broken` holds the machines that cannot load it.
    """

    def __init__(self, workers=1, seconds=1.0, machines=1, step_seconds=0.0, epoch_seconds=0.0, limits=None):
        self.seconds = seconds if callable(seconds) else lambda values: seconds
        self.step_seconds, self.epoch_seconds = step_seconds, epoch_seconds
        self.clock, self.machine, self.broken = 0.0, None, set()
        self.calls, self.workers = [], {}
        self._limits, self._functions, self._executors, self._running = limits or {}, {}, {}, {}
        self._events, self._order, self._numbers, self._round = [], count(), count(), 0
        self._folder = tempfile.TemporaryDirectory()
        self._start()
        for machine in range(machines):
            self.join(workers // machines + (machine < workers % machines), f"machine-{machine}")

    def __enter__(self):
        self._threads = one_thread()
        return self

    def __exit__(self, *_):
        self._threads.restore_original_limits()
        for executor in self._executors.values():
            executor.close()
        self.store.database.close()
        self._folder.cleanup()

    # What a test does.

    def submit(self, job, function=None):
        """A job with a function needs no `evaluator`, or only its options. Names tell jobs' functions apart."""
        job = {"name": f"job-{len(self._functions)}"} | job
        self._functions[job["name"]] = function
        if function:
            job["evaluator"] = {"type": "python", "function": "model:f"} | job.get("evaluator", {})
        return self.controller.submit(job, None)

    def run(self, job, function=None, seconds=1e9):
        id = self.submit(job, function)
        self.wait(id, seconds)
        return self.result(id)

    def wait(self, id, seconds=1e9):
        self.advance(seconds, lambda: id not in self.scheduler.active and self.status(id)["state"] in ENDED)

    def advance(self, seconds, until=lambda: False):
        """Lets time pass. With nothing due, the scheduler is woken at growing intervals."""
        end, pause = self.clock + seconds, 0.05
        self.scheduler.step()
        while self.clock < end and not until():
            due = self._events[0][0] if self._events else math.inf
            self.clock = min(due, self.clock + pause, end)
            pause = 0.05 if self.clock == due else 1.5 * pause
            while self._events and self._events[0][0] <= self.clock:
                heapq.heappop(self._events)[2]()
            self.scheduler.step()

    def status(self, id):
        return self.controller.status(id)[0]

    def result(self, id):
        status, documents = self.controller.status(id, "spec", "result")
        state = self.controller.state(id)
        with self.controller.reading(id) as plan:
            rest = json.loads(documents["result"]) if "result" in documents else beyond_status(plan, state)
            history = [row for run in state.runs for row in tables.history(plan, run)]
        return status | rest | {"spec": json.loads(documents["spec"]), "history": history}

    def join(self, workers, machine):
        for _ in range(workers):
            self.workers[worker := next(self._numbers)] = Machine(machine, machine, {})
            self.scheduler.worker_joined(worker, self.workers[worker])

    def leave(self, machine):
        for worker in [worker for worker, its in self.workers.items() if its.id == machine]:
            del self.workers[worker]
            self.scheduler.worker_left(worker)
            if running := self._running.pop(worker, None):
                running[1](WorkerLost())

    def restart(self):
        """As when the controller is killed, and started again."""
        self.store.database.close()
        self._events, self._running = [], {}
        self._start()

    def busy_share(self, start=0.0, end=None):
        """Of all the present workers' time."""
        end = self.clock if end is None else end
        spent = sum(max(min(call.ended, end) - max(call.began, start), 0) for call in self.calls)
        return spent / (end - start) / len(self.workers)

    def _start(self):
        self.store = Store(Path(self._folder.name))
        self.scheduler = Scheduler(self.store, self, _Steps(self), self, self._limits)
        self.controller = Controller(self.store, self.scheduler, self)
        for worker, machine in self.workers.items():
            self.scheduler.worker_joined(worker, machine)

    # The loop.

    def now(self):
        return self.clock

    def post(self, event, delay=0.0):
        heapq.heappush(self._events, (self.clock + delay, next(self._order), event))

    def call(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future

    def background(self, work, done):
        self._took = 0.0
        try:
            result = work()
        except Exception as error:
            result = error
        self.post(lambda: done(result), self._took)

    # The pool.

    def share(self, spec, folder, executables):
        return _Shared(spec, folder)

    def send(self, worker, shared, task, cpus, gpus, done):
        self.machine, self._took, self._made = self.workers[worker].id, 0.0, []
        if shared not in self._executors:
            name = shared.spec.get("name")
            executor = self._executors[shared] = Executor(
                Plan(shared.spec, shared.folder), {}, self._functions.get(name)
            )
            if executor.evaluator:
                executor.evaluator = _Timed(self, executor.evaluator, shared.spec)
        answer = unpack(pack(self._executors[shared].execute(unpack(pack(task)))))
        made = self._made
        running = self._running[worker] = shared, done

        def reply():
            if self._running.get(worker) is running:
                del self._running[worker]
                self.calls += made
                self._round = max([self._round, *(call.round for call in made)])
                done(answer)

        if self._took < math.inf:
            self.post(reply, (self._took or self.epoch_seconds) + TRIP_SECONDS)

    def drop(self, shared):
        for worker in [worker for worker, running in self._running.items() if running[0] is shared]:
            done = self._running.pop(worker)[1]
            self.post(lambda done=done: done(Interrupted()))


@dataclass(eq=False)
class _Shared:
    spec: dict
    folder: Path


class _Steps:
    def __init__(self, cluster):
        self._cluster, self._executors = cluster, {}

    def prepare(self):
        pass

    def run(self, job, spec, folder, task):
        if job not in self._executors:
            self._executors[job] = Executor(Plan(spec, folder), {})
        self._cluster._took = self._cluster.step_seconds
        return unpack(pack(self._executors[job].execute(unpack(pack(task)))))

    def drop(self, job):
        self._executors.pop(job, None)


class _Timed:
    """An evaluator whose calls take the fake clock's time."""

    def __init__(self, cluster, evaluator, spec):
        self._cluster, self._evaluator, self._spec = cluster, evaluator, spec

    def evaluate(self, values, seeds):
        cluster, rows = self._cluster, []
        if cluster.machine in cluster.broken:
            raise JobFailed(f"{cluster.machine} cannot import model")
        size = len(values) if self._spec["evaluator"].get("batch") else 1
        while len(rows) < len(values) and not (rows and rows[-1].seconds >= SLOW_SECONDS):
            start, began = len(rows), cluster.clock + cluster._took
            sent, cluster.clock = cluster.clock, began
            made = self._evaluator.evaluate(values[start : start + size], seeds[start : start + size])
            seconds = cluster.seconds(values[start])
            cluster.clock, cluster._took = sent, cluster._took + seconds
            made.seconds[:] = seconds / size
            rows += [made.row(row) for row in range(size)]
            place = cluster.machine, began, began + seconds, cluster._round + 1
            cluster._made += [
                Call(self._spec["name"], values[row].copy(), rows[row], *place) for row in range(start, len(rows))
            ]
        return Outcomes.of(rows)

    def close(self):
        self._evaluator.close()
