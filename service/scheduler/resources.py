"""Which workers are idle, and what is left of each machine and of each named limit."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import ceil
from typing import Any

from islands.errors import unknown
from workers.contract import Machine

Needs = Mapping[str, float]
NO_WORKERS = "there are no workers yet; add some with `islands worker URL`"
_ROUNDING = 1e-9


@dataclass(eq=False)
class _Node:
    machine: Machine
    gpus: list[float]  # the free share of each
    workers: set[int] = field(default_factory=set)
    idle: dict[int, None] = field(default_factory=dict)  # the most recently used is last
    used: Counter[str] = field(default_factory=Counter)

    def capacity(self, name: str) -> float:
        return len(self.workers) if name == "cpus" else self.machine.resources.get(name, 0.0)

    def pick_gpus(self, amount: float) -> list[int] | None:
        """Whole devices, or a share of one."""
        free = [gpu for gpu, share in enumerate(self.gpus) if share + _ROUNDING >= min(amount, 1)]
        return free[: ceil(amount)] if len(free) >= ceil(amount) else None


@dataclass(eq=False)
class Lease:
    node: _Node
    worker: int | None  # None for a reservation
    needs: Needs
    gpus: list[int]


@dataclass(frozen=True)
class Offer:
    """What a job could have if no other ran."""

    calls: int  # at once
    hosts: Mapping[str, str]  # by the id of their machine


class Resources:
    def __init__(self, limits: Mapping[str, float]) -> None:
        self._limits = dict(limits)
        self._limits_used: Counter[str] = Counter()
        self._nodes: dict[str, _Node] = {}
        self._homes: dict[int, _Node] = {}
        self._with_idle: dict[_Node, None] = {}  # the most recently used is last, and so the warmest
        self._offers: dict[tuple[tuple[str, float], ...], Offer] = {}
        self.idle = 0

    @property
    def total(self) -> int:
        return len(self._homes)

    def add(self, worker: int, machine: Machine) -> None:
        if machine.id not in self._nodes:
            self._nodes[machine.id] = _Node(machine, [1.0] * int(machine.resources.get("gpus", 0)))
        node = self._homes[worker] = self._nodes[machine.id]
        node.workers.add(worker)
        self._offers.clear()
        node.idle = {worker: None} | node.idle
        self._with_idle.setdefault(node)
        self.idle += 1

    def remove(self, worker: int) -> None:
        node = self._homes.pop(worker)
        node.workers.discard(worker)
        self._offers.clear()
        if worker in node.idle:
            self._occupy(node, worker)
        if not node.workers:
            del self._nodes[node.machine.id]

    def offer(self, needs: Needs) -> Offer:
        if (key := tuple(needs.items())) not in self._offers:
            local = {name: amount for name, amount in needs.items() if amount and name not in self._limits}
            room = {
                node: int(min([len(node.workers), *(node.capacity(name) / local[name] + _ROUNDING for name in local)]))
                for node in self._nodes.values()
            }
            allowed = [self._limits[name] / needs[name] + _ROUNDING for name in needs if name in self._limits]
            hosts = {node.machine.id: node.machine.host for node, calls in room.items() if calls}
            self._offers[key] = Offer(int(min([sum(room.values()), *allowed])), hosts)
        return self._offers[key]

    def obstacle(self, needs: Needs) -> str | None:
        """Why a call with these needs could not run even if nothing else did."""
        if not self._homes:
            return NO_WORKERS
        for name, amount in needs.items():
            if name in self._limits:
                if amount > self._limits[name]:
                    return f"a call needs {name} = {amount:g}, and the service's limit is {self._limits[name]:g}"
            elif name != "cpus" and not any(name in node.machine.resources for node in self._nodes.values()):
                named = unknown("resource", name, ["cpus", "gpus", "memory_gb", *self._limits])
                return f"no node can serve it: {named} (to define it, start the service with --limit {name}=N)"
        if not self.offer(needs).hosts:
            wanted = ", ".join(f"{name} = {amount:g}" for name, amount in needs.items() if name not in self._limits)
            return f"no node can serve it: a call needs {wanted} on one machine"
        return None

    def acquire(
        self, needs: Needs, favourites: Mapping[int, None], wanted: Callable[[str], bool] = lambda machine: True
    ) -> Lease | None:
        """An idle worker of a `wanted` machine with room for a call; if possible a favourite, with the job loaded."""
        if not self._within_limits(needs):
            return None
        for node in reversed(self._with_idle):
            fits = all(
                node.used[name] + amount <= node.capacity(name) + _ROUNDING
                for name, amount in needs.items()
                if name not in self._limits
            )
            if fits and wanted(node.machine.id) and (gpus := node.pick_gpus(needs.get("gpus", 0))) is not None:
                worker = next((each for each in reversed(node.idle) if each in favourites), next(reversed(node.idle)))
                self._occupy(node, worker)
                return self._charge(Lease(node, worker, needs, gpus), 1)
        return None

    def reserve(self, needs: Needs, wanted: Callable[[str], bool] = lambda machine: True) -> Lease | None:
        """Sets aside what a call is waiting for, so that a stream of smaller calls cannot keep it waiting for ever."""
        node = self._capable(needs, wanted)
        if node is None:
            return None
        lacking = not self._within_limits(needs)
        if lacking or node.pick_gpus(needs.get("gpus", 0)) is None:  # cores would only stand idle meanwhile
            needs = {name: amount for name, amount in needs.items() if name in self._limits or name == "gpus"}
        return self._charge(Lease(node, None, needs, []), 1)

    def release(self, lease: Lease) -> None:
        self._charge(lease, -1)
        if lease.worker in self._homes:
            lease.node.idle[lease.worker] = None
            self._with_idle.pop(lease.node, None)
            self._with_idle[lease.node] = None
            self.idle += 1

    def describe(self) -> dict[str, Any]:
        nodes = [
            {
                "id": node.machine.id,
                "host": node.machine.host,
                "workers": len(node.workers),
                "busy": len(node.workers) - len(node.idle),
                "gpus": len(node.gpus),
                "memory_gb": round(node.capacity("memory_gb"), 1),
            }
            for node in self._nodes.values()
        ]
        limits = {name: {"total": total, "used": self._limits_used[name]} for name, total in self._limits.items()}
        return {"total": self.total, "busy": self.total - self.idle, "nodes": nodes, "limits": limits}

    def _within_limits(self, needs: Needs) -> bool:
        return all(
            self._limits_used[name] + amount <= self._limits[name] + _ROUNDING
            for name, amount in needs.items()
            if name in self._limits
        )

    def _capable(self, needs: Needs, wanted: Callable[[str], bool]) -> _Node | None:
        return next((self._nodes[machine] for machine in self.offer(needs).hosts if wanted(machine)), None)

    def _occupy(self, node: _Node, worker: int) -> None:
        del node.idle[worker]
        self.idle -= 1
        if not node.idle:
            del self._with_idle[node]

    def _charge(self, lease: Lease, sign: int) -> Lease:
        for name, amount in lease.needs.items():
            used: Any = self._limits_used if name in self._limits else lease.node.used
            used[name] += sign * amount
        for gpu in lease.gpus:
            lease.node.gpus[gpu] -= sign * min(lease.needs["gpus"], 1)
        return lease
