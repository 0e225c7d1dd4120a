"""Starting, joining, leaving and stopping."""

import ipaddress
import os
import signal
import subprocess

import psutil
import pytest

import islands
from tests.jobs import PLAIN_CALLS, SMALL_ISLANDS, SPHERE, answer, logged, logging_job, python_job
from tests.servers import ISLANDS, Server, Worker, eventually, free_port, is_running

JOB = SPHERE | SMALL_ISLANDS | {"stop": {"evaluations": 301}}


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_everything_stays_on_loopback_and_nothing_outlives_the_server(tmp_path, how):
    with Server(tmp_path) as server:
        assert answer(server.run(JOB)) == answer(islands.run(JOB))
        server.submit(
            python_job(f"import time\ndef f(x):\n    open({str(tmp_path / 'called')!r}, 'w')\n    time.sleep(600)")
        )
        eventually((tmp_path / "called").exists)
        family = [process for process in server.family() if is_running(process)]
        commands = " ".join(word for process in family for word in process.cmdline())
        pids = {process.pid for process in family}
        sockets = [each for each in psutil.net_connections() if each.pid in pids]
        assert sum(each.status == "LISTEN" for each in sockets) >= 4
        assert all(is_loopback(end.ip) for each in sockets for end in (each.laddr, each.raddr) if end)
        assert "dashboard.py" not in commands  # the process that would probe for a cloud, and report usage
        assert server.stop(how) == 0
    assert not any(map(is_running, family))


def test_a_token_is_made_and_kept_private_and_a_second_controller_is_refused(tmp_path):
    environment = {"ISLANDS_TOKEN": "", "XDG_DATA_HOME": str(tmp_path / "home")}
    with Server(tmp_path / "data", 0, environment=environment) as server:

        def command(*arguments):
            return subprocess.run([*ISLANDS, *arguments], capture_output=True, text=True, env=os.environ | environment)

        assert (tmp_path / "data" / "token").stat().st_mode & 0o777 == 0o600
        assert command("list", "--url", server.url).returncode == 0
        second = command("serve", "--port", "0", "--data", tmp_path / "data")
        assert second.returncode == 1 and "another controller" in second.stderr


def test_a_worker_joins_and_rejoins_and_jobs_outlive_a_killed_controller_and_a_lost_head(tmp_path):
    port, log = free_port(), tmp_path / "log"
    job = logging_job(log, 0.02) | SMALL_ISLANDS | {"stop": {"evaluations": 400}}
    with Server(tmp_path, 0, port=port) as first:
        id = first.submit(job)
        assert "no workers" in first.get(f"jobs/{id}", wait=0.3)["waiting"]
        with Worker(first.url, 2) as worker:
            eventually(lambda: len(logged(log)) > 40)
            family = first.family()
            first.stop(signal.SIGKILL)
            eventually(lambda: not any(map(is_running, family)))

            with Server(tmp_path, 0, port=port) as second:
                calls = len(logged(log))
                eventually(lambda: len(logged(log)) > calls + 20)
                next(process for process in second.family() if process.name() == "gcs_server").kill()
                assert second.popen.wait(60) == 1

            with Server(tmp_path, 0, port=port) as third:
                result = third.result(id)
            family = worker.family()
    assert not any(map(is_running, family))
    calls = [tuple(call[2]) for call in logged(log)]
    assert len(calls) - len(set(calls)) <= 4  # two workers' calls in flight, twice
    assert answer(result) == answer(islands.run(job | python_job(PLAIN_CALLS)))


def test_a_frozen_machine_loses_its_work_and_gpus_go_to_one_call_each(tmp_path):
    job = logging_job(tmp_path / "log", 0.05) | SMALL_ISLANDS | {"stop": {"evaluations": 200}}
    with Server(tmp_path) as server, Worker(server.url, 2, "--gpus", 1) as worker:
        server.wait_for_workers(3)
        source = "import os\ndef f(x): return {'value': 0, 'gpu': os.environ['CUDA_VISIBLE_DEVICES']}"
        on_gpu = server.run(python_job(source, resources={"gpus": 1}) | {"stop": {"evaluations": 3}})
        assert on_gpu["best"]["outputs"]["gpu"] == "0"

        id = server.submit(job)
        eventually(lambda: len(logged(tmp_path / "log")) > 10 and server.get("workers")["busy"] == 3)
        frozen = worker.family()
        try:
            for process in frozen:
                process.suspend()
            server.wait_for_workers(1)
        finally:
            for process in frozen:
                process.resume()
        assert answer(server.result(id)) == answer(islands.run(job | python_job(PLAIN_CALLS)))


def test_a_call_that_kills_its_worker_is_repeated_and_then_counted_as_a_crash(tmp_path):
    source = f"""
import os, psutil, time
def f(x):
    if x[0] == 4.5:
        with open({str(tmp_path / "tries")!r}, "a") as tries:
            tries.write("!")
        next(parent for parent in psutil.Process().parents() if parent.name().startswith("ray::")).kill()
        time.sleep(600)
    return float(x @ x)
"""
    job = python_job(source) | SMALL_ISLANDS | {"initial": [{"x": [4.5] * 4}], "stop": {"evaluations": 24}}
    with Server(tmp_path) as server:
        result = server.run(job)
    assert (result["state"], result["failures"]["crash"]) == ("succeeded", 1)
    assert (tmp_path / "tries").read_text() == "!!!!"


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_is_named_and_damages_nothing(tmp_path):
    small_disk = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=16m none "$0" && exec "$@"', str(tmp_path)]
    job = logging_job("/dev/null", 0.02) | SMALL_ISLANDS | {"stop": {"evaluations": 150}}
    with Server(tmp_path, prefix=small_disk) as server:
        done = server.run(JOB)
        id = server.submit(job)
        eventually(lambda: server.get(f"jobs/{id}")["calls"])
        filler = f"/proc/{server.popen.pid}/root{tmp_path}/filler"
        with pytest.raises(OSError, match="No space"), open(filler, "wb", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        for path, body in (
            ("/v1/jobs", {"json": JOB | {"files": {"a": "a"}}}),
            ("/v1/files", {"content": bytes(10**5)}),
        ):
            reply = server.http.post(path, **body)
            assert reply.status_code == 507 and "disk is full" in reply.text
        eventually(lambda: "disk is full" in (server.get(f"jobs/{id}")["waiting"] or ""))
        assert server.get(f"jobs/{done['id']}/result") == done
        os.remove(filler)
        assert answer(server.result(id)) == answer(server.run(job))
