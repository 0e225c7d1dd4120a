"""Makes the calls of one request after another, and tries again after errors."""

import faulthandler
import os
import pickle
import select
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from io import TextIOWrapper
from pathlib import Path
from time import monotonic
from typing import Any, cast

import numpy as np
from threadpoolctl import threadpool_limits

from islands.core import limits
from islands.core.serialization import pack, packer
from islands.evaluators.base import SLOW_SECONDS
from islands.evaluators.causes import explain, too_large
from islands.evaluators.child.command import CannotStart, Command
from islands.evaluators.child.functions import Batch, Match, Plain, load_function
from islands.evaluators.child.outputs import clean_reply
from islands.evaluators.child.workspace import private_copy
from islands.evaluators.journal import BEGAN, END, FAILED_TRIES, FULL, Journal
from islands.evaluators.wire import CallRequest, Setup, SpinWait, receive, send

_pid = os.getpid()  # noted at each fork, since asking after every call would slow the cheapest by a tenth


def _note_fork() -> None:
    global _pid
    _pid = os.getpid()


os.register_at_fork(after_in_child=_note_fork)


class Runner:
    """Its responses are packed tables: empty, or with `columns` or `failed` for a batch, or `unusable` with a cause."""

    def __init__(self, journal: Journal, caught: tuple[type[BaseException], ...]) -> None:
        self._journal = journal
        self._caught = caught
        self._pack = packer()
        self._caller: Any = None
        self._retries = 0
        self._pid = os.getpid()
        self.stopped = False

    def load(self, setup: Setup, scratch: Path, function: Callable[..., Any] | None) -> bytes:
        spec = setup.spec
        self._retries = spec["retries"]
        try:
            if spec["type"] == "command":
                self._caller = Command(setup, scratch)
                return pack({})
            if function is None:
                function = load_function(spec["function"], private_copy(setup.folder, scratch))
                self._exit_if_helper()
            if spec["type"] == "match":
                self._caller = Match(function)
            else:
                self._caller = (Batch if spec["batch"] else Plain)(function, setup.names)
        except BaseException as error:
            self._catch(error)
            return pack({"unusable": explain(error)[1]})
        return pack({})

    def answer(self, request: CallRequest) -> bytes:
        try:
            return self._call_whole(request) if request.whole else self._call_each(request)
        except CannotStart as error:
            return pack({"unusable": str(error)})
        finally:
            self._journal.marks[BEGAN] = 0

    def _call_whole(self, request: CallRequest) -> bytes:
        began = self._journal.marks[BEGAN] = monotonic()
        try:
            columns = self._caller.whole(request.columns, request.seeds)
            response = pack({"columns": columns, "seconds": monotonic() - began})
        except BaseException as error:
            self._catch(error)
            return pack({"failed": True})
        limit = min(limits.EVALUATOR_BATCH_BYTES, limits.EVALUATOR_OUTPUT_BYTES * len(request.seeds))
        return response if len(response) <= limit else pack({"failed": True})

    def _call_each(self, request: CallRequest) -> bytes:
        """Stops after a slow call, or when the journal is full."""
        call = self._caller.calls(request.columns, request.seeds)
        marks, memory, pack_record = self._journal.marks, self._journal.memory, self._pack
        end, failed_tries = int(marks[END]), request.failed_tries
        pid = self._pid
        memory.seek(end)
        for row in range(len(request.seeds)):
            first = began = monotonic()
            while True:
                marks[FAILED_TRIES] = failed_tries
                marks[BEGAN] = began
                try:
                    reply = call(row)
                    if _pid != pid:
                        self._exit_if_helper()
                    seconds = monotonic() - first
                    record = pack_record((seconds, reply if type(reply) is float else clean_reply(reply)))
                    if len(record) > limits.EVALUATOR_OUTPUT_BYTES:
                        raise too_large(limits.EVALUATOR_OUTPUT_BYTES)
                    break
                except CannotStart:
                    raise
                except BaseException as error:
                    self._catch(error)
                    failed_tries += 1
                    began = monotonic()
                    if failed_tries > self._retries or self.stopped:
                        seconds = began - first
                        record = pack_record((seconds, explain(error)))
                        break
            marks[BEGAN] = failed_tries = 0
            marks[END] = end = end + memory.write(record)
            if seconds >= SLOW_SECONDS or end >= FULL or self.stopped:
                break
        return pack({})

    def _catch(self, error: BaseException) -> None:
        self._exit_if_helper(error)
        if not isinstance(error, self._caught):
            raise error

    def _exit_if_helper(self, error: BaseException | None = None) -> None:
        """A process that the user's code forked ends when it leaves that code, or it would answer in our place."""
        if os.getpid() == self._pid:
            return
        status = 1
        try:
            code = error.code if isinstance(error, SystemExit) else error and explain(error)[1]
            if code is None or isinstance(code, int):
                status = (code or 0) % 256
            else:
                print(code, file=sys.stderr)
            traceback.clear_frames(error.__traceback__ if error else None)  # which closes the files that it held
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(status)


def serve(channel: int, journal: int, function: Callable[..., Any] | None) -> None:
    """The life of a runner process. It trusts its owner's pickles; the owner is sent none."""
    for file in (channel, journal):
        os.set_inheritable(file, False)
    faulthandler.enable()
    with suppress(OSError):  # should memory run out too quickly for the owner, Linux ends a call and nothing of ours
        Path("/proc/self/oom_score_adj").write_text("1000")
    if "numpy.random" in sys.modules:
        np.random.seed()  # or every fork would draw the same numbers
    runner = Runner(Journal(journal), (BaseException,))
    for stream in (sys.stdout, sys.stderr):
        cast(TextIOWrapper, stream).reconfigure(line_buffering=True)  # so that a crash does not take the last lines
    with socket.socket(fileno=channel) as owner, suppress(ConnectionError):
        owner.setblocking(True)
        setup, scratch = pickle.loads(receive(owner))
        if function is not None:
            threadpool_limits(setup.threads)
        response = runner.load(setup, scratch, function)
        requests, spin = select.poll(), SpinWait()
        requests.register(owner, select.POLLIN)
        while True:
            send(owner, response)
            spin.wait(requests)
            response = runner.answer(CallRequest.from_bytes(receive(owner)))
