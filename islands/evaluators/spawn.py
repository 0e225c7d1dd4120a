"""Starts the supervisor of an evaluator's processes, and holds our ends of its sockets."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from islands.evaluators.child import supervisor
from islands.evaluators.journal import Journal, shared_file
from islands.processes.tree import remove_folder

_BOOT = (
    "import sys; *files, scratch = sys.argv[1:5]; sys.path[:] = sys.argv[5:]; del sys.argv[1:];"
    "from islands.evaluators.child.supervisor import main; main(*map(int, files), scratch)"
)


def child_environment(additions: Mapping[str, str]) -> dict[str, str]:
    """Ours without the tokens. A fixed hash seed gives sets of text the same order on every worker."""
    merged = {"PYTHONHASHSEED": "0", **os.environ, **additions}
    merged["PATH"] = os.pathsep.join([merged.get("PATH", os.defpath), os.path.dirname(sys.executable)])
    return {name: value for name, value in merged.items() if name != "ISLANDS_TOKEN" and not name.startswith("RAY_")}


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """Blocking, whatever default timeout the program has set."""
    ours, theirs = socket.socketpair()
    ours.setblocking(True)
    theirs.setblocking(True)
    return ours, theirs


class Supervisor:
    """A new interpreter; or, for a callable that no other could import, a fork of this one."""

    def __init__(self, additions: Mapping[str, str], function: Callable[..., Any] | None) -> None:
        environment = child_environment(additions)
        self.scratch = Path(tempfile.mkdtemp(prefix="islands-evaluator-"))
        self.orders, theirs = socket_pair()
        self.printed, printing = os.pipe()
        os.set_blocking(self.printed, False)
        journal = shared_file()
        self.journal = Journal(journal)
        files = theirs.detach(), journal
        arguments = os.getpid(), *files, str(self.scratch)
        try:
            if function is None:
                process = subprocess.Popen(
                    [sys.executable, "-c", _BOOT, *map(str, arguments), *map(os.path.abspath, sys.path)],
                    stdin=subprocess.DEVNULL,
                    stdout=printing,
                    stderr=printing,
                    pass_fds=files,
                    env=environment,
                )
                self.root = process.pid
                wait: Callable[[], object] = process.wait
            else:
                subreaper = self.root = os.fork() or self._become_subreaper(arguments, printing, environment, function)
                wait = lambda: os.waitpid(subreaper, 0)  # noqa: E731
        finally:
            for file in (*files, printing):
                os.close(file)
        self.close = weakref.finalize(self, _close, os.getpid(), self.orders, self.printed, wait, self.scratch)

    def hang_up(self) -> None:
        """Makes the supervisor end everything. Any thread may call it."""
        _hang_up(self.orders)

    def _become_subreaper(
        self, arguments: tuple[int, int, int, str], printing: int, environment: dict[str, str], function: Any
    ) -> int:
        try:
            self.orders.close()
            os.close(self.printed)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            for file in (1, 2):
                os.dup2(printing, file)
            sys.stdout, sys.stderr = (open(file, "w", closefd=False) for file in (1, 2))  # noqa: SIM115
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            os.environ.clear()
            os.environ.update(environment)
            supervisor.main(*arguments, function)
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
        finally:
            os._exit(0)  # never back into the owner's code


_spare: dict[frozenset[tuple[str, str]], Supervisor] = {}  # at most one, under its additions to the environment


def keep_one_ready(additions: Mapping[str, str]) -> None:
    """Starts the next job's supervisor now, so that its first call need not wait for Python and NumPy to load."""
    if not _spare:
        _spare[frozenset(additions.items())] = Supervisor(additions, None)


def start_supervisor(additions: Mapping[str, str], function: Callable[..., Any] | None) -> Supervisor:
    ready = _spare.pop(frozenset(additions.items()), None) if function is None else None
    return ready or Supervisor(additions, function)


def _hang_up(orders: socket.socket) -> None:
    with suppress(OSError):
        orders.shutdown(socket.SHUT_WR)


def _close(owner: int, orders: socket.socket, printed: int, wait: Callable[[], object], scratch: Path) -> None:
    if os.getpid() != owner:  # a fork's copy is being collected
        return
    _hang_up(orders)
    with orders, suppress(ConnectionError):
        while orders.recv(4096):  # it closes when both subreaper and supervisor have cleared up
            pass
    with suppress(ChildProcessError):
        wait()
    os.close(printed)
    remove_folder(scratch)
