"""Runs a job in this process, with the same search that the service drives."""

import logging
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from islands.engine import recovery
from islands.engine.executor import Executor, one_thread
from islands.engine.plan import Plan
from islands.engine.records import CallReport, Calls
from islands.engine.search import Search
from islands.errors import JobError, JobFailed
from islands.evaluators.base import Interrupted
from islands.evaluators.outcomes import Outcome
from islands.io.files import lay_out
from islands.io.jobfile import load_job
from islands.results import tables
from islands.results.answers import Json
from islands.results.status import final_result, running_status

_SHOW_SECONDS = 0.1
_PAUSE_SECONDS = 0.02  # during an outage
_LAST_CALL_SECONDS = 0.25  # that a call may take once the time is up

_log = logging.getLogger(__name__)


class MemoryStore:
    """Keeps paid calls for as long as the process runs the job."""

    def __init__(self) -> None:
        self._paid: list[tuple[int, Calls]] = []
        self._valid: dict[int, Calls] = {}
        self.paid_count = 0

    def keep(self, report: CallReport) -> None:
        self._paid += report.paid.items()
        self._valid |= report.paid
        self.paid_count = len(self._paid)

    def recall(self, keys: list[int]) -> dict[int, Outcome]:
        return {key: self._valid[key].outcomes.row(0) for key in keys if key in self._valid}

    def paid_since(self, count: int) -> dict[int, Calls]:
        return {key: call for key, call in self._paid[count:] if self._valid.get(key) is call}

    def void(self, keys: list[int]) -> None:
        for key in keys:
            self._valid.pop(key, None)


def run(job: Mapping[str, Any] | str | Path, progress: bool = False, **changes: Any) -> dict[str, Any]:
    """Runs a job, given as a table or as the path of a job file, and returns its result.

    `changes` replace the job's keys, as in `seed=3`.
    `evaluator`, or its `function`, may be a plain callable. Raises JobError for a bad job. A job that fails later
    returns, as it does over HTTP, with the state "failed" and the cause in `error`. After Ctrl-C, the
    KeyboardInterrupt carries the `result` so far.
    """
    data, local_files = load_job(job, changes)
    function = _take_function(data)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="islands-")))
        plan = Plan(_with_files(data, local_files, folder), folder)
        stack.enter_context(one_thread())
        driver = _Driver(plan, function)
        stack.callback(lambda: driver.executor.close())
        if progress:
            from islands.client.progress import show_progress

            driver.show = stack.enter_context(show_progress())
        spec = plan.spec | ({"files": sorted(local_files)} if local_files else {})
        try:
            driver.drive()
        except JobFailed as failure:
            return driver.result(spec, "failed", str(failure))
        except KeyboardInterrupt as interrupt:
            result = interrupt.result = driver.result(spec, "cancelled", None)  # type: ignore[attr-defined]
            best = result["best"] and f"{result['best']['objectives']} at {result['best']['variables']}"
            interrupt.add_note(f"The best so far is {best or 'none':.2000}. This exception's `result` has the rest.")
            raise
        return driver.result(spec, "succeeded", None)


class _Driver:
    def __init__(self, plan: Plan, function: Callable | None) -> None:
        self._plan, self._function = plan, function
        self._search = Search(plan, MemoryStore())
        self.executor = Executor(plan, {}, function)
        self.show: Callable[[Json], None] | None = None

    def drive(self) -> None:
        search = self._search
        clock = shown = monotonic()
        warned = None
        while not search.done:
            task, answer = search.next_step() or search.next_task(), None
            if task is None:
                assert search.health.outage, "a search that is not done has work when none is out"
                if not (self.show or warned):
                    _log.warning("%s", warned := search.health.outage)
                sleep(_PAUSE_SECONDS)
            else:
                with self._deadline():
                    answer = self.executor.execute(task)
            before, clock = clock, monotonic()
            search.pass_time(clock - before)
            if task and answer is not None:
                search.finish(task, answer)
            search.check_time()
            if task and answer is None:
                search.lose(task)
            if self.show and clock - shown > _SHOW_SECONDS:
                self.show(self._head("running") | running_status(search))
                shown = clock

    def result(self, spec: Json, state: str, error: str | None) -> Json:
        plan, search = self._plan, self._search
        if (caller := self.executor.caller) and plan.policy.trusts_scores:  # Ctrl-C broke its epoch off
            recovery.review_calls(plan, search.state, calls := [*caller.log.cheap, *caller.log.paid.values()])
            search.state.cheap_calls += sum(map(len, calls))
        status, rest = final_result(search, error)
        status = self._head("failed" if status["error"] else state) | status
        if self.show:
            self.show(status)
        history = [row for run in search.state.runs for row in tables.history(plan, run)]
        return status | rest | {"spec": spec, "history": history}

    def _head(self, state: str) -> Json:
        return {"id": None, "name": self._plan.job.name, "state": state}

    @contextmanager
    def _deadline(self) -> Iterator[None]:
        """Ends a call that outlasts `stop.seconds`."""
        search, executor, ended, cut = self._search, self.executor, threading.Event(), threading.Event()
        if not (self._plan.job.stop.seconds and executor.evaluator and search.out):
            yield
            return
        left = max(
            (run.seconds_left for run in search.active.values() if run.started), default=self._plan.job.stop.seconds
        )

        def watch() -> None:
            pause = max(left + search.wait_for_answer, 0) + _LAST_CALL_SECONDS
            while not ended.wait(pause):
                pause = _LAST_CALL_SECONDS
                if (since := executor.calling_since) and monotonic() - since >= _LAST_CALL_SECONDS:
                    cut.set()
                    return executor.interrupt()

        watcher = threading.Thread(target=watch, name="deadline", daemon=True)
        watcher.start()
        try:
            yield
        except Interrupted:
            pass
        finally:
            ended.set()
            watcher.join()
        if cut.is_set():
            executor.close()
            self.executor = Executor(self._plan, {}, self._function)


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
