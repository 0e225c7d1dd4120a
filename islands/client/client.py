"""The Python client of a running service."""

import io
import json
import os
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, Self
from urllib.parse import quote

import httpx

from islands import plots
from islands.client.connection import Connection, log
from islands.client.discovery import DEFAULT_URL
from islands.client.progress import Show, show_progress
from islands.errors import JobError
from islands.io.display import printable
from islands.io.jobfile import JobSource, load_job, plain
from islands.io.rows import by_island, cells, next_page_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Data = dict[str, Any]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
TableName = Literal["history", "population", "evaluations", "front"]

ENDED = ("succeeded", "failed", "cancelled")
_FIRST_PAGE_ROWS = 16


class Client:
    """Talks to the controller at `url`, by default ISLANDS_URL or else the usual local address.

    The token defaults to ISLANDS_TOKEN or else, for a controller on this machine, the one that it made. A controller
    that goes away is waited for during `patience` seconds, and one that has not yet answered for `first_patience`.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = 300, first_patience: float = 30
    ) -> None:
        url = url or os.environ.get("ISLANDS_URL") or DEFAULT_URL
        self._connection = Connection(url, token, patience, first_patience)
        self.url = self._connection.url

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def submit(self, job: JobSource, *, key: str | None = None, **changes: Any) -> "JobHandle":
        """Sends a dict or a job file, with its files. `changes` replace its keys, as in `seed=3`.

        Submissions with the same `key` make one job. Raises JobError for a job that cannot run.
        """
        data, files = load_job(job, changes)
        evaluator = data.get("evaluator")
        if callable(evaluator.get("function") if isinstance(evaluator, dict) else evaluator):
            raise JobError(
                "evaluator",
                "a function cannot be sent to a service; run the job in this process with islands.run, or put the "
                'function in a file listed under `files` and give {"type": "python", "function": "module:name"}',
            )
        if files:
            data["files"] = {name: self._upload(path) for name, path in files.items()}
        headers = {"Idempotency-Key": key or uuid.uuid4().hex, "Content-Type": "application/json"}
        reply = self._connection.request("POST", "/v1/jobs", content=json.dumps(data), headers=headers)
        return self.job(reply.json()["id"])

    def job(self, id: str) -> "JobHandle":
        """A job submitted earlier."""
        return JobHandle(self._connection, id)

    def jobs(self, state: State | None = None, limit: int = 50, offset: int = 0) -> list[Data]:
        """Short statuses, newest first."""
        return self._connection.get("/v1/jobs", state=state, limit=limit, offset=offset)["jobs"]

    def workers(self) -> Data:
        return self._connection.get("/v1/workers")

    def dashboard_link(self) -> str:
        """A link that signs one browser in, once."""
        return f"{self.url}/#code={self._connection.request('POST', '/v1/sign-in').json()['code']}"

    def _upload(self, path: Path) -> Data:
        upload = self._connection.request("POST", "/v1/files", file=path).json()["id"]
        return {"upload": upload, "executable": bool(path.stat().st_mode & 0o100)}


class JobHandle:
    """A job on a service. It holds no state, so every method asks afresh."""

    def __init__(self, connection: Connection, id: str) -> None:
        if not id.strip("."):
            raise JobError("id", f"{id!r} is not the id of a job")
        self.id = id
        self._connection = connection
        self._path = f"/v1/jobs/{quote(id, safe='')}"

    def __repr__(self) -> str:
        return f"<job {self.id} at {self._connection.url}>"

    def status(self, wait: float | None = None) -> Data:
        """With `wait`, the reply comes when the job ends or after that many seconds."""
        return self._connection.get(self._path, wait=wait)

    def result(self) -> Data:
        """The result; the best so far while the job runs."""
        return self._connection.get(f"{self._path}/result")

    def wait(self, timeout: float | None = None, *, progress: bool | Show = False) -> Data:
        """The result, once the job has ended. `progress` draws a bar, or is a function to call with each status.

        After `timeout` seconds it raises TimeoutError, and the job runs on.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        with show_progress() if progress is True else nullcontext(progress) as show:
            while True:
                status = self.status(wait=max(min(0.25 if show else 30, deadline - time.monotonic()), 0))
                if show:
                    show(status)
                if status["state"] in ENDED:
                    return self.result()
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"job {self.id} is still {status['state']} after {timeout} s")

    def stream(self) -> Iterator[Data]:
        """The rows of the history, from the first, each once and as it is made. It ends when the job does."""
        resume: dict[str, str] = {}
        while True:
            try:
                with self._connection.lines(f"{self._path}/events", resume) as lines:
                    for event in _events(lines):
                        if "id" in event:
                            resume = {"Last-Event-ID": event["id"]}
                        if event.get("event") == "generation":
                            yield json.loads(event["data"])
                        elif event.get("event") == "end":
                            return
                raise httpx.ReadError("the events broke off")
            except httpx.TransportError as error:
                self._connection.pause(error)

    def change(
        self, *, name: str | None = None, priority: int | None = None, parallelism: int | str | None = None
    ) -> Data:
        """Changes those that are given, and returns the status. `parallelism` is a number or "auto"."""
        changes = plain({"name": name, "priority": priority, "parallelism": parallelism})
        return self._connection.request("PATCH", self._path, content=json.dumps(changes)).json()

    def cancel(self) -> Data:
        """Stops the job, keeping its result and state, and returns its status."""
        return self._connection.request("POST", f"{self._path}/cancel").json()

    def resume(self, stop: Mapping[str, Any] | None = None) -> Self:
        """Continues an ended job. `stop` is in totals, and replaces the old one."""
        body = {} if stop is None else plain({"stop": stop})
        self._connection.request("POST", f"{self._path}/resume", json=body, done_if=409)
        return self

    def delete(self) -> None:
        """Removes an ended job and its data."""
        self._connection.request("DELETE", self._path, done_if=404)

    def history(self) -> list[Data]:
        """Progress, with a row for each island in each stored generation. `pandas.DataFrame` takes it as it is."""
        return [dict(cells(row)) for row in by_island(self._connection.get(f"{self._path}/history")["history"])]

    def population(self) -> list[Data]:
        """A row for each individual, with a column for each variable and objective."""
        return list(self.rows("population"))

    def evaluations(self) -> list[Data]:
        """A row for each stored call of the evaluator, with its outputs or its failure."""
        return list(self.rows("evaluations"))

    def rows(self, table: Literal["population", "evaluations"]) -> Iterator[Data]:
        """The same rows one by one, for a table that is too large for memory."""
        offset, limit = 0, _FIRST_PAGE_ROWS
        while True:
            reply = self._connection.request("GET", f"{self._path}/{table}", params={"limit": limit, "offset": offset})
            page = reply.json()
            yield from (dict(cells(row)) for row in page[table])
            offset += len(page[table])
            if not page[table] or offset >= page["total"]:
                break
            limit = next_page_rows(len(page[table]), len(reply.content))
        _warn_if_partial(page.get("partial"))

    def fronts(self) -> list[list[dict[str, float]]]:
        """For each run, the objectives of each point on its front."""
        return self._connection.get(f"{self._path}/fronts")["fronts"]

    def csv(self, table: TableName) -> str:
        """The whole of a table, as text for a spreadsheet."""
        text = io.BytesIO()
        self.save_csv(table, text)
        return text.getvalue().decode()

    def save_csv(self, table: TableName, file: str | Path | IO[bytes]) -> None:
        """Writes the same to a path, or to a binary file that can seek, without holding it in memory."""
        with open(file, "wb") if isinstance(file, str | Path) else nullcontext(file) as opened:
            _warn_if_partial(self._connection.download(f"{self._path}/{table}.csv", opened).get("X-Partial"))

    def plot(self, path: str | Path | None = None, kind: plots.Kind | None = None) -> "Figure":
        """Draws the picture that suits the job, or `kind`, and saves it if `path` is given."""
        plots.check_plot(path)
        history = self._connection.get(f"{self._path}/history")
        picture = self._connection.get(f"{self._path}/picture")
        return plots.plot({**self.result(), **history, "picture": picture}, path, kind)


def _warn_if_partial(partial: str | None) -> None:
    if partial:
        log.warning("Partial: %s. Of very quick calls, only the latest are stored.", printable(partial))


def _events(lines: Iterator[str]) -> Iterator[dict[str, str]]:
    event: dict[str, str] = {}
    for line in lines:
        if line:
            key, _, value = line.partition(":")
            event[key] = value.removeprefix(" ")
        else:
            yield event
            event = {}
