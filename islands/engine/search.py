"""A job in progress: hands out tasks and takes their answers. It has no thread, clock or worker of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf

import numpy as np

from islands.core.serialization import pack, unpack
from islands.engine import recovery
from islands.engine.calling import CallLog
from islands.engine.checkpoint import Checkpoint
from islands.engine.cost import CostModel
from islands.engine.delivery import Delivery
from islands.engine.health import Health, Savepoint
from islands.engine.phases import next_phase
from islands.engine.plan import Plan
from islands.engine.records import CallReport, Calls
from islands.engine.run import Run
from islands.engine.steps import Steps
from islands.engine.tasks import Answer, CallTask, EpochReport, EpochTask, Task, Unloadable
from islands.engine.trials import PaidCalls, TrialQueue, TrialStore
from islands.errors import JobFailed
from islands.evaluators.outcomes import Outcomes

LEAST_ROUNDS = 20  # that `parallelism = "auto"` leaves a budget
_MOST_LOSSES = 10
_FIRST_ANSWER_SECONDS = 3.0  # past `stop.seconds`, for a first call, which may have had to load its code
_LAST_ANSWER_SECONDS = 0.5  # the same, once some call has worked
_LONGEST_STEP_SECONDS = 60.0
_SAVEPOINT_SECONDS = 1.0
_REVIEW_SECONDS, _REVIEW_CALLS = 2.0, 2_000


@dataclass
class Sent:
    """A task that is out."""

    task: Task
    machine: str  # none for a step
    serial: int
    began: float
    run: Run | None = None  # of an epoch
    is_control: bool = False


class Search:
    def __init__(self, plan: Plan, store: TrialStore, checkpoint: Checkpoint | None = None) -> None:
        self.plan = plan
        self.workers = 1  # how many the job can expect to have
        self.health, self.cost = Health(), CostModel()
        self.out: dict[int, Sent] = {}  # on workers, by the id of the task, oldest first
        self.step: Sent | None = None
        self._store = store
        self._queue = TrialQueue(store, plan.batch)
        self._paid = PaidCalls(store)
        self._serial = self._losses = 0
        self._reviewed = 0.0
        self._savepoint: Savepoint | None = None
        self._steps: dict[Run, Steps] = {}
        self._load(checkpoint or Checkpoint.new(plan))

    @property
    def done(self) -> bool:
        if self.active:
            return False
        return not self.health.undecided or any(run.ended == "seconds" for run in self.state.runs)

    @property
    def calls(self) -> int:
        return self._store.paid_count + self.state.cheap_calls

    @property
    def parallelism(self) -> int:
        """How many calls of one run should be out at once."""
        plan, given = self.plan, self.plan.job.parallelism
        if not plan.problem.has_evaluator or (plan.batch and not isinstance(given, int)):
            return 1
        if given != "auto":
            return given or plan.algorithms[0].usual_parallelism()
        widest = (plan.job.stop.budget or 2**62) // LEAST_ROUNDS
        return max(min(ceil(self.workers / max(len(self.active), 1)), widest), 1)

    @property
    def runs_epochs(self) -> bool:
        """Whether whole generations go to workers, and not single calls."""
        plan = self.plan
        if not plan.problem.has_evaluator:
            return True
        spread = plan.batch or plan.layout.count * len(self.active) >= self.workers
        size = plan.algorithms[0].batch_limit if plan.layout.fixed_size else self.parallelism
        return self.cost.favours_epochs(size, spread) and self._paid.can_travel()

    def pack(self) -> bytes:
        self.state.paid_calls = self._store.paid_count
        return pack(self.state)

    def machines_wanted(self) -> Callable[[str], bool] | None:
        """A test for the machines that `next_task` has work for, or None if it has none for any."""
        health = self.health
        if not self._is_full and (self._queue or self._group()):
            return lambda machine: health.is_usable(machine) or health.wants_control(machine)
        return health.wants_control if health.controls_due else None

    def next_task(self, machine: str = "") -> Task | None:
        """Work for a worker of this machine, if there is any now."""
        if self.state.control and self.health.wants_control(machine):
            self.health.begin_control(machine)
            control = CallTask(self.state.control.genes, np.array([self.state.control.key]))
            return self._send(control, machine, is_control=True)
        if self._is_full or not self.health.is_usable(machine):
            return None
        if self._queue:
            return self._send(self._queue.take(self.cost.chunk(len(self._queue), self.workers)), machine)
        if not (group := self._group()):
            return None
        run, islands = group
        snapshots = [run.state.islands[island] for island in islands]
        size = sum(len(each.private or b"") + len(each.population or b"") for each in snapshots)
        task = run.task(islands, self.cost.epoch_seconds(size, run.state.seconds), self._delivery(True), True)
        task.known = self._paid.known(self._steps[run].arrived(islands))
        return self._send(task, machine, run)

    def next_step(self) -> EpochTask | None:
        """Asking and telling around queued calls. It runs no user's code, so it needs no worker."""
        if self.runs_epochs:
            return None
        delivery, task = self._delivery(False), None
        for run in self.active.values():
            # A run's clock starts with its first step, so it is not begun while earlier runs can keep workers busy.
            if not run.started and (task or self.step or len(self._queue) >= self.workers):
                break
            self._steps[run].queue_trials()
            if not self.step and (task := self._steps[run].next_step(self.cost.epoch_seconds(0, 0), delivery)):
                self.step = Sent(task, "", 0, self.health.now, run)
        return task

    def finish(self, task: Task, answer: Answer) -> None:
        sent = self._take_back(task)
        if isinstance(answer, Unloadable):
            self._undo(sent)
            self.health.set_aside(sent.machine, answer.cause)
            self.health.check_patience(self.state.seconds)
        elif isinstance(task, EpochTask):
            assert isinstance(answer, EpochReport)
            self._finish_epoch(sent, task, answer)
        else:
            assert isinstance(answer, Outcomes)
            (self._finish_control if sent.is_control else self._finish_calls)(sent, task, answer)
        self._rewind_if_due()

    def lose(self, task: Task) -> None:
        """Takes back a task that was lost with its worker, which it may have brought down."""
        sent = self._take_back(task)
        if isinstance(task, CallTask) and not sent.is_control:
            if crash := self._queue.lose(task):
                self._finish_calls(sent, task, crash)
            return
        self._undo(sent)
        if isinstance(task, EpochTask) and task.on_worker:
            self.cost.epoch_lost()
            self._losses += 1
            if self._losses >= _MOST_LOSSES * self.workers:
                raise JobFailed(
                    f"{self._losses} workers in a row were lost with it; its islands may not fit in memory, "
                    "or its method may have crashed"
                )

    def pass_time(self, seconds: float) -> None:
        """The job's own clock runs only while some of its work is out."""
        self.health.now += seconds
        if self.step or any(not sent.is_control for sent in self.out.values()):
            self.state.seconds += seconds
            for run in self.active.values():
                run.state.seconds += seconds * run.started

    def check_time(self) -> None:
        """Acts on the time that has passed. It comes after the answers that are in, which were in time."""
        for run in list(self.active.values()):
            # A step may be compiling, which is not charged, and is known only once it is back.
            stepping = self.step and self.step.run is run and self.health.now - self.step.began < _LONGEST_STEP_SECONDS
            if not stepping and run.is_out_of_time(self.wait_for_answer):
                run.state.ended = "seconds"
                self._move_on(run)
        self._rewind_if_due()
        self.health.check_patience(self.state.seconds)
        oldest = next(iter(self.out.values()), None)
        held_up = oldest and self.health.now - max(oldest.began, self._reviewed) > _REVIEW_SECONDS
        if held_up or self._store.paid_count - self.state.reviewed_calls > _REVIEW_CALLS:
            self._review_stored()

    @property
    def wait_for_answer(self) -> float:
        """How long past `stop.seconds` a run goes on that has counted no answer."""
        if not (self.plan.problem.has_evaluator and (self.out or self.calls)):
            return inf
        return _LAST_ANSWER_SECONDS if self.state.control else _FIRST_ANSWER_SECONDS

    def close(self) -> None:
        """Before the last result is drawn: a run that is cut short answers with the best of all its stored calls."""
        counted_all = ("evaluations", "convergence", "exhausted")
        if any(not run.ended or not (self.plan.job.repeatable or run.ended in counted_all) for run in self.state.runs):
            self._review_stored()

    def _load(self, state: Checkpoint) -> None:
        for steps in self._steps.values():
            steps.withdraw()
        self.state, self.health.has_control = state, state.control is not None
        recovery.restart_unreadable(self.plan, state, self._store)
        recovery.adopt_unseen(self.plan, state, self._store)
        self.active: dict[int, Run] = {}  # by number: a run, then its re-evaluation
        self._steps = {}
        for run in state.runs:
            self._activate(run.number)

    def _activate(self, number: int) -> None:
        if run := next_phase(self.plan, self.state, number, self.cost.call_seconds):
            self.active[number] = run
            self._steps[run] = Steps(run, self._queue)
        else:
            self.active.pop(number, None)
        self.health.ending = not self.active

    def _move_on(self, run: Run) -> None:
        """From a run that has ended. One that shows the evaluator to be broken takes the others with it."""
        broken = run.state.ended == "failures" and not self.state.control and self.plan.problem.has_evaluator
        for ended in list(self.active.values()) if broken else [run]:
            self._steps.pop(ended).withdraw()
        if broken:
            self.active.clear()
        self._activate(run.state.number)

    def _delivery(self, on_worker: bool) -> Delivery:
        if self.plan.job.repeatable or self.plan.layout.fixed_size or self.plan.batch:
            return Delivery(False, self.parallelism)
        width = 1 if on_worker else self.parallelism
        return Delivery(True, width, self.cost.spare(width) if width > 1 else 0)

    @property
    def _is_full(self) -> bool:
        most = self.plan.job.parallelism if self.plan.problem.has_evaluator else None
        return isinstance(most, int) and len(self.out) >= most

    def _group(self) -> tuple[Run, list[int]] | None:
        """Islands for a worker to run."""
        if self.runs_epochs:
            groups = ceil(self.workers / max(len(self.active), 1))
            for run in self.active.values():
                if islands := run.group(min(groups, run.count), self._steps[run].calling):
                    return run, islands
        return None

    def _send(self, task: Task, machine: str, run: Run | None = None, is_control: bool = False) -> Task:
        self._serial += 1
        self.out[id(task)] = Sent(task, machine, self._serial, self.health.now, run, is_control)
        return task

    def _take_back(self, task: Task) -> Sent:
        if self.step and task is self.step.task:
            sent, self.step = self.step, None
            self.cost.measure_step(self.health.now - sent.began)
            return sent
        return self.out.pop(id(task))

    def _finish_epoch(self, sent: Sent, task: EpochTask, report: EpochReport) -> None:
        self._losses = 0
        if report.calls:
            self._keep(sent, report.calls)
        if (run := sent.run) in self._steps:
            self._steps[run].take_back(task, report)
            if run.state.ended:
                self._move_on(run)

    def _finish_control(self, sent: Sent, task: CallTask, outcomes: Outcomes) -> None:
        """It is stored like any call, but void, and under a key that no candidate has."""
        assert self.state.control is not None
        log = CallLog(self.plan.batch)
        log.add(Calls(self.state.control.places, task.genes, outcomes), ~task.keys)
        self._store.keep(report := log.report())
        self._store.void(list(report.paid))
        self.state.cheap_calls += report.cheap_count
        self.health.end_control(sent.machine, report.cause if report.streak else None)

    def _finish_calls(self, sent: Sent, task: CallTask, outcomes: Outcomes) -> None:
        report, unclaimed = self._queue.finish(task, outcomes)
        self._keep(sent, report)
        for number, calls in recovery.by_run(unclaimed if not self.plan.job.repeatable else ()):
            if (run := self.active.get(number)) and not run.state.finalists:
                recovery.adopt(self.plan, run.state, calls)
                run.recount()
                if run.state.ended:
                    self._move_on(run)

    def _undo(self, sent: Sent) -> None:
        """Takes back a task that did nothing."""
        if sent.is_control:
            self.health.lose_control(sent.machine)
        elif isinstance(sent.task, CallTask):
            self._queue.give_back(sent.task)
        elif sent.run in self._steps:
            self._steps[sent.run].take_back(sent.task, None)

    def _keep(self, sent: Sent, report: CallReport) -> None:
        state, health = self.state, self.health
        if report.streak and not (self._savepoint and health.now - self._savepoint.taken < _SAVEPOINT_SECONDS):
            self._savepoint = Savepoint(self.pack(), health.now)
        health.observe(sent.machine, report, sent.serial, self._serial, self._savepoint if report.streak else None)
        if report.control and not (state.control and state.control.seconds <= report.control.seconds):
            state.control, health.has_control = report.control, True
        self._store.keep(report)
        state.cheap_calls += report.cheap_count
        self.cost.measure_calls(report)

    def _rewind_if_due(self) -> None:
        if not (void := self.health.take_void()):
            return
        savepoint, keys = void
        self._store.void(keys)
        self._paid = PaidCalls(self._store)
        now, then = self.state, unpack(savepoint.checkpoint)
        then.seconds, then.cheap_calls, then.control = now.seconds, now.cheap_calls, now.control
        for run, later in zip(then.runs, now.runs, strict=True):
            run.seconds = later.seconds
        self._savepoint = None
        self._load(then)

    def _review_stored(self) -> None:
        recovery.review_stored(self.plan, self.state, self._store)
        self._reviewed = self.health.now
