"""Where the user's code runs: the contract, and a child process that can be killed."""

import os
import pickle
import select
import socket
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple

from islands.core import limits
from islands.core.serialization import unpack
from islands.errors import JobFailed
from islands.evaluators.base import Interrupted
from islands.evaluators.causes import TAIL_BYTES, describe_exit, with_tail
from islands.evaluators.child.supervisor import ENDED, KILL, START
from islands.evaluators.journal import BEGAN, END, FAILED_TRIES, Journal
from islands.evaluators.memory import CHECK_SECONDS, MemoryWatch
from islands.evaluators.spawn import Supervisor, socket_pair, start_supervisor
from islands.evaluators.wire import CallRequest, Setup, SpinWait, receive, send

LOSSES = 3  # how often a process may vanish, through no call's fault, before the work at hand is blamed
_ECHO_BYTES = 2**20
_EXIT_SECONDS = 1.0  # for an idle runner to flush its files


@dataclass
class Died(Exception):
    """The runner is gone. The journal holds the calls that it finished."""

    failure: str
    cause: str
    seconds: float = 0.0
    failed_tries: int | None = None  # of the call that is to blame, this one included; None when no call is


class _Verdict(NamedTuple):
    """Why a runner that still lives is to be killed."""

    failure: str
    cause: str
    call: tuple[float, float]  # the journal's END and BEGAN then


class Host(ABC):
    journal: Journal

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.interrupted = False

    @abstractmethod
    def ask(self, request: CallRequest) -> dict[str, Any]:
        """The runner's response, with the journal holding this request's records. Raises Died."""

    @abstractmethod
    def interrupt(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def _read(self, data: bytes) -> dict[str, Any]:
        response = unpack(data)
        if "unusable" in response:
            raise self._unusable(response["unusable"])
        return response

    def _unusable(self, cause: str) -> JobFailed:
        what = self.setup.spec.get("function", "command")
        missing = "ModuleNotFoundError" in cause or "FileNotFoundError" in cause
        mend = "\nWhat is missing must be listed in the job's `files`, or installed on the workers." if missing else ""
        return JobFailed(f"the evaluator {what} cannot run on node {socket.gethostname()}: {cause}{mend}")


class Child(Host):
    def __init__(self, setup: Setup, environment: Mapping[str, str], function: Callable[..., Any] | None) -> None:
        super().__init__(setup)
        self._environment = environment
        self._function = function
        self._supervisor: Supervisor | None = None
        self._channel: socket.socket | None = None
        self._events = select.poll()
        self._busy = Lock()  # held while the sockets are in use
        self._replacing = Lock()  # held while the supervisor changes
        self._printed = b""
        self._echo = 0 if setup.spec["type"] == "command" else _ECHO_BYTES

    def ask(self, request: CallRequest) -> dict[str, Any]:
        with self._busy:
            try:
                self._printed = b""
                supervisor = self._supervisor if self._supervisor and self._channel else self._load()
                self.journal.clear()
                return self._read(self._exchange(supervisor, request.to_bytes(), self.setup.spec["timeout"]))
            except Died:
                raise
            except BaseException:  # such as Ctrl-C, after which the call must not run on
                self._dismiss()
                raise

    def interrupt(self) -> None:
        with self._replacing:
            self.interrupted = True
            if self._supervisor:
                self._supervisor.hang_up()

    def close(self) -> None:
        if self._busy.locked():
            self.interrupt()
        with self._busy:
            if self._supervisor and self._channel:
                self._drop_channel()
                self._await_exit(self._supervisor)
            self.interrupted = True
            self._dismiss()

    def _load(self) -> Supervisor:
        """Starts a runner, which loads the user's code with no limit of time."""
        for _ in range(LOSSES):
            supervisor = self._supervisor or self._start_supervisor()
            self._channel, theirs = socket_pair()
            with theirs, suppress(ConnectionError):
                socket.send_fds(supervisor.orders, [START], [theirs.fileno()])
            self._events.register(self._channel, select.POLLIN)
            self.journal.clear()
            try:
                self._read(self._exchange(supervisor, pickle.dumps((self.setup, supervisor.scratch)), None))
                return supervisor
            except Died as death:
                cause = death.cause
        raise self._unusable(f"while it was loading, {cause}")

    def _start_supervisor(self) -> Supervisor:
        with self._replacing:
            if self.interrupted:
                raise Interrupted
            try:
                supervisor = self._supervisor = start_supervisor(self._environment, self._function)
            except OSError as error:
                raise self._unusable(str(error)) from error
        self.journal = supervisor.journal
        self._events, self._spin = select.poll(), SpinWait()
        self._events.register(supervisor.orders, select.POLLIN)
        self._events.register(supervisor.printed, select.POLLIN)
        return supervisor

    def _exchange(self, supervisor: Supervisor, message: bytes, timeout: float | None) -> bytes:
        assert self._channel is not None
        marks, memory = self.journal.marks, MemoryWatch(supervisor.root)
        verdict = None
        with suppress(ConnectionError):  # the runner has gone, or has garbled its socket
            send(self._channel, message)
            self._spin.wait(self._events)
            while True:
                call = _, began = marks[END], marks[BEGAN]
                left = began + timeout - monotonic() if timeout and began else timeout or CHECK_SECONDS
                if left <= 0:
                    verdict = _Verdict("timeout", f"the call took longer than its timeout of {timeout:g} s", call)
                    break
                if memory.must_end():
                    verdict = _Verdict("crash", "the process was ended for taking nearly all the free memory", call)
                    break
                ready = self._wait(supervisor, min(left, CHECK_SECONDS))
                if self._channel.fileno() in ready:
                    return receive(self._channel, limits.EVALUATOR_BATCH_BYTES)
                if ready:
                    break
        raise self._bury(supervisor, verdict)

    def _wait(self, supervisor: Supervisor, seconds: float) -> list[int]:
        """The sockets that are ready. Meanwhile it takes what the user's code prints."""
        ready = [file for file, _ in self._events.poll(seconds * 1000)]
        if supervisor.printed in ready:
            ready.remove(supervisor.printed)
            self._take_printed(supervisor)
        return ready

    def _await_exit(self, supervisor: Supervisor) -> None:
        deadline = monotonic() + _EXIT_SECONDS
        while (left := deadline - monotonic()) > 0 and not self._wait(supervisor, left):
            pass

    def _take_printed(self, supervisor: Supervisor) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(supervisor.printed, 2**20)
            self._printed = (self._printed + chunk)[-TAIL_BYTES:]
            if self._echo > 0 and sys.stderr:
                self._echo -= len(chunk)
                ending = "\n[further output of the evaluator is not shown]\n" if self._echo <= 0 else ""
                with suppress(OSError, ValueError):
                    sys.stderr.write(chunk.decode(errors="replace") + ending)

    def _bury(self, supervisor: Supervisor, verdict: _Verdict | None) -> Exception:
        """Waits until the runner's tree is gone, and says why it went."""
        self._drop_channel()
        if verdict is None:  # a process closes its files just before it ends: let it give its own status
            self._await_exit(supervisor)
        ended = b""
        with suppress(ConnectionError):
            if not self.interrupted:
                supervisor.orders.sendall(KILL)
            ended = supervisor.orders.recv(ENDED.size)
        self._take_printed(supervisor)
        if self.interrupted:
            return Interrupted()
        if not ended:
            self._dismiss()
            return Died("crash", with_tail("the process that supervises the call ended", self._printed))
        marks = self.journal.marks
        blamed = marks[BEGAN] and (verdict is None or verdict.call == (marks[END], marks[BEGAN]))
        if verdict:
            failure, cause, _ = verdict
        else:
            failure, cause = "crash", f"the process {describe_exit(*ENDED.unpack(ended))}"
        cause = with_tail(cause, self._printed)
        if not blamed:
            return Died(failure, cause)
        return Died(failure, cause, monotonic() - marks[BEGAN], int(marks[FAILED_TRIES]) + 1)

    def _drop_channel(self) -> None:
        if self._channel:
            self._events.unregister(self._channel)
            self._channel.close()
            self._channel = None

    def _dismiss(self) -> None:
        self._drop_channel()
        with self._replacing:
            supervisor, self._supervisor = self._supervisor, None
        if supervisor:
            supervisor.close()
