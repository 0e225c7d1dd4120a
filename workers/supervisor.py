"""The process that holds a Ray node. workers.node starts it, with the environment that keeps Ray private."""

import json
import os
import signal
import sys
import tempfile
import time
from contextlib import suppress
from subprocess import TimeoutExpired
from typing import Any, NoReturn, cast

from islands.processes.capacity import raise_file_limit, usable_cores, usable_memory
from islands.processes.owner import when_owner_ends
from islands.processes.tree import adopt_orphans, exit_with_descendants, reap_children
from workers.environment import SYSTEM_CONFIG
from workers.node import DRAIN_SIGNAL, NodeOptions
from workers.offers import node_labels

_OBJECT_STORE_BYTES = 256 * 2**20  # for jobs' files and large islands; more spills to disk
_POLL_SECONDS = 0.1
_FAREWELL_SECONDS = 2


class _Supervisor:
    def __init__(self, options: NodeOptions) -> None:
        self._options = options
        self._folders: list[str] = []
        self._node: Any = None
        self._must_drain = False

    def start(self) -> dict[str, str]:
        signal.signal(DRAIN_SIGNAL, lambda *_: setattr(self, "_must_drain", True))
        # Ray opens its folder to everyone, so it lies in a private one. It holds sockets, whose paths must be short.
        ray_folder = os.path.join(self._private_folder(os.getenv("RAY_TMPDIR") or "/tmp"), "r")
        os.environ["TMPDIR"] = self._private_folder(tempfile.gettempdir())
        self._node = _start_node(self._options, ray_folder)
        return {"address": self._node.gcs_address, "id": self._node.node_id, "folder": ray_folder}

    def wait(self) -> None:
        while not any(kind in ("gcs_server", "raylet") for kind, _ in self._node.dead_processes()):
            time.sleep(_POLL_SECONDS)
            reap_children()
            if self._must_drain:
                self._must_drain = False
                self._drain()

    def end(self) -> NoReturn:
        try:
            if self._node and self._options.head:  # a raylet that is killed outright is reported as a crash
                raylet = self._node.all_processes["raylet"][0].process
                raylet.terminate()
                with suppress(TimeoutExpired):
                    raylet.wait(_FAREWELL_SECONDS)
        finally:
            exit_with_descendants(*self._folders)

    def _private_folder(self, parent: str) -> str:
        try:
            os.makedirs(parent, exist_ok=True)
            self._folders.append(os.path.abspath(tempfile.mkdtemp(prefix="islands-", dir=parent)))
        except OSError as error:
            cause = f"cannot make a folder in {parent} ({error.strerror}); set RAY_TMPDIR or TMPDIR to another"
            raise OSError(cause) from None
        return self._folders[-1]

    def _drain(self) -> None:
        """The pool sees this and lets its workers go as their calls end. Ray stops a draining node once it is idle."""
        from ray.core.generated import autoscaler_pb2

        reason = cast(Any, autoscaler_pb2).DRAIN_NODE_REASON_PREEMPTION
        self._node.get_gcs_client().drain_node(self._node.node_id, reason, "it was asked to stop", 0, timeout=10)


def main() -> None:
    to_owner = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    adopt_orphans()
    raise_file_limit()
    supervisor = _Supervisor(NodeOptions(**json.loads(sys.argv[1])))
    when_owner_ends(supervisor.end)
    signal.signal(signal.SIGTERM, lambda *_: supervisor.end())
    try:
        print(json.dumps(supervisor.start()), file=to_owner)
        supervisor.wait()
    except Exception as error:
        print(json.dumps({"error": str(error) or repr(error)}), file=to_owner)
    finally:
        supervisor.end()


def _start_node(options: NodeOptions, folder: str) -> Any:
    import ray  # noqa: F401  (it puts its vendored packages on the path)
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    # The API server would probe cloud metadata addresses and post a usage report, whatever the settings say.
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    is_head = options.head is None
    parameters = cast(Any, RayParams)(  # its annotations disagree with its documentation
        gcs_address=options.head,
        gcs_server_port=options.port,
        node_ip_address=options.ip,
        num_cpus=usable_cores() if options.workers is None else options.workers,
        num_gpus=options.gpus,
        memory=max(usable_memory().free - _OBJECT_STORE_BYTES, 0),
        labels=node_labels(),
        object_store_memory=_OBJECT_STORE_BYTES,
        temp_dir=folder,
        node_manager_port=0,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=None,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        _system_config=dict(SYSTEM_CONFIG) if is_head else None,
    )
    return Node(parameters, head=is_head, shutdown_at_exit=False, spawn_reaper=True)


if __name__ == "__main__":
    main()
