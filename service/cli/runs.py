"""The jobs of `islands run` that brought their own service. Each has a data folder, which only `delete` removes."""

import fcntl
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from typing import Any

from islands.client.client import ENDED, Client
from islands.client.discovery import default_data
from islands.errors import ServiceError
from service.cli.terminal import Exit, fail, note
from service.settings import StartError

_POLL_SECONDS = 0.1
_QUIET_POLLS = 100


class KeptRun:
    """One command at a time hosts the folder's service. While it runs the job, others visit that service.

    Beside the service's own files, the folder holds `ID.job`, the job's last short status; `address`, which invites
    visitors; and the locks `host` and `visitors`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._address = folder / "address"

    @classmethod
    def create(cls) -> "KeptRun":
        for home in _homes():
            with suppress(OSError):
                home.mkdir(parents=True, exist_ok=True, mode=0o700)
                if _is_ours(home):
                    return cls(Path(tempfile.mkdtemp(dir=home)))
        raise StartError(f"cannot keep the run in {_homes()[0]}; set XDG_DATA_HOME to a folder that you can write to")

    @classmethod
    def all(cls) -> dict[str, "KeptRun"]:
        return {mark.stem: cls(mark.parent) for home in filter(_is_ours, _homes()) for mark in home.glob("*/*.job")}

    @classmethod
    def find(cls, id: str) -> "KeptRun | None":
        """None if the job must be a controller's."""
        runs = cls.all()
        if id not in runs and (near := get_close_matches(id, runs, n=1, cutoff=0.8)):
            fail(f"there is no job {id!r}; did you mean {near[0]}?", Exit.BAD_INPUT)
        return runs.get(id)

    def keep(self, client: Client) -> None:
        """Lets other commands find the job, and list it without starting its service."""
        for status in client.jobs(limit=1):
            draft = self._folder / f"status-{os.getpid()}"
            draft.write_text(json.dumps(status))
            draft.replace(self._folder / f"{status['id']}.job")

    def status(self) -> dict[str, Any]:
        """As in a list of jobs."""
        with suppress(ValueError, StopIteration):
            status = json.loads(next(self._folder.glob("*.job")).read_text())
            if status["state"] in ENDED and not self._address.exists():
                return status
        with self.open(workers=0) as client:
            return client.jobs(limit=1)[0]

    def delete(self, id: str) -> None:
        with self._take_turn() as visited:
            if visited:
                visited.job(id).delete()  # which its service refuses while it runs
            (self._folder / f"{id}.job").unlink()
        shutil.rmtree(self._folder)  # only now, as NFS keeps a folder while a file in it is open

    @contextmanager
    def open(self, workers: int | None) -> Iterator[Client]:
        """A client of the run's service, which is started with this many workers unless it is running."""
        with self._take_turn() as visited, ExitStack() as stack:
            yield visited or stack.enter_context(self._host(workers))

    @contextmanager
    def _take_turn(self) -> Iterator[Client | None]:
        """Gives a client of another command's service; or else None, once the folder is this command's alone."""
        for polls in count():
            with self._lock("host", fcntl.LOCK_EX | fcntl.LOCK_NB) as hosting:
                if hosting:
                    self._address.unlink(missing_ok=True)
                    # The service of a host that was killed takes a moment to end.
                    with self._lock("lock", fcntl.LOCK_EX | fcntl.LOCK_NB) as unserved:
                        pass
                    if unserved:
                        yield None
                        return
            with self._lock("visitors", fcntl.LOCK_SH):
                if address := self._read_address():
                    with Client(*address, patience=5) as client:
                        yield client
                    return
            if polls == _QUIET_POLLS:
                note(f"Waiting for another command that is using {self._folder}.")
            time.sleep(_POLL_SECONDS)

    @contextmanager
    def _host(self, workers: int | None) -> Iterator[Client]:
        from service.serve import embedded  # slow to import

        try:
            with embedded(workers, self._folder) as server, Client(server.url, server.token, patience=5) as client:
                for killed in client.jobs(limit=1):  # or it would go on by itself, with nobody to follow it
                    client.job(killed["id"]).cancel()
                try:
                    if workers != 0:
                        self._address.touch(0o600)
                        self._address.write_text(json.dumps([server.url, server.token]))
                    yield client
                finally:
                    with suppress(OSError, ServiceError):  # `status` makes up for it
                        self.keep(client)
                    self._address.unlink(missing_ok=True)
                    with suppress(FileNotFoundError), self._lock("visitors", fcntl.LOCK_EX):
                        pass
        finally:
            if not any(self._folder.glob("*.job")):  # its job was refused
                shutil.rmtree(self._folder, ignore_errors=True)

    def _read_address(self) -> list[str] | None:
        try:
            return json.loads(self._address.read_text())
        except (FileNotFoundError, ValueError):
            return None

    @contextmanager
    def _lock(self, name: str, operation: int) -> Iterator[bool]:
        with (self._folder / name).open("a+") as file:
            try:
                fcntl.flock(file, operation)
            except BlockingIOError:
                held = False
            else:
                held = True
            yield held


def _homes() -> list[Path]:
    """The second serves a user who has no home to write to."""
    return [default_data() / "runs", Path(tempfile.gettempdir(), f"islands-runs-{os.getuid()}")]


def _is_ours(home: Path) -> bool:
    """A job is code to run, so one that another user has left in a shared folder is not taken."""
    return os.path.exists(home) and (home == _homes()[0] or home.lstat().st_uid == os.getuid())
