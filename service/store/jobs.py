"""Jobs, their documents and their checkpoints."""

import json
import sqlite3
from dataclasses import dataclass
from typing import Any, Literal

from service.store.database import Database
from service.store.migrations import MIGRATIONS

Json = dict[str, Any]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Document = Literal["spec", "status", "result"]

ENDED: tuple[State, ...] = ("succeeded", "failed", "cancelled")
_MOVES: dict[State, tuple[State, ...]] = {  # to a state, from these
    "queued": ENDED,
    "running": ("queued", "running"),
    "succeeded": ("running",),
    "failed": ("queued", "running"),
    "cancelled": ("queued", "running"),
}
_PART_BYTES = 64 * 2**20  # SQLite takes no blob above 1 GB


class WrongState(RuntimeError):
    """The job's state does not allow what was asked."""


@dataclass
class Entry:
    """What is known of a job without opening its documents."""

    number: int
    id: str
    name: str | None
    state: State
    created: float
    priority: int
    needs: dict[str, float]

    @staticmethod
    def of(row: sqlite3.Row) -> "Entry":
        plain = [row[name] for name in ("number", "id", "name", "state", "created", "priority")]
        return Entry(*plain, needs=json.loads(row["needs"]))  # type: ignore[misc]


def summary(status: Json) -> Json:
    """The part of a status that a list of jobs shows, which stays small whatever the job."""
    best = status["best"] and {key: status["best"][key] for key in ("objectives", "feasible", "violation")}
    return status | {"best": best, "causes": [], "error": status["error"] and status["error"][:200]}


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, entry: Entry, spec: Json, status: Json, key: str | None, request_hash: str) -> None:
        with self._database.write() as connection:
            connection.execute(
                "INSERT INTO jobs (id, name, state, created, priority, needs, idempotency_key, request_hash, summary)"
                " VALUES (?, ?, 'queued', ?, ?, ?, ?, ?, '')",
                (entry.id, entry.name, entry.created, entry.priority, json.dumps(entry.needs), key, request_hash),
            )
            entry.number = connection.execute("SELECT last_insert_rowid()").fetchone()[0]
            self.put(connection, entry.id, spec=spec, status=status)

    def move(self, connection: sqlite3.Connection, id: str, state: State) -> None:
        """The one place where a job's state changes."""
        sources = _MOVES[state]
        query = f"UPDATE jobs SET state = ? WHERE id = ? AND state IN ({', '.join('?' * len(sources))})"
        if not connection.execute(query, (state, id, *sources)).rowcount:
            raise WrongState(f"only a job that is {' or '.join(sources)} can become {state}")

    def put(self, connection: sqlite3.Connection, id: str, **documents: Json | None) -> None:
        for kind, document in documents.items():
            connection.execute("DELETE FROM documents WHERE job = ? AND kind = ?", (id, kind))
            if document is not None:
                connection.execute("INSERT INTO documents VALUES (?, ?, ?)", (id, kind, json.dumps(document)))
        if status := documents.get("status"):
            connection.execute("UPDATE jobs SET summary = ? WHERE id = ?", (json.dumps(summary(status)), id))

    def put_checkpoint(self, connection: sqlite3.Connection, id: str, packed: bytes) -> None:
        connection.execute("DELETE FROM checkpoints WHERE job = ?", (id,))
        for part, start in enumerate(range(0, len(packed), _PART_BYTES)):
            data = memoryview(packed)[start : start + _PART_BYTES]
            connection.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?)", (id, part, data, len(MIGRATIONS)))

    def end(self, id: str, state: State, error: str | None) -> None:
        """Ends a job that is not loaded, with the status that it last stored."""
        with self._database.write() as connection:
            self.move(connection, id, state)
            row = connection.execute("SELECT json FROM documents WHERE job = ? AND kind = 'status'", (id,)).fetchone()
            self.put(connection, id, status=json.loads(row[0]) | {"error": error, "busy": 0})

    def change(self, entry: Entry, spec: Json, status: Json | None) -> None:
        with self._database.write() as connection:
            query = "UPDATE jobs SET name = ?, priority = ? WHERE id = ?"
            connection.execute(query, (entry.name, entry.priority, entry.id))
            self.put(connection, entry.id, spec=spec, **{"status": status} if status else {})

    def delete(self, id: str) -> None:
        with self._database.write() as connection:
            if not connection.execute("DELETE FROM jobs WHERE id = ? AND state IN (?, ?, ?)", (id, *ENDED)).rowcount:
                raise WrongState("only an ended job can be deleted; cancel it first")

    def find(self, id: str, *kinds: Document) -> tuple[Entry, dict[str, str]] | None:
        """The job and, from the same moment, the JSON text of those of these documents that it has."""
        with self._database.read() as connection:
            row = connection.execute("SELECT * FROM jobs WHERE id = ?", (id,)).fetchone()
            query = f"SELECT kind, json FROM documents WHERE job = ? AND kind IN ({', '.join('?' * len(kinds))})"
            return row and (Entry.of(row), dict(map(tuple, connection.execute(query, (id, *kinds)))))

    def with_key(self, key: str) -> tuple[str, str] | None:
        """The id and request hash of the job submitted under this idempotency key."""
        with self._database.read() as connection:
            return connection.execute("SELECT id, request_hash FROM jobs WHERE idempotency_key = ?", (key,)).fetchone()

    def checkpoint(self, id: str) -> tuple[int, bytes] | None:
        """With its format."""
        with self._database.read() as connection:
            query = "SELECT format, data FROM checkpoints WHERE job = ? ORDER BY part"
            parts = connection.execute(query, (id,)).fetchall()
        return (parts[0][0], b"".join(part[1] for part in parts)) if parts else None

    def unfinished(self) -> list[Entry]:
        with self._database.read() as connection:
            return list(map(Entry.of, connection.execute("SELECT * FROM jobs WHERE state IN ('queued', 'running')")))

    def page(self, state: State | None, limit: int, offset: int) -> list[tuple[Entry, Json]]:
        """Newest first, each with its summary."""
        with self._database.read() as connection:
            query = "SELECT * FROM jobs WHERE state = coalesce(?, state) ORDER BY number DESC LIMIT ? OFFSET ?"
            rows = connection.execute(query, (state, limit, offset))
            return [(Entry.of(row), json.loads(row["summary"])) for row in rows]

    def counts(self) -> dict[str, int]:
        with self._database.read() as connection:
            counted = connection.execute("SELECT state, count(*) FROM jobs GROUP BY state")
            return dict.fromkeys(_MOVES, 0) | dict(map(tuple, counted))
