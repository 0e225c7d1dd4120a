"""The SQLite file: its versioned schema, connections and transactions."""

import errno
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service.settings import StartError

# Entry n takes the data from version n to n + 1. The version also covers the packed state in the blobs.
MIGRATIONS = [
    """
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
    """,
]


class DiskFull(RuntimeError):
    def __init__(self) -> None:
        super().__init__("the controller's disk is full; nothing stored is damaged. Free some space in its data folder")


@contextmanager
def full_disk_named() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFull from error
        raise
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise DiskFull from error
        raise


class Database:
    """One writer at a time, and a reading connection for each thread, which in WAL mode never waits for the writer."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch(0o600)  # jobs are for holders of the token; SQLite gives its other files the same mode
        self._readers = threading.local()
        self._lock = threading.Lock()
        self._writer = self._connect()
        version = self._writer.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise StartError(
                f"{path} was written by a newer Islands (format {version}); upgrade, or use another --data"
            )
        self._writer.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;"
            "PRAGMA journal_size_limit = 67108864;"
        )
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            self._writer.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """All that is read inside comes from one moment."""
        if not hasattr(self._readers, "connection"):
            self._readers.connection = self._connect()
        with self._readers.connection as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def write(self, sync: bool = True) -> Iterator[sqlite3.Connection]:
        """A transaction. Without `sync` it survives a killed process, but a power cut only after the next with it."""
        with self._lock, full_disk_named():
            self._writer.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            with self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer

    def shrink(self) -> None:
        """Gives the pages of deleted rows back to the file system."""
        with self._lock, full_disk_named():
            self._writer.executescript("PRAGMA incremental_vacuum")

    def close(self) -> None:
        with self._lock:
            self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        return connection
