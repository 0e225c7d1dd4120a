"""A job in progress: hands out tasks and takes their answers. It has no thread, clock or worker of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from islands.core.serialization import pack, stored
from islands.engine.budget import UNLIMITED
from islands.engine.finale import finale_share, seat_finalists
from islands.engine.pace import Pace
from islands.engine.plan import Plan
from islands.engine.queue import CallQueue, CallStore, Generation
from islands.engine.records import Bill
from islands.engine.run import Run, RunState
from islands.engine.tasks import Advance, Answer, Evaluate, Report, Task
from islands.errors import JobFailed
from islands.evaluators.outcomes import Outcomes

_MOST_KNOWN_CALLS = 20_000  # paid calls that can travel with an epoch
_MOST_KNOWN_BYTES = 4 * 2**20
_MOST_LOSSES = 10


@stored("checkpoint")
@dataclass(slots=True)
class Checkpoint:
    runs: list[RunState]
    finales: dict[int, RunState]  # by run
    seconds: float = 0.0
    cheap_calls: int = 0

    def reopen(self) -> None:
        """Makes an ended job ready to be judged by another stop."""
        self.finales = {}
        for run in self.runs:
            run.ended = None

    def snapshot(self) -> "Checkpoint":
        """A copy whose seats, results and history another thread may read while the job goes on."""

        def copy(run: RunState) -> RunState:
            return replace(run, seats=list(run.seats), ledger=replace(run.ledger, history=replace(run.ledger.history)))

        finales = {number: copy(finale) for number, finale in self.finales.items()}
        return replace(self, runs=list(map(copy, self.runs)), finales=finales)


class Search:
    def __init__(self, plan: Plan, store: CallStore, checkpoint: Checkpoint | None = None) -> None:
        self.plan = plan
        self.state = checkpoint or Checkpoint([RunState.new(plan, number) for number in range(plan.job.runs)], {})
        self.runs = [Run(plan, state) for state in self.state.runs]
        self.paid_calls = len(store.paid_keys())
        self.workers = 1  # how many the job can expect to have: a hint for cutting work
        self._store = store
        self._queue = CallQueue(store, plan.batch)
        self._pace = Pace()
        self._active: dict[int, Run] = {}  # by number: a run, then its finale
        self._generations: dict[Run, dict[int, Generation]] = {}  # by island
        self._unsettled: dict[Run, set[int]] = {}  # islands that are not simply waiting for their calls
        self._lent: dict[int, Run] = {}  # by the id of the task
        self._local: Advance | None = None
        self._known: tuple[int, bytes | None] = 0, None
        self._losses = 0
        for run in self.runs:
            self._activate(run)

    @property
    def done(self) -> bool:
        return not self._active

    @property
    def calls(self) -> int:
        return self.paid_calls + self.state.cheap_calls

    def next_task(self) -> Task | None:
        """Work for a worker, if there is any now."""
        if self.plan.problem.has_evaluator:
            if task := self._queue.take(self._pace.chunk(len(self._queue), self.workers)):
                return task
            if not self._runs_epochs():
                return None
        groups = ceil(self.workers / max(len(self._active), 1))
        for run in self._active.values():
            waiting = self._generations[run]
            islands = [island for island in run.group(min(groups, run.count)) if island not in waiting]
            if any(run.can_go(island) for island in islands):
                size = sum(len(run.state.seats[island].packed or b"") for island in islands)
                epoch = self._lend(run, islands, self._pace.epoch_seconds(size, run.state.seconds), on_worker=True)
                epoch.known = self._known[1]
                return epoch
        return None

    def next_local_task(self) -> Advance | None:
        """Asking and telling around queued calls. It is light and runs no user's code, so it needs no worker."""
        if self._local is not None or not self.plan.problem.has_evaluator:
            return None
        may_ask = not self._runs_epochs()
        for run in self._active.values():
            # A run's clock starts with its first task, so it is not begun while earlier runs can keep workers busy.
            if not run.started and len(self._queue) >= self.workers:
                break
            if islands := list(self._ready_locally(run, may_ask)):
                task = self._local = self._lend(run, islands, self._pace.epoch_seconds(0, 0), on_worker=False)
                task.may_ask = may_ask
                for island in islands:
                    if generation := self._generations[run].get(island):
                        rows = range(run.state.seats[island].scored, generation.answered)
                        task.outcomes[island] = [generation.outcomes[row] for row in rows]
                return task
        return None

    def finish(self, task: Task, answer: Answer) -> None:
        if isinstance(task, Evaluate):
            assert isinstance(answer, Outcomes)
            self._keep(self._queue.finish(task, answer))
            return
        assert isinstance(answer, Report)
        run = self._recall(task)
        self._losses = 0
        if answer.bill:
            self._keep(answer.bill)
        if run.state.ended:
            return
        run.take_back(answer)
        generations = self._generations[run]
        for island, seat in answer.seats.items():
            if island in generations and generations[island].number != seat.generation:
                del generations[island]
            if island in answer.requests and island not in generations:
                request = answer.requests[island]
                generations[island] = Generation(run, island, seat.generation, request, seat.scored, seat.scored)
        self._review(run)

    def lose(self, task: Task) -> None:
        """Takes back a task that was lost with its worker, which it may have brought down."""
        if isinstance(task, Evaluate):
            if crash := self._queue.lose(task):
                self.finish(task, crash)
            return
        self._recall(task)
        self._pace.distrust()
        self._losses += 1
        if self._losses >= _MOST_LOSSES * self.workers:
            raise JobFailed(f"{self._losses} workers in a row were lost with it; its islands may not fit in memory")

    def pass_time(self, seconds: float) -> None:
        self.state.seconds += seconds
        for run in list(self._active.values()):
            run.pass_time(seconds)
            if run.state.ended:
                self._review(run)

    def _activate(self, run: Run) -> None:
        """Makes a run, or else its finale, the active one of its number, unless both have ended."""
        state = run.state
        if not state.ended:
            self._active[state.number] = run
            self._generations[run], self._unsettled[run] = {}, set(range(run.count))
            return
        self._active.pop(state.number, None)
        if state.ended == "failures" or not len(state.ledger.best):
            if not state.finale:
                self._active.clear()
            return
        if run.rules.keeps_finalists and not state.finale:
            spend = (run.stop.evaluations or UNLIMITED) - state.ledger.evaluations
            if state.ended != "evaluations":
                spend = min(spend, finale_share(max(state.ledger.evaluations, 100)))
            if spend > 0 and state.number not in self.state.finales:
                finale = seat_finalists(self.plan.problem, state.ledger.finalists.members, spend)
                self.state.finales[state.number] = RunState.new(self.plan, state.number, finale)
            if state.number in self.state.finales:
                self._activate(Run(self.plan, self.state.finales[state.number]))

    def _review(self, run: Run) -> None:
        """Queues whatever the run may now evaluate, or moves on if it has ended."""
        if run.state.ended:
            del self._generations[run], self._unsettled[run]
            self._activate(run)
            return
        for island in self._unsettled[run]:
            generation = self._generations[run].get(island)
            if generation and (granted := run.granted(island)) > generation.queued:
                self._queue.add(generation, granted)

    def _ready_locally(self, run: Run, may_ask: bool) -> Iterator[int]:
        while self._queue.stirred:
            stirred = self._queue.stirred.pop()
            self._unsettled.get(stirred.run, set()).add(stirred.island)
        unsettled, hindmost = self._unsettled[run], run.hindmost
        for island in sorted((unsettled | {hindmost}) - run.busy):
            seat, generation = run.state.seats[island], self._generations[run].get(island)
            if generation is None:
                if may_ask and run.can_go(island):
                    yield island
            # Part of a generation is worth scoring only where the count is waiting for it.
            elif generation.answered == seat.asked or (island == hindmost and generation.answered > seat.scored):
                if run.can_go(island):
                    yield island
            elif generation.queued == seat.asked:
                unsettled.discard(island)

    def _runs_epochs(self) -> bool:
        layout = self.plan.layout
        spread = self.plan.batch or layout.count * len(self._active) >= self.workers
        if not self._pace.favours_epochs(self.plan.algorithms[0].batch_limit, spread):
            return False
        if self.paid_calls > _MOST_KNOWN_CALLS:
            return False
        if self._known[0] != self.paid_calls:
            keys = sorted(self._store.paid_keys())
            outcomes = self._store.recall(keys)
            self._known = self.paid_calls, pack([np.array(keys), Outcomes.of([outcomes[key] for key in keys])])
        return len(self._known[1] or b"") <= _MOST_KNOWN_BYTES

    def _lend(self, run: Run, islands: list[int], seconds: float, on_worker: bool) -> Advance:
        task = run.lend(islands, seconds, on_worker)
        self._lent[id(task)] = run
        return task

    def _recall(self, task: Advance) -> Run:
        run = self._lent.pop(id(task))
        run.busy.difference_update(task.seats)
        self._unsettled.get(run, set()).update(task.seats)
        if task is self._local:
            self._local = None
        return run

    def _keep(self, bill: Bill) -> None:
        self._store.keep(bill)
        self.paid_calls += len(bill.paid)
        self.state.cheap_calls += bill.cheap_count
        self._pace.measure(bill)
