"""Follows one run's islands while their calls go through the queue, to say which of them are due a step."""

from islands.core.serialization import pack
from islands.engine.delivery import Delivery
from islands.engine.run import Run
from islands.engine.tasks import EpochReport, EpochTask
from islands.engine.trials import IslandTrials, TrialQueue


class Steps:
    def __init__(self, run: Run, queue: TrialQueue) -> None:
        self._run, self._queue = run, queue
        self._unsettled = set(range(run.count))  # islands that are not simply waiting for their calls
        self._trials = [IslandTrials(run.state.number, island, self._unsettled.add) for island in range(run.count)]

    @property
    def calling(self) -> set[int]:
        """The islands with trials in the queue."""
        return {trials.island for trials in self._trials if trials.out} if self._queue.open else set()

    def queue_trials(self) -> None:
        """Queues whatever the run may now evaluate."""
        for island in list(self._unsettled):
            trials = self._trials[island]
            trials.add_asked(self._run.state.islands[island])
            if trials.unqueued:
                self._queue.add(trials, self._run.allowed(island))

    def next_step(self, seconds: float, delivery: Delivery) -> EpochTask | None:
        if not (islands := self._due(delivery)):
            return None
        task = self._run.task(islands, seconds, delivery, on_worker=False)
        for island in islands:
            trials = self._trials[island]
            task.outcomes[island], trials.window = dict(trials.arrived), delivery.window
        return task

    def arrived(self, islands: list[int]) -> dict[int, bytes]:
        """By key, the packed outcomes that these islands have yet to score."""
        chosen = (self._trials[island] for island in islands)
        return {trials.keys[id]: pack(outcome) for trials in chosen for id, outcome in trials.arrived.items()}

    def take_back(self, task: EpochTask, report: EpochReport | None) -> None:
        """Without a report, the task was lost."""
        self._run.busy.difference_update(task.islands)
        self._unsettled.update(task.islands)
        if report:
            self._run.take_back(task, report)
            for island, snapshot in report.islands.items():
                self._trials[island].forget_scored(snapshot)

    def withdraw(self) -> None:
        self._queue.withdraw(set(self._trials))

    def _due(self, delivery: Delivery) -> list[int]:
        run, slowest, islands = self._run, self._run.slowest, []
        for island in sorted((self._unsettled | {slowest}) - run.busy):
            snapshot, trials = run.state.islands[island], self._trials[island]
            if not (snapshot.waiting and snapshot.pending):
                due = True
            elif delivery.on_arrival:
                due = bool(trials.arrived) or (delivery.window > trials.window and run.may_ask(island))
            else:  # part of a generation is worth scoring only where the count is waiting for it
                ids = snapshot.pending[0].ids[: 1 if island == slowest else None]
                due = all(id in trials.arrived for id in ids.tolist())
            if due and run.can_go(island):
                islands.append(island)
            elif not (due or trials.unqueued):
                self._unsettled.discard(island)
        return islands
