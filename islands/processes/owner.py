"""Ties a process to its owner, so that it ends when the owner says so, exits or is killed.

The owner holds one end of a pipe or socket, and the child ends when that closes.
"""

import os
import select
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_CHECK_MILLISECONDS = 500


class OwnedProcess(subprocess.Popen[bytes]):
    """Runs `python -m module`, which must call `when_owner_ends`. Its standard input is kept for that.

    It is out of reach of Ctrl-C, so that the owner can stop things in order. `options` go to Popen.
    """

    def __init__(self, module: str, *arguments: str, **options: Any) -> None:
        command = [sys.executable, "-P", "-m", module, *arguments]
        super().__init__(command, stdin=subprocess.PIPE, start_new_session="process_group" not in options, **options)

    def close(self, seconds: float | None = 10) -> None:
        """Tells it to end, and kills it if it has not within `seconds`."""
        assert self.stdin is not None
        if self.stdin.closed:
            return
        try:
            self.communicate(b"\n", seconds)  # a fork of this process could hold the pipe open
        except subprocess.TimeoutExpired:
            self.kill()
            self.wait()


def when_owner_ends(action: Callable[[], object]) -> None:
    """In an OwnedProcess: calls `action` from a thread, once the owner has closed it or is gone."""
    owner, events = os.getppid(), select.poll()
    events.register(0, select.POLLIN)

    def watch() -> None:
        with suppress(ProcessLookupError):
            poll_while_alive(owner, events)
        action()

    threading.Thread(target=watch, name="owner", daemon=True).start()


def poll_while_alive(owner: int, events: "select.poll") -> list[int]:
    """Waits for files to be ready. Raises ProcessLookupError if the owner dies, though its forks hold them open."""
    while not (ready := events.poll(_CHECK_MILLISECONDS)):
        with suppress(PermissionError):
            os.kill(owner, 0)
    return [file for file, _ in ready]
