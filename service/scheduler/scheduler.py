"""Decides what runs where. It has no thread or clock of its own: every method is called from the controller's loop."""

import logging
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

from islands.engine import results
from islands.engine.plan import Plan
from islands.engine.tasks import Answer, Task
from islands.errors import JobError, JobFailed
from service.scheduler.active import ActiveJob
from service.scheduler.backlog import Backlog
from service.scheduler.board import Board
from service.scheduler.resources import Lease, Resources
from service.store.database import Unwritable
from service.store.jobs import Entry, State
from service.store.store import Store
from workers.contract import Machine, Pool, WorkerLost

_MOST_ACTIVE = 256
_MOST_ACTIVE_BYTES = 8 * 2**30
_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.03  # of the loop's time
_PUBLISH_SECONDS = 0.1

_log = logging.getLogger(__name__)


class Loop(Protocol):
    def now(self) -> float: ...

    def background(self, work: Callable[[], Any], done: Callable[[Any], None]) -> None:
        """Runs `work` off the loop, and then `done` on it, with the result or the exception."""


class Scheduler:
    def __init__(self, store: Store, pool: Pool, loop: Loop, limits: Mapping[str, float]) -> None:
        self.board = Board()
        self.resources = Resources(limits)
        self.active: dict[str, ActiveJob] = {}
        self._store, self._pool, self._loop = store, pool, loop
        self._backlog = Backlog()
        self._loading: dict[str, Entry] = {}
        self._next_publication = 0.0
        for entry in store.jobs.unfinished():
            self._backlog.add(entry)

    @property
    def unfinished(self) -> int:
        return len(self._backlog.entries) + len(self._loading) + len(self.active)

    def worker_joined(self, worker: int, machine: Machine) -> None:
        self.resources.add(worker, machine)

    def worker_left(self, worker: int) -> None:
        self.resources.remove(worker)

    def enqueue(self, entry: Entry, plan: Plan | None) -> None:
        """Takes a job that has been stored as queued."""
        self._backlog.add(entry)
        self._admit({entry.id: plan})

    def cancel(self, id: str) -> None:
        """Does nothing to a job that has ended."""
        if job := self.active.get(id):
            self._end(job, "cancelled")
            self._store_ending(job)
        elif id in self._backlog.entries or id in self._loading:
            self._end_unloaded(id, "cancelled", None)

    def step(self) -> None:
        """Does whatever the latest events call for. Results are stored before more work is sent."""
        now = self._loop.now()
        for job in list(self.active.values()):
            with self._guard(job):
                job.pass_time(now)
                if job.search.done:
                    self._end(job, "succeeded")
        try:
            self._store_results()
            self._dispatch()
            self._store_checkpoints(now)
            self._admit({})
            self.board.stalled = None
        except Unwritable as full:
            self.board.stalled = str(full)
        if now >= self._next_publication:
            self._publish()
            self._next_publication = now + max(_PUBLISH_SECONDS, 20 * (self._loop.now() - now))

    def close(self) -> None:
        """Checkpoints the running jobs, which go on at the next start."""
        self._store_results()
        self._store_checkpoints(float("inf"))

    def _admit(self, plans: Mapping[str, Plan | None]) -> None:
        while entry := self._backlog.first(lambda needs: self.resources.obstacle(needs) is None):
            if not self._has_room_for(entry):
                return
            self._loading[entry.id] = self._backlog.entries.pop(entry.id)
            load = partial(ActiveJob, entry, self._store, self._pool, plans.get(entry.id))
            self._loop.background(load, partial(self._loaded, entry))

    def _has_room_for(self, entry: Entry) -> bool:
        loaded = [job.entry for job in self.active.values()] + list(self._loading.values())
        if loaded and (
            len(loaded) >= _MOST_ACTIVE or sum(job.plan.memory for job in self.active.values()) > _MOST_ACTIVE_BYTES
        ):
            return False
        if sum(other.priority >= entry.priority for other in loaded) < 2 * self.resources.total + 2:
            return True
        settled = not self._loading and all(job.running or job.held for job in self.active.values())
        return settled and self.resources.idle > 0

    def _loaded(self, entry: Entry, job: ActiveJob | Exception) -> None:
        if self._loading.get(entry.id) is not entry:  # cancelled meanwhile
            return
        try:
            if isinstance(job, Exception):
                self._end_unloaded(entry.id, "failed", _describe(job))
                return
            if entry.state == "queued":
                # Storing the reopened checkpoint with the state lets a restart tell a resumed job from a running one.
                job.store_checkpoint("running", sync=False)
        except Unwritable:
            self._backlog.add(self._loading.pop(entry.id))
            return
        job.clock = self._loop.now()
        job.next_checkpoint = job.clock + _CHECKPOINT_SECONDS
        job.served = min((other.served for other in self.active.values()), default=0.0)
        self.active[self._loading.pop(entry.id).id] = job
        self.board.loaded = self.board.loaded | {entry.id: None}
        with self._guard(job):
            self.board.figures[entry.id] = job.figures()

    def _dispatch(self) -> None:
        jobs = [job for job in self.active.values() if not job.ending]
        top = max((job.entry.priority for job in jobs), default=0)
        rivals = sum(job.entry.priority == top for job in jobs)
        for job in jobs:
            job.search.workers = max(-(-self.resources.total // rivals), 1)
            with self._guard(job):
                if job.local and (task := job.search.next_local_task()):
                    job.working_locally = True
                    self._loop.background(partial(job.local.execute, task), partial(self._answered, job, task, None))
        reservations = []
        while jobs and self.resources.idle:
            job = min(jobs, key=lambda job: (-job.entry.priority, job.running * job.entry.needs["cpus"], job.served))
            with self._guard(job):
                if job.held is None and not job.ending:
                    job.held = job.search.next_task()
            if job.held is None or job.ending:
                jobs.remove(job)
            elif lease := self.resources.acquire(job.entry.needs, job.favourites):
                self._send(job, job.held, lease)
            else:
                jobs.remove(job)
                if not self.resources.obstacle(job.entry.needs):
                    reservations.append(self.resources.reserve(job.entry.needs))
        for reservation in filter(None, reservations):
            self.resources.release(reservation)

    def _send(self, job: ActiveJob, task: Task, lease: Lease) -> None:
        assert lease.worker is not None
        job.held, job.running = None, job.running + 1
        job.favourites[lease.worker] = None
        done = partial(self._answered, job, task, lease)
        self._pool.send(lease.worker, job.shared, task, lease.needs["cpus"], lease.gpus, done)

    def _answered(self, job: ActiveJob, task: Task, lease: Lease | None, answer: Answer | Exception) -> None:
        if lease:
            self.resources.release(lease)
        if job.ending:
            return
        with self._guard(job):
            job.changed = True
            if isinstance(answer, WorkerLost):
                self.board.tasks_lost += 1
                job.search.lose(task)
            elif isinstance(answer, Exception):
                raise answer
            else:
                job.search.finish(task, answer)
            job.pass_time(self._loop.now())
        if lease:
            job.running -= 1
        else:
            job.working_locally = False

    @contextmanager
    def _guard(self, job: ActiveJob) -> Iterator[None]:
        """A fault in one job ends that job alone."""
        try:
            yield
        except Unwritable:
            raise
        except Exception as error:
            self._end(job, "failed", _describe(error))

    def _end(self, job: ActiveJob, state: State, error: str | None = None) -> None:
        if not job.ending:
            job.ending = state, error
            self._pool.drop(job.shared)

    def _store_results(self) -> None:
        if paid := [job for job in self.active.values() if job.calls.paid]:
            with self._store.database.write(sync=False) as connection:
                for job in paid:
                    job.calls.write_paid(connection)
            for job in paid:
                job.calls.committed(cheap_too=False)
        for job in [job for job in self.active.values() if job.ending]:
            self._store_ending(job)

    def _store_ending(self, job: ActiveJob) -> None:
        assert job.ending is not None
        state, error = job.ending
        try:
            figures = job.figures()
            self.board.show(job.entry.id, figures | {"stop_reason": None, "error": None})
            error = error or figures["error"]
            findings = results.findings(job.plan, job.search.state)
            job.store_checkpoint("failed" if error else state, figures=figures | {"error": error}, findings=findings)
        except Unwritable:
            raise
        except Exception as fault:  # its last checkpoint stands
            self._end_unloaded(job.entry.id, "failed", error or _describe(fault))
        del self.active[job.entry.id]
        self.board.end(job.entry.id)

    def _end_unloaded(self, id: str, state: State, error: str | None) -> None:
        self._store.jobs.end(id, state, error)
        self._backlog.entries.pop(id, None)
        self._loading.pop(id, None)
        self.board.end(id)

    def _store_checkpoints(self, now: float) -> None:
        for job in self.active.values():
            if job.changed and now >= job.next_checkpoint and not job.ending:
                began = self._loop.now()
                with self._guard(job):
                    job.store_checkpoint("running", figures=job.figures())
                ended = self._loop.now()
                pause = (ended - began) * len(self.active) / _CHECKPOINT_SHARE
                job.next_checkpoint = ended + max(_CHECKPOINT_SECONDS, pause)

    def _publish(self) -> None:
        for job in self.active.values():
            if not job.shown and not job.ending:
                with self._guard(job):
                    self.board.show(job.entry.id, job.figures())
                    job.shown = True
        self.board.workers = self.resources.describe()
        self.board.loaded = {id: self._waiting(job) for id, job in self.active.items()} | dict.fromkeys(self._loading)
        self.board.obstacles = {key: self.resources.obstacle(dict(key)) for key in self._backlog.kinds()}

    def _waiting(self, job: ActiveJob) -> str | None:
        if job.running or job.working_locally:
            return None
        return self.resources.obstacle(job.entry.needs) or "other jobs are using the workers or resources that it needs"


def _describe(error: Exception) -> str:
    if isinstance(error, JobFailed | JobError):
        return results.strict(str(error))
    _log.error("a job met an internal error", exc_info=error)
    return results.strict("an internal error:\n" + "".join(traceback.format_exception(error)))
