"""The process that owns a Ray node. workers.node starts it, with the environment that keeps Ray private."""

import json
import os
import signal
import sys
import tempfile
import time
from typing import Any, cast

from islands.processes.owner import when_owner_ends
from islands.processes.tree import adopt_orphans, exit_with_descendants, reap_children
from workers.environment import SYSTEM_CONFIG
from workers.node import NodeOptions

_OBJECT_STORE_BYTES = 256 * 2**20  # for jobs' files and large islands; more spills to disk


def main() -> None:
    options = NodeOptions(**json.loads(sys.argv[1]))
    to_owner = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    adopt_orphans()
    # Ray's folder holds sockets, whose paths must be short; the other is for jobs' files.
    folders = [tempfile.mkdtemp(prefix="islands-", dir=parent) for parent in (os.getenv("RAY_TMPDIR", "/tmp"), None)]
    os.environ["TMPDIR"] = folders[1]
    when_owner_ends(lambda: exit_with_descendants(*folders))
    signal.signal(signal.SIGTERM, lambda *_: exit_with_descendants(*folders))
    try:
        node = _start(options, folders[0])
        print(json.dumps({"address": node.gcs_address, "id": node.node_id, "folder": folders[0]}), file=to_owner)
        while not any(kind in ("gcs_server", "raylet") for kind, _ in node.dead_processes()):
            time.sleep(0.2)
            reap_children()
    except Exception as error:
        print(json.dumps({"error": f"{type(error).__name__}: {error}"}), file=to_owner)
    finally:
        exit_with_descendants(*folders)


def _start(options: NodeOptions, folder: str) -> Any:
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
        num_cpus=options.workers,
        num_gpus=options.gpus,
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
