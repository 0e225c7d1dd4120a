"""One service on an awkward machine: few files, one core, IPv6, and a controller that stalls."""

import os
import resource
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import islands
from tests.jobs import gated_job, python_job, started
from tests.servers import ISLANDS, TOKEN, Server, Worker, eventually
from workers.node import NodeOptions, RayNode
from workers.offers import offers

# Runs the command line. The list of nodes fails once, and the file `stall` holds up the loop for over 50 ticks.
AWKWARD = """
import os, resource, runpy, sys, time
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from workers.cluster import Cluster
connect = Cluster.connect

def connect_awkwardly(cluster):
    connect(cluster)
    import ray
    from service.scheduler.scheduler import Scheduler
    from workers import pool
    nodes, step, tick = ray.nodes, Scheduler.step, pool._TICK_SECONDS

    def fail_once():
        ray.nodes = nodes
        raise ConnectionError("a hiccup")

    def stalling_step(scheduler):
        if os.path.exists("stall"):
            pool._TICK_SECONDS = 0.02
            time.sleep(2)
            pool._TICK_SECONDS = tick
            os.remove("stall")
        step(scheduler)

    ray.nodes, Scheduler.step = fail_once, stalling_step

Cluster.connect = connect_awkwardly
sys.argv = sys.argv[4:]
runpy.run_module("service.cli", run_name="__main__")
"""


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    data = tmp_path_factory.mktemp("awkward")
    with tempfile.TemporaryDirectory() as short, (data / "log").open("w") as log:
        environment = {"RAY_TMPDIR": f"{short}/new", "TMPDIR": short, "CUDA_VISIBLE_DEVICES": "5,7"}
        environment["RAY_memory_usage_threshold"] = "0.001"  # at which its monitor, were it on, would kill every worker
        prefix = [sys.executable, "-P", "-c", AWKWARD]
        with Server(data, None, "--host", "[::1]", environment=environment, prefix=prefix, stderr=log) as server:
            eventually(lambda: server.get("workers")["total"])
            server.temporary = Path(short)
            yield server


def test_it_takes_the_cores_that_it_may_use_and_raises_its_limit_on_files(awkward):
    assert awkward.url.startswith("http://[::1]:") and awkward.get("workers")["total"] == 1
    controller, *family = awkward.family()
    ray = [process for process in family if process.name() in ("gcs_server", "raylet")]
    wanted = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65_536)
    assert len(ray) == 2 and all(each.rlimit(psutil.RLIMIT_NOFILE)[0] >= wanted for each in (controller, *ray))


def test_a_stall_costs_no_worker_and_a_running_job_is_private(awkward, tmp_path):
    id = awkward.submit(gated_job(tmp_path) | {"stop": {"evaluations": 1}})
    eventually(lambda: started(tmp_path))
    (awkward.data / "stall").touch()
    eventually(lambda: not (awkward.data / "stall").exists())

    folders = [*awkward.temporary.glob("islands-*"), *awkward.temporary.glob("new/*")]
    assert list(awkward.temporary.rglob("model.py")) and list(awkward.temporary.rglob("raylet.out"))
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in folders} == {0o700}

    (tmp_path / "open").touch()
    assert awkward.result(id)["state"] == "succeeded" and started(tmp_path) == 1
    assert "a hiccup" in (awkward.data / "log").read_text() and "lost" not in (awkward.data / "log").read_text()


def test_a_call_sees_only_its_own_gpus_and_rounds_as_it_does_in_a_script(awkward, monkeypatch):
    source = """
import os, numpy as np
def f(x):
    numbers = np.random.default_rng(1).normal(size=200_000)
    return {"value": np.dot(numbers, numbers * x[0]), "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}
"""
    job = python_job(source) | {"algorithm": "ga", "stop": {"evaluations": 5}}
    best = awkward.run(job)["best"]
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    assert best["outputs"] == {"value": islands.run(job)["best"]["outputs"]["value"], "gpus": ""}


def test_a_second_node_on_the_host_shares_its_memory(awkward):
    (alone,) = awkward.get("workers")["nodes"]
    with Worker(awkward.url, 1):
        awkward.wait_for_workers(2)
        assert awkward.get("workers")["nodes"][0]["memory_gb"] == pytest.approx(alone["memory_gb"] / 2, abs=0.1)
    eventually(lambda: awkward.get("workers")["nodes"] == [alone | {"busy": 0}])


def test_a_machine_with_other_source_is_refused_however_it_joins(awkward, tmp_path, monkeypatch):
    for package in ("islands", "workers", "service"):
        ignore = shutil.ignore_patterns("*.nb?", "static")
        shutil.copytree(Path(islands.__file__).parents[1] / package, tmp_path / package, ignore=ignore)
    with (tmp_path / "islands/core/limits.py").open("a") as file:
        file.write("GENES += 1\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    environment = os.environ | {"ISLANDS_TOKEN": TOKEN}
    refusal = subprocess.run([*ISLANDS, "worker", awkward.url], env=environment, capture_output=True, timeout=120)
    assert refusal.returncode and b"islands source" in refusal.stderr

    invitation = awkward.get("cluster")
    assert {"numpy", "numba", "scipy", "moocore"} < invitation["versions"].keys()
    with closing(RayNode(NodeOptions("127.0.0.1", 1, head=invitation["address"]), invitation["token"])):
        eventually(lambda: "gets no work: the controller has islands source" in (awkward.data / "log").read_text())
        assert awkward.get("workers")["total"] == 1


def test_nothing_on_a_host_is_offered_twice():
    def node(id, host, workers, gpus):
        labels = {"islands-memory": host, "islands-gpus": host}
        has = {"CPU": workers, "GPU": gpus, "memory": 8 * 2**30}
        return {"NodeID": id, "NodeManagerHostname": id, "Labels": labels, "Resources": has}

    found = offers([node("idle", "a", 0, 4), node("1", "a", 3, 1), node("2", "a", 1, 2), node("3", "b", 1, 2)])
    shares = {id: (list(offer.gpus), offer.resources["memory_gb"]) for id, offer in found.items()}
    assert shares == {"1": ([0], 6), "2": ([1], 2), "3": ([0, 1], 8)}
