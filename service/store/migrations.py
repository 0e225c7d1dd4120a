"""Brings a data folder's tables up to date. The format's version is SQLite's `user_version`."""

import json
import sqlite3
from collections.abc import Callable

_TABLES = """
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        name TEXT,
        state TEXT NOT NULL,
        created REAL NOT NULL,
        priority INTEGER NOT NULL,
        needs TEXT NOT NULL,
        idempotency_key TEXT UNIQUE,
        request_hash TEXT,
        summary TEXT NOT NULL
    );
    CREATE INDEX jobs_by_state ON jobs (state, number);
    CREATE TABLE documents (
        job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
        kind TEXT NOT NULL,
        json TEXT NOT NULL,
        PRIMARY KEY (job, kind)
    );
    CREATE TABLE checkpoints (
        job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
        part INTEGER NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (job, part)
    );
    CREATE TABLE calls (
        number INTEGER PRIMARY KEY,
        job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
        key INTEGER,
        count INTEGER NOT NULL,
        data BLOB NOT NULL
    );
    CREATE UNIQUE INDEX calls_by_key ON calls (job, key);
    CREATE INDEX calls_in_order ON calls (job, number, count);
"""
_TRIALS = """
    ALTER TABLE checkpoints ADD COLUMN format INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE calls ADD COLUMN state TEXT NOT NULL DEFAULT 'kept';
    ALTER TABLE calls ADD COLUMN failed_count INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE calls ADD COLUMN failed BLOB;
    DROP INDEX calls_by_key;
    DROP INDEX calls_in_order;
    CREATE INDEX calls_by_key ON calls (job, key, state, count);
    CREATE INDEX calls_in_order ON calls (job, number, count, key);
    UPDATE documents SET kind = 'status' WHERE kind = 'figures';
    UPDATE documents SET kind = 'result' WHERE kind = 'findings';
"""


def _to_format_1(connection: sqlite3.Connection) -> None:
    _execute(connection, _TABLES)


def _to_format_2(connection: sqlite3.Connection) -> None:
    """Checkpoints stay as they are until they are next written; format_1.py reads them."""
    _execute(connection, _TRIALS)
    for id, summary in connection.execute("SELECT id, summary FROM jobs").fetchall():
        rows = connection.execute("SELECT kind, json FROM documents WHERE job = ? AND kind != 'result'", (id,))
        documents = {kind: json.loads(text) for kind, text in rows}
        spec = documents["spec"]
        # Format 1 did not record whether the user chose the size, and one island was rarely their choice.
        spec["islands"]["fixed_size"] = spec["islands"]["count"] > 1 or "generations" in spec["stop"]
        for variable in spec["variables"].values() if spec["initial"] else ():
            if variable["type"] in ("real", "int"):
                variable["scale"] = 0  # its stored genes lie evenly between its bounds, however vast
        repeatable = "evaluator" not in spec or "seconds" not in spec["stop"]
        added: dict[str, object] = {
            "waiting": None,
            "seconds_left": None,
            "busy": 0,
            "repeatable": repeatable,
            "notes": [],
        }
        documents["status"] |= added
        rewritten = [(json.dumps(document), id, kind) for kind, document in documents.items()]
        connection.executemany("UPDATE documents SET json = ? WHERE job = ? AND kind = ?", rewritten)
        connection.execute("UPDATE jobs SET summary = ? WHERE id = ?", (json.dumps(json.loads(summary) | added), id))


def _execute(connection: sqlite3.Connection, script: str) -> None:
    for statement in script.split(";"):  # `executescript` would commit first
        connection.execute(statement)


# Entry n takes the data from version n to n + 1. The version also covers the record that is packed in the blobs.
MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [_to_format_1, _to_format_2]
