"""The parts of a data folder, together."""

from pathlib import Path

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
