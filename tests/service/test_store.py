"""The store on old SQLite, on network file systems, and on disks that fail."""

import ast
import errno
import os
import re
import resource
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import service
from islands.spec.job import Upload
from service.settings import StartError
from service.store.database import Database, DiskFull, Unreadable, Unwritable
from service.store.folders import Folders

# From SQLite's release notes since 3.26, with the JSON functions, which were optional until 3.38.
NEWER_SQL = re.compile(
    r"\b(RETURNING|STRICT|GENERATED ALWAYS|DROP COLUMN|MATERIALIZED|NULLS (FIRST|LAST)|(RIGHT|FULL)( OUTER)? JOIN"
    r"|DISTINCT FROM|VACUUM INTO|FILTER \(WHERE|ON CONFLICT DO UPDATE|sqlite_schema)\b"
    r"|\b(jsonb?(_\w+)?|iif|unixepoch|octet_length|concat|string_agg|format|unhex|floor|ceil|pow|sqrt)\(|->>"
)


def test_no_statement_needs_a_newer_sqlite_than_3_26():
    trees = (ast.parse(path.read_text()) for path in Path(service.__file__).parent.rglob("*.py"))
    texts = (node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    statements = [text for text in texts if isinstance(text, str) and re.search(r"\b[A-Z]{4,}\b", text)]
    assert any("INSERT INTO jobs" in text for text in statements)
    assert [text for text in statements if NEWER_SQL.search(text)] == []


def add_rows(database, count=1):
    with database.write() as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS filler (data)")
        connection.executemany("INSERT INTO filler VALUES (?)", [(bytes(3000),)] * count)


def count_rows(database):
    with database.read() as connection:
        return len(connection.execute("SELECT data FROM filler").fetchall())


def mount(monkeypatch, folder, kind, options):
    mounts = [*psutil.disk_partitions(all=True), SimpleNamespace(mountpoint=str(folder), fstype=kind, opts=options)]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)


def test_on_nfs_no_memory_is_shared_through_a_file(tmp_path, monkeypatch):
    mount(monkeypatch, tmp_path, "nfs4", "rw,hard,local_lock=none")
    folder = tmp_path / "a ?#%20 b"
    folder.mkdir()
    with closing(Database(folder / "islands.sqlite")) as database:
        add_rows(database)
        with database.write() as connection:
            connection.execute("DELETE FROM filler")
            assert count_rows(database) == 1  # a reader still does not wait for the writer
        assert sorted(path.name for path in folder.iterdir()) == ["islands.sqlite", "islands.sqlite-wal"]


def test_nfs_without_locks_is_refused(tmp_path, monkeypatch):
    mount(monkeypatch, tmp_path, "nfs", "rw,nolock")
    with pytest.raises(StartError, match="nfs mounted with nolock"):
        Database(tmp_path / "islands.sqlite")


@pytest.mark.parametrize("links", [True, False])
def test_an_upload_is_kept_while_a_job_holds_it(tmp_path, monkeypatch, links):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    def sweep_a_year_later():
        for path in (tmp_path / "uploads").iterdir():
            os.utime(path, (0, 0))
        folders.sweep_uploads()

    if not links:
        monkeypatch.setattr(os, "link", refuse)
    folders = Folders(tmp_path)
    for job in ("first", "second"):
        with folders.draft() as draft:
            draft.write(b"mesh")
            upload = Upload(upload=folders.keep_upload(draft))
        folders.create(job, {"in/a": upload})
        folders.remove("first")
    sweep_a_year_later()
    folders.create("third", {"in/a": upload})
    for job in ("second", "third"):
        assert (folders.of(job) / "in/a").read_bytes() == b"mesh"
        folders.remove(job)
    sweep_a_year_later()
    assert list((tmp_path / "uploads").iterdir()) == []


def test_a_limit_on_size_is_a_full_disk(tmp_path):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with closing(Database(tmp_path / "islands.sqlite")) as database:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, before[1]))
        try:
            with pytest.raises(DiskFull):
                add_rows(database, 6000)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        add_rows(database)
        assert count_rows(database) == 1


def test_an_io_error_is_not_a_full_disk(tmp_path):
    with closing(Database(tmp_path / "islands.sqlite")) as database, open(tmp_path / "islands.sqlite-wal") as read_only:
        add_rows(database)
        files = [file for file in psutil.Process().open_files() if file.path == read_only.name]
        [writable] = (file.fd for file in files if file.fd != read_only.fileno())
        os.dup2(read_only.fileno(), writable)
        with pytest.raises(Unwritable, match="I/O error") as fault:
            add_rows(database)
        assert not isinstance(fault.value, DiskFull)


def test_a_damaged_page_is_named_and_the_rest_can_be_read(tmp_path):
    path = tmp_path / "islands.sqlite"
    with closing(Database(path)) as database:
        add_rows(database, 10)
    with closing(sqlite3.connect(path)) as connection, path.open("r+b") as file:
        file.seek(-connection.execute("PRAGMA page_size").fetchone()[0], os.SEEK_END)
        file.write(b"\xff" * 100)
    with closing(Database(path)) as database:
        with pytest.raises(Unreadable, match="damaged"):
            count_rows(database)
        with database.read() as connection:
            assert connection.execute("SELECT count(*) FROM jobs").fetchone()[0] == 0


def test_a_closed_store_is_all_in_its_one_file(tmp_path):
    with closing(Database(tmp_path / "islands.sqlite")) as database:
        add_rows(database)
        assert count_rows(database) == 1
    assert (tmp_path / "islands.sqlite-wal").stat().st_size == 0
