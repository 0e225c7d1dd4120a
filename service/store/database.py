"""The SQLite file: its versioned schema, connections and transactions.

All SQL must run on SQLite 3.26 without its JSON functions, and with at most 999 parameters.
"""

import errno
import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from service.settings import StartError
from service.store.migrations import MIGRATIONS

# By the start of the type's name. SQLite's shared memory is not safe on them.
_NETWORK_FILE_SYSTEMS = (
    "nfs",
    "cifs",
    "smb",
    "lustre",
    "gpfs",
    "beegfs",
    "panfs",
    "ceph",
    "afs",
    "9p",
    "virtiofs",
    "fuse.",
)
_LOCAL_LOCK_OPTIONS = {"nolock", "local_lock=all", "nobrl", "localflock"}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PROBE_BYTES = 2**16


class Unwritable(RuntimeError):
    """Nothing can be stored just now. What is stored is whole, and a later try may work."""


class DiskFull(Unwritable):
    def __init__(self) -> None:
        super().__init__("the controller's disk is full; nothing stored is damaged. Free some space in its data folder")


class Unreadable(RuntimeError):
    """Some stored data is damaged, or its disk does not give it back. Other data may be whole."""


@contextmanager
def write_faults_named(folder: Path) -> Iterator[None]:
    """Turns what goes wrong with a write to this folder into `Unwritable`, with its cause."""
    try:
        with _read_faults_named(sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            yield
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise DiskFull from error
        raise Unwritable(f"the controller cannot write to its data folder: {error.strerror}") from error
    except sqlite3.OperationalError as error:
        code = _primary_code(error)
        if code == sqlite3.SQLITE_FULL or (code == sqlite3.SQLITE_IOERR and _has_no_room(folder)):
            raise DiskFull from error
        if code == sqlite3.SQLITE_BUSY:
            raise Unwritable("another program has locked islands.sqlite in the controller's data folder") from error
        if code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            raise Unwritable(f"the controller cannot write to its data folder: {error}") from error
        raise


@contextmanager
def _read_faults_named(*codes: int) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if _primary_code(error) in codes:
            raise Unreadable(f"part of islands.sqlite is damaged or cannot be read ({error})") from error
        raise


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF  # errors of Python's own module have none


def _has_no_room(folder: Path) -> bool:
    """SQLite reports a quota or a limit on file size as an I/O error with no errno, so try a like write."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.seek(max(path.stat().st_size for path in folder.glob("islands.sqlite*")))
            probe.write(os.urandom(_PROBE_BYTES))
            probe.flush()
            os.fsync(probe.fileno())
    except OSError as error:
        return error.errno in _NO_ROOM
    return False


def _file_access(path: Path) -> str:
    """SQLite's VFS. `unix-excl` keeps the WAL's index in this process's memory, and so locks all others out."""
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)]
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)  # a later one hides an earlier
    if mount is None or not mount.fstype.startswith(_NETWORK_FILE_SYSTEMS):
        return "unix"
    if options := _LOCAL_LOCK_OPTIONS.intersection(mount.opts.split(",")):
        raise StartError(
            f"{path.parent} is on {mount.fstype} mounted with {min(options)}, so another machine could damage it; "
            "keep jobs on a local disk, with `islands serve --data DIR` or by setting XDG_DATA_HOME"
        )
    return "unix-excl"


class Database:
    """One writer at a time, and a reading connection for each thread, which in WAL mode never waits for the writer."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._uri = f"{path.absolute().as_uri()}?vfs={_file_access(path)}"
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
        for number, migrate in enumerate(MIGRATIONS[version:], version + 1):
            with self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                migrate(self._writer)
                self._writer.execute(f"PRAGMA user_version = {number}")

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """All that is read inside comes from one moment."""
        if not hasattr(self._readers, "connection"):
            self._readers.connection = self._connect()
        faults = _read_faults_named(sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_IOERR)
        with faults, self._readers.connection as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def write(self, sync: bool = True) -> Iterator[sqlite3.Connection]:
        """A transaction. Without `sync` it survives a killed process, but a power cut only after the next with it."""
        with self._lock, write_faults_named(self._folder):
            self._writer.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            with self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer

    def shrink(self) -> None:
        """Gives the pages of deleted rows back to the file system."""
        with self._lock, write_faults_named(self._folder):
            self._writer.executescript("PRAGMA incremental_vacuum")

    def close(self) -> None:
        with self._lock, closing(self._writer), suppress(sqlite3.Error):
            # Other threads' readers stay open, so SQLite would leave the WAL as large as it is.
            self._writer.executescript("PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE);")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        return connection
