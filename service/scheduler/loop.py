"""The thread that the scheduler lives in."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 0.05
_EVENTS_A_STEP = 256

_log = logging.getLogger(__name__)


class ThreadLoop:
    def __init__(self) -> None:
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._chores: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._spare_helpers = threading.Semaphore(0)
        self.running = False

    def start(self, step: Callable[[], None]) -> None:
        """Calls `step` after each burst of events, and now and then without any."""
        self.running = True
        threading.Thread(target=self._run, args=(step,), name="scheduler", daemon=True).start()

    def now(self) -> float:
        return time.monotonic()

    def post(self, event: Callable[[], None]) -> None:
        self._events.put(event)

    def call(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        future: Future[T] = Future()

        def event() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments))
                except Exception as error:
                    future.set_exception(error)

        self.post(event)
        return future

    def background(self, work: Callable[[], Any], done: Callable[[Any], None]) -> None:
        """Helpers are made as needed, so that one job's compiling holds up no other, and never delay an exit."""

        def chore() -> None:
            try:
                result = work()
            except Exception as error:
                result = error
            self._spare_helpers.release()
            self.post(lambda: done(result))

        self._chores.put(chore)
        if not self._spare_helpers.acquire(blocking=False):
            threading.Thread(target=self._help, name="helper", daemon=True).start()

    def _help(self) -> None:
        while True:
            self._chores.get()()

    def _run(self, step: Callable[[], None]) -> None:
        try:
            while self.running:
                with suppress(Empty):
                    for taken in range(_EVENTS_A_STEP):
                        if self.running:
                            self._events.get(block=not taken, timeout=_IDLE_SECONDS)()
                if self.running:
                    step()
        except Exception:
            _log.exception("the scheduler stopped")
        finally:
            self.running = False
