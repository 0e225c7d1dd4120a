"""Data folders written by every released version still open, whole."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from islands.engine.plan import Plan
from service.settings import StartError
from service.store.database import Database
from service.store.migrations import MIGRATIONS
from tests.servers import Server, Worker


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


def unpack_folder(name, folder):
    with tarfile.open(Path(__file__).with_name("stored") / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "replies.json").read_text())


def standing(result):
    """Lower is better."""
    best, sign = result["best"], 1 if result["objectives"][0]["direction"] == "minimize" else -1
    points = result["front"] or [best]
    return best["violation"], min(sign * next(iter(point["objectives"].values())) for point in points)


def assert_goes_on(server, id, before, budget):
    result = server.result(id)
    name, evaluator = result["name"], result["spec"].get("evaluator", {})
    assert (result["error"], result["evaluations"]) == (None, budget * result["spec"]["runs"]), name
    if before["best"] and not (evaluator.get("noisy") or evaluator.get("type") == "match"):
        assert standing(result) <= standing(before), name
        calls = server.get(f"jobs/{id}/evaluations", limit=10_000)["evaluations"]
        paid = [json.dumps(call["variables"]) for call in calls if call["seconds"] >= 0.01]
        with closing(sqlite3.connect(server.data / "islands.sqlite")) as database:
            (controls,) = database.execute("SELECT count(*) FROM calls WHERE job = ? AND key < 0", (id,)).fetchone()
        assert len(paid) == len(set(paid)) + controls, name
        scored = [
            {"best": call, "front": [], "objectives": result["objectives"]} for call in calls if not call["failure"]
        ]
        assert all(standing(result) <= standing(call) for call in scored if call["best"]["seconds"] >= 0.01), name


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_stored_jobs_read_as_they_did_and_can_be_resumed(version, tmp_path):
    jobs = unpack_folder(f"version-{version}", tmp_path)
    with Server(tmp_path) as server:
        for id, replies in jobs.items():
            assert_holds({view: server.get(f"jobs/{id}/{view}") for view in replies}, replies)
            server.http.post(f"/v1/jobs/{id}/resume", json={"stop": {"evaluations": 70}}).raise_for_status()
        for id, replies in jobs.items():
            assert_goes_on(server, id, replies["result"], 70)


def test_jobs_of_format_1_that_were_cut_short_go_on_from_their_record(tmp_path):
    ended = unpack_folder("version-1-unfinished", tmp_path)
    with Server(tmp_path, 0) as server:
        jobs = {job["id"]: server.get(f"jobs/{job['id']}/result") for job in server.get("jobs", limit=100)["jobs"]}
        budgets = {id: job["spec"]["stop"].get("evaluations") for id, job in jobs.items()}
        assert {"queued", "running", "cancelled", "failed", "succeeded"} == {job["state"] for job in jobs.values()}
        for id, replies in ended.items():
            assert_holds({view: server.get(f"jobs/{id}/{view}") for view in replies}, replies)
            if jobs[id]["state"] == "failed":
                del jobs[id]
                continue
            budgets[id] = jobs[id]["evaluations"] + 50
            server.http.post(f"/v1/jobs/{id}/resume", json={"stop": {"evaluations": budgets[id]}}).raise_for_status()
        with Worker(server.url, 2):
            for id, before in jobs.items():
                assert_goes_on(server, id, before, budgets[id])
                assert any("upgrade" in note for note in server.result(id)["notes"]) == bool(before["evaluations"])


def test_vast_bounds_of_format_1_keep_the_meaning_of_their_genes(tmp_path):
    path = tmp_path / "islands.sqlite"
    unpack_folder("version-1", tmp_path)
    with closing(sqlite3.connect(path)) as database, database:
        id, text = database.execute("SELECT job, json FROM documents WHERE kind = 'spec'").fetchone()
        job = {"variables": {"x": {"type": "real", "low": -1e20, "high": 1e20}}, "initial": [{"x": 3}], "minimize": "x"}
        spec = {key: json.loads(text)[key] for key in ("islands", "stop")} | job
        database.execute("UPDATE documents SET json = ? WHERE job = ? AND kind = 'spec'", (json.dumps(spec), id))
    Database(path).close()
    with closing(sqlite3.connect(path)) as database:
        (text,) = database.execute("SELECT json FROM documents WHERE job = ? AND kind = 'spec'", (id,)).fetchone()
    assert Plan(json.loads(text), tmp_path).problem.variables(np.array([7.0])) == {"x": 7.0}


def test_a_newer_format_is_refused_untouched(tmp_path):
    path = tmp_path / "islands.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before = path.read_bytes()
    with pytest.raises(StartError, match="newer"):
        Database(path)
    assert path.read_bytes() == before
