"""Runs a plain callable in the user's own process."""

import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from types import FrameType
from typing import Any

from threadpoolctl import ThreadpoolController

from islands.evaluators.base import Interrupted
from islands.evaluators.child.runner import Runner
from islands.evaluators.hosts import Host
from islands.evaluators.journal import Journal
from islands.evaluators.wire import CallRequest, Setup
from islands.processes.tree import kill_all, recent_descendants

_WAKE = signal.SIGURG  # programs seldom use it, and a late one is ignored
_REPEAT_SECONDS = 1.0


class _Unwind(BaseException):
    """Not an Exception, which the callable might catch."""


class ThisProcess(Host):
    """Ctrl-C passes through. An interrupt ends a call on the main thread, and waits for one on any other."""

    def __init__(self, setup: Setup, function: Callable[..., Any]) -> None:
        super().__init__(setup)
        self.journal = Journal()
        self._runner = Runner(self.journal, (Exception, SystemExit))
        self._loaded = self._runner.load(setup, Path(), function)
        self._unlimited: ThreadpoolController | None = None
        self._began: float | None = None  # of the request that the main thread is in
        self._listening = False
        self._previous_handler: Any = None

    def ask(self, request: CallRequest) -> dict[str, Any]:
        self._read(self._loaded)
        self.journal.clear()
        try:
            try:
                self._listen()
                if self.interrupted:
                    raise Interrupted
                response = self._answer(request)
            finally:
                self._began = None
        except _Unwind:
            raise Interrupted from None
        return self._read(response)

    def interrupt(self) -> None:
        repeated = self.interrupted
        self.interrupted = self._runner.stopped = True
        if self._began is not None and not repeated:
            threading.Thread(target=self._end_call, name="interrupt", daemon=True).start()

    def close(self) -> None:
        self.interrupt()
        if _on_main_thread() and signal.getsignal(_WAKE) == self._unwind:
            signal.signal(_WAKE, self._previous_handler or signal.SIG_DFL)

    def _answer(self, request: CallRequest) -> bytes:
        if self._unlimited is None:
            pools = _thread_pools(len(sys.modules))
            others = [pool["filepath"] for pool in pools.info() if pool["num_threads"] != self.setup.threads]
            self._unlimited = pools.select(filepath=others)
        if not self._unlimited:  # as is usual, and a cheap call would notice the cost
            return self._runner.answer(request)
        with self._unlimited.limit(limits=self.setup.threads):
            return self._runner.answer(request)

    def _listen(self) -> None:
        if _on_main_thread():
            if not self._listening:
                self._listening, self._previous_handler = True, signal.signal(_WAKE, self._unwind)
            self._began = time.monotonic()

    def _unwind(self, number: int, frame: FrameType | None) -> None:
        if callable(self._previous_handler):  # such as that of a search whose callable runs this search
            self._previous_handler(number, frame)
        if self.interrupted and self._began is not None:
            raise _Unwind

    def _end_call(self) -> None:
        """Again and again, since a bare `except` may swallow it. `os.system` returns only when its child has gone."""
        main = threading.main_thread()
        assert main.ident is not None and main.native_id is not None
        while (began := self._began) is not None:
            started = recent_descendants(main.native_id, time.monotonic() - began)
            signal.pthread_kill(main.ident, _WAKE)
            kill_all(started)
            time.sleep(_REPEAT_SECONDS)


@lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them takes longer than a small job, and new ones come with new modules."""
    return ThreadpoolController()


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
