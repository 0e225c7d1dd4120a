"""Carries out a job's tasks, wherever that happens."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cache
from time import monotonic

from numba.core.event import install_timer
from threadpoolctl import ThreadpoolController

from islands.core.arrays import Floats, Ints
from islands.engine.calling import Caller, seeds_of
from islands.engine.epoch import Epoch
from islands.engine.plan import Plan
from islands.engine.tasks import Answer, CallTask, Task, Unloadable
from islands.errors import JobFailed
from islands.evaluators.base import Evaluator
from islands.evaluators.launch import open_evaluator
from islands.evaluators.outcomes import Outcomes


class Executor:
    def __init__(self, plan: Plan, environment: Mapping[str, str], function: Callable | None = None) -> None:
        self._plan = plan
        self.evaluator: Evaluator | None = None
        self.caller: Caller | None = None  # of the epoch in hand
        self.calling_since: float | None = None
        if plan.job.evaluator is not None:
            self.evaluator = open_evaluator(
                plan.job.evaluator, plan.problem.space, plan.folder, environment, function, plan.problem.definitions()
            )

    def execute(self, task: Task) -> Answer:
        try:
            if isinstance(task, CallTask):
                return self._evaluate(self._plan.problem.values(task.genes), task.keys)
            if self.evaluator and task.on_worker:
                self.caller = Caller(self._evaluate, self._plan.batch, task.known)
            waits: list[float] = []
            with install_timer("numba:compiler_lock", waits.append):
                report = Epoch(self._plan, task, self.caller).run()
        except JobFailed as failure:
            self.caller = None
            return Unloadable(str(failure))
        self.caller, report.compiling = None, sum(waits)
        return report

    def interrupt(self) -> None:
        if self.evaluator is not None:
            self.evaluator.interrupt()

    def close(self) -> None:
        if self.evaluator is not None:
            self.evaluator.close()

    def _evaluate(self, values: Floats, keys: Ints) -> Outcomes:
        assert self.evaluator is not None
        self.calling_since = monotonic()
        try:
            return self.evaluator.evaluate(values, seeds_of(keys))
        finally:
            self.calling_since = None


def one_thread() -> AbstractContextManager:
    """Whoever executes tasks limits its BLAS from this call on, so that sums round alike on every machine."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()
