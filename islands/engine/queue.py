"""One queue for the candidates of all of a job's islands, when calls are too costly to run an island on one worker."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from islands.engine.calling import Tally
from islands.engine.records import Bill, Calls
from islands.engine.run import Run
from islands.engine.tasks import Evaluate, Request
from islands.evaluators.outcomes import Outcome, Outcomes

REPEATS_AFTER_LOSS = 3
LOST = f"its worker was lost {REPEATS_AFTER_LOSS + 1} times while making this call"


class CallStore(Protocol):
    """Where a job's calls are kept."""

    def keep(self, bill: Bill) -> None: ...

    def recall(self, keys: list[int]) -> dict[int, Outcome]:
        """The outcomes of those keys that have been paid for."""

    def paid_keys(self) -> list[int]: ...


@dataclass(eq=False)
class Generation:
    """An island's candidates, while their outcomes come in."""

    run: Run
    island: int
    number: int
    request: Request
    queued: int  # rows that have been put in the queue, or were scored before
    answered: int  # leading rows that have an outcome, or were scored before
    outcomes: dict[int, Outcome] = field(default_factory=dict)


@dataclass(order=True)
class _Call:
    order: tuple[int, int, int, int]  # run, generation, island, index: the count waits for the earliest
    key: int = field(compare=False)
    takers: list[tuple[Generation, int]] = field(compare=False)
    alone: bool = field(default=False, compare=False)


class CallQueue:
    def __init__(self, store: CallStore, batch: bool) -> None:
        self._store = store
        self._batch = batch
        self._waiting: list[_Call] = []
        self._open: dict[int, _Call] = {}  # waiting or running, by key
        self._running: dict[int, list[_Call]] = {}  # by the id of their task
        self._losses: Counter[int] = Counter()
        self.stirred: set[Generation] = set()  # those with new outcomes

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, generation: Generation, rows: int) -> None:
        """Queues a generation's candidates up to this many."""
        indices = range(generation.queued, rows)
        generation.queued = rows
        keys = generation.request.keys.tolist()
        paid = self._store.recall([keys[index] for index in indices])
        for index in indices:
            key = keys[index]
            if key in paid:
                self._answer([(generation, index)], paid[key])
            elif key in self._open and not self._batch:
                self._open[key].takers.append((generation, index))
            else:
                order = generation.run.state.number, generation.number, generation.island, index
                call = self._open[key] = _Call(order, key, [(generation, index)])
                heapq.heappush(self._waiting, call)

    def take(self, most: int) -> Evaluate | None:
        """The earliest candidates: up to `most`, or for a batch function one island's generation."""
        calls: list[_Call] = []
        while self._waiting:
            call = self._waiting[0]
            if all(generation.run.state.ended for generation, _ in call.takers):
                self._open.pop(heapq.heappop(self._waiting).key, None)
                continue
            if calls:
                full = call.order[:3] != calls[0].order[:3] if self._batch else len(calls) >= most
                if full or call.alone or calls[0].alone:
                    break
            calls.append(heapq.heappop(self._waiting))
        if not calls:
            return None
        genes = np.array([call.takers[0][0].request.genes[call.order[3]] for call in calls])
        task = Evaluate(genes, np.array([call.key for call in calls]))
        self._running[id(task)] = calls
        return task

    def finish(self, task: Evaluate, outcomes: Outcomes) -> Bill:
        calls = self._running.pop(id(task))
        made = len(outcomes)
        for row, call in enumerate(calls[:made]):
            self._open.pop(call.key, None)
            self._losses.pop(call.key, None)
            self._answer(call.takers, outcomes.row(row))
        for call in calls[made:]:
            heapq.heappush(self._waiting, call)
        places = np.array([call.order for call in calls[:made]])
        tally = Tally(self._batch)
        tally.add(Calls(places, task.genes[:made], outcomes), task.keys)
        return tally.bill()

    def lose(self, task: Evaluate) -> Outcomes | None:
        """Queues a lost task's calls again, or gives the outcome to finish it with if its one call is to blame."""
        calls = self._running[id(task)]
        if len(calls) == 1:
            self._losses[calls[0].key] += 1
            if self._losses[calls[0].key] > REPEATS_AFTER_LOSS:
                return Outcomes.of([Outcome({}, 1.0, "crash", LOST)])
        for call in self._running.pop(id(task)):
            call.alone = True
            heapq.heappush(self._waiting, call)
        return None

    def _answer(self, takers: list[tuple[Generation, int]], outcome: Outcome) -> None:
        for generation, index in takers:
            generation.outcomes[index] = outcome
            while generation.answered in generation.outcomes:
                generation.answered += 1
            self.stirred.add(generation)
