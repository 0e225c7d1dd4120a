"""Starts a Ray node, as a head or joined to one, under a keeper process."""

import json
import os
import select
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass

from workers.environment import ONE_THREAD, is_loopback, ray_environment


class NodeError(RuntimeError):
    """Ray did not start."""


@dataclass(frozen=True)
class NodeOptions:
    ip: str
    workers: int | None  # None for the usable cores
    gpus: int | None = None  # None for those found
    head: str | None = None  # the address to join; None to be the head
    port: int | None = None  # of the head


class Node:
    """The keeper ends all of the node's processes when its standard input closes, so none outlives this process,
    even after `kill -9`. It has a session of its own, so Ctrl-C reaches only this process, which stops in order."""

    def __init__(self, options: NodeOptions, token: str) -> None:
        environment = os.environ | ONE_THREAD | ray_environment(is_loopback(options.ip)) | {"RAY_AUTH_TOKEN": token}
        for name in ("ISLANDS_TOKEN", "RAY_ADDRESS", "RAY_AUTH_TOKEN_PATH"):
            environment.pop(name, None)
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", "workers.keeper", json.dumps(asdict(options))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )

    def has_replied(self) -> bool:
        """Whether `wait_until_up` would return at once."""
        assert self._keeper.stdout is not None
        return bool(select.select([self._keeper.stdout], [], [], 0)[0])

    def wait_until_up(self) -> dict[str, str]:
        """The head's `address`, and this node's `id` and temporary `folder`."""
        assert self._keeper.stdout is not None
        reply = json.loads(self._keeper.stdout.readline() or '{"error": "its keeper process ended"}')
        if "error" in reply:
            raise NodeError(reply["error"])
        return reply

    @property
    def alive(self) -> bool:
        return self._keeper.poll() is None

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._keeper.communicate(timeout=10)
