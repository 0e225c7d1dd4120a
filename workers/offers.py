"""What each Ray node offers to jobs. Nodes on one host see the same memory and GPUs, which must be offered once."""

import hashlib
import os
import socket
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from islands.processes.capacity import usable_memory

_MEMORY_LABEL, _GPUS_LABEL = "islands-memory", "islands-gpus"
_NOT_CUSTOM = ("CPU", "GPU", "memory", "object_store_memory")


class Offer(NamedTuple):
    workers: int
    gpus: range  # among those that the node sees
    resources: dict[str, float]


def node_labels() -> dict[str, str]:
    """Alike for nodes that draw on the same memory, or see the same GPUs, even from different containers."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    host = boot.read_text() if boot.exists() else socket.gethostname()
    devices = []
    for device in sorted(Path("/dev").glob("nvidia[0-9]*")):
        with suppress(OSError), device.open("rb"):  # a batch system denies each job the others' devices
            devices.append(device.name)
    facts = {_MEMORY_LABEL: usable_memory().cgroup, _GPUS_LABEL: (devices, os.getenv("CUDA_VISIBLE_DEVICES"))}
    return {label: hashlib.sha256(repr((host, fact)).encode()).hexdigest()[:32] for label, fact in facts.items()}


def offers(nodes: Sequence[dict[str, Any]]) -> dict[str, Offer]:
    """For entries of `ray.nodes()`, the oldest first. Memory is split by workers, and a GPU goes to the oldest."""
    workers = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in nodes}
    working = {node["NodeID"]: node for node in nodes if workers[node["NodeID"]]}
    memories = {id: node["Labels"].get(_MEMORY_LABEL, node["NodeManagerHostname"]) for id, node in working.items()}
    sharers: Counter[str] = Counter()
    for id, memory in memories.items():
        sharers[memory] += workers[id]
    gpus_taken: Counter[str] = Counter()
    found = {}
    for id, node in working.items():
        has, devices = node["Resources"], node["Labels"].get(_GPUS_LABEL, id)
        gpus = range(gpus_taken[devices], int(has.get("GPU", 0)))
        gpus_taken[devices] += len(gpus)
        custom = {name: amount for name, amount in has.items() if name not in _NOT_CUSTOM and ":" not in name}
        memory_gb = has.get("memory", 0.0) / 2**30 * workers[id] / sharers[memories[id]]
        found[id] = Offer(workers[id], gpus, custom | {"gpus": len(gpus), "memory_gb": memory_gb})
    return found
