"""Data folders written by every released version still open, whole."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from service.settings import StartError
from service.store.database import MIGRATIONS, Database
from tests.servers import Server


def assert_holds(found, stored):
    """A later version may add keys to a reply, and another processor may derive a number's last digits differently."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(stored, rel=1e-12) if isinstance(stored, float) else stored)


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_stored_jobs_read_as_they_did_and_can_be_resumed(version, tmp_path):
    with tarfile.open(Path(__file__).with_name("stored") / f"version-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with Server(tmp_path) as server:
        for id, replies in json.loads((tmp_path / "replies.json").read_text()).items():
            assert_holds({view: server.get(f"jobs/{id}/{view}") for view in replies}, replies)
            server.http.post(f"/v1/jobs/{id}/resume", json={"stop": {"evaluations": 70}}).raise_for_status()
            result = server.result(id)
            assert (result["error"], result["evaluations"]) == (None, 70 * result["spec"]["runs"])


def test_a_newer_format_is_refused_untouched(tmp_path):
    path = tmp_path / "islands.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before = path.read_bytes()
    with pytest.raises(StartError, match="newer"):
        Database(path)
    assert path.read_bytes() == before
