"""Carries out a job's tasks, wherever that happens."""

from collections.abc import Callable, Mapping

from numba.core.event import install_timer

from islands.engine.calling import Caller, seeds_of
from islands.engine.epoch import Epoch
from islands.engine.plan import Plan
from islands.engine.tasks import Answer, Evaluate, Task
from islands.evaluators.base import Evaluator
from islands.evaluators.launch import open_evaluator


class Executor:
    def __init__(self, plan: Plan, environment: Mapping[str, str], function: Callable | None = None) -> None:
        self._plan = plan
        self._evaluator: Evaluator | None = None
        if plan.job.evaluator is not None:
            self._evaluator = open_evaluator(
                plan.job.evaluator, plan.problem.space, plan.folder, environment, function, plan.problem.definitions()
            )

    def execute(self, task: Task) -> Answer:
        if isinstance(task, Evaluate):
            assert self._evaluator is not None
            return self._evaluator.evaluate(self._plan.problem.values(task.genes), seeds_of(task.keys))
        caller = Caller(self._evaluator, self._plan.batch, task.known) if self._evaluator and task.on_worker else None
        waits: list[float] = []
        with install_timer("numba:compiler_lock", waits.append):
            report = Epoch(self._plan, task, caller).run()
        report.compiling = sum(waits)
        return report

    def interrupt(self) -> None:
        if self._evaluator is not None:
            self._evaluator.interrupt()

    def close(self) -> None:
        if self._evaluator is not None:
            self._evaluator.close()
