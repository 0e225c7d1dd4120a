"""History, events, population and calls."""

import csv
import io
import json
import tracemalloc
from pathlib import Path

import islands
from islands.core import limits
from islands.io.spreadsheet import write_csv
from tests.jobs import SPHERE, python_job

TEN_GENERATIONS = SPHERE | {
    "algorithm": "ga",
    "islands": {"count": 3, "size": 5, "interval": 1},
    "stop": {"generations": 10},
}


def events(service, id, **headers):
    text = service.http.get(f"/v1/jobs/{id}/events", headers=headers).text
    return [dict(line.split(": ", 1) for line in block.splitlines()) for block in text.strip().split("\n\n")]


def test_events_give_each_generation_once_across_a_reconnection(service):
    id = service.submit(TEN_GENERATIONS)
    first = [event for event in events(service, id) if event["event"] == "generation"][:4]
    *rest, end = events(service, id, **{"Last-Event-ID": first[-1]["id"]})
    rows = [json.loads(event["data"]) for event in first + rest]
    assert rows == service.get(f"jobs/{id}/history")["history"]
    assert [row["generation"] for row in rows] == list(range(11))
    assert all(len(row["islands"]) == 3 and len(row["variables"]["x"]) == 4 for row in rows)
    assert (end["event"], json.loads(end["data"])["state"]) == ("end", "succeeded")


def test_runs_have_a_band_and_events_run_by_run(service):
    id = service.submit(TEN_GENERATIONS | {"runs": 4})
    assert [event["id"] for event in events(service, id) if "id" in event] == [
        f"{r}:{g}" for r in range(4) for g in range(11)
    ]
    band = service.get(f"jobs/{id}/history")["band"]
    assert band[-1]["evaluations"] == 165 and all(each["low"] <= each["median"] <= each["high"] for each in band)


def test_every_individual_and_migrant_carries_its_own_fitness(service):
    id = service.run(TEN_GENERATIONS | {"minimize": "x[0] - x[1]"})["id"]
    pages = [service.get(f"jobs/{id}/population", limit=4, offset=offset) for offset in range(0, 16, 4)]
    rows = [row for page in pages for row in page["population"]]
    assert [row["island"] for row in rows] == [0] * 5 + [1] * 5 + [2] * 5 and pages[0]["total"] == 15
    assert all(row["objectives"]["fitness"] == row["variables"]["x"][0] - row["variables"]["x"][1] for row in rows)


def test_every_paid_call_can_be_read_back_and_text_stays_text_in_csv(service):
    source = """
import time
def f(x):
    time.sleep(0.012)
    if x[0] > 2:
        raise ValueError("out of range")
    return {"value": -abs(x[1]), "note": "=1+1"}
"""
    result = service.run(python_job(source, retries=0) | {"algorithm": "ga", "stop": {"evaluations": 40}})
    path = f"jobs/{result['id']}/evaluations"
    rows = service.get(path, limit=25)["evaluations"] + service.get(path, offset=25)["evaluations"]
    assert len({json.dumps(row["variables"]) for row in rows}) == len(rows) == result["calls"]
    assert {row["failure"] for row in rows} == {None, "error"}
    for row in rows:
        x = row["variables"]["x"]
        assert "out of range" in row["cause"] if x[0] > 2 else row["objectives"] == {"fitness": -abs(x[1])}
    table = list(csv.DictReader(io.StringIO(service.http.get(f"/v1/{path}?format=csv").text)))
    assert {row["outputs.note"] for row in table} == {"'=1+1", ""}
    assert [float(row["variables.x[1]"]) for row in table] == [row["variables"]["x"][1] for row in rows]


def test_only_the_latest_cheap_calls_are_kept(service, caplog):
    job = python_job("def f(x): return (x**2).sum(axis=1)", batch=True)
    layout = {"algorithm": "random", "islands": {"count": 1, "size": 3000}, "stop": {"evaluations": 250_001}}
    result = service.run(job | layout)
    path = f"jobs/{result['id']}/evaluations"
    total = service.get(path, limit=1)["total"]
    assert result["calls"] == 250_001 and limits.CHEAP_CALLS_KEPT <= total <= limits.CHEAP_CALLS_KEPT + 3000
    last = service.get(path, offset=total - 2)["evaluations"]
    assert [(row["generation"], row["index"]) for row in last] == [(83, 999), (83, 1000)]
    partial = f"this table holds {total:,} of the job's 250,001 calls"
    assert service.get(path, limit=1)["partial"] == partial
    reply = service.http.get(f"/v1/{path}", params={"format": "csv", "limit": 2})
    assert reply.headers["X-Partial"] == partial
    assert [row["partial"] for row in csv.DictReader(io.StringIO(reply.text))] == [partial, ""]
    with islands.Client(service.url, service.token) as client:
        assert client.job(result["id"]).csv("evaluations").count("\n") == total + 1
    assert partial in caplog.text


def test_a_late_column_reaches_every_row():
    file = io.BytesIO()
    write_csv([{"a": None}, {"a": "two\r\nlines", "b": {"c": [1, "@x"]}}, {"d": 2.5, "a": 1}], file)
    assert list(csv.reader(io.StringIO(file.getvalue().decode(), newline=""))) == [
        ["a", "b.c[0]", "b.c[1]", "d"],
        ["", "", "", ""],
        ["two\r\nlines", "1", "'@x", ""],
        ["1", "", "", "2.5"],
    ]


def peak_growth_mb(pid, action):
    def megabytes(key):
        return int(Path(f"/proc/{pid}/status").read_text().split(key)[1].split()[0]) / 1024

    Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS:")
    action()
    return megabytes("VmHWM:") - before


def test_large_outputs_are_streamed(service, tmp_path):
    source = """
import numpy, time
def f(x):
    time.sleep(0.011)
    return {"value": x[0], "field": numpy.full((10, 600), x[1])}
"""
    result = service.run(python_job(source) | {"algorithm": "ga", "stop": {"evaluations": 100}})
    path, pid = f"jobs/{result['id']}/evaluations", service.popen.pid
    assert service.get(path, limit=1)["partial"] is None
    with islands.Client(service.url, service.token) as client:
        job = client.job(result["id"])
        tracemalloc.start()
        assert peak_growth_mb(pid, lambda: job.save_csv("evaluations", tmp_path / "calls.csv")) < 25
        client_peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_growth_mb(pid, lambda: service.http.get(f"/v1/{path}").raise_for_status()) < 25
        assert client_peak < (tmp_path / "calls.csv").stat().st_size / 3
        with open(tmp_path / "calls.csv") as file:
            pairs = zip(csv.DictReader(file), job.rows("evaluations"), strict=True)
            same = [float(line["outputs.field[9][599]"]) == row["variables.x[1]"] for line, row in pairs]
    assert same == [True] * result["calls"]


def test_a_front_can_be_had_as_csv(service):
    result = service.run(SPHERE | {"minimize": {"a": "x[0]", "b": "sum(x**2)"}, "stop": {"evaluations": 200}})
    table = csv.DictReader(io.StringIO(service.http.get(f"/v1/jobs/{result['id']}/front.csv").text))
    assert [float(row["objectives.a"]) for row in table] == [point["objectives"]["a"] for point in result["front"]]
