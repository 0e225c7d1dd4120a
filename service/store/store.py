"""The parts of a data folder, together."""

from pathlib import Path

from islands.core.serialization import unpack
from islands.engine.checkpoint import Checkpoint
from islands.engine.plan import Plan
from service.store import format_1
from service.store.calls import StoredCalls
from service.store.database import Database
from service.store.folders import Folders
from service.store.jobs import Jobs


class Store:
    def __init__(self, data: Path) -> None:
        self.database = Database(data / "islands.sqlite")
        self.jobs = Jobs(self.database)
        self.folders = Folders(data)
        self.folders.sweep_uploads()

    def calls(self, job: str) -> StoredCalls:
        return StoredCalls(self.database, job)

    def checkpoint(self, job: str, plan: Plan) -> Checkpoint | None:
        if not (found := self.jobs.checkpoint(job)):
            return None
        format, packed = found
        return format_1.read_checkpoint(packed, plan) if format == 1 else unpack(packed)
