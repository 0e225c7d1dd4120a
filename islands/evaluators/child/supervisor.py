"""Keeps hold of every process that the user's code starts.

    owner -> subreaper -> supervisor -> runner -> whatever the user's code starts

The supervisor forks a runner on request, which takes milliseconds, and ends its whole tree when it dies, when told to,
or when the owner goes. The subreaper only waits for the supervisor. Either clears up if the other is killed, as Ray
does to the direct children of a worker that exits. Both adopt orphans, so a new session is no way out.
"""

import os
import select
import signal
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from islands.processes.owner import poll_while_alive
from islands.processes.tree import adopt_orphans, end_descendants, exit_with_descendants, kill_group

START, KILL = b"s", b"k"  # the owner's orders; START comes with the new runner's end of a socket
ENDED = struct.Struct("i")  # sent once for each runner, when its tree is gone: its exit status, or minus a signal


def main(owner: int, control: int, journal: int, scratch: str, function: Callable[..., Any] | None = None) -> None:
    """Starts as the subreaper, and returns only in a runner that has finished."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if the owner ignored it, exit statuses would be lost
    _lead_session()
    if supervisor := os.fork():
        os.waitpid(supervisor, 0)
        exit_with_descendants(scratch)
    _lead_session()
    from islands.evaluators.child.runner import serve  # with NumPy, which runners inherit and the subreaper is spared

    channel = None
    with socket.socket(fileno=control) as orders, suppress(ConnectionError, ProcessLookupError):
        channel = _supervise(owner, orders)
    if channel is None:
        exit_with_descendants(scratch)
    serve(channel, journal, function)


def _supervise(owner: int, orders: socket.socket) -> int | None:
    """Returns the channel in each new runner, and None in the supervisor once the owner has hung up."""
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
            ready = poll_while_alive(owner, events)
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
                kill_group(runner)
                runner = 0
                end_descendants()
                orders.sendall(ENDED.pack(status))
    finally:
        if runner:
            kill_group(runner)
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


def _lead_session() -> None:
    """Out of reach of Ctrl-C, and of a kill of the parent's group."""
    os.setsid()
    adopt_orphans()
