"""Finds the service that a command should talk to, or starts one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from islands.client.client import Client, JobHandle
from service import settings
from service.cli.terminal import fail

Url = Annotated[str | None, Option("--url", envvar="ISLANDS_URL", metavar="URL", help="The address of the controller.")]
Id = Annotated[str, Argument(metavar="ID", help="The job.")]
IdOrNewest = Annotated[str | None, Argument(metavar="[ID]", help="The job.", show_default="the newest")]


def connect(url: str | None, data: Path | None, first_patience: float = 0) -> Client:
    return Client(url, settings.find_token(data) if data else None, first_patience=first_patience)


class OwnRun:
    """The data folder of an `islands run` that brought its own service. It is kept until the job ends by itself."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def create(cls) -> "OwnRun":
        _runs().mkdir(parents=True, exist_ok=True, mode=0o700)
        return cls(Path(tempfile.mkdtemp(dir=_runs())))

    @classmethod
    def kept(cls) -> dict[str, "OwnRun"]:
        return {mark.stem: cls(mark.parent) for mark in sorted(_runs().glob("*/*.job"))}

    @classmethod
    def find(cls, id: str | None) -> "OwnRun | None":
        return cls.kept().get(id or "")

    def keep(self, id: str) -> None:
        (self.folder / f"{id}.job").touch()

    def release(self) -> None:
        for mark in self.folder.glob("*.job"):
            mark.unlink()

    @contextmanager
    def serve(self, workers: int | None) -> Iterator[Client]:
        from service.serve import embedded

        try:
            with embedded(workers, data=self.folder) as server, Client(server.url, server.token, patience=5) as client:
                yield client
        finally:
            if not any(self.folder.glob("*.job")):
                shutil.rmtree(self.folder, ignore_errors=True)


def _runs() -> Path:
    return settings.default_data() / "runs"


@contextmanager
def open_job(id: str | None, url: str | None, data: Path | None) -> Iterator[JobHandle]:
    """The job, on the controller or in the folder of an interrupted `islands run`."""
    own = OwnRun.find(id)
    with own.serve(workers=0) if own else connect(url, data) as client:
        if id is None:
            newest = client.jobs(limit=1) or fail("there are no jobs yet; submit one with `islands submit JOB`")
            id = newest[0]["id"]
        yield client.job(id)


def url_option(url: str | None) -> str:
    """What a command in advice needs in order to reach the same controller."""
    return "" if url is None or url == (os.environ.get("ISLANDS_URL") or settings.DEFAULT_URL) else f" --url {url}"
