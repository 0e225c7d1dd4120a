"""One worker: a Ray actor that carries out tasks of any job, one at a time."""

import os
import shutil
import tempfile
import threading
import traceback
from collections import deque
from pathlib import Path
from typing import Any

import psutil
import ray

from islands.core.cancellation import Cancelled, cancelled_by
from islands.core.serialization import pack, unpack
from islands.engine.executor import Executor, one_thread
from islands.engine.plan import Plan
from islands.errors import JobFailed
from islands.evaluators.base import Interrupted
from islands.evaluators.outcomes import Outcomes
from islands.evaluators.spawn import keep_one_ready
from islands.processes.threads import thread_environment
from workers.contract import OPEN_JOBS
from workers.versions import versions

_FEW_OPEN_JOBS = 4  # once half of the memory is in use


class Worker:
    """`run` holds one of the actor's threads; `ping` and `drop` answer on another. Only plain data goes in and out."""

    def __init__(self) -> None:
        one_thread()
        self._versions = versions()
        self._lock = threading.Lock()
        self._open: dict[str, tuple[Any, Executor]] = {}  # with its allotment; the most recently used is last
        self._running: str | None = None
        self._cancel = threading.Event()  # of the running task
        self._dropped: deque[str] = deque(maxlen=1_000)  # a drop can overtake the task that it is meant to end

    def ping(self) -> dict[str, str]:
        return self._versions

    def run(self, job: str, bundle: list[ray.ObjectRef], cpus: float, gpus: list[int], task: bytes) -> bytes:
        """Returns the packed answer, or the text of an error that ends the job, or None if the job was dropped."""
        try:
            executor = self._executor(job, bundle[0], cpus, gpus)
            with self._lock:
                if job in self._dropped:
                    return pack(None)
                self._running, self._cancel = job, threading.Event()
            with cancelled_by(self._cancel):
                answer = executor.execute(unpack(task))
            if isinstance(answer, Outcomes):
                keep_one_ready(_allotment(1, []))
            return pack(answer)
        except (Interrupted, Cancelled):
            return pack(None)
        except JobFailed as failure:
            return pack(str(failure))
        except Exception:
            return pack(f"a worker met an internal error:\n{traceback.format_exc()}")
        finally:
            with self._lock:
                self._running = None
                dropped = job in self._dropped
            if dropped:
                self.drop(job)

    def drop(self, job: str) -> None:
        """Ends the job's running call, if there is one, and frees all that the job holds here."""
        with self._lock:
            if job not in self._dropped:
                self._dropped.append(job)
            if self._running == job:
                self._cancel.set()
                self._open[job][1].interrupt()
                return
            entry = self._open.pop(job, None)
        if entry:
            entry[1].close()
        shutil.rmtree(_folder(job), ignore_errors=True)

    def _executor(self, job: str, bundle: ray.ObjectRef, cpus: float, gpus: list[int]) -> Executor:
        most = OPEN_JOBS if job in self._open or psutil.virtual_memory().percent < 50 else _FEW_OPEN_JOBS
        with self._lock:
            entry = self._open.pop(job, None)
            unwanted = [self._open.pop(old) for old in list(self._open)[: 1 - most]]
        if entry and entry[0] != (cpus, gpus):
            unwanted.append(entry)
            entry = None
        for _, executor in unwanted:
            executor.close()
        if entry is None:
            spec, files = ray.get(bundle)
            entry = (cpus, gpus), Executor(Plan(spec, _fetch(job, files)), _allotment(cpus, gpus))
        with self._lock:
            self._open[job] = entry
        return entry[1]


def _folder(job: str) -> Path:
    return Path(tempfile.gettempdir(), f"islands-job-{job}")


def _fetch(job: str, files: dict[str, tuple[bool, list[ray.ObjectRef]]]) -> Path:
    """The job's files, which a node's workers share. They appear all at once or not at all."""
    folder = _folder(job)
    if files and not folder.exists():
        draft = Path(tempfile.mkdtemp(prefix="islands-"))
        for name, (executable, pieces) in files.items():
            path = draft / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                for piece in pieces:
                    file.write(ray.get(piece))
            path.chmod(0o755 if executable else 0o644)
        try:
            draft.rename(folder)
        except OSError:  # another worker was first
            shutil.rmtree(draft)
    return folder


def _allotment(cpus: float, gpus: list[int]) -> dict[str, str]:
    """The environment that tells users' code which cores and GPUs are its own."""
    visible = dict(enumerate(filter(None, os.getenv("CUDA_VISIBLE_DEVICES", "").split(","))))
    return thread_environment(cpus) | {"CUDA_VISIBLE_DEVICES": ",".join(visible.get(gpu, str(gpu)) for gpu in gpus)}
