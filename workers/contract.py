"""What the scheduler knows of workers. It imports no Ray, so that a simulation can stand in for the cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from islands.engine.tasks import Answer, Task

OPEN_JOBS = 16  # the most that a worker keeps loaded, each perhaps with an evaluator process


@dataclass(frozen=True)
class Machine:
    id: str
    host: str
    resources: Mapping[str, float]  # gpus, memory_gb and the node's custom Ray resources


class WorkerLost(Exception):
    """The task's worker died or stopped answering."""


class Listener(Protocol):
    def worker_joined(self, worker: int, machine: Machine) -> None: ...

    def worker_left(self, worker: int) -> None: ...


class Pool(Protocol):
    def share(self, spec: dict[str, Any], folder: Path, executables: set[str]) -> Any:
        """Makes a job and its files reachable by workers, and returns a handle on them. It may be slow."""

    def send(
        self,
        worker: int,
        shared: Any,
        task: Task,
        cpus: float,
        gpus: list[int],
        done: Callable[[Answer | Exception], None],
    ) -> None:
        """`done` is called once, with the answer, or with WorkerLost, JobFailed or Interrupted."""

    def drop(self, shared: Any) -> None:
        """Ends the job's running calls, and frees what workers hold of it."""
