"""The controller's Ray cluster: one that it starts, or one that exists already."""

import logging
import os
import re
import secrets
import signal
import socket
import sys
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import psutil

from workers.environment import SYSTEM_CONFIG, address_towards, is_loopback, ray_environment
from workers.node import NodeError, NodeOptions, RayNode
from workers.versions import versions


def reachable_address(host: str) -> str:
    """The address for Ray to use when HTTP listens on `host`. It is IPv4 even if the host has only IPv6."""
    if host not in ("0.0.0.0", "::", ""):
        with suppress(socket.gaierror):
            return socket.gethostbyname(host)
        if is_loopback(host):
            return "127.0.0.1"
    up = {name for name, facts in psutil.net_if_stats().items() if facts.isup}
    addresses = [each for name, listed in psutil.net_if_addrs().items() if name in up for each in listed]
    outward = [each.address for each in addresses if each.family == socket.AF_INET and not is_loopback(each.address)]
    return outward[0] if outward else "127.0.0.1"


class Cluster:
    """Making one begins to start the head; `connect` waits for it."""

    def __init__(self, address: str | None, ip: str, workers: int | None, port: int | None) -> None:
        self._head: RayNode | None = None
        self._session = secrets.token_hex(8)
        self.versions = versions()
        if address is None:
            self._ip, self._token = ip, secrets.token_hex(32)
            self._head = RayNode(NodeOptions(ip, workers, port=port), self._token)
        else:
            if not re.fullmatch(r"[\w.-]+:[0-9]{1,5}", address):
                raise NodeError(f"--ray takes the head's HOST:PORT, as in 10.0.0.5:6379, not {address!r}")
            self._address, self._ip, self._token = address, address_towards(address), _existing_token()
        # The driver reads these when Ray is imported.
        os.environ.update(ray_environment(is_loopback(self._ip)), RAY_AUTH_TOKEN=self._token)
        os.environ.update(RAY_max_direct_call_object_size=str(SYSTEM_CONFIG["max_direct_call_object_size"]))

    def connect(self) -> None:
        import ray

        own: dict[str, Any] = {}
        if self._head:
            started = self._head.wait_until_up()
            self._address, own = started["address"], {"_temp_dir": started["folder"], "_node_ip_address": self._ip}
        handler, hook = signal.getsignal(signal.SIGTERM), sys.excepthook
        try:
            # Ray lets workers import from the current folder, which would hide a module left out of a job's files.
            with chdir("/"):
                ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False, **own)
        except Exception as error:
            raise NodeError(f"{self._address} refused the controller: {error}") from None
        finally:  # Ray's own versions of these skip our clean-up, or hang once the head has gone
            signal.signal(signal.SIGTERM, handler)
            sys.excepthook = hook

    @property
    def alive(self) -> bool:
        """Ray itself ends this process when a head that is not ours stays away."""
        return self._head is None or self._head.alive

    def invitation(self) -> dict[str, Any]:
        return {"address": self._address, "token": self._token, "session": self._session, "versions": self.versions}

    def close(self) -> None:
        if self._head:
            self._head.close()


def _existing_token() -> str:
    """Where Ray's own commands look for it."""
    if token := os.getenv("RAY_AUTH_TOKEN"):
        return token
    path = Path(os.getenv("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    if not path.exists():
        raise NodeError("the cluster's token is needed; set RAY_AUTH_TOKEN, or RAY_AUTH_TOKEN_PATH to its file")
    return path.read_text().strip()
