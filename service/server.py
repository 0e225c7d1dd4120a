"""The running controller: the scheduler's thread and the HTTP server."""

import gc
import logging
import socket
import sqlite3
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from types import FrameType
from typing import cast

import uvicorn
from fastapi import FastAPI

from islands.io.display import printable_log
from islands.processes.owner import when_owner_ends
from service.api.access import Access
from service.api.app import create_app
from service.controller import Controller
from service.scheduler.loop import ThreadLoop
from service.scheduler.scheduler import Scheduler
from service.scheduler.step_processes import StepProcesses
from service.settings import StartError, say_stopping
from service.store.database import Unwritable
from service.store.store import Store
from workers.cluster import Cluster
from workers.pool import RayPool
from workers.warming import warming_kernels

_CLOSE_SECONDS = 30

_log = logging.getLogger(__name__)


def run_server(
    listener: socket.socket,
    data: Path,
    token: str,
    cluster: Cluster,
    limits: Mapping[str, float],
    owned: bool,
    grace: float,
) -> None:
    logging.basicConfig(handlers=[printable_log()], level=logging.WARNING)
    sys.setswitchinterval(0.001)  # a finished call should not wait long for the interpreter
    with ExitStack() as stack:
        try:
            store = Store(data)
        except (sqlite3.Error, OSError) as error:
            raise StartError(f"cannot open the jobs in {data}: {error}") from None
        stack.enter_context(closing(store.database))
        loop = ThreadLoop()
        pool = RayPool(loop.post, cluster.versions)
        steps = stack.enter_context(closing(StepProcesses()))
        if not owned:
            steps.prepare()
        scheduler = Scheduler(store, pool, steps, loop, limits)
        loop.start(scheduler.step)
        pool.start(scheduler)
        stack.callback(_close, loop, pool, scheduler)
        if not owned:
            stack.enter_context(warming_kernels())

        access = Access(token)
        app = create_app(Controller(store, scheduler, loop), access, cluster.invitation())
        config = uvicorn.Config(
            app, log_config=None, log_level="warning", access_log=False, timeout_graceful_shutdown=1, ws="none"
        )
        server = _Server(config, loop, pool, cluster, grace)
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        if owned:
            when_owner_ends(server.stop)
            print(url, flush=True)
        else:
            print(f"Islands is at {url}, with its jobs in {data}", flush=True)
            # A code is as good as the token, so it is not written where a log would keep it.
            link = f"{url}/#code={access.new_code()}" if sys.stdout.isatty() else "`islands dashboard` prints a link"
            print(f"Dashboard: {link}", flush=True)
        gc.freeze()  # or each full collection would walk every imported module, and hold up all replies
        server.run([listener])
        if server.fault:
            raise StartError(f"{server.fault}. Running jobs will go on at the next start")


class _Server(uvicorn.Server):
    """After a first signal it goes on answering, until the running calls have ended or their time is up."""

    def __init__(self, config: uvicorn.Config, loop: ThreadLoop, pool: RayPool, cluster: Cluster, grace: float) -> None:
        super().__init__(config)
        self._loop, self._pool, self._cluster, self._grace = loop, pool, cluster, grace
        self._deadline: float | None = None
        self.fault: str | None = None

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self._deadline is not None:
            self.stop()
            return
        self._deadline = time.monotonic() + self._grace
        self._loop.post(self._pool.drain)
        self._loop.post(lambda: say_stopping(self._grace))

    async def on_tick(self, counter: int) -> bool:
        if self._deadline is None:
            self.fault = _fault(self._loop, self._cluster)
        elif self._pool.drained.is_set() or time.monotonic() > self._deadline or _fault(self._loop, self._cluster):
            self.stop()
        return await super().on_tick(counter) or self.fault is not None

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        cast(FastAPI, self.config.app).state.endings.close()
        await super().shutdown(sockets)

    def stop(self) -> None:
        self.should_exit = True


def _fault(loop: ThreadLoop, cluster: Cluster) -> str | None:
    if not cluster.alive:
        return "the Ray head was lost"
    return None if loop.running else "the scheduler stopped"


def _close(loop: ThreadLoop, pool: RayPool, scheduler: Scheduler) -> None:
    def last_event() -> None:
        loop.running = False
        scheduler.close()

    pool.stop()
    if loop.running:
        try:
            loop.call(last_event).result(_CLOSE_SECONDS)
        except (Unwritable, TimeoutError) as error:
            _log.warning("running jobs will go on from their earlier checkpoints: %r", error)
