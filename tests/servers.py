"""Real controllers and workers for tests, started through the command line."""

import os
import re
import signal
import socket
import subprocess
import sys
import time

import httpx
import psutil

ISLANDS = [sys.executable, "-P", "-m", "service.cli"]
TOKEN = "a-token-for-tests"
ENDED = ("succeeded", "failed", "cancelled")


def eventually(condition, seconds=120):
    """Waits for a condition to give something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Process:
    def __init__(self, arguments, environment=None, prefix=(), cwd=None, stderr=None):
        self.popen = subprocess.Popen(
            [*prefix, *ISLANDS, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            cwd=cwd,
            env=os.environ | {"ISLANDS_TOKEN": TOKEN} | (environment or {}),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def family(self):
        process = psutil.Process(self.popen.pid)
        return [process, *process.children(recursive=True)]

    def stop(self, how=signal.SIGTERM):
        self.popen.send_signal(how)
        try:
            self.popen.communicate(timeout=60)
        finally:
            self.popen.kill()
        return self.popen.returncode


class Worker(Process):
    def __init__(self, url, workers=1, *options, **more):
        super().__init__(["worker", url, "--workers", workers, "--grace", 0, *options], **more)


class Server(Process):
    token = TOKEN

    def __init__(self, data, workers=1, *options, port=0, environment=None, prefix=(), stderr=None):
        environment = {"XDG_DATA_HOME": str(data)} | (environment or {})
        arguments = ["serve", "--data", data, "--port", port, "--grace", 0, *options]
        arguments += [] if workers is None else ["--workers", workers]
        data.mkdir(exist_ok=True)
        super().__init__(arguments, environment, prefix, cwd=data, stderr=stderr)
        self.data = data
        self.url = re.search(r"http://[^\s,]+", self.popen.stdout.readline())[0]
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=240, trust_env=False)

    def get(self, path, **parameters):
        return self.http.get(f"/v1/{path}", params=parameters).raise_for_status().json()

    def wait_for_workers(self, count):
        eventually(lambda: self.get("workers")["total"] == count)

    def submit(self, job):
        reply = self.http.post("/v1/jobs", json=job)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def result(self, id):
        assert self.get(f"jobs/{id}", wait=230)["state"] in ENDED
        return self.get(f"jobs/{id}/result")

    def run(self, job):
        return self.result(self.submit(job))
