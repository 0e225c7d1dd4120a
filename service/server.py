"""The running controller: the scheduler's thread and the HTTP server."""

import gc
import logging
import socket
import sqlite3
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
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
from service.settings import StartError
from service.store.database import Unwritable
from service.store.store import Store
from workers.cluster import Cluster
from workers.pool import RayPool
from workers.warming import warming_kernels

_CLOSE_SECONDS = 30

_log = logging.getLogger(__name__)


def run_server(
    listener: socket.socket, data: Path, token: str, cluster: Cluster, limits: Mapping[str, float], owned: bool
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
        pool = RayPool(loop.post)
        scheduler = Scheduler(store, pool, loop, limits)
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
        server = _Server(config, lambda: _fault(loop, cluster))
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
    def __init__(self, config: uvicorn.Config, find_fault: Callable[[], str | None]) -> None:
        super().__init__(config)
        self._find_fault = find_fault
        self.fault: str | None = None

    async def on_tick(self, counter: int) -> bool:
        self.fault = self._find_fault()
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
