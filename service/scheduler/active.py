"""A job that is loaded and taking turns on the workers."""

import json
from typing import Any

from islands.core.serialization import pack, unpack
from islands.engine import results
from islands.engine.executor import Executor
from islands.engine.plan import Plan
from islands.engine.search import Search
from islands.engine.tasks import Task
from service.store.folders import executables
from service.store.jobs import Entry, Json, State
from service.store.store import Store
from workers.contract import Pool


class ActiveJob:
    def __init__(self, entry: Entry, store: Store, pool: Pool, plan: Plan | None) -> None:
        """Loads the job and its checkpoint, which may be slow. `plan` saves reading a job that has just been read."""
        self.entry = entry
        self._store = store
        found = store.jobs.find(entry.id, "spec")
        assert found is not None
        spec, folder = json.loads(found[1]["spec"]), store.folders.of(entry.id)
        self.plan = plan or Plan(spec, folder)
        self.calls = store.calls(entry.id)
        packed = store.jobs.checkpoint(entry.id)
        checkpoint = unpack(packed) if packed else None
        if checkpoint and entry.state == "queued":  # it was resumed
            checkpoint.reopen()
        self.search = Search(self.plan, self.calls, checkpoint)
        # Local tasks run in another thread, and so need scratch space of their own.
        self.local = Executor(Plan(spec, folder), {}) if self.plan.problem.has_evaluator else None
        self.shared: Any = pool.share(spec, folder, executables(spec))

        self.held: Task | None = None  # taken from the search, and waiting for resources
        self.running = 0  # tasks on workers
        self.working_locally = False
        self.served = 0.0  # seconds of workers' time
        self.favourites: dict[int, None] = {}
        self.ending: tuple[State, str | None] | None = None  # its last state and error, until they are stored
        self.changed = False  # since the checkpoint
        self.shown = False  # whether its published figures are current
        self.clock = self.next_checkpoint = 0.0

    def pass_time(self, now: float) -> None:
        """A job's clock runs while any of its work does."""
        if (self.running or self.working_locally) and not self.ending:
            self.search.pass_time(now - self.clock)
            self.served += self.running * (now - self.clock)
            self.shown = False
        self.clock = now

    def figures(self) -> Json:
        return results.blank_figures(self.plan) | results.figures(self.search)

    def store_checkpoint(self, state: State, sync: bool = True, **documents: Json | None) -> None:
        packed = pack(self.search.state)
        with self._store.database.write(sync) as connection:
            self._store.jobs.move(connection, self.entry.id, state)
            self._store.jobs.put(connection, self.entry.id, **documents)
            self._store.jobs.put_checkpoint(connection, self.entry.id, packed)
            self.calls.write_paid(connection)
            self.calls.write_cheap(connection)
        self.calls.committed(cheap_too=True)
        self.entry.state, self.changed = state, False
