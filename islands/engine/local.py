"""Runs a job in this process, with the same search that the service drives."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any

from threadpoolctl import ThreadpoolController

from islands.engine import results, tables
from islands.engine.executor import Executor
from islands.engine.plan import Plan
from islands.engine.records import Bill
from islands.engine.search import Search
from islands.errors import JobError, JobFailed
from islands.evaluators.outcomes import Outcome
from islands.io.files import lay_out
from islands.io.jobfile import load_job

_SHOW_SECONDS = 0.1


class MemoryStore:
    """Keeps paid calls for as long as the process runs the job."""

    def __init__(self) -> None:
        self._paid: dict[int, Outcome] = {}

    def keep(self, bill: Bill) -> None:
        self._paid |= {key: calls.outcomes.row(0) for key, calls in bill.paid.items()}

    def recall(self, keys: list[int]) -> dict[int, Outcome]:
        return {key: self._paid[key] for key in keys if key in self._paid}

    def paid_keys(self) -> list[int]:
        return list(self._paid)


def run(job: Mapping[str, Any] | str | Path, progress: bool = False, **changes: Any) -> dict[str, Any]:
    """Runs a job, given as a table or as the path of a job file, and returns its result.

    `changes` replace the job's keys, as in `seed=3`.
    `evaluator`, or its `function`, may be a plain callable. Raises JobError for a bad job. A job that fails later
    returns, as it does over HTTP, with the state "failed" and the cause in `error`.
    """
    data, local_files = load_job(job, changes)
    function = _take_function(data)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="islands-")))
        plan = Plan(_with_files(data, local_files, folder), folder)
        executor = stack.enter_context(closing(Executor(plan, {}, function)))
        stack.enter_context(_thread_pools().limit(limits=1))  # as on workers, so that sums round alike
        search = Search(plan, MemoryStore())
        show = None
        if progress:
            from islands.client.progress import show_progress

            show = stack.enter_context(show_progress())
        error = None
        try:
            _drive(search, executor, show)
        except JobFailed as failure:
            error = str(failure)
        result = _status(search, error)
        if show:
            show(result)
        spec = plan.spec | ({"files": sorted(local_files)} if local_files else {})
        history = [row for state in search.state.runs for row in tables.history(plan, state)]
        return result | results.findings(plan, search.state) | {"spec": spec, "history": history}


def _drive(search: Search, executor: Executor, show: Callable[[dict[str, Any]], None] | None) -> None:
    clock = shown = monotonic()
    while not search.done:
        task = search.next_local_task() or search.next_task()
        assert task is not None, "a search that is not done has work when none is out"
        search.finish(task, executor.execute(task))
        before, clock = clock, monotonic()
        search.pass_time(clock - before)
        if show and clock - shown > _SHOW_SECONDS:
            show(_status(search, None))
            shown = clock


def _status(search: Search, error: str | None) -> dict[str, Any]:
    status = results.blank_figures(search.plan) | results.figures(search)
    error = error or status["error"]
    state = "failed" if error else "succeeded" if search.done else "running"
    left = results.seconds_left(status) if state == "running" else None
    head = {"id": None, "name": search.plan.job.name, "state": state, "waiting": None, "seconds_left": left}
    return head | status | {"error": error}


def _take_function(data: dict[str, Any]) -> Callable | None:
    evaluator = data.get("evaluator")
    if callable(evaluator):
        evaluator = {"function": evaluator}
    if not isinstance(evaluator, dict) or not callable(function := evaluator.get("function")):
        return None
    name = getattr(function, "__name__", "")
    label = f"__main__:{name if name.isidentifier() else 'function'}"
    data["evaluator"] = {"type": "python"} | evaluator | {"function": label}
    return function


def _with_files(data: dict[str, Any], local_files: dict[str, Path], folder: Path) -> dict[str, Any]:
    texts = data.get("files", {})
    if not isinstance(texts, dict) or not all(isinstance(item, str) for pair in texts.items() for item in pair):
        raise JobError("files", "should be a list of paths, or a table of name to text; uploads need a service")
    lay_out(folder, texts | local_files)
    return data | {"files": texts | dict.fromkeys(local_files, "")}


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()
