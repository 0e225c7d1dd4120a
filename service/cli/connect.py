"""Finds a job, on the controller or among the kept runs of `islands run`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from islands.client.client import Client, JobHandle, State
from islands.core import limits
from islands.errors import ServiceError
from service import settings
from service.cli.runs import KeptRun
from service.cli.terminal import fail, note

Url = Annotated[str | None, Option("--url", envvar="ISLANDS_URL", metavar="URL", help="The address of the controller.")]
Id = Annotated[str, Argument(metavar="ID", help="The job.")]
IdOrNewest = Annotated[str | None, Argument(metavar="[ID]", help="The job.", show_default="the newest")]


def connect(url: str | None, data: Path | None, first_patience: float = 0) -> Client:
    return Client(url, settings.find_token(data) if data else None, first_patience=first_patience)


@contextmanager
def open_job(id: str | None, url: str | None, data: Path | None) -> Iterator[JobHandle]:
    """With no id, the newest."""
    if id is None:
        newest = find_jobs(url, data, None, 1, 0) or fail("there are no jobs yet; start one with `islands run JOB`")
        id = newest[0]["id"]
    kept = KeptRun.find(id)
    with kept.open(workers=0) if kept else connect(url, data) as client:
        yield client.job(id)


def find_jobs(url: str | None, data: Path | None, state: State | None, limit: int, offset: int) -> list[dict[str, Any]]:
    """Short statuses, newest first. Kept runs are among them, unless `--url` names another controller."""
    runs = [] if url_option(url) else list(_kept_statuses())
    jobs = [run for run in runs if state in (None, run["state"])]
    skipped = max(offset - len(jobs), 0)  # this many of the controller's come before the page, wherever the runs fall
    try:
        with connect(url, data) as client:
            jobs += client.jobs(state, min(offset - skipped + limit, limits.PAGE_ROWS), skipped)
    except ServiceError:
        if url or not runs:
            raise
        note(f"No controller of yours answers at {settings.DEFAULT_URL}, so only runs of `islands run` count.")
    return sorted(jobs, key=lambda job: -job["created"])[offset - skipped :][:limit]


def _kept_statuses() -> Iterator[dict[str, Any]]:
    for id, run in KeptRun.all().items():
        try:
            yield run.status()
        except (settings.StartError, ServiceError, OSError) as error:
            note(f"Cannot read the run {id}: {error}")


def url_option(url: str | None) -> str:
    """What a command in advice needs in order to reach the same controller."""
    return "" if url is None or url == (os.environ.get("ISLANDS_URL") or settings.DEFAULT_URL) else f" --url {url}"
