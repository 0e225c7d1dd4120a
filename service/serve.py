"""`islands serve`: starts Ray, the scheduler and the HTTP server, and stops them in order."""

import fcntl
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from islands.processes.capacity import raise_file_limit
from islands.processes.owner import OwnedProcess
from islands.processes.threads import thread_environment
from service import settings
from service.settings import StartError
from workers.cluster import Cluster, reachable_address
from workers.node import NodeError


@dataclass(frozen=True)
class ServeOptions:
    host: str
    port: int
    data: Path
    workers: int | None
    ray_address: str | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    ray_port: int | None = None
    advertise: str | None = None
    grace: float = settings.GRACE_SECONDS
    owned: bool = False  # it then belongs to the process on its standard streams


def serve(options: ServeOptions) -> NoReturn:
    """Ends the process after Ctrl-C or SIGTERM."""
    status, owned = 0, options.owned
    try:
        _serve(options)
    except StartError as error:
        status = 1
        print(error if owned else f"Error: {error}", file=sys.stdout if owned else sys.stderr, flush=True)
    os._exit(status)  # Ray's driver threads crash an interpreter that tears itself down around them


def _serve(options: ServeOptions) -> None:
    data, limits, host = options.data, options.limits, options.host.strip("[]")
    if taken := {"cpus", "gpus", "memory_gb"} & limits.keys():
        raise StartError(f"{taken.pop()} belongs to each machine, so it cannot be a --limit; choose another name")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.update(thread_environment(1))  # before NumPy loads, so that sums round as they do on workers
    raise_file_limit()
    with ExitStack() as stack:
        stack.enter_context(suppress(KeyboardInterrupt))
        token = stack.enter_context(_claim(data))
        listener = stack.enter_context(_listen(host, options.port))
        try:
            ip = reachable_address((options.advertise or host).strip("[]"))
            cluster = stack.enter_context(closing(Cluster(options.ray_address, ip, options.workers, options.ray_port)))
            from service.server import run_server  # slow to import, which now passes while Ray starts

            cluster.connect()
        except (NodeError, OSError) as error:
            raise StartError(f"cannot start Ray: {error}") from None
        if not options.owned:
            settings.mark_latest(data)
        run_server(listener, data, token, cluster, limits, options.owned, options.grace)


@contextmanager
def _claim(data: Path) -> Iterator[str]:
    """Keeps the data folder for this controller alone, and gives its token."""
    with ExitStack() as stack:
        try:
            data.mkdir(parents=True, exist_ok=True, mode=0o700)
            fcntl.flock(stack.enter_context((data / "lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            token = settings.ensure_token(data)
        except BlockingIOError:
            raise StartError(f"another controller is using {data}; stop it, or give this one another --data") from None
        except OSError as error:
            raise StartError(f"cannot use the data folder {data}: {error.strerror}") from None
        if not (token.isascii() and token.isprintable()):
            raise StartError("ISLANDS_TOKEN must be printable ASCII, so that it fits in an HTTP header")
        os.environ.pop("ISLANDS_TOKEN", None)
        yield token


def _listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.create_server(address, family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        raise StartError(f"cannot listen on {host}:{port} ({error.strerror}); try another --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@dataclass(frozen=True)
class Embedded:
    url: str
    token: str


@contextmanager
def embedded(workers: int | None, data: Path | None = None) -> Iterator[Embedded]:
    """A private server in a child process, which ends when this process does, however that happens."""
    with ExitStack() as stack:
        data = data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="islands-")))
        token = secrets.token_hex(32)
        environment = os.environ | {"ISLANDS_TOKEN": token}
        child = OwnedProcess("service.serve", str(data), json.dumps(workers), stdout=subprocess.PIPE, env=environment)
        stack.callback(child.close, None)
        assert child.stdout is not None
        url = child.stdout.readline().decode().strip()
        if not url.startswith("http://"):
            raise StartError(url or "the service did not start")
        yield Embedded(url, token)


if __name__ == "__main__":
    serve(ServeOptions("127.0.0.1", 0, Path(sys.argv[1]), json.loads(sys.argv[2]), owned=True))
