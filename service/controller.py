"""What users can do with jobs. Its methods may block, so routes call them from a thread, never on the event loop."""

import hashlib
import json
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from islands.core import limits
from islands.engine.checkpoint import Checkpoint
from islands.engine.phases import refuse_met_stop
from islands.engine.plan import Plan
from islands.errors import JobError
from islands.results.status import blank_status
from islands.spec.base import parse
from islands.spec.job import Job, Stop
from service.scheduler.loop import ThreadLoop
from service.scheduler.scheduler import Scheduler
from service.store.database import Unwritable
from service.store.jobs import ENDED, Document, Entry, Json, WrongState
from service.store.store import Store


class NoSuchJob(LookupError):
    def __init__(self, id: str) -> None:
        super().__init__(f"there is no job {id!r:.80}")


class TooManyJobs(RuntimeError):
    def __init__(self) -> None:
        super().__init__(f"{limits.UNFINISHED_JOBS:,} jobs are waiting already; submit again when some have ended")


class Controller:
    def __init__(self, store: Store, scheduler: Scheduler, loop: ThreadLoop) -> None:
        self.store, self.cache = store, scheduler.cache
        self._scheduler, self._loop = scheduler, loop
        self._changing = threading.Lock()  # one submission, resume or delete is stored at a time
        self._reader = lru_cache(maxsize=8)(self._open_reader)

    def submit(self, data: Any, key: str | None) -> str:
        """Returns the job's id once it is safely stored."""
        request_hash = hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest() if key else ""
        if key and (earlier := self._submitted_before(key, request_hash)):
            return earlier
        if self._scheduler.unfinished >= limits.UNFINISHED_JOBS:
            raise TooManyJobs
        id, folders = secrets.token_hex(6), self.store.folders
        stored = False
        try:
            folders.create(id, parse(Job, data).files)
            plan = Plan(data, folders.of(id), self._scheduler.resources.total)
            folders.sync(id)
            entry = Entry(0, id, plan.job.name, "queued", time.time(), plan.job.priority, _needs(plan))
            with self._changing:
                if key and (earlier := self._submitted_before(key, request_hash)):
                    return earlier
                self.store.jobs.add(entry, plan.spec, blank_status(plan), key, request_hash)
                stored = True
                self._loop.post(lambda: self._scheduler.enqueue(entry, plan))
            return id
        finally:
            if not stored:
                folders.remove(id)

    def cancel(self, id: str) -> None:
        self.find(id)
        self._loop.call(self._scheduler.cancel, id).result()

    def resume(self, id: str, stop: Stop | None) -> None:
        if stop is not None:
            with self.reading(id) as plan:
                plan.check_stop(stop)
            if self.find(id)[0].state in ENDED:
                state = self.state(id)
                with self.reading(id) as plan:
                    refuse_met_stop(plan, state, stop)
        with self._changing:
            entry, documents = self.find(id, "spec", "status")
            if entry.state not in ENDED:
                raise WrongState(f"the job is {entry.state}; only an ended job can be resumed")
            spec = json.loads(documents["spec"]) | ({"stop": stop.model_dump(exclude_none=True)} if stop else {})
            status = json.loads(documents["status"]) | {"stop_reason": None, "error": None, "notes": []}
            with self.store.database.write() as connection:
                self.store.jobs.move(connection, id, "queued")
                self.store.jobs.put(connection, id, spec=spec, status=status, result=None)
            entry.state = "queued"
            self._reader.cache_clear()
            self._loop.post(lambda: self._scheduler.enqueue(entry, None))

    def change(self, id: str, name: str | None = None, priority: int | None = None, parallelism: Any = None) -> None:
        """Changes those that are given, in a job of any state."""
        given = {"name": name, "priority": priority, "parallelism": parallelism}
        changes = {key: value for key, value in given.items() if value is not None}
        with self._changing:
            entry, documents = self.find(id, "spec", "status")
            spec, status = json.loads(documents["spec"]), None
            if parallelism is not None:
                if "evaluator" not in spec:
                    raise JobError("parallelism", "is fixed in a job without an evaluator; submit the job again")
                changes["repeatable"] = False
                status = json.loads(documents["status"]) | {"repeatable": False} if entry.state != "running" else None
            job = parse(Job, spec | changes)
            entry.name, entry.priority = job.name, job.priority
            self.store.jobs.change(entry, spec | job.model_dump(mode="json", include=set(changes)), status)
            self._loop.call(self._scheduler.change, entry, parallelism and job.parallelism).result()
        self._reader.cache_clear()

    def delete(self, id: str) -> None:
        with self._changing:
            self.find(id)
            self.store.jobs.delete(id)
        self.store.folders.remove(id)
        self.store.folders.sweep_uploads()
        self._reader.cache_clear()
        with suppress(Unwritable):
            self.store.database.shrink()

    def find(self, id: str, *kinds: Document) -> tuple[Entry, dict[str, str]]:
        found = self.store.jobs.find(id, *kinds)
        if found is None:
            raise NoSuchJob(id)
        return found

    def describe(self, entry: Entry, status: Json) -> Json:
        """A status without its spec."""
        head = {"id": entry.id, "name": entry.name, "state": entry.state, "created": entry.created}
        if entry.state in ENDED:
            return head | status | {"waiting": None, "seconds_left": None}
        if entry.id not in self.cache.statuses:  # it is not loaded, and what it stored of the moment is past
            status = status | {"waiting": None, "busy": 0}
        return head | status | {"waiting": self.cache.stalled or status["waiting"] or self.cache.waiting(entry)}

    def status(self, id: str, *kinds: Document) -> tuple[Json, dict[str, str]]:
        """The status, and the text of other documents, which large ones are passed on as."""
        fresh = self.cache.statuses.get(id)  # read first: if the job then ends, the stored status is the fresher
        entry, documents = self.find(id, "status", *kinds)
        stored = documents.pop("status")
        return self.describe(entry, fresh if fresh and entry.state == "running" else json.loads(stored)), documents

    def state(self, id: str) -> Checkpoint:
        """The job's state at this moment, for reading."""

        def snapshot() -> Checkpoint | None:
            job = self._scheduler.active.get(id)
            return job.search.state.snapshot() if job else None

        if state := self._loop.call(snapshot).result():
            return state
        with self.reading(id) as plan:
            return self.store.checkpoint(id, plan) or Checkpoint.new(plan)

    @contextmanager
    def reading(self, id: str) -> Iterator[Plan]:
        """A plan for showing the job. Its scratch space makes it one thread's at a time."""
        lock, plan = self._reader(id)
        with lock:
            yield plan

    def _open_reader(self, id: str) -> tuple[threading.Lock, Plan]:
        return threading.Lock(), Plan(json.loads(self.find(id, "spec")[1]["spec"]), self.store.folders.of(id))

    def _submitted_before(self, key: str, request_hash: str) -> str | None:
        earlier = self.store.jobs.with_key(key)
        if earlier and earlier[1] != request_hash:
            raise JobError("Idempotency-Key", "was used for a different job; give each job a key of its own")
        return earlier[0] if earlier else None


def _needs(plan: Plan) -> dict[str, float]:
    asked = plan.job.evaluator.resources if plan.job.evaluator else {}
    return {name: amount for name, amount in asked.items() if amount} | {"cpus": asked.get("cpus", 1.0)}
