"""`islands worker`: keeps this machine joined to a controller."""

import os
import signal
import sys
import time
from contextlib import closing, suppress
from typing import Any

import httpx

from islands.client.connection import Connection
from islands.errors import Unreachable
from islands.io.display import printable
from service.settings import StartError, say_stopping
from workers.environment import address_towards, is_loopback
from workers.node import NodeError, NodeOptions, RayNode
from workers.versions import difference, versions
from workers.warming import warming_kernels

_POLL_SECONDS = 1.0


def join(url: str, token: str, workers: int | None, gpus: int | None, grace: float) -> None:
    """Returns within `grace` seconds of Ctrl-C or SIGTERM. A controller that is away is waited for, however long."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.pop("ISLANDS_TOKEN", None)
    connection = Connection(url, token, patience=0, first_patience=0)
    with suppress(KeyboardInterrupt), closing(connection), warming_kernels():
        while True:
            invitation = _await_invitation(connection)
            _check(connection, invitation)
            try:
                _serve_session(connection, invitation, workers, gpus, grace)
            except (NodeError, OSError) as error:
                _say(f"Cannot join Ray at {invitation['address']} ({error}); docs/cluster.md lists its ports")
                time.sleep(_POLL_SECONDS)


def _await_invitation(connection: Connection) -> dict[str, Any]:
    said = None
    while True:
        try:
            return _invitation(connection)
        except Unreachable as error:
            if str(error) != said:
                _say(f"Waiting for a controller: {error}")
            said = str(error)
        time.sleep(_POLL_SECONDS)


def _invitation(connection: Connection) -> dict[str, Any]:
    return connection.request("GET", "/v1/cluster", timeout=5).json()


def _has_restarted(connection: Connection, invitation: dict[str, Any]) -> bool:
    try:
        return _invitation(connection)["session"] != invitation["session"]
    except Unreachable:
        return False


def _check(connection: Connection, invitation: dict[str, Any]) -> None:
    if fault := difference(invitation["versions"], versions()):
        raise StartError(f"{fault}; install the same here")
    if is_loopback(invitation["address"].rpartition(":")[0]) and not is_loopback(httpx.URL(connection.url).host):
        raise StartError(
            "the controller's Ray is on loopback only; start it with --host or --advertise set to its address"
        )


def _serve_session(
    connection: Connection, invitation: dict[str, Any], workers: int | None, gpus: int | None, grace: float
) -> None:
    """Stays joined until the node dies or the controller restarts. While only HTTP is down, work goes on."""
    address = invitation["address"]
    options = NodeOptions(address_towards(address), workers, gpus, head=address)
    with closing(RayNode(options, invitation["token"])) as node:
        while not node.has_replied():
            if _has_restarted(connection, invitation):
                return
            time.sleep(_POLL_SECONDS / 4)
        node.wait_until_up()
        try:
            _say(f"Joined {connection.url}")
            while node.alive and not _has_restarted(connection, invitation):
                time.sleep(_POLL_SECONDS / 2)
        except KeyboardInterrupt:
            _drain(node, address, grace)
            raise


def _drain(node: RayNode, head: str, grace: float) -> None:
    """Waits for the running calls, for as long as there is a head to take their results. A second signal ends it."""
    deadline = time.monotonic() + grace
    node.drain()
    say_stopping(grace)
    while node.alive and time.monotonic() < deadline:
        try:
            address_towards(head)
        except ConnectionRefusedError:
            return
        except OSError:  # the network may come back
            pass
        time.sleep(_POLL_SECONDS / 4)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
