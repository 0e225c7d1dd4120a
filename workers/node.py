"""Starts a Ray node, as a head or joined to one, under a supervisor process."""

import json
import os
import select
import signal
import subprocess
from dataclasses import asdict, dataclass

from islands.processes.owner import OwnedProcess
from islands.processes.threads import thread_environment
from workers.environment import is_loopback, ray_environment

DRAIN_SIGNAL = signal.SIGUSR1


class NodeError(RuntimeError):
    """Ray did not start."""


@dataclass(frozen=True)
class NodeOptions:
    ip: str
    workers: int | None  # None for the usable cores
    gpus: int | None = None  # None for those found
    head: str | None = None  # the address to join; None to be the head
    port: int | None = None  # of the head


class RayNode:
    """The supervisor ends all of the node's processes with this one, even after `kill -9`."""

    def __init__(self, options: NodeOptions, token: str) -> None:
        environment = os.environ | thread_environment(1) | ray_environment(is_loopback(options.ip))
        environment["RAY_AUTH_TOKEN"] = token
        for name in ("ISLANDS_TOKEN", "RAY_ADDRESS", "RAY_AUTH_TOKEN_PATH"):
            environment.pop(name, None)
        self._supervisor = OwnedProcess(
            "workers.supervisor", json.dumps(asdict(options)), stdout=subprocess.PIPE, env=environment
        )

    def has_replied(self) -> bool:
        """Whether `wait_until_up` would return at once."""
        assert self._supervisor.stdout is not None
        return bool(select.select([self._supervisor.stdout], [], [], 0)[0])

    def wait_until_up(self) -> dict[str, str]:
        """The head's `address`, and this node's `id` and temporary `folder`."""
        assert self._supervisor.stdout is not None
        reply = json.loads(self._supervisor.stdout.readline() or '{"error": "its supervisor process ended"}')
        if "error" in reply:
            raise NodeError(reply["error"])
        return reply

    @property
    def alive(self) -> bool:
        return self._supervisor.poll() is None

    def drain(self) -> None:
        """Makes a node that is up take no more work, and end when its calls have."""
        self._supervisor.send_signal(DRAIN_SIGNAL)

    def close(self) -> None:
        self._supervisor.close()
