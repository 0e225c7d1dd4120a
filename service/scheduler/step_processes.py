"""Processes that ask and tell for jobs with costly calls. A step there never waits behind an hour-long call, and
neither a slow fit nor a kernel's crash can touch the controller or another job."""

import os
import signal
import socket
import sys
import threading
import traceback
from collections import OrderedDict
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from islands.core.serialization import pack, unpack
from islands.engine.executor import Executor, one_thread
from islands.engine.plan import Plan
from islands.engine.tasks import Answer, EpochTask
from islands.errors import JobFailed
from islands.evaluators.base import Interrupted
from islands.processes.owner import OwnedProcess, when_owner_ends

_WAIT_SECONDS = 0.1  # for a process to come free, before another is started
_MOST_PROCESSES, _MOST_IDLE = 32, 3
_OPEN_JOBS = 64  # in each process
_ATTEMPTS = 2
_LAST_STEP_SECONDS = 1.0  # that a job which has ended may keep its process


class _Process:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.child = OwnedProcess(
                "service.scheduler.step_processes", str(theirs.fileno()), pass_fds=[theirs.fileno()]
            )
        self._connection = Connection(ours.detach())
        self.dropped = False

    def wait_until_ready(self) -> None:
        with suppress(EOFError, OSError):  # its first step reports that
            self._connection.recv_bytes()

    def run(self, job: str, spec: dict[str, Any], folder: Path, task: bytes) -> Any:
        """The answer, or the text of an error. Raises EOFError or OSError if the process dies."""
        self._connection.send_bytes(job.encode())
        if self._connection.recv_bytes():
            self._connection.send_bytes(pack([spec | {"files": dict.fromkeys(spec["files"], "")}, str(folder)]))
        self._connection.send_bytes(task)
        return unpack(self._connection.recv_bytes())

    def close(self) -> str:
        """Returns how it ended."""
        self.child.close(1)
        self._connection.close()
        status = self.child.returncode
        return signal.Signals(-status).name if status < 0 else f"exit status {status}"


class StepProcesses:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._idle: list[_Process] = []  # the most recently used is last
        self._running: dict[str, _Process] = {}  # by job
        self._all: set[_Process] = set()
        self._starting = 0
        self._closed = False

    def prepare(self) -> None:
        """Starts a process ahead of need, if there is none."""
        with self._changed:
            if not (self._all or self._closed):
                self._start()

    def run(self, job: str, spec: dict[str, Any], folder: Path, task: EpochTask) -> Answer:
        """Blocks until the step is done. Raises JobFailed, or Interrupted after `drop`."""
        packed = pack(task)
        for _ in range(_ATTEMPTS):
            process = self._acquire(job)
            try:
                answer = process.run(job, spec, folder, packed)
            except (EOFError, OSError):
                ending = process.close()
                self._release(job, process, usable=False)
                if process.dropped:
                    raise Interrupted from None
                continue
            self._release(job, process, usable=True)
            if isinstance(answer, str):
                raise JobFailed(answer)
            return answer
        raise JobFailed(f"its search method crashed twice ({ending}); its calls are kept")

    def drop(self, job: str) -> None:
        """Ends the job's step, unless that is about to end anyway."""

        def kill() -> None:
            with self._changed:
                if process := self._running.get(job):
                    process.dropped = True
                    process.child.kill()

        if job in self._running:
            timer = threading.Timer(_LAST_STEP_SECONDS, kill)
            timer.daemon = True
            timer.start()

    def close(self) -> None:
        """Ends every process. They hold nothing that a checkpoint lacks."""
        with self._changed:
            self._closed = True
            for process in self._all:
                process.dropped = True
                process.child.kill()
                process.child.wait()

    def _acquire(self, job: str) -> _Process:
        with self._changed:
            while not self._changed.wait_for(lambda: self._idle, _WAIT_SECONDS if self._all else 0):
                if self._closed:
                    raise Interrupted
                if not self._starting and len(self._all) < _MOST_PROCESSES:
                    self._start()
            process = self._running[job] = self._idle.pop()
            return process

    def _release(self, job: str, process: _Process, usable: bool) -> None:
        with self._changed:
            del self._running[job]
            if usable and not process.dropped and len(self._idle) < _MOST_IDLE:
                self._idle.append(process)
                self._changed.notify()
                return
            self._all.remove(process)
        process.close()

    def _start(self) -> None:
        process = _Process()
        self._all.add(process)
        self._starting += 1

        def offer() -> None:
            process.wait_until_ready()
            with self._changed:
                self._starting -= 1
                self._idle.insert(0, process)
                self._changed.notify()

        threading.Thread(target=offer, name="step process", daemon=True).start()


def _serve(connection: Connection) -> None:
    executors: OrderedDict[str, Executor] = OrderedDict()
    connection.send_bytes(b"")
    while True:
        job = connection.recv_bytes().decode()
        connection.send_bytes(b"" if job in executors else b"spec")
        source = None if job in executors else unpack(connection.recv_bytes())
        task = connection.recv_bytes()
        try:
            if source:
                executors[job] = Executor(Plan(source[0], Path(source[1])), {})
            executors.move_to_end(job)
            if len(executors) > _OPEN_JOBS:
                executors.popitem(last=False)
            answer = pack(executors[job].execute(unpack(task)))
        except Exception:
            answer = pack(f"its search method met an internal error:\n{traceback.format_exc()}")
        connection.send_bytes(answer)


if __name__ == "__main__":
    when_owner_ends(lambda: os._exit(0))
    with suppress(EOFError, OSError), one_thread():
        _serve(Connection(int(sys.argv[1])))
    os._exit(0)
