"""The trials of a job whose calls are too costly to run an island on one worker: one queue for all of its islands."""

import heapq
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from islands.core.arrays import Floats
from islands.core.serialization import pack
from islands.engine.calling import CallLog
from islands.engine.records import CallReport, Calls
from islands.engine.tasks import CallTask, IslandSnapshot, KnownCalls
from islands.evaluators.outcomes import Outcome, Outcomes

ATTEMPTS = 4
LOST = f"its worker was lost {ATTEMPTS} times while making this call"
_MOST_KNOWN_CALLS = 20_000  # paid calls that can travel with an epoch
_MOST_KNOWN_BYTES = 4 * 2**20


class TrialStore(Protocol):
    """Where a job's calls are kept."""

    @property
    def paid_count(self) -> int: ...

    def keep(self, report: CallReport) -> None: ...

    def recall(self, keys: list[int]) -> dict[int, Outcome]:
        """The outcomes of those keys that have been paid for."""

    def paid_since(self, count: int) -> dict[int, Calls]:
        """By key, the paid calls after the first `count`, but for those that are void."""

    def void(self, keys: list[int]) -> None:
        """These calls failed through no fault of their candidates, which may therefore be sent again."""


class PaidCalls:
    """Those of a job whose calls are mostly cheap. They go with each epoch, so that it does not make them again."""

    def __init__(self, store: TrialStore) -> None:
        self._store = store
        self._outcomes: dict[int, bytes] = {}
        self._count = self._bytes = 0

    def can_travel(self) -> bool:
        if self._store.paid_count > _MOST_KNOWN_CALLS:
            return False
        if self._count < self._store.paid_count and self._bytes <= _MOST_KNOWN_BYTES:
            for key, call in self._store.paid_since(self._count).items():
                self._outcomes[key] = pack(call.outcomes.row(0))
                self._bytes += len(self._outcomes[key])
            self._count = self._store.paid_count
        return self._bytes <= _MOST_KNOWN_BYTES

    def known(self, others: dict[int, bytes]) -> KnownCalls:
        outcomes = self._outcomes | others
        return KnownCalls(np.fromiter(outcomes, np.int64, len(outcomes)), list(outcomes.values()))


@dataclass(order=True)
class Trial:
    place: tuple[int, int, int, int]  # run, generation, island, index: the count waits for the earliest
    key: int = field(compare=False)
    genes: Floats = field(compare=False)
    takers: list[tuple["IslandTrials", int]] = field(compare=False)  # each with the id by which it knows the trial
    state: Literal["queued", "running"] = field(default="queued", compare=False)
    attempt: int = field(default=1, compare=False)


@dataclass(eq=False)
class IslandTrials:
    """One island's pending candidates, on their way through the queue."""

    run: int
    island: int
    on_answer: Callable[[int], None]  # takes the island
    unqueued: deque[Trial] = field(default_factory=deque)  # which the quota does not allow yet
    out: dict[int, Trial] = field(default_factory=dict)  # by id
    arrived: dict[int, Outcome] = field(default_factory=dict)  # by id, until the island has scored them
    keys: dict[int, int] = field(default_factory=dict)  # of those, by id
    seen: int = 0  # ids
    window: int = 0  # that of its last step

    def forget_scored(self, snapshot: IslandSnapshot) -> None:
        if self.arrived or self.unqueued:
            pending = {id for batch in snapshot.pending for id in batch.ids.tolist()}
            for id in self.arrived.keys() - pending:
                del self.arrived[id], self.keys[id]
            while self.unqueued and self.unqueued[0].takers[0][1] not in pending:
                self.unqueued.popleft()

    def add_asked(self, snapshot: IslandSnapshot) -> None:
        for batch in snapshot.pending if snapshot.pending and snapshot.pending[-1].ids[-1] >= self.seen else ():
            for row, id in enumerate(batch.ids.tolist()):
                if id >= self.seen:
                    place = self.run, batch.generation, self.island, int(batch.indices[row])
                    self.unqueued.append(Trial(place, int(batch.keys[row]), batch.genes[row], [(self, id)]))
                    self.seen = id + 1


class TrialQueue:
    def __init__(self, store: TrialStore, batch: bool) -> None:
        self._store = store
        self._batch = batch
        self._queued: list[Trial] = []
        self.open: dict[int, Trial] = {}  # queued or running, by key
        self._running: dict[int, list[Trial]] = {}  # by the id of their task

    def __len__(self) -> int:
        return len(self._queued)

    def add(self, island: IslandTrials, allowed: int) -> None:
        """Queues an island's next candidates, until this many of its unscored ones are out or back."""
        count = min(allowed - len(island.out) - len(island.arrived), len(island.unqueued))
        trials = [island.unqueued.popleft() for _ in range(count)]
        paid = self._store.recall([trial.key for trial in trials]) if trials else {}
        for trial in trials:
            ((_, id),) = trial.takers
            island.out[id] = trial
            if trial.key in paid:
                self._answer(trial, paid[trial.key])
            elif trial.key in self.open and not self._batch:
                island.out[id] = self.open[trial.key]
                island.out[id].takers.append((island, id))
            else:
                self.open[trial.key] = trial
                heapq.heappush(self._queued, trial)

    def withdraw(self, islands: set[IslandTrials]) -> None:
        """These islands want no more outcomes. Calls that are running go on, and are stored."""
        trials = [trial for island in islands for trial in island.out.values()]
        for trial in trials:
            trial.takers = [taker for taker in trial.takers if taker[0] not in islands]
            if not trial.takers and trial.state == "queued":
                self.open.pop(trial.key, None)
        if trials:
            self._queued = sorted(trial for trial in self._queued if trial.takers)

    def take(self, most: int) -> CallTask:
        """The earliest candidates: up to `most`, or for a batch function one island's generation. One that has been
        lost before goes alone, so that it alone is blamed if it is lost again."""
        trials = [heapq.heappop(self._queued)]
        while self._queued and trials[0].attempt == self._queued[0].attempt == 1:
            if self._queued[0].place[:3] != trials[0].place[:3] if self._batch else len(trials) >= most:
                break
            trials.append(heapq.heappop(self._queued))
        for trial in trials:
            trial.state = "running"
        task = CallTask(np.array([trial.genes for trial in trials]), np.array([trial.key for trial in trials]))
        self._running[id(task)] = trials
        return task

    def finish(self, task: CallTask, outcomes: Outcomes) -> tuple[CallReport, list[Calls]]:
        """Returns the report, and the calls that nobody was waiting for any more."""
        trials, made = self._running.pop(id(task)), len(outcomes)
        calls = Calls(np.array([trial.place for trial in trials[:made]]), task.genes[:made], outcomes)
        unclaimed = [calls.part([row]) for row, trial in enumerate(trials[:made]) if not trial.takers]
        for row, trial in enumerate(trials[:made]):
            self.open.pop(trial.key, None)
            self._answer(trial, outcomes.row(row))
        self._queue_again(trials[made:])
        log = CallLog(self._batch)
        log.add(calls, task.keys)
        return log.report(), unclaimed

    def give_back(self, task: CallTask) -> None:
        """Its calls were never made."""
        self._queue_again(self._running.pop(id(task)))

    def lose(self, task: CallTask) -> Outcomes | None:
        """Queues a lost task's calls again, or gives the outcome to finish it with if its one call is to blame."""
        trials = self._running[id(task)]
        if len(trials) == 1 and trials[0].attempt >= ATTEMPTS:
            return Outcomes.of([Outcome({}, 1.0, "crash", LOST)])
        for trial in trials:
            trial.attempt += 1
        self.give_back(task)
        return None

    def _queue_again(self, trials: list[Trial]) -> None:
        for trial in trials:
            trial.state = "queued"
            if trial.takers:
                heapq.heappush(self._queued, trial)
            else:
                self.open.pop(trial.key, None)

    def _answer(self, trial: Trial, outcome: Outcome) -> None:
        for island, id in trial.takers:
            del island.out[id]
            island.arrived[id], island.keys[id] = outcome, trial.key
            island.on_answer(island.island)
