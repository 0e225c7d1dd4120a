"""Keeps hold of every process that the user's code starts.

    owner -> guard -> keeper -> runner -> whatever the user's code starts

The keeper forks a runner on request, which takes milliseconds, and ends its whole tree when it dies, when told to, or
when the owner goes. The guard only waits for the keeper. Either clears up if the other is killed, as Ray does to the
direct children of a worker that exits. Both adopt orphans, so a new session is no way out.
"""

import ctypes
import os
import select
import shutil
import signal
import socket
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

START, KILL = b"s", b"k"  # the owner's orders; START comes with the new runner's end of a socket
ENDED = struct.Struct("i")  # sent once for each runner, when its tree is gone: its exit status, or minus a signal

_PR_SET_CHILD_SUBREAPER = 36
_OWNER_CHECK_SECONDS = 0.5
_UNKILLABLE_SECONDS = 10


def main(owner: int, control: int, journal: int, scratch: str, function: Callable[..., Any] | None = None) -> None:
    """Starts as the guard, and returns only in a runner that has finished."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if the owner ignored it, exit statuses would be lost
    _lead_session()
    if keeper := os.fork():
        os.waitpid(keeper, 0)
        _clear_up(scratch)
    _lead_session()
    from islands.evaluators.inside.runner import serve  # with NumPy, which the guard is spared and runners inherit

    channel = None
    with socket.socket(fileno=control) as orders, suppress(ConnectionError, ProcessLookupError):
        channel = _keep(owner, orders)
    if channel is None:
        _clear_up(scratch)
    serve(channel, journal, function)


def adopt_orphans() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def end_descendants() -> None:
    deadline = time.monotonic() + _UNKILLABLE_SECONDS
    while _has_children() and time.monotonic() < deadline:
        import psutil  # seldom needed, and slow to import

        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.001)


def remove_folder(folder: str | os.PathLike[str]) -> None:
    """Removes even what the user's code made read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder):
        with suppress(OSError):
            os.chmod(folder, 0o700)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    remove_folder(entry.path)
        shutil.rmtree(folder, ignore_errors=True)


def _keep(owner: int, orders: socket.socket) -> int | None:
    """Returns the channel in each new runner, and None in the keeper once the owner has hung up."""
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    events = select.poll()
    events.register(orders, select.POLLIN)
    events.register(woken, select.POLLIN)
    runner = 0
    try:
        while True:
            ready = dict(events.poll(_OWNER_CHECK_SECONDS * 1000))
            os.kill(owner, 0)  # a fork of the owner may hold its socket open after it has died
            if woken.fileno() in ready:
                woken.recv(4096)
            if orders.fileno() in ready:
                order, channels, _, _ = socket.recv_fds(orders, 1, 1)
                if not order:
                    return None
                if order == START:
                    if not (runner := os.fork()):
                        os.setsid()
                        return channels[0]
                    os.close(channels[0])
                elif runner:
                    os.kill(runner, signal.SIGKILL)
            if runner and (status := _reap(runner)) is not None:
                _kill_group(runner)
                runner = 0
                end_descendants()
                orders.sendall(ENDED.pack(status))
    finally:
        if runner:
            _kill_group(runner)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        woken.close()
        wake.close()


def _reap(runner: int) -> int | None:
    """Collects the orphans that have ended, and gives the runner's status if it has too."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == runner:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _lead_session() -> None:
    """Out of reach of Ctrl-C, and of a kill of the parent's group."""
    os.setsid()
    adopt_orphans()


def _clear_up(scratch: str) -> NoReturn:
    end_descendants()
    remove_folder(scratch)
    os._exit(0)
