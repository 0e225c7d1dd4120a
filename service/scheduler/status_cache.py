"""What the scheduler publishes. Any thread may read it without waiting for the scheduler's."""

from collections.abc import Callable
from typing import Any

from service.scheduler.backlog import Kind, kind_of
from service.scheduler.resources import NO_WORKERS
from service.store.jobs import Entry, Json


class StatusCache:
    """Values are replaced and never changed in place."""

    def __init__(self) -> None:
        self.statuses: dict[str, Json] = {}  # of active jobs: fresher than the stored ones
        self.workers: dict[str, Any] = {"total": 0, "busy": 0, "nodes": [], "limits": {}}
        self.stalled: str | None = None  # why nothing at all is being sent
        self.loaded: dict[str, str | None] = {}  # active jobs, each with what it is waiting for
        self.obstacles: dict[Kind, str | None] = {}  # of jobs that are not loaded
        self.on_end: Callable[[str], object] = lambda id: None
        self.evaluations = self.tasks_lost = 0  # since the controller started

    def put(self, id: str, status: Json) -> None:
        self.evaluations += status["evaluations"] - self.statuses.get(id, status)["evaluations"]
        self.statuses[id] = status

    def end(self, id: str) -> None:
        self.statuses.pop(id, None)
        self.on_end(id)

    def waiting(self, entry: Entry) -> str | None:
        """Why an unfinished job is not getting on."""
        if self.stalled or entry.id in self.loaded:
            return self.stalled or self.loaded.get(entry.id)
        if not self.workers["total"]:
            return NO_WORKERS
        kind = kind_of(entry)
        return self.obstacles.get(kind) or ("other jobs are ahead of it" if kind in self.obstacles else None)
