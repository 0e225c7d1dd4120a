"""Keeps one worker actor for each CPU of each Ray node, and notices when any of them dies or freezes."""

import logging
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from islands.core.serialization import pack, unpack
from islands.engine.tasks import Answer, Task
from islands.errors import JobFailed
from islands.evaluators.base import Interrupted
from workers.contract import Listener, Machine, WorkerLost
from workers.worker import Worker

# Silence is counted in ticks and not by the clock, so a controller that was itself suspended blames nobody.
_TICK_SECONDS = 0.5
_TICKS_BEFORE_PING = 4
_TICKS_TO_FREEZE = 22
_TICKS_TO_CONFIRM = 4
_PIECE_BYTES = 32 * 2**20
_NOT_CUSTOM = ("CPU", "GPU", "memory", "object_store_memory")

_log = logging.getLogger(__name__)
_RemoteWorker: Any = ray.remote(Worker)


@dataclass(eq=False)
class _Member:
    number: int
    machine: Machine
    actor: Any
    ready: bool = False
    done: Callable[[Answer | Exception], None] | None = None  # of its task
    pinged: bool = False
    silence: int = 0  # ticks


@dataclass(eq=False)
class _Shared:
    key: str
    bundle: ray.ObjectRef
    users: set[int] = field(default_factory=set)


class RayPool:
    """Apart from `share`, all of it runs in one thread, into which `post` brings the replies of Ray's threads."""

    def __init__(self, post: Callable[[Callable[[], None]], None]) -> None:
        self._post = post
        self._members: dict[int, _Member] = {}
        self._numbers = count()
        self._orphans: list[Callable[[Answer | Exception], None]] = []
        self._confirming = 0  # ticks
        self._stopped = threading.Event()

    def start(self, listener: Listener) -> None:
        self._listener = listener
        threading.Thread(target=self._watch, name="nodes", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def share(self, spec: dict[str, Any], folder: Path, executables: set[str]) -> _Shared:
        files = {}
        for name in spec["files"]:
            with (folder / name).open("rb") as file:
                pieces = [ray.put(piece) for piece in iter(partial(file.read, _PIECE_BYTES), b"")]
            files[name] = name in executables, pieces
        return _Shared(secrets.token_hex(8), ray.put((spec | {"files": dict.fromkeys(files, "")}, files)))

    def send(
        self,
        worker: int,
        shared: _Shared,
        task: Task,
        cpus: float,
        gpus: list[int],
        done: Callable[[Answer | Exception], None],
    ) -> None:
        member = self._members[worker]
        member.done, member.silence = done, 0
        shared.users.add(worker)
        # In a list, the bundle stays a reference, which the worker follows only once.
        self._on_reply(
            member, member.actor.run.remote(shared.key, [shared.bundle], cpus, gpus, pack(task)), self._answer
        )

    def drop(self, shared: _Shared) -> None:
        for worker in shared.users & self._members.keys():
            self._members[worker].actor.drop.remote(shared.key)

    def _on_reply(self, member: _Member, reference: ray.ObjectRef, take: Callable[[_Member, Any], None]) -> None:
        def receive(future: Future) -> None:
            if member.number not in self._members:  # a late reply: its task has gone to another worker
                return
            if error := future.exception():
                self._remove(member, str(error).strip().partition("\n")[0])
            else:
                member.silence = 0
                take(member, future.result())

        reference.future().add_done_callback(lambda future: self._post(partial(receive, future)))

    def _answer(self, member: _Member, packed: bytes) -> None:
        done, member.done = member.done, None
        assert done is not None
        answer = unpack(packed)
        done(Interrupted() if answer is None else JobFailed(answer) if isinstance(answer, str) else answer)

    def _ping(self, member: _Member) -> None:
        if not member.pinged:
            member.pinged = True
            self._on_reply(member, member.actor.ping.remote(), self._pong)

    def _pong(self, member: _Member, _: None) -> None:
        member.pinged = False
        if not member.ready:
            member.ready = True
            self._listener.worker_joined(member.number, member.machine)
        self._release_orphans()

    def _remove(self, member: _Member, why: str) -> None:
        _log.warning("lost a worker on %s: %s", member.machine.host, why)
        del self._members[member.number]
        ray.kill(member.actor)
        if member.ready:
            self._listener.worker_left(member.number)
        if member.done:
            # Its neighbours may be dead too. Were the task passed among them, it would look like the culprit.
            self._orphans.append(member.done)
            self._confirming = _TICKS_TO_CONFIRM
            for other in self._members.values():
                self._ping(other)
        self._release_orphans()

    def _release_orphans(self) -> None:
        if self._orphans and not (
            self._confirming and any(each.pinged and each.ready for each in self._members.values())
        ):
            orphans, self._orphans = self._orphans, []
            for done in orphans:
                done(WorkerLost())

    def _watch(self) -> None:
        """In a thread of its own, because the call blocks while the head is unreachable."""
        while True:
            nodes = [node for node in ray.nodes() if node["Alive"]]
            self._post(partial(self._tick, nodes))
            if self._stopped.wait(_TICK_SECONDS):
                return

    def _tick(self, nodes: list[dict[str, Any]]) -> None:
        alive = {node["NodeID"] for node in nodes}
        frozen = set()
        for member in self._members.values():
            if member.ready and (member.done or member.pinged):
                member.silence += 1
                if member.silence >= _TICKS_BEFORE_PING:
                    self._ping(member)
                if member.silence >= _TICKS_TO_FREEZE:
                    frozen.add(member)
        for member in list(self._members.values()):
            if member.machine.id not in alive:
                self._remove(member, "its machine left")
            elif member in frozen:
                self._remove(member, "it stopped answering")
        self._confirming = max(self._confirming - 1, 0)
        self._release_orphans()

        present = Counter(member.machine.id for member in self._members.values())
        for node in nodes:
            for _ in range(int(node["Resources"].get("CPU", 0)) - present[node["NodeID"]]):
                self._add(_machine(node))

    def _add(self, machine: Machine) -> None:
        here = NodeAffinitySchedulingStrategy(machine.id, soft=False)
        actor = _RemoteWorker.options(num_cpus=1, max_concurrency=3, scheduling_strategy=here).remote()
        member = _Member(next(self._numbers), machine, actor)
        self._members[member.number] = member
        self._ping(member)


def _machine(node: dict[str, Any]) -> Machine:
    offered = node["Resources"]
    custom = {name: amount for name, amount in offered.items() if name not in _NOT_CUSTOM and ":" not in name}
    resources = custom | {"gpus": offered.get("GPU", 0.0), "memory_gb": offered.get("memory", 0.0) / 2**30}
    return Machine(node["NodeID"], node["NodeManagerHostname"], resources)
