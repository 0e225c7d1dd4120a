"""A job that is loaded and taking turns on the workers."""

import json
import secrets
from typing import Any

from islands.engine import recovery
from islands.engine.plan import Plan
from islands.engine.search import Search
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
        self.spec, self.folder = json.loads(found[1]["spec"]), store.folders.of(entry.id)
        self.plan = plan or Plan(self.spec, self.folder)
        self.calls = store.calls(entry.id)
        checkpoint = store.checkpoint(entry.id, self.plan)
        if checkpoint and entry.state == "queued":  # it was resumed
            recovery.reopen(self.plan, checkpoint, self.calls)
        self.search = Search(self.plan, self.calls, checkpoint)
        self.shared: Any = pool.share(self.spec, self.folder, executables(self.spec))
        self.key = secrets.token_hex(8)  # of this loading, since a resumed job has another spec

        self.served = 0.0  # seconds of workers' time, from level with the other jobs
        self.worked = 0.0  # the same, from 0
        self.favourites: dict[int, None] = {}
        self.ending: tuple[State, str | None] | None = None  # its last state and error, until they are stored
        self.changed = False  # since the checkpoint
        self.clock = self.next_checkpoint = 0.0

    @property
    def running(self) -> int:
        """Tasks on workers."""
        return len(self.search.out)

    def pass_time(self, now: float) -> None:
        seconds, self.clock = now - self.clock, now
        if not self.ending:
            self.search.pass_time(seconds)
            self.served += self.running * seconds
            self.worked += self.running * seconds

    def store_checkpoint(self, state: State, sync: bool = True, **documents: Json | None) -> None:
        packed = self.search.pack()
        with self._store.database.write(sync) as connection:
            self._store.jobs.move(connection, self.entry.id, state)
            self._store.jobs.put(connection, self.entry.id, **documents)
            self._store.jobs.put_checkpoint(connection, self.entry.id, packed)
            self.calls.write_paid(connection)
            self.calls.write_cheap(connection)
        self.calls.committed(cheap_too=True)
        self.entry.state, self.changed = state, False
