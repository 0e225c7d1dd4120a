"""The compose file, and its own commands on machines made of network namespaces."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import islands
from tests.jobs import PLAIN_CALLS, SMALL_ISLANDS, answer, logged, logging_job, python_job
from tests.servers import ISLANDS, TOKEN, Process, eventually, free_port

ENVIRONMENT = os.environ | {"ISLANDS_TOKEN": TOKEN}


@pytest.fixture(scope="module")
def services():
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    command = [
        "docker-compose",
        "--file",
        Path(__file__).parents[2] / "docker-compose.yml",
        "config",
        "--format",
        "json",
    ]
    return json.loads(subprocess.check_output(command, env=ENVIRONMENT))["services"]


def test_only_http_is_published_and_everything_restarts(services):
    assert [(port["host_ip"], port["target"]) for port in services["controller"]["ports"]] == [("127.0.0.1", 8000)]
    assert "ports" not in services["worker"] and "healthcheck" in services["controller"]
    assert {service["restart"] for service in services.values()} == {"unless-stopped"}


def test_the_health_check_uses_no_proxy(services, service):
    _, _, *arguments = services["controller"]["healthcheck"]["test"]
    arguments = [argument.replace("http://127.0.0.1:8000", service.url) for argument in arguments]
    environment = os.environ | {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "", "NO_PROXY": ""}
    assert subprocess.run([sys.executable, *arguments], env=environment).returncode == 0


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@pytest.fixture
def machines(tmp_path):
    """Three namespaces on a bridge in the first. Each comes as the prefix that runs a command in it."""
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    names = [f"islands-{os.getpid()}-{number}" for number in range(3)]
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.1 localhost\n10.213.0.1 controller\n")
    with ExitStack() as stack:
        for name in names:
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
            ip(f"-n {name} link set lo up")
        ip(f"-n {names[0]} link add eth0 type bridge")
        for number, name in enumerate(names):
            if number:
                ip(f"-n {names[0]} link add link{number} up master eth0 type veth peer name eth0 netns {name}")
            ip(f"-n {name} address add 10.213.0.{number + 1}/24 dev eth0")
            ip(f"-n {name} link set eth0 up")
        # Each `ip netns exec` has mounts of its own.
        yield [
            ["ip", "netns", "exec", name, "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', hosts]
            for name in names
        ]


def test_a_job_finishes_though_a_link_is_cut(services, machines, tmp_path):
    def client(*arguments):
        command = [*machines[0], *ISLANDS, *arguments, "--json"]
        return json.loads(subprocess.run(command, env=ENVIRONMENT, stdout=subprocess.PIPE).stdout or "{}")

    job = logging_job(tmp_path / "log", 0.05) | SMALL_ISLANDS | {"stop": {"evaluations": 200}}
    (tmp_path / "job.json").write_text(json.dumps(job))
    serve = [str(tmp_path / "volume") if word == "/data" else word for word in services["controller"]["command"][1:]]
    with ExitStack() as stack:
        stack.enter_context(Process(serve, {"XDG_DATA_HOME": str(tmp_path)}, machines[0])).popen.stdout.readline()
        for machine in machines[1:]:
            stack.enter_context(Process(services["worker"]["command"][1:], prefix=machine))
        eventually(lambda: client("workers").get("total") == 2)
        id = client("submit", tmp_path / "job.json")["id"]
        eventually(lambda: len(logged(tmp_path / "log")) > 30)
        ip(f"-n {machines[0][3]} link set link2 down")
        eventually(lambda: client("status", id)["state"] == "succeeded")
        assert client("workers")["total"] == 1
        result = client("result", id)
        ip(f"-n {machines[0][3]} link set link2 up")
        eventually(lambda: client("workers")["total"] == 2)
    assert answer(result) == answer(islands.run(job | python_job(PLAIN_CALLS)))
