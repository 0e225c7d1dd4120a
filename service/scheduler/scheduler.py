"""Decides what runs where. It has no thread or clock of its own: every method is called from the controller's loop."""

import logging
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from islands.engine.plan import Plan
from islands.engine.tasks import Answer, EpochTask, Task
from islands.errors import JobError, JobFailed
from islands.results.answers import strict
from islands.results.status import final_result, running_status
from service.scheduler.active import ActiveJob
from service.scheduler.backlog import Backlog
from service.scheduler.resources import Lease, Resources
from service.scheduler.status_cache import StatusCache
from service.store.database import Unreadable, Unwritable
from service.store.jobs import Entry, Json, State
from service.store.store import Store
from workers.contract import OPEN_JOBS, Machine, Pool, WorkerLost

_MOST_ACTIVE = 256
_MOST_ACTIVE_BYTES = 8 * 2**30
_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.03  # of the loop's time
_PUBLISH_SECONDS = 0.1
_TURN_SECONDS = 1.0  # of workers' time, after which a job that is still going makes room for its equals
_LONG_TURN_SECONDS = 10.0

_log = logging.getLogger(__name__)


class Loop(Protocol):
    def now(self) -> float: ...

    def background(self, work: Callable[[], Any], done: Callable[[Any], None]) -> None:
        """Runs `work` off the loop, and then `done` on it, with the result or the exception."""


class Steps(Protocol):
    """Runs the search's steps, in some other process. See StepProcesses."""

    def prepare(self) -> None: ...

    def run(self, job: str, spec: Json, folder: Path, task: EpochTask) -> Answer: ...

    def drop(self, job: str) -> None: ...


class Scheduler:
    def __init__(self, store: Store, pool: Pool, steps: Steps, loop: Loop, limits: Mapping[str, float]) -> None:
        self.cache = StatusCache()
        self.resources = Resources(limits)
        self.active: dict[str, ActiveJob] = {}
        self._store, self._pool, self._steps, self._loop = store, pool, steps, loop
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

    def change(self, entry: Entry, parallelism: Any) -> None:
        """Takes a job's new name, priority and, unless it is None, parallelism, which have been stored."""
        if job := self.active.get(entry.id):
            job.entry.name, job.entry.priority = entry.name, entry.priority
            if parallelism:
                job.plan.job.parallelism, job.plan.job.repeatable = parallelism, False
                self.cache.put(entry.id, running_status(job.search))
        elif earlier := self._loading.pop(entry.id, None) or self._backlog.entries.get(entry.id):
            entry.state = earlier.state
            self._backlog.add(entry)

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
                job.search.health.hosts = self.resources.offer(job.entry.needs).hosts
                if not job.ending:
                    job.search.check_time()
                if job.search.done:
                    self._end(job, "succeeded")
        try:
            self._store_results()
            self._dispatch()
            self._store_checkpoints(now)
            self._admit({})
            self.cache.stalled = None
        except Unwritable as full:
            self.cache.stalled = str(full)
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
        # Short jobs finish in order, a few at a time. Long ones would keep the rest waiting, so they do not count.
        ahead = [*self._loading.values(), *(job.entry for job in self.active.values() if job.worked < _TURN_SECONDS)]
        if sum(other.priority >= entry.priority for other in ahead) < 2 * self.resources.total + 2:
            return True
        stepping = any(job.search.step and not job.running for job in self.active.values())
        return self.resources.idle > 0 and not (self._loading or stepping)

    def _loaded(self, entry: Entry, job: ActiveJob | Exception) -> None:
        if self._loading.get(entry.id) is not entry:  # cancelled meanwhile
            return
        try:
            if not isinstance(job, Exception) and entry.state == "queued":
                job = _begin(job)
            if isinstance(job, Exception):
                self._end_unloaded(entry.id, "failed", _describe(job))
                return
        except Unwritable:
            self._backlog.add(self._loading.pop(entry.id))
            return
        if job.plan.problem.has_evaluator:
            self._steps.prepare()
        job.search.health.hosts = self.resources.offer(entry.needs).hosts
        job.clock = self._loop.now()
        job.next_checkpoint = job.clock + _CHECKPOINT_SECONDS
        job.served = min((other.served for other in self.active.values()), default=0.0)
        self.active[self._loading.pop(entry.id).id] = job
        self.cache.loaded = self.cache.loaded | {entry.id: None}
        with self._guard(job):
            self.cache.statuses[entry.id] = running_status(job.search)

    def _dispatch(self) -> None:
        jobs = [job for job in self.active.values() if not job.ending]
        top = max((job.entry.priority for job in jobs), default=0)
        rivals = sum(job.entry.priority == top for job in jobs)
        for job in jobs:
            share = max(-(-self.resources.total // rivals), job.running + self.resources.idle)
            job.search.workers = max(min(share, self.resources.offer(job.entry.needs).calls), 1)
            with self._guard(job):
                if step := job.search.next_step():
                    work = partial(self._steps.run, job.key, job.spec, job.folder, step)
                    self._loop.background(work, partial(self._answered, job, step, None))
        reservations: list[Lease] = []
        while jobs and self.resources.idle:
            job = min(jobs, key=self._claim)
            running = job.running
            with self._guard(job):
                self._send(job, reservations)
            if job.ending or job.running == running:
                jobs.remove(job)
        for reservation in reservations:
            self.resources.release(reservation)

    def _claim(self, job: ActiveJob) -> tuple[int, float, bool, float]:
        """The least goes first. Among more jobs than workers can keep loaded, turns are long, as each one reloads."""
        served = job.served // _LONG_TURN_SECONDS if len(self.active) > OPEN_JOBS else job.served
        return -job.entry.priority, job.running * job.entry.needs["cpus"], job.worked >= _TURN_SECONDS, served

    def _send(self, job: ActiveJob, reservations: list[Lease]) -> None:
        """Sends the job's next task, or else reserves what that is waiting for."""
        needs = job.entry.needs
        if job.ending or not (wanted := job.search.machines_wanted()):
            return
        if not (lease := self.resources.acquire(needs, job.favourites, wanted)):
            if not self.resources.obstacle(needs):
                reservations += filter(None, [self.resources.reserve(needs, wanted)])
            return
        reservations.append(lease)  # until the task has it, in case there is none
        task = job.search.next_task(lease.node.machine.id)
        assert task is not None and lease.worker is not None
        job.favourites[lease.worker] = None
        self._pool.send(
            lease.worker, job.shared, task, needs["cpus"], lease.gpus, partial(self._answered, job, task, lease)
        )
        reservations.pop()

    def _answered(self, job: ActiveJob, task: Task, lease: Lease | None, answer: Answer | Exception) -> None:
        if lease:
            self.resources.release(lease)
        if job.ending:
            return
        with self._guard(job):
            job.changed = True
            job.pass_time(self._loop.now())
            if isinstance(answer, WorkerLost):
                self.cache.tasks_lost += 1
                job.search.lose(task)
            elif isinstance(answer, Exception):
                raise answer
            else:
                job.search.finish(task, answer)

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
            self._steps.drop(job.key)

    def _store_results(self) -> None:
        paid = [job for job in self.active.values() if job.calls.has_unwritten and not job.ending]
        try:
            self._write_paid(paid)
        except Unreadable:  # one by one, so that only the jobs whose rows are damaged fail
            for job in paid:
                with self._guard(job):
                    self._write_paid([job])
        for job in [job for job in self.active.values() if job.ending]:
            self._store_ending(job)

    def _write_paid(self, jobs: list[ActiveJob]) -> None:
        if jobs:
            with self._store.database.write(sync=False) as connection:
                for job in jobs:
                    job.calls.write_paid(connection)
            for job in jobs:
                job.calls.committed(cheap_too=False)

    def _store_ending(self, job: ActiveJob) -> None:
        assert job.ending is not None
        state, error = job.ending
        try:
            status, rest = final_result(job.search, error)
            self.cache.put(job.entry.id, status | {"stop_reason": None, "error": None})
            job.store_checkpoint("failed" if status["error"] else state, status=status, result=rest)
        except Unwritable:
            raise
        except Exception as fault:  # its last checkpoint stands
            with suppress(Unreadable):
                self._write_paid([job])
            self._end_unloaded(job.entry.id, "failed", error or _describe(fault))
        del self.active[job.entry.id]
        self.cache.end(job.entry.id)

    def _end_unloaded(self, id: str, state: State, error: str | None) -> None:
        try:
            self._store.jobs.end(id, state, error)
        except Unreadable as damage:
            _log.error("job %s cannot go on: %s", id, damage)
            with suppress(Unreadable), self._store.database.write() as connection:
                self._store.jobs.move(connection, id, state)
        self._backlog.entries.pop(id, None)
        self._loading.pop(id, None)
        self.cache.end(id)

    def _store_checkpoints(self, now: float) -> None:
        for job in self.active.values():
            if job.changed and now >= job.next_checkpoint and not job.ending:
                began = self._loop.now()
                with self._guard(job):
                    job.store_checkpoint("running", status=running_status(job.search))
                ended = self._loop.now()
                pause = (ended - began) * len(self.active) / _CHECKPOINT_SHARE
                job.next_checkpoint = ended + max(_CHECKPOINT_SECONDS, pause)

    def _publish(self) -> None:
        for job in self.active.values():
            if not job.ending:
                with self._guard(job):
                    self.cache.put(job.entry.id, running_status(job.search))
        self.cache.workers = self.resources.describe()
        self.cache.loaded = {id: self._waiting(job) for id, job in self.active.items()} | dict.fromkeys(self._loading)
        self.cache.obstacles = {key: self.resources.obstacle(dict(key)) for key in self._backlog.kinds()}

    def _waiting(self, job: ActiveJob) -> str | None:
        if job.running or job.search.step:
            return None
        return self.resources.obstacle(job.entry.needs) or "other jobs are using the workers or resources that it needs"


def _begin(job: ActiveJob) -> ActiveJob | Unreadable:
    """Storing the reopened checkpoint with the state lets a restart tell a resumed job from a running one."""
    try:
        job.store_checkpoint("running", sync=False)
    except Unreadable as damage:
        return damage
    return job


def _describe(error: Exception) -> str:
    if isinstance(error, JobFailed | JobError | Unreadable):
        return strict(str(error))
    _log.error("a job met an internal error", exc_info=error)
    return strict("an internal error:\n" + "".join(traceback.format_exception(error)))
