"""Keeps one worker actor for each CPU of each Ray node, and notices when any of them dies or freezes."""

import logging
import secrets
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import ray
from ray._private.state import state as cluster_state
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from islands.core.serialization import pack, unpack
from islands.engine.tasks import Answer, Task
from islands.errors import JobFailed
from islands.evaluators.base import Interrupted
from workers.contract import Listener, Machine, WorkerLost
from workers.offers import Offer, offers
from workers.versions import difference
from workers.worker import Worker

# Silence is counted in ticks, and the next is not timed until the last is done. So a controller that was itself
# suspended, or stalled, blames nobody.
_TICK_SECONDS = 0.5
_TICKS_BEFORE_PING = 4
_TICKS_TO_FREEZE = 22
_TICKS_TO_CONFIRM = 4
_TICKS_TO_GIVE_UP = 4  # a dropped job's task; a worker that cannot is replaced
_PIECE_BYTES = 32 * 2**20

_log = logging.getLogger(__name__)
_RemoteWorker: Any = ray.remote(Worker)


@dataclass(eq=False)
class _Site:
    """A Ray node as the listener knows it."""

    machine: Machine
    offer: Offer  # its `resources` are the machine's own, so that a new share of memory shows at once
    refused: bool = False


@dataclass(eq=False)
class _Member:
    number: int
    site: _Site
    actor: Any
    ready: bool = False
    leaving: bool = False  # it takes no more tasks
    done: Callable[[Answer | Exception], None] | None = None  # of its task
    job: str | None = None  # of its task
    unwanted: int | None = None  # ticks since that job was dropped
    pinged: bool = False
    silence: int = 0  # ticks


@dataclass(eq=False)
class _Shared:
    key: str
    bundle: ray.ObjectRef
    users: set[int] = field(default_factory=set)


class RayPool:
    """Apart from `share`, all of it runs in one thread, into which `post` brings the replies of Ray's threads."""

    def __init__(self, post: Callable[[Callable[[], None]], None], versions: Mapping[str, str]) -> None:
        self.drained = threading.Event()
        self._post, self._versions = post, versions
        self._draining = False
        self._arrivals: list[str] = []  # the nodes' ids, the oldest first
        self._sites: dict[str, _Site] = {}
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

    def drain(self) -> None:
        """Takes no more tasks, and sets `drained` once those that are out have been answered."""
        self._draining = True
        for member in list(self._members.values()):
            self._let_go(member)
        self._note_drained()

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
        member.done, member.job, member.silence, member.unwanted = done, shared.key, 0, None
        gpus = [member.site.offer.gpus[gpu] for gpu in gpus]
        shared.users.add(worker)
        # In a list, the bundle stays a reference, which the worker follows only once.
        self._on_reply(
            member, member.actor.run.remote(shared.key, [shared.bundle], cpus, gpus, pack(task)), self._answer
        )

    def drop(self, shared: _Shared) -> None:
        for worker in shared.users & self._members.keys():
            member = self._members[worker]
            member.actor.drop.remote(shared.key)
            if member.job == shared.key:
                member.unwanted = 0

    def _on_reply(self, member: _Member, reference: ray.ObjectRef, take: Callable[[_Member, Any], None]) -> None:
        def receive(future: Future) -> None:
            if member.number not in self._members:  # a late reply: its task has gone to another worker
                return
            if error := future.exception():
                self._lose(member, "its process ended" if member.ready else str(error).strip().partition("\n")[0])
            else:
                member.silence = 0
                take(member, future.result())

        reference.future().add_done_callback(lambda future: self._post(partial(receive, future)))

    def _answer(self, member: _Member, packed: bytes) -> None:
        done, member.done = member.done, None
        assert done is not None
        answer = unpack(packed)
        done(Interrupted() if answer is None else JobFailed(answer) if isinstance(answer, str) else answer)
        if member.leaving:
            self._let_go(member)

    def _ping(self, member: _Member) -> None:
        if not member.pinged:
            member.pinged = True
            self._on_reply(member, member.actor.ping.remote(), self._pong)

    def _pong(self, member: _Member, versions: dict[str, str] | None) -> None:
        member.pinged = False
        if not member.ready:
            if fault := difference(self._versions, versions or {}):
                self._refuse(member, fault)
            else:
                member.ready = True
                self._listener.worker_joined(member.number, member.site.machine)
        self._release_orphans()

    def _refuse(self, member: _Member, fault: str) -> None:
        if not member.site.refused:
            host = member.site.machine.host
            _log.error("%s gets no work: %s; install the same on both, and start them again", host, fault)
        member.site.refused = True
        self._remove(member)

    def _let_go(self, member: _Member) -> None:
        """It may finish its task."""
        self._withdraw(member)
        if not member.done:
            self._remove(member)

    def _withdraw(self, member: _Member) -> None:
        if member.ready and not member.leaving:
            self._listener.worker_left(member.number)
        member.leaving = True

    def _remove(self, member: _Member) -> None:
        self._withdraw(member)
        del self._members[member.number]
        ray.kill(member.actor)

    def _lose(self, member: _Member, why: str) -> None:
        why = "it was stopped before its call had ended" if member.leaving else why
        _log.warning("lost a worker on %s: %s", member.site.machine.host, why)
        self._remove(member)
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

    def _note_drained(self) -> None:
        if self._draining and not self._members and not self._orphans:
            self.drained.set()

    def _watch(self) -> None:
        """In a thread of its own, because the calls block while the head is unreachable."""
        nodes: list[dict[str, Any]] = []
        draining: set[str] = set()
        failing = False
        while not self._stopped.is_set():
            try:
                nodes = [node for node in ray.nodes() if node["Alive"]]
                draining, failing = set(cluster_state.get_draining_nodes()), False
            except Exception as error:  # the last list stands, and silent workers are still noticed
                if not failing:
                    _log.warning("cannot list the cluster's machines, and will keep trying: %s", error)
                failing = True
            ticked = threading.Event()
            self._post(partial(self._tick, nodes, draining))
            self._post(ticked.set)
            while not self._stopped.is_set() and not ticked.wait(_TICK_SECONDS):
                pass
            self._stopped.wait(_TICK_SECONDS)

    def _tick(self, nodes: list[dict[str, Any]], draining: set[str]) -> None:
        alive = {node["NodeID"]: node for node in nodes}
        self._arrivals = [id for id in dict.fromkeys([*self._arrivals, *alive]) if id in alive]
        offered = offers([alive[id] for id in self._arrivals])
        for member in list(self._members.values()):
            id = member.site.machine.id
            if id not in offered:
                self._lose(member, "its machine left")
            elif id in draining or offered[id].gpus != member.site.offer.gpus:  # it then joins anew, with more GPUs
                self._let_go(member)
            if member.number in self._members:
                self._check(member)
        self._confirming = max(self._confirming - 1, 0)
        self._release_orphans()
        self._note_drained()

        present = Counter(member.site for member in self._members.values())
        self._sites = {
            id: site for id, site in self._sites.items() if id in offered and (present[site] or site.refused)
        }
        for id, offer in offered.items():
            machine = Machine(id, alive[id]["NodeManagerHostname"], offer.resources)
            site = self._sites.setdefault(id, _Site(machine, offer))
            site.offer.resources["memory_gb"] = offer.resources["memory_gb"]
            if not (self._draining or id in draining or site.refused or offer.gpus != site.offer.gpus):
                for _ in range(offer.workers - present[site]):
                    self._add(site)

    def _check(self, member: _Member) -> None:
        if member.done and member.unwanted is not None:
            member.unwanted += 1
            if member.unwanted >= _TICKS_TO_GIVE_UP:
                self._remove(member)
                member.done(Interrupted())
                return
        if member.ready and (member.done or member.pinged):
            member.silence += 1
            if member.silence >= _TICKS_TO_FREEZE:
                self._lose(member, "it stopped answering")
            elif member.silence >= _TICKS_BEFORE_PING:
                self._ping(member)

    def _add(self, site: _Site) -> None:
        here = NodeAffinitySchedulingStrategy(site.machine.id, soft=False)
        actor = _RemoteWorker.options(num_cpus=1, max_concurrency=3, scheduling_strategy=here).remote()
        member = _Member(next(self._numbers), site, actor)
        self._members[member.number] = member
        self._ping(member)
